import contextlib
import tracemalloc

import numpy as np
import pytest
from hypothesis import given, strategies as st
from support import centred_grid, wave

import RespMotionModelLib as rmm
from RespMotionModelLib.cli.synthesising import _peaks
from RespMotionModelLib.io.sheets import Sheet
from RespMotionModelLib.io.tables import cell

POINTS = np.array([[1.5, 2, 3], [14, -5, 6], [-7, 18, 9], [10, 11, -12]])
FORMS = st.tuples(
    st.randoms(use_true_random=False), st.sampled_from([None, "", "index", "Unnamed: 0"]), st.sampled_from(",;\t")
)


def saved(path, table, form):
    """With its columns shuffled, and perhaps an index as pandas writes it."""
    random, index, separator = form
    columns = [[name, *map(cell, values)] for name, values in table.items()]
    random.shuffle(columns)
    columns = [[index, *range(len(columns[0]) - 1)]] * (index is not None) + columns
    path.write_text("\n".join(separator.join(map(str, row)) for row in zip(*columns, strict=True)))
    return path


@given(FORMS)
def test_a_track_is_read_by_name_with_its_gaps(tmp_path, form):
    alarm = np.array([[np.nan], [1], [1], [1]])
    track = rmm.Track(
        POINTS[:, :2], POINTS / 2, alarm[:, 0], POINTS[:, 0], alarm[:, 0] == 1, np.arange(4) / 4, 100.0, POINTS,
        predicted=alarm * POINTS,
    )  # fmt: skip
    np.testing.assert_equal(rmm.read_track(saved(tmp_path / "a.csv", track.table(), form)).table(), track.table())


@given(FORMS)
def test_peaks_landmarks_and_traces_are_read_by_name(tmp_path, form):
    path, times = tmp_path / "a.csv", np.array([0.5, 1.5, 2.5, 3.5])
    saved(path, {"time": times, "signal": POINTS[:, 0]}, form)
    np.testing.assert_array_equal(_peaks(path, True), times)
    np.testing.assert_array_equal(rmm.read_trace(path).values, POINTS[:, 0])
    saved(path, {"label": "abcd", "time": times, **dict(zip("lps", POINTS.T, strict=True))}, form)
    np.testing.assert_array_equal(rmm.read_landmarks(path), POINTS)
    trace = rmm.read_trace(path, column="s")
    np.testing.assert_array_equal([trace.times, trace.values], [times, POINTS[:, 2]])


@given(FORMS)
def test_a_table_of_text_is_read_by_name(tmp_path, form):
    table = {"Subject": ["007", "b"], "Input": ["C:\\a b", "c"], "Options": ["", "x 5"]}
    sheet = Sheet(saved(tmp_path / "a.csv", table, form), text_columns=True)
    assert {name: sheet.texts(sheet.find(name.lower())) for name in table} == table


@given(st.lists(st.sampled_from([*',;\n\n "-#', "1", "2.5", "time", "l,p,s", "nan", "1e999", "(ms)"]), max_size=30))
def test_any_text_is_read_or_refused_with_a_message(tmp_path, parts):
    (tmp_path / "a.csv").write_text("".join(parts))
    for read in (rmm.read_trace, rmm.read_track, rmm.read_landmarks, lambda path: Sheet(path, text_columns=True)):
        with contextlib.suppress(rmm.RespMotionError):
            read(tmp_path / "a.csv")


@pytest.mark.parametrize(("text", "message"), [("time,time\n1,2\n3,4", "several columns"), ("0,4\n1,8", "no names")])
def test_peaks_whose_column_is_unclear_are_refused(tmp_path, text, message):
    (tmp_path / "a.csv").write_text(text)
    with pytest.raises(rmm.RespMotionError, match=message):
        _peaks(tmp_path / "a.csv", True)


def test_a_long_trace_takes_a_small_multiple_of_its_size(tmp_path):
    path, times = tmp_path / "a.csv", 1000 + np.arange(20_000) / 100
    np.savetxt(path, np.c_[times, np.sin(times)], "%.9f", ",")
    rmm.read_trace(path)  # so that the modules are loaded
    tracemalloc.start()
    trace = rmm.read_trace(path)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    np.testing.assert_allclose(trace.values, np.sin(times), atol=1e-8)
    assert peak < 5 * path.stat().st_size


