"""A live session on a volume node that keeps changing, such as one that OpenIGTLinkIF feeds."""

import time
from collections.abc import Callable
from pathlib import Path
from typing import IO

import numpy as np
import SimpleITK as sitk

from ..errors import RespMotionError
from ..io.atomic import PathLike, whole_file
from ..io.tables import record_row
from ..jobs.live import LiveSession, LiveUpdate
from ..jobs.relayed import RelayedSlices
from .contents import contents_of
from .nodes import FLIP, Node, add_node, require, to_matrix
from .regions import Region, target_of
from .tables import append_row, columns_of, keep_times
from .volumes import image_of

_RELAYED = "Received by OpenIGTLink"  # OpenIGTLinkIF's description of the nodes that it feeds


class LiveTrack:
    """`table` is the run's track, in seconds from its start. `on_slice` is called with each update, or its error."""

    def __init__(
        self, session: LiveSession, volume: Node, table: Node, target: Region, record: PathLike | None
    ) -> None:
        require(volume, "vtkMRMLScalarVolumeNode", "a volume")
        self.session, self.table, self._start, scene = session, table, time.monotonic(), table.GetScene()
        self.on_slice: Callable[[LiveUpdate | RespMotionError], object] = lambda _: None
        self._target, self._target_node = target, target[0] if isinstance(target, tuple) else target
        self._aimed_at = contents_of(self._target_node)
        self._relayed = RelayedSlices(session.model)
        self._record: IO[str] | None = None
        if record is not None:
            self.record_to(record)
        self._observers = [
            (volume, volume.AddObserver(volume.ImageDataModifiedEvent, lambda *_: self._follow(volume))),
            (scene, scene.AddObserver(scene.StartSaveEvent, lambda *_: keep_times(table))),
        ]

    def record_to(self, path: PathLike) -> None:
        """Write the rows so far to a CSV file, and then each as it comes, as `respmotion live` does."""
        columns = columns_of(self.table)
        with whole_file(path) as scratch, scratch.open("w", newline="") as file:
            for number, values in enumerate(zip(*columns.values(), strict=True)):
                record_row(file, dict(zip(columns, values, strict=True)), first=number == 0)
        self._close_record()
        self._record = Path(path).open("a", newline="")  # noqa: SIM115 (until `stop`)

    def stop(self) -> None:
        """End the run. The table stays."""
        keep_times(self.table)
        self._close_record()
        while self._observers:
            subject, tag = self._observers.pop()
            subject.RemoveObserver(tag)

    def _close_record(self) -> None:
        if self._record is not None:
            self._record.close()

    def _prepared(self, volume: Node) -> sitk.Image:
        """The volume's image, once the session has caught up with the target."""
        try:
            if (contents := contents_of(self._target_node)) != self._aimed_at:
                self.session.retarget(target_of(self._target))
                self._aimed_at = contents
            may_be_turned = volume.GetDescription() == _RELAYED and volume.GetParentTransformNode() is None
            if may_be_turned and self._relayed.are_turned(image_of(volume)):
                turn = add_node(volume.GetScene(), "vtkMRMLLinearTransformNode", "LPS to RAS")
                turn.SetMatrixTransformToParent(to_matrix(np.diag(FLIP)))
                volume.SetAndObserveTransformNodeID(turn.GetID())
            return image_of(volume)
        except RespMotionError as error:
            self.session.refuse(str(error))
            raise

    def _follow(self, volume: Node) -> None:
        now = time.monotonic() - self._start
        try:
            image = self._prepared(volume)
            update = self.session.update(image, now)
        except RespMotionError as error:
            self.on_slice(error)
        else:
            append_row(self.table, update.row)
            if self._record is not None:
                record_row(self._record, update.row, first=update.row["frame"] == 0)
            self.on_slice(update)
