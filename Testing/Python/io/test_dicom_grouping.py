"""What becomes a frame, and what never does."""

import re
import struct

import numpy as np
import pytest
from dicom_files import EXPECTED, clock, item, scan, values, write_slice
from hypothesis import given, strategies as st
from pydicom import uid

import RespMotionModelLib as rmm
from RespMotionModelLib.io.dicom.ordering import phase_in

MR = {"SOPClassUID": uid.MRImageStorage, "Modality": "MR"}


def offered(folder):
    """The labels of the question that the folder raises."""
    with pytest.raises(rmm.RespMotionError, match="--choose N") as error:
        rmm.read_series(folder)
    labels = re.findall(r"^  \d+: (.*)$", str(error.value), re.MULTILINE)
    assert len(set(labels)) == len(labels) > 1
    return labels


def readings(folder):
    return [values(rmm.read_series(folder, choose=n + 1)) for n in range(len(offered(folder)))]


@pytest.mark.parametrize(
    ("text", "phase"),
    [
        ("T=25%,PR=20% -> 31%,AR(cm)=1.15 -> 1.53", 25),
        ("P4^P100^S300^I00004, Gated, 10.0%A", 10),
        ("Resp 2.0 B30f 75% Ex", 125),
        ("Thorax 3,0 12,5 %", 12.5),
        ("4DCT_phase_07", 7),
        ("Phase 3: 30%", 30),
        ("Thorax Inspiration 40%", 40),
        ("Exam 30%", 30),
        ("Thorax 3.0 - 60%", 60),
        ("Bin 10%-20%", 10),
        ("Average 0-90%", None),
        ("Phase 0% - 90%", None),
        ("MIP T=0%", None),
        ("Chest ASiR 30%", None),
        ("Thorax 3.0 B30f", None),
    ],
)
def test_a_phase_is_read_from_a_name_and_a_range_is_none(text, phase):
    assert phase_in(text)[0] == phase


@pytest.mark.parametrize(
    "contrast",
    [
        lambda n: {"ImageType": ["DERIVED", "PRIMARY", "WF"[n]]},
        lambda n: {"ComplexImageComponent": ("MAGNITUDE", "PHASE")[n]},
        lambda n: {"FlipAngle": 5 + 10 * n},
        lambda n: {"InversionTime": 100 + 900 * n},
        lambda n: {"ConvolutionKernel": ("B30f", "B70f")[n]},
        lambda _: {},
    ],
)
def test_contrasts_within_a_series_are_choices_even_if_no_tag_names_them(tmp_path, contrast):
    for n, t, k in np.ndindex(2, 3, 4):
        tags = {"TemporalPositionIdentifier": t + 1, "InstanceNumber": 12 * n + 4 * t + k, **contrast(n)}
        write_slice(tmp_path, 100 * n + 10 * t + k, k, **tags)
    found = readings(tmp_path)
    assert EXPECTED in found
    assert np.add(EXPECTED, 100).tolist() in found


def test_magnitude_and_phase_in_one_enhanced_file_are_two_series(tmp_path):
    cells = list(np.ndindex(3, 4, 2))
    frames = [
        item(
            PlanePositionSequence=[item(ImagePositionPatient=[0, 0, 2.5 * k])],
            FrameContentSequence=[item(FrameAcquisitionDuration=1500.0, TemporalPositionIndex=t + 1)],
            MRImageFrameTypeSequence=[item(ComplexImageComponent=("MAGNITUDE", "PHASE")[n])],
        )
        for t, k, n in cells
    ]
    tags = {"NumberOfFrames": 24, "PerFrameFunctionalGroupsSequence": frames, "MRAcquisitionType": "3D", **MR}
    write_slice(tmp_path, [100 * n + 10 * t + k for t, k, n in cells], **tags)
    assert "MAGNITUDE" in offered(tmp_path)[0]
    series = rmm.read_series(tmp_path, choose=1)
    assert (values(series), list(series.times)) == (EXPECTED, [0, 1.5, 3])


@pytest.mark.parametrize(
    "tags",
    [
        lambda t: {"SeriesDescription": f"Thorax B{3 + 2 * t}0f", "ConvolutionKernel": f"B{3 + 2 * t}0f"},
        lambda t: {"SeriesDescription": f"iDose {t}", "AcquisitionTime": "1000", "ContentTime": clock(36060 + 9 * t)},
        lambda t: {"SeriesDescription": f"ASiR {20 * t}%"},
        lambda t: {"SeriesDescription": "Thorax", "AcquisitionTime": clock(400 * t)},
    ],
)
def test_series_are_frames_only_on_request_without_evidence_of_time(tmp_path, tags):
    scan(tmp_path, lambda t, _: {"series": t + 1, **tags(t)})
    assert readings(tmp_path) == [*([frame] for frame in EXPECTED), EXPECTED]


@pytest.mark.parametrize("tags", [lambda _: {}, lambda n: {"AcquisitionTime": clock(500 * n)}])
def test_a_repeated_4dct_is_two_choices(tmp_path, tags):
    for n, t, k in np.ndindex(2, 3, 4):
        write_slice(tmp_path, 100 * n + 10 * t + k, k, 10 * n + t, SeriesDescription=f"Lung {30 * t}%", **tags(n))
    assert readings(tmp_path) == [EXPECTED, np.add(EXPECTED, 100).tolist()]


