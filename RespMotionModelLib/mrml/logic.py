"""One method for each job: nodes in, nodes out."""

from .checking_jobs import CheckingJobs
from .fitting_jobs import FittingJobs
from .modelling_jobs import ModellingJobs
from .pet_jobs import PetJobs
from .planning_jobs import PlanningJobs
from .synthesis_jobs import SynthesisJobs
from .tracking_jobs import TrackingJobs


class RespMotionLogic(ModellingJobs, FittingJobs, TrackingJobs, CheckingJobs, SynthesisJobs, PlanningJobs, PetJobs):
    """The library's jobs on the nodes of a scene: `RespMotionLogic(slicer.mrmlScene)`."""
