"""Reading RTSTRUCT, and finding the target and its phase in a planning system's export."""

import contextlib

import numpy as np
import pytest
from dicom_files import scan, write_slice
from hypothesis import given, strategies as st
from matplotlib.path import Path as Outline
from structure_sets import circle, contours_in, sphere, write_structures
from support import OBLIQUE, array

import RespMotionModelLib as rmm
from RespMotionModelLib.core.polygons import filled
from RespMotionModelLib.core.shapes import Stack
from RespMotionModelLib.io.dicom.export import UndecidedError, read_export
from RespMotionModelLib.options.planning import PlanOptions

HEIGHTS = (0, 2.5, 5)
GTV = {"GTV": [circle(3, height) for height in HEIGHTS]}


def cubic_mm(mask):
    return array(mask).sum() * np.prod(mask.GetSpacing())


def keyhole(height):
    outer, inner = circle(10, height), circle(5, height)[::-1]
    return np.vstack([outer, outer[:1], inner[-1:], inner])


LENS = 2 * 25 * np.arccos(0.5) - 2.5 * np.sqrt(75)  # the area that two circles of 5 mm share, 5 mm apart


@pytest.mark.parametrize(
    ("draw", "kind", "area"),
    [
        (lambda z: [circle(5, z), circle(10, z)], "CLOSED_PLANAR", 75 * np.pi),
        (lambda z: [keyhole(z)], "CLOSED_PLANAR", 75 * np.pi),
        (lambda z: [circle(2, z), circle(10, z), circle(5, z)], "CLOSED_PLANAR", 79 * np.pi),
        (lambda z: [circle(5, z), circle(3, z, (20, 0))], "CLOSED_PLANAR", 34 * np.pi),
        (lambda z: [circle(5, z), circle(5, z)], "CLOSED_PLANAR", 25 * np.pi),
        (lambda z: [circle(5, z), circle(5, z, (5, 0))], "CLOSED_PLANAR", 50 * np.pi - LENS),
        (lambda z: [circle(5, z), circle(5, z, (5, 0))], "CLOSEDPLANAR_XOR", 50 * np.pi - 2 * LENS),
        (lambda z: [circle(1.4, z)], "CLOSED_PLANAR", 1.96 * np.pi),
    ],
    ids=["hole", "keyhole", "island in a hole", "islands", "repeated", "overlapping", "xor", "finer than voxels"],
)
def test_an_roi_has_the_volume_of_its_contours(draw, kind, area, tmp_path):
    path = write_structures(tmp_path / "RS", {"GTV": [each for z in HEIGHTS for each in draw(z)]}, kind=kind)
    assert cubic_mm(rmm.read_labels(path)["GTV"]) == pytest.approx(7.5 * area, rel=0.03)


@given(st.lists(st.tuples(st.integers(-30, 150), st.integers(-30, 150)), min_size=3, max_size=12))
def test_any_polygon_is_filled_as_matplotlib_fills_it(corners):
    polygon = np.array(corners) / 10 + (0.0137, 0.0291)
    pixels = np.argwhere(np.ones((12, 11)))[:, ::-1]
    np.testing.assert_array_equal(filled([polygon], (12, 11)).ravel(), Outline(polygon).contains_points(pixels))


def test_a_ring_is_written_with_a_keyhole_and_read_back_on_oblique_planes():
    rings = [circle(radius, z) @ OBLIQUE.T for z in HEIGHTS for radius in (10, 5)]
    contours = Stack(rings, "Ring").shape(2.5)[0].contours()
    assert len(contours) == 3
    again = Stack(contours, "Ring").shape(2.5)[0]
    assert again.millilitres() == pytest.approx(7.5 * 75 * np.pi / 1000, rel=0.02)
    np.testing.assert_allclose(again.points().mean(axis=0), OBLIQUE @ (0, 0, 2.5), atol=0.1)


@pytest.mark.parametrize(
    ("heights", "slices", "found"),
    [((0, 6, 12), 7, (4, 0)), ((0, 2, 6, 8), 5, (1, 0)), ((0, 2, 10, 12), 4, (0, 1)), ((0, 30), 2, (0, 1))],
)
def test_skipped_slices_are_filled_and_the_gap_between_two_bodies_is_kept(heights, slices, found):
    shape, *counts = Stack([circle(5, z) for z in heights], "GTV").shape(2)
    assert (shape.millilitres(), *counts) == pytest.approx((slices * 50 * np.pi / 1000, *found), rel=0.02)


def test_an_roi_is_picked_in_any_letter_case_and_points_are_no_rois(tmp_path):
    path = write_structures(
        tmp_path / "RS.dcm", GTV | {"Cord": [circle(4, 0, (30, 0))], "Iso": [[(0, 0, 0)]], "PTV": []}
    )
    assert sorted(rmm.read_labels(path)) == ["Cord", "GTV"]
    assert cubic_mm(rmm.read_labels(path, label=" cord")["Cord"]) == pytest.approx(2.5 * 16 * np.pi, rel=0.03)
    with pytest.raises(rmm.RespMotionError, match=r"0 ROIs called 'Iso'.* Cord, GTV"):
        rmm.read_labels(path, label="Iso")


@pytest.mark.parametrize(
    ("contours", "message"),
    [
        ([circle(5, 0)], "one plane"),
        ([circle(5, 0), circle(5, 2) @ OBLIQUE], "parallel"),
        ([circle(5000, 0), circle(5, 2)], "across"),
        ([[(0, 0, z), (1, 1, z), (2, 2, z)] for z in HEIGHTS], "encloses nothing"),
    ],
)
def test_contours_that_make_no_solid_are_refused(contours, message, tmp_path):
    with pytest.raises(rmm.RespMotionError, match=message):
        rmm.read_labels(write_structures(tmp_path / "RS.dcm", {"GTV": contours}))


