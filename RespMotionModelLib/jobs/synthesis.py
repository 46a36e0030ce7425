"""From the motion of sorted phases to clean synthetic ones, with a review."""

from dataclasses import dataclass
from typing import Any

import SimpleITK as sitk

from ..core.motion import Motion
from ..core.progress import Progress, portion
from ..core.series import Series
from ..core.targets import Target
from ..options import ArtefactOptions, RemodelOptions
from ..synthesis.remodel import remodel
from ..synthesis.synthesize import synthesize
from ..validation.artefacts import SynthesisReview, review_synthesis, target_centre


@dataclass(frozen=True, eq=False)
class Synthesis:
    """The result of `remove_artefacts`.

    Attributes:
        phases: The synthetic phases.
        motion: The remodelled motion that moves them.
        review: Their comparison with the acquired phases, with the amplitude kept.
    """

    phases: Series
    motion: Motion
    review: SynthesisReview


def remove_artefacts(
    motion: Motion,
    *,
    image: sitk.Image | None = None,
    target: Target | None = None,
    cine: Series | None = None,
    progress: Progress | None = None,
    **options: Any,
) -> Synthesis:
    """Make clean phases from sorted ones: `remodel`, `synthesize` and `review_synthesis` in one.

    The review compares like with like, so it is always of the acquired anatomy at the acquired phases.

    Args:
        motion: The registered phases of one breath, with their frames.
        image: Another scan of the reference state, to be moved in place of the phases' own anatomy.
        target: A point or (n, 3) points in LPS mm, or labels, whose centre the review follows.
        cine: A cine through the target, with times, for the review to compare with.
        progress: Called with the fraction done and a message. Return False to cancel.
        **options: `method`, `plane`, `modes`, `harmonics`, `degree`, `spatial_degree` and `temporal_weight`, as for
            `remodel`; `phases`, as a count, and `jacobian`, as for `synthesize`; and `drawn_on` and `label`, as for
            `review_synthesis`.

    Returns:
        The synthetic phases, their motion and their review.

    Raises:
        RespMotionError: If the motion has no frames, they are not one whole breath, or one of the three steps refuses
            its input.
        Cancelled: If `progress` returns False.
    """
    chosen = ArtefactOptions(**options)
    centre, _ = target_centre(motion, target, chosen, cine), motion.frames  # so that what is missing is said at once
    remodelling = {each.name: getattr(chosen, each.name) for each in RemodelOptions.declared()}
    smooth = remodel(motion, progress=portion(progress, 0, 0.25), **remodelling)
    phases = synthetic = synthesize(smooth, jacobian=chosen.jacobian, progress=portion(progress, 0.25, 0.7))
    if image is not None or chosen.phases is not None:
        phases = synthesize(
            smooth, image=image, phases=chosen.phases, jacobian=chosen.jacobian, progress=portion(progress, 0.7, 0.85)
        )
    drawn_on = None if centre is None else motion.reference_index
    review = review_synthesis(
        motion,
        synthetic,
        target=centre,
        drawn_on=drawn_on,
        cine=cine,
        plane=chosen.plane,
        progress=portion(progress, 0.85, 1),
    )
    return Synthesis(phases, smooth, review)
