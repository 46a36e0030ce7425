"""The library's jobs on MRML nodes. It needs Slicer's MRML classes, and no window."""

from .logic import RespMotionLogic

__all__ = ["RespMotionLogic"]
