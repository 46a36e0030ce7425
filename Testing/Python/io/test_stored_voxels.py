"""Voxels are read as SimpleITK reads them, or refused with the true reason."""

import contextlib
import gzip
import struct

import numpy as np
import pytest
import SimpleITK as sitk
from hypothesis import given, strategies as st
from support import OBLIQUE, array, centred_grid

import RespMotionModelLib as rmm

GRID = centred_grid((17, 16, 15), (1.5, 2, 3), OBLIQUE, (10, -20, 30))
VALUES = np.random.default_rng(0).integers(0, 99, (*GRID.shape, 3))
VOLUME = GRID.image(VALUES[..., 0].astype(np.int16))
IMAGES = {"volume": VOLUME, "field": GRID.image(VALUES.astype(np.float32)), "series": sitk.JoinSeries([VOLUME] * 3)}


def assert_as_in_simpleitk(path):
    ours, theirs = rmm.read_image(path), sitk.ReadImage(path)
    for fact in ("GetPixelID", "GetSize", "GetSpacing", "GetOrigin", "GetDirection"):
        assert getattr(ours, fact)() == getattr(theirs, fact)()
    np.testing.assert_allclose(array(ours), array(theirs), rtol=1e-6)


@given(
    dtype=st.sampled_from(["u1", "i2", "u2", "i4", "f4", "f8"]),
    scale=st.sampled_from([(1, 0), (0, 0), (0.37, 0), (1, -1024), (np.nan, np.nan)]),
    members=st.integers(0, 3),
)
def test_nifti_values_are_scaled_as_in_simpleitk(tmp_path, dtype, scale, members):
    values = VALUES[..., 0].astype(dtype)
    values[0, 0, 0] = np.nan if dtype[0] == "f" else 0
    sitk.WriteImage(GRID.image(values), tmp_path / "plain.nii")
    content = bytearray((tmp_path / "plain.nii").read_bytes())
    struct.pack_into("2f", content, 112, *scale)
    pieces = [gzip.compress(piece) for piece in np.array_split(np.frombuffer(content, "u1"), members or 1)]
    (path := tmp_path / ("a.nii.gz" if members else "b.nii")).write_bytes(b"".join(pieces) if members else content)
    assert_as_in_simpleitk(path)


@pytest.mark.parametrize("intent", [0, 1006, 1007])
def test_nifti_vectors_are_read_as_in_simpleitk(tmp_path, intent):
    sitk.WriteImage(IMAGES["field"], path := tmp_path / "a.nii")
    content = bytearray(path.read_bytes())
    struct.pack_into("h", content, 68, intent)
    path.write_bytes(content)
    assert_as_in_simpleitk(path)


def test_a_packed_nifti_is_not_read_from_its_plain_namesake(tmp_path):
    sitk.WriteImage(VOLUME, tmp_path / "a.nii.gz")
    sitk.WriteImage(VOLUME * 0, tmp_path / "a.nii")
    np.testing.assert_array_equal(array(rmm.read_image(tmp_path / "a.nii.gz")), array(VOLUME))


@pytest.mark.parametrize("kind", IMAGES)
@pytest.mark.parametrize("name", ["a.nii.gz", "a.mha", "a.mhd", "a.nrrd", "a.nhdr"])
def test_damaged_compressed_voxels_are_refused(tmp_path, name, kind):
    sitk.WriteImage(IMAGES[kind], tmp_path / name, True)
    assert_as_in_simpleitk(tmp_path / name)
    stored = max(tmp_path.iterdir(), key=lambda file: file.stat().st_size)
    content = stored.read_bytes()
    places = np.linspace(len(content) / 2, len(content) - 1, 4).astype(int)
    for damaged in (content[:-2], *(content[:at] + bytes([content[at] ^ 16]) + content[at + 1 :] for at in places)):
        stored.write_bytes(damaged)
        for read in (rmm.read_image, lambda path: list(rmm.read_series(path))):
            with pytest.raises(rmm.RespMotionError, match=r"is damaged|is truncated"):
                read(tmp_path / name)


@pytest.mark.parametrize("name", ["a.mha", "a.mhd", "a.nrrd", "a.nhdr"])
def test_cut_or_missing_voxels_get_the_true_reason(tmp_path, name):
    sitk.WriteImage(VOLUME, tmp_path / name)
    stored = max(tmp_path.iterdir(), key=lambda file: file.stat().st_size)
    stored.write_bytes(stored.read_bytes()[:-1])
    with pytest.raises(rmm.RespMotionError, match=f"{stored.name} is truncated: it has"):
        rmm.read_image(tmp_path / name)
    stored.unlink()
    with pytest.raises(rmm.RespMotionError, match=r"no file|a\.raw, which is missing"):
        rmm.read_image(tmp_path / name)


@pytest.mark.parametrize("listed", [False, True])
def test_a_header_may_name_a_file_for_each_slice(tmp_path, listed):
    names = [f"slice{index + 1:02d}.raw" for index in range(15)]
    for name, plane in zip(names, array(VOLUME), strict=True):
        plane.astype(">i2").tofile(tmp_path / name)
    files = "\n".join(["LIST", *names]) if listed else "slice%02d.raw 1 15 1"
    headers = {
        "a.mhd": "NDims=3\nDimSize=17 16 15\nElementType=MET_SHORT\nElementByteOrderMSB=True\nElementDataFile=",
        "a.nhdr": "NRRD0004\ntype: short\ndimension: 3\nsizes: 17 16 15\nendian: big\nencoding: raw\ndata file: ",
    }
    for name, header in headers.items():
        (tmp_path / name).write_text(f"{header}{files}\n")
        np.testing.assert_array_equal(array(rmm.read_image(tmp_path / name)), array(VOLUME))


@pytest.mark.parametrize(
    ("name", "content", "words"),
    [
        ("a.nii", struct.pack("<i", 540) + b"n+2" + bytes(600), "NIfTI-2"),
        ("a.nii.gz", gzip.compress(struct.pack(">i", 540) + b"n+2" + bytes(600)), "NIfTI-2"),
        ("a.nrrd", b"NRRD0004\nencoding: bzip2\n\n", "bzip2"),
        ("a.hdr", bytes(348), "Analyze"),
        ("a.mnc", b"CDF", "MINC"),
    ],
    ids=lambda each: each if isinstance(each, str) else "",
)
def test_a_form_that_is_not_read_is_refused_by_its_name(tmp_path, name, content, words):
    (tmp_path / name).write_bytes(content)
    for read, path in ((rmm.read_image, name), (rmm.read_series, name), (rmm.read_series, "")):
        with pytest.raises(rmm.RespMotionError, match=words):
            read(tmp_path / path)


@pytest.mark.parametrize("name", ["a.nii", "a.mha", "a.nrrd", "a.seq.nrrd"])
@given(place=st.integers(0, 347), byte=st.sampled_from(b"\0\n -09a\xff"))
def test_a_damaged_header_is_read_or_refused(tmp_path, name, place, byte):
    if "seq" in name:
        rmm.write_series(rmm.Series([VOLUME] * 2, [0, 1]), tmp_path / name)
    else:
        sitk.WriteImage(IMAGES["series"], tmp_path / name)
    content = bytearray((tmp_path / name).read_bytes())
    content[place] = byte
    (tmp_path / name).write_bytes(content)
    with contextlib.suppress(rmm.RespMotionError):
        list(rmm.read_series(tmp_path / name))
