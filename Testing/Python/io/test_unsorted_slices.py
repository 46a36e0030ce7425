"""Unsorted slices in DICOM, and tables of their signals."""

import numpy as np
import pytest
from dicom_files import clock, values, write_slice
from hypothesis import given, strategies as st

import RespMotionModelLib as rmm
from RespMotionModelLib.io.series import list_series

SAGITTAL = [0, 1, 0, 0, 0, -1]


def write(folder, tags, step=0.5):
    for n in range(24):
        timing = {"AcquisitionTime": clock(36000 + step * n), "InstanceNumber": n + 1} if step else {}
        write_slice(folder, n, **timing | tags(n))


def crossing(n):
    place = n // 2 % 4
    return {"ImagePositionPatient": [place, 0, 0], "ImageOrientationPatient": SAGITTAL} if n % 2 else {"height": place}


@pytest.mark.parametrize(
    ("tags", "step"),
    [
        (crossing, 0.5),
        (lambda n: crossing(n) | {"InstanceNumber": n + 1}, None),
        (lambda n: crossing(n) | {"series": 1 + n % 2, "EchoTime": 1.2 + n % 2}, 0.5),
        (lambda n: {"height": 7 * n % 24}, 0.5),
        (lambda n: {"height": n**1.2}, 0.5),
        (lambda n: {"height": n % 6, "series": 1 + n // 6}, 0.5),
    ],
    ids=["mixed", "mixed without times", "a series a plane", "each new", "uneven", "a series a sweep"],
)
def test_the_last_choice_is_the_slices_in_their_order(tags, step, tmp_path):
    write(tmp_path, tags, step)
    labels, likeliest = list_series(tmp_path)
    assert "as unsorted slices" in labels[-1]
    assert likeliest < len(labels)
    series = rmm.read_series(tmp_path, choose=len(labels))
    assert values(series) == [[n] for n in range(24)]
    assert series.times is None if step is None else np.allclose(series.times, step * np.arange(24))


@pytest.mark.parametrize("step", [0.1, None])
def test_a_quick_or_untimed_volume_is_only_a_volume(step, tmp_path):
    write(tmp_path, lambda n: {"height": n}, step)
    assert len(list_series(tmp_path)[0]) == 1


def test_build_names_the_choice_where_it_finds_one_volume(respmotion, tmp_path):
    write(tmp_path / "scan", lambda n: {"height": 7 * n % 24})
    assert "\n  2: CT series 1" in respmotion("build", tmp_path / "scan", "-o", tmp_path / "m.npz", fails=True)


@given(
    rows=st.integers(3, 20),
    columns=st.integers(1, 4),
    separator=st.sampled_from(",;\t "),
    first=st.sampled_from([None, "time", "Frame", "file"]),
)
def test_signals_are_read_without_the_columns_that_name_a_frame(rows, columns, separator, first, tmp_path):
    signals = np.random.default_rng(rows).normal(size=(rows, columns))
    lines = [list(map(repr, row)) for row in signals.tolist()]
    if first:
        lines = [[f"s{n}.nii" if first == "file" else str(n), *line] for n, line in enumerate(lines)]
        lines.insert(0, [first, *(f"belt{n}" for n in range(columns))])
    (tmp_path / "signals.txt").write_text("\n".join(map(separator.join, lines)))
    np.testing.assert_array_equal(rmm.read_signals(tmp_path / "signals.txt"), signals)


@pytest.mark.parametrize(("text", "message"), [("time\n1\n2\n", "no signal"), ("a,b\n1,2\n3,\n5,6\n", "Line 3")])
def test_a_table_without_signals_or_with_a_gap_is_refused(text, message, tmp_path):
    (tmp_path / "signals.csv").write_text(text)
    with pytest.raises(rmm.RespMotionError, match=message):
        rmm.read_signals(tmp_path / "signals.csv")
