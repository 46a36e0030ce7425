"""How much better synthetic phases are than the sorted ones, where there is no ground truth."""

from dataclasses import dataclass
from itertools import combinations

import numpy as np

from ..core.body import busiest_point
from ..core.grid import Array, Grid
from ..core.images import checked_view
from ..core.kernels.filters import smooth
from ..core.kernels.threads import map_threaded
from ..core.kernels.warping import resample
from ..core.motion import Motion
from ..core.progress import Progress, portion
from ..core.series import Series, frame_view
from ..core.targets import Target, drawn_frame, one_structure
from ..errors import RespMotionError
from ..model.motion_model import moving_nodes
from ..model.pca import Components, principal_components
from ..options import PlaneName, TargetOptions
from ..synthesis.trajectories import Agreement, compare_trajectories, cycle_in_step, track_template
from .measures import correlation

_BLUR = 3.0  # mm, in the plane, so that noise does not count


def artefact_score(series: Series, plane: PlaneName | None = None) -> float:
    """How much the seams between slices stand out.

    A seam's step is the mean difference between its two slices. The score is the RMS share by which steps depart from
    those of the seams beside them, less what all phases have in common.

    Args:
        series: The phases, on one grid.
        plane: The orientation in which the slices were acquired. None takes that of the thickest voxel dimension.

    Returns:
        The score in per cent: a few in clean phases, and more with broken ones. NaN for slices or separate planes.

    Raises:
        RespMotionError: If the plane is unknown, or a phase is blank, not finite or on another grid.
    """
    grid = series.grid
    axis = grid.slice_axis if plane is None else grid.axis_across(plane)
    if grid.plane_axis is not None:
        return np.nan
    sigmas = np.array([0 if other == axis else round(_BLUR / grid.spacing[other], 2) for other in (2, 1, 0)])
    shape = tuple(np.ceil(grid.shape / np.maximum(np.floor(sigmas), 1)).astype(int).tolist())  # a sample each sigma

    def steps(phase: int) -> Array:
        slices = np.moveaxis(smooth(frame_view(series, phase), sigmas, shape), 2 - axis, 0)
        return np.log(np.abs(np.diff(slices, axis=0)).mean(axis=(1, 2), dtype=float) + 1e-12)

    departures = np.diff(list(map_threaded(steps, range(len(series)))), 2, axis=1) / 2
    return float(100 * np.sqrt(np.mean((departures - np.median(departures, axis=0)) ** 2)))


@dataclass(frozen=True, eq=False)
class SynthesisReview:
    """The original and the synthetic phases, side by side. `review_synthesis` makes one.

    Attributes:
        original: The acquired phases.
        synthetic: The synthetic ones.
        components: The principal components of the registered fields, before remodelling.
        scores: The `artefact_score` of the "original" and of the "synthetic" phases, in per cent.
        trajectories: The target's path in the "original", the "synthetic" and any "cine", each as (phases, 3) in LPS
            mm. Empty if no target was given.
        centre: The target's centre in the reference, or else the place that moves most, as (3,) in LPS mm.
        plane: The orientation in which the slices were acquired. None means that of the thickest voxel dimension.
    """

    original: Series
    synthetic: Series
    components: Components
    scores: dict[str, float]
    trajectories: dict[str, Array]
    centre: Array
    plane: PlaneName | None = None

    @property
    def section(self) -> PlaneName:
        """The orientation of a cut across the acquired slices, which shows their seams. Planes show as they lie."""
        grid = self.original.grid
        if grid.plane_axis is not None:
            return grid.plane_name
        across = grid.slice_axis if self.plane is None else grid.axis_across(self.plane)
        return "coronal" if np.argmax(np.abs(grid.axes[:, across])) == 0 else "sagittal"

    @property
    def amplitude_kept(self) -> float:
        """The share of the registered motion's amplitude that the synthetic phases have; NaN if they do not say."""
        return float(self.synthetic.notes.get("amplitude_kept", np.nan))

    def agreements(self) -> dict[str, dict[str, Agreement]]:
        """`compare_trajectories` for each pair of the trajectories, by names such as "original and synthetic"."""
        return {
            f"{a} and {b}": compare_trajectories(self.trajectories[a], self.trajectories[b])
            for a, b in combinations(self.trajectories, 2)
        }


