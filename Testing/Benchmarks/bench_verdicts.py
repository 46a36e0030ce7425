"""What the review says of our registrations, and of those fields once they are spoilt."""

from collections import defaultdict

import numpy as np
import scipy.ndimage
from known_series import deepest, good_series
from support import DATA, array, distances

import RespMotionModelLib as rmm

GAINS = (0.5, 0.3, 0.03, -0.3, 1.5)
WIDTHS = (40, 60, 80)  # mm
PLACES = 3


def places_with_detail(pair, random):
    """Nodes that move by over 5 mm, where the reference is more uneven than in most of the tissue that does so."""
    voxels, grid = array(pair.reference).astype(np.float32), rmm.Grid.of(pair.reference)
    sigmas = 5 / np.array(grid.spacing[::-1])
    detail = scipy.ndimage.gaussian_filter(np.abs(voxels - scipy.ndimage.gaussian_filter(voxels, sigmas)), sigmas)
    moving = pair.grid.points()[np.linalg.norm(pair.fields[1], axis=-1) > 5]
    moving = moving[grid.contains(moving)]
    detail = scipy.ndimage.map_coordinates(detail, grid.indices_at(moving).T[::-1], order=1, mode="nearest")
    return random.permutation(moving[detail > np.percentile(detail, 70)])[:PLACES]


def spoilt_fields(pair, random):
    """Yields the kind of fault, and the pair's second field with it."""
    field = pair.fields[1]
    for gain in GAINS:
        yield "The whole field scaled", gain * field
    for place in places_with_detail(pair, random):
        for width in WIDTHS:
            share = np.exp(-((2 * distances(pair.grid.points(), place) / width) ** 4))[..., None]
            yield f"Held still in a region of {width} mm", field * (1 - share)
            yield f"10 mm off in a region of {width} mm", field + share * (0, 0, 10)


def measure():
    failed, random = defaultdict(list), np.random.default_rng(0)
    for name, frames in good_series():
        motion = rmm.register(frames, 0)
        passed = rmm.review_registration(motion).table()["passed"]
        yield f"Ours: {name}", f"{np.sum(passed[1:])} of {len(frames) - 1} frames pass"
        if passed[last := deepest(motion)]:
            pair = rmm.Motion(
                motion.fields[[0, last]], motion.grid, frames[0], 0, series=motion.frames.select([0, last])
            )
            for fault, field in spoilt_fields(pair, random):
                failed[fault].append(not rmm.review_registration(pair.with_fields([0 * field, field])).passed)
    for fault, verdicts in sorted(failed.items()):
        yield fault, f"{sum(verdicts)} of {len(verdicts)} fail"
    if DATA.is_dir():
        for name in ("liver-cine-regular.nii.gz", "liver-cine-deep-breaths.nii.gz", "liver-cine-dicom"):
            passed = rmm.review_registration(rmm.register(rmm.read_series(DATA / name))).table()["passed"]
            yield f"Ours: all of {name}", f"{np.sum(~passed)} of {len(passed)} fail: {np.flatnonzero(~passed)}"
