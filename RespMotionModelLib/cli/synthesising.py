"""`respmotion synthesize`."""

import time
from argparse import Namespace

from ..core.progress import Progress, portion
from ..io.atomic import whole_files
from ..io.images import read_image
from ..io.motion import save_motion
from ..io.series import read_series, write_series
from ..reports.synthesis import write_synthesis_report
from ..synthesis.remodel import remodel
from ..synthesis.synthesize import synthesize as synthesize_phases
from ..validation.artefacts import review_synthesis
from .inputs import registered
from .main import Figures


def synthesize(options: Namespace, progress: Progress | None) -> Figures:
    start = time.perf_counter()
    image = options.image and read_image(options.image)
    cine = options.cine and read_series(options.cine)
    numbers = {
        name: getattr(options, name) for name in ("modes", "harmonics", "degree", "spatial_degree", "temporal_weight")
    }
    motion = registered(options, portion(progress, 0, 0.35))
    given = {name: value for name, value in numbers.items() if value is not None}
    smooth = remodel(motion, options.method, plane=options.plane, progress=portion(progress, 0.35, 0.5), **given)
    result = synthetic = synthesize_phases(smooth, jacobian=options.jacobian, progress=portion(progress, 0.5, 0.8))
    if image is not None or options.phases is not None:
        result = synthesize_phases(
            smooth, image=image, phases=options.phases, jacobian=options.jacobian, progress=portion(progress, 0.8, 0.9)
        )
    review = review_synthesis(
        motion, synthetic, target=options.target, cine=cine, plane=options.plane, progress=portion(progress, 0.9, 1)
    )
    with whole_files(options.output) as folder:
        write_series(result, folder / "synthetic.seq.nrrd")
        save_motion(smooth, folder / "motion.npz")
        write_synthesis_report(review, folder / "report.html")
    agreements = {
        pair: {name: each._asdict() for name, each in row.items()} for pair, row in review.agreements().items()
    }
    return {
        "phases": len(result),
        "reference": motion.reference_index,
        "artefact_score": review.scores,
        **agreements,
        "seconds": time.perf_counter() - start,
        "output": options.output,
    }
