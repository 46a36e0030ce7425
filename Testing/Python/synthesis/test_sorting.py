import numpy as np
import pytest
import SimpleITK as sitk
from support import array, centred_grid, sorted_within_one_bin

import RespMotionModelLib as rmm
from RespMotionModelLib.mrml.tables import columns_of
from RespMotionModelLib.mrml.volumes import add_series, series_of
from RespMotionModelLib.phantom.acquisitions import multi_slice_cine
from RespMotionModelLib.phantom.cylinder import Cylinder
from RespMotionModelLib.reports.sorting import write_sorting_report

PHANTOM = rmm.Phantom(breathing=rmm.Breathing("irregular", duration=150, seed=4))
AXIAL = centred_grid((120, 80, 10), (3, 3, 8), centre=(0, 0, -25))
STACKS = {
    "axial": AXIAL,
    "sagittal": centred_grid((10, 80, 100), (8, 3, 3), centre=(-70, 0, 0)).with_last_axis(0),
    "coronal": centred_grid((120, 10, 100), (3, 8, 3)).with_last_axis(1),
}


@pytest.fixture(scope="module")
def slices():
    return multi_slice_cine(PHANTOM, AXIAL).loaded()


@pytest.mark.parametrize(
    ("plane", "surrogate"), [*((plane, "image") for plane in STACKS), ("axial", "area"), ("sagittal", "area")]
)
def test_slices_reach_their_true_phase_and_end_exhale_is_named_rightly(plane, surrogate):
    phases = rmm.sort_slices(multi_slice_cine(PHANTOM, STACKS[plane]), surrogate=surrogate)
    sorting = phases.sorting
    assert phases.grid.matches(STACKS[plane])
    assert sorted_within_one_bin(sorting, PHANTOM.breathing) >= 0.9
    depths = np.mean([[-PHANTOM.lesion(time)[2] for time in row] for row in sorting.times[sorting.chosen]], axis=1)
    assert depths.argmax() == 0
    assert depths[sorting.end_exhale] < depths.min() + 0.5
    assert np.all(sorting.slices % 32 >= 2)


def test_each_volume_is_made_of_the_chosen_slices_in_any_order_of_input(slices):
    phases = rmm.sort_slices(slices)
    sources = phases.sorting.slices[phases.sorting.chosen[3]]
    np.testing.assert_array_equal(array(phases[3]), np.concatenate([array(slices[n]) for n in sources]))
    shuffled = rmm.sort_slices(slices.select(np.random.default_rng(0).permutation(len(slices))))
    np.testing.assert_array_equal(array(shuffled[3]), array(phases[3]))


def test_a_trace_with_amplitude_bins_evens_out_the_depth(slices):
    times = np.arange(0, 113, 0.04)
    trace = rmm.Trace(times, PHANTOM.breathing.depth(times))
    sortings = [rmm.sort_slices(slices, surrogate=trace, bins=bins).sorting for bins in ("phase", "amplitude")]
    assert sorted_within_one_bin(sortings[0], PHANTOM.breathing) > 0.98
    by_phase, by_amplitude = (trace.at(each.times)[each.chosen].std(axis=1).max() for each in sortings)
    assert by_amplitude < by_phase


def test_corrected_peaks_are_used_and_empty_bins_reported(slices):
    sorting = rmm.sort_slices(slices, 20, peaks=np.arange(0, 113, 4.0)).sorting  # 12 frames a breath for 20 bins
    np.testing.assert_allclose(np.cos(2 * np.pi * sorting.phases), np.cos(np.pi * sorting.times / 2), atol=1e-6)
    assert len(sorting.empty_bins) == 8 * 10


