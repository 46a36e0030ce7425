"""The panel: its controls, which of them can be used, and the running of their actions."""

import contextlib
import functools
import traceback
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import qt
import slicer
import vtk

from ..errors import Cancelled, RespMotionError
from .context import Context
from .controls import FILTERS, FORMS, NEEDS, request


class _ConsoleLogic:
    """Stands for one `RespMotionLogic`, which it loads at the first call, so that the panel opens without numba."""

    def __init__(self, context: Context) -> None:
        self._context = context

    @functools.cached_property
    def _logic(self) -> Any:
        self._context.require("numba")
        from ..mrml import RespMotionLogic

        return RespMotionLogic(self._context.scene)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        return getattr(self._logic, name)


class Panel:
    def __init__(self, scene: Any, resources: Path) -> None:
        self.scene = scene
        self.widget = slicer.util.loadUI(str(resources / "UI" / "RespMotionModel.ui"))
        self.ui = _named_widgets(self.widget)
        self._tips = {name: self.ui[name].toolTip for name in NEEDS}
        for name, arguments in FILTERS.items():
            self.ui[name].addAttribute(*arguments)
        self._context = Context(scene, self.ui, resources)
        self.settings, self.console_logic = self._context.settings, _ConsoleLogic(self._context)
        for section, classes in FORMS.items():
            self.settings.add_options(self.ui[section].layout(), *classes)
        self._busy = False
        self._follower: Any = None
        self._observers: dict[str, tuple[Any, int]] = {}
        for name in NEEDS:
            signal = "valueChanged(int)" if self.ui[name].className() == "QSlider" else "clicked()"
            self.ui[name].connect(signal, self._runner(name))
        self.ui["cancel"].connect("clicked()", self.cancel)
        self._observe("closing", scene, scene.StartCloseEvent, self.cancel)
        self._observe("settled", scene, scene.EndBatchProcessEvent, self.refresh)
        self._observe("removal", scene, scene.NodeRemovedEvent, self.refresh)
        self.refresh()

    def cancel(self) -> None:
        self._context.cancelled = True

    def leave(self) -> None:
        """The user has gone to another module, so the editor must let go of the views."""
        self.ui["editor"].setActiveEffect(None)
        self.ui["editor"].removeViewObservations()

    def close(self) -> None:
        self.cancel()
        self._stop_live()
        for name in list(self._observers):
            self._observe(name, None, 0, self.refresh)

    def run(self, name: str) -> None:
        """Do what a button or a slider stands for."""
        if self._busy:
            return
        with self._reporting_errors():
            self._context.require("numba")
            from .actions import Actions

            self._busy, self._context.cancelled = self.ui[name].className() != "QSlider", False
            try:
                self.refresh()
                getattr(Actions(self._context), name)()
            finally:
                self._busy = False
                self.refresh()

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
        if self._follower is not None and not self._follower.is_current():
            self._stop_live()
        if live is not None and self._follower is None:
            self._follow("live", self._start_live)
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
                self._context.require("numba")
                step()
            except BaseException:
                self.settings[selector] = None
                raise

    def _play_track(self) -> None:
        from .actions import Actions

        Actions(self._context).follow_track()

    def _start_live(self) -> None:
        from .live import Follower

        self._busy = True  # the nodes that it adds would call `refresh`
        try:
            self._follower = Follower(self._context)
        finally:
            self._busy = False
        self.refresh()

    def _stop_live(self) -> None:
        if self._follower is not None:
            self._follower.stop()
        self._follower = None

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
            self._context.say(str(reason))
        except Exception as error:
            self._context.say("The last job failed.")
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
