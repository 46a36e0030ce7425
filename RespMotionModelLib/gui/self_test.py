"""Each task, by two clicks on the real panel, judged against the phantom. "Reload and Test" runs them in Slicer."""

import numpy as np

from ..mrml.models import model_of
from ..mrml.nodes import FLIP, Node, add_node
from ..mrml.regions import mask_of
from ..mrml.sequences import browser_of
from ..mrml.tables import columns_of, rows_of
from ..mrml.transforms import reference_of
from ..mrml.volumes import image_of, series_of
from ..phantom.pet import pet_frames
from ..phantom.sample import CALM_TIMES, sample_phantom
from ..validation.artefacts import artefact_score
from ..validation.measures import ncc
from .panel import Panel


def click(panel: Panel, *names: str) -> None:
    for name in names:
        assert panel.ui[name].enabled, panel.ui[name].toolTip
        panel.ui[name].click()


def _run(panel: Panel, task: str, *buttons: str) -> None:
    panel.open_task(task)
    click(panel, f"load_sample:{task}", *buttons)


def _named(panel: Panel, name: str, class_name: str) -> Node:
    return panel.scene.GetFirstNode(name, class_name)


def _reference_time(panel: Panel) -> float:
    return float(panel.settings["motion"].GetNthIndexValue(reference_of(panel.settings["motion"])))


def tracking(panel: Panel) -> None:
    """tracking, with the alarm for a deep breath"""
    _run(panel, "tracking", "run_track")
    phantom, settings = sample_phantom(), panel.settings
    settings["moved"] = lesion = add_node(panel.scene, "vtkMRMLMarkupsFiducialNode", "Lesion")
    lesion.AddControlPoint(*phantom.lesion(_reference_time(panel)) * FLIP[:3])
    click(panel, "attach")
    browser, track = browser_of(settings["slices"]), columns_of(settings["track"])
    browser.SetPlaybackActive(False)
    for row in (3, 10, 20):
        browser.SetSelectedItemNumber(row)
        shown = np.array(lesion.GetNthControlPointPositionWorld(0)) * FLIP[:3]
        assert np.linalg.norm(shown - phantom.lesion(CALM_TIMES[row])) < 2, "The lesion does not follow the track."
    assert track["applicable"][: len(CALM_TIMES)].all()
    assert not track["applicable"].all()
    found = np.transpose([track[f"target_{axis}"][: len(CALM_TIMES)] for axis in "lps"])
    error = np.linalg.norm(found - [phantom.lesion(time) for time in CALM_TIMES], axis=1).mean()
    assert error < 2, f"The track's target is {error:.1f} mm from the lesion."


def synthesis(panel: Panel) -> None:
    """sorting and synthetic phases"""
    _run(panel, "synthesis", "sort_and_remodel")
    original, synthetic = (artefact_score(series_of(panel.settings[name])) for name in ("volumes", "exported"))
    assert synthetic < 0.5 * original


def planning(panel: Panel) -> None:
    """the path and the ITV of a lesion"""
    _run(panel, "planning", "plan")
    truth = np.array([sample_phantom("regular").lesion(time) for time in 0.4 * np.arange(10)])
    assert np.abs(columns_of(_named(panel, "Trajectory", "vtkMRMLTableNode"))["s"] - truth[:, 2]).max() < 2
    itv = mask_of(_named(panel, "ITV", "vtkMRMLSegmentationNode"))
    assert all(itv[itv.TransformPhysicalPointToIndex(point.tolist())] for point in truth)


def pet(panel: Panel) -> None:
    """PET correction"""
    _run(panel, "pet", "correct_pet")
    still = pet_frames(sample_phantom(), [_reference_time(panel)], 0, counts=None)[0]
    before, after = (
        image_of(_named(panel, f"{name} PET", "vtkMRMLVolumeNode")) for name in ("Uncorrected", "Corrected")
    )
    assert ncc(after, still) > max(ncc(before, still), 0.99)


def gates(panel: Panel) -> None:
    """gated PET, corrected by a 4D-CT"""
    panel.open_task("pet")
    click(panel, "load_sample:gates", "correct_gates")
    still = pet_frames(sample_phantom("regular"), [_reference_time(panel)], 0, counts=None)[0]
    before, after = (
        image_of(_named(panel, f"{name} PET", "vtkMRMLVolumeNode")) for name in ("Uncorrected", "Corrected")
    )
    assert ncc(after, still) > max(ncc(before, still), 0.99)


def validation(panel: Panel) -> None:
    """lung segments and the leave-one-out test"""
    panel.settings["positions"], panel.settings["techniques"] = 0, ["pca-image"]
    _run(panel, "validation", "compare_lungs", "validate")
    assert columns_of(_named(panel, "Segment comparison", "vtkMRMLTableNode"))["dice"][0] > 0.95
    errors = columns_of(_named(panel, "Validation", "vtkMRMLTableNode"))["field_error_mm"]
    assert errors[-1] < 0.5 * errors[0]


def belt(panel: Panel) -> None:
    """tracking by a trace in other units, with the alarm for a cough and a gap"""
    _run(panel, "belt", "track_trace")
    browser_of(rows_of(panel.settings["track"])).SetPlaybackActive(False)
    track, phantom = columns_of(panel.settings["track"]), sample_phantom()
    good = track["applicable"] == 1
    assert np.abs(track["target_s"] - [phantom.lesion(time)[2] for time in track["time"]])[good].mean() < 1.5
    assert 0.75 < good.mean() < 0.9


def slices(panel: Panel) -> None:
    """a model from unsorted slices, and its mean breath"""
    _run(panel, "slices", "fit_model", "show_mean_breath")
    browser_of(panel.settings["exported"]).SetPlaybackActive(False)
    model, times = model_of(panel.settings["model"]), series_of(panel.settings["images"]).times
    assert times is not None
    truth = np.array([sample_phantom("irregular").lesion(time) for time in times])
    found = [model.deformation(weights).move_points(truth[[model.reference_index]])[0] for weights in model.weights]
    assert np.linalg.norm(np.std(found - truth, axis=0)) < 0.4 * np.linalg.norm(truth.std(axis=0))


WORKFLOWS = (tracking, synthesis, planning, pet, gates, validation, belt, slices)
