"""Remodelling the fields of one breath, so that they keep its motion and lose its artefacts."""

import numpy as np

from ..core.grid import Array, Grid
from ..core.images import thinned
from ..core.motion import Motion
from ..core.progress import Progress, report
from ..errors import RespMotionError
from ..model.motion_model import moving_nodes
from ..options import Method, PlaneName, RemodelOptions
from .polynomial import polynomial_fields
from .slabs import robust_fields

_LEAST_IN_ONE_CYCLE = 0.55  # of the main mode's power: a sharp breath, sin^8, has 0.79, and one and a half have 0.4
_OPEN_END = (0.5, 2.0)  # of the range, and of the largest step: a longer step back to the first frame is a jump
_MAIN_MODE = 0.4  # of the variance; where no mode has so much, the fields show no breathing to judge


def remodel(
    motion: Motion,
    method: Method = RemodelOptions.method,
    *,
    plane: PlaneName | None = None,
    modes: int = RemodelOptions.modes,
    harmonics: int | None = None,
    degree: int = RemodelOptions.degree,
    spatial_degree: int = RemodelOptions.spatial_degree,
    temporal_weight: float = RemodelOptions.temporal_weight,
    progress: Progress | None = None,
) -> Motion:
    """Make a clean motion from that of sorted phases, which has their artefacts.

    Args:
        motion: The motion of the evenly spaced phases of one whole breath, in order.
        method: "slabs" mends slabs of a wrong depth, phase or baseline, and missing ones. "polynomial" is the published
            method.
        plane: The orientation in which the slices were acquired. None takes that of the thickest voxel dimension.
        modes: How many principal modes to keep, in either method.
        harmonics: For "slabs", how many harmonics of the cycle to keep. None chooses by the artefacts.
        degree: For "polynomial", the degree of the fit over the phases.
        spatial_degree: For "polynomial", the degree of the fit along image lines.
        temporal_weight: For "polynomial", the share of the fit over the phases; that along lines has the rest.
        progress: Called with the fraction done and a message. Return False to cancel.

    Returns:
        The clean motion. Its `notes` give the "amplitude_kept", as a share, and whether the frames were at hand to be
        searched for wrong slices: "slices_checked".

    Raises:
        RespMotionError: If `motion` is not a `Motion` of one whole breath, has too few phases for the harmonics or the
            degree, or an option is out of range or belongs to the other method.
        Cancelled: If `progress` returns False.
    """
    options = RemodelOptions(method, plane, modes, harmonics, degree, spatial_degree, temporal_weight)
    if not isinstance(motion, Motion):
        raise RespMotionError(f"Expected a Motion, found {type(motion).__name__}. Call register first.")
    report(progress, 0, "Remodelling")
    image, body = Grid.of(motion.reference), moving_nodes(motion)
    _require_one_breath(_paths(motion.fields, body))
    normal = image.axes[:, image.slice_axis if plane is None else image.axis_across(plane)]
    if method == "polynomial":
        fields = polynomial_fields(motion.fields, int(motion.grid.axis_along(normal) == 0), options)
    else:
        fields = robust_fields(motion, body, normal, options, progress)
    report(progress, 1, "Remodelling")
    after, before = (
        np.linalg.norm(np.ptp(_paths(each, body), axis=0), axis=-1).sum() for each in (fields, motion.fields)
    )
    kept = motion.notes.get("amplitude_kept", 1.0) * (float(after / before) if before else 1.0)
    return motion.with_fields(
        fields, amplitude_kept=kept, slices_checked=method == "slabs" and motion.series is not None
    )


def _paths(fields: Array, body: Array) -> Array:
    """[frame, node, 3] for a sample of the body's nodes."""
    return fields.reshape(len(fields), -1, 3)[:, thinned(np.flatnonzero(body), 5000)]


def _require_one_breath(paths: Array) -> None:
    """Over one whole breath, the main mode has most of its power in the first harmonic, and ends where it began."""
    rows = (paths - paths.mean(axis=0)).reshape(len(paths), -1).astype(float)
    variances, courses = np.linalg.eigh(rows @ rows.T)
    if variances[-1] <= _MAIN_MODE * variances.sum():
        return
    powers = np.abs(np.fft.rfft(courses[:, -1])[1:]) ** 2
    *steps, closing = np.abs(np.diff(courses[:, -1], append=courses[0, -1]))
    jumps = closing > max(_OPEN_END[0] * np.ptp(courses[:, -1]), _OPEN_END[1] * max(steps))
    if jumps or powers[0] < _LEAST_IN_ONE_CYCLE * powers.sum():
        found = f"about {powers.argmax() + 1} breaths" if powers.argmax() else "more or less than one breath"
        raise RespMotionError(
            f"The {len(paths)} frames span {found}, which remodelling would flatten. Expected the phases of one whole "
            "breath, in order: sort the slices first, or use only the frames of one breath (--frames START:STOP)."
        )
