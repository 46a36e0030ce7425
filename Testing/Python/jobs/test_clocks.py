"""Times, durations and the clock's start, from the files to the PET's correction."""

import csv

import numpy as np
import pytest
import SimpleITK as sitk
from dicom_files import clock, write_slice
from hypothesis import given, strategies as st
from scenes import saved_and_loaded
from support import array, centred_grid

import RespMotionModelLib as rmm
from RespMotionModelLib.io.tables import write_table
from RespMotionModelLib.mrml.tables import add_table, columns_of, track_of
from RespMotionModelLib.mrml.volumes import add_series, series_of

GRID = centred_grid((6, 6, 10), (4, 4, 4))
FRAMES = [GRID.image(np.full(GRID.shape, value, np.float32)) for value in (10, 30)]


@pytest.fixture(scope="module")
def falling():
    """A model whose one weight is how many mm everything has fallen from its mean."""
    fields = np.multiply.outer([0, -3, -6], np.broadcast_to([0, 0, 1], (*GRID.shape, 3)))
    return rmm.build_model(rmm.Motion(fields, GRID, FRAMES[0], 0))


def ramp(start=None):
    """A track of ten seconds whose weight is its time."""
    times = np.arange(0, 10, 0.1)
    return rmm.Track(times[:, None], np.zeros((100, 3)), times, times, np.ones(100, bool), times, start)


def moments(matched):
    return [-3 - each.field[0, 0, 0, 2] for each in matched.deformations]


@pytest.mark.parametrize("navigator", [36000.25, 86399.0])
def test_dicom_series_of_one_scanner_are_related_by_their_clocks_across_midnight_too(tmp_path, falling, navigator):
    for frame in range(2):
        write_slice(tmp_path / "mr", 1, AcquisitionTime=clock(navigator + frame), AcquisitionDate="")
        write_slice(
            tmp_path / "pet", 1, AcquisitionTime=clock(navigator + 2 + frame), AcquisitionDate="20200102", Modality="PT"
        )
    cine, pet = (rmm.read_series(tmp_path / name) for name in ("mr", "pet"))
    assert (list(pet.times), cine.start) == ([0, 1], navigator)
    write_table(ramp(cine.start).table(), tmp_path / "track.csv")
    np.testing.assert_allclose(
        moments(rmm.match_pet(pet, falling, rmm.read_track(tmp_path / "track.csv"))), [2.5, 3.5], atol=1e-4
    )
    np.testing.assert_allclose(moments(rmm.match_pet(pet, falling, ramp(cine.start), offset=5)), [5.5, 6.5], atol=1e-4)


def test_pet_frames_with_one_acquisition_time_count_from_the_series_time(tmp_path):
    for mark in (4000, 6000):
        write_slice(tmp_path, 1, Modality="PT", SeriesTime="100000", AcquisitionTime="100000", FrameReferenceTime=mark)
    assert rmm.read_series(tmp_path).start == 36004


@pytest.mark.parametrize(("pet", "navigator"), [(36000, None), (None, 36000), (np.nan, np.nan), (np.nan, 36000)])
def test_clocks_that_cannot_be_related_need_an_offset(falling, tmp_path, pet, navigator):
    frames = rmm.Series(FRAMES, [0, 1], start=pet)
    write_table(ramp(navigator).table(), tmp_path / "track.csv")
    with pytest.raises(rmm.RespMotionError, match="--offset"):
        rmm.match_pet(frames, falling, rmm.read_track(tmp_path / "track.csv"))
    assert rmm.match_pet(frames, falling, ramp(navigator), offset=0).offset == 0


def test_a_track_and_a_motion_take_their_series_start(case, model, tmp_path):
    slices = rmm.Series([case.navigator(0)] * 2, [0, 1], start=123.5)
    assert rmm.track(model, slices[1:].loaded()).start == 123.5
    assert list(rmm.track_table(model.tracker().track(slices))["clock_start"]) == [123.5] * 2
    rmm.save_motion(rmm.register(rmm.Series(case.series[:2], [0, 1], start=7), 0), tmp_path / "motion.npz")
    assert rmm.load_motion(tmp_path / "motion.npz").start == 7


def test_a_recorders_trace_needs_an_offset_beside_a_scanners_frames(tmp_path):
    (tmp_path / "belt.csv").write_text("time,belt\n0,0\n1,10\n2,20")
    with pytest.raises(rmm.RespMotionError, match="--trace-offset"):
        rmm.read_trace(tmp_path / "belt.csv").at(np.array([1.0]), 36000)
    assert rmm.read_trace(tmp_path / "belt.csv", offset=0.5).at(np.array([1.0]), 36000) == 5


@pytest.mark.parametrize("name", ["a.nii.gz", "a.seq.nrrd"])
@given(
    st.sampled_from([None, np.nan]) | st.floats(0, 86399),
    st.sampled_from([1, 0.25]),
    st.sampled_from([None, [0.2] * 2]),
)
def test_a_file_keeps_the_timing(tmp_path, name, start, step, durations):
    series = rmm.Series(FRAMES, [0, step], durations=durations, start=start)
    rmm.write_series(series, tmp_path / name)
    np.testing.assert_equal(tuple(rmm.read_series(tmp_path / name).timing), tuple(series.timing))


