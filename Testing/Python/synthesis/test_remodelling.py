import numpy as np
import pytest
import SimpleITK as sitk
from stitching import ARTEFACTS, image_errors, phantom_phases, real_phases, share_removed
from support import amplitude_kept, array, centred_grid, distances, error_removed

import RespMotionModelLib as rmm
from RespMotionModelLib.mrml.tables import columns_of
from RespMotionModelLib.mrml.transforms import add_motion
from RespMotionModelLib.mrml.volumes import add_series, series_of
from RespMotionModelLib.phantom.acquisitions import multi_slice_cine, stitched_phases
from RespMotionModelLib.phantom.cylinder import Cylinder

STACK = centred_grid((120, 76, 30), (3, 3, 5), centre=(0, 0, -30))
NODES = centred_grid((9, 8, 12), (8, 8, 8))
BLANK = NODES.image(np.ones(NODES.shape, np.float32))


@pytest.fixture(scope="module")
def broken():
    series, phantom = stitched_phases(STACK, seed=3, slab=4)
    return series.loaded(), phantom


@pytest.fixture(scope="module")
def motion(broken):
    return rmm.register(broken[0], 0)


@pytest.mark.parametrize("reference", [0, 5])
def test_the_default_removes_most_of_the_error_and_beats_the_papers_method(broken, reference):
    series, phantom = broken
    motion = rmm.register(series, reference)
    smooth = rmm.remodel(motion)
    synthetic = rmm.synthesize(smooth)
    removed = error_removed(synthetic, series, phantom)
    assert removed >= 0.55
    assert removed > error_removed(rmm.synthesize(rmm.remodel(motion, "polynomial")), series, phantom) + 0.05
    assert not smooth[reference].field.any()
    clean, ours, original = map(rmm.artefact_score, (phantom.series(series.times, grid=STACK), synthetic, series))
    assert ours < (clean + original) / 2 < original


def test_the_lesion_keeps_its_path(broken, motion):
    series, phantom = broken
    path = [d.move_points(phantom.lesion(0)) for d in rmm.remodel(motion)]
    assert distances(path, [phantom.lesion(time) for time in series.times]).mean() <= 0.6


def test_clean_phases_keep_their_amplitude():
    series, phantom = stitched_phases(STACK, wrong=0)
    motion, points = rmm.register(series.loaded(), 0), phantom.points("lungs", "liver", time=0)
    assert amplitude_kept(rmm.remodel(motion), motion, points[STACK.contains(points)]) >= 0.97


@pytest.mark.parametrize(("artefact", "least"), [("phase", 0.3), ("baseline", 0.35), ("missing", 0.2), ("blank", 0.7)])
def test_other_artefacts_are_removed_from_the_phantom(artefact, least):
    series, truth = phantom_phases(artefact)
    assert share_removed(rmm.remove_artefacts(rmm.register(series, 0)).phases, series, truth) > least


@pytest.mark.usefixtures("data")
@pytest.mark.parametrize("artefact", ARTEFACTS)
def test_artefacts_are_removed_from_real_anatomy(artefact):
    series, truth = real_phases(artefact)
    synthetic = rmm.synthesize(rmm.remodel(rmm.register(series, 0)))
    assert share_removed(synthetic, series, truth) > 0.35
    assert image_errors(synthetic, truth).max() < 0.6 * image_errors(series, truth).max()


def test_a_real_4dct_loses_slabs_of_a_wrong_phase_and_keeps_its_amplitude(data):
    series = rmm.read_series(data / "lung-4dct-crop.nii.gz")
    motion = rmm.register(series, 3)
    assert amplitude_kept(rmm.remodel(motion), motion, series.grid.coarsened(8).points().reshape(-1, 3)) >= 0.97

    truth = rmm.Series(sitk.BinShrink(frame, (3, 3, 3)) for frame in series)
    voxels, slabs = np.array([array(frame) for frame in truth]), {1: np.s_[8:13], 5: np.s_[12:17], 8: np.s_[6:11]}
    spoiled = voxels.copy()
    for phase, slab in slabs.items():
        spoiled[phase, slab] = voxels[(phase + 4) % 10, slab]
    synthetic = rmm.synthesize(rmm.remodel(rmm.register(map(truth.grid.image, spoiled), 3)))
    after, before = (
        np.array([(each[phase] - voxels[phase])[slab].std() for phase, slab in slabs.items()])
        for each in ([synthetic.voxels(phase) for phase in range(10)], spoiled)
    )
    assert np.all(after < before)
    assert np.linalg.norm(after) < 0.5 * np.linalg.norm(before)


