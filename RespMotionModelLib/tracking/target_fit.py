"""The target's own shift against its surroundings, wherever a slice shows it.

A template of the reference around the target is correlated with the slice, at shifts s from where the model puts it.
With the correlation r(s), the likelihood is (1 - r^2 / 1.08)^(-N/2). The prior is a mixture: the shift is as it was, or
none, or anything. So a target leaves the model only on clear evidence, and look-alikes nearby widen its error.
"""

from functools import lru_cache
from typing import NamedTuple

import numpy as np
import scipy
from numpy.lib.stride_tricks import sliding_window_view

from ..core.grid import Array, Grid
from ..core.kernels.warping import sample
from .basis import Basis
from .state import State
from .view import View

_FARTHEST = 15.0  # mm of shift that are searched
_PIXEL = (1.5, 3.0)  # mm, for a small and for a large target
_RIM, _FADE = 5.0, 4.0  # mm around the target that count in full, and the sigma by which the rest fades
_BESIDE = 3.0  # mm beyond the slice's thickness at which a target still shows
_FINER = 3  # shifts for each pixel
_SAMPLES = 14.0  # N: how many independent pixels a template is worth
_CONTRARY = 0.4  # of the log-likelihood, where the contrast is reversed
_PRIOR = ((0.6, 1.0), (0.37, 1.0), (0.03, 7.0))  # share, and SD in mm: about the last shift, about none, and broad
_LEAST_SEEN = 0.55  # correlation
_LOST = 0.7  # of the usual correlation
_ERROR_WHEN_LOST = 6.0  # mm
_LEARNING_RATE = 0.1
PLATEAU, FALL = 8.0, 30.0
"""The mm around a target that share its shift in full, and those over which that falls to nothing."""


class Sighting(NamedTuple):
    """The target's shift in LPS mm, whether a slice showed it, and the error in mm that this adds."""

    shift: Array
    seen: bool = False
    error: float = 0.0


class _Template(NamedTuple):
    """A window's weights and its weighted, standardised values, flat; and the offsets to sample a slice at."""

    side: int
    weights: Array
    values: Array
    offsets: Array


