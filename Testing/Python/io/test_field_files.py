import shutil
import struct
import subprocess

import numpy as np
import pytest
import SimpleITK as sitk
from dicom_files import write_slice
from dicom_objects import write_registration
from hypothesis import given, strategies as st
from scipy.spatial.transform import Rotation
from support import OBLIQUE, centred_grid, distances, wave

import RespMotionModelLib as rmm

POINTS = np.random.default_rng(0).uniform(-20, 20, (50, 3))
GRID = centred_grid((30, 36, 20), (3, 2.5, 5), OBLIQUE)
FIELD, RAS = wave(GRID.points()), np.array([-1, -1, 1])


def read(path, grid=GRID, count=2, **options):
    series = rmm.Series([grid.image(np.ones(grid.shape))] * count)
    return rmm.read_motion(path, series, 0, maps="reference-to-frame", **options)


def miss(motion, truth=None):
    return distances(motion[1].move_points(POINTS), POINTS + wave(POINTS) if truth is None else truth).max()


def nifti(path, vectors, patches):
    """A vector image whose header has these bytes at these offsets."""
    sitk.WriteImage(GRID.image(vectors), path)
    content = bytearray(path.read_bytes())
    for offset, value in patches.items():
        content[offset : offset + len(value)] = value
    path.write_bytes(content)
    return path


def rigid(degrees, shift):
    matrix = np.eye(4)
    matrix[:3, :3], matrix[:3, 3] = Rotation.from_euler("xyz", degrees, degrees=True).as_matrix(), shift
    return matrix


def times(matrix, points):
    return points @ matrix[:3, :3].T + matrix[:3, 3]


@pytest.mark.parametrize("form", ["displacements", "positions", "no geometry"])
def test_fields_in_voxels_follow_the_axes_and_spacing_of_their_grid(tmp_path, direction, form):
    grid = centred_grid(GRID.size, GRID.spacing, direction)
    steps = wave(grid.points()) @ direction / grid.spacing
    steps += np.stack(np.indices(grid.shape)[::-1], axis=-1) * (form == "positions")
    own = rmm.Grid(grid.size, (1, 1, 1)) if form == "no geometry" else grid
    sitk.WriteImage(sitk.JoinSeries([own.image(steps[..., n]) for n in range(3)]), tmp_path / "1.nii")
    assert miss(read(tmp_path, grid, space="voxels", positions=form == "positions")) < 0.06


@pytest.mark.parametrize(("signs", "space"), [(RAS, None), (RAS, "ras"), (1, "lps")])
def test_the_displacement_intent_is_flipped_once(tmp_path, signs, space):
    assert miss(read(nifti(tmp_path / "1.nii", FIELD * signs, {68: struct.pack("<h", 1006)}), space=space)) < 0.06


@pytest.mark.parametrize("positions", [True, False])
@pytest.mark.parametrize("frames_by", ["qform", "sform"])
def test_niftyreg_measures_by_the_sform(tmp_path, positions, frames_by):
    shift = rigid((0, 0, 10), (7, -4, 9))
    sform = np.diag([*RAS, 1]) @ shift @ GRID.index_to_point
    vectors = times(shift, GRID.points() + FIELD) - (0 if positions else times(shift, GRID.points()))
    header = {56: struct.pack("<f", not positions), 254: b"\2\0", 280: sform[:3].astype("<f4").tobytes()}
    file = nifti(tmp_path / "1.nii", vectors * RAS, header | {328: b"NREG_TRANS"})
    if frames_by == "qform":
        assert miss(read(file)) < 0.06
    else:
        grid = rmm.Grid(GRID.size, GRID.spacing, times(shift, np.array(GRID.origin)), shift[:3, :3] @ GRID.axes)
        moved = read(file, grid)[1].move_points(times(shift, POINTS))
        assert distances(moved, times(shift, POINTS + wave(POINTS))).max() < 0.06


@pytest.mark.parametrize(("space", "signs"), [("right-anterior-superior", RAS), ("RAS", RAS), ("LPS", 1)])
@pytest.mark.parametrize("frame", [None, OBLIQUE])
def test_a_nrrd_field_is_in_the_space_and_measurement_frame_that_it_states(tmp_path, space, signs, frame):
    def listed(rows):
        return " ".join(f"({x},{y},{z})" for x, y, z in rows)

    header = (
        f"NRRD0005\ntype: float\ndimension: 4\nspace: {space}\nsizes: 3 30 36 20\nkinds: vector domain domain domain\n"
        f"space directions: none {listed((GRID.axes * GRID.spacing).T * signs)}\nendian: little\nencoding: raw\n"
        f"space origin: {listed([np.multiply(GRID.origin, signs)])}\n"
    ) + ("" if frame is None else f"measurement frame: {listed(frame.T)}\n")
    vectors = FIELD * signs if frame is None else FIELD * signs @ frame
    (tmp_path / "1.nrrd").write_bytes(f"{header}\n".encode() + vectors.astype("<f4").tobytes())
    assert miss(read(tmp_path)) < 0.06
    (tmp_path / "1.nrrd").write_bytes((tmp_path / "1.nrrd").read_bytes().replace(space.encode(), b"LAS", 1))
    with pytest.raises(rmm.RespMotionError, match="in LAS"):
        read(tmp_path)


