import numpy as np
import pytest

from RespMotionModelLib.tracking.drift import mean_with_significant_drift


@pytest.mark.parametrize("modes", [1, 5, 12])
@pytest.mark.parametrize("millimetres", [0.1, 1.0, 20.0])
def test_the_drift_is_dropped_as_the_manuals_formula_says(modes, millimetres):
    random = np.random.default_rng(modes)
    rows, mean = random.normal(size=(30, modes + 3)), millimetres * random.normal(size=modes + 3)
    information = rows.T @ rows
    covariance, drift = np.linalg.inv(information), mean[-3:]
    significance = drift @ np.linalg.solve(np.eye(3) + 9 * covariance[-3:, -3:], drift)
    expected = mean - covariance[:, -3:] @ np.linalg.solve(covariance[-3:, -3:], drift / (1 + significance**2))
    np.testing.assert_allclose(mean_with_significant_drift(information, information @ mean), expected, atol=1e-9)
    np.testing.assert_array_equal(information, rows.T @ rows)
