"""Sorting, remodelling and synthetic 4-D images, on nodes."""

from typing import Any

from ..core.grid import Grid
from ..core.progress import Progress
from ..core.targets import target_points
from ..io.atomic import PathLike
from ..synthesis.remodel import remodel
from ..synthesis.sorting import SortedSeries, sort_slices
from ..synthesis.synthesize import synthesize
from ..synthesis.trajectories import DIRECTIONS
from ..validation.artefacts import SynthesisReview, review_synthesis
from .jobs import Jobs
from .nodes import PREFIX, Node, linked
from .regions import Region, target_of
from .tables import add_table
from .transforms import add_motion, motion_of
from .volumes import add_series, image_of, series_of


class SynthesisJobs(Jobs):
    def sort_slices(self, slices: Node, phases: int = 10, *, progress: Progress | None = None, **options: Any) -> Node:
        """A sequence of volumes from a sequence of slices. Options are `sort_slices`'s.

        It refers to tables of the "RespMotionModel.signal" and its "RespMotionModel.peaks", and has the attributes
        "RespMotionModel.EndExhale" and "RespMotionModel.EmptyBins".
        """
        series = series_of(slices)

        def add(volumes: SortedSeries) -> Node:
            sorting = volumes.sorting
            signal = add_table(self.scene, sorting.table(), "Breathing signal")
            peaks = add_table(self.scene, sorting.peak_table(), "Peaks", "Peaks", slices=slices)
            node = add_series(self.scene, volumes, "Phases", signal=signal, peaks=peaks)
            node.SetAttribute(PREFIX + "EndExhale", str(sorting.end_exhale))
            node.SetAttribute(
                PREFIX + "EmptyBins", " ".join(f"{phase}:{position}" for phase, position in sorting.empty_bins)
            )
            return node

        return self._job(lambda report: sort_slices(series, phases, progress=report, **options), add, progress)

    def remodel(
        self, transforms: Node, method: str = "slabs", *, progress: Progress | None = None, **options: Any
    ) -> Node:
        """A sequence of clean transforms. Options are `remodel`'s."""
        motion = motion_of(transforms)
        return self._job(
            lambda report: remodel(motion, method, progress=report, **options),
            lambda smooth: add_motion(self.scene, smooth, "Remodelled motion", linked(transforms, "volumes")),
            progress,
        )

    def synthesize(
        self, transforms: Node, *, image: Node = None, progress: Progress | None = None, **options: Any
    ) -> Node:
        """A sequence of synthetic volumes. `image` is another scan to move, and options are `synthesize`'s."""
        motion, scan = motion_of(transforms), image and image_of(image)
        return self._job(
            lambda report: synthesize(motion, image=scan, progress=report, **options),
            lambda series: add_series(self.scene, series, "Synthetic"),
            progress,
        )

    def review_synthesis(
        self,
        transforms: Node,
        synthetic: Node,
        *,
        target: Region = None,
        cine: Node = None,
        report: PathLike | None = None,
        progress: Progress | None = None,
    ) -> Node:
        """A table of the artefact scores and, for a target, of CC and D. `report` is an HTML file to write as well."""
        motion = motion_of(transforms)
        series = series_of(synthetic)
        slices = cine and series_of(cine)
        centre = target and target_points(target_of(target), Grid.of(motion.reference)).mean(axis=0)

        def work(reporter: Progress | None) -> SynthesisReview:
            review = review_synthesis(motion, series, target=centre, cine=slices, progress=reporter)
            if report is not None:
                from ..reports.synthesis import write_synthesis_report  # needs matplotlib

                write_synthesis_report(review, report)
            return review

        def add(review: SynthesisReview) -> Node:
            figures = {f"artefact score, {name}": score for name, score in review.scores.items()}
            for pair, row in review.agreements().items():
                figures |= {
                    f"{key} {name}, {pair}": value
                    for name, each in row.items()
                    for key, value in zip(("CC", "D"), each, strict=True)
                }
            paths = {
                f"{name} {direction}": path[:, axis] - path[0, axis]
                for name, path in review.trajectories.items()
                for direction, axis in DIRECTIONS.items()
            }
            links = (
                {"trajectories": add_table(self.scene, {"phase": range(len(motion)), **paths}, "Trajectories")}
                if paths
                else {}
            )
            return add_table(
                self.scene, {"figure": list(figures), "value": list(figures.values())}, "Synthesis review", **links
            )

        return self._job(work, add, progress)
