"""What each button and slider does, with a file for each section of the panel."""

from .applying import ApplyActions
from .checking import CheckingActions
from .data import DataActions
from .modelling import ModelActions
from .synthesis import SynthesisActions
from .tracking import TrackActions


class Actions(DataActions, ModelActions, TrackActions, SynthesisActions, CheckingActions, ApplyActions):
    """All of them: `Actions(context).build_model()`."""
