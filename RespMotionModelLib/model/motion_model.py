"""The PCA model of a patient's breathing."""

from __future__ import annotations

from collections.abc import Iterable
from functools import cached_property

import numpy as np
import SimpleITK as sitk
from numpy.typing import ArrayLike

from ..core.body import find_body
from ..core.deformation import Deformation
from ..core.grid import Array, Grid
from ..core.images import checked_view
from ..core.kernels.warping import resample, resample_field
from ..core.motion import Motion
from ..core.progress import Progress, portion, report
from ..core.series import Series, as_series, checked_frame
from ..core.targets import Target, drawn_frame, one_structure
from ..errors import RespMotionError
from ..io.archive import Source, write_archive
from ..options import (
    MOST_MODES,
    Criterion,
    ModelOptions,
    PlaneName,
    PlaneOptions,
    RegisterOptions,
    Rule,
    TrackerOptions,
)
from ..registration.series_fit import register_checked
from ..tracking.basis import Basis
from ..tracking.planes import Plane, choose_plane
from ..tracking.state import State
from ..tracking.tracker import Tracker
from .pca import Components, principal_components
from .surrogate_fit import SurrogateFit

_MOST_BY_DEFAULT = 8
_ENOUGH_VARIANCE = 0.995
_ALWAYS_WORTH_KEEPING = 0.25  # mm RMS
_FEWEST_FRAMES = 3
_LEAST_MOTION = 0.05  # mm RMS


