"""A live session on a volume node that keeps changing, such as one that OpenIGTLinkIF feeds."""

import time
from collections.abc import Callable

from ..errors import RespMotionError
from ..jobs.live import LiveSession, LiveUpdate
from .nodes import Node, require
from .tables import append_row, keep_times
from .volumes import image_of


class LiveTrack:
    """`table` is the run's track, in seconds from its start. `on_slice` is called with each update, or its error."""

    def __init__(self, session: LiveSession, volume: Node, table: Node) -> None:
        require(volume, "vtkMRMLScalarVolumeNode", "a volume")
        self.session, self.table, self._start, scene = session, table, time.monotonic(), table.GetScene()
        self.on_slice: Callable[[LiveUpdate | RespMotionError], object] = lambda _: None
        self._observers = [
            (volume, volume.AddObserver(volume.ImageDataModifiedEvent, lambda *_: self._follow(volume))),
            (scene, scene.AddObserver(scene.StartSaveEvent, lambda *_: keep_times(table))),
        ]

    def stop(self) -> None:
        """End the run. The table stays."""
        keep_times(self.table)
        while self._observers:
            subject, tag = self._observers.pop()
            subject.RemoveObserver(tag)

    def _follow(self, volume: Node) -> None:
        try:
            update = self.session.update(image_of(volume), time.monotonic() - self._start)
        except RespMotionError as error:
            self.on_slice(error)
        else:
            append_row(self.table, update.row)
            self.on_slice(update)
