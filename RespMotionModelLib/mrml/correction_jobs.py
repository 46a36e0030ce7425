"""PET correction, on nodes."""

from typing import Any

from ..applications.pet import MatchedFrames, match_pet, move_attenuation
from ..core.progress import Progress
from ..core.series import Series
from .jobs import Jobs
from .models import model_of
from .nodes import PREFIX, Node, linked
from .tables import columns_of
from .volumes import add_series, add_volume, image_of, series_of


class CorrectionJobs(Jobs):
    def correct_pet(self, frames: Node, track: Node, *, progress: Progress | None = None, **timing: Any) -> Node:
        """The corrected average of a sequence of PET frames, by a table from `track`. `timing` is `match_pet`'s.

        Its attribute "RespMotionModel.LeftOut" lists the frames during which the alarm sounded.
        """
        matched = _matched(frames, track, timing)

        def add(image: Any) -> Node:
            volume = add_volume(self.scene, image, "Corrected PET")
            volume.SetAttribute(PREFIX + "LeftOut", " ".join(map(str, (~matched.applicable).nonzero()[0])))
            return volume

        return self._job(lambda report: matched.corrected(progress=report), add, progress)

    def move_attenuation(
        self, attenuation: Node, frames: Node, track: Node, *, progress: Progress | None = None, **timing: Any
    ) -> Node:
        """A sequence with an attenuation map of the reference state as it is in each PET frame."""
        matched = _matched(frames, track, timing)
        maps = move_attenuation(image_of(attenuation), matched.deformations)
        return self._job(
            maps.loaded,
            lambda moved: add_series(self.scene, Series(moved, matched.frames.times), "Attenuation"),
            progress,
        )


def _matched(frames: Node, track: Node, timing: dict[str, Any]) -> MatchedFrames:
    table = columns_of(track)
    return match_pet(series_of(frames), model_of(linked(track, "model")), table, **timing)
