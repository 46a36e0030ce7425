import numpy as np
import pytest
from dicom_files import write_slice
from dicom_objects import write_waveform
from hypothesis import given, strategies as st
from pydicom import uid
from scipy import signal

import RespMotionModelLib as rmm

TIMES = 0.125 * np.arange(160)
VALUES = np.round(5 * np.sin(np.pi * TIMES / 4) ** 4 - 1, 3)


@given(
    st.sampled_from([",.", ";.", ";,", "\t.", "\t,", " ."]),
    st.sampled_from(["", "Belt export, version 2\n\n", "\ufeff"]),
    st.sampled_from([("time", 1), ("TIME(s)", 1), ("Timestamp", 1000), ("time_ms", 1000), (None, 1)]),
    st.sampled_from(["\n", "\r\n", "\n\n"]),
)
def test_a_trace_reads_alike_however_it_was_saved(tmp_path, marks, title, clock, newline):
    rows = [
        f"{time * clock[1]}{marks[0]}{value}".replace(".", marks[1]) for time, value in zip(TIMES, VALUES, strict=True)
    ]
    head = [f"{clock[0]}{marks[0]}Belt"] if clock[0] else []
    (tmp_path / "a.csv").write_bytes(((title if head else "") + newline.join(head + rows)).encode())
    trace = rmm.read_trace(tmp_path / "a.csv")
    np.testing.assert_allclose([trace.times, trace.values], [TIMES, VALUES])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("time,a,b\n0,1,2\n1,2,3", "found: time, a, b"),
        ("time,a\n0,1\n1,2\n2,oops\n3,1", "Line 4 .* 'oops'"),
        ("time,a\n0,1,5\n1,2,5\n2,1,5", "Name the signal|decimal marks"),
        ("nothing here", "no rows of numbers"),
    ],
)
def test_an_unclear_trace_gets_a_message_that_names_the_cause(tmp_path, text, message):
    (tmp_path / "a.csv").write_text(text)
    with pytest.raises(rmm.RespMotionError, match=message):
        rmm.read_trace(tmp_path / "a.csv")


def test_an_rpm_file_follows_its_layout_scale_and_phase(tmp_path):
    rows = [
        f"{1000 * t + 5000:.0f},{(np.pi * t / 2 + np.pi) % (2 * np.pi):.4f},,{-v / 10}"
        for t, v in zip(TIMES, VALUES, strict=True)
    ]
    (tmp_path / "a.VXP").write_text(
        "\n".join(["[Header]", "Data_layout=timestamp,phase,mark,amplitude", "Scale_factor=10.0", "[Data]", *rows])
    )
    trace = rmm.read_trace(tmp_path / "a.VXP")
    np.testing.assert_allclose([trace.times, trace.values], [TIMES + 5, VALUES], atol=1e-9)


@pytest.mark.parametrize(
    ("name", "seconds"), [("rpm.vxp", 153), ("marker-1.csv", 138), ("marker-2.csv", 142), ("marker-3.csv", 306)]
)
def test_real_traces_have_their_length_and_rest_when_breathed_out(data, name, seconds):
    trace = rmm.read_trace(data / "traces" / name)
    assert np.ptp(trace.times) == pytest.approx(seconds, abs=1)
    assert np.diff(trace.times).min() > 0.02
    calm = signal.detrend(
        trace.values[
            (trace.times - trace.times[0] < 22) if name == "rpm.vxp" else (trace.times > 78) & (trace.times < 118)
        ]
    )
    assert np.mean(calm) > np.median(calm)


def test_a_row_of_units_counts_and_a_total_does_not(tmp_path):
    (tmp_path / "a.csv").write_text("time,belt\nms,mm\n1,5\n2,6\n3,7\nTotal,18")
    np.testing.assert_allclose(rmm.read_trace(tmp_path / "a.csv").times, [0.001, 0.002, 0.003])


def test_samples_that_are_lost_or_empty_are_left_out_and_irregular_ones_are_not(tmp_path):
    rows = "0,5,0\n40,6,-2\n80,0,-1\n120,,0\n160,NaN,0\n200,5,1"
    for name, head in (("a.vxp", "Data_layout="), ("a.csv", "")):
        (tmp_path / name).write_text(f"{head}timestamp,amplitude,validflag\n{rows}")
        trace = rmm.read_trace(tmp_path / name)
        np.testing.assert_allclose([trace.times, trace.values], [[0, 0.04, 0.2], [5, 6, 5]])


def test_a_waveform_is_scaled_and_timed_and_its_channel_is_chosen(tmp_path):
    channels = {"Beam": [0, 1, 1, 0], "Belt": [10, -32768, -20, 30]}
    scale = {"ChannelSensitivity": 0.5, "ChannelSensitivityCorrectionFactor": 4, "ChannelBaseline": 1}
    file = write_waveform(tmp_path / "study" / "RW1", channels, offset_ms=2000, **scale)
    write_slice(file.parent, 0)
    for path, column in ((file, "belt"), (file.parent, "2")):
        trace = rmm.read_trace(path, column=column)
        np.testing.assert_allclose([trace.times, trace.values], [[2, 2.08, 2.12], [21, -39, 61]])
    with pytest.raises(rmm.RespMotionError, match="1: Beam, 2: Belt"):
        rmm.read_trace(file)
    write_waveform(file.parent / "RW2", channels)
    with pytest.raises(rmm.RespMotionError, match=r"2 respiratory waveforms .* RW1, RW2"):
        rmm.read_trace(file.parent)
    with pytest.raises(rmm.RespMotionError, match="ECG"):
        rmm.read_trace(write_waveform(tmp_path / "heart.dcm", channels, uid.GeneralECGWaveformStorage))


@pytest.mark.filterwarnings("ignore:Invalid value for VR")
@given(st.integers(1, 600))
def test_a_waveform_that_is_cut_short_is_refused(tmp_path, lost):
    file = write_waveform(tmp_path / "a.dcm", {"Belt": np.arange(50)})
    file.write_bytes(file.read_bytes()[:-lost])
    with pytest.raises(rmm.RespMotionError):
        rmm.read_trace(file)
