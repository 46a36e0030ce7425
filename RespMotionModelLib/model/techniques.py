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

TECHNIQUES = get_args(TechniqueName)

PRECURSOR_LAG = 2
"""Frames between a surrogate value and its precursor, as in the paper."""

_FEWEST_FRAMES = 6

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
            RespMotionError: If the slice or the three values that it needs are missing, or `Tracker.update` refuses the
                slice.
        """


class _ByImage(Technique):
    def __init__(self, reference: sitk.Image, basis: Basis) -> None:
        self._tracker = Tracker(reference, basis)

    def estimate(self, image: sitk.Image | None = None, surrogate: ArrayLike | None = None) -> Deformation:  # noqa: ARG002
        if image is None:
            raise RespMotionError("This technique is driven by the image. Give a slice as image=.")
        return self._tracker.update(image).deformation


class _BySurrogate(Technique):
    def __init__(self, basis: Basis, to_weights: Callable[[Array], Array]) -> None:
        self._basis, self._to_weights = basis, to_weights

    def estimate(self, image: sitk.Image | None = None, surrogate: ArrayLike | None = None) -> Deformation:  # noqa: ARG002
        values = np.ravel(np.asarray([] if surrogate is None else surrogate, float))
        if len(values) <= PRECURSOR_LAG:
            raise RespMotionError(
                "This technique is driven by the surrogate. Give its last three values as surrogate=."
            )
        return self._basis.deformation(State(self._to_weights(values)))


class Training:
    """A motion and its surrogate, from which techniques can be formed on any subset of the frames."""

    def __init__(self, motion: Motion, surrogate: Surrogate = None, progress: Progress | None = None) -> None:
        if len(motion) < _FEWEST_FRAMES:
            raise RespMotionError(f"Found {len(motion)} frames. The techniques need at least {_FEWEST_FRAMES}.")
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

    def technique(self, name: str, frames: Sequence[int], modes: int | None = None) -> Technique:
        """A technique that has learned from these frames alone."""
        require_choice("technique", name, TECHNIQUES)
        if name == "pca-image":
            return _ByImage(self.motion.reference, self.model(frames, modes).basis)
        if name == "pca-surrogate":
            return self._pca_by_surrogate(np.array([frame for frame in frames if frame >= PRECURSOR_LAG]))
        return self._average_cycle(np.array(frames), by_image=name == "cycle-image")

    def _average_cycle(self, frames: Array, *, by_image: bool) -> Technique:
        """u = a + b g + c g (1 - g), with g from 0 to 1 and one c for each direction: the two meet at the extremes."""
        low, span = self.signal[frames].min(), np.ptp(self.signal[frames])

        def terms(values: Array, inhaling: Array) -> Array:
            depth = (values - low) / span
            return np.stack([depth, depth * (1 - depth) * inhaling, depth * (1 - depth) * ~inhaling], axis=-1)

        rises = np.diff(self.signal)
        inputs = terms(self.signal[frames], np.r_[rises[0], rises][frames] > 0)
        centre = inputs.mean(axis=0)
        basis, scale = self._basis(frames, inputs - centre, np.linalg.pinv(inputs - centre))
        if not by_image:
            return _BySurrogate(basis, lambda values: (terms(values[-1], values[-1] > values[-2]) - centre) * scale)
        depths = low + span * np.linspace(-0.2, 1.4, 1000)
        path = np.vstack([terms(depths, np.array(inhaling)) for inhaling in (False, True)])
        return _ByImage(self.motion.reference, replace(basis, path=(path - centre) * scale))

    def _pca_by_surrogate(self, frames: Array) -> Technique:
        """One PCA of fields and surrogates together. Of its two leading modes, u = mean + Eu inv(Es) (s - mean s)."""
        inputs = np.c_[self.signal[frames], self.signal[frames - PRECURSOR_LAG]]
        centre, fields = inputs.mean(axis=0), self._space.coordinates[frames]
        fields, inputs = fields - fields.mean(axis=0), inputs - centre
        balance = np.linalg.norm(fields) / np.linalg.norm(inputs[:, 0])  # so that the surrogate's unit does not matter
        leading = np.linalg.svd(np.c_[fields, balance * inputs], full_matrices=False)[0][:, :2]
        basis, scale = self._basis(frames, inputs, np.linalg.pinv(leading.T @ inputs) @ leading.T)
        return _BySurrogate(basis, lambda values: (values[[-1, -1 - PRECURSOR_LAG]] - centre) * scale)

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
    return Training(motion, surrogate, progress).technique(name, range(len(motion)), modes)