@pytest.mark.parametrize(
    ("spacing", "plane", "shown"),
    [
        ((6, 3, 3), None, "Coronal"),
        ((3, 6, 3), None, "Sagittal"),
        ((3, 3, 6), None, "Sagittal"),
        ((4, 4, 4), "sagittal", "Coronal"),
    ],
)
def test_the_report_cuts_across_the_acquired_slices(spacing, plane, shown, tmp_path):
    grid, motion = centred_grid((16, 16, 16), spacing), sliding()
    series = rmm.Series(map(grid.image, np.random.default_rng(0).random((10, *grid.shape))))
    review = rmm.review_synthesis(rmm.Motion(motion.fields, NODES, series[0], 0, series=series), series, plane=plane)
    rmm.write_synthesis_report(review, tmp_path / "report.html")
    assert f"{shown} views" in (tmp_path / "report.html").read_text()


def test_the_papers_method_equals_its_equations():
    fields = np.random.default_rng(0).normal(size=(10, *NODES.shape, 3))
    found = rmm.remodel(rmm.Motion(fields, NODES, BLANK, 0), "polynomial", temporal_weight=0.7).fields

    def quartic(values):
        places = np.arange(len(values))
        return np.polyval(np.polyfit(places, values, 4), places)

    blend = 0.7 * np.apply_along_axis(quartic, 0, fields[..., 2]) + 0.3 * np.apply_along_axis(
        quartic, 3, fields[..., 2]
    )
    rows = blend.reshape(10, -1) - blend.mean(axis=0).ravel()
    modes = np.linalg.svd(rows, full_matrices=False)[2][:3]
    np.testing.assert_allclose(
        found[..., 2], blend.mean(axis=0) + (rows @ modes.T @ modes).reshape(blend.shape), atol=1e-3
    )


def sliding(phases=10):
    """The half with x > 0 falls by up to 12 mm."""
    depth = -12 * np.sin(np.pi * np.arange(phases) / phases) ** 4
    return rmm.Motion(depth[:, None, None, None, None] * (NODES.points()[..., :1] > 0) * (0, 0, 1), NODES, BLANK, 0)


def test_smoothing_across_sagittal_slices_leaves_the_sliding_wall_sharp():
    np.testing.assert_allclose(rmm.remodel(sliding(), plane="sagittal").fields, sliding().fields, atol=0.05)


def test_too_few_phases_and_wrong_options_are_refused():
    for phases, options, message in [
        (4, {}, "at least 5"),
        (5, {"method": "polynomial"}, "at least 6"),
        (10, {"degree": 2}, "only with method"),
    ]:
        with pytest.raises(rmm.RespMotionError, match=message):
            rmm.remodel(sliding(phases), **options)


def test_another_scan_is_moved_to_any_phase_and_can_keep_its_mass():
    grid = centred_grid((20, 20, 60), (2, 2, 1), centre=(15, 0, 0))
    ramp = grid.image(grid.points()[..., 2].astype(np.float32))
    (between,) = rmm.synthesize(sliding(), image=ramp, phases=[0.35])
    assert between.EvaluateAtPhysicalPoint((25, 0, 0)) == pytest.approx(12 * np.sin(0.35 * np.pi) ** 4, abs=0.05)
    stretch = rmm.Motion([0 * NODES.points(), NODES.points() * (0, 0, 0.25)], NODES, BLANK, 0)
    lung = rmm.synthesize(stretch, image=grid.image(np.full(grid.shape, -750, np.int16)), jacobian=True)[1]
    np.testing.assert_allclose(array(lung), -800, atol=1)


def test_the_cylinder_comes_through_sorting_and_synthesis():
    cylinder = Cylinder()
    phases = rmm.sort_slices(multi_slice_cine(cylinder, cylinder.grid, frames=45), surrogate=cylinder.trace(400))
    synthetic = rmm.synthesize(rmm.remodel(rmm.register(phases, 5)))
    agreement = rmm.compare_trajectories(
        rmm.track_template(synthetic, cylinder.marker(2.5), frame=5), [cylinder.marker(t / 2) for t in range(10)]
    )
    assert agreement["SI"].cc > 0.999
    assert agreement["SI"].d <= 0.25


