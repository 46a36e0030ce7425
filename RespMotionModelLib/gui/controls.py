"""The kinds of control that the tabs are made of, and how each becomes widgets."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Protocol

import ctk
import qt
import slicer

from ..options.declaring import Option, Options
from .context import Context
from .fields import Field, field_for
from .settings import name_of


class Action(NamedTuple):
    """A button or a slider, its tooltip, and the selectors that it needs filled. "a|b" needs either."""

    widget: Any
    tip: str
    needs: tuple[str, ...]


@dataclass
class Page:
    """One tab while it is being built."""

    context: Context
    widgets: dict[str, Any] = field(default_factory=dict)
    actions: list[Action] = field(default_factory=list)

    def add_action(self, name: str, action: Action, signal: str) -> None:
        self.widgets[name] = action.widget
        self.actions.append(action)
        action.widget.connect(signal, lambda: self.context.run(name))

    def add_setting(self, name: str, holder: Field, option: Option | None = None) -> None:
        self.widgets[name] = holder.widget
        self.context.settings.add(name, holder, option)


class Control(Protocol):
    def add_to(self, form: Any, page: Page) -> None: ...


@dataclass(frozen=True)
class Button:
    """`name` is that of its action, with any argument after a colon."""

    name: str
    text: str
    tip: str
    needs: tuple[str, ...] = ()
    main: bool = False

    def make(self, page: Page, kind: Callable[[], Any]) -> Any:
        button = kind()
        button.text = self.text
        if self.main:
            button.styleSheet = "font-weight: bold; padding: 9px"
        page.add_action(self.name, Action(button, self.tip, self.needs), "clicked()")
        return button

    def add_to(self, form: Any, page: Page) -> None:
        form.addRow(self.make(page, qt.QPushButton))


class Buttons:
    """Side by side."""

    def __init__(self, *buttons: Button) -> None:
        self._buttons = buttons

    def add_to(self, form: Any, page: Page) -> None:
        form.addRow(_row([button.make(page, qt.QPushButton) for button in self._buttons]))


class Nodes(NamedTuple):
    """The nodes that a selector offers: of these classes, and with this attribute's value if one is given."""

    classes: tuple[str, ...]
    attribute: tuple[str, str] | None = None


@dataclass(frozen=True)
class Selector:
    name: str
    label: str
    nodes: Nodes
    tip: str
    none: str = "None"
    buttons: tuple[Button, ...] = ()

    def add_to(self, form: Any, page: Page) -> None:
        box = slicer.qMRMLNodeComboBox()
        box.nodeTypes, box.noneDisplay, box.toolTip = self.nodes.classes, self.none, self.tip
        box.noneEnabled, box.addEnabled, box.removeEnabled = True, False, False
        if self.nodes.attribute:
            box.addAttribute(self.nodes.classes[0], *self.nodes.attribute)
        box.setMRMLScene(page.context.scene)
        box.setCurrentNode(None)
        # Only this signal is the user's choice. The others also come when a deletion moves the box to a neighbour.
        signals = [(box, "nodeActivated(vtkMRMLNode*)")]
        page.add_setting(self.name, Field(box, box.currentNode, box.setCurrentNode, signals))
        form.addRow(f"{self.label}:", _row([box, *(button.make(page, qt.QToolButton) for button in self.buttons)]))


@dataclass(frozen=True)
class Slider:
    name: str
    label: str
    ends: tuple[int, int]
    tip: str
    needs: tuple[str, ...]

    def add_to(self, form: Any, page: Page) -> None:
        slider = qt.QSlider(qt.Qt.Horizontal)
        slider.setRange(*self.ends)
        page.add_action(self.name, Action(slider, self.tip, self.needs), "valueChanged(int)")
        form.addRow(f"{self.label}:", slider)


class Values:
    """A row for each of a job's options, or for those named."""

    def __init__(self, options: type[Options], *names: str, but: Sequence[str] = ()) -> None:
        self._options = [
            each for each in options.declared() if each.name in (names or [each.name]) and each.name not in but
        ]

    def add_to(self, form: Any, page: Page) -> None:
        for option in self._options:
            holder = field_for(option)
            page.add_setting(name_of(option), holder, option)
            unit = f" ({option.unit})" if option.unit and holder.widget.className() == "QLineEdit" else ""
            form.addRow(f"{option.key.replace('_', ' ').capitalize()}{unit}:", holder.widget)


@dataclass(frozen=True)
class Note:
    text: str

    def add_to(self, form: Any, _page: Page) -> None:
        label = qt.QLabel(self.text)
        label.wordWrap = True
        form.addRow(label)


@dataclass(frozen=True)
class Holder:
    """An empty place, for a widget that an action makes when it is first needed."""

    name: str

    def add_to(self, form: Any, page: Page) -> None:
        page.widgets[self.name] = _row([])
        form.addRow(page.widgets[self.name])


class Group:
    """Controls under a title that folds."""

    def __init__(self, title: str, *controls: Control, folded: bool = True) -> None:
        self._title, self._controls, self._folded = title, controls, folded

    def add_to(self, form: Any, page: Page) -> None:
        group = ctk.ctkCollapsibleButton()
        fill(group, self._controls, page)
        group.text, group.collapsed = self._title, self._folded
        form.addRow(group)


def fill(widget: Any, controls: Sequence[Control], page: Page) -> None:
    form = qt.QFormLayout(widget)
    form.fieldGrowthPolicy = qt.QFormLayout.AllNonFixedFieldsGrow
    for control in controls:
        control.add_to(form, page)


def _row(widgets: Sequence[Any]) -> Any:
    row = qt.QWidget()
    layout = qt.QHBoxLayout(row)
    layout.setContentsMargins(0, 0, 0, 0)
    for widget in widgets:
        layout.addWidget(widget)
    return row
