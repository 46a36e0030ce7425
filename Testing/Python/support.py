"""What the tests and benchmarks share: truth that the code under test did not make."""

import os
from pathlib import Path

import numpy as np
import SimpleITK as sitk
from scipy.spatial.transform import Rotation

import RespMotionModelLib as rmm

ROOT = Path(__file__).resolve().parents[2]
DATA = Path(os.environ.get("RESPMOTION_DATA", ROOT.parent / "shared" / "data"))

SMALL = (90, 49, 100)
"""A phantom of 5 mm voxels."""

OBLIQUE = Rotation.from_euler("xyz", (25, -15, 40), degrees=True).as_matrix()
ORIENTATIONS = {
    "axial": np.eye(3),
    "coronal": np.array([[1, 0, 0], [0, 0, 1], [0, -1, 0]]),
    "oblique": OBLIQUE,
    "left-handed": OBLIQUE * (1, -1, 1),
}


def centred_grid(size, spacing, direction=None, centre=(0, 0, 0)):
    direction = np.eye(3) if direction is None else direction
    origin = centre - direction @ (np.multiply(spacing, np.subtract(size, 1)) / 2)
    return rmm.Grid(size, spacing, origin, direction)


def array(image):
    return sitk.GetArrayFromImage(image)


def distances(first, second):
    return np.linalg.norm(np.subtract(first, second), axis=-1)


def ncc(first, second):
    return np.corrcoef(array(first).ravel(), array(second).ravel())[0, 1]


def wave(points):
    """A smooth displacement of up to 5 mm."""
    x, y, z = np.moveaxis(points, -1, 0)
    return np.stack([2 * np.sin(y / 25), 3 * np.cos(z / 30), 4 * np.sin(x / 35)], axis=-1)


def liver_case(subject):
    """The three breathing states of a real liver, and the landmarks in each."""
    folder = DATA / "liver-mri"
    files = [folder / "landmarks" / f"subject{subject}-frame{frame}.csv" for frame in range(3)]
    landmarks = [np.loadtxt(file, delimiter=",", skiprows=1, usecols=(0, 1, 2)) for file in files]
    return rmm.read_series(folder / f"subject{subject}"), landmarks


def gain_on_other_plane(series, driver, training=80, step=1):
    """The share of direct registration's gain in NCC on one plane that tracking the other plane recovers."""
    tracker = (model := rmm.build_model(rmm.register(series[:training]))).tracker()
    frames, judge = list(series[training::step]), np.s_[:, :, 1 - driver : 2 - driver]
    reference = model.reference[judge]
    direct = rmm.register([reference, *(frame[judge] for frame in frames)], 0)[1:]
    tracked = [tracker.update(frame[:, :, driver : driver + 1]).deformation for frame in frames]
    before = np.mean([ncc(reference, frame[judge]) for frame in frames])
    ours, best = (
        np.mean([ncc(reference, d.to_reference(frame[judge])) for d, frame in zip(found, frames, strict=True)])
        for found in (tracked, direct)
    )
    return (ours - before) / (best - before)


class Case:
    """A phantom's volumes, and points over its lungs and liver with the lesion last, in the reference frame."""

    def __init__(self, phantom, times):
        self.phantom, self.times = phantom, np.asarray(times)
        self.series = phantom.series(times).loaded()
        self.motion = rmm.register(self.series)
        self.rest = self.times[self.motion.reference_index]
        self.points = np.vstack([phantom.points("lungs", "liver", time=self.rest), phantom.lesion(self.rest)])

    def errors(self, found, time, phantom=None):
        """Each point's error in mm. `phantom` is the same patient, breathing otherwise."""
        at_rest = self.phantom.move_points(self.points, self.rest, 0)
        return distances(found.move_points(self.points), (phantom or self.phantom).move_points(at_rest, 0, time))

    def navigator(self, time, plane="coronal", phantom=None):
        return (phantom or self.phantom).image(time, grid=self.phantom.plane(plane), contrast="navigator")


def sorted_within_one_bin(sorting, breathing):
    """The share of slices within one of ten bins of their true phase, which is linear between true end-inhales."""
    fine = np.arange(0, sorting.times[-1] + 10, 0.01)
    peaks = fine[np.flatnonzero(np.diff(np.floor(breathing.phase(fine) + 0.5)))]
    truth = np.interp(sorting.times, np.r_[2 * peaks[0] - peaks[1], peaks], np.arange(len(peaks) + 1))
    return np.mean(np.abs((np.round(10 * sorting.phases) - np.round(10 * truth) + 5) % 10 - 5) <= 1)


def error_removed(synthetic, original, phantom):
    """The share of the RMS error against the noise-free phantom that is gone, in a box around the diaphragm."""
    x, y, z = np.moveaxis(original.grid.points(), -1, 0)
    around = (np.abs(x) < 126) & (np.abs(y) < 66) & (z > -65) & (z < 15)
    clean = phantom.without_noise()
    truth = np.array([array(clean.image(time, grid=original.grid))[around] for time in original.times], float)
    after, before = (
        np.linalg.norm([array(frame)[around] for frame in series] - truth) for series in (synthetic, original)
    )
    return 1 - after / before


def amplitude_kept(smooth, motion, points):
    after, before = (np.ptp([d.move_points(points) for d in each], axis=0) for each in (smooth, motion))
    return np.linalg.norm(after, axis=1).mean() / np.linalg.norm(before, axis=1).mean()


def prediction_errors(times, values, horizon, start=120):
    """RMS errors of our predictor, of least squares on the last 6 or 12 values of all the past, and of holding."""
    steps, predictor = round(horizon / np.median(np.diff(times))), rmm.Predictor(horizon)
    ours = [predictor.update(time, np.array([value]))[0] for time, value in zip(times, values, strict=True)]
    tested, plain = range(start, len(values) - steps), []
    for lags in (6, 12):
        rows = np.c_[np.lib.stride_tricks.sliding_window_view(values, lags), np.ones(len(values) - lags + 1)]
        fits = (
            np.linalg.lstsq(rows[: n - lags + 2 - steps], values[lags - 1 + steps : n + 1], rcond=None)[0]
            for n in tested
        )
        plain.append([rows[n - lags + 1] @ fit for n, fit in zip(tested, fits, strict=True)])
    errors = [
        np.sqrt(np.mean((each - values[start + steps :]) ** 2))
        for each in (ours[start:-steps], *plain, values[start:-steps])
    ]
    return errors[0], min(errors[1:3]), errors[3]


def cine_weights(name):
    """A real cine's times, and the first weight of a model of its first 120 frames."""
    series = rmm.read_series(DATA / f"liver-cine-{name}.nii.gz")
    tracker = rmm.build_model(rmm.register(series[:120:2])).tracker()
    return series.times, rmm.track_table(tracker.track(series))["weight_1"]
