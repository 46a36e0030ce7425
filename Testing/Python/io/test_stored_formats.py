"""Files of format 3 open whole.

Both are of 24 frames, 0.5 s apart, in which all tissue has moved by (0, 4, -10) mm times `depth`. The model has learned
from a belt that reads 5 + 2 `depth`.
"""

import numpy as np
import pytest
from support import ROOT, array

import RespMotionModelLib as rmm
from RespMotionModelLib.io.archive import FORMAT_VERSION

FOLDER = ROOT / "Testing" / "Fixtures"
GRID = rmm.Grid((6, 5, 4), (10, 12, 14), (-25, 30, 5), (0, -1, 0, 1, 0, 0, 0, 0, 1))
TIMES = 0.5 * np.arange(24)


def depth(times):
    return np.sin(np.pi * times / 4.3) ** 2


def assert_common_parts(stored, region):
    assert (rmm.Grid.of(stored.reference), stored.grid) == (GRID, GRID.resized((3, 3, 4)))
    np.testing.assert_array_equal(array(stored.reference).ravel(), np.arange(-500, 580, 9, np.int16), strict=True)
    assert (stored.reference_index, stored.options.reference) == (0, 0)
    assert (stored.options.stiffness, stored.options.finest) == (2, 4)
    assert region.sum(axis=(1, 2)).tolist() == [0, 9, 9, 9]


@pytest.mark.parametrize("kind", ["motion", "model"])
def test_the_current_format_has_a_stored_file(kind):
    with np.load(FOLDER / f"{kind}-{FORMAT_VERSION}.npz") as stored:
        assert stored["format_version"] == FORMAT_VERSION


def test_a_motion_of_format_3_opens_whole():
    motion = rmm.load_motion(FOLDER / "motion-3.npz")
    assert_common_parts(motion, motion.region)
    assert (list(motion.times), motion.start, motion.notes) == (list(TIMES), 36000.5, {"amplitude_kept": 0.9})
    shifts = [deformation.move_points(GRID.centre) - GRID.centre for deformation in motion]
    np.testing.assert_allclose(shifts, np.outer(depth(TIMES), [0, 4, -10]), atol=1e-5)


def test_a_model_of_format_3_opens_whole_and_follows_its_belt():
    model = rmm.load_model(FOLDER / "model-3.npz")
    assert_common_parts(model, model.body)
    assert (model.mode_count, model.chosen_modes, model.limited, model.surrogate.delay) == (1, 1, True, 0)
    shifts = [model.deformation(weights).move_points(GRID.centre) - GRID.centre for weights in model.weights]
    np.testing.assert_allclose(shifts, np.outer(depth(TIMES), [0, 4, -10]), atol=1e-4)
    later = np.arange(100, 140, 0.04)
    track = rmm.track(model, rmm.Trace(later, 5 + 2 * depth(later)), target=GRID.centre)
    expected = GRID.centre + np.outer(depth(track.times), [0, 4, -10])
    assert track.applicable.mean() > 0.9
    np.testing.assert_allclose(track.positions[track.applicable], expected[track.applicable], atol=0.3)
