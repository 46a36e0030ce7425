import numpy as np
import pytest
import SimpleITK as sitk
from support import SMALL, array, centred_grid, distances, liver_case, ncc

import RespMotionModelLib as rmm
from RespMotionModelLib.core.kernels.jacobian import jacobian

PHANTOM = rmm.Phantom(SMALL, breathing=rmm.Breathing("regular"), seed=2)
INHALE = 2.1
POINTS = PHANTOM.points("liver", time=0)
TRUTH = PHANTOM.move_points(POINTS, 0, INHALE)


@pytest.fixture(scope="module")
def pair():
    return PHANTOM.series([0, INHALE]).loaded()


def error(motion):
    return distances(motion[1].move_points(POINTS), TRUTH).mean()


def test_a_series_is_followed_over_lungs_and_liver(case):
    assert np.mean([case.errors(d, time).mean() for d, time in zip(case.motion, case.times, strict=True)]) < 1.2
    assert not case.motion[case.motion.reference_index].field.any()


def test_fields_do_not_fold_and_go_there_and_back(case):
    for deformation in case.motion[:4]:
        assert jacobian(deformation.field, deformation.grid).min() > 0
        assert (
            distances(deformation.inverse.move_points(deformation.move_points(case.points)), case.points).mean() < 0.2
        )


@pytest.mark.parametrize("contrast", ["mri", "ct"])
def test_any_orientation_and_modality_works(direction, contrast):
    grid = centred_grid((84, 84, 84), (4, 4, 4), direction, (-30, 0, -30))
    assert error(rmm.register(PHANTOM.series([0, INHALE], grid=grid, contrast=contrast), 0)) < 1.5


def test_the_wall_stays_while_the_liver_slides():
    fine = rmm.Phantom(breathing=rmm.Breathing("regular"))
    across = np.array([[x, y, -40.0] for y in (-10, 0, 10) for x in (-122, -152)])
    moved = rmm.register(fine.series([0, INHALE]), 0)[1].move_points(across)
    assert distances(moved, fine.move_points(across, 0, INHALE)).max() < 3


def test_shading_and_flicker_make_no_difference(pair):
    gain = 0.4 * np.exp(PHANTOM.grid.points() @ (0.002, 0.003, -0.001))
    shaded = PHANTOM.grid.image(array(pair[1]) * gain + 50)
    assert error(rmm.register([pair[0], shaded], 0)) < error(rmm.register(pair, 0)) + 0.15


@pytest.mark.parametrize("plane", ["sagittal", "coronal"])
def test_a_cine_moves_in_its_plane(plane):
    grid = PHANTOM.plane(plane)
    deformation = rmm.register(PHANTOM.series([0, 1.5], grid=grid), 0)[1]
    assert not deformation.field[..., grid.plane_axis].any()
    assert abs(deformation.move_points(PHANTOM.lesion(0))[2] - PHANTOM.lesion(1.5)[2]) < 1


def test_distant_planes_do_not_affect_each_other():
    grid = centred_grid((2, 120, 200), (60, 2, 2), centre=(-68, 0, 0))
    rest, moved = (array(PHANTOM.image(time, grid=grid)) for time in (0, INHALE))
    moved[..., 0] = rest[..., 0]
    field = rmm.register([grid.image(rest), grid.image(moved)], 0)[1].field
    assert np.abs(field[0]).mean() < 0.1
    assert np.abs(field[1, ..., 2]).max() > 10


def test_slices_15_mm_apart_that_cover_the_body_follow_motion_across_them():
    grid = centred_grid((84, 60, 20), (4, 4, 15), centre=(0, 0, -20))
    assert error(rmm.register(PHANTOM.series([0, INHALE], grid=grid), 0)) < 0.3 * distances(POINTS, TRUTH).mean()


def test_a_model_that_took_such_slices_for_separate_planes_still_tracks_and_learns(monkeypatch, tmp_path):
    grid = centred_grid((22, 60, 84), (15, 4, 4), centre=PHANTOM.lesion(0) * (1, 0, 0) + (67.5, 0, 0))
    with monkeypatch.context() as earlier_release:
        earlier_release.setattr("RespMotionModelLib.core.orientation._FEWEST_IN_STACK", np.inf)
        motion = rmm.register(PHANTOM.series(0.7 * np.arange(6), grid=grid), 0)
        rmm.build_model(motion).save(tmp_path / "model.npz")
    model, stack = rmm.load_model(tmp_path / "model.npz"), PHANTOM.image(1.8, grid=grid)
    assert not motion.fields[..., 0].any()
    found = [model.tracker().update(each).deformation for each in (stack, stack[6:7])]
    for deformation in (*found, model.updated([stack]).frame_deformation(6)):
        assert distances(deformation.move_points(PHANTOM.lesion(0)), PHANTOM.lesion(1.8)) < 2.5


def test_a_region_keeps_other_motion_out(pair):
    box = PHANTOM.lesion(0) + np.array([[-35], [35]])
    for limit in ({"roi": box}, {"mask": PHANTOM.mask("liver", 0, grid=PHANTOM.grid.coarsened(7))}):
        deformation = rmm.register(pair, 0, **limit)[1]
        assert distances(deformation.move_points(PHANTOM.lesion(0)), PHANTOM.lesion(INHALE)) < 1.5
        assert deformation.move_points([-160, 0, -40])[2] < -45  # the wall is not matched, so it goes along


