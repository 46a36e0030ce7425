"""Truth about the breathing in the real data, found without the library."""

import numpy as np
from scipy import ndimage, signal
from support import DATA, array

import RespMotionModelLib as rmm

VESSELS = {"liver-cine-regular": (77, 93), "liver-cine-deep-breaths": (68, 78), "lung-two-planes": (150, 130)}
"""The column and row of a vessel in each cine's first frame, model-labelled."""


def cine_with_vessel(name):
    """A real cine, and how many mm its vessel lies below its first place in each frame, by template matching."""
    cine = rmm.read_series(DATA / f"{name}.nii.gz").loaded()
    frames, pixel = np.sqrt([array(frame)[0].astype(float) for frame in cine]), cine.grid.spacing[1]
    (column, row), radius, reach = VESSELS[name], round(18 / pixel), round(6 / pixel)

    def around(frame, row, column, radius):
        return frame[row - radius : row + radius + 1, column - radius : column + radius + 1]

    template = around(frames[0], row, column, radius)
    template, rows = template - template.mean(), []
    for frame in frames:
        scores = signal.correlate(around(frame, row, column, radius + reach), template, "valid")
        fine = ndimage.zoom(scores, (20 * reach + 1) / (2 * reach + 1))
        down, right = np.array(np.unravel_index(fine.argmax(), fine.shape)) / 10 - reach
        rows.append(row + down)
        row, column = round(row + down), round(column + right)
    return cine, pixel * (np.array(rows) - rows[0])


def navigator_agreement(cine, vessel, start, length):
    """On a stretch: the navigator's r with the vessel, and the mm from its end-exhale to the vessel's.

    The vessel's end-exhale is the 5th percentile of its depth, since each heartbeat moves it too.
    """
    found, depth = rmm.diaphragm_navigator(cine[start : start + length]), vessel[start : start + length]
    return np.corrcoef(found.depth, depth)[0, 1], depth[found.end_exhale] - np.percentile(depth, 5)