def test_a_scene_keeps_every_digit_of_the_timing_but_takes_edits(scene, tmp_path):
    series, track = rmm.Series(FRAMES, [1, 1], durations=[2, 3], start=43210.123456), ramp(43210.123456)
    table = track.table() | {"time": 43210.001 + 0.04 * np.arange(100)}
    add_series(scene, series, "Series"), add_table(scene, table, "Track")
    node = saved_and_loaded(scene, tmp_path).GetFirstNodeByName
    np.testing.assert_equal(tuple(series_of(node("Series")).timing), tuple(series.timing))
    np.testing.assert_array_equal(track_of(node("Track")).times, table["time"])
    node("Track").RemoveRow(0)
    node("Track").SetCellText(0, 1, "7")
    assert (track_of(node("Track")).start, columns_of(node("Track"))["time"][0]) == (43210.123456, 7)


def test_no_date_reaches_a_live_record_or_a_traces_table(case, model, logic, tmp_path):
    midnight = 20000 * 86400
    row = rmm.LiveSession(model).update(case.navigator(0), midnight + 50.5).row
    assert (row["time"], np.isnan(row["clock_start"])) == (50.5, True)
    (tmp_path / "belt.csv").write_text(f"time (s),belt\n{midnight + 1},0\n{midnight + 2},1")
    assert list(columns_of(logic.load_trace(tmp_path / "belt.csv"))["time"]) == [1, 2]


def test_times_are_never_invented(respmotion, tmp_path):
    rmm.write_series(rmm.Series(FRAMES), tmp_path / "ours.nii")
    sitk.WriteImage(sitk.JoinSeries(FRAMES), tmp_path / "theirs.nii")
    assert sitk.ReadImage(tmp_path / "ours.nii").GetMetaData("xyzt_units") == "2"
    for name in ("ours.nii", "theirs.nii"):
        assert rmm.read_series(tmp_path / name).times is None
        assert respmotion("info", tmp_path / name, "--frame-time", 0.3)["seconds_a_frame"] == 0.3
    sitk.WriteImage(sitk.JoinSeries(FRAMES, 0, 0.5), tmp_path / "step.nii")
    assert np.isnan(rmm.read_series(tmp_path / "step.nii").start)


def test_nifti_refuses_times_that_creep_away_from_its_one_step(tmp_path):
    with pytest.raises(rmm.RespMotionError, match="uneven"):
        rmm.write_series(rmm.Series(FRAMES * 20, np.cumsum([1] * 20 + [1.04] * 20)), tmp_path / "a.nii")


def test_the_series_durations_weight_the_frames():
    series, still = rmm.Series(FRAMES, durations=[1, 3]), rmm.Deformation(np.zeros((*GRID.shape, 3)), GRID)
    for image in (rmm.correct_pet(series, [still] * 2), rmm.average_image(series.loaded())):
        np.testing.assert_allclose(array(image), 25, rtol=1e-5)


@pytest.mark.parametrize("words", [(False, True), ("FALSE", "TRUE"), ("no", "Yes"), (0.0, 1.0)])
def test_the_alarm_is_read_however_it_is_spelled_and_wherever_it_stands(falling, scene, tmp_path, words):
    table = dict(reversed((ramp().table() | {"applicable": [words[0]] * 8 + [words[1]] * 92}).items()))
    with (tmp_path / "track.csv").open("w", newline="") as file:
        csv.writer(file).writerows([table, *zip(*table.values(), strict=True)])
    for track in (table, rmm.read_track(tmp_path / "track.csv"), track_of(add_table(scene, table, "Track"))):
        assert list(rmm.correct_pet_by_track(rmm.Series(FRAMES, [0, 1]), falling, track).left_out) == [0]


@pytest.mark.parametrize(
    ("column", "values", "message"),
    [
        ("applicable", ["WAHR"] * 100, "Row 1 .* 'WAHR'"),
        ("applicable", None, "no column applicable"),
        ("drift_s", ["n/a"] * 100, "Line 2 .* 'n/a'"),
    ],
)
def test_a_column_that_cannot_be_read_is_refused(tmp_path, column, values, message):
    write_table(
        {name: each for name, each in (ramp().table() | {column: values}).items() if each is not None},
        tmp_path / "a.csv",
    )
    with pytest.raises(rmm.RespMotionError, match=message):
        rmm.read_track(tmp_path / "a.csv")


def test_a_tracks_heads_may_be_words_with_units_but_not_other_units(tmp_path):
    table = {name.replace("_", " ").title(): column for name, column in ramp().table().items()}
    write_table({name.replace("Time", "Time (s)"): each for name, each in table.items()}, tmp_path / "s.csv")
    write_table({name.replace("Time", "Time (ms)"): each for name, each in table.items()}, tmp_path / "ms.csv")
    np.testing.assert_allclose(rmm.read_track(tmp_path / "s.csv").times, ramp().times)
    with pytest.raises(rmm.RespMotionError, match="is in ms"):
        rmm.read_track(tmp_path / "ms.csv")
    (tmp_path / "points.csv").write_text("l (cm),p (cm),s (cm)\n1,2,3\n4,5,6\n")
    with pytest.raises(rmm.RespMotionError, match="is in cm"):
        rmm.read_landmarks(tmp_path / "points.csv")