class MotionModel:
    """u = mean + weights @ modes, with the reference image: all that tracking needs.

    Each mode moves the body by 1 mm RMS, so weights are mm. Get a model from `build_model` or `load_model`. An update
    keeps its `options`, `limited` and `chosen_modes`.

    Attributes:
        reference: The image of the reference state.
        reference_index: Which of the frames that is.
        grid: Where the fields' nodes are.
        body: Boolean [k, j, i]: the nodes that count, in the body or in the registered region.
        components: The mean field and every mode that is kept, in use or not.
        mode_count: How many modes are in use.
        options: Those of its registration.
        limited: Whether the registration was limited to `body`.
        chosen_modes: The count of modes that was asked for, or None if it was automatic.
        surrogate: Its link to a breathing trace, if it came from `build_surrogate_model`; else None.
    """

    def __init__(
        self,
        reference: sitk.Image,
        reference_index: int,
        grid: Grid,
        body: Array,
        components: Components,
        modes: int | None,
        options: RegisterOptions,
        *,
        limited: bool,
    ) -> None:
        modes, kept = ModelOptions(modes).modes, len(components.modes)
        if components.total_variance < _LEAST_MOTION**2:
            raise RespMotionError(
                "The frames show no motion, so there is nothing to model. Give frames from all through a breath."
            )
        if modes is not None and modes > kept:
            raise RespMotionError(
                f"Asked for {modes!r} modes, but these {len(components.weights)} frames give 1 to {kept}."
            )
        if (
            components.modes.shape[1:] != (*grid.shape, 3)
            or components.mean.shape[:3] != body.shape
            or components.weights.shape[1] != kept
        ):
            raise RespMotionError("The model's modes, weights and grid do not fit together.")
        self.reference, self.grid, self.body, self.components = reference, grid, body, components
        self.reference_index = checked_frame(reference_index, len(components.weights))
        self.mode_count = modes or good_mode_count(components)
        self.options, self.limited, self.chosen_modes = options, limited, modes
        self.surrogate: SurrogateFit | None = None

    @staticmethod
    def of(motion: Motion, components: Components, body: Array, reference_index: int, modes: int | None) -> MotionModel:
        """Make a model from components that are already known. `build_model` is the usual way.

        Args:
            motion: Gives the reference image, the grid and the registration's options.
            components: The principal components of its fields, or of some of them.
            body: Boolean [k, j, i]: the nodes that `moving_nodes` gave.
            reference_index: The reference's place among the components' frames.
            modes: How many modes to use. None chooses.

        Returns:
            The model.

        Raises:
            RespMotionError: If the components show no motion, have fewer modes than asked for, or do not fit the grid.
        """
        limited = body is motion.region
        return MotionModel(
            motion.reference, reference_index, motion.grid, body, components, modes, motion.options, limited=limited
        )

    def __repr__(self) -> str:
        explained = self.explained_variance.sum()
        return f"<MotionModel of {len(self.weights)} frames: {self.mode_count} modes explain {explained:.1%}>"

    @property
    def variances(self) -> Array:
        """Each mode's variance in mm^2."""
        return self.components.variances[: self.mode_count]

    @property
    def explained_variance(self) -> Array:
        """Each mode's share of all the variance, from 0 to 1."""
        return self.variances / self.components.total_variance

    @property
    def weights(self) -> Array:
        """[frame, mode]: the weights of the frames that the model has learned from, in mm."""
        return self.components.weights[:, : self.mode_count]

    @cached_property
    def basis(self) -> Basis:
        """The mean field and the modes in use, in the form that the tracker fits."""
        mean, modes, _, total = self.components
        leftover = float(np.sqrt(max(total - self.variances.sum(), 0)))
        return Basis(
            self.grid,
            mean,
            modes[: self.mode_count],
            self.weights,
            self.weights[self.reference_index],
            leftover,
            self.body,
        )

    def deformation(self, weights: ArrayLike, drift: ArrayLike | None = None) -> Deformation:
        """The motion that some weights stand for.

        Args:
            weights: One for each mode, in mm. All zeros give the mean state.
            drift: A shift of the whole patient, as (3,) in LPS mm.

        Returns:
            The deformation from the reference to that state.

        Raises:
            RespMotionError: If there is not one finite weight for each mode.
        """
        values = np.asarray(weights, float)
        if values.shape != (self.mode_count,):
            raise RespMotionError(
                f"Expected {self.mode_count} weights, one for each mode, and found shape {values.shape}."
            )
        return self.basis.deformation(State(values, np.broadcast_to(0.0 if drift is None else drift, 3)))

    def tracker(
        self,
        *,
        target: Target | None = None,
        drift: bool = TrackerOptions.drift,
        rule: Rule = TrackerOptions.rule,
        tolerance: float = TrackerOptions.tolerance,
    ) -> Tracker:
        """Start tracking.

        Args:
            target: A point or (n, 3) points in LPS mm, or one label, in the reference. Estimates then speak of it,
                and it is followed on its own wherever a slice shows it.
            drift: Whether to follow shifts of the whole patient. False assumes that the patient lies still.
            rule: What makes an estimate applicable: its "uncertainty", or the NCC rule of King et al. for "paper".
            tolerance: The most uncertainty that is applicable, in mm; only for the rule "uncertainty".

        Returns:
            A new tracker.

        Raises:
            RespMotionError: If the target is empty, outside the reference or of several labels, or an option is out of
                range or does not apply.
        """
        points = None if target is None else self.target_points(target, self.reference_index)
        return Tracker(self.reference, self.basis, points, TrackerOptions(drift, rule, tolerance))

    def target_points(self, target: Target, drawn_on: int | None = None, label: str | int | None = None) -> Array:
        """Bring a target that was drawn on one of the frames to the reference.

        Args:
            target: A point or (n, 3) points in LPS mm, a label image, or masks by name.
            drawn_on: The frame that the target was drawn on. None means the reference, if you chose that yourself.
            label: The name or value of the label to use, where there are several.

        Returns:
            Up to about 200 points of the reference that stand for it, as (n, 3) in LPS mm.

        Raises:
            RespMotionError: If the target is empty or outside the frames, not exactly one label is picked, or
                `drawn_on` is needed or names no frame.
        """
        return self.points_in_reference(one_structure(target, Grid.of(self.reference), label).sample(), drawn_on)

    def points_in_reference(self, points: Array, drawn_on: int | None = None) -> Array:
        """Bring points back from one of the frames that the model has learned from.

        Args:
            points: (n, 3) points in LPS mm.
            drawn_on: Their frame. None means the reference, if you chose that yourself.

        Returns:
            Where that tissue is in the reference, as (n, 3) in LPS mm.

        Raises:
            RespMotionError: If `drawn_on` is needed or names no frame.
        """
        if drawn_frame(drawn_on, self.options, self.reference_index, len(self.weights)) == self.reference_index:
            return points
        return self.frame_deformation(drawn_on).move_points_back(points)

    def frame_deformation(self, frame: int | None = None) -> Deformation:
        """The motion of one of the frames that the model has learned from, by all the modes that it keeps.

        Args:
            frame: Its index. None means the reference, if you chose that yourself.

        Returns:
            The deformation from the reference to it.

        Raises:
            RespMotionError: If `frame` is needed or names no frame.
        """
        frame = drawn_frame(frame, self.options, self.reference_index, len(self.weights))
        (field,) = self.components._replace(weights=self.components.weights[[frame]]).fields()
        return Deformation(field * (frame != self.reference_index), self.grid)

    def best_plane(
        self,
        plane: PlaneName | None = None,
        *,
        criterion: Criterion = PlaneOptions.criterion,
        target: Target | None = None,
    ) -> Plane:
        """Find the best slice for the navigator.

        Args:
            plane: "coronal", "sagittal" or "axial". None takes coronal, or the images' own plane.
            criterion: "information" takes the slice that best pins down the weights, or the target, given what the
                image shows there and, for axial slices, a rehearsal of tracking.
                "motion" is the paper's criterion: the most head-foot motion.
            target: A point or (n, 3) points in LPS mm, or one label, in the reference; only for "information".

        Returns:
            The slice, with every position's score.

        Raises:
            RespMotionError: If a choice is unknown, the model holds only planes of another orientation, or the target
                is empty, outside the reference, of several labels or given with "motion".
        """
        points = None if target is None else self.target_points(target, self.reference_index)
        by_depth = np.argsort(self.weights[:, 0])[(np.linspace(0.3, 1, 5) * (len(self.weights) - 1)).astype(int)]
        frames = [self.frame_deformation(frame) for frame in dict.fromkeys(by_depth.tolist())]
        return choose_plane(self.reference, self.basis, frames, PlaneOptions(plane, criterion), points)

    def updated(
        self, volumes: Series | Iterable[sitk.Image], *, modes: int | None = None, progress: Progress | None = None
    ) -> MotionModel:
        """Learn from more volumes. Only they are registered, as the first ones were.

        Args:
            volumes: The new frames, on any grids in the reference's frame of reference.
            modes: How many modes to use. None keeps a count that was chosen, and otherwise chooses anew.
            progress: Called with the fraction done and a message. Return False to cancel.

        Returns:
            A new model, of the old frames followed by the new.

        Raises:
            RespMotionError: If a volume is blank, not finite, not in mm, overlaps the reference too little, or is not
                of this patient in this place; or `modes` is out of range or more than the frames give; or a trace
                drives the model.
            Cancelled: If `progress` returns False.
        """
        if self.surrogate is not None:
            raise RespMotionError(
                "A trace drives this model, and the new volumes have none. Build it again from all volumes and their "
                "trace."
            )
        modes = ModelOptions(modes).modes or self.chosen_modes
        region = (self.body.astype(np.float32), self.grid) if self.limited else None
        fields, nodes, *_ = register_checked(
            self.reference, as_series(volumes), self.options, region=region, progress=portion(progress, 0, 0.9)
        )
        if not nodes.matches(self.grid):  # as for another tool's fields, or frames of another extent
            fields = np.array([resample_field(field, nodes, self.grid) for field in fields])
        components = principal_components(np.concatenate([self.components.fields(), fields]), self.body, MOST_MODES)
        report(progress, 1, "Building the model")
        return MotionModel(
            self.reference,
            self.reference_index,
            self.grid,
            self.body,
            components,
            modes,
            self.options,
            limited=self.limited,
        )

    def save(self, path: Source) -> None:
        """Write the model as one file, whole or not at all.

        Args:
            path: The file, usually ending in `.npz`, or an open binary file.

        Raises:
            RespMotionError: If the file cannot be written.
        """
        from .storage import pack_model  # which imports this module

        write_archive(path, "model", pack_model(self))


