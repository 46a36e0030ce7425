"""What the panel's actions may use of it."""

from pathlib import Path
from typing import Any

import slicer

from .dependencies import ensure_installed
from .settings import Settings


class Context:
    def __init__(self, scene: Any, ui: dict[str, Any], resources: Path) -> None:
        self.scene, self.ui, self.settings, self._resources = scene, ui, Settings(scene, ui), resources
        self.cancelled = False

    def require(self, package: str) -> None:
        ensure_installed(self._resources / "requirements.txt", package)

    def say(self, text: str) -> None:
        self.ui["status"].text = text

    def light(self, text: str, *, good: bool) -> None:
        colour = "#1b7f3b" if good else "#b3261e"
        self.ui["light"].text, self.ui["light"].styleSheet = text, f"background: {colour}; color: white; padding: 6px"

    def keep_alive(self, fraction: float, message: str) -> bool:
        """Show a job's progress and handle the user's input. False once the job is to stop."""
        self.ui["progress"].value = round(100 * fraction)
        self.say(message)
        slicer.app.processEvents()
        return not self.cancelled
