"""The target's own shift against its surroundings, wherever a slice shows it.

A template of the reference around the target is correlated with the slice, at shifts s from where the model puts it.
With the correlation r(s), the likelihood is (1 - r^2 / 1.08)^(-N/2). The prior is a mixture: the shift is as it was, or
none, or anything. That last part is less where the reference itself has a look-alike, such as the next vessel. Where
the target is too faint, a wider template of its surroundings stands in.
"""

from collections import defaultdict
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

import numpy as np
import scipy

from ..core.grid import Array, Grid
from ..core.kernels.warping import sample
from .basis import Basis
from .state import State
from .view import View

_FARTHEST = 15.0  # mm of shift that are searched
_PIXEL = (1.5, 3.0)  # mm, for a small and for a large target
_RIMS, _FADE = (5.0, 11.0), 4.0  # mm around the target that count in full, and the sigma by which the rest fades
_BESIDE = 3.0  # mm beyond the slice's thickness at which a target still shows
_FINER = 3  # shifts for each pixel
_SAMPLES = 32.0  # N: how many independent pixels a template is worth
_CONTRARY = 0.4  # of the log-likelihood, where the contrast is reversed
_PRIOR = ((0.3, 1.0), (0.67, 0.7), (0.03, 7.0))  # share, and SD in mm: about the last shift, about none, and broad
_LOOK_ALIKE = 0.5  # of the log-likelihood that the reference itself has at a shift
_DOUBTFUL = (0.4, 0.6)
"""Shares of the mismatch that a shift leaves, over which its own length comes to count as error. A poor match may be
to something else, such as a vessel that is bright in the slices alone."""
_LEAST_SEEN = 0.72  # correlation
_AN_EDGE = (8.0, 0.95)  # mm along it, and the correlation with itself that it keeps so far away
_LOST = 0.7  # of the usual correlation
_ERROR_WHEN_LOST = 6.0  # mm
_STEADY = (12, 0.8)  # sightings in a row, and their correlation, after which a target is missed at once
_LONGEST_ABSENCE = 4.0  # seconds, for one that comes and goes as vessels do
_LEARNING_RATE = 0.1
_PLATEAU, _FALL = 12.0, 30.0
"""The mm around a target that share its shift in full, and those over which that falls to nothing."""


class Sighting(NamedTuple):
    """The target's shift in LPS mm, whether a slice showed it, and the error in mm that this adds."""

    shift: Array
    seen: bool = False
    error: float = 0.0


class _Template(NamedTuple):
    """The conjugate spectra of a window's weighted, standardised values and, twice, of its weights; the prior of an
    arbitrary shift; and whether it has a place of its own, as a plain edge does not."""

    spectra: Array
    anywhere: Array = np.zeros(0)
    is_distinct: bool = False


@dataclass
class _History:
    """How well the slices of one plane have shown the target."""

    usual: float = 0.0
    sightings: int = 0
    flickers: bool = False
    missed_since: float | None = None

    def note(self, correlation: float, now: float) -> tuple[bool, bool]:
        """Whether this correlation is a sighting, and whether the target counts as lost."""
        if correlation >= max(_LEAST_SEEN, _LOST * self.usual):
            self.usual += (_LEARNING_RATE if self.sightings else 1) * (correlation - self.usual)
            self.sightings, self.flickers = self.sightings + 1, self.flickers or self.missed_since is not None
            self.missed_since = None
            return True, False
        self.missed_since = now if self.missed_since is None else self.missed_since
        overdue = now - self.missed_since > _LONGEST_ABSENCE or (self.sightings >= _STEADY[0] and not self.flickers)
        return False, overdue and self.usual >= _STEADY[1] and correlation < _LOST * self.usual


