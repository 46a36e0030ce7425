"""The panel: its controls, which of them can be used, and the running of their actions."""

import contextlib
import traceback
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import qt
import slicer
import vtk

from ..errors import Cancelled, RespMotionError
from .controls import FILTERS, NEEDS, request
from .dependencies import ensure_installed
from .settings import Settings

_STALE_MS = 1000


class _ConsoleLogic:
    """Stands for `RespMotionLogic`, which it loads at the first call, so that the panel opens without numba."""

    def __init__(self, panel: "Panel") -> None:
        self._panel = panel

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        self._panel.require("numba")
        from ..mrml import RespMotionLogic

        return getattr(RespMotionLogic(self._panel.scene), name)


class Panel:
    def __init__(self, scene: Any, resources: Path) -> None:
        self.scene, self._resources, self.console_logic = scene, resources, _ConsoleLogic(self)
        self.widget = slicer.util.loadUI(str(resources / "UI" / "RespMotionModel.ui"))
        self.ui = _named_widgets(self.widget)
        self._tips = {name: self.ui[name].toolTip for name in NEEDS}
        for name, arguments in FILTERS.items():
            self.ui[name].addAttribute(*arguments)
        self.settings = Settings(scene, self.ui)
        self._busy = self._cancelled = False
        self._follower: Any = None
        self._stale = qt.QTimer()
        self._stale.setSingleShot(True)
        self._stale.connect("timeout()", lambda: self.light("Stale: no new slice has come.", good=False))
        self._observers: dict[str, tuple[Any, int]] = {}
        for name in NEEDS:
            signal = "valueChanged(int)" if self.ui[name].className() == "QSlider" else "clicked()"
            self.ui[name].connect(signal, self._runner(name))
        self.ui["cancel"].connect("clicked()", self.cancel)
        self._observe("closing", scene, scene.StartCloseEvent, self.cancel)
        self._observe("settled", scene, scene.EndBatchProcessEvent, self.refresh)
        self._observe("removal", scene, scene.NodeRemovedEvent, self.refresh)
        self.refresh()

    def require(self, package: str) -> None:
        ensure_installed(self._resources / "requirements.txt", package)

    def say(self, text: str) -> None:
        self.ui["status"].text = text

    def light(self, text: str, *, good: bool) -> None:
        colour = "#1b7f3b" if good else "#b3261e"
        self.ui["light"].text, self.ui["light"].styleSheet = text, f"background: {colour}; color: white; padding: 6px"

    def cancel(self) -> None:
        self._cancelled = True

    def leave(self) -> None:
        """The user has gone to another module, so the editor must let go of the views."""
        self.ui["editor"].setActiveEffect(None)
        self.ui["editor"].removeViewObservations()

    def close(self) -> None:
        self.cancel()
        self._stale.stop()
        for name in list(self._observers):
            self._observe(name, None, 0, self.refresh)

    def run(self, name: str) -> None:
        """Do what a button or a slider stands for."""
        if self._busy:
            return
        with self._reporting_errors():
            self.require("numba")
            from .actions import Actions

            self._busy, self._cancelled = self.ui[name].className() != "QSlider", False
            try:
                self.refresh()
                getattr(Actions(self), name)()
            finally:
                self._busy = False
                self.refresh()

    def keep_alive(self, fraction: float, message: str) -> bool:
        """Show a job's progress and handle the user's input. False once the job is to stop."""
        self.ui["progress"].value = round(100 * fraction)
        self.say(message)
        slicer.app.processEvents()
        return not self._cancelled

    def refresh(self) -> None:
        if self.scene.IsBatchProcessing():
            return
        self._observe("settings", self.settings.node, vtk.vtkCommand.ModifiedEvent, self.refresh)
        self.settings.show()
        for name, needs in NEEDS.items():
            missing = request(need for need in needs if self.settings[need] is None)
            reason = "A job is running." if self._busy else missing
            self.ui[name].enabled, self.ui[name].toolTip = not reason, reason or self._tips[name]
        self.ui["progress"].visible = self.ui["cancel"].visible = self._busy
        live = self.settings["model"] and self.settings["live"]
        self.ui["light"].visible = live is not None
        self._observe(
            "live",
            live,
            slicer.vtkMRMLVolumeNode.ImageDataModifiedEvent,
            lambda: self._follow("live", self._track_live),
        )
        track = self.settings["track"]
        browser = track and track.GetNodeReference("RespMotionModel.browser")
        self._observe(
            "playback", browser, vtk.vtkCommand.ModifiedEvent, lambda: self._follow("track", self._play_track)
        )

    def _follow(self, selector: str, step: Callable[[], None]) -> None:
        """Answer a change in a selector's node. A failure empties the selector, or each change would repeat it."""
        if self._busy or self.scene.IsBatchProcessing():
            return
        with self._reporting_errors():
            try:
                self.require("numba")
                step()
            except BaseException:
                self.settings[selector] = None
                raise

    def _play_track(self) -> None:
        from .actions import Actions

        Actions(self).follow_track()

    def _track_live(self) -> None:
        from .live import Follower

        if self._follower is None or not self.scene.IsNodePresent(self._follower.table):
            self._follower = Follower(self)
        self._follower.follow(self.settings["live"])
        self._stale.start(_STALE_MS)

    def _runner(self, name: str) -> Callable[[], None]:
        return lambda: self.run(name)

    def _observe(self, name: str, subject: Any, event: int, callback: Callable[[], None]) -> None:
        """Keep one observer under this name, on `subject`, or none."""
        old, tag = self._observers.get(name, (None, 0))
        if old is subject:
            return
        if old is not None:
            old.RemoveObserver(tag)
        self._observers[name] = subject, 0 if subject is None else subject.AddObserver(event, lambda *_: callback())

    @contextlib.contextmanager
    def _reporting_errors(self) -> Iterator[None]:
        try:
            yield
        except Cancelled as reason:
            self.say(str(reason))
        except Exception as error:
            self.say("The last job failed.")
            details = {} if isinstance(error, RespMotionError) else {"detailedText": traceback.format_exc()}
            slicer.util.errorDisplay(
                str(error) or type(error).__name__, "RespMotionModel", textFormat=qt.Qt.PlainText, **details
            )


def _named_widgets(parent: Any) -> dict[str, Any]:
    """Our own widgets by name, without those that Slicer's widgets hold inside."""
    found = {}
    for child in parent.children():
        if child.isWidgetType() and child.objectName:
            found[child.objectName] = child
            if child.className() == "ctkCollapsibleButton":
                found |= _named_widgets(child)
    return found
