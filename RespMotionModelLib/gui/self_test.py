"""Each workflow, by clicks on the real panel, judged against the phantom. "Reload and Test" runs them in Slicer."""

import numpy as np

from ..mrml.nodes import FLIP, PREFIX, Node, add_node, linked
from ..mrml.tables import columns_of
from ..mrml.volumes import add_series, image_of, series_of
from ..phantom import Phantom
from ..phantom.acquisitions import STACK, multi_slice_cine
from ..phantom.pet import pet_frames
from ..phantom.sample import sample_phantom
from ..validation.measures import ncc
from .panel import Panel


def _click(panel: Panel, *names: str) -> None:
    for name in names:
        assert panel.ui[name].enabled, panel.ui[name].toolTip
        panel.ui[name].click()


def _latest(panel: Panel, name: str) -> Node:
    return [node for node in panel.scene.GetNodes() if (node.GetName() or "").startswith(name)][-1]


def tracking(panel: Panel) -> None:
    """three clicks to a tracked volume, then PET"""
    _click(panel, "load_sample", "build_model", "run_track")
    phantom, settings = sample_phantom(), panel.settings
    rest = _reference_time(settings["motion"])
    lesion = add_node(panel.scene, "vtkMRMLMarkupsFiducialNode", "Lesion")
    lesion.AddControlPoint(*phantom.lesion(rest) * FLIP[:3])
    settings["moved"] = lesion
    _click(panel, "attach")
    browser, times = linked(settings["track"], "browser"), columns_of(settings["track"])["time"]
    browser.SetPlaybackActive(False)
    for row in (3, 10, 20):
        browser.SetSelectedItemNumber(row)
        shown = np.array(lesion.GetNthControlPointPositionWorld(0)) * FLIP[:3]
        assert np.linalg.norm(shown - phantom.lesion(times[row])) < 2, "The lesion does not follow the track."

    settings["pet"] = add_series(panel.scene, pet_frames(phantom, times[:20:2], 0.4, counts=None), "PET")
    _click(panel, "correct_pet")
    assert ncc(image_of(_latest(panel, "Corrected PET")), pet_frames(phantom, [rest], 0, counts=None)[0]) > 0.99


def _reference_time(motion: Node) -> float:
    return float(motion.GetNthIndexValue(int(motion.GetAttribute(PREFIX + "Reference"))))


def validation(panel: Panel) -> None:
    """lung segments and the leave-one-out test"""
    panel.settings["volumes"] = add_series(panel.scene, Phantom((90, 49, 100)).series(0.9 * np.arange(8)), "Volumes")
    _click(panel, "register", "segment_lungs", "compare_lungs", "validate")
    assert columns_of(_latest(panel, "Segment comparison"))["dice"][0] > 0.95
    errors = columns_of(_latest(panel, "Validation"))["field_error_mm"]
    assert errors[-1] < 0.5 * errors[0]


def synthesis(panel: Panel) -> None:
    """sorting and synthetic phases"""
    phantom, grid = Phantom(), STACK.resized((96, 96, 15))
    panel.settings["slices"] = add_series(panel.scene, multi_slice_cine(phantom, grid), "Slices")
    _click(panel, "sort_slices", "synthesize")
    synthetic = series_of(next(node for node in panel.scene.GetNodes() if node.GetName() == "Synthetic"))
    assert ncc(synthetic[5], phantom.image(0, grid=grid)) > 0.97


WORKFLOWS = (tracking, validation, synthesis)
