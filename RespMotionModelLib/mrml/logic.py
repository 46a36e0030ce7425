"""One method for each job: nodes in, nodes out."""

from .checking_jobs import CheckingJobs
from .correction_jobs import CorrectionJobs
from .modelling_jobs import ModellingJobs
from .planning_jobs import PlanningJobs
from .synthesis_jobs import SynthesisJobs


class RespMotionLogic(ModellingJobs, CheckingJobs, SynthesisJobs, CorrectionJobs, PlanningJobs):
    """The library's jobs on the nodes of a scene: `RespMotionLogic(slicer.mrmlScene)`."""
