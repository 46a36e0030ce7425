"""Playing a track: the anatomy follows the browser of its slices."""

import json
from typing import Any

import numpy as np

from ..mrml.models import model_of
from ..mrml.nodes import PREFIX, Node, linked
from ..mrml.sequences import browser_of, play
from ..mrml.tables import columns_of, rows_of, track_of
from .display.screen import Screen
from .display.tracking import TrackingDisplay


def aim_of(track: Node) -> dict[str, Any]:
    """The `target` of a track that the panel made, with its `drawn_on` and `label`."""
    return {
        "target": track.GetNodeReference(PREFIX + "target"),
        **json.loads(track.GetAttribute(PREFIX + "Aim") or "{}"),
    }


def can_play(track: Node) -> bool:
    model, slices, moments = (track.GetNodeReference(PREFIX + role) for role in ("model", "slices", "moments"))
    return bool(model and (slices or moments))


class Playback:
    def __init__(self, screen: Screen, track: Node) -> None:
        self.track, self._screen, self._slices = track, screen, rows_of(track)
        self._model, self._columns = model_of(linked(track, "model")), columns_of(track)
        self._states = track_of(track).states(self._model.mode_count)
        self._display, shown = TrackingDisplay(screen, linked(track, "model")), play(self._slices)
        self._navigator = shown if track.GetNodeReference(PREFIX + "slices") else None
        self._x = self._columns["frame"]
        if screen.views.subject is track:  # as in a scene that has just been loaded
            self._x = self._display.chart(self._columns, cursor="Now")
        screen.follow("track", browser_of(self._slices), self._show_row)

    def show(self) -> None:
        """Arrange the views for this track, and play it at the rate of its slices."""
        screen, browser = self._screen, browser_of(self._slices)
        aim = aim_of(self.track)
        target = aim.pop("target")
        self._display.arrange(
            self._navigator, self.track, target, aim, json.loads(self.track.GetAttribute(PREFIX + "Margin") or "null")
        )
        self._x = self._display.chart(self._columns, cursor="Now")
        if len(self._x) > 1 and "time" in self._columns:
            browser.SetPlaybackRateFps(round(1 / np.clip(np.median(np.diff(self._x)), 1 / 30, 0.5), 1))
        self._show_row(browser.GetSelectedItemNumber())
        screen.browse(self._slices, playing=True)

    def stop(self) -> None:
        self._screen.unfollow("track")
        self._screen.light()

    def _show_row(self, number: int) -> None:
        number, on_show = min(number, len(self._states) - 1), self._screen.views.subject is self.track
        row = {name: column[number] for name, column in self._columns.items()}
        self._display.move(self._model.deformation(*self._states[number]), row, self._navigator if on_show else None)
        if on_show:
            self._screen.chart.move_cursor(self._x[number])
