"""Real MRML scenes without the application."""

import tempfile

import numpy as np
import slicer

RAS = np.array([-1, -1, 1])

_KEPT = []  # a scene does not hold its logics
APPLICATIONS = {}
_CACHE = tempfile.TemporaryDirectory()


def new_scene():
    scene, application = slicer.vtkMRMLScene(), slicer.vtkSlicerApplicationLogic()
    application.SetMRMLScene(scene)
    files, cache = slicer.vtkDataIOManager(), slicer.vtkCacheManager()
    cache.SetRemoteCacheDirectory(_CACHE.name)
    files.SetCacheManager(cache)
    scene.SetCacheManager(cache)
    scene.SetDataIOManager(files)
    APPLICATIONS[scene] = application
    for module, logic in {
        "Colors": slicer.vtkSlicerColorLogic(),
        "Sequences": slicer.vtkSlicerSequencesLogic(),
        "Markups": slicer.vtkSlicerMarkupsLogic(),
        "Segmentations": slicer.vtkSlicerSegmentationsModuleLogic(),
    }.items():
        logic.SetMRMLApplicationLogic(application)
        logic.SetMRMLScene(scene)
        application.SetModuleLogic(module, logic)
        _KEPT.append(logic)
    slicer.mrmlScene = scene
    return scene


def saved_and_loaded(scene, folder):
    assert scene.WriteToMRB(str(folder / "scene.mrb"))
    loaded = new_scene()
    assert loaded.ReadFromMRB(str(folder / "scene.mrb"))
    return loaded


def moved_by(transform_node, points):
    """Where Slicer shows LPS points that are under a transform."""
    transform = transform_node.GetTransformToParent()
    return np.array([transform.TransformPoint(point) for point in points * RAS]) * RAS


def add_points(scene, points):
    node = scene.AddNewNodeByClass("vtkMRMLMarkupsFiducialNode")
    for point in np.reshape(points, (-1, 3)) * RAS:
        node.AddControlPoint(*point)
    return node
