"""Lung masks, measures and the leave-one-out test, on nodes."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import vtk

from ..core.progress import Progress
from ..core.series import checked_frame
from ..io.atomic import PathLike
from ..io.landmarks import read_landmarks
from ..jobs.comparison import compare_segments
from ..validation.leave_one_out import MEASURES, validate
from ..validation.lungs import segment_lungs
from .jobs import Jobs, job
from .nodes import PREFIX, Node
from .regions import Region, mask_of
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
    def load_landmarks(self, paths: Sequence[PathLike]) -> Node:
        """A table of landmarks for `validate`, from a file for each frame, in order."""
        sets = [read_landmarks(path) for path in paths]
        frames = np.repeat(np.arange(len(sets)), list(map(len, sets)))
        return add_table(
            self.scene, {"frame": frames, **dict(zip("lps", np.vstack(sets).T, strict=True))}, "Landmarks", "Landmarks"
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
        `landmarks` one from `load_landmarks`.
        """
        motion = motion_of(transforms)
        given = {checked_frame(frame, len(motion), "frame"): mask_of(region) for frame, region in (masks or {}).items()}
        lungs = [given.get(frame) for frame in range(len(motion))]
        if isinstance(options.get("landmarks"), vtk.vtkObject):
            frames, *axes = map(columns_of(options["landmarks"]).__getitem__, ("frame", *"lps"))
            options["landmarks"] = [np.transpose(axes)[frames == frame] for frame in np.unique(frames)]
        validation = self._run(validate, motion, masks=lungs, progress=progress, **with_trace(options))
        if report is not None:
            from ..reports.validation import write_validation  # needs matplotlib, which Slicer does not bundle

            self._run(write_validation, validation, report)
        means = validation.means()
        columns: dict[str, Any] = {key: [row[key] for row in means.values()] for key in MEASURES}
        return add_table(self.scene, {"technique": list(means), **columns}, "Validation", transforms=transforms)
