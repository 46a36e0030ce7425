"""The anatomy, measured in the images as a reader would, against what a patient has."""

import numpy as np
import pytest
from scipy import ndimage, signal, spatial
from support import array, centred_grid, distances

import RespMotionModelLib as rmm
from RespMotionModelLib.phantom.patient import make_patient
from RespMotionModelLib.phantom.trees import grow_tree

CHEST = centred_grid((190, 112, 150), (1.5, 1.5, 1.5), centre=(0, 0, 75))


@pytest.fixture(scope="module")
def phantom():
    return rmm.Phantom(seed=5, noise=0)


@pytest.fixture(scope="module")
def chest(phantom):
    """The CT and the lungs' mask."""
    return array(phantom.image(0, grid=CHEST, contrast="ct")), array(phantom.mask("lungs", 0, grid=CHEST)) > 0


def scan(phantom, size, centre, contrast="ct", spacing=0.5, time=0):
    grid = centred_grid(size, [spacing] * 3, centre=centre)
    return array(phantom.image(time, grid=grid, contrast=contrast)).squeeze()


def test_lung_lesions_are_8_mm_across_and_5_mm_from_the_wall(phantom):
    for centre in phantom.lung_lesions(0):
        grid = centred_grid((57, 57, 57), (0.5, 0.5, 0.5), centre=centre)
        radii = distances(grid.points(), centre)
        solid = array(phantom.image(0, grid=grid, contrast="ct")) > -400
        assert solid[radii < 3.7].all()
        assert solid[(radii > 4.3) & (radii < 5)].mean() < 0.2  # vessels may touch it
        assert radii[array(phantom.mask("lungs", 0, grid=grid)) == 0].min() == pytest.approx(9, abs=0.5)


def test_lung_lesions_are_drawn_where_the_motion_puts_them(deep):
    assert distances(deep.lung_lesions(3.0), deep.lung_lesions(0)).min() > 10
    for centre in deep.lung_lesions(3.0):
        grid = centred_grid((25, 25, 25), (0.5, 0.5, 0.5), centre=centre + 0.7)
        depth = ndimage.distance_transform_edt(np.pad(array(deep.image(3.0, grid=grid, contrast="ct")) > -400, 1))
        assert distances(grid.points()[depth[1:-1, 1:-1, 1:-1] > 0.8 * depth.max()].mean(axis=0), centre) < 0.6


def test_only_the_livers_lesion_is_masked_and_hot(phantom):
    hot = array(phantom.image(0, contrast="pet")) > 4
    for voxels in (hot, array(phantom.mask("lesion", 0)) > 0):
        assert distances(phantom.grid.points()[voxels], phantom.lesion(0)).max() < 10


def test_air_runs_from_the_trachea_deep_into_both_lungs(chest):
    ct, lungs = chest
    parts, _ = ndimage.label(ct < -930, np.ones((3, 3, 3)))
    airways = parts == parts[tuple(np.rint(CHEST.indices_at((0, 10, 170))[::-1]).astype(int))]
    across = CHEST.points()[airways & lungs][:, 0]
    assert across.min() < -55
    assert across.max() > 55
    assert 20 < airways.sum() * 1.5**3 / 1000 < 100  # mL


def test_lung_vessels_thin_out_from_the_hila_and_reach_the_periphery(chest):
    ct, lungs = chest
    points, lungs = CHEST.points(), ndimage.binary_erosion(lungs, iterations=2)
    from_hilum = distances(np.abs(points[lungs]), (44, 8, 70))
    solid = ct[lungs] > -200
    assert solid[from_hilum < 30].mean() > 5 * solid[from_hilum > 80].mean()
    assert 0.02 < np.mean(ct[lungs] > -500) < 0.1
    gaps, _ = spatial.KDTree(points[lungs & (ct > -790)]).query(points[lungs][::50])  # 5 times the noise
    assert np.percentile(gaps, 99) < 10


