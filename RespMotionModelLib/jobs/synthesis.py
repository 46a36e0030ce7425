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
    """The synthetic `phases`, the remodelled `motion` that moves them, and their `review`, with the amplitude kept."""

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
    """`remodel`, `synthesize` and `review_synthesis` in one. `options` are those of `ArtefactOptions`.

    The review compares like with like, so it is always of the acquired anatomy at the acquired phases.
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
