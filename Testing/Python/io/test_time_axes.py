"""Which axis of a file is time, and what the frames' times are."""

import gzip
import json

import numpy as np
import pytest
import SimpleITK as sitk
from hypothesis import given, strategies as st
from support import OBLIQUE, array, centred_grid

import RespMotionModelLib as rmm

GRID = centred_grid((7, 6, 5), (1.5, 2, 3), OBLIQUE, (10, -20, 30))
FRAMES = np.random.default_rng(0).integers(0, 999, (4, *GRID.shape), np.int16)


def vector(numbers):
    return f"({','.join(map(str, numbers))})"


def write_nrrd(path, values, *fields, encoding="raw", endian="little"):
    stored = values.astype("<i2" if endian == "little" else ">i2").tobytes()
    content = {"raw": stored, "gzip": gzip.compress(stored), "ascii": " ".join(map(str, values.ravel())).encode()}
    lines = ["NRRD0005", "type: short", f"dimension: {values.ndim}", f"sizes: {' '.join(map(str, values.shape[::-1]))}"]
    lines += [f"endian: {endian}", f"encoding: {encoding}", *fields]
    if path.suffix == ".nhdr":
        path.with_suffix(".data").write_bytes(content[encoding])
        path.write_text("\n".join([*lines, f"data file: {path.stem}.data", ""]))
    else:
        path.write_bytes("\n".join([*lines, "", ""]).encode() + content[encoding])
    return path


def assert_frames(series):
    np.testing.assert_array_equal([array(frame) for frame in series], FRAMES)
    assert series.grid.matches(GRID)


@given(
    axis=st.integers(0, 3),
    kind=st.sampled_from(["time", "list", "domain"]),
    ras=st.booleans(),
    name=st.sampled_from(["a.nrrd", "a.nhdr"]),
    encoding=st.sampled_from(["raw", "gzip", "ascii"]),
    endian=st.sampled_from(["little", "big"]),
)
def test_a_nrrd_may_have_its_frames_on_any_axis(tmp_path, axis, kind, ras, name, encoding, endian):
    signs = np.array([-1, -1, 1] if ras else [1, 1, 1])

    def per_axis(spatial, temporal):
        return " ".join([*spatial[:axis], temporal, *spatial[axis:]])

    fields = [
        f"space: {'right-anterior' if ras else 'left-posterior'}-superior",
        "space directions: " + per_axis([vector(signs * step) for step in GRID.index_to_point[:3, :3].T], "none"),
        "space origin: " + vector(signs * GRID.origin),
        "kinds: " + per_axis(["domain"] * 3, kind),
        "spacings: " + per_axis(["nan"] * 3, "250"),
        "units: " + per_axis(['""'] * 3, '"ms"'),
    ]
    path = write_nrrd(tmp_path / name, np.moveaxis(FRAMES, 0, 3 - axis), *fields, encoding=encoding, endian=endian)
    series = rmm.read_series(path)
    assert_frames(series)
    np.testing.assert_allclose(series.times, [0, 0.25, 0.5, 0.75])
    with pytest.raises(rmm.RespMotionError, match=f"says that it is {axis}"):
        rmm.read_series(path, time_axis=(axis + 1) % 4)


@pytest.mark.parametrize(("step", "unit", "seconds"), [(250, "ms", 0.25), (1, "s", 1), (1, "", None), (10, "%", None)])
def test_time_may_be_a_coordinate_of_a_nrrd_space(tmp_path, step, unit, seconds):
    steps = [vector([*(each * [-1, -1, 1]), 0]) for each in GRID.index_to_point[:3, :3].T]
    fields = [
        "space: right-anterior-superior-time",
        f"space directions: {' '.join(steps)} (0,0,0,{step})",
        "space origin: " + vector([*np.multiply(GRID.origin, [-1, -1, 1]), 0]),
        f'space units: "mm" "mm" "mm" "{unit}"',
    ]
    series = rmm.read_series(write_nrrd(tmp_path / "a.nrrd", FRAMES, *fields))
    assert_frames(series)
    assert series.times is None if seconds is None else series.times[1] == seconds


def test_a_nrrd_of_one_plane_over_time_gives_slices(tmp_path):
    fields = [
        "space: LPS",
        "space directions: (0,2,0) (0,0,-3) none",
        "space origin: (5,6,7)",
        "kinds: space space time",
    ]
    series = rmm.read_series(path := write_nrrd(tmp_path / "a.nrrd", FRAMES[:, 0], *fields))
    np.testing.assert_array_equal([array(frame) for frame in series], FRAMES[:, :1])
    assert series[3].TransformIndexToPhysicalPoint((1, 1, 0)) == (5, 8, 4)
    with pytest.raises(rmm.RespMotionError, match="frames over time"):
        rmm.read_image(path)