def test_unusable_acquisitions_get_clear_errors(slices):
    still = rmm.Series(
        [sitk.AdditiveGaussianNoise(slices[32 * (n // 32) + 5], 20, seed=n + 1) for n in range(320)], slices.times
    )
    for series, message in [
        (still, "no breathing"),
        (slices.select([n for n in range(320) if n // 32 != 4 or n % 32 < 9]), "Position 4 .* less than one breath"),
        (slices.select([n for n in range(320) if n // 32 != 4]), "may be missing"),
        (PHANTOM.series([0, 1], grid=AXIAL), "single slices"),
    ]:
        with pytest.raises(rmm.RespMotionError, match=message):
            rmm.sort_slices(series)


def test_the_command_sorts_a_folder_and_takes_corrected_peaks(respmotion, slices, tmp_path):
    for index, image in enumerate(slices):
        rmm.write_image(image, tmp_path / "slices" / f"{index}.nrrd")
    assert respmotion("sort", tmp_path / "slices", "-o", tmp_path / "a")["end_exhale_phase"] in (4, 5, 6)
    respmotion("sort", tmp_path / "slices", "--peaks", tmp_path / "a" / "peaks.csv", "-o", tmp_path / "b")
    first, second = (array(rmm.read_series(tmp_path / run / "phases.seq.nrrd")[0]) for run in "ab")
    np.testing.assert_array_equal(first, second)
    assert "Signals, peaks and bins" in (tmp_path / "a" / "report.html").read_text()
    assert rmm.ncc(AXIAL.image(first), PHANTOM.image(2.2, grid=AXIAL)) > 0.85


def test_the_logic_sorts_a_sequence(slices, scene, logic):
    node = logic.sort_slices(add_series(scene, slices, "Slices"))
    expected = rmm.sort_slices(slices)
    np.testing.assert_array_equal(array(series_of(node)[2]), array(expected[2]))
    np.testing.assert_allclose(
        columns_of(node.GetNodeReference("RespMotionModel.peaks"))["time"], expected.sorting.peaks, atol=0.01
    )


def test_slices_without_times_are_counted_and_get_no_seconds(slices):
    phases, timed = rmm.sort_slices(list(slices)), rmm.sort_slices(slices).sorting
    assert phases.times is None
    assert "time" not in phases.sorting.table() | phases.sorting.peak_table()
    assert phases.sorting.period == pytest.approx(3 * timed.period, rel=0.05)
    np.testing.assert_array_equal(
        rmm.sort_slices(list(slices), peaks=phases.sorting.peaks).sorting.chosen, phases.sorting.chosen
    )


def agreements(sorting, depths):
    """Each position's correlation of its signal with the true depth of its slices."""
    rows = [sorting.positions == position for position in np.unique(sorting.positions)]
    return np.array([np.corrcoef(sorting.signal[row], depths[sorting.slices[row]])[0, 1] for row in rows])


def replayed(volumes, plane, gap, states):
    """A cine at every `gap` mm, each of which shows these volumes in turn. The scanner's pauses are not recorded."""
    grid = rmm.Grid.of(volumes[0])
    axis = grid.axis_across(plane)
    places = range(1, grid.size[axis], round(gap / grid.spacing[axis]))
    cuts = [tuple(slice(k, k + 1) if other == axis else slice(None) for other in range(3)) for k in places]
    frames = [volumes[state][cut] for cut in cuts for state in states]
    return rmm.Series(frames, 0.4 * np.arange(len(frames))), np.tile(states, len(cuts))


@pytest.mark.parametrize("plane", STACKS)
def test_no_position_of_a_real_4d_ct_is_inverted(data, plane):
    volumes = list(rmm.read_series(data / "lung-4dct-crop.nii.gz"))
    air = np.array([-array(volume).mean() for volume in volumes])
    cine, states = replayed(volumes, plane, 4, np.arange(25) % 10)
    found = agreements(rmm.sort_slices(cine).sorting, air[states])
    assert found.min() > -0.3  # a position in the still chest wall has no signal, and comes near 0
    assert np.mean(found > 0.8) > 0.9


@pytest.mark.parametrize("plane", STACKS)
def test_no_position_of_a_real_liver_is_inverted_although_its_wall_rises(data, plane):
    exhale, inhale = (sitk.Cast(each, sitk.sitkFloat32) for each in rmm.read_series(data / "liver-mri/subject19")[:2])
    depths = 0.5 - 0.5 * np.cos(np.pi * np.arange(10) / 5)  # with no longer rest at exhale to go by
    cine, states = replayed([exhale * (1 - d) + inhale * d for d in depths], plane, 10, np.arange(25) % 10)
    assert agreements(rmm.sort_slices(cine).sorting, depths[states]).min() > 0.5


@pytest.mark.parametrize("surrogate", ["image", "area"])
def test_no_position_of_the_cylinder_is_inverted_where_it_enters_and_leaves(surrogate):
    cine = multi_slice_cine(Cylinder(), Cylinder.grid.resized((48, 48, 24)), frames=24)
    sorting = rmm.sort_slices(cine, surrogate=surrogate).sorting
    assert agreements(sorting, np.cos(2 * np.pi * cine.times / 5)).min() > 0.4


def test_the_skin_of_the_back_is_not_inverted_although_a_long_rest_comes_before_it():
    phantom = rmm.Phantom(breathing=rmm.Breathing("irregular", duration=500, seed=2), seed=2)
    cine = multi_slice_cine(phantom, centred_grid((128, 24, 120), (3, 10, 3)).with_last_axis(1))[16 * 32 : 23 * 32]
    assert agreements(rmm.sort_slices(cine).sorting, phantom.breathing.depth(cine.times)).min() > 0.6


def test_the_report_names_the_empty_bins_and_a_position_of_noise(slices, tmp_path):
    noise = [sitk.AdditiveGaussianNoise(each * 0 + 50, 10, seed=n + 1) for n, each in enumerate(slices[288:])]
    phases = rmm.sort_slices(rmm.Series([*slices[:288], *noise], slices.times), 20, peaks=np.arange(0, 113, 4.0))
    assert phases.sorting.unclear_positions == [9]
    write_sorting_report(phases, tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text()
    assert "<td>Empty bins</td><td>80 of 200</td>" in page
    empty = ", ".join(str(phase) for phase, position in phases.sorting.empty_bins if position == 1)
    assert f"<td>1</td><td>30</td><td>clear</td><td>12.0, 16.0, 20.0</td><td>{empty}</td>" in page
    assert "<td>9</td><td>30</td><td>unclear</td>" in page
    with pytest.raises(rmm.RespMotionError, match="result of sort_slices"):
        write_sorting_report(slices, tmp_path / "other.html")
