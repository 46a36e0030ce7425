"""The four ways to form and apply a model that King et al. (2012, section 3.1) compare, behind one interface."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property
from typing import get_args

import numpy as np
import SimpleITK as sitk
from numpy.typing import ArrayLike

from ..breathing.navigator import diaphragm_navigator
from ..breathing.trace import Trace
from ..core.deformation import Deformation
from ..core.grid import Array
from ..core.motion import Motion
from ..core.progress import Progress
from ..errors import RespMotionError, require_choice
from ..options import MOST_MODES, TechniqueName
from ..tracking.basis import Basis
from ..tracking.state import State
from ..tracking.tracker import Tracker
from .motion_model import MotionModel, moving_nodes
from .pca import FieldSpace
from .surrogate_maps import REACH, Readings, fit_map, reach_of

TECHNIQUES = get_args(TechniqueName)

PRECURSOR_LAG = 2
"""Frames between a surrogate value and its precursor, as in the paper."""

FEWEST_FRAMES = 6
_LONG_HISTORY = 20  # values, which cover a few breaths
_LEAST_OVERLAP = 0.4  # of two ranges, as a share of their union

Surrogate = Trace | ArrayLike | None
"""A trace on the frames' clock, one value for each frame, or None for the 1-D navigator. It rises on breathing in."""


class Technique(ABC):
    """A model with what drives it. Get one from `build_technique`."""

    @abstractmethod
    def estimate(self, image: sitk.Image | None = None, surrogate: ArrayLike | None = None) -> Deformation:
        """Estimate the motion now. Each technique uses one of the two arguments, and ignores the other.

        Args:
            image: A slice, for a technique that is driven by the image.
            surrogate: The surrogate's values so far, a frame apart and in the unit that the technique learned from. The
                last three are used.

        Returns:
            The deformation from the reference to now.

        Raises:
            RespMotionError: If the slice or the three values that it needs are missing; `Tracker.update` refuses the
                slice; those values lie over half the learned range beyond it; or 20 or more values span another range.
        """


class _ByImage(Technique):
    def __init__(self, reference: sitk.Image, basis: Basis) -> None:
        self._tracker = Tracker(reference, basis)

    def estimate(self, image: sitk.Image | None = None, surrogate: ArrayLike | None = None) -> Deformation:  # noqa: ARG002
        if image is None:
            raise RespMotionError("This technique is driven by the image. Give a slice as image=.")
        return self._tracker.update(image).deformation


class _BySurrogate(Technique):
    """The values at `used` are checked beside `learned`. `validate` gives none, since it measures the error."""

    def __init__(
        self, basis: Basis, to_weights: Callable[[Readings], Array], used: list[int], learned: Array | None
    ) -> None:
        self._used = used
        self._basis, self._to_weights, self._learned = basis, to_weights, learned

    def estimate(self, image: sitk.Image | None = None, surrogate: ArrayLike | None = None) -> Deformation:  # noqa: ARG002
        values = np.ravel(np.asarray([] if surrogate is None else surrogate, float))
        if len(values) <= PRECURSOR_LAG or not np.isfinite(values[-1 - PRECURSOR_LAG :]).all():
            raise RespMotionError(
                "This technique is driven by the surrogate. Give its last three values, all finite, as surrogate=."
            )
        if self._learned is not None:
            _require_like(values[self._used], values[np.isfinite(values)], self._learned)
        now = _readings(values[-1 - PRECURSOR_LAG :]).at(np.array(-1))
        return self._basis.deformation(State(self._to_weights(now)))


def _readings(values: Array) -> Readings:
    """From values a frame apart. The first frames have no precursor, so theirs are not to be used."""
    rises = np.diff(values)
    return Readings(values, np.roll(values, PRECURSOR_LAG), 1.0 * (np.r_[rises[0], rises] > 0))


def _require_like(shown: Array, values: Array, learned: Array) -> None:
    """The values in use must lie near those learned, and a long history must span about the same range."""
    low, high = reach_of(learned)
    is_like = low <= shown.min() and shown.max() <= high
    if is_like and len(values) >= _LONG_HISTORY and not np.isin(values, learned).all():
        shown, ends = values, np.array([np.percentile(each, [5, 95]) for each in (values, learned)])
        is_like = ends[:, 1].min() - ends[:, 0].max() >= _LEAST_OVERLAP * np.ptp(ends)
    if not is_like:
        raise RespMotionError(
            f"Found surrogate values from {shown.min():.3g} to {shown.max():.3g}, and the technique has learned from "
            f"{learned.min():.3g} to {learned.max():.3g}. Give them in that unit, or use build_surrogate_model and "
            "track, which calibrate a trace and have an alarm."
        )


