"""The panel: its tabs, which controls can be used, and the running of their actions."""

import contextlib
import functools
import traceback
from collections import ChainMap
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import qt
import slicer

from ..errors import Cancelled, RespMotionError
from .compiling import start_compiling
from .context import WELCOME, Context
from .controls import Action, Page, fill
from .fields import Field
from .observers import Observers
from .tasks import TASKS

if TYPE_CHECKING:
    from .workspace import Workspace

_SLIDERS = ("weight", "phase")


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
    """`ui` has the widgets by name. Where tabs share a name, it is the one in the open tab."""

    def __init__(self, scene: Any, resources: Path) -> None:
        start_compiling()
        self.scene, self.widget, self.ui = scene, qt.QWidget(), ChainMap[str, Any]()
        self._context = Context(scene, self.ui, resources, self.run)
        self.settings, self.console_logic = self._context.settings, _ConsoleLogic(self._context)
        self._observers, self._pages = Observers(), list[Page]()
        self._busy = self._in_job = False  # the second only while a button's action runs
        self._workspace: Workspace | None = None
        self._build()
        self._observers.keep("closing", scene, scene.StartCloseEvent, self._start_afresh)
        self._observers.keep("settled", scene, scene.EndBatchProcessEvent, self.refresh)
        self._observers.keep("removal", scene, scene.NodeRemovedEvent, self.refresh)
        self.refresh()
        self._start_afresh()

    def _build(self) -> None:
        """What a job says and shows stays above the tabs, each of which scrolls by itself."""
        status, light, progress, tabs = qt.QLabel(), qt.QLabel(), qt.QProgressBar(), qt.QTabWidget()
        cancel = qt.QPushButton("Cancel")
        for label in (status, light):
            label.wordWrap, label.textFormat = True, qt.Qt.PlainText
        status.minimumHeight, status.alignment = 3 * status.fontMetrics().lineSpacing() + 6, qt.Qt.AlignTop
        status.margin, tabs.usesScrollButtons = 3, False
        cancel.toolTip = "Stop the job. The scene stays as it was."
        cancel.connect("clicked()", self.cancel)
        self._own = {"status": status, "light": light, "progress": progress, "cancel": cancel, "tabs": tabs}
        grid = qt.QGridLayout(self.widget)
        grid.setContentsMargins(0, 0, 0, 0)
        for widget, *place in (
            (status, 0, 0, 1, 2),
            (progress, 1, 0),
            (cancel, 1, 1),
            (light, 2, 0, 1, 2),
            (tabs, 3, 0, 1, 2),
        ):
            grid.addWidget(widget, *place)
        grid.setRowStretch(3, 1)
        for title, controls in TASKS.values():
            content, area = qt.QWidget(), qt.QScrollArea()
            self._pages.append(Page(self._context))
            fill(content, controls, self._pages[-1])
            area.setWidget(content)
            area.widgetResizable, area.frameShape = True, qt.QFrame.NoFrame
            tabs.addTab(area, title)
        signals = [(tabs, "currentChanged(int)")]
        self.settings.add("task", Field(tabs, lambda: tabs.currentIndex, tabs.setCurrentIndex, signals))

    def open_task(self, name: str) -> None:
        self.settings["task"] = list(TASKS).index(name)

    def cancel(self) -> None:
        self._context.cancelled = True

    def leave(self) -> None:
        """The user has gone to another module, so the editor must let go of the views."""
        if self._workspace is not None:
            self._workspace.editor.put_away()

    def close(self) -> None:
        self._start_afresh()
        self._observers.drop()

    def run(self, name: str) -> None:
        """Do what a button or a slider stands for."""
        if self._busy:
            return
        action, *arguments = name.split(":")
        with self._reporting_errors(), self._occupied(visibly=action not in _SLIDERS):
            workspace = self._open_workspace()
            from .actions import Actions

            getattr(Actions(workspace), action)(*arguments)

    def refresh(self) -> None:
        if self.scene.IsBatchProcessing():
            return
        self._observers.keep("settings", self.settings.node, "ModifiedEvent", self.refresh)
        self.settings.show()
        self.ui.maps = [self._own, *(page.widgets for page in (self._pages[self.settings["task"]], *self._pages))]
        filled = {name for name in self.settings.selectors if self.settings[name] is not None}
        for action in (action for page in self._pages for action in page.actions):
            reason = "A job is running." if self._in_job else _request(action, filled)
            action.widget.enabled, action.widget.toolTip = not reason, reason or action.tip
        self.ui["progress"].visible = self.ui["cancel"].visible = self._in_job
        if not self._busy and (self._workspace is not None or filled & {"track", "live"}):
            self._follow_settings()

    def _follow_settings(self) -> None:
        """Play the chosen track and live slice. A failure empties both, or each later change would repeat it."""
        self._busy = True  # the nodes that come and go would call `refresh`
        with self._reporting_errors():
            try:
                self._open_workspace().follow_settings()
            except BaseException:
                self.settings["track"] = self.settings["live"] = None
                raise
            finally:
                self._busy = False

    def _open_workspace(self) -> "Workspace":
        if self._workspace is None:
            self._context.require("numba")
            from .workspace import Workspace

            self._workspace = Workspace(self._context)
        return self._workspace

    def _start_afresh(self) -> None:
        self.cancel()
        if self._workspace is not None:
            self._workspace.close()
        self._workspace = None
        self._context.light()
        self._context.say(WELCOME)

    @contextlib.contextmanager
    def _occupied(self, *, visibly: bool) -> Iterator[None]:
        self._busy, self._in_job, self._context.cancelled = True, visibly, False
        try:
            if visibly:
                self.refresh()
            yield
        finally:
            self._busy = self._in_job = False
            if visibly:
                self.refresh()

    @contextlib.contextmanager
    def _reporting_errors(self) -> Iterator[None]:
        try:
            yield
        except Cancelled as reason:
            if self.ui["status"].text != WELCOME:  # as it is once the scene has been closed
                self._context.say(str(reason))
        except Exception as error:
            self._context.say("The last job failed.")
            details = {} if isinstance(error, RespMotionError) else {"detailedText": traceback.format_exc()}
            slicer.util.errorDisplay(
                str(error) or type(error).__name__, "RespMotionModel", textFormat=qt.Qt.PlainText, **details
            )


def _request(action: Action, filled: set[str]) -> str:
    """The tooltip that asks for the selectors that an action lacks; empty if there are none."""
    lacking = [need for need in action.needs if not filled & set(need.split("|"))]
    words = ", and ".join(f"the {need.replace('|', ' or the ').replace('_', ' ')}" for need in lacking)
    return (
        words and f"First choose {words.replace('the pet', 'the PET frames').replace('the moved', 'a node to move')}."
    )
