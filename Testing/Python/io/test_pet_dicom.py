"""Gates in DICOM, and the SUV of the PET that we write, by a formula that shares no code with ours."""

from datetime import datetime, timedelta

import numpy as np
import pydicom
import pytest
from dicom_files import EXPECTED, assert_valid, clock, scan, values, write_slice
from hypothesis import given, strategies
from pet_files import GATED, HALF_LIFE, INJECTION, PET, SCAN, suv_in, true_value
from support import centred_grid

import RespMotionModelLib as rmm

STILL = rmm.Deformation(np.zeros((3, 3, 3, 3)), centred_grid((3, 3, 3), (20, 20, 20)))
SUV = 1.0 + np.arange(4 * 6 * 8).reshape(4, 6, 8) / 20
CHANCE = (7, 2, 5)


@pytest.mark.parametrize(
    "tags",
    [
        lambda t, k: GATED | {"ImageIndex": 4 * t + k + 1, "FrameReferenceTime": 90_000 + CHANCE[t]},
        lambda t, k: GATED | {"ImageIndex": 4 * t + k + 1, "ContentTime": clock(CHANCE[t])},
        lambda t, _: GATED | {"TriggerTime": 1200 * t, "FrameReferenceTime": 90_000 + CHANCE[t]},
        lambda t, _: GATED | {"NominalPercentageOfRespiratoryPhase": 33 * t},
        lambda t, _: GATED | {"series": CHANCE[t], "TriggerTime": 1200 * t, "SeriesDescription": "WB"},
        lambda t, _: {"series": CHANCE[t], "SeriesDescription": f"AC Gate {t + 1}", "ContentTime": clock(20 * t)},
        lambda t, _: GATED | {"series": CHANCE[t], "TriggerTime": 0, "SeriesDescription": f"WB gate {t + 1} of 3"},
        lambda t, _: {"series": t, "SeriesDescription": f"Bin{t + 1}", "SeriesTime": clock(SCAN + 900 + 60 * t)},
    ],
)
def test_gates_are_read_in_order_without_times_and_unscaled(tmp_path, tags):
    scan(tmp_path, lambda t, k: PET | tags(t, k))
    gates = rmm.read_series(tmp_path)
    assert (values(gates), gates.times) == (EXPECTED, None)


@given(widths=strategies.lists(strategies.integers(100, 3000), min_size=3, max_size=3, unique=True))
def test_unequal_frame_times_share_out_the_scans_duration(tmp_path_factory, widths):
    folder = tmp_path_factory.mktemp("gates")
    scan(folder, lambda t, _: PET | GATED | {"TriggerTime": sum(widths[:t]), "FrameTime": widths[t]})
    np.testing.assert_allclose(rmm.read_series(folder).durations, 180 * np.divide(widths, sum(widths)))


def gate(t):
    return GATED | {"TriggerTime": 1000 * t}


def frame(t):
    return {"AcquisitionTime": clock(SCAN + 600 * t), "ActualFrameDuration": 600_000}


def philips(scale):
    return {"private": {0x70530010: ("LO", "Philips PET Private Group"), 0x70531000: ("DS", scale)}}


# Each frame's tags, and the time of day at which its activity holds.
SOURCES = {
    "gates": lambda t: (gate(t), SCAN),
    "gates to the injection": lambda t: (gate(t) | {"DecayCorrection": "ADMIN"}, INJECTION),
    "gates without correction": lambda t: (gate(t) | {"DecayCorrection": "NONE", "CorrectedImage": "ATTN"}, SCAN + 90),
    "gates reconstructed later": lambda t: (gate(t) | {"series": t, "SeriesTime": clock(SCAN + 900 * (t + 1))}, SCAN),
    "frames": lambda t: (frame(t), SCAN),
    "frames as series": lambda t: (frame(t) | {"series": t, "SeriesTime": clock(SCAN + 600 * t)}, SCAN + 600 * t),
    "frames without correction": lambda t: (
        frame(t) | {"DecayCorrection": "NONE", "CorrectedImage": "ATTN", "SeriesTime": clock(SCAN - 500)},
        SCAN + 600 * t + 300,
    ),
    "SUV": lambda t: (frame(t) | {"series": t, "SeriesTime": clock(SCAN + 600 * t), "Units": "GML"}, None),
    "Philips": lambda t: (gate(t) | {"Units": "CNTS", "ActualFrameDuration": 9000 * (t + 1)} | philips(t + 1), t + 1),
}  # fmt: skip


