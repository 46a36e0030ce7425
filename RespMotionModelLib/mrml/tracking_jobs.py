"""Tracking, and PET correction by a track, on nodes."""

from typing import Any

from ..applications.pet import match_pet
from ..core.clock import UNKNOWN
from ..core.progress import Progress
from ..jobs.live import LiveSession
from ..jobs.pet import correct_pet_by_track
from ..jobs.tracking import track
from .jobs import Jobs, job
from .live import LiveTrack
from .models import model_of
from .nodes import Node, linked
from .regions import Region, target_of
from .tables import add_table, track_of
from .transforms import add_transforms
from .volumes import add_series, add_volume, image_of, series_of


class TrackingJobs(Jobs):
    @job
    def track(
        self, model: Node, slices: Node, *, target: Region = None, progress: Progress | None = None, **options: Any
    ) -> Node:
        """A table with each slice's weights, drift, NCC, uncertainty and applicability. Options are `track`'s."""
        aim = target and target_of(target)
        result = self._run(track, model_of(model), series_of(slices), target=aim, progress=progress, **options)
        return add_table(self.scene, result.table(), "Track", "Track", model=model, slices=slices)

    @job
    def track_live(self, model: Node, volume: Node, *, target: Region = None, **options: Any) -> LiveTrack:
        """Track a volume whenever its image changes, until `.stop()`. Options are `LiveSession`'s."""
        session = LiveSession(model_of(model), target and target_of(target), start=UNKNOWN, **options)
        return LiveTrack(session, volume, add_table(self.scene, {}, "Live track", "Track", model=model))

    @job
    def track_transforms(self, track: Node) -> Node:
        """A sequence with a transform for each row of a table from `track`."""
        model = model_of(linked(track, "model"))
        deformations = map(model.basis.deformation, track_of(track).states(model.mode_count))
        return add_transforms(self.scene, deformations, "Tracked motion", linked(track, "slices"))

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
