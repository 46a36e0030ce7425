import numpy as np
import pytest
import SimpleITK as sitk
from dicom_files import EXPECTED, clock, item, scan, values, write_slice
from support import array

import RespMotionModelLib as rmm


@pytest.mark.parametrize(
    "names",
    [("T=0%", "T=30%", "T=100%"), ("Gated, 0.0%A", "Gated, 9.0%A", "Gated, 50.0%A"), ("In 25%", "Ex 75%", "Ex 25%")],
)
def test_4dct_phases_follow_their_text_without_the_average(tmp_path, respmotion, names):
    scan(tmp_path, lambda t, _: {"series": 9 - t, "SeriesDescription": names[t]})
    for k in range(4):
        write_slice(tmp_path / "x", 99, k, 20, SeriesDescription="Average 0-90%")
    (tmp_path / "notes.txt").write_text("stray")
    assert values(rmm.read_series(tmp_path)) == EXPECTED
    figures = respmotion("info", tmp_path)
    assert "SeriesDescription" in figures["ordered_by"]
    assert "Average" in figures["other_choices"][0]
    assert "Doe" not in str(figures)


@pytest.mark.parametrize(
    ("tags", "times"),
    [
        (lambda t, k: {"TemporalPositionIdentifier": t + 1, "AcquisitionTime": clock(10 * k + (t + k) % 3)}, None),
        (lambda t, k: {"NominalPercentageOfRespiratoryPhase": 30.0 * t, "InstanceNumber": 20 - 4 * t + k}, None),
        (lambda t, _: {"TriggerTime": 500 * t, "AcquisitionTime": "000000"}, [0, 0.5, 1]),
        (lambda t, k: {"AcquisitionTime": clock(86399 + t + k / 10)}, [0, 1, 2]),
        (lambda t, k: {"InstanceNumber": 3 * k + t}, None),
    ],
)
def test_one_series_splits_into_time_points(tmp_path, tags, times):
    scan(tmp_path, tags)
    series = rmm.read_series(tmp_path)
    assert values(series) == EXPECTED
    assert series.times is None if times is None else np.allclose(series.times, times)
    assert series.grid.matches(rmm.Grid((8, 6, 4), (3, 2, 2.5), (-5, -6, 0)))


def test_echoes_are_choices_and_not_times(tmp_path):
    for echo in (1, 2):
        scan(tmp_path, lambda t, _, echo=echo: {"EchoNumbers": echo, "TriggerTime": t})
    with pytest.raises(rmm.RespMotionError, match=r"(?s)--choose N.*EchoNumbers 1.*EchoNumbers 2"):
        rmm.read_series(tmp_path)
    assert values(rmm.read_series(tmp_path, choose=3)) == EXPECTED


@pytest.mark.parametrize("files", [[range(3)], [[0], [1], [2]]])
def test_enhanced_files_give_each_frame_its_place_and_time(tmp_path, files):
    for times in files:
        cells = [(t, k) for k in (2, 0, 3, 1) for t in times]
        frames = [
            item(
                PlanePositionSequence=[item(ImagePositionPatient=[0, 0, 2.5 * k])],
                FrameContentSequence=[
                    item(TemporalPositionIndex=t + 1, FrameAcquisitionDateTime=f"20000101{clock(2 * t)}")
                ],
            )
            for t, k in cells
        ]
        write_slice(
            tmp_path, [10 * t + k for t, k in cells], NumberOfFrames=len(cells), PerFrameFunctionalGroupsSequence=frames
        )
    series = rmm.read_series(tmp_path)
    assert (values(series), list(series.times)) == (EXPECTED, [0, 2, 4])


def test_interleaved_planes_come_in_time_order_or_one_by_one(tmp_path):
    for t in range(6):
        write_slice(tmp_path, t, AcquisitionTime=clock(t / 4), ImageOrientationPatient=[t % 2, 1 - t % 2, 0, 0, 0, -1])
    assert [rmm.Grid.of(frame).plane_name for frame in rmm.read_series(tmp_path)] == ["sagittal", "coronal"] * 3
    assert sorted(values(rmm.read_series(tmp_path, choose=n)) for n in (2, 3)) == [[[0], [2], [4]], [[1], [3], [5]]]


def test_multi_slice_cine_stays_unsorted(tmp_path):
    for t, k in enumerate([0] * 4 + [1] * 3 + [2] * 5):
        write_slice(tmp_path, t, k, AcquisitionTime=clock(t / 3))
    assert values(rmm.read_series(tmp_path)) == [[t] for t in range(12)]


@pytest.mark.parametrize("marks", [(0, 2000, 6000), (1000, 4000, 9000)])
def test_pet_keeps_each_slices_slope_and_starts_its_frames_rightly(tmp_path, marks):
    scan(
        tmp_path,
        lambda t, k: {
            "Modality": "PT",
            "RescaleSlope": 0.25 * (k + 1),
            "FrameReferenceTime": marks[t],
            "ActualFrameDuration": 2000 * (t + 1),
        },
    )
    series = rmm.read_series(tmp_path)
    np.testing.assert_allclose(values(series), np.multiply(EXPECTED, [0.25, 0.5, 0.75, 1]))
    assert (list(series.times), list(series.durations)) == ([0, 2, 6], [2, 4, 6])


@pytest.mark.parametrize(("lost", "message"), [([5], "is missing"), ([1, 5, 9], "may be missing")])
def test_a_missing_slice_is_never_passed_over(tmp_path, lost, message):
    files = scan(tmp_path, lambda t, _: {"series": t + 1, "SeriesDescription": f"{10 * t}%"})
    for index in lost:
        files[index].unlink()
    with pytest.raises(rmm.RespMotionError, match=message):
        rmm.read_series(tmp_path)


def test_frames_that_nothing_tells_apart_and_damaged_files_are_explained(tmp_path):
    files = scan(tmp_path, lambda *_: {"TriggerTime": 0})
    with pytest.raises(rmm.RespMotionError, match=r"TemporalPositionIdentifier \(absent\).*TriggerTime \(1 values\)"):
        rmm.read_series(tmp_path)
    files[0].write_bytes(files[0].read_bytes()[:-20])
    with pytest.raises(rmm.RespMotionError, match="truncated"):
        rmm.read_series(tmp_path)


def test_a_real_cine_is_sixty_timed_frames_as_simpleitk_reads_each(data):
    series = rmm.read_series(data / "liver-cine-dicom")
    last = sitk.ReadImage(data / "liver-cine-dicom" / "nav145.IMA")
    assert len(series) == 60
    assert np.all(np.diff(series.times) > 0.1)
    np.testing.assert_allclose(series.grid.corners, rmm.Grid.of(last).corners, atol=1e-3)
    np.testing.assert_array_equal(array(series[59]), array(last))