@pytest.mark.parametrize("name", ["a.mha", "a.nrrd", "a.nii.gz"])
@pytest.mark.parametrize("axis", [0, 1, 2])
def test_a_named_axis_of_a_volume_gives_slices_at_one_place(tmp_path, name, axis):
    sitk.WriteImage(GRID.image(FRAMES[0]), tmp_path / name)
    series = rmm.read_series(tmp_path / name, time_axis=axis)
    assert (len(series), series.times) == (GRID.size[axis], None)
    for index, frame in enumerate(series):
        np.testing.assert_array_equal(array(frame)[0], FRAMES[0].take(index, 2 - axis))
        np.testing.assert_allclose(rmm.Grid.of(frame).points()[0], GRID.points().take(0, 2 - axis), atol=1e-4)
        assert frame.GetSpacing()[2] == pytest.approx(GRID.spacing[axis])


@pytest.mark.parametrize("name", ["a.mha", "a.nrrd", "a.nii.gz"])
def test_a_named_axis_of_a_4d_file_is_time(tmp_path, name):
    image = sitk.GetImageFromArray(np.moveaxis(FRAMES, 0, -1), isVector=False)
    image.SetSpacing((0.5, 1.5, 2, 3))
    image.SetOrigin((0, 4, 5, 6))
    sitk.WriteImage(image, tmp_path / name)
    series = rmm.read_series(tmp_path / name, time_axis=0)
    np.testing.assert_array_equal([array(frame) for frame in series], FRAMES)
    assert series.grid.matches(rmm.Grid(GRID.size, (1.5, 2, 3), (4, 5, 6)))
    np.testing.assert_allclose(series.times, [0, 0.5, 1, 1.5])


def test_a_time_axis_is_refused_where_it_does_not_apply(tmp_path):
    volume = GRID.image(FRAMES[0])
    for name, image in {"a": volume, "b": sitk.Compose([volume] * 2), "c": sitk.JoinSeries([volume] * 2)}.items():
        sitk.WriteImage(image, tmp_path / f"{name}.mha")
    refusals = [("", 0, "for one NIfTI"), ("a.mha", 3, "0 to 2"), ("b.mha", 0, "components"), ("c.mha", 0, "oblique")]
    for name, axis, words in refusals:
        with pytest.raises(rmm.RespMotionError, match=words):
            rmm.read_series(tmp_path / name, time_axis=axis)


def with_sidecar(folder, text, step=1):
    sitk.WriteImage(sitk.JoinSeries([GRID.image(frame) for frame in FRAMES], 0, step), folder / "a.b.nii.gz")
    (folder / "a.b.json").write_text(text if isinstance(text, str) else json.dumps(text))
    return folder / "a.b.nii.gz"


@pytest.mark.parametrize(
    ("fields", "step", "times", "durations"),
    [
        ({"FrameTimesStart": [5, 7, 9, 14], "FrameDuration": [2, 2, 5, 10]}, 2, [5, 7, 9, 14], [2, 2, 5, 10]),
        ({"VolumeTiming": [0, 1, 3, 4], "FrameAcquisitionDuration": 0.5}, 1, [0, 1, 3, 4], [0.5] * 4),
        ({"RepetitionTime": 1}, 1, [0, 1, 2, 3], None),
        ({"RepetitionTime": 0.004}, 0.004, None, None),
        ({"RepetitionTime": 0.004}, 2, [0, 2, 4, 6], None),
        ({"Modality": "MR"}, 2, [0, 2, 4, 6], None),
    ],
)
def test_a_sidecar_gives_the_times(tmp_path, fields, step, times, durations):
    series = rmm.read_series(with_sidecar(tmp_path, fields, step))
    assert_frames(series)
    np.testing.assert_equal((series.times, series.durations), (times, durations))


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        ({"FrameTimesStart": [0, 1, 2]}, "3 values, but the image has 4 frames"),
        ({"FrameTimesStart": [0, 1, 2, 3], "FrameDuration": [1]}, "FrameDuration"),
        ({"VolumeTiming": [0, 2, 1, 3]}, "backwards"),
        ({"RepetitionTime": "fast"}, "Expected numbers"),
        ("{", "Cannot read"),
    ],
)
def test_a_sidecar_that_cannot_be_right_is_refused_unless_the_frame_time_is_given(tmp_path, fields, words):
    with pytest.raises(rmm.RespMotionError, match=words):
        rmm.read_series(path := with_sidecar(tmp_path, fields))
    assert rmm.read_series(path, frame_time=2).times[1] == 2


def test_each_volume_in_a_folder_may_have_a_sidecar(tmp_path):
    for index, frame in enumerate(FRAMES):
        sitk.WriteImage(GRID.image(frame), tmp_path / f"{index}.nii")
        fields = {"FrameTimesStart": [index**2], "FrameDuration": [2 * index + 1], "TimeZero": "10:00:30"}
        (tmp_path / f"{index}.json").write_text(json.dumps(fields))
    np.testing.assert_equal(tuple(rmm.read_series(tmp_path).timing), ([0, 1, 4, 9], [1, 3, 5, 7], 36030))