@pytest.mark.parametrize("ending", ["h5", "tfm", "nrrd"])
def test_our_transform_comes_back_as_slicer_saves_it(scene, tmp_path, ending):
    from RespMotionModelLib.mrml.transforms import set_deformation

    node = set_deformation(scene.AddNewNodeByClass("vtkMRMLGridTransformNode"), rmm.Deformation(FIELD, GRID))
    storage = scene.AddNewNodeByClass("vtkMRMLTransformStorageNode")
    storage.SetFileName(str(tmp_path / f"1.{ending}"))
    assert storage.WriteData(node)
    assert miss(read(tmp_path)) < 0.06


def test_a_chain_with_an_inverted_field_is_refused_by_its_cause(tmp_path):
    classes = ("CompositeTransform", "AffineTransform", "InverseDisplacementFieldTransform")
    (tmp_path / "1.tfm").write_text("".join(f"Transform: {name}_double_3_3\n" for name in classes))
    with pytest.raises(rmm.RespMotionError, match=r"^\S+ is a chain .* Slicer has inverted"):
        read(tmp_path)


def test_a_registration_applies_its_matrices_before_and_after_its_vectors(tmp_path):
    pre, post = rigid((5, 0, -8), (3, -2, 6)), rigid((0, 12, 4), (-5, 1, 2))
    write_registration(tmp_path / "1.dcm", GRID, FIELD, pre, post)
    assert miss(read(tmp_path), times(post, times(pre, POINTS) + wave(POINTS))) < 0.06


def test_undefined_vectors_take_the_nearest_defined_one(tmp_path):
    vectors = np.where(distances(GRID.points(), (0, 0, 0))[..., None] < 15, (1.0, 2, 3), np.nan)
    assert miss(read(write_registration(tmp_path / "1.dcm", GRID, vectors)), np.add(POINTS, (1, 2, 3))) < 1e-4
    with pytest.raises(rmm.RespMotionError, match="none of its vectors is defined"):
        read(write_registration(tmp_path / "1.dcm", GRID, np.nan))


def test_our_registrations_come_back_from_among_the_images(tmp_path, direction):
    nodes = centred_grid((20, 20, 18), (5, 5, 6), direction)
    motion = rmm.Motion([0 * nodes.points(), wave(nodes.points())], nodes, GRID.image(FIELD[..., 0]), 0)
    rmm.write_dicom_registrations(motion, tmp_path / "reg", like=write_slice(tmp_path / "ct", 0))
    assert miss(read(tmp_path)) < 0.06


@pytest.mark.skipif(shutil.which("plastimatch") is None, reason="Plastimatch is not installed")
def test_a_registration_from_plastimatch_moves_points_as_its_field_did(tmp_path):
    sitk.WriteImage(GRID.image(FIELD.astype(np.float32)), tmp_path / "field.mha")
    sitk.WriteImage(sitk.Image([4, 4, 4], sitk.sitkInt16), tmp_path / "ct.mha")
    line = "plastimatch xf-convert --input field.mha --output-dicom out --fixed-image ct.mha --moving-image ct.mha"
    subprocess.run(line.split(), cwd=tmp_path, check=True, capture_output=True)
    assert miss(read(tmp_path / "out")) < 0.06


def test_registrations_named_by_uid_go_by_their_phases_or_are_asked_about(tmp_path):
    for folder, description in (("phases", "0% to {}%"), ("unknown", "Deformable")):
        for name, phase in enumerate((50, 12.5, 25)):
            path = tmp_path / folder / f"RE.1.2.840.5.{name}.dcm"
            write_registration(path, GRID, (0, 0, phase / 10), SeriesDescription=description.format(phase))
    np.testing.assert_allclose(read(tmp_path / "phases", count=4).fields[:, 0, 0, 0, 2], [0, 1.25, 2.5, 5], atol=1e-5)
    with pytest.raises(rmm.RespMotionError, match="Rename them"):
        read(tmp_path / "unknown", count=4)


@pytest.mark.filterwarnings("ignore:Invalid value for VR")
@given(st.integers(0, 800))
def test_a_registration_that_is_cut_short_is_never_taken_for_the_references(tmp_path, length):
    small = GRID.resized((4, 4, 4))
    first, _ = (write_registration(tmp_path / f"{frame}.dcm", small, (0, 0, frame)) for frame in (1, 0))
    first.write_bytes(first.read_bytes()[:length])
    with pytest.raises(rmm.RespMotionError):
        read(tmp_path)
