import numpy as np
import pytest
from support import SMALL, array

import RespMotionModelLib as rmm

# Model-labelled (column, row) pixels: in the lung, and in the wall, the liver or the air beside it.
LABELS = {
    "lung-two-planes.nii.gz": (
        [(90, 180), (150, 40), (185, 100), (185, 140), (180, 170), (170, 190)],
        [(60, 180), (215, 120), (208, 190), (120, 230), (20, 100)],
    ),
    "liver-cine-regular.nii.gz": ([(65, 20), (85, 10), (105, 30)], [(90, 65), (130, 30), (10, 20), (45, 130)]),
    "liver-cine-deep-breaths.nii.gz": ([(60, 25), (80, 10), (105, 40)], [(80, 60), (120, 30), (10, 20), (38, 20)]),
}


@pytest.mark.parametrize("name", LABELS)
def test_real_planes_have_the_lung_from_front_to_back_and_nothing_else(data, name):
    inside, outside = (tuple(np.transpose(pixels)[::-1]) for pixels in LABELS[name])
    for frame in rmm.read_series(data / name)[:200:25]:
        mask = array(rmm.segment_lungs(frame))
        assert mask[0][inside].all()
        assert not mask[0][outside].any()
        assert not mask[1:].any()  # the second plane lies between the lungs


@pytest.mark.parametrize("name", [*LABELS, "liver-cine-dicom"])
def test_a_real_mask_moves_with_the_anatomy(data, name):
    series = rmm.read_series(data / name)[:60:7]
    first, *masks = map(rmm.segment_lungs, series)
    assert (
        np.mean([rmm.dice(d.to_frame(first), mask) for d, mask in zip(rmm.register(series, 0)[1:], masks, strict=True)])
        > 0.95
    )


@pytest.mark.parametrize("plane", ["sagittal", "coronal"])
def test_a_lung_base_is_found_where_the_view_cuts_it_open_and_the_coil_is_behind(plane):
    phantom = rmm.Phantom(seed=8)
    grid = phantom.plane(plane)
    grid = grid.cropped((0, 0, 0), (*grid.size[:2], round(grid.indices_at((0, 0, 70))[2])))
    image = grid.image(array(phantom.image(1, grid=grid)) * np.exp(grid.points()[..., 1] / 110))
    assert rmm.dice(rmm.segment_lungs(image), phantom.mask("lungs", 1, grid=grid)) > 0.95


def test_lungs_that_are_lost_in_noise_are_refused():
    with pytest.raises(rmm.RespMotionError, match="cannot be told from muscle"):
        rmm.segment_lungs(rmm.Phantom(SMALL, noise=4).image(1))


def test_a_dark_region_without_edges_is_refused():
    grid = rmm.Grid((160, 160, 1), (2.5, 2.5, 5))
    radius = np.linalg.norm(grid.points() - grid.centre, axis=-1)
    with pytest.raises(rmm.RespMotionError, match="no edge"):
        rmm.segment_lungs(grid.image(np.minimum(radius / 150, 1) * (radius < 185)))


def test_real_views_without_lung_are_refused(data):
    abdomens = [rmm.read_series(data / name)[20][:, 70:] for name in list(LABELS)[1:]]
    for image in (*abdomens, rmm.read_series(data / "lung-two-planes.nii.gz")[0][:, :, 1:]):
        with pytest.raises(rmm.RespMotionError, match="no lungs"):
            rmm.segment_lungs(image)