def test_templates_are_followed_to_a_part_of_a_voxel_in_a_cine():
    cylinder, times = Cylinder(), np.arange(0, 16, 0.3)
    plane = centred_grid((1, 60, 60), (5, 2, 2))
    path = rmm.track_template(rmm.Series(cylinder.image(time, grid=plane) for time in times), cylinder.marker(0))
    assert distances(path, [cylinder.marker(time) for time in times]).max() < 0.2
    agreement = rmm.compare_trajectories(rmm.average_cycle(times, path), [cylinder.marker(t / 2) for t in range(10)])
    assert agreement["SI"].d < 0.25
    assert np.isnan(agreement["ML"].d)


def test_the_command_takes_another_tools_fields_and_writes_a_report(respmotion, broken, tmp_path):
    series, phantom = broken
    rmm.write_series(series, tmp_path / "phases.nii")
    rmm.write_series(
        phantom.series(np.arange(0, 13, 0.3), grid=phantom.plane("sagittal", thickness=5)), tmp_path / "cine.nii"
    )
    (tmp_path / "fields").mkdir()
    for phase in range(1, 10):
        sitk.WriteImage(
            STACK.image(phantom.move_points(STACK.points(), 0, series.times[phase]) - STACK.points()),
            tmp_path / "fields" / f"{phase}.mha",
        )
    arguments = (
        "synthesize",
        tmp_path / "phases.nii",
        "--fields",
        tmp_path / "fields",
        "--reference",
        0,
        "-o",
        tmp_path / "out",
    )
    assert "--fields-map" in respmotion(*arguments, fails=True)
    figures = respmotion(
        *arguments,
        "--fields-map",
        "reference-to-frame",
        "--target",
        *phantom.lesion(0),
        "--cine",
        tmp_path / "cine.nii",
    )
    assert figures["synthetic and cine"]["SI"]["cc"] > 0.99
    assert error_removed(rmm.read_series(tmp_path / "out" / "synthetic.seq.nrrd"), series, phantom) > 0.5
    assert (tmp_path / "out" / "report.html").read_text().count("data:image") == 4


def test_the_logic_remodels_and_synthesises(broken, motion, scene, logic):
    transforms = add_motion(scene, motion, "Motion", add_series(scene, broken[0], "Phases"))
    synthetic = logic.synthesize(logic.remodel(transforms))
    assert error_removed(series_of(synthetic), *broken) >= 0.55
    original, clean, kept = columns_of(logic.review_synthesis(transforms, synthetic))["value"]
    assert clean < original
    assert 0.8 < kept < 1.05


@pytest.mark.parametrize("method", ["slabs", "polynomial"])
@pytest.mark.parametrize("breaths", [0.5, 1.5, 2, 4.3])
def test_more_or_less_than_one_breath_is_refused(method, breaths):
    depth = -12 * np.sin(np.pi * breaths * np.arange(20) / 20) ** 4
    with pytest.raises(rmm.RespMotionError, match="one whole breath"):
        rmm.remodel(rmm.Motion(np.multiply.outer(depth, np.ones((*NODES.shape, 3))), NODES, BLANK, 0), method)


def test_the_amplitude_kept_and_the_lack_of_frames_are_stated_and_stored(tmp_path):
    smooth = rmm.remodel(sliding(16), harmonics=1)  # sin^4 is 3/8 - cos/2 + an overtone, so the cosine spans it
    assert smooth.notes == {"amplitude_kept": pytest.approx(1, abs=0.01), "slices_checked": False}
    depth = -12 * np.sin(np.pi * np.arange(16) / 16) ** 8  # its first harmonic spans 7/8
    sharp = rmm.Motion(np.multiply.outer(depth, np.broadcast_to([0, 0, 1], (*NODES.shape, 3))), NODES, BLANK, 0)
    rmm.save_motion(rmm.remodel(sharp, harmonics=1), tmp_path / "motion.npz")
    notes = rmm.synthesize(rmm.load_motion(tmp_path / "motion.npz")).notes
    assert (notes["amplitude_kept"], notes["frames_averaged"]) == (pytest.approx(7 / 8, abs=0.01), 1)
    assert rmm.mid_position(sharp).frames_averaged == 1


def test_the_phases_that_are_registered_again_keep_to_the_region(broken):
    series, phantom = broken
    motion = rmm.register(series, 0, roi=phantom.lesion(0) + np.array([[-45], [45]]))
    wall = [-160, 0, -40]  # it is not matched, so it goes along with the liver
    before, after = (each[5].move_points(wall)[2] + 40 for each in (motion, rmm.remodel(motion)))
    assert max(before, after) < -8
