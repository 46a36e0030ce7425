"""Questions to the user. Each raises `Cancelled` if it gets no answer."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, TypeVar

import qt
import slicer

from ..errors import Cancelled, RespMotionError

T = TypeVar("T")


def file_to_open(title: str, kinds: str = "All files (*)") -> str:
    return _given(qt.QFileDialog.getOpenFileName(slicer.util.mainWindow(), title, "", kinds))


def files_to_open(title: str, kinds: str) -> Sequence[str]:
    return _given(qt.QFileDialog.getOpenFileNames(slicer.util.mainWindow(), title, "", kinds))


def file_to_save(title: str, name: str) -> str:
    """A path with the ending of the suggested `name`."""
    ending = Path(name).suffix
    path = _given(qt.QFileDialog.getSaveFileName(slicer.util.mainWindow(), title, name, f"*{ending}"))
    if not path.endswith(ending):
        path += ending
        if Path(path).exists():  # the dialog has asked only about the name as it was typed
            confirm(f"{Path(path).name} exists. Replace it?")
    return path


def folder(title: str) -> str:
    return _given(qt.QFileDialog.getExistingDirectory(slicer.util.mainWindow(), title))


def empty_folder() -> str:
    path = folder("An empty folder to write to")
    if any(Path(path).iterdir()):
        raise RespMotionError(f"{path} is not empty. Choose an empty folder, so that nothing is overwritten.")
    return path


def confirm(question: str) -> None:
    _given(slicer.util.confirmOkCancelDisplay(question))


def one_of(question: str, entries: Sequence[str], likeliest: int = 0) -> int:
    """The index of the entry that is picked from a list."""
    dialog, numbered = _dialog(question), [f"{number}. {entry}" for number, entry in enumerate(entries, start=1)]
    dialog.setOption(qt.QInputDialog.UseListViewForComboBoxItems)
    dialog.setComboBoxItems(numbered)
    dialog.setTextValue(numbered[likeliest])
    dialog.resize(min(900, 200 + 7 * max(map(len, numbered))), 260)
    _given(dialog.exec_())
    return numbered.index(dialog.textValue())


def frame(question: str, count: int, likeliest: int) -> int:
    dialog = _dialog(question)
    dialog.setIntRange(0, count - 1)
    dialog.setIntValue(likeliest)
    _given(dialog.exec_())
    return int(dialog.intValue())


def _dialog(question: str) -> Any:
    dialog = qt.QInputDialog()
    dialog.setWindowTitle("RespMotionModel")
    dialog.setLabelText(question)
    return dialog


def _given(answer: T) -> T:
    if not answer:
        raise Cancelled("Cancelled.")
    return answer
