"""Widgets that hold one value each, behind one interface. An option's widget is made from its declaration."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import qt

from ..options.declaring import Option

_MOST_FRAMES = 99_999


class Field(NamedTuple):
    """A widget, how to read and set its value, and the (widget, signal) pairs that tell of a change."""

    widget: Any
    get: Callable[[], Any]
    set: Callable[[Any], object]
    signals: list[tuple[Any, str]]


def field_for(option: Option) -> Field:
    """A widget with the option's default, choices, range and help."""
    if option.choices:
        field = _ticks(option) if option.many else _choice(option)
    elif option.kind is bool:
        box = qt.QCheckBox()
        field = Field(box, box.isChecked, box.setChecked, [(box, "toggled(bool)")])
    elif not option.many and (option.kind is int or option.default is not None):
        field = _number(option)
    else:
        field = _text(option)
    field.widget.toolTip = f"{option.help}{f', in {option.unit}' * bool(option.unit)}."
    field.set(option.default)
    return field


def _choice(option: Option) -> Field:
    box, values = qt.QComboBox(), [None] * (option.default is None) + list(option.choices)
    box.addItems([value or option.automatic for value in values])
    box.minimumContentsLength = 8
    box.sizeAdjustPolicy = qt.QComboBox.AdjustToMinimumContentsLengthWithIcon
    return Field(
        box,
        lambda: values[box.currentIndex],
        lambda value: box.setCurrentIndex(values.index(value)),
        [(box, "currentIndexChanged(int)")],
    )


def _ticks(option: Option) -> Field:
    holder, boxes = qt.QWidget(), {choice: qt.QCheckBox(choice) for choice in option.choices}
    layout = qt.QVBoxLayout(holder)
    layout.setContentsMargins(0, 0, 0, 0)
    for box in boxes.values():
        layout.addWidget(box)
    return Field(
        holder,
        lambda: [choice for choice, box in boxes.items() if box.checked],
        lambda values: [box.setChecked(choice in values) for choice, box in boxes.items()],
        [(box, "toggled(bool)") for box in boxes.values()],
    )


def _number(option: Option) -> Field:
    """The step below the range stands for None. A whole number without a range is a frame."""
    box, optional = qt.QSpinBox() if option.kind is int else qt.QDoubleSpinBox(), option.default is None
    low, high = map(option.kind, option.within if math.isfinite(option.within[1]) else (0, _MOST_FRAMES))
    box.setRange(low - optional, high)
    box.specialValueText, box.suffix, box.keyboardTracking = option.automatic, f" {option.unit}".rstrip(), False
    if option.kind is float and high <= 10:
        box.singleStep = 0.1
    return Field(
        box,
        lambda: None if optional and box.value < low else box.value,
        lambda value: box.setValue(box.minimum if value is None else value),
        [(box, "valueChanged(int)" if option.kind is int else "valueChanged(double)")],
    )


def _text(option: Option) -> Field:
    """A line that may be empty. What is no number stays text, for the option's own check to name."""
    line = qt.QLineEdit()
    line.placeholderText = option.automatic

    def get() -> Any:
        text = line.text.strip()
        try:
            numbers = [float(word.replace(",", ".")) for word in text.replace(", ", " ").split()]
        except ValueError:
            numbers = []
        if option.kind is int:
            words = text.replace(",", " ").split()
            return [int(word) for word in words] if words and all(map(str.isdecimal, words)) else text or None
        if option.kind is str or not numbers or (len(numbers) > 1 and not option.many):
            return text or None
        return numbers if option.many else numbers[0]

    def show(value: Any) -> None:
        if value != get():  # or the user's typing would be rewritten
            line.text = "" if value is None else " ".join(map(str, value)) if isinstance(value, list) else str(value)

    return Field(line, get, show, [(line, "textChanged(QString)")])
