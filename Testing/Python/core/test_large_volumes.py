"""The ways that large volumes take, against SciPy, ITK and Python's own gzip. Here small ones are made to take them."""

import gzip

import numpy as np
import pytest
import scipy
import SimpleITK as sitk
from hypothesis import given, settings, strategies
from support import array, centred_grid

import RespMotionModelLib as rmm
from RespMotionModelLib.core import pieces
from RespMotionModelLib.core.images import checked_view
from RespMotionModelLib.core.kernels import filters, warping
from RespMotionModelLib.io.packing import write_gzip
from RespMotionModelLib.synthesis.median import median_of
from RespMotionModelLib.validation.measures import correlations_in_pieces

TURNED = scipy.spatial.transform.Rotation.from_euler("xz", [20, 35], degrees=True).as_matrix()
GRID = centred_grid((43, 21, 13), (2, 3, 4))
VOXELS = np.random.default_rng(0).integers(-1000, 1000, GRID.shape).astype(np.int16)


@pytest.fixture(autouse=True)
def _all_is_large(monkeypatch):
    monkeypatch.setattr(filters, "_LARGE", 0)
    monkeypatch.setattr(warping, "_SEPARABLE", 0)
    monkeypatch.setattr(pieces, "_VOXELS", 3000)
    pieces.pieces_of.cache_clear()
    yield
    pieces.pieces_of.cache_clear()


def by_scipy(voxels, grid, points, order=1):
    places = np.clip(grid.indices_at(points), 0, np.subtract(grid.size, 1))[..., ::-1]
    return scipy.ndimage.map_coordinates(voxels, np.moveaxis(places, -1, 0), float, order, "reflect")


def field_on(nodes, size):
    return np.random.default_rng(1).normal(1.3, size, (*nodes.shape, 3)).astype(np.float32)


def shifts_at(field, nodes, points):
    return np.stack([by_scipy(field[..., axis], nodes, points) for axis in range(3)], axis=-1)


@pytest.mark.parametrize("axes", [np.eye(3), np.diag([-1, -1, 1]), np.eye(3)[[0, 2, 1]], TURNED])
@pytest.mark.parametrize("roughness", [0.1, 3])
@pytest.mark.parametrize("order", [1, 3])
def test_warping_agrees_with_scipy_however_the_nodes_lie(axes, roughness, order):
    nodes = centred_grid((7, 6, 5), (10, 8, 9), axes)
    field, points = field_on(nodes, roughness), GRID.points()
    source = warping.spline_coefficients(VOXELS) if order == 3 else VOXELS
    expected = by_scipy(VOXELS, GRID, points + shifts_at(field, nodes, points), order)
    np.testing.assert_allclose(warping.warp(source, GRID, GRID, field, nodes, order=order), expected, atol=0.6)


@pytest.mark.parametrize("shape", [(3, 2, 5), (9, 5, 3), (6, 11, 14), (2, 215, 30), (3, 60, 50)])
def test_a_filter_gives_its_taps_sums_for_any_size_and_pixel_type(shape):
    voxels = np.random.default_rng(2).integers(0, 100, shape).astype(np.uint8)
    taps, expected = [filters.gaussian_taps(size, size - 1, 1.2) for size in shape], voxels.astype(float)
    for first, weights in taps:
        sums = sum(row[:, None, None] * expected[first + tap] for tap, row in enumerate(weights))
        expected = np.moveaxis(sums, 0, -1)
    for source in (voxels, voxels.astype(np.float32)):
        np.testing.assert_allclose(filters.apply_taps(source, *taps), expected, rtol=1e-5)


@pytest.mark.parametrize(
    "target",
    [
        centred_grid((70, 50, 30), (1.5, 1.5, 2), np.diag([-1, 1, -1])),
        GRID.slice_at(1, 7.3),
        centred_grid((9, 9, 1), (2, 2, 2), TURNED),
        centred_grid((4, 4, 4), (2, 2, 2), centre=(300, 0, 0)),
    ],
)
def test_resampling_and_sampling_agree_with_scipy(target):
    view, expected = checked_view(GRID.image(VOXELS)), by_scipy(VOXELS, GRID, target.points())
    np.testing.assert_allclose(warping.resample(view, GRID, target), expected, atol=0.05)
    np.testing.assert_allclose(warping.sample(view, GRID, target.points()), expected, atol=0.05)


@pytest.mark.parametrize("bad", [np.nan, np.inf, -1e300])
def test_a_view_refuses_what_float32_cannot_hold(bad):
    voxels = VOXELS.astype(float)
    voxels[3, 4, 5] = bad
    with pytest.raises(rmm.RespMotionError, match="1 voxels that are NaN or infinite"):
        checked_view(GRID.image(voxels))


@pytest.mark.parametrize("count", [1, 2, 5, 10])
def test_the_median_of_phases_is_numpys(count):
    phases = np.random.default_rng(3).integers(-9000, 9000, (count, 3, 7000)).astype(np.int16)
    np.testing.assert_array_equal(median_of(phases.astype(np.float32)), np.median(phases, axis=0))
    np.testing.assert_array_equal(median_of(phases), np.floor(np.median(phases, axis=0)))


def test_correlations_in_pieces_are_those_of_the_whole_volumes():
    volumes = [each.astype(np.float32) for each in (VOXELS + 90, np.abs(VOXELS + 400), -VOXELS, 0 * VOXELS)]
    found = correlations_in_pieces(lambda planes, _: [each[planes] for each in volumes], GRID)
    np.testing.assert_allclose(found, [*np.corrcoef(np.reshape(volumes[:3], (3, -1)))[0, 1:], np.nan], atol=1e-6)


@pytest.mark.parametrize("ending", [".nii", ".nii.gz", ".nrrd"])
@pytest.mark.parametrize("maps", ["reference-to-frame", "frame-to-reference"])
@pytest.mark.parametrize("axes", [np.eye(3), TURNED * [1, -1, 1]])
def test_itk_reads_a_streamed_field_as_the_motion(tmp_path, ending, maps, axes):
    nodes, target = GRID.coarsened(12), centred_grid(GRID.size, GRID.spacing, axes)
    field = field_on(nodes, 0.7)
    rmm.write_fields(rmm.Motion([field], nodes, GRID.image(VOXELS), 0), tmp_path, maps=maps, grid=target, ending=ending)
    (path,) = tmp_path.iterdir()
    image, points = sitk.ReadImage(path), target.points()
    assert rmm.Grid.of(image).matches(target)
    if maps == "reference-to-frame":
        np.testing.assert_allclose(array(image), shifts_at(field, nodes, points), atol=1e-4)
    else:
        np.testing.assert_allclose(-array(image), shifts_at(field, nodes, points + array(image)), atol=0.003)


@settings(max_examples=20, derandomize=True, deadline=None)
@given(strategies.lists(strategies.sampled_from([0, 1, 999, 65535, 65536, 140_000]), max_size=4), strategies.booleans())
def test_gzip_reads_what_was_packed_in_pieces(tmp_path_factory, lengths, compressed):
    parts = [np.random.default_rng(length).integers(0, 9, length, np.uint8).tobytes() for length in lengths]
    write_gzip(parts.__getitem__, len(parts), path := tmp_path_factory.mktemp("gz") / "a.gz", compressed=compressed)
    assert gzip.decompress(path.read_bytes()) == b"".join(parts)
