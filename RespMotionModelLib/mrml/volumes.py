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
from .dicom_times import dicom_timing
from .nodes import FLIP, PREFIX, Node, add_node, require, to_array, to_matrix
from .placement import placement_of
from .sequences import fill, index_of, items_of, proxy_of

_VOLUME = "vtkMRMLScalarVolumeNode"


def image_of(volume: Node) -> sitk.Image:
    """A volume with its parent transforms applied; in its reference state, if it is one that we move."""
    volume = require(volume, _VOLUME, "a volume").GetNodeReference(PREFIX + "at_rest") or volume
    return snapshot(volume, placement_of(volume))()


def series_of(sequence: Node) -> Series:
    """A sequence of volumes, under its proxy's parent transform. Any thread may use the result."""
    items = items_of(sequence, _VOLUME, "volumes")
    placement = placement_of(proxy_of(sequence))
    frames = [snapshot(item, placement) for item in items]
    _, unit, values = index_of(sequence)
    timing = sequence_timing(values, unit, lambda item, name: items[item].GetAttribute(name))
    if timing.times is None:
        timing = dicom_timing(sequence, items) or timing
    series = Series.on_demand(lambda index: frames[index](), len(frames), *timing)
    series.notes |= json.loads(sequence.GetAttribute(PREFIX + "Notes") or "{}")
    return series


def snapshot(volume: Node, placement: vtk.vtkGeneralTransform) -> Callable[[], sitk.Image]:
    """A function that makes the image from the voxels, which stay shared with the node until then."""
    if volume.GetImageData() is None or volume.GetImageData().GetPointData().GetScalars() is None:
        raise RespMotionError("A volume node holds no image. Load or choose one that does.")
    linear = vtk.vtkTransform()
    if not slicer.vtkMRMLTransformNode.IsGeneralTransformLinear(placement, linear):
        bent, linear = volume.CreateNodeInstance(), vtk.vtkTransform()
        bent.UnRegister(None)
        bent.CopyContent(volume)
        bent.ApplyTransform(placement)
        volume = bent
    voxels, grid = own_voxels(volume, to_array(linear.GetMatrix()))
    return lambda: grid.image(voxels)


def own_voxels(volume: Node, to_world: Array | None = None) -> tuple[Array, Grid]:
    """A view of a volume's voxels, and their grid: in its own coordinates, or after a matrix in RAS."""
    to_ras = vtk.vtkMatrix4x4()
    volume.GetIJKToRASMatrix(to_ras)
    return voxels_and_grid(volume.GetImageData(), (np.eye(4) if to_world is None else to_world) @ to_array(to_ras))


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
