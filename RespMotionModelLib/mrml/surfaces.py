"""Surface models of masks."""

import numpy as np
import vtk
from vtk.util.numpy_support import numpy_to_vtk, vtk_to_numpy

from ..core.grid import Array, Grid
from ..validation.measures import Surface
from .nodes import FLIP, Node, add_node

_SCALARS = "Distance (mm)"


def surface_of(share: Array, grid: Grid) -> tuple[vtk.vtkPolyData, Array]:
    """The mesh where `share` crosses 0.5, and its points in LPS. `set_points` must then place it."""
    data, contour = vtk.vtkImageData(), vtk.vtkFlyingEdges3D()
    data.SetDimensions(*grid.size)
    data.GetPointData().SetScalars(numpy_to_vtk(share.ravel()))
    contour.SetInputData(data)
    contour.SetValue(0, 0.499)
    contour.ComputeNormalsOff()
    contour.ComputeScalarsOff()
    contour.Update()
    return contour.GetOutput(), grid.points_at(vtk_to_numpy(contour.GetOutput().GetPoints().GetData()))


def set_points(mesh: vtk.vtkPolyData, points: Array) -> vtk.vtkPolyData:
    mesh.GetPoints().SetData(numpy_to_vtk(points * FLIP[:3], deep=True))
    return mesh


def add_distance_surface(scene: Node, share: Array, grid: Grid, other: Surface) -> Node:
    """A model of where `share` crosses 0.5, coloured by its distance from the other surface."""
    mesh, points = surface_of(share, grid)
    set_points(mesh, points)
    distances = other.distances(points)
    scalars = numpy_to_vtk(distances, deep=True)
    scalars.SetName(_SCALARS)
    mesh.GetPointData().SetScalars(scalars)

    model = add_node(scene, "vtkMRMLModelNode", "Surface distance")
    model.SetAndObservePolyData(mesh)
    model.CreateDefaultDisplayNodes()
    display = model.GetDisplayNode()
    display.SetActiveScalarName(_SCALARS)
    display.SetAndObserveColorNodeID("vtkMRMLColorTableNodeFileViridis.txt")
    display.SetScalarRangeFlag(display.UseManualScalarRange)
    display.SetScalarRange(0, max(np.percentile(distances, 98), 1))
    display.SetScalarVisibility(True)
    return model
