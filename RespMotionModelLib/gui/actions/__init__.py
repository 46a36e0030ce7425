"""What each button and slider does, with a file for each task."""

from .belt import BeltActions
from .checking import CheckingActions
from .data import DataActions
from .pet import PetActions
from .planning import PlanningActions
from .synthesis import SynthesisActions


class Actions(DataActions, SynthesisActions, BeltActions, PlanningActions, PetActions, CheckingActions):
    """All of them: `Actions(workspace).build_model()`."""
