"""Pairs of images with known motion, on which registration programs are compared."""

from typing import NamedTuple

import numpy as np
import SimpleITK as sitk
from common import timed
from support import DATA, distances, liver_case
from vessel_points import vessel_points


class Pair(NamedTuple):
    """The tissue at `points` of `fixed` is at `truth` in `moving`."""

    fixed: sitk.Image
    moving: sitk.Image
    points: np.ndarray
    truth: np.ndarray


def liver_pairs():
    livers = [(list(series), marks) for series, marks in map(liver_case, (19, 26))]
    return [Pair(frames[0], frames[n], marks[0], marks[n]) for frames, marks in livers for n in (1, 2)]


def ct_pairs():
    """Exhale and inhale of a real thorax, cut to the body around the lungs, with model-labelled vessel points."""
    frames = [sitk.ReadImage(DATA / "thorax-ct-pair" / f"{name}.nrrd") for name in ("exhale", "inhale")]
    return [Pair(*(frame[34:222, 40:176, 15:111] for frame in frames), *vessel_points(*frames))]


def phantom_pairs(phantom, times):
    """From rest to each of these times, with 5,000 points over the lungs and liver."""
    rest, points = phantom.image(0), phantom.points("lungs", "liver", time=0)
    return [Pair(rest, phantom.image(time), points, phantom.move_points(points, 0, time)) for time in times]


def score(method, pairs, **settings):
    """The mean error in mm, and the median seconds a pair."""
    errors, seconds = [], []
    for pair in pairs:
        move, taken = timed(method, pair.fixed, pair.moving, **settings)
        errors.append(distances(move(pair.points), pair.truth).mean())
        seconds.append(taken)
    return float(np.mean(errors)), float(np.median(seconds))
