from dataclasses import replace

import numpy as np
import pytest
from support import array

import RespMotionModelLib as rmm
from RespMotionModelLib.core.units import require_millimetres


def scaled(image, factor):
    grid = rmm.Grid.of(image)
    grid = replace(grid, spacing=np.multiply(grid.spacing, factor), origin=np.multiply(grid.origin, factor))
    return grid.image(array(image))


@pytest.mark.parametrize(("factor", "unit"), [(0.001, "in metres"), (1000, "in micrometres")])
def test_every_job_names_the_unit(case, model, factor, unit):
    volumes = rmm.Series([scaled(image, factor) for image in case.series[:4]], range(4))
    slices = rmm.Series([scaled(case.navigator(31), factor)] * 40, range(40))
    for job in (
        lambda: rmm.register(volumes),
        lambda: rmm.register(slices, 0),
        lambda: rmm.register([case.series[0], volumes[1]]),
        lambda: rmm.register([case.series[0], volumes[1]], 0),
        lambda: rmm.register(case.series, 0, mask=volumes[0]),
        lambda: model.updated(volumes),
        lambda: model.tracker().update(slices[0]),
        lambda: rmm.track(model, slices),
        lambda: rmm.diaphragm_navigator(volumes),
        lambda: rmm.sort_slices(slices),
        lambda: rmm.segment_lungs(volumes[0]),
        lambda: rmm.correct_pet(volumes, case.motion[:4]),
        lambda: rmm.synthesize(case.motion, image=volumes[0]),
        lambda: case.motion[1].to_frame(volumes[0]),
        lambda: case.motion[1].to_reference(volumes[0]),
    ):
        with pytest.raises(rmm.RespMotionError, match=unit):
            job()


@pytest.mark.parametrize(
    ("size", "spacing", "factors"),
    [
        ((512, 512, 400), (0.05, 0.05, 0.05), (0.001, 1000)),  # a mouse
        ((300, 300, 300), (0.009, 0.009, 0.009), (0.001, 1000)),  # a piece of its lung
        ((16, 16, 1), (1, 1, 5), (0.001, 1000)),
        ((512, 512, 1000), (1.5, 1.5, 2), (0.001, 1000)),  # from head to foot
        ((256, 256, 1), (1.5, 1.5, 5), ([0.001, 0.001, 1], [1000, 1000, 1])),
    ],
)
def test_small_and_large_scans_are_millimetres_until_they_are_scaled(size, spacing, factors):
    require_millimetres(rmm.Grid(size, spacing), "It")
    for factor in factors:
        with pytest.raises(rmm.RespMotionError, match="metres"):
            require_millimetres(rmm.Grid(size, np.multiply(spacing, factor)), "It")