class TargetFit:
    def __init__(self, reference: tuple[Array, Grid], basis: Basis, points: Array) -> None:
        self.points, self._reference, self._centre = points, reference, points.mean(axis=0)
        self._motions = np.array([sample(part, basis.grid, points).mean(axis=0) for part in (basis.mean, *basis.modes)])
        reach = float(np.linalg.norm(points - self._centre, axis=1).max()) + _RIM + 2 * _FADE
        self._pixel = float(np.clip(reach / 14, *_PIXEL))
        self._half, self._margin = min(round(reach / self._pixel), 24), round(_FARTHEST / self._pixel)
        self._finer = _cubic_upsampling(2 * self._margin + 1)
        self._steps = self._pixel * (np.arange(len(self._finer)) / _FINER - self._margin)
        self._template = lru_cache(64)(self._make_template)
        self._shift, self._usual = np.zeros(3), dict[Grid, float]()

    def look(self, slices: list[tuple[View, Array]], state: State) -> Sighting:
        """Each slice that shows the target renews the part of its shift that lies in that plane."""
        modelled = self._centre + self._motions[0] + state.weights @ self._motions[1:] + state.drift
        shift, seen, errors = self._shift, False, [0.0]
        for view, voxels in slices:
            plane = view.plane
            height = (plane.origin - modelled) @ plane.axes[:, 2]
            template = self._template(plane, round(height - shift @ plane.axes[:, 2]))
            middle = modelled + height * plane.axes[:, 2]
            if template is None or not plane.contains(middle):
                continue
            correlations = self._correlations(template, sample(voxels, plane, middle + template.offsets))
            found, error, correlation = self._posterior(correlations, shift @ plane.axes[:, :2])
            usual = self._usual.get(plane, 0.0)
            if correlation >= max(_LEAST_SEEN, _LOST * usual):
                shift, seen = shift + plane.axes[:, :2] @ (found - shift @ plane.axes[:, :2]), True
                errors.append(error)
                self._usual[plane] = usual + (_LEARNING_RATE if usual else 1) * (correlation - usual)
            elif correlation < _LOST * usual:
                errors.append(_ERROR_WHEN_LOST)
        return Sighting(shift, seen, max(errors))

    def accept(self, sighting: Sighting) -> None:
        """Expect this shift in the next slice."""
        self._shift = sighting.shift

    def _make_template(self, plane: Grid, height: int) -> _Template | None:
        """For a slice that passes `height` mm beside the target's centre. None if it misses the target."""
        (voxels, volume), axes = self._reference, plane.axes
        places = (self.points - self._centre) @ axes
        if volume.plane_axis is None:
            layers = height + plane.spacing[2] * np.array([-1 / 3, 0, 1 / 3])
        else:
            layers = np.array([height])
        shown = places[np.abs(places[:, 2] - height) <= plane.spacing[2] / 2 + _BESIDE, :2]
        if len(shown) == 0:
            return None
        window, searched = (self._pixel * _square(half) for half in (self._half, self._half + self._margin))
        points = self._centre + window @ axes[:, :2].T
        values = np.mean([sample(voxels, volume, points + layer * axes[:, 2]) for layer in layers], axis=0).ravel()
        apart = np.linalg.norm(window.reshape(-1, 1, 2) - shown, axis=-1).min(axis=1)
        weights = np.exp(-0.5 * (np.maximum(apart - _RIM, 0) / _FADE) ** 2)
        weights /= weights.sum()
        values = values - weights @ values
        values = weights * values / (np.sqrt(weights @ values**2) + 1e-30)
        return _Template(len(window), weights.astype(np.float32), values.astype(np.float32), searched @ axes[:, :2].T)

    def _correlations(self, template: _Template, pixels: Array) -> Array:
        """[shift along j, shift along i], at the finer steps."""
        windows = sliding_window_view(pixels - pixels.mean(), (template.side,) * 2).reshape(-1, template.side**2)
        variances = np.square(windows) @ template.weights - (windows @ template.weights) ** 2
        coarse = windows @ template.values / np.sqrt(np.maximum(variances, 0) + 1e-3 * variances.mean() + 1e-30)
        return np.clip(self._finer @ coarse.reshape(self._finer.shape[1], -1) @ self._finer.T, -1, 1)

    def _posterior(self, correlations: Array, last: Array) -> tuple[Array, float, float]:
        """The mean shift near the likeliest, the RMS distance of all others from it, and the correlation there."""
        steps = self._steps
        evidence = -_SAMPLES / 2 * np.log(1 - correlations**2 / 1.08) * np.where(correlations > 0, 1, _CONTRARY)

        def bell(centre: Array, sigma: float) -> Array:
            along_i, along_j = np.exp(-0.5 * ((steps - centre[:, None]) / sigma) ** 2) / sigma
            return np.outer(along_j, along_i)

        centres = last, np.zeros(2), np.zeros(2)
        prior = sum(share * bell(centre, sigma) for (share, sigma), centre in zip(_PRIOR, centres, strict=True))
        posterior = prior * np.exp(evidence - evidence.max())
        posterior /= posterior.sum()
        row, column = np.unravel_index(np.argmax(posterior), posterior.shape)
        near = posterior * bell(steps[[column, row]], 2.0)
        found = np.array([near.sum(axis=0) @ steps, near.sum(axis=1) @ steps]) / near.sum()
        variance = posterior.sum(axis=0) @ (steps - found[0]) ** 2 + posterior.sum(axis=1) @ (steps - found[1]) ** 2
        return found, float(np.sqrt(variance)), float(abs(correlations[row, column]))


def share_of_shift(points: Array, target: Array) -> Array:
    """How much of a target's shift the tissue at (..., 3) points of the reference takes, from 0 to 1."""
    flat, shares = points.reshape(-1, 3), np.zeros(points.shape[:-1]).ravel()
    near = np.flatnonzero(
        ((flat > target.min(axis=0) - PLATEAU - FALL) & (flat < target.max(axis=0) + PLATEAU + FALL)).all(axis=1)
    )
    if len(near):
        apart = scipy.spatial.KDTree(target).query(flat[near])[0]
        shares[near] = np.clip(1 - (apart - PLATEAU) / FALL, 0, 1)
    return shares.reshape(points.shape[:-1])


def _square(half: int) -> Array:
    """[j, i, 2]: whole steps along i and j, from -half to half."""
    return np.stack(np.meshgrid(*[np.arange(-half, half + 1)] * 2), axis=-1)


def _cubic_upsampling(count: int) -> Array:
    """The matrix that gives `_FINER` values for each step of `count` samples, by Catmull-Rom interpolation."""
    apart = np.abs(np.arange((count - 1) * _FINER + 1)[:, None] / _FINER - np.arange(count))
    matrix = np.where(
        apart < 1,
        (1.5 * apart - 2.5) * apart**2 + 1,
        np.where(apart < 2, ((2.5 - 0.5 * apart) * apart - 4) * apart + 2, 0),
    )
    return matrix / matrix.sum(axis=1, keepdims=True)
