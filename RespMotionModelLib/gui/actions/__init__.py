"""What each button and slider does, with a file for each task."""

from .checking import CheckingActions
from .data import DataActions
from .modelling import ModelActions
from .pet import PetActions
from .planning import PlanningActions
from .synthesis import SynthesisActions
from .tracking import TrackActions


class Actions(DataActions, ModelActions, TrackActions, SynthesisActions, PlanningActions, PetActions, CheckingActions):
    """All of them: `Actions(workspace).build_model()`."""
