"""Lung masks, measures and the leave-one-out test, on nodes."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import vtk

from ..core.grid import Grid
from ..core.progress import Progress
from ..core.series import checked_frame
from ..core.targets import structures
from ..io.atomic import PathLike
from ..io.landmarks import paired, read_landmark_sets
from ..jobs.comparison import compare_segments
from ..options import Space
from ..validation.checks import Check
from ..validation.leave_one_out import validate
from ..validation.lungs import segment_lungs
from ..validation.results import MEASURES
from ..validation.review import review_registration
from .jobs import Jobs, job
from .nodes import PREFIX, Node
from .regions import Region, mask_of, points_of, target_of
from .segments import add_segmentation
from .surfaces import add_distance_surface
from .tables import add_table, columns_of, with_trace
from .transforms import deformation_of, motion_of
from .volumes import image_of, series_of


class CheckingJobs(Jobs):
    @job
    def segment_lungs(self, volumes: Node, frame: int | None = None) -> Node:
        """A segmentation of the lungs in a volume, or in one frame of a sequence, to check and correct."""
        if frame is None:
            image, name = image_of(volumes), "Lungs"
        else:
            series = series_of(volumes)
            frame = checked_frame(frame, len(series), "frame")
            image, name = series[frame], f"Lungs of frame {frame}"
        node = add_segmentation(self.scene, self._run(segment_lungs, image), name, volumes=volumes)
        node.SetAttribute(PREFIX + "Frame", None if frame is None else str(frame))
        return node

    @job
    def compare_segments(self, first: Region, second: Region, transform: Node = None) -> Node:
        """A table of Dice and surface distances, after `first` is carried from the reference by `transform`.

        The table refers to a model of the second's surface, coloured by distance, as "RespMotionModel.surface".
        """
        result = self._run(compare_segments, mask_of(first), mask_of(second), transform and deformation_of(transform))
        surface = add_distance_surface(self.scene, result.second, result.grid, result.moved)
        columns = {name: [value] for name, value in result.figures().items()}
        return add_table(self.scene, columns, "Segment comparison", surface=surface)

    @job
    def load_landmarks(self, paths: Sequence[PathLike], *, space: Space | None = None) -> Node:
        """A table of landmarks for `validate`, from a file for each frame, in order, as `read_landmark_sets` reads."""
        sets = [np.empty((0, 3)) if each is None else each for each in read_landmark_sets(paths, space=space)]
        frames = np.repeat(np.arange(len(sets)), list(map(len, sets)))
        columns = {"frame": frames, **dict(zip("lps", np.vstack(sets).T, strict=True))}
        table = add_table(self.scene, columns, "Landmarks", "Landmarks")
        table.SetAttribute(PREFIX + "Frames", str(len(sets)))
        return table

    @job
    def review_registration(
        self,
        transforms: Node,
        *,
        masks: Mapping[int, Region] | None = None,
        landmarks: Any = None,
        report: PathLike | None = None,
        target: Region = None,
        progress: Progress | None = None,
    ) -> Node:
        """A table of the review's checks. It refers to each frame's figures as "RespMotionModel.frames".

        `masks` and `landmarks` are as for `validate`. `report` is an HTML file to write, with overlays at the `target`.
        """
        motion = motion_of(transforms)
        review = self._run(review_registration, motion, progress=progress, **_evidence(len(motion), masks, landmarks))
        if report is not None:
            from ..reports.review import write_registration_review  # needs matplotlib, which Slicer does not bundle

            found = target and structures(target_of(target), Grid.of(motion.reference))[0].points.mean(axis=0)
            self._run(write_registration_review, review, report, target=found)
        return _add_checks(
            self.scene, review.checks, "Review", frames=add_table(self.scene, review.table(), "Review by frame")
        )

    @job
    def validate(
        self,
        transforms: Node,
        *,
        masks: Mapping[int, Region] | None = None,
        report: PathLike | None = None,
        progress: Progress | None = None,
        **options: Any,
    ) -> Node:
        """A table of the leave-one-out test's mean figures, with a row for each technique. Options are `validate`'s.

        `masks` gives lung segments for any of the frames, in place of the automatic ones. `report` is a folder for
        the HTML and CSV files. `surrogate` may be a table from `load_trace`, with its `trace_offset`, and
        `landmarks` one from `load_landmarks`, or a list with a markups node or None for each frame. The verdict's table
        is its "RespMotionModel.checks".
        """
        motion = motion_of(transforms)
        evidence = _evidence(len(motion), masks, options.pop("landmarks", None))
        validation = self._run(validate, motion, progress=progress, **evidence, **with_trace(options))
        if report is not None:
            from ..reports.validation import write_validation  # needs matplotlib, which Slicer does not bundle

            self._run(write_validation, validation, report)
        means = validation.means()
        columns: dict[str, Any] = {key: [row[key] for row in means.values()] for key in MEASURES}
        checks = _add_checks(self.scene, validation.checks, "Validation checks")
        return add_table(
            self.scene, {"technique": list(means), **columns}, "Validation", transforms=transforms, checks=checks
        )


def _evidence(count: int, masks: Mapping[int, Region] | None, landmarks: Any) -> dict[str, Any]:
    """Masks by frame, and a table or markups of landmarks, as the library takes them."""
    given = {checked_frame(frame, count, "frame"): mask_of(region) for frame, region in (masks or {}).items()}
    if isinstance(landmarks, vtk.vtkObject):
        frames, *axes = map(columns_of(landmarks).__getitem__, ("frame", *"lps"))
        loaded = landmarks.GetAttribute(PREFIX + "Frames")
        numbers = range(int(loaded)) if loaded else np.unique(frames)
        landmarks = [np.transpose(axes)[frames == frame] if frame in frames else None for frame in numbers]
    elif landmarks is not None and any(isinstance(each, vtk.vtkObject) for each in landmarks):
        landmarks = paired([None if each is None else points_of(each) for each in landmarks])
    return {"masks": [given.get(frame) for frame in range(count)] if given else None, "landmarks": landmarks}


def _add_checks(scene: Node, checks: Sequence[Check], name: str, **links: Node) -> Node:
    keys = ("name", "verdict", "found", "limit", "uncorrected", "reason")
    return add_table(scene, {key: [getattr(check, key) for check in checks] for key in keys}, name, **links)
