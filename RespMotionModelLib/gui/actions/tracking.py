"""Tracking."""

import numpy as np

from ...errors import RespMotionError
from ...mrml.nodes import linked
from ...mrml.placement import carrier_of
from ...mrml.sequences import play
from ...mrml.tables import rows_of, track_of
from ...tracking.track import Track
from .. import dialogs
from ..playback import aim_of
from .steps import Steps


class TrackActions(Steps):
    def run_track(self) -> None:
        self._track(again=True)
        self.show_track()

    def show_track(self) -> None:
        self._workspace.follow_settings()
        if self._workspace.playback is None:
            raise RespMotionError("This track's slices or its model are not in the scene, so it cannot be played.")
        self._workspace.playback.show()
        self._say(self._summary(track_of(self._settings["track"])))

    def _summary(self, track: Track) -> str:
        text, alarms = f"Tracked {len(track)} {track.rows_are}. ", np.count_nonzero(~track.applicable)
        if track.positions is not None and alarms < len(track):
            travel = np.ptp(track.positions[track.applicable, 2])
            text += f"While the model applies, the target moves {travel:.0f} mm head-foot. "
        if track.seen is not None and not track.seen.any():
            text += "No slice shows it, so its position is inferred. "
        if track.beam_on is not None:
            text += f"The beam is on for {track.duty_cycle:.0%} of the time. "
        if alarms:
            return f"{text}The alarm sounded for {alarms} (red dots): do not rely on those."
        return f"{text}The alarm never sounded."

    def save_track(self) -> None:
        path = dialogs.file_to_save("Save the track", "track.csv")
        self._logic.save_track(self._settings["track"], path)
        self._say(f"The track is saved as {path}.")

    def outline_track(self) -> None:
        track = self._settings["track"]
        with self._replacing("outlines", rows_of(track)):
            outlines = self._logic.target_outlines(track, **aim_of(track))
        self._show_series(linked(track, "slices"), labels=play(outlines, beside=linked(track, "slices")))
        self._screen.browse(linked(track, "slices"), playing=True)
        self._say(f"'{outlines.GetName()}' has a label map of the target for each slice, and plays with them.")

    def report_track(self) -> None:
        self._context.require("matplotlib")
        track, path = self._settings["track"], dialogs.file_to_save("Write the report", "tracking.html")
        self._logic.write_tracking_report(track, path, **aim_of(track))
        self._say(f"The report is in {path}.")

    def record_live(self) -> None:
        path = dialogs.file_to_save("Record the live run", "live.csv")
        if self._workspace.follower is not None:
            self._workspace.follower.run.record_to(path)
            self._say("The file takes each slice's row until the run ends, as it does when its settings change.")

    def export_track(self) -> None:
        track = self._settings["track"]
        with self._replacing("transforms", rows_of(track)):
            transforms = self._logic.track_transforms(track)
        play(transforms, beside=rows_of(track))
        self._say(f"'{transforms.GetName()}' has a transform for each row of the track, and plays with it.")

    def attach(self) -> None:
        node = self._settings["moved"]
        carrier = carrier_of(node)
        while node.GetParentTransformNode() is not carrier:  # its own transforms come first
            node = node.GetParentTransformNode()
        node.SetAndObserveTransformNodeID(self._screen.stage.transform.GetID())
        self._say("It now moves with the sliders and the track. Jobs still read it in its reference state.")