def build_model(motion: Motion, modes: int | None = None, *, progress: Progress | None = None) -> MotionModel:
    """Build the PCA model of a motion (King et al., 2012, section 2.3).

    Args:
        motion: The motion of frames from all through a breath; best with 20 or more.
        modes: How many modes to use. None takes those that explain 99.5% of the variance, and any other of 0.25 mm or
            more; 8 at most.
        progress: Called with the fraction done and a message. Return False to cancel.

    Returns:
        The model.

    Raises:
        RespMotionError: If `motion` is not a `Motion`, has fewer than 3 frames or shows no motion, or `modes` is out of
            range or more than the frames give.
        Cancelled: If `progress` returns False.
    """
    if not isinstance(motion, Motion):
        raise RespMotionError(f"Expected a Motion, found {type(motion).__name__}. Call register first.")
    if len(motion) < _FEWEST_FRAMES:
        raise RespMotionError(
            f"Found {len(motion)} frames. A model needs at least {_FEWEST_FRAMES}, and is better with 20 or more."
        )
    report(progress, 0, "Building the model")
    body = moving_nodes(motion)
    components = principal_components(motion.fields, body, MOST_MODES)
    report(progress, 1, "Building the model")
    return MotionModel.of(motion, components, body, motion.reference_index, modes)


def moving_nodes(motion: Motion) -> Array:
    """The nodes whose motion is known: those in the registered region, or else in the body."""
    if motion.region is not None and motion.region.any():
        return motion.region
    return body_nodes(motion.reference, motion.grid)


def body_nodes(reference: sitk.Image, nodes: Grid) -> Array:
    return resample(*find_body(checked_view(reference), Grid.of(reference)), nodes) > 0.25


def good_mode_count(components: Components) -> int:
    variances = components.variances
    enough = 1 + int(np.sum(np.cumsum(variances) < _ENOUGH_VARIANCE * components.total_variance))
    return min(max(enough, int(np.sum(variances >= _ALWAYS_WORTH_KEEPING**2))), _MOST_BY_DEFAULT, len(variances))
