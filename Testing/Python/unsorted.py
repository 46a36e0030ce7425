"""Acquisitions of unsorted slices whose motion is known, and how far a fitted model is from it."""

from dataclasses import dataclass, replace

import numpy as np
import scipy.ndimage
import SimpleITK as sitk
from support import array, distances

import RespMotionModelLib as rmm


def sagittal(x, pixel=2.5):
    return rmm.Grid((1, round(245 / pixel), round(500 / pixel)), (10, pixel, pixel), (x, -125.25, -268.5))


def axial(z, pixel=2.5):
    return rmm.Grid((round(400 / pixel), round(245 / pixel), 1), (pixel, pixel, 10), (-198.75, -125.25, z))


def sweeps(count=12, positions=26, pixel=2.5):
    return [sagittal(10 * (n - (positions - 1) / 2), pixel) for n in range(positions)] * count


def crossing(count=260, pixel=2.5, seed=0):
    """Sagittal and axial slices in random order, with no position twice."""
    planes = [sagittal(x, pixel) for x in np.linspace(-150, 150, count // 2)]
    planes += [axial(z, pixel) for z in np.linspace(-220, 190, count // 2)]
    return [planes[n] for n in np.random.default_rng(seed).permutation(count)]


@dataclass
class Scan:
    """Slices, and where some points of tissue truly are at each one's moment: [frame, point, 3]."""

    slices: rmm.Series
    truth: np.ndarray

    @property
    def uncorrected(self):
        return distances(self.truth, self.truth.mean(axis=0)).mean()

    def scatter(self, model):
        """For each point, how far it scatters in mm when it is taken back from every few moments to the reference."""
        frames = range(0, len(self.truth), len(self.truth) // 60 + 1)
        back = np.array([model.deformation(model.weights[n]).move_points_back(self.truth[n]) for n in frames])
        return distances(back, back.mean(axis=0)).mean(axis=0)


def phantom_scan(phantom, planes, times=None):
    """The points are in the lungs and the liver, within the slices, and the last is the lesion."""
    times = 1 + 0.3 * np.arange(len(planes)) if times is None else times
    points = phantom.points("lungs", "liver", time=0, count=1500)
    corners = np.vstack([plane.corners for plane in set(planes)])
    margin = np.array([0, 0, 20])
    points = points[((points > corners.min(axis=0) + margin) & (points < corners.max(axis=0))).all(axis=1)]
    points = np.vstack([points, phantom.lesion(0)])
    images = (phantom.image(time, grid=plane) for time, plane in zip(times, planes, strict=True))
    return Scan(rmm.Series(images, times), np.array([phantom.move_points(points, 0, time) for time in times]))


def noisy_surrogates(phantom, times):
    """The chest's rise and the diaphragm's fall, each with noise of a tenth of its spread."""
    signals = np.array([phantom.breathing.state(time)[[0, 2]] for time in times])
    return signals + 0.1 * signals.std(axis=0) * np.random.default_rng(0).standard_normal(signals.shape)


def real_scan(pair, depths, planes, step=0.3):
    """A real volume at these shares of the field to a second one. SimpleITK moves it, and averages each slice."""
    image, back = sitk.Cast(pair[0], sitk.sitkFloat32), rmm.register(pair, 0)[1].inverse
    back = rmm.Deformation(scipy.ndimage.gaussian_filter(back.field, (1, 1, 1, 0)), back.grid)
    back = rmm.Deformation(
        back.field[::2, ::2, ::2],
        replace(
            back.grid, size=tuple(-(-n // 2) for n in back.grid.size), spacing=tuple(2 * n for n in back.grid.spacing)
        ),
    )
    random, noise, images = np.random.default_rng(0), 0.05 * array(image).std(), []
    inside = np.linalg.norm(back.field, axis=-1) > 0.3 * np.percentile(np.linalg.norm(back.field, axis=-1), 98)
    points = random.permutation(back.grid.points()[inside])
    corners = np.vstack([plane.corners for plane in set(planes)])
    points, truth = (
        points[((points > corners.min(axis=0) + 20) & (points < corners.max(axis=0) - 20)).all(axis=1)][:1000],
        [],
    )
    for depth, plane in zip(depths, planes, strict=True):
        now, layers = rmm.Deformation(depth * back.field, back.grid), np.where(np.array(plane.size) == 1, 3, plane.size)
        fine = plane.resized(layers).image(np.zeros(layers[::-1], np.float32))
        cut = array(sitk.Resample(image, fine, now.as_transform(), useNearestNeighborExtrapolator=True))
        pixels = cut.mean(axis=2 - plane.plane_axis, keepdims=True)
        images.append(plane.image((pixels + noise * random.standard_normal(plane.shape)).astype(np.float32)))
        truth.append(now.move_points_back(points))
    return Scan(rmm.Series(images, step * np.arange(len(planes))), np.array(truth))


def sweeps_through(grid, plane, count, step=10.0):
    """Sweeps of slices of 2.5 mm pixels that fill a volume."""
    axis, box = grid.axis_across(plane), grid.coarsened(2.5)
    size = list(box.size)
    size[axis] = round(box.extent[axis] / step)
    stack = box.resized(size)
    return [stack.slice_at(axis, n) for n in range(size[axis])] * count


def real_depths(trace, count, step=0.3):
    """A real trace, from 0 at its usual exhale to 1 at a deep inhale."""
    values = np.interp(trace.times[0] + step * np.arange(count), trace.times, trace.values)
    low, high = np.percentile(values, [10, 97])
    return (values - low) / (high - low)


def thickness_across(model, phantom, times, axis):
    """The thickness in mm, along an LPS axis, of the noise-free slices that the reference is most like."""
    time, grid = times[model.reference_index], rmm.Grid((80, 56, 60), (2.5,) * 3, (-100, -70, -120))
    found = array(sitk.Resample(model.reference, grid.image(np.zeros(grid.shape, np.float32))))
    fine = grid.resized(np.multiply(grid.size, 1 + 4 * np.eye(3, dtype=int)[axis]))
    truth = array(phantom.without_noise().image(time, grid=fine)).astype(float)
    widths, middles = np.arange(1, 31, 2), np.arange(2, fine.size[axis], 5)
    blurred = (scipy.ndimage.uniform_filter1d(truth, width, 2 - axis).take(middles, 2 - axis) for width in widths)
    likeness = [
        np.corrcoef(np.diff(each, axis=2 - axis).ravel(), np.diff(found, axis=2 - axis).ravel())[0, 1]
        for each in blurred
    ]
    return 0.5 * widths[np.argmax(likeness)]


class MeanBreath:
    """A phantom's breathing, averaged by phase over some times. Its own time is the phase, from end-inhale."""

    def __init__(self, breathing, times):
        fine = np.arange(times[0], times[-1], 0.01)
        self._breathing, self._peaks = breathing, fine[np.flatnonzero(np.diff(np.floor(breathing.phase(fine) + 0.5)))]

    def state(self, phase):
        lengths = np.diff(self._peaks)
        return np.average(
            [*map(self._breathing.state, self._peaks[:-1] + phase % 1 * lengths)], axis=0, weights=lengths
        )
