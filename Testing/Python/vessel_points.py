"""Model-labelled landmarks in a pair of CT scans: lung vessels, each searched for alone. No registration takes part."""

import numpy as np
import scipy.ndimage
import scipy.optimize
import scipy.signal
from support import array

import RespMotionModelLib as rmm

PATCH, REACH = 6.0, (20.0, 9.0, 9.0)  # mm each way; the search along k, j and i
LEAST_NCC = 0.85


def vessel_points(fixed, moving):
    """(n, 3) points in each, of the patches that match well, and lead back to their start within half a voxel."""
    grid = rmm.Grid.of(fixed)
    steps = np.array(grid.spacing[::-1])
    radius, reach = np.round(PATCH / steps).astype(int), np.ceil(REACH / steps).astype(int)
    images = [
        np.pad(np.minimum(array(image), -100.0), np.c_[2 * reach + radius + 4].repeat(2, 1))
        for image in (fixed, moving)
    ]
    pairs = []
    for start in _bright_spots(array(fixed).astype(float), radius) + 2 * reach + radius + 4:
        whole = _best_place(*images, start, radius, reach)
        if np.abs(_best_place(*images[::-1], whole, radius, reach) - start).max() <= 1:
            (there, ncc), (back, _) = (
                _refined(*images, start, whole, radius),
                _refined(*images[::-1], whole, start, radius),
            )
            if ncc > LEAST_NCC and np.abs(there - whole + back - start).max() < 0.5:
                pairs.append((start, there))
    return grid.points_at((np.moveaxis(pairs, 1, 0) - 2 * reach - radius - 4)[..., ::-1])


def _bright_spots(voxels, radius):
    """Local maxima whose whole patch is in the lung."""
    dark = scipy.ndimage.label(scipy.ndimage.gaussian_filter(voxels, 1) < -400)[0]
    lung = scipy.ndimage.binary_closing(
        (dark > 0) & (dark != dark[len(dark) // 2, 2, dark.shape[2] // 2]), iterations=2
    )
    blurred = scipy.ndimage.gaussian_filter(voxels, 0.6)
    peaks = (blurred == scipy.ndimage.maximum_filter(blurred, 3)) & (
        blurred > scipy.ndimage.uniform_filter(voxels, 2 * radius + 1) + 50
    )
    return np.argwhere(peaks & scipy.ndimage.minimum_filter(lung, 2 * radius - 1))


def _box(voxels, centre, radius):
    return voxels[tuple(map(slice, centre - radius, centre + radius + 1))]


def _best_place(source, target, start, radius, reach):
    patch, window = _box(source, start, radius), _box(target, start, radius + reach)
    products, sums, squares = (
        scipy.signal.correlate(a, b, "valid", "fft")
        for a, b in ((window, patch - patch.mean()), (window, np.ones_like(patch)), (window**2, np.ones_like(patch)))
    )
    scores = products / np.sqrt(np.maximum(squares - sums**2 / patch.size, 1))
    return start - reach + np.unravel_index(scores.argmax(), scores.shape)


def _refined(source, target, start, whole, radius):
    """The place to a part of a voxel, by cubic interpolation, and its NCC."""
    patch, spline = _box(source, start, radius), scipy.ndimage.spline_filter(_box(target, whole, radius + 4))
    places = np.indices(patch.shape).reshape(3, -1) + 4

    def unlikeness(shift):
        moved = scipy.ndimage.map_coordinates(spline, places + shift[:, None], prefilter=False)
        return (moved - moved.mean()) / moved.std() - (patch.ravel() - patch.mean()) / patch.std()

    found = scipy.optimize.least_squares(unlikeness, np.zeros(3), bounds=(-1.5, 1.5), xtol=1e-2)
    return whole + found.x, 1 - found.cost / patch.size
