"""A model in the scene, exact through saving and loading.

A text node holds the model file without its large arrays, which would take longer to encode than to compute. They are
in two volume nodes that it refers to. In scenes of format 1, the text holds the whole file.
"""

import base64
import binascii
import io

import numpy as np
import vtk
from vtk.util.numpy_support import numpy_to_vtk

from ..core.grid import Array
from ..errors import RespMotionError
from ..io.archive import read_archive, write_archive
from ..model.motion_model import MotionModel
from ..model.storage import pack_model, unpack_model
from .nodes import PREFIX, Node, add_node, require
from .volumes import own_voxels, set_image

# Decoded models, by their node's time of last change, which VTK makes unique across all objects.
_recent: dict[int, MotionModel] = {}


def add_model(scene: Node, model: MotionModel, name: str, **links: Node) -> Node:
    arrays, file, data = pack_model(model), io.BytesIO(), vtk.vtkImageData()
    mean, modes = arrays.pop("mean"), arrays.pop("modes")
    stacked = _joined(mean, modes).reshape(-1, *mean.shape[1:])  # along k
    shapes = {"reference_shape": arrays.pop("reference").shape, "fields_shape": stacked.shape}
    write_archive(file, "model", arrays | shapes)
    node = add_node(scene, "vtkMRMLTextNode", name, "Model", **links)
    node.SetForceCreateStorageNode(1)
    node.SetText(base64.b64encode(file.getbuffer()).decode("ascii"))

    reference = set_image(
        add_node(scene, "vtkMRMLScalarVolumeNode", f"{name} reference", part_of=node), model.reference
    )
    fields = add_node(scene, "vtkMRMLVectorVolumeNode", f"{name} modes", part_of=node)
    data.SetDimensions(*stacked.shape[2::-1])
    data.GetPointData().SetScalars(numpy_to_vtk(stacked.reshape(-1, 3)))
    fields.SetAndObserveImageData(data)
    node.SetNodeReferenceID(PREFIX + "reference", reference.GetID())
    node.SetNodeReferenceID(PREFIX + "fields", fields.GetID())
    _remember(node, model)
    return node


def _joined(mean: Array, modes: Array) -> Array:
    """One after the other. In a new model they already lie so, and need no copy."""
    whole = modes.base
    if isinstance(whole, np.ndarray) and whole is mean.base and whole.size == mean.size + modes.size:
        return whole
    return np.concatenate([mean[None], modes])


def model_of(node: Node) -> MotionModel:
    if require(node, "vtkMRMLTextNode", "a motion model node").GetAttribute(PREFIX + "Kind") != "Model":
        raise RespMotionError("This text node holds no motion model. Build or load one.")
    if node.GetMTime() not in _recent:
        try:
            file = io.BytesIO(base64.b64decode(node.GetText()))
        except (binascii.Error, UnicodeError) as error:
            raise RespMotionError("The model node's text is damaged. Build or load the model again.") from error
        with read_archive(file, "model") as stored:
            if "modes" not in stored:
                fields = _part(node, "fields", stored).reshape(-1, *stored["body"].shape, 3)
                stored |= {"reference": _part(node, "reference", stored), "mean": fields[0], "modes": fields[1:]}
            _remember(node, unpack_model(stored))
    return _recent[node.GetMTime()]


def _part(model: Node, role: str, stored: dict[str, Array]) -> Array:
    volume = model.GetNodeReference(PREFIX + role)
    voxels = volume and volume.GetImageData() and own_voxels(volume)[0]
    if voxels is None or voxels.shape != tuple(stored[f"{role}_shape"]):
        raise RespMotionError(f"the volume that held its {role} has been deleted or resampled")
    return voxels.copy()


def _remember(node: Node, model: MotionModel) -> None:
    _recent[node.GetMTime()] = model
    if len(_recent) > 2:
        del _recent[next(iter(_recent))]
