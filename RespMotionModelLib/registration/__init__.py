"""From frames to motion."""

from .diaphragm import Navigator, diaphragm_navigator
from .register import register

__all__ = ["Navigator", "diaphragm_navigator", "register"]