def test_a_tree_reaches_every_tip_from_its_root():
    tips = np.random.default_rng(0).uniform(20, 100, (64, 3))
    generations = grow_tree((0, 0, 0, 6), tips, np.random.default_rng(1))
    segments = np.vstack(generations)
    assert spatial.KDTree(generations[-1][:, 1, :3]).query(tips)[0].max() < 1e-9
    assert spatial.KDTree([(0, 0, 0, 6), *segments[:, 1]]).query(segments[:, 0])[0].max() < 1e-9
    assert np.sum(generations[-1][:, 1, 3] ** 3) == pytest.approx(6**3, rel=0.4)  # Murray's law


def test_coarse_voxels_show_no_more_vessel_than_fine_ones(phantom):
    fine, coarse = (scan(phantom, [round(40 / mm)] * 3, (-85, 0, 70), spacing=mm).mean() + 850 for mm in (0.5, 4))
    assert coarse == pytest.approx(fine, rel=0.2)


def test_there_are_twelve_ribs_with_marrow_inside_their_cortex(phantom):
    grid = centred_grid((90, 1, 720), (0.6, 0.6, 0.6), centre=(-124, 10, 10))
    ct = array(phantom.image(0, grid=grid, contrast="ct")).squeeze()
    ribs, count = ndimage.label(ndimage.binary_fill_holes(ct > 500))
    assert count == 12
    for middle in ndimage.center_of_mass(ribs > 0, ribs, range(1, 13)):
        assert 100 < ct[tuple(np.rint(middle).astype(int))] < 350


def test_the_spine_has_discs_and_a_canal(phantom):
    column = scan(phantom, (1, 1, 400), (0, 90, -100))
    discs, _ = signal.find_peaks(-ndimage.gaussian_filter1d(1.0 * (column > 150), 4), prominence=0.3)
    assert len(discs) >= 6
    assert np.diff(discs) * 0.5 == pytest.approx(29, abs=5)
    canal = scan(phantom, (1, 60, 60), (0, 100, -50), "navigator"), scan(phantom, (1, 60, 60), (0, 100, -50))
    assert ((canal[0] > 700) & (np.abs(canal[1] - 10) < 40)).any(axis=1).all()  # fluid, at every height


def test_the_heart_has_four_chambers(phantom):
    grid = centred_grid((70, 60, 30), (2, 2, 2), centre=(22, -25, 12))
    blood = array(phantom.image(0, grid=grid, contrast="ct")) > 105
    parts, _ = ndimage.label(ndimage.distance_transform_edt(blood, 2) > 8)
    assert np.sum(np.bincount(parts.ravel())[1:] > 20) == 4


def test_there_is_a_kidney_on_each_side(phantom):
    grid = centred_grid((60, 40, 70), (2, 2, 2))
    for side in (-1, 1):
        ct = scan(phantom, grid.size, (side * 85, 42, -172), spacing=2)[:, 5:-8, ::side][..., 7:45]
        parts, _ = ndimage.label(ndimage.binary_opening(ct > 30, iterations=2))
        assert 100 < np.bincount(parts.ravel())[1:].max() * 8 / 1000 < 200  # mL


def test_mri_lungs_are_barely_above_the_noise():
    phantom = rmm.Phantom((90, 49, 100), seed=5)
    mri, lungs, liver, body = (
        array(phantom.image(0)),
        *(array(phantom.mask(o, 0)) > 0 for o in ("lungs", "liver", "body")),
    )
    assert np.median(mri[lungs]) < 2.2 * np.median(mri[~body])
    assert np.median(mri[lungs]) < 0.2 * np.median(mri[liver])


def test_a_seed_always_grows_the_same_trees_and_another_seed_others(phantom):
    first = scan(phantom, (40, 40, 40), (-85, 0, 70), spacing=1.5)
    make_patient.cache_clear()
    same, other = (scan(rmm.Phantom(seed=seed, noise=0), (40, 40, 40), (-85, 0, 70), spacing=1.5) for seed in (5, 6))
    assert np.array_equal(first, same)
    assert np.corrcoef(first.ravel(), other.ravel())[0, 1] < 0.5
