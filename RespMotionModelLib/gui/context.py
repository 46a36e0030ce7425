"""What the panel's actions may use of it."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from .compiling import start_compiling
from .dependencies import ensure_installed
from .settings import Settings

WELCOME = "Choose a task. To try it, click Load sample and then the large button."


class Context:
    """`ui` has the widgets by name, and `run` does what a button stands for."""

    def __init__(self, scene: Any, ui: Mapping[str, Any], resources: Path, run: Callable[[str], None]) -> None:
        self.scene, self.ui, self.settings, self.run, self._resources = scene, ui, Settings(scene), run, resources
        self.cancelled = False

    def require(self, package: str) -> None:
        ensure_installed(self._resources / "requirements.txt", package)
        start_compiling()

    def say(self, text: str) -> None:
        self.ui["status"].text = text

    def light(self, text: str = "", *, good: bool = False) -> None:
        """Say whether the model applies; or, without a text, put the light out."""
        light, style = self.ui["light"], f"background: {'#1b7f3b' if good else '#b3261e'}; color: white; padding: 6px"
        light.text, light.visible = text, bool(text)
        if light.styleSheet != style:
            light.styleSheet = style

    def keep_alive(self, fraction: float, message: str) -> bool:
        """Show a job's progress. False once the job is to stop."""
        if not self.cancelled:
            self.ui["progress"].value = round(100 * fraction)
            self.say(message)
        return not self.cancelled
