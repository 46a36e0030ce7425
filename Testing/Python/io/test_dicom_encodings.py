"""The same values however they are stored, and files that are not images."""

import shutil
import subprocess

import numpy as np
import pydicom
import pydicom.data
import pytest
from dicom_files import EXPECTED, clock, item, scan, values, write_slice
from hypothesis import given, settings, strategies as st
from pydicom import uid
from support import array

import RespMotionModelLib as rmm

STORED = np.random.default_rng(0).integers(0, 2000, (4, 32, 40))
CONVERTERS = ["dcmconv +ti", "dcmconv +tb", "dcmconv +td", "dcmconv +ti -F", "dcmconv +te -F", "dcmcrle"]
CONVERTERS += ["dcmcjpeg +e1", "dcmcjpeg +el", "dcmcjpls", "gdcmconv --j2k"]
PET = {"SOPClassUID": uid.PositronEmissionTomographyImageStorage, "Modality": "PT"}


@pytest.mark.parametrize("converter", CONVERTERS)
def test_every_transfer_syntax_gives_the_same_values(tmp_path, converter):
    """DCMTK and GDCM do the encoding."""
    if not shutil.which(converter.split()[0]):
        pytest.skip("needs Debian's dcmtk and libgdcm-tools")
    slopes = 0.25 * np.arange(1, 5)
    frames = [
        item(
            PlanePositionSequence=[item(ImagePositionPatient=[0, 0, 2.5 * k])],
            PixelValueTransformationSequence=[item(RescaleSlope=slope, RescaleIntercept=0)],
        )
        for k, slope in enumerate(slopes)
    ]
    enhanced = {
        "SOPClassUID": uid.EnhancedPETImageStorage,
        "NumberOfFrames": 4,
        "PerFrameFunctionalGroupsSequence": frames,
    }
    cases = [
        (STORED, enhanced, STORED * slopes[:, None, None]),
        (STORED[:1], {"PhotometricInterpretation": "MONOCHROME1", "BitsStored": 12, "HighBit": 11}, STORED[:1]),
        (STORED[:1] - 1000, {"PixelRepresentation": 1, "RescaleSlope": 1, "RescaleIntercept": -24}, STORED[:1] - 1024),
    ]
    for stored, tags, expected in cases:
        plain = write_slice(tmp_path, stored, shape=(32, 40), **tags)
        subprocess.run([*converter.split(), plain, packed := plain.with_suffix(".dcm")], check=True)
        np.testing.assert_array_equal(array(rmm.read_series(packed)[0]), expected)


def test_plain_pixels_are_those_of_pydicom():
    for name in ("CT_small.dcm", "MR_small.dcm", "MR_small_bigendian.dcm", "MR_small_implicit.dcm"):
        dataset = pydicom.dcmread(path := pydicom.data.get_testdata_file(name))
        expected = dataset.pixel_array + float(dataset.get("RescaleIntercept", 0))
        np.testing.assert_array_equal(array(rmm.read_series(path)[0])[0], expected)


@pytest.mark.parametrize(("characters", "words"), [("ISO_IR 192", "Atmung ü 呼吸"), ("ISO_IR 144", "дыхание")])
def test_a_description_is_read_by_its_character_set(tmp_path, characters, words):
    scan(tmp_path, lambda t, _: {"SpecificCharacterSet": characters, "SeriesDescription": words, "TriggerTime": t})
    assert words in rmm.read_series(tmp_path).notes["found"]


def test_nothing_that_is_not_an_image_stops_the_images_and_all_of_it_is_listed(tmp_path, respmotion):
    files = scan(tmp_path, lambda t, _: {"series": t + 1, "SeriesDescription": f"{10 * t}%"})
    for name in (
        "rtdose.dcm",
        "rtplan.dcm",
        "rtstruct.dcm",
        "rtplan_truncated.dcm",
        "SC_rgb_rle.dcm",
        "MR_truncated.dcm",
    ):
        shutil.copy(pydicom.data.get_testdata_file(name), tmp_path)
    shutil.copy(files[0], tmp_path / "copy")
    (tmp_path / "0" / "LOCKFILE").touch()
    assert values(rmm.read_series(tmp_path)) == EXPECTED
    listed = "\n".join(respmotion("info", tmp_path)["left_out"])
    for words in ("rtdose.dcm: DICOM RT Dose", "RT Plan", "RT Structure Set", "in colour", "a copy", "LOCKFILE: trunc"):
        assert words in listed


