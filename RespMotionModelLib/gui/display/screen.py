"""All that shows results: the views, the chart, the moving anatomy, the light and the sequence toolbar."""

from collections.abc import Callable

import slicer

from ...mrml.nodes import Node
from ...mrml.sequences import browser_of
from ..context import Context
from ..observers import Observers
from .chart import Chart
from .stage import Stage
from .views import Views


class Screen:
    def __init__(self, context: Context) -> None:
        self.owner, self.light, self._observers = context.settings.node, context.light, Observers()
        self.views, self.chart = Views(self.owner), Chart(self.owner)
        self.stage = Stage(self.owner, self.views)
        self.views.on_arranging = self._let_go

    def browse(self, sequence: Node, each: Callable[[int], object] | None = None, *, playing: bool = False) -> None:
        """Put a sequence into the toolbar. Until the next arrangement, `each` is called with the item on show."""
        browser = browser_of(sequence)
        slicer.modules.sequences.showSequenceBrowser(browser)
        if each is not None:
            self.follow("shown", browser, each)
        browser.SetPlaybackActive(playing)

    def follow(self, name: str, browser: Node, each: Callable[[int], object]) -> None:
        """Call `each` now, and whenever a browser goes to another item. It replaces the last call of this name."""
        last = [-1]

        def changed() -> None:
            item = browser.GetSelectedItemNumber()
            if item != last[0] and item >= 0 and not self.owner.GetScene().IsBatchProcessing():
                last[0] = item
                each(item)

        self._observers.drop(name)
        self._observers.keep(name, browser, "ModifiedEvent", changed)
        changed()

    def unfollow(self, name: str) -> None:
        self._observers.drop(name)

    def close(self) -> None:
        self._observers.drop()
        self.stage.close()

    def _let_go(self) -> None:
        self.unfollow("shown")
        self.light()
