"""What the module does once Slicer has started, before anyone opens it. It loads nothing heavy."""

import importlib.util
import logging
from collections.abc import Callable
from typing import Any

import slicer

from .layouts import register_layouts
from .settings import MODULE, parameter_node

_SAMPLES = {
    "tracking": "Breathing phantom",
    "synthesis": "Multi-slice cine",
    "planning": "4D-CT with a lesion",
    "pet": "PET with a navigator",
}


def start(icon: str) -> None:
    import SampleData

    for package in ("numba", "matplotlib", "PIL"):  # Slicer's root logger takes every debug record
        logging.getLogger(package).setLevel(logging.WARNING)
    register_layouts(slicer.mrmlScene)
    slicer.mrmlScene.AddObserver(slicer.mrmlScene.EndImportEvent, _wake_for_a_saved_track)
    for name, title in _SAMPLES.items():
        SampleData.SampleDataLogic.registerCustomSampleDataSource(
            category=MODULE,
            sampleName=title,
            uris=[],
            fileNames=[],
            thumbnailFileName=icon,
            customDownloader=_loader(name),
        )


def _loader(name: str) -> Callable[[Any], None]:
    def load(_source: Any) -> None:
        slicer.util.selectModule(MODULE)
        panel = slicer.util.getModuleWidget(MODULE).panel
        panel.open_task(name)
        panel.run(f"load_sample:{name}")

    return load


def _wake_for_a_saved_track(scene: Any, _event: str) -> None:
    """The panel moves the anatomy, so a scene with a track needs one, even out of sight."""
    node = parameter_node(scene)
    if node is not None and node.GetNodeReference("track") is not None and importlib.util.find_spec("numba"):
        slicer.util.getModuleWidget(MODULE)
