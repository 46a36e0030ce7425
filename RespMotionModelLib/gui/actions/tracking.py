"""The Track section."""

from ...mrml.nodes import PREFIX, linked
from ...mrml.plots import add_chart
from ...mrml.sequences import browser_of
from ...mrml.stage import play
from ...mrml.tables import add_table, columns_of
from ...options import TrackOptions
from .section import Section, show_chart, start_playing


class TrackActions(Section):
    def run_track(self) -> None:
        model, slices = self._settings["model"], self._settings["slices"]
        track = self._logic.track(model, slices, target=self._settings["target"], **self._options(TrackOptions))
        columns = columns_of(track)
        alarmed = columns["applicable"] == 0
        alarms = {"frame": columns["frame"][alarmed], "alarm": columns["ncc"][alarmed]}
        add_chart(
            track, "frame", ["ncc"], "Similarity", "NCC", marks=(add_table(self._scene, alarms, "Alarms"), "alarm")
        )
        shown = [name for name in columns if name.startswith("target_" if "target_l" in columns else "weight_")]
        show_chart(add_chart(track, "frame", shown[:3], "Tracked motion", "mm"))
        play(slices)
        track.SetNodeReferenceID(PREFIX + "browser", browser_of(slices).GetID())
        self._settings["track"] = track
        self._stage.show_model(model)
        self.follow_track()
        start_playing(slices)
        self._context.say(f"Tracked {len(columns['frame'])} slices. The alarm sounded for {len(alarms['frame'])}.")

    def follow_track(self) -> None:
        track = self._settings["track"]
        if self._stage.holds(linked(track, "model")):
            self._stage.move_to_row(track, linked(track, "browser").GetSelectedItemNumber())

    def export_track(self) -> None:
        track = self._settings["track"]
        play(self._logic.track_transforms(track), beside=linked(track, "slices"))
        self._context.say("The transforms play beside the slices.")