@given(place=st.floats(0, 0.999), byte=st.integers(0, 255))
def test_a_cut_file_is_refused_and_a_changed_one_gives_no_other_error(place, byte, tmp_path_factory):
    path = write_structures(tmp_path_factory.mktemp("cut") / "RS.dcm", {"GTV": sphere(4, (0, 0, 2), HEIGHTS)})
    content = bytearray(path.read_bytes())
    path.write_bytes(content[: int(place * len(content))])
    with pytest.raises(rmm.RespMotionError):
        rmm.read_labels(path)
    content[int(place**3 * len(content))] = byte
    path.write_bytes(content)
    with contextlib.suppress(rmm.RespMotionError):
        rmm.read_labels(path)


def test_pinnacles_rois_have_the_area_of_their_polygons_and_lie_on_their_tissue(data):
    masks, ct = rmm.read_labels(data / "thorax-ct-structures.dcm"), rmm.read_image(data / "thorax-ct.nrrd")
    _, contours = contours_in(data / "thorax-ct-structures.dcm")
    areas = [abs(x @ np.roll(y, 1) - y @ np.roll(x, 1)) / 2 for x, y, _ in map(np.transpose, contours)]
    assert cubic_mm(masks["Tumor_c40"]) == pytest.approx(3 * sum(areas), rel=0.01)

    def median_hu(mask):
        places = np.rint(rmm.Grid.of(ct).indices_at(rmm.Grid.of(mask).points()[array(mask) > 0])).astype(int)
        return np.median(array(ct)[tuple(places.T[::-1])])

    assert -100 < median_hu(masks["Tumor_c40"]) < 100 < median_hu(masks["Vertebra_c40"])


@pytest.fixture
def export(tmp_path):
    """Three phases, an average, and a function that reads the folder."""
    files = scan(tmp_path, lambda t, _: {"series": t + 1, "SeriesDescription": f"4D {30 * t}%"})
    average = [write_slice(tmp_path / "avg", 1, k, series=9, SeriesDescription="4D Average") for k in range(4)]
    (tmp_path / "notes.txt").write_text("Anything")

    def read(label="gtv", structures=None, **options):
        return read_export(tmp_path, PlanOptions(label, **options), structures, None)

    return [files[:4], files[4:8], files[8:], average], read


def test_the_phase_comes_from_the_references_and_a_contradiction_is_refused(export, tmp_path):
    (*phases, _), read = export
    write_structures(tmp_path / "RS", GTV, phases[2])
    write_structures(tmp_path / "organs", {"Cord": GTV["GTV"]}, phases[0])
    assert (read().drawn_on, read().cautions, read(drawn_on=-1).drawn_on, read("Cord").drawn_on) == (2, [], 2, 0)
    with pytest.raises(rmm.RespMotionError, match="phase 2 by its references, and not on 1"):
        read(drawn_on=1)
    for label in ("PTV", None):
        with pytest.raises(UndecidedError, match=r"Which ROI.*\n  Cord\n  GTV"):
            read(label)


def test_a_contour_on_the_average_another_scan_or_nothing_is_asked_about(export, tmp_path, tmp_path_factory):
    (*_, average), read = export
    pet = [write_slice(tmp_path / "other", 1, k, series=20, FrameOfReferenceUID="1.9") for k in range(4)]
    absent = [write_slice(tmp_path_factory.mktemp("absent"), 1, series=30)]
    for images, words in (
        (average, r"the average \(CT series 9\)"),
        (pet, "another scan.*another frame of reference"),
        (absent, "not in the folder"),
        ((), "does not say"),
    ):
        write_structures(tmp_path / "RS", GTV, images)
        with pytest.raises(UndecidedError, match=rf"{words}.*--drawn-on N.*\n  0: 4D 0%\n  1: 4D 30%"):
            read()
        assert "taken to lie on phase 1" in read(drawn_on=1).cautions[0]


def test_of_several_structure_sets_that_on_a_phase_is_taken_and_two_of_those_are_asked_about(export, tmp_path):
    (first, second, _, average), read = export
    write_structures(tmp_path / "a", GTV, average), write_structures(tmp_path / "b", GTV, second)
    assert (read().roi.path.name, read().drawn_on, len(read().cautions)) == ("b", 1, 1)
    write_structures(tmp_path / "c", GTV, first)
    with pytest.raises(UndecidedError, match=r"2 structure sets.*--structures.*\n.*b .*phase 1.\n.*c .*phase 0"):
        read()
    assert (read(drawn_on=0).roi.path.name, read(structures=tmp_path / "b").drawn_on) == ("c", 1)


def test_of_two_scans_that_which_was_drawn_on_is_taken(export, tmp_path):
    repeat = scan(tmp_path / "b", lambda t, _: {"series": t + 11, "SeriesDescription": f"Repeat {30 * t}%"})
    write_structures(tmp_path / "RS", GTV, repeat[4:8])
    found = export[1]()
    assert found.scan.frames[found.drawn_on][0].path == repeat[4]


def test_a_folder_without_phases_or_without_a_structure_set_is_refused(tmp_path):
    files = [write_slice(tmp_path, 1, k) for k in range(4)]
    with pytest.raises(rmm.RespMotionError, match="Expected an RT structure set"):
        rmm.plan(tmp_path, tmp_path / "out")
    write_structures(tmp_path / "RS", GTV, files)
    with pytest.raises(rmm.RespMotionError, match="Found 0 CT or MR scans of several phases"):
        rmm.plan(tmp_path, tmp_path / "out")
