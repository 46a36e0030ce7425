"""The steps that tasks share. Each gives the result that is chosen in the panel, and makes it only if there is none."""

import contextlib
import json
import zlib
from pathlib import Path
from typing import Any

import numpy as np
import SimpleITK as sitk

from ...core.grid import Array, Grid
from ...core.targets import structures
from ...errors import RespMotionError
from ...io.motion import unpack_history
from ...mrml.nodes import PREFIX, Node
from ...mrml.regions import Region, mask_of, target_of
from ...mrml.sequences import play
from ...mrml.tables import columns_of
from ...mrml.volumes import series_of
from ...options import ModelOptions, RegisterOptions, TrackOptions
from .. import dialogs
from ..workspace import Workspace


class Steps:
    """Each public method of a subclass has the name of its control. It runs jobs, shows the result, and explains it."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace, self._context, self._logic = workspace, workspace.context, workspace.logic
        self._settings, self._options, self._say = (
            self._context.settings,
            self._context.settings.options,
            self._context.say,
        )
        self._screen, self._views, self._replacing = (
            workspace.screen,
            workspace.screen.views,
            workspace.results.replacing,
        )

    def _motion(self, *, again: bool = False) -> Node:
        settings, volumes = self._settings, self._settings["volumes"]
        self._drop_what_is_outdated()
        if again or settings["motion"] is None:
            with self._replacing("register", volumes):
                region = self._segment_of(settings["region"], "Which segment is the region to match?")
                motion = self._logic.register(volumes, region=region, **self._options(RegisterOptions))
                motion.SetAttribute(PREFIX + "Inputs", self._inputs())
                settings["motion"] = motion
        return settings["motion"]

    def _model(self, *, again: bool = False) -> Node:
        self._drop_what_is_outdated()
        if again or self._settings["model"] is None:
            with self._replacing("model", self._settings["volumes"]):
                self._choose_model(self._logic.build_model(self._motion(), **self._options(ModelOptions)))
        return self._settings["model"]

    def _track(self, *, again: bool = False) -> Node:
        settings = self._settings
        self._drop_what_is_outdated()
        if again or settings["track"] is None:
            aim = self._workspace.aim(model=settings["model"], registration=self._registration())
            options = self._options(TrackOptions) | aim
            with self._replacing("track", settings["slices"]):
                track = self._logic.track(self._model(), settings["slices"], target=settings["target"], **options)
                self._choose_track(track, aim, options["margin"])
        return settings["track"]

    def _choose_track(self, track: Node, aim: dict[str, Any], margin: float | None) -> None:
        target = self._settings["target"]
        track.SetNodeReferenceID(PREFIX + "target", target and target.GetID())
        track.SetAttribute(PREFIX + "Aim", json.dumps(aim))
        track.SetAttribute(PREFIX + "Margin", json.dumps(margin))
        self._settings["track"] = track

    def _chart_trace(self, trace: Node) -> float:
        """Returns its length in seconds."""
        columns = columns_of(trace)
        self._views.arrange("P")
        self._screen.chart.draw(
            ("Breathing trace", "Time (s)", "Signal"), columns["time"], {"Signal": columns["signal"]}
        )
        return float(np.ptp(columns["time"]))

    def _choose_model(self, model: Node) -> None:
        self._settings["model"], self._context.ui["weight"].value = model, 0

    def _registration(self) -> RegisterOptions | None:
        """The options of the chosen motion, if there is one."""
        motion = self._settings["motion"]
        return motion and unpack_history(motion.GetAttribute(PREFIX + "History"))["options"]

    def _inputs(self) -> str:
        """What the user can change about a registration's inputs without touching the panel."""
        volumes, region = series_of(self._settings["volumes"]), self._settings["region"]
        images = [volumes[0], *([] if region is None else [mask_of(region)])]
        return str(
            [len(volumes), *((str(Grid.of(each)), zlib.crc32(sitk.GetArrayViewFromImage(each))) for each in images)]
        )

    def _drop_what_is_outdated(self) -> None:
        settings, motion, model = self._settings, self._settings["motion"], self._settings["model"]
        if motion is not None and settings["volumes"] is not None:
            ours = motion.GetNodeReference(PREFIX + "volumes") is settings["volumes"]
            if not ours or motion.GetAttribute(PREFIX + "Inputs") not in (None, self._inputs()):
                settings["motion"] = None
                if model is not None and model.GetNodeReference(PREFIX + "transforms") is motion:
                    settings["model"] = None

    def _segment_of(self, node: Node, question: str) -> Region:
        """A node; or, of a segmentation with several segments, those that the user picks."""
        if node is None or not node.IsA("vtkMRMLSegmentationNode") or node.GetSegmentation().GetNumberOfSegments() < 2:
            return node
        segments = node.GetSegmentation().GetSegmentIDs()
        names = ["All together", *(node.GetSegmentation().GetSegment(each).GetName() for each in segments)]
        return (node, segments[picked - 1]) if (picked := dialogs.one_of(question, names)) else node

    def _trace(self) -> dict[str, Any]:
        """The options that make the chosen trace, if any, a job's surrogate."""
        trace = self._settings["trace"]
        return {"surrogate": trace, "trace_offset": self._settings["trace_offset"]} if trace else {}

    def _report_folder(self) -> str | None:
        if not self._settings["reports"]:
            return None
        self._context.require("matplotlib")
        folder = dialogs.folder("A folder for the report")
        if any(Path(folder).glob("*.html")):
            dialogs.confirm("A report in this folder may be replaced.")
        return folder

    def _focus(self, grid: Grid) -> Array:
        """Where to aim the views: at the target as it was drawn, or else at the middle."""
        with contextlib.suppress(RespMotionError):  # the job at hand may have no use for the target
            return structures(target_of(self._settings["target"]), grid, self._settings["label"])[0].points.mean(axis=0)
        return grid.centre

    def _show_series(self, sequence: Node, through: Any = None, **details: Any) -> None:
        self._views.show_planes(play(sequence), series_of(sequence).grid, through, **details)
        self._screen.browse(sequence)