def write_source(folder, kind):
    for t, k in np.ndindex(3, 4):
        tags, when = SOURCES[kind](t)
        plane = {"SUV": SUV[k], "Philips": SUV[k] / (t + 1)}[kind] if "Units" in tags else true_value(SUV[k], when)
        slope = float(f"{plane.max() / 30_000:.6g}")
        write_slice(folder / str(t), np.rint(plane / slope), k, **PET | tags | {"RescaleSlope": slope})


@pytest.mark.parametrize("kind", SOURCES)
def test_the_suv_survives_and_the_files_are_valid(tmp_path, kind):
    write_source(tmp_path / "source", kind)
    for t in range(3):
        np.testing.assert_allclose(suv_in(tmp_path / "source" / str(t)), SUV, rtol=3e-4)
    image = rmm.correct_pet(rmm.read_series(tmp_path / "source"), [STILL] * 3)
    rmm.write_dicom_pet(image, tmp_path / "out", like=tmp_path / "source")
    np.testing.assert_allclose(suv_in(tmp_path / "out" / "pet"), SUV, rtol=3e-4)
    files = [pydicom.dcmread(path) for path in sorted((tmp_path / "out" / "pet").iterdir())]
    assert [(each.ImageIndex, each.NumberOfSlices, each.StudyInstanceUID) for each in files] == [
        (k + 1, 4, "1.2.3") for k in range(4)
    ]
    assert rmm.read_series(tmp_path / "out").grid.matches(rmm.Grid.of(image))
    assert_valid(files[1].filename)


def test_frames_on_one_basis_say_so_and_span_the_scan(tmp_path):
    write_source(tmp_path / "source", "frames without correction")
    rmm.write_dicom_pet(rmm.read_series(tmp_path / "source")[0], tmp_path, like=tmp_path / "source")
    ours = pydicom.dcmread(tmp_path / "pet" / "0000.dcm")
    assert (ours.DecayCorrection, list(ours.CorrectedImage)) == ("START", ["ATTN", "DECY"])
    assert (ours.ActualFrameDuration, ours.FrameReferenceTime) == (1_800_000, 900_000)
    assert ours.DecayFactor == pytest.approx(2 ** (900 / HALF_LIFE))


@pytest.mark.parametrize("reconstructed", ["001000", "180000"])
def test_a_scan_that_was_reconstructed_the_next_day_keeps_its_date(tmp_path, reconstructed):
    late = {"AcquisitionTime": "235800", "SeriesDate": "20240302", "SeriesTime": reconstructed}
    scan(tmp_path / "source", lambda t, _: PET | gate(t) | late)
    rmm.write_dicom_pet(rmm.read_series(tmp_path / "source")[1], tmp_path, like=tmp_path / "source")
    ours = pydicom.dcmread(tmp_path / "pet" / "0000.dcm")
    start = datetime.strptime(ours.SeriesDate + ours.SeriesTime, "%Y%m%d%H%M%S.%f")
    assert start == datetime(2024, 3, 2) - timedelta(minutes=2)


def test_counts_that_became_rates_say_so(tmp_path):
    scan(tmp_path / "source", lambda t, _: PET | gate(t) | {"Units": "CNTS", "ActualFrameDuration": 2000 * (t + 1)})
    rmm.write_dicom_pet(rmm.read_series(tmp_path / "source")[1], tmp_path, like=tmp_path / "source")
    assert pydicom.dcmread(tmp_path / "pet" / "0000.dcm").Units == "CPS"


@pytest.mark.parametrize(
    ("tags", "factor", "message"),
    [
        ({"SOPClassUID": pydicom.uid.CTImageStorage}, 1, "only from PET Image Storage"),
        ({"Units": None}, 1, "lacks Units"),
        ({}, 1e-3, "SUV would be wrong"),
    ],
)
def test_nothing_is_written_whose_suv_would_be_unknown_or_wrong(tmp_path, tags, factor, message):
    scan(tmp_path / "source", lambda t, _: PET | gate(t) | tags)
    gates = rmm.read_series(tmp_path / "source")
    with pytest.raises(rmm.RespMotionError, match=message):
        rmm.write_dicom_pet(gates.grid.image(factor * gates.voxels(1)), tmp_path / "out", like=tmp_path / "source")
    assert not (tmp_path / "out").exists()
