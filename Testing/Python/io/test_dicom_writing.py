"""Our DICOM, as other programs read it."""

import shutil
import subprocess

import numpy as np
import pydicom
import pytest
import SimpleITK as sitk
from dicom_files import assert_valid, scan, write_slice
from support import array, centred_grid, distances, wave

import RespMotionModelLib as rmm

TILTED = [[1, 0, 0], [0, np.cos(0.35), 0], [0, np.sin(0.35), 1]]
POINTS = np.random.default_rng(0).uniform(-20, 20, (50, 3))


def first_in(folder):
    return pydicom.dcmread(min(folder.rglob("*.dcm")))


@pytest.mark.parametrize(("times", "start"), [(None, None), ([0, 0.4, 0.9], np.nan), ([0, 20, 45], 86390.5)])
def test_derived_series_keep_their_times_and_the_patient_and_share_one_slope(tmp_path, times, start):
    like = write_slice(
        tmp_path, 0, IssuerOfPatientID="Spital Zürich", SpecificCharacterSet="ISO_IR 100", StudyDate="20270118"
    )
    grid = centred_grid((6, 5, 4), (3, 3, 4), TILTED)
    series = rmm.Series([grid.image(gain * grid.points()[..., 0] + 0.3) for gain in (1, 9, -50)], times, start=start)
    rmm.write_dicom_series(series, tmp_path / "out", like=like)
    back, tags = rmm.read_series(tmp_path / "out"), [first_in(tmp_path / "out" / f"phase0{n}") for n in range(3)]
    assert back.grid.matches(grid)
    np.testing.assert_allclose([*map(array, back)], [*map(array, series)], atol=0.01)
    np.testing.assert_equal((back.times, back.start), (times, start))
    assert len({each.RescaleSlope for each in tags}) == 1
    assert tags[0].IssuerOfPatientID == "Spital Zürich"
    assert ("%" in tags[1].SeriesDescription) == (start != 86390.5)
    assert_valid(tags[2].filename)


def test_each_derived_image_says_what_it_is_also_after_a_stay_in_a_file(tmp_path, case, respmotion):
    like, lesion = write_slice(tmp_path, 0), case.phantom.mask("lesion", case.rest)
    images = {
        "Mid-position": (rmm.mid_position(case.motion).image, "nii.gz"),
        "MIP": (rmm.maximum_image(case.series[:2]), "nrrd"),
        "Average": (rmm.average_image(case.series[:2]), "mha"),
        "ITV": (rmm.itv(case.motion, lesion, drawn_on=case.motion.reference_index), "nii"),
    }
    for name, (image, ending) in images.items():
        rmm.write_image(image, tmp_path / f"a.{ending}")
        respmotion("export", "dicom", tmp_path / f"a.{ending}", "--like", like, "-o", tmp_path / name)
        assert first_in(tmp_path / name).SeriesDescription.startswith(name)
    assert len({first_in(tmp_path / name).SeriesNumber for name in images}) == 4


def moved_by_the_object(path, points):
    """As readers do that take the grid to lie along the patient's axes."""
    (lattice,) = pydicom.dcmread(path).DeformableRegistrationSequence[0].DeformableRegistrationGridSequence
    vectors = np.frombuffer(lattice.VectorGridData, "<f4").reshape(*lattice.GridDimensions[::-1], 3)
    field = sitk.GetImageFromArray(vectors.astype(float), isVector=True)
    field.SetSpacing(lattice.GridResolution)
    field.SetOrigin(lattice.ImagePositionPatient)
    transform = sitk.DisplacementFieldTransform(field)
    return np.array([transform.TransformPoint(point) for point in points.tolist()])


@pytest.mark.parametrize("axes", [TILTED, [[0, 0, -1], [1, 0, 0], [0, -1, 0]]])
def test_a_registration_object_lies_along_the_patient_whatever_the_gantrys_tilt(tmp_path, axes):
    nodes = centred_grid((20, 20, 20), (5, 5, 6), np.array(axes))
    motion = rmm.Motion([0 * nodes.points(), wave(nodes.points())], nodes, nodes.image(np.ones(nodes.shape)), 0)
    rmm.write_dicom_registrations(motion, tmp_path / "out", like=write_slice(tmp_path, 0))
    found = moved_by_the_object(tmp_path / "out" / "registration001.dcm", POINTS)
    assert distances(found, POINTS + wave(POINTS)).max() < 0.06


@pytest.mark.parametrize(("frames", "with_series"), [([0, 1, 2], False), ([0, 2], True)])
def test_a_registration_object_names_the_images_of_its_phase(tmp_path, frames, with_series):
    files = scan(tmp_path / "ct", lambda t, _: {"series": t + 1, "SeriesDescription": f"{30 * t}%"})
    series = rmm.read_series(tmp_path / "ct").select(frames)
    fields = np.zeros((len(frames), *series.grid.shape, 3))
    motion = rmm.Motion(fields, series.grid, series[0], 0, series=series if with_series else None)
    rmm.write_dicom_registrations(motion, tmp_path / "out", like=files[5])
    tags = pydicom.dcmread(max((tmp_path / "out").iterdir()))
    named = {each.ReferencedSOPInstanceUID for each in tags.DeformableRegistrationSequence[0].ReferencedImageSequence}
    assert named == {pydicom.dcmread(file).SOPInstanceUID for file in files[8:]}
    assert [each.SeriesInstanceUID for each in tags.ReferencedSeriesSequence] == ["1.2.5.1", "1.2.5.3"]
    assert_valid(tags.filename)


def test_plastimatch_encodes_a_field_as_we_do(tmp_path):
    if not shutil.which("plastimatch"):
        pytest.skip("needs Debian's plastimatch")
    nodes, source = centred_grid((16, 14, 12), (5, 5, 6)), tmp_path / "ct" / "0"
    scan(tmp_path / "ct", lambda t, _: {"series": t + 1})
    motion = rmm.Motion([0 * nodes.points(), wave(nodes.points())], nodes, nodes.image(np.ones(nodes.shape)), 0)
    rmm.write_dicom_registrations(motion, tmp_path / "ours", like=source)
    sitk.WriteImage(nodes.image(motion.fields[1]), tmp_path / "field.mha")
    options = [
        "--input",
        "field.mha",
        "--output-dicom",
        "theirs",
        "--fixed-rcs",
        source,
        "--moving-rcs",
        source,
    ]
    subprocess.run(["plastimatch", "xf-convert", *options], cwd=tmp_path, check=True)
    ours, theirs = (moved_by_the_object(max((tmp_path / name).glob("*.dcm")), POINTS) for name in ("ours", "theirs"))
    np.testing.assert_allclose(ours, theirs, atol=1e-4)