@pytest.mark.parametrize("kept", [b"", b"\0" * 900])
def test_an_empty_file_in_a_cine_is_named(tmp_path, kept, caplog):
    files = [write_slice(tmp_path, t, InstanceNumber=t, AcquisitionTime=clock(t)) for t in range(6)]
    files[5].write_bytes(kept)
    assert len(rmm.read_series(tmp_path)) == 5
    assert files[5].name in caplog.text
    files[2].write_bytes(kept)
    with pytest.raises(rmm.RespMotionError, match=files[2].name):
        rmm.read_series(tmp_path)


@pytest.mark.parametrize(
    ("tags", "name"),
    [
        ({"SOPClassUID": uid.NuclearMedicineImageStorage, "NumberOfFrames": 2}, "Nuclear Medicine Image"),
        ({"SOPClassUID": uid.RTImageStorage, "ImagePositionPatient": None}, "RT Image that has no position"),
        ({"SOPClassUID": uid.MRSpectroscopyStorage}, "MR Spectroscopy"),
        ({"ImageType": ["ORIGINAL", "PRIMARY", "MOSAIC"]}, "Siemens mosaic without"),
    ],
)
def test_a_form_that_is_not_read_is_refused_by_its_name(tmp_path, tags, name):
    write_slice(tmp_path, [1, 2], **tags)
    (tmp_path / "scan.PAR").write_text("# Philips")
    with pytest.raises(rmm.RespMotionError, match=f"(?s){name}.*PAR/REC") as error:
        rmm.read_series(tmp_path)
    assert "truncated" not in str(error.value)


@settings(max_examples=150)
@given(st.integers(0, 700), st.binary(max_size=4), st.booleans())
@pytest.mark.filterwarnings("ignore::UserWarning")
def test_a_damaged_file_is_read_or_refused_but_never_crashes(tmp_path_factory, place, junk, cut):
    path = write_slice(tmp_path_factory.mktemp("damaged"), 7, SOPInstanceUID="1.2.3.4")
    sound = path.read_bytes()
    path.write_bytes(sound[:place] + junk + (b"" if cut else sound[place + len(junk) :]))
    try:
        assert array(rmm.read_series(path)[0]).ndim == 3
    except rmm.RespMotionError as error:
        assert path.name in str(error) or "--choose" in str(error)  # noqa: PT017


@pytest.mark.parametrize(
    ("tags", "elapsed"),
    [
        (lambda t: {"DecayCorrection": "START", "SeriesTime": "10", "FrameReferenceTime": 10_000 * t}, [0, 0, 0]),
        (lambda t: {"DecayCorrection": "NONE", "FrameReferenceTime": 10_000 * t}, [5, 15, 25]),
        (
            lambda t: {
                "series": t,
                "DecayCorrection": "START",
                "SeriesTime": clock(10 * t),
                "AcquisitionTime": clock(10 * t),
            },
            [0, 10, 20],
        ),
    ],
)
def test_pet_frames_come_on_one_decay_basis(tmp_path, tags, elapsed):
    tracer = {"RadiopharmaceuticalInformationSequence": [item(RadionuclideHalfLife=75)], "ActualFrameDuration": 10_000}
    scan(tmp_path / "a", lambda t, _: PET | tracer | tags(t))
    expected = np.multiply(EXPECTED, 2 ** (np.c_[elapsed] / 75))
    np.testing.assert_allclose(values(rmm.read_series(tmp_path / "a")), expected, rtol=1e-6)
    if any(elapsed):
        scan(tmp_path / "b", lambda t, _: PET | tags(t))
        with pytest.raises(rmm.RespMotionError, match="no half-life"):
            rmm.read_series(tmp_path / "b")


def test_pet_counts_of_unequal_frames_become_rates(tmp_path):
    scan(tmp_path, lambda t, _: PET | {"Units": "CNTS", "ImageIndex": t, "ActualFrameDuration": 2000 * (t + 1)})
    np.testing.assert_allclose(values(rmm.read_series(tmp_path)), np.divide(EXPECTED, [[2], [4], [6]]), rtol=1e-6)
