"""Volume nodes and their sequences, to and from images in world coordinates."""

import json
from collections.abc import Callable

import numpy as np
import SimpleITK as sitk
import slicer
import vtk
from vtk.util.numpy_support import numpy_to_vtk, vtk_to_numpy

from ..core.clock import item_attributes, sequence_index, sequence_timing
from ..core.grid import Array, Grid
from ..core.series import Series
from ..errors import RespMotionError
from .nodes import FLIP, PREFIX, Node, add_node, require, to_array, to_matrix
from .sequences import fill, index_of, items_of, proxy_of

_VOLUME = "vtkMRMLScalarVolumeNode"


def image_of(volume: Node, *, under: Node = None) -> sitk.Image:
    """A volume as the views show it, so with its parent transform applied; or, if given, the transform `under`."""
    require(volume, _VOLUME, "a volume")
    return _snapshot(volume, under or volume.GetParentTransformNode())()


def series_of(sequence: Node) -> Series:
    """A sequence of volumes, under its proxy's parent transform. Any thread may use the result."""
    items = items_of(sequence, _VOLUME, "volumes")
    proxy = proxy_of(sequence)
    frames = [_snapshot(item, proxy and proxy.GetParentTransformNode()) for item in items]
    _, unit, values = index_of(sequence)
    timing = sequence_timing(values, unit, lambda item, name: items[item].GetAttribute(name))
    series = Series.on_demand(lambda index: frames[index](), len(frames), *timing)
    series.notes |= json.loads(sequence.GetAttribute(PREFIX + "Notes") or "{}")
    return series


def _snapshot(volume: Node, parent: Node) -> Callable[[], sitk.Image]:
    """A function that makes the image from the voxels, which stay shared with the node until then."""
    if volume.GetImageData() is None or volume.GetImageData().GetPointData().GetScalars() is None:
        raise RespMotionError("A volume node holds no image. Load or choose one that does.")
    to_ras, to_world = vtk.vtkMatrix4x4(), vtk.vtkMatrix4x4()
    if parent and parent.IsTransformToWorldLinear():
        parent.GetMatrixTransformToWorld(to_world)
    elif parent:
        bent, warp = volume.CreateNodeInstance(), vtk.vtkGeneralTransform()
        bent.UnRegister(None)
        bent.CopyContent(volume)
        parent.GetTransformToWorld(warp)
        bent.ApplyTransform(warp)
        volume = bent
    volume.GetIJKToRASMatrix(to_ras)
    voxels, grid = voxels_and_grid(volume.GetImageData(), to_array(to_world) @ to_array(to_ras))
    return lambda: grid.image(voxels)


def voxels_and_grid(data: vtk.vtkImageData, index_to_ras: Array) -> tuple[Array, Grid]:
    """A view of VTK's voxels, and their grid in LPS."""
    size, matrix = data.GetDimensions(), FLIP[:, None] * index_to_ras
    spacing = np.linalg.norm(matrix[:3, :3], axis=0)
    origin = (matrix @ [*data.GetExtent()[::2], 1])[:3]
    flat = vtk_to_numpy(data.GetPointData().GetScalars())
    return flat.reshape(size[::-1] + flat.shape[1:]), Grid(
        size, tuple(spacing), tuple(origin), tuple((matrix[:3, :3] / spacing).ravel())
    )


def set_image(volume: Node, image: sitk.Image) -> Node:
    """Put a copy of an image into a volume node."""
    grid, data = Grid.of(image), vtk.vtkImageData()
    data.SetDimensions(*grid.size)
    data.GetPointData().SetScalars(numpy_to_vtk(sitk.GetArrayViewFromImage(image).ravel(), deep=True))
    volume.SetIJKToRASMatrix(to_matrix(FLIP[:, None] * grid.index_to_point))
    volume.SetAndObserveImageData(data)
    return volume


def add_volume(scene: Node, image: sitk.Image, name: str, class_name: str = _VOLUME, **links: Node) -> Node:
    volume = set_image(add_node(scene, class_name, name, **links), image)
    volume.CreateDefaultDisplayNodes()
    return volume


def add_series(scene: Node, series: Series, name: str, **links: Node) -> Node:
    """A new sequence of volumes."""

    def item(index: int) -> Node:
        volume = set_image(slicer.vtkMRMLScalarVolumeNode(), series[index])
        for attribute, text in item_attributes(series.timing, index).items():
            volume.SetAttribute(attribute, text)
        return volume

    sequence = add_node(scene, "vtkMRMLSequenceNode", name, **links)
    figures = {key: value for key, value in series.notes.items() if isinstance(value, int | float)}
    sequence.SetAttribute(PREFIX + "Notes", json.dumps(figures))
    return fill(sequence, map(item, range(len(series))), sequence_index(series.times, len(series)))
