"""Tracking, and PET correction by a track, on nodes."""

from typing import Any

import numpy as np
import slicer

from ..applications.pet import match_pet
from ..core.clock import UNKNOWN
from ..core.progress import Progress
from ..core.series import Series
from ..io.atomic import PathLike
from ..io.tables import write_table
from ..jobs.live import LiveSession
from ..jobs.pet import correct_pet_by_track
from ..jobs.tracking import target_outlines, track
from ..tracking.replay import deformations_of
from .jobs import Jobs, job
from .live import LiveTrack
from .models import model_of
from .nodes import PREFIX, Node, add_node, linked
from .regions import Region, aimed_at, target_of
from .sequences import fill_like
from .tables import add_table, columns_of, track_of
from .transforms import add_transforms
from .volumes import add_series, add_volume, image_of, series_of, set_image


class TrackingJobs(Jobs):
    @job
    def track(
        self, model: Node, slices: Node, *, target: Region = None, progress: Progress | None = None, **options: Any
    ) -> Node:
        """A table with each slice's weights, drift, NCC, uncertainty and applicability. Options are `track`'s."""
        aim = aimed_at(target, model_of(model).reference_index, options)
        result = self._run(track, model_of(model), series_of(slices), progress=progress, **aim)
        table = add_table(self.scene, result.table(), "Track", "Track", model=model, slices=slices)
        table.SetAttribute(PREFIX + "Stale", repr(result.stale))
        return table

    @job
    def target_outlines(self, track: Node, target: Region, *, progress: Progress | None = None, **options: Any) -> Node:
        """A sequence with a label map of the target in each slice of a track. Options are `drawn_on` and `label`."""
        masks = self._run(_outlines(track, target, options).loaded, progress=progress)
        items = (set_image(slicer.vtkMRMLLabelMapVolumeNode(), mask) for mask in masks)
        return fill_like(add_node(self.scene, "vtkMRMLSequenceNode", "Outlines"), items, linked(track, "slices"))

    def write_tracking_report(self, track: Node, path: PathLike, *, target: Region = None, **options: Any) -> None:
        """Write a track's HTML report. With its `target`, as for `target_outlines`, the animation has outlines."""
        from ..reports.tracking import write_tracking_report  # needs matplotlib, which Slicer does not bundle

        solid = target is not None and not isinstance(target_of(target), np.ndarray)
        outlines = _outlines(track, target, options) if solid else None
        self._run(write_tracking_report, track_of(track), series_of(linked(track, "slices")), path, outlines=outlines)

    def save_track(self, track: Node, path: PathLike) -> None:
        """Write a table from `track` or `track_live` as CSV, for Python and the command line."""
        write_table(columns_of(track), path)

    @job
    def track_live(
        self, model: Node, volume: Node, *, target: Region = None, record: PathLike | None = None, **options: Any
    ) -> LiveTrack:
        """Track a volume whenever its image changes, until `.stop()`. Options are `LiveSession`'s.

        `record` is a CSV file that takes each row as it comes. If the target is dragged or edited, the run follows it.
        """
        session = LiveSession(
            model_of(model), start=UNKNOWN, **aimed_at(target, model_of(model).reference_index, options)
        )
        return LiveTrack(session, volume, add_table(self.scene, {}, "Live track", "Track", model=model), target, record)

    @job
    def track_transforms(self, track: Node) -> Node:
        """A sequence with a transform for each row of a table from `track`."""
        model = model_of(linked(track, "model"))
        deformations = deformations_of(track_of(track), model.basis)
        return add_transforms(self.scene, deformations, "Tracked motion", linked(track, "slices"), "Tracked")

    @job
    def correct_pet(
        self, frames: Node, track: Node, *, attenuation: Node = None, progress: Progress | None = None, **options: Any
    ) -> Node:
        """The corrected average of a sequence of PET frames, by a table from `track`. Options are `match_pet`'s.

        With an `attenuation` map, it refers to a sequence of that in each frame, as "RespMotionModel.attenuation".
        """
        inputs = series_of(frames), model_of(linked(track, "model")), track_of(track)
        result = self._run(
            correct_pet_by_track,
            *inputs,
            attenuation=attenuation and image_of(attenuation),
            progress=progress,
            **options,
        )
        maps = result.attenuation and add_series(self.scene, result.attenuation, "Attenuation")
        return add_volume(self.scene, result.image, "Corrected PET", attenuation=maps)

    @job
    def move_attenuation(
        self, attenuation: Node, frames: Node, track: Node, *, progress: Progress | None = None, **options: Any
    ) -> Node:
        """A sequence with an attenuation map of the reference state as it is in each PET frame."""
        matched = match_pet(series_of(frames), model_of(linked(track, "model")), track_of(track), **options)
        maps = self._run(matched.attenuation(image_of(attenuation)).loaded, progress=progress)
        return add_series(self.scene, maps, "Attenuation")


def _outlines(track: Node, target: Region, options: dict[str, Any]) -> Series:
    model = model_of(linked(track, "model"))
    aim = aimed_at(target, model.reference_index, options)
    return target_outlines(model, track_of(track), series_of(linked(track, "slices")), **aim)
