from dataclasses import replace

import numpy as np
import pytest
from support import array

from RespMotionModelLib.tracking.drift import mean_with_significant_drift


@pytest.mark.parametrize("normal", [np.zeros(3), np.array([0.6, 0, -0.8])])
@pytest.mark.parametrize("modes", [1, 5, 12])
@pytest.mark.parametrize("millimetres", [0.1, 1.0, 20.0])
def test_the_drift_is_dropped_as_the_manuals_formula_says(modes, millimetres, normal):
    random = np.random.default_rng(modes)
    rows, mean = random.normal(size=(30, modes + 3)), millimetres * random.normal(size=modes + 3)
    information = rows.T @ rows
    covariance, drift = np.linalg.inv(information), mean[-3:]
    threshold, through = np.eye(3) + 9 * covariance[-3:, -3:], normal * (normal @ drift)
    dropped = (drift - through) / (1 + (drift @ np.linalg.solve(threshold, drift)) ** 2)
    if normal.any():
        dropped += through / (1 + (through @ through / (normal @ threshold @ normal)) ** 2)
    expected = mean - covariance[:, -3:] @ np.linalg.solve(covariance[-3:, -3:], dropped)
    found = mean_with_significant_drift(information, information @ mean, normal)
    np.testing.assert_allclose(found, expected, atol=1e-9)
    np.testing.assert_array_equal(information, rows.T @ rows)


@pytest.mark.parametrize("shift", [(3.0, 0, -4), (6.0, 4, -5)])
def test_a_shift_within_the_plane_brings_no_false_drift_through_it_and_hides_no_true_one(case, model, shift):
    errors = []
    for time in (30, 31, 32, 33):
        grid = case.phantom.plane()
        source = replace(grid, origin=tuple(np.subtract(grid.origin, shift)))
        image = grid.image(array(case.phantom.image(time, grid=source, contrast="navigator")))
        errors.append(abs(model.tracker().update(image).drift[1] - shift[1]))
    assert np.mean(errors) < (1.2 if shift[1] else 0.45)