def review_synthesis(
    motion: Motion,
    synthetic: Series,
    *,
    target: Target | None = None,
    drawn_on: int | None = None,
    label: str | None = None,
    cine: Series | None = None,
    plane: PlaneName | None = None,
    progress: Progress | None = None,
) -> SynthesisReview:
    """Compare the acquired phases with synthetic ones.

    Args:
        motion: The registered motion, before remodelling, with its frames.
        synthetic: The synthetic frames, at the same phases.
        target: A point or (n, 3) points in LPS mm, or labels. Its centre is followed in both.
        drawn_on: The frame that the target was drawn on. None means the reference, if you chose that yourself.
        label: The name or value of the label to use, where there are several.
        cine: A cine through the target, with times, in which it is followed too.
        plane: The orientation in which the slices were acquired, as for `artefact_score`.
        progress: Called with the fraction done and a message. Return False to cancel.

    Returns:
        The artefact scores, and any trajectories.

    Raises:
        RespMotionError: If the motion has no frames, or another number than `synthetic`; the target is empty, outside
            the frames, in a blank region or not one label; `drawn_on` is needed; `cine`, `drawn_on` or `label` comes
            without a target; or the cine misses the volumes, has no times or shows no breathing.
        Cancelled: If `progress` returns False.
    """
    series = {"original": motion.frames, "synthetic": synthetic}
    if len(synthetic) != len(motion):
        raise RespMotionError(f"Found {len(synthetic)} synthetic frames for {len(motion)}. Expected one for each.")
    centre = target_centre(motion, target, TargetOptions(drawn_on, label), cine)
    components, trajectories = principal_components(motion.fields, moving_nodes(motion), 8), {}
    if centre is not None:
        for step, (name, each) in enumerate(series.items()):
            trajectories[name] = track_template(
                each, centre, frame=motion.reference_index, progress=portion(progress, step / 3, (step + 1) / 3)
            )
        if cine is not None:
            path = track_template(cine, centre, frame=_most_like(cine, motion), progress=portion(progress, 2 / 3, 1))
            trajectories["cine"] = cycle_in_step(cine.times, path, trajectories["synthetic"])
    else:
        centre = busiest_point(np.ptp(motion.fields[..., 2], axis=0) * moving_nodes(motion), motion.grid)
    scores = {name: artefact_score(each, plane) for name, each in series.items()}
    return SynthesisReview(motion.frames, synthetic, components, scores, trajectories, centre, plane)


def target_centre(motion: Motion, target: Target | None, options: TargetOptions, cine: Series | None) -> Array | None:
    """Where a review's target is in the reference."""
    options.require_target(target)
    if target is None:
        if cine is not None:
            raise RespMotionError("Give a target to follow in the cine, or leave the cine out.")
        return None
    frame = drawn_frame(options.drawn_on, motion.options, motion.reference_index, len(motion))
    centre = one_structure(target, Grid.of(motion.reference), options.label).points.mean(axis=0)
    return centre if frame == motion.reference_index else motion[frame].move_points_back(centre)


def _most_like(cine: Series, motion: Motion) -> int:
    """The frame of a cine that shows the reference's state, and so has the target at its point."""
    shown = resample(checked_view(motion.reference), Grid.of(motion.reference), cine.grid)
    within = Grid.of(motion.reference).contains(cine.grid.points())
    if not within.any():
        raise RespMotionError("The cine does not pass through the volumes. Check that both have their true positions.")
    return int(np.argmax([correlation(cine.voxels(frame)[within], shown[within]) for frame in range(len(cine))]))