def markups(scene, points, unplaced):
    node = scene.AddNewNodeByClass("vtkMRMLMarkupsFiducialNode")
    for point in points * (-1, -1, 1):
        node.AddControlPoint(point)
    for index in unplaced:
        (node.SetNthControlPointPositionMissing if index % 2 else node.UnsetNthControlPointPosition)(index)
    return node


def save_markups(node, path):
    import slicer

    if path.suffix == ".csv":
        assert slicer.vtkSlicerMarkupsLogic().ExportControlPointsToCSV(node, str(path))
    else:
        storage = node.GetScene().AddNewNodeByClass(
            f"vtkMRMLMarkups{'Json' if path.suffix == '.json' else 'Fiducial'}StorageNode"
        )
        storage.SetFileName(str(path))
        assert storage.WriteData(node)
    return path


@pytest.mark.parametrize("ending", ["mrk.json", "fcsv", "csv"])
def test_unplaced_points_that_slicer_saved_are_left_out_and_the_rest_still_pair(scene, tmp_path, ending):
    files = [
        save_markups(markups(scene, POINTS + frame, unplaced), tmp_path / f"{frame}.{ending}")
        for frame, unplaced in enumerate([[0], [1], range(4)])
    ]
    np.testing.assert_allclose(rmm.read_landmarks(files[0]), POINTS[1:])
    np.testing.assert_equal(rmm.read_landmark_sets(files), [POINTS[2:], POINTS[2:] + 1, None])
    with pytest.raises(rmm.RespMotionError, match="no placed point"):
        rmm.read_landmarks(files[2])


@pytest.mark.parametrize("gap", ["", "NaN", "NA"])
def test_a_named_row_without_coordinates_keeps_its_place(tmp_path, gap):
    texts = {
        "a": f"a,{gap},{gap},{gap}\nb,4,5,6",
        "b": "a,1,2,3\nb,7,8,9",
        "short": "b,7,8,9",
        "half": f"a,1,{gap},3\nb,4,5,6",
    }
    for name, text in texts.items():
        (tmp_path / name).write_text(f"label,l,p,s\n{text}")
    np.testing.assert_equal(rmm.read_landmark_sets([tmp_path / "a", tmp_path / "b"]), [[[4, 5, 6]], [[7, 8, 9]]])
    for other, message in (("short", "2, 1 landmarks"), ("half", "Point 1 .* lacks a coordinate")):
        with pytest.raises(rmm.RespMotionError, match=message):
            rmm.read_landmark_sets([tmp_path / "a", tmp_path / other])


def test_landmarks_in_a_stated_space_or_in_nodes_score_a_true_motion_as_exact(respmotion, scene, logic, tmp_path):
    from RespMotionModelLib.mrml.tables import columns_of

    grid, files = centred_grid((24, 24, 24), (4, 4, 4)), [tmp_path / "0.csv", tmp_path / "1.csv"]
    rmm.write_series(rmm.Series([grid.image(9 + wave(5 * grid.points()).sum(axis=-1))] * 2), tmp_path / "scan.nii")
    rmm.write_image(grid.image(wave(grid.points())), tmp_path / "field.nii")
    truth = [POINTS, POINTS + wave(POINTS)]
    for file, points in zip(files, truth, strict=True):
        np.savetxt(file, points * (-1, -1, 1), delimiter=",", header="x,y,z", comments="")
    line = [
        "review",
        tmp_path / "scan.nii",
        "--fields",
        tmp_path / "field.nii",
        "--reference",
        0,
        "-o",
        tmp_path / "out",
    ]
    line += ["--fields-map", "reference-to-frame", "--landmarks", *files]
    assert "--landmarks-space" in respmotion(*line, fails=True)
    assert respmotion(*line, "--landmarks-space", "ras")["checks"]["Landmark error (mm)"]["found"] < 0.05
    motion = logic.load_fields(
        tmp_path / "field.nii", logic.load_series(tmp_path / "scan.nii"), 0, maps="reference-to-frame"
    )
    nodes = [markups(scene, points, [frame]) for frame, points in enumerate(truth)]
    for space, exact in (("ras", True), ("lps", False), (None, True)):
        landmarks = logic.load_landmarks(files, space=space) if space else nodes
        checks = columns_of(logic.review_registration(motion, landmarks=landmarks))
        assert (checks["found"][checks["name"] == "Landmark error (mm)"].item() < 0.05) == exact
