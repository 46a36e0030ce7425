"""Transform nodes and their sequences, to and from deformations.

A node holds the field as its transform *to* the parent: from the reference to the frame. Points and surfaces then move
exactly as the library moves them, and Slicer inverts the field itself to show images.
"""

import base64
import zlib
from collections.abc import Iterable

import numpy as np
import slicer
import vtk
from vtk.util.numpy_support import numpy_to_vtk

from ..core.coverage import completed
from ..core.deformation import Deformation
from ..core.grid import Array
from ..core.motion import Motion
from ..errors import RespMotionError
from ..io.motion import pack_history, unpack_history
from .nodes import FLIP, PREFIX, Node, add_node, linked, require, to_array, to_matrix
from .sequences import fill_like, items_of
from .volumes import series_of, voxels_and_grid


def _flipped(field: Array, scale: float = 1.0, out: Array | None = None) -> Array:
    """RAS vectors from LPS ones, or back. NumPy is several times faster along whole rows than along triples."""
    rows = field.reshape(-1, 3 * field.shape[2])
    signs = np.tile(scale * FLIP[:3], field.shape[2]).astype(np.float32)
    return np.multiply(rows, signs, out=None if out is None else out.reshape(rows.shape)).reshape(field.shape)


def set_deformation(node: Node, deformation: Deformation) -> Node:
    """Make a transform node carry the reference to this deformation's frame."""
    grid, data, transform = deformation.grid, vtk.vtkImageData(), slicer.vtkOrientedGridTransform()
    data.SetDimensions(*grid.size)
    data.SetSpacing(*grid.spacing)
    data.SetOrigin(*FLIP[:3] * grid.origin)
    data.GetPointData().SetScalars(numpy_to_vtk(_flipped(deformation.field).reshape(-1, 3)))
    direction = np.eye(4)
    direction[:3, :3] = FLIP[:3, None] * grid.axes
    transform.SetGridDirectionMatrix(to_matrix(direction))
    transform.SetDisplacementGridData(data)
    node.SetAndObserveTransformToParent(transform)
    return node


def deformation_of(node: Node, out: Array | None = None) -> Deformation:
    """The deformation in a grid transform node, whichever direction it is stored in. `out` may take its field."""
    require(node, "vtkMRMLTransformNode", "a transform")
    forward = node.GetTransformToParentAs("vtkOrientedGridTransform", False, True)
    transform = forward or node.GetTransformFromParentAs("vtkOrientedGridTransform", False, True)
    if transform is None:
        raise RespMotionError("The transform holds no displacement grid. Convert it to one in the Transforms module.")
    data = transform.GetDisplacementGrid()
    to_ras = to_array(transform.GetGridDirectionMatrix()) * [*data.GetSpacing(), 1]
    to_ras[:3, 3] = data.GetOrigin()
    vectors, grid = voxels_and_grid(data, to_ras)
    fits = forward and out is not None and out.shape == vectors.shape
    field = _flipped(vectors, transform.GetDisplacementScale(), out if fits else None)
    if shift := transform.GetDisplacementShift():
        field += shift * FLIP[:3]
    stored = Deformation(field, grid)
    return stored if forward else stored.inverse


def add_transforms(
    scene: Node, deformations: Iterable[Deformation], name: str, partner: Node, kind: str, **links: Node
) -> Node:
    """A new sequence of transforms, with the index of the sequence `partner`."""
    items = (set_deformation(slicer.vtkMRMLGridTransformNode(), deformation) for deformation in deformations)
    return fill_like(add_node(scene, "vtkMRMLSequenceNode", name, kind, **links), items, partner)


def add_motion(scene: Node, motion: Motion, name: str, volumes: Node) -> Node:
    """A new sequence of transforms that remembers its volumes, so that `motion_of` can read it back."""
    sequence = add_transforms(scene, motion, name, volumes, "Motion", volumes=volumes)
    sequence.SetAttribute(PREFIX + "Reference", str(motion.reference_index))
    sequence.SetAttribute(PREFIX + "History", pack_history(motion))
    if motion.region is not None:
        sequence.SetAttribute(PREFIX + "Region", base64.b64encode(zlib.compress(motion.region.tobytes())).decode())
    return sequence


def reference_of(motion: Node) -> int:
    """The index of a motion's reference frame."""
    return int(motion.GetAttribute(PREFIX + "Reference"))


def motion_of(sequence: Node) -> Motion:
    items, series = items_of(sequence, "vtkMRMLTransformNode", "transforms"), series_of(linked(sequence, "volumes"))
    grid = deformation_of(items[0]).grid
    fields = np.empty((len(items), *grid.shape, 3), np.float32)
    for item, field in zip(items, fields, strict=True):
        deformation = deformation_of(item, field)
        if not deformation.grid.matches(grid):
            raise RespMotionError("The transforms lie on different grids. Register the volumes again.")
        if not np.may_share_memory(deformation.field, field):
            field[:] = deformation.field
    reference, packed = reference_of(sequence), sequence.GetAttribute(PREFIX + "Region")
    region: Array | None = (
        np.frombuffer(zlib.decompress(base64.b64decode(packed)), bool).reshape(grid.shape) if packed else None
    )
    if len(fields) != len(series):
        raise RespMotionError(f"Found {len(fields)} transforms for {len(series)} volumes. Register the volumes again.")
    return Motion(
        fields,
        grid,
        series[reference],
        reference,
        series=completed(series, series[reference], fields, grid),
        region=region,
        **unpack_history(sequence.GetAttribute(PREFIX + "History")),
    )
