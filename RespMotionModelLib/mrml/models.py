"""A model in the scene: a text node that holds the model file, which keeps it exact through saving and loading."""

import base64
import binascii
import io

from ..errors import RespMotionError
from ..model.motion_model import MotionModel, load_model
from .nodes import PREFIX, Node, add_node, require

# Decoded models, by their node's time of last change, which VTK makes unique across all objects.
_recent: dict[int, MotionModel] = {}


def add_model(scene: Node, model: MotionModel, name: str, **links: Node) -> Node:
    file = io.BytesIO()
    model.save(file)
    node = add_node(scene, "vtkMRMLTextNode", name, "Model", **links)
    node.SetForceCreateStorageNode(1)
    node.SetText(base64.b64encode(file.getbuffer()).decode("ascii"))
    _remember(node, model)
    return node


def model_of(node: Node) -> MotionModel:
    if require(node, "vtkMRMLTextNode", "a motion model node").GetAttribute(PREFIX + "Kind") != "Model":
        raise RespMotionError("This text node holds no motion model. Build or load one.")
    if node.GetMTime() not in _recent:
        try:
            _remember(node, load_model(io.BytesIO(base64.b64decode(node.GetText()))))
        except (binascii.Error, UnicodeError) as error:
            raise RespMotionError("The model node's text is damaged. Build or load the model again.") from error
    return _recent[node.GetMTime()]


def _remember(node: Node, model: MotionModel) -> None:
    _recent[node.GetMTime()] = model
    if len(_recent) > 2:
        del _recent[next(iter(_recent))]
