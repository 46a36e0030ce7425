"""Tracking, and PET correction by a track, on nodes."""

from typing import Any

import numpy as np
import slicer

from ..applications.pet import match_pet
from ..core.clock import UNKNOWN, sequence_index
from ..core.progress import Progress
from ..core.series import Series
from ..errors import RespMotionError
from ..io.atomic import PathLike
from ..io.tables import write_table
from ..jobs.live import LiveSession
from ..jobs.pet import correct_pet_by_track
from ..jobs.trace_tracking import track_trace
from ..jobs.tracking import target_outlines, track
from ..options.surrogate import CalibrationOptions
from ..tracking.replay import deformations_of
from .jobs import Jobs, job
from .live import LiveTrack
from .models import model_of
from .nodes import PREFIX, Node, add_node, linked
from .regions import Region, aimed_at, target_of
from .sequences import fill, fill_like
from .tables import add_table, add_track, columns_of, rows_of, trace_of, track_of
from .transforms import add_transforms
from .volumes import add_series, add_volume, image_of, series_of, set_image

_MOST_BYTES = 4e9
_MOST_MOMENTS = 40_000  # each item of a sequence costs more than the last


class TrackingJobs(Jobs):
    @job
    def track(
        self, model: Node, slices: Node, *, target: Region = None, progress: Progress | None = None, **options: Any
    ) -> Node:
        """A table with each slice's weights, drift, NCC, uncertainty and applicability. Options are `track`'s."""
        aim = aimed_at(target, model_of(model).reference_index, options)
        result = self._run(track, model_of(model), series_of(slices), progress=progress, **aim)
        return add_track(self.scene, result, model=model, slices=slices)

    @job
    def track_trace(
        self,
        model: Node,
        trace: Node,
        *,
        images: Node = None,
        target: Region = None,
        trace_offset: float | None = None,
        progress: Progress | None = None,
        **options: Any,
    ) -> Node:
        """A table like that of `track`, from a table of `load_trace`. Options are `track_trace`'s.

        `images` is a sequence to calibrate on, and `trace_offset` the seconds to add to the trace's times. The table
        refers to a sequence that plays its rows, as "RespMotionModel.moments".
        """
        aim = aimed_at(target, model_of(model).reference_index, options)
        inputs = model_of(model), trace_of(trace, trace_offset)
        rate = CalibrationOptions(rate=aim.get("rate", CalibrationOptions.rate)).rate
        if (rows := np.ptp(inputs[1].times) * rate) > _MOST_MOMENTS:
            raise RespMotionError(
                f"This trace would give {rows:.0f} rows, and a scene can play {_MOST_MOMENTS}. Lower the rate, use a "
                "part of the trace, or track it in Python or on the command line."
            )
        result = self._run(track_trace, *inputs, images=images and series_of(images), progress=progress, **aim)
        moments = add_node(self.scene, "vtkMRMLSequenceNode", "Moments")
        fill(moments, [slicer.vtkMRMLTextNode()] * len(result), sequence_index(result.times, len(result)))
        return add_track(self.scene, result, model=model, trace=trace, moments=moments)

    @job
    def target_outlines(self, track: Node, target: Region, *, progress: Progress | None = None, **options: Any) -> Node:
        """A sequence with a label map of the target in each slice of a track. Options are `drawn_on` and `label`."""
        masks = self._run(_outlines(track, target, options).loaded, progress=progress)
        items = (set_image(slicer.vtkMRMLLabelMapVolumeNode(), mask) for mask in masks)
        return fill_like(add_node(self.scene, "vtkMRMLSequenceNode", "Outlines"), items, linked(track, "slices"))

    def write_tracking_report(self, track: Node, path: PathLike, *, target: Region = None, **options: Any) -> None:
        """Write a track's HTML report. With its `target`, as for `target_outlines`, the animation has outlines."""
        from ..reports.tracking import write_tracking_report  # needs matplotlib, which Slicer does not bundle

        result = track_of(track)
        slices = series_of(linked(track, "slices")) if result.signal is None else None
        solid = slices is not None and target is not None and not isinstance(target_of(target), np.ndarray)
        outlines = _outlines(track, target, options) if solid else None
        self._run(write_tracking_report, result, slices, path, outlines=outlines)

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
        deformations = deformations_of(result := track_of(track), model.basis)
        if result.signal is not None and (size := len(result) * model.basis.mean.nbytes) > _MOST_BYTES:
            raise RespMotionError(
                f"The transforms of {len(result)} moments would take {size / 1e9:.0f} GB, and the limit is "
                f"{_MOST_BYTES / 1e9:.0f}. Track a shorter trace, or at a lower rate."
            )
        return add_transforms(self.scene, deformations, "Tracked motion", rows_of(track), "Tracked")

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
    if track.GetNodeReference(PREFIX + "moments") is not None:
        raise RespMotionError("This track is of a trace, so it has no slices to outline. Make its transforms instead.")
    model = model_of(linked(track, "model"))
    aim = aimed_at(target, model.reference_index, options)
    return target_outlines(model, track_of(track), series_of(linked(track, "slices")), **aim)