class Training:
    """A motion and its surrogate, from which techniques can be formed on any subset of the frames."""

    def __init__(self, motion: Motion, surrogate: Surrogate = None, progress: Progress | None = None) -> None:
        if len(motion) < FEWEST_FRAMES:
            raise RespMotionError(f"Found {len(motion)} frames. The techniques need at least {FEWEST_FRAMES}.")
        self.motion, self._surrogate, self._progress = motion, surrogate, progress
        self.body = moving_nodes(motion)
        self._space = FieldSpace(motion.fields, self.body)

    @cached_property
    def signal(self) -> Array:
        """The surrogate's value at each frame."""
        motion, surrogate = self.motion, self._surrogate
        if surrogate is None:
            surrogate = diaphragm_navigator(motion.frames, progress=self._progress).depth
        values = (
            surrogate.at(motion.times, motion.start) if isinstance(surrogate, Trace) else np.asarray(surrogate, float)
        )
        if values.shape != (len(motion),) or not np.isfinite(values).all() or np.ptp(values) == 0:
            raise RespMotionError(
                f"Expected a surrogate with {len(motion)} finite values that vary, one for each frame."
            )
        return values

    def model(self, frames: Sequence[int], modes: int | None = None) -> MotionModel:
        """The PCA model of these frames, which must include the reference."""
        motion, components = self.motion, self._space.components(MOST_MODES, frames)
        return MotionModel.of(motion, components, self.body, frames.index(motion.reference_index), modes)

    def technique(
        self, name: str, frames: Sequence[int], modes: int | None = None, *, checked: bool = False
    ) -> Technique:
        """A technique that has learned from these frames alone. If `checked`, it refuses unlike surrogate values."""
        require_choice("technique", name, TECHNIQUES)
        if name == "pca-image":
            return _ByImage(self.motion.reference, self.model(frames, modes).basis)
        used = np.array([frame for frame in frames if name != "pca-surrogate" or frame >= PRECURSOR_LAG])
        readings = _readings(self.signal).at(used)
        fitted, mixes = fit_map(name, readings, self._space.coordinates[used])
        basis, scale = self._basis(used, fitted.terms(readings), mixes)
        if name != "cycle-image":
            in_use = [-1] if fitted.is_cycle else [-1, -1 - PRECURSOR_LAG]
            return _BySurrogate(basis, lambda now: fitted.terms(now) * scale, in_use, self.signal if checked else None)
        depths = fitted.low + fitted.span * np.linspace(*REACH, 1000)
        path = np.vstack([fitted.terms(Readings(depths, depths, np.array(inhaling))) for inhaling in (0, 1)])
        return _ByImage(self.motion.reference, replace(basis, path=path * scale))

    def _basis(self, frames: Array, inputs: Array, mixes: Array) -> tuple[Basis, Array]:
        """The basis whose modes are these mixes of the fields, and the mm of weight for a unit of each input."""
        scale = np.maximum(np.linalg.norm(mixes @ self._space.coordinates[frames], axis=1), 1e-9)
        mean, modes = self._space.mixed(frames, mixes / scale[:, None])
        weights = inputs * scale
        return Basis(self.motion.grid, mean, modes, weights, weights[np.argmin(inputs[:, 0])], 0.0, self.body), scale


def build_technique(
    motion: Motion,
    name: TechniqueName,
    *,
    surrogate: Surrogate = None,
    modes: int | None = None,
    progress: Progress | None = None,
) -> Technique:
    """Build an average cycle or a PCA model, driven by a surrogate or by a slice (King et al., 2012, section 3.1).

    Args:
        motion: The motion of the frames to learn from, in the order of acquisition.
        name: "cycle-surrogate", "cycle-image", "pca-surrogate" or "pca-image".
        surrogate: A trace on the frames' clock, one value for each frame, or None for the 1-D navigator. It rises on
            breathing in, in any unit. "pca-image" does not use it.
        modes: How many modes "pca-image" uses. None chooses. The others do not use it.
        progress: Called with the fraction done and a message. Return False to cancel.

    Returns:
        The technique, whose `estimate` gives the motion.

    Raises:
        RespMotionError: If the name is unknown; there are fewer than 6 frames; the surrogate does not give a finite
            value for each, or never varies; the navigator is needed and the motion has no frames; or `modes` is more
            than the frames give.
        Cancelled: If `progress` returns False.
    """
    return Training(motion, surrogate, progress).technique(name, range(len(motion)), modes, checked=True)