def test_progress_rises_to_one_and_can_cancel(case):
    seen = []
    rmm.register(case.series[:3], progress=lambda fraction, _: seen.append(fraction))
    assert np.all(np.diff(seen) > -1e-9)
    assert seen[-1] == pytest.approx(1)
    with pytest.raises(rmm.Cancelled):
        rmm.register(case.series, 0, progress=lambda fraction, _: fraction < 0.1)


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda image: image * 0, "Frame 1 is blank"),
        (lambda image: image[:, :, 20:21], "Frame 1 has .* not show the same planes"),
        (lambda image: sitk.Sqrt(sitk.Cast(image, sitk.sitkFloat32) - 5), "Frame 1 has .* NaN"),
        (lambda image: sitk.Compose(image, image), "one real number"),
    ],
)
def test_a_bad_frame_is_named(pair, spoil, message):
    with pytest.raises(rmm.RespMotionError, match=message):
        rmm.register([pair[0], spoil(pair[1])])


def test_bad_options_are_refused(pair):
    for frames, options, message in [
        (pair[:1], {}, "at least 2.* --time-axis N, time_axis=N .* Time axis in the panel"),
        (pair, {"reference": 2}, "only 0 to 1"),
        (pair, {"roi": [[900] * 3, [950] * 3]}, "covers none"),
    ]:
        with pytest.raises(rmm.RespMotionError, match=message):
            rmm.register(frames, **options)


@pytest.mark.usefixtures("data")
def test_real_livers_are_within_two_millimetres_from_the_exhale_that_it_finds():
    errors = []
    for series, landmarks in map(liver_case, (19, 26)):
        motion = rmm.register(series)
        assert motion.reference_index == 0
        errors += [distances(motion[frame].move_points(landmarks[0]), landmarks[frame]).mean() for frame in (1, 2)]
    assert np.mean(errors) <= 2.0


def test_real_4dct_phases_are_aligned(data):
    series = rmm.read_series(data / "lung-4dct-crop.nii.gz").select([3, 7])
    before, after = ncc(*series), ncc(series[0], rmm.register(series, 0)[1].to_reference(series[1]))
    assert 1 - after < 0.2 * (1 - before)


def test_stiffness_smooths_the_field_and_finest_sets_its_nodes(pair):
    loose, usual, stiff = (rmm.register(pair, 0, stiffness=factor) for factor in (0.2, 1, 5))
    roughness = [np.abs(np.diff(each.fields[1], 2, axis=0)).mean() for each in (loose, usual, stiff)]
    assert roughness[0] > 1.2 * roughness[1] > 1.44 * roughness[2]
    coarse = rmm.register(pair, 0, finest=8)
    assert min(np.divide(coarse.grid.spacing, usual.grid.spacing)[:2]) > 1.4
    assert error(coarse) < 2.5


@pytest.mark.parametrize(
    ("size", "spacing"), [((40, 40, 20), (4, 4, 4)), ((40, 40, 12), (4, 4, 4)), ((5, 40, 40), (18, 4, 4))]
)
@pytest.mark.parametrize("finest", [None, 10])
def test_the_nodes_are_a_volume_or_planes_as_the_frames_are(size, spacing, finest):
    grid = centred_grid(size, spacing, centre=(-60, 0, 0))
    nodes = rmm.register(PHANTOM.series([0, 1], grid=grid), 0, finest=finest).grid
    assert (nodes.plane_axis is None) == (grid.plane_axis is None)
    assert nodes.plane_axis is None or nodes.plane_name == "sagittal"


def test_a_wide_view_gives_the_motion_of_a_narrow_one_and_a_field_up_to_its_corners():
    phantom = rmm.Phantom(SMALL, breathing=rmm.Breathing("regular"))
    wide = phantom.grid.cropped((-5, -40, 0), (110, 60, 100))
    points = phantom.points("lungs", "liver", time=0)
    narrow, found = (rmm.register(phantom.series([0, 2], grid=grid), 0)[1] for grid in (phantom.grid, wide))
    before, after = (
        distances(d.move_points(points), phantom.move_points(points, 0, 2)).mean() for d in (narrow, found)
    )
    assert after < before + 0.15
    corners = wide.corners
    assert found.grid.contains(corners).all()
    np.testing.assert_allclose(
        [found.as_transform().TransformPoint(p) for p in corners], found.move_points(corners), atol=0.01
    )


def test_a_test_object_is_followed_beyond_the_box_that_it_starts_in():
    grid = centred_grid((50, 50, 70), (3, 3, 3))

    def ball(height):
        x, y, z = np.moveaxis(grid.points() - (0, 0, height), -1, 0)
        return grid.image((np.sqrt(x * x + y * y + z * z) < 36) * (700 + 150 * np.sin(x / 5) * np.cos(y / 6 + z / 9)))

    heights = [0, -10, -20, -30, -40]
    motion = rmm.register(map(ball, heights), 0)
    np.testing.assert_allclose([d.move_points((0, 0, -25))[2] + 25 for d in motion], heights, atol=1.5)
