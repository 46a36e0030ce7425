"""A small acquisition of unsorted slices, and its fit, which is made once."""

import functools

import numpy as np
from support import SMALL, array

import RespMotionModelLib as rmm
from RespMotionModelLib.phantom.sweeps import sagittal_sweeps

PATIENT = rmm.Phantom(SMALL, breathing=rmm.Breathing("irregular"), seed=2)
STACK = rmm.Grid((10, 44, 52), (10, 5, 5), (-118, -110, -150))
SPOILED = 37


@functools.cache
def slices():
    """Ten sweeps over ten positions. One frame is upside down."""
    series = sagittal_sweeps(PATIENT, STACK, 10)
    images = list(series)
    images[SPOILED] = rmm.Grid.of(images[SPOILED]).image(array(images[SPOILED])[::-1])
    return rmm.Series(images, series.times)


def signals():
    """The depth of breathing at each frame, and a little earlier."""
    return np.transpose([PATIENT.breathing.depth(slices().times - lag) for lag in (0, 0.3)])


@functools.cache
def fitted():
    return rmm.fit_model(slices(), signals(), modes=2)