@pytest.mark.parametrize(
    ("tags", "step"),
    [
        (lambda t: {"series": 7 - t, "SeriesDescription": f"twist_TT={2 * t}s", "AcquisitionTime": clock(2 * t)}, 2),
        (lambda t: {"series": 7 - t, "SeriesDescription": "vibe", "SeriesTime": clock(3 * t)}, 3),
        (lambda t: {"AcquisitionTime": "1000", "ContentTime": clock(36000 + t / 2)}, 0.5),
        (lambda t: {"InstanceNumber": t, "ScanningSequence": "EP", "RepetitionTime": 2500}, 2.5),
        (lambda t: {"InstanceNumber": t, "ScanningSequence": "GR", "RepetitionTime": 3}, None),
        (lambda t: {"TemporalPositionIdentifier": t, "TemporalResolution": 700}, 0.7),
        (lambda t: {"AcquisitionDateTime": f"202701{18 + (t > 0)}{clock(86399 + t)}+0100"}, 1),
        (lambda t: {"series": t, "SeriesDescription": f"{t}0%", "ContentTime": clock(20 * t)}, None),
        (lambda t: {"SeriesType": ["GATED", "IMAGE"], "TriggerTime": 500 * t}, None),
    ],
)
def test_times_come_from_wherever_they_are_and_phases_have_none(tmp_path, tags, step):
    scan(tmp_path, lambda t, _: MR | tags(t))
    series = rmm.read_series(tmp_path)
    assert values(series) == EXPECTED
    assert series.times is None if step is None else np.allclose(series.times, step * np.arange(3))


@pytest.mark.parametrize("count", [2, 4])
def test_series_of_single_slices_that_share_their_times_are_one_stack(tmp_path, count):
    for t, k in np.ndindex(3, count):
        write_slice(tmp_path, 10 * t + k, k, 9 - k, SeriesDescription="abcd"[k], TriggerTime=200 * t, **MR)
    assert values(rmm.read_series(tmp_path)) == [frame[:count] for frame in EXPECTED]


def test_the_slabs_of_an_unsorted_cine_ct_are_no_volumes(tmp_path):
    scan(tmp_path, lambda t, k: {"AcquisitionTime": clock(9 * (k // 2) + t), "InstanceNumber": 4 * t + k})
    series = rmm.read_series(tmp_path)
    assert values(series) == [[10 * t + 2 * slab + k] for slab, t, k in np.ndindex(2, 3, 2)]


def test_a_mean_of_some_phases_is_not_one_of_them(tmp_path):
    scan(tmp_path, lambda t, _: {"series": t + 1, "SeriesDescription": f"Lung {30 * t}%"})
    for k in range(4):
        write_slice(tmp_path, 99, k, 9, SeriesDescription="Gating window 30-60%")
    assert values(rmm.read_series(tmp_path)) == EXPECTED


def test_a_cine_with_a_series_for_each_frame_is_one_cine(tmp_path):
    for t in range(5):
        write_slice(tmp_path, t, series=20 - t, AcquisitionTime=clock(t / 4), **MR)
    assert values(rmm.read_series(tmp_path)) == [[t] for t in range(5)]


@pytest.mark.parametrize(
    "page", [{"SOPClassUID": uid.SecondaryCaptureImageStorage}, {"ImageType": ["DERIVED", "SECONDARY", "PROT"]}]
)
def test_summary_pages_are_no_cine(tmp_path, page):
    for t in range(3):
        write_slice(tmp_path, t, series=99, InstanceNumber=t, ContentTime=clock(t), **page)
    with pytest.raises(rmm.RespMotionError, match="a report"):
        rmm.read_series(tmp_path)
    for k in range(4):
        write_slice(tmp_path, k, k)
    assert values(rmm.read_series(tmp_path)) == EXPECTED[:1]


@given(st.floats(-200, 200), st.floats(-0.002, 0.002))
def test_positions_that_differ_by_rounding_are_one(tmp_path_factory, x, off):
    folder = tmp_path_factory.mktemp("off")
    scan(folder, lambda t, k: {"TriggerTime": t, "ImagePositionPatient": [f"{x + off * t:.5f}", 0, 2.5 * k]})
    assert values(rmm.read_series(folder)) == EXPECTED


def test_two_slice_spacings_are_called_that(tmp_path):
    for height in (0, 1, 2, 3, 5, 7, 9):
        write_slice(tmp_path, 0, height, SliceThickness=2.5 if height < 4 else 5)
    with pytest.raises(rmm.RespMotionError, match=r"more than one slice spacing: 2\.5 and 5 mm"):
        rmm.read_series(tmp_path)


def csa(**entries):
    packed = b"SV10\4\3\2\1" + struct.pack("<2I", len(entries), 77)
    for name, numbers in entries.items():
        packed += struct.pack("<64si4s3i", name.encode(), len(numbers), b"FD", 3, len(numbers), 77)
        for text in (f"{number:.8f}\0".encode() for number in numbers):
            packed += struct.pack("<4i", len(text), len(text), 77, len(text)) + text + b"\0" * (-len(text) % 4)
    return packed


@pytest.mark.parametrize("sign", [1, -1])
def test_a_mosaic_is_a_volume_along_the_normal_that_siemens_states(tmp_path, sign):
    for t in range(3):
        tiles = np.kron(10 * t + np.arange(9).reshape(3, 3), np.ones((2, 4)))
        tags = {"ImageType": ["ORIGINAL", "PRIMARY", "M", "MOSAIC"], "SpacingBetweenSlices": 3, "InstanceNumber": t}
        private = {0x00291010: ("OB", csa(NumberOfImagesInMosaic=[5], SliceNormalVector=[0, 0, sign]))}
        write_slice(tmp_path, tiles, shape=(6, 12), private=private, **tags, **MR)
    series = rmm.read_series(tmp_path)
    assert (len(series), series.grid.size) == (3, (4, 2, 5))
    assert series[2].EvaluateAtPhysicalPoint((-5 + 3 * 4, -6 + 2 * 2, sign * 3.0 * 4)) == 24
