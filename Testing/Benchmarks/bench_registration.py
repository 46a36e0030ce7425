"""Registration of the paper's whole acquisition: its accuracy, its plausibility, and the way from file to model."""

import tempfile
from pathlib import Path

import numpy as np
import scenes
import slicer
from common import command, paper_case, timed
from support import array, distances

import RespMotionModelLib as rmm
from RespMotionModelLib.mrml.volumes import add_series


def save_as_slicer_does(series, path):
    storage, scene = slicer.vtkMRMLVolumeSequenceStorageNode(), scenes.new_scene()
    scene.AddNode(storage)
    storage.SetFileName(str(path))
    storage.WriteData(add_series(scene, series, "Scan"))


def folded_share(deformation, body):
    """By finite differences of moved points, at every voxel of the body."""
    grid = rmm.Grid.of(body)
    points = grid.points_at(np.argwhere(array(body))[:, ::-1])
    edges = [
        deformation.move_points(points + step) - deformation.move_points(points - step) for step in 0.1 * np.eye(3)
    ]
    return np.mean(np.sum(edges[0] * np.cross(edges[1], edges[2]), axis=1) <= 0)


def measure():
    case = paper_case()
    phantom = case.phantom
    errors = np.array([case.errors(d, time).mean() for d, time in zip(case.motion, case.times, strict=True)])
    yield "105 frames", f"{errors.mean():.2f} mm; normal, fast and deep {errors.reshape(3, -1).mean(axis=1).round(2)}"
    yield "The worst frame", f"{errors.max():.2f} mm"
    yield "A frame, in a series of 105", f"{timed(rmm.register, case.series, 0)[1] / 104:.3f} s"

    deepest = case.motion[int(np.argmax(phantom.breathing.depth(case.times)))]
    body = phantom.points("body", time=case.rest)
    yield "Deepest frame: folded voxels of the body", f"{folded_share(deepest, phantom.mask('body', case.rest)):.4%}"
    back = distances(deepest.inverse.move_points(deepest.move_points(body)), body).mean()
    yield "Deepest frame: there and back through the inverse field", f"{back:.3f} mm"

    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for scan, write in (("scan.nii", rmm.write_series), ("scan.seq.nrrd", save_as_slicer_does)):
            write(case.series, folder / scan)
            taken, peak = command("build", folder / scan, "-o", folder / "model.npz", "--force")
            yield f"105 frames, from {scan} to a saved model", f"{taken:.1f} s, {peak:.2f} GB"