class TargetFit:
    def __init__(self, reference: tuple[Array, Grid], basis: Basis, points: Array) -> None:
        self.points, self._reference, self._centre = points, reference, points.mean(axis=0)
        self._motions = np.array([sample(part, basis.grid, points).mean(axis=0) for part in (basis.mean, *basis.modes)])
        self.gain = float(np.clip(np.sqrt(np.linalg.norm(self._motions[1])), 1, 1.5))
        """By how much the model errs more at the target than over the body, since it moves more."""
        reach = float(np.linalg.norm(points - self._centre, axis=1).max()) + _RIMS[1] + 1.5 * _FADE
        pixel = float(np.clip(reach / 14, *_PIXEL))
        half, margin = min(round(reach / pixel), 24), round(_FARTHEST / pixel)
        self._window, self._searched = pixel * _square(half), pixel * _square(half + margin)
        self._padded = (len(self._searched) // 8 * 8 + 8,) * 2  # lengths with small factors are quick to transform
        self._finer = _cubic_upsampling(2 * margin + 1)
        self._steps = pixel * (np.arange(len(self._finer)) / _FINER - margin)
        self._templates = lru_cache(64)(self._make_templates)
        self._shift, self._histories = np.zeros(3), defaultdict[Grid, _History](_History)

    def look(self, slices: list[tuple[View, Array]], state: State, now: float) -> Sighting:
        """Each slice that shows the target renews the part of its shift that lies in that plane."""
        modelled = self._centre + self._motions[0] + state.weights @ self._motions[1:] + state.drift
        shift, seen, errors = self._shift, False, [0.0]
        for view, voxels in slices:
            plane, within, normal = view.plane, view.plane.axes[:, :2], view.plane.axes[:, 2]
            height = (plane.origin - modelled) @ normal
            templates, middle = self._templates(plane, round(height - shift @ normal)), modelled + height * normal
            if not templates or not plane.contains(middle):
                continue
            spectra = self._spectra(sample(voxels, plane, middle + self._searched @ within.T))
            found, error, correlation = self._posterior(templates[0], spectra, shift @ within)
            sighted, lost = self._histories[plane].note(correlation, now)
            if not sighted:
                found, error, correlation = self._posterior(templates[1], spectra, shift @ within)
            if correlation >= _LEAST_SEEN:
                shift = shift + within @ (found - shift @ within)
                errors.append(error)
            seen |= sighted and templates[0].is_distinct
            grazed = abs(height - shift @ normal) > max(plane.spacing[2], np.ptp(self.points @ normal) / 2) / 2
            errors.append(_ERROR_WHEN_LOST * (lost and not grazed))  # at the slice's edge it may just be passing out
        self._shift = shift
        return Sighting(shift, seen, max(errors))

    def _make_templates(self, plane: Grid, height: int) -> list[_Template]:
        """The narrow and the wide one, for a slice `height` mm beside the target's centre; none if it misses it."""
        (voxels, volume), axes = self._reference, plane.axes
        places = (self.points - self._centre) @ axes
        shown = places[np.abs(places[:, 2] - height) <= plane.spacing[2] / 2 + _BESIDE, :2]
        if len(shown) == 0:
            return []
        layers = height + plane.spacing[2] * np.array([-1 / 3, 0, 1 / 3] if volume.plane_axis is None else [0])
        points = self._centre + self._searched @ axes[:, :2].T
        pixels = np.mean([sample(voxels, volume, points + layer * axes[:, 2]) for layer in layers], axis=0)
        margin = (len(pixels) - len(self._window)) // 2
        spectra, window = self._spectra(pixels), pixels[margin:-margin, margin:-margin]
        apart, templates = np.linalg.norm(self._window[:, :, None] - shown, axis=-1).min(axis=-1), []
        for rim in _RIMS:
            weights = np.exp(-0.5 * (np.maximum(apart - rim, 0) / _FADE) ** 2)
            weights /= weights.sum()
            values = window - window[0, 0]  # so that a flat window is exactly 0
            values = values - np.sum(weights * values)
            values *= weights / (np.sqrt(np.sum(weights * values**2)) + 1e-30)
            template = _Template(np.fft.rfft2([values, weights, weights], self._padded).conj())
            alike = self._correlations(template, spectra)
            anywhere = self._bell(np.zeros(2), _PRIOR[2][1]) * np.exp(-_LOOK_ALIKE * _evidence(alike))
            beside = alike[np.hypot(self._steps, self._steps[:, None]) >= _AN_EDGE[0]]
            templates.append(template._replace(anywhere=anywhere, is_distinct=bool(beside.max() < _AN_EDGE[1])))
        return templates

    def _spectra(self, pixels: Array) -> Array:
        """Those of the searched pixels, twice, and of their squares."""
        centred = pixels.astype(float) - pixels[0, 0]
        return np.fft.rfft2([centred, centred**2], self._padded)[[0, 0, 1]]

    def _correlations(self, template: _Template, spectra: Array) -> Array:
        """[shift along j, shift along i], at the finer steps."""
        count = self._finer.shape[1]
        products, means, squares = np.fft.irfft(np.fft.ifft(spectra * template.spectra, axis=1)[:, :count])[..., :count]
        variances = np.maximum(squares - means**2, 0)
        coarse = products / np.sqrt(variances + 1e-3 * variances.mean() + 1e-30)
        return np.clip(self._finer @ coarse @ self._finer.T, -1, 1)

    def _bell(self, centre: Array, sigma: float) -> Array:
        along_i, along_j = np.exp(-0.5 * ((self._steps - centre[:, None]) / sigma) ** 2) / sigma
        return np.outer(along_j, along_i)

    def _posterior(self, template: _Template, spectra: Array, last: Array) -> tuple[Array, float, float]:
        """The mean shift near the likeliest, the RMS distance of all others from it, and the correlation there."""
        steps, correlations = self._steps, self._correlations(template, spectra)
        parts = self._bell(last, _PRIOR[0][1]), self._bell(np.zeros(2), _PRIOR[1][1]), template.anywhere
        evidence = _evidence(correlations)
        posterior = sum(share * part for (share, _), part in zip(_PRIOR, parts, strict=True)) * np.exp(evidence)
        posterior /= posterior.sum()
        row, column = np.unravel_index(np.argmax(posterior), posterior.shape)
        near = posterior * self._bell(steps[[column, row]], 2.0)
        found = np.array([near.sum(axis=0) @ steps, near.sum(axis=1) @ steps]) / near.sum()
        variance = posterior.sum(axis=0) @ (steps - found[0]) ** 2 + posterior.sum(axis=1) @ (steps - found[1]) ** 2
        there, modelled = abs(correlations[row, column]), abs(correlations[len(steps) // 2, len(steps) // 2])
        doubt = np.interp((1 - there**2) / (1 - modelled**2 + 1e-9), _DOUBTFUL, (0, 1))
        return found, float(np.sqrt(variance + doubt**2 * found @ found)), float(there)


def _evidence(correlations: Array) -> Array:
    """The log-likelihood."""
    return -_SAMPLES / 2 * np.log(1 - correlations**2 / 1.08) * np.where(correlations > 0, 1, _CONTRARY)


def share_of_shift(points: Array, target: Array, radius: float = 0.0) -> Array:
    """How much of a target's shift the tissue at (..., 3) points of the reference takes, from 0 to 1.

    The target is all that lies within `radius` mm of its (n, 3) points.
    """
    flat, shares, reach = points.reshape(-1, 3), np.zeros(points.shape[:-1]).ravel(), radius + _PLATEAU + _FALL
    near = np.flatnonzero(((flat > target.min(axis=0) - reach) & (flat < target.max(axis=0) + reach)).all(axis=1))
    if len(near):
        apart = scipy.spatial.KDTree(target).query(flat[near])[0]
        shares[near] = np.clip((reach - apart) / _FALL, 0, 1)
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
