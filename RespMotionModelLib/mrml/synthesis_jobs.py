"""Sorting, remodelling and synthetic 4-D images, on nodes."""

from typing import Any

from ..core.progress import Progress
from ..io.atomic import PathLike
from ..jobs.synthesis import remove_artefacts
from ..options import Method, RemodelOptions, SortOptions
from ..synthesis.remodel import remodel
from ..synthesis.sorting import sort_slices
from ..synthesis.synthesize import synthesize
from ..synthesis.trajectories import DIRECTIONS
from ..validation.artefacts import SynthesisReview, review_synthesis
from .jobs import Jobs, job
from .nodes import Node, linked
from .regions import aimed_at
from .tables import add_table, with_trace
from .transforms import add_motion, motion_of, reference_of
from .volumes import add_series, image_of, series_of


class SynthesisJobs(Jobs):
    @job
    def sort_slices(
        self,
        slices: Node,
        phases: int = SortOptions.phases,
        *,
        report: PathLike | None = None,
        progress: Progress | None = None,
        **options: Any,
    ) -> Node:
        """A sequence of volumes from a sequence of slices. Options are `sort_slices`'s.

        `surrogate` may be a table from `load_trace`, with its `trace_offset`. The result refers to tables of the
        "RespMotionModel.signal" and its "RespMotionModel.peaks". `report` is an HTML file to write as well.
        """
        volumes = self._run(sort_slices, series_of(slices), phases, progress=progress, **with_trace(options))
        if report is not None:
            from ..reports.sorting import write_sorting_report  # needs matplotlib, which Slicer does not bundle

            self._run(write_sorting_report, volumes, report)
        signal = add_table(self.scene, volumes.sorting.table(), "Breathing signal")
        peaks = add_table(self.scene, volumes.sorting.peak_table(), "Peaks", "Peaks", slices=slices)
        return add_series(self.scene, volumes, "Phases", signal=signal, peaks=peaks)

    @job
    def remodel(
        self,
        transforms: Node,
        method: Method = RemodelOptions.method,
        *,
        progress: Progress | None = None,
        **options: Any,
    ) -> Node:
        """A sequence of clean transforms. Options are `remodel`'s."""
        smooth = self._run(remodel, motion_of(transforms), method, progress=progress, **options)
        return add_motion(self.scene, smooth, "Remodelled motion", linked(transforms, "volumes"))

    @job
    def synthesize(
        self, transforms: Node, *, image: Node = None, progress: Progress | None = None, **options: Any
    ) -> Node:
        """A sequence of synthetic volumes. `image` is another scan to move, and options are `synthesize`'s."""
        series = self._run(
            synthesize, motion_of(transforms), image=image and image_of(image), progress=progress, **options
        )
        return add_series(self.scene, series, "Synthetic")

    @job
    def review_synthesis(
        self,
        transforms: Node,
        synthetic: Node,
        *,
        report: PathLike | None = None,
        progress: Progress | None = None,
        **options: Any,
    ) -> Node:
        """A table of the artefact scores, the amplitude kept and, for a `target`, CC and D, also with a `cine`.

        `report` is an HTML file to write as well. Other options are `review_synthesis`'s.
        """
        review = self._run(
            review_synthesis,
            motion_of(transforms),
            series_of(synthetic),
            progress=progress,
            **_read(transforms, options),
        )
        return self._add_review(review, report)

    @job
    def remove_artefacts(
        self, transforms: Node, *, report: PathLike | None = None, progress: Progress | None = None, **options: Any
    ) -> Node:
        """The three jobs above in one, with all their options.

        The synthetic sequence refers to its "RespMotionModel.motion" and its "RespMotionModel.review".
        """
        result = self._run(remove_artefacts, motion_of(transforms), progress=progress, **_read(transforms, options))
        review = self._add_review(result.review, report)
        motion = add_motion(self.scene, result.motion, "Remodelled motion", linked(transforms, "volumes"))
        return add_series(self.scene, result.phases, "Synthetic", motion=motion, review=review)

    def _add_review(self, review: SynthesisReview, report: PathLike | None) -> Node:
        if report is not None:
            from ..reports.synthesis import write_synthesis_report  # needs matplotlib, which Slicer does not bundle

            self._run(write_synthesis_report, review, report)
        figures = {f"artefact score, {name}": score for name, score in review.scores.items()}
        for pair, row in review.agreements().items():
            for name, (cc, d) in row.items():
                figures |= {f"CC {name}, {pair}": cc, f"D {name}, {pair}": d}
        figures["amplitude kept"] = review.amplitude_kept
        paths = {
            f"{name} {direction}": path[:, axis] - path[0, axis]
            for name, path in review.trajectories.items()
            for direction, axis in DIRECTIONS.items()
        }
        link = add_table(self.scene, {"phase": range(len(review.original)), **paths}, "Trajectories") if paths else None
        columns = {"figure": list(figures), "value": list(figures.values())}
        return add_table(self.scene, columns, "Synthesis review", trajectories=link)  # type: ignore[arg-type]


def _read(transforms: Node, options: dict[str, Any]) -> dict[str, Any]:
    """The options, with those that are nodes as the library takes them."""
    readers: dict[str, Any] = {"image": image_of, "cine": series_of}
    read = {name: readers[name](value) if name in readers and value else value for name, value in options.items()}
    return aimed_at(options.get("target"), reference_of(transforms), read)
