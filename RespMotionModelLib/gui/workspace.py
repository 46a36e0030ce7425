"""What the panel keeps between its actions, for as long as one scene is open."""

from typing import Any

import qt
import slicer

from ..mrml.models import model_of
from ..mrml.nodes import PREFIX, Node
from ..mrml.regions import rides
from ..mrml.sequences import browser_of
from ..options import RegisterOptions, TargetOptions
from . import dialogs
from .background import BackgroundLogic
from .context import Context
from .display.editor import Editor
from .display.screen import Screen
from .live import Follower
from .observers import Observers
from .playback import Playback, can_play
from .results import Results


class Workspace:
    def __init__(self, context: Context) -> None:
        self.context, self._settings, self.observers = context, context.settings, Observers()
        self.logic, self.screen = BackgroundLogic(context.scene, context.keep_alive), Screen(context)
        self.results, self.editor = Results(self.logic, context.settings.node), Editor(context.ui["editor_place"])
        self.playback: Playback | None = None
        self.follower: Follower | None = None
        self._after_drag = qt.QTimer()
        self._after_drag.setSingleShot(True)
        self._after_drag.connect("timeout()", self._follow_the_drag)

    def follow_settings(self) -> None:
        """Bring playback and live tracking into line with the selectors."""
        track, model, target = (self._settings[name] for name in ("track", "model", "target"))
        if self.playback is not None and self.playback.track is not track:
            self.playback.stop()
            self.playback = None
        if self.playback is None and track and can_play(track):
            self.playback = Playback(self.screen, track)
        if self.follower is not None and not self.follower.is_current():
            self.follower.stop()
            self.follower = None
        if self.follower is None and model and self._settings["live"]:
            self.follower = Follower(self.context, self.screen, self.aim(model=model))
        dragged = slicer.vtkMRMLMarkupsNode.PointEndInteractionEvent
        self.observers.keep("drag", target, dragged, lambda: self._after_drag.start(0))

    def aim(
        self, *, model: Node = None, registration: RegisterOptions | None = None, one: bool = True
    ) -> dict[str, Any]:
        """The target's options, for a model or a registration. It asks for those that are needed and not yet known."""
        settings, target, volumes = self._settings, self._settings["target"], self._settings["volumes"]
        if target is None:  # whatever the controls still hold
            return {"drawn_on": None, "label": None}
        if one and settings["label"] is None and target.IsA("vtkMRMLSegmentationNode"):
            segmentation = target.GetSegmentation()
            if len(names := [segmentation.GetSegment(each).GetName() for each in segmentation.GetSegmentIDs()]) > 1:
                settings["label"] = names[dialogs.one_of("Which segment is the target?", names)]
        chosen = settings["reference"] if registration is None else registration.reference
        if model is not None:
            chosen = model_of(model).options.reference
        if settings["drawn_on"] is None and chosen is None and not rides(target):
            browser = volumes and browser_of(volumes)
            count = len(model_of(model).weights) if model else volumes.GetNumberOfDataNodes()
            likeliest = browser.GetSelectedItemNumber() if browser else model_of(model).reference_index if model else 0
            settings["drawn_on"] = dialogs.frame("Which frame, from 0, was the target drawn on?", count, likeliest)
        return settings.options(TargetOptions)

    def close(self) -> None:
        self._after_drag.stop()
        self.observers.drop()
        self.editor.put_away()
        if self.follower is not None:
            self.follower.stop()
        self.screen.close()

    def _follow_the_drag(self) -> None:
        """Make the result on show again, if it is about the target. A live run follows by itself."""
        subject = self.screen.views.subject
        if subject is not None and subject.GetNodeReference(PREFIX + "target") is self._settings["target"]:
            tracker = "track_trace" if subject.GetNodeReference(PREFIX + "moments") else "run_track"
            self.context.run(tracker if subject.GetAttribute(PREFIX + "Kind") == "Track" else "plan")
