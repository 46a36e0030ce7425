"""One method for each job: nodes in, nodes out."""

from .checking_jobs import CheckingJobs
from .correction_jobs import CorrectionJobs
from .modelling_jobs import ModellingJobs


class RespMotionLogic(ModellingJobs, CheckingJobs, CorrectionJobs):
    """The library's jobs on the nodes of a scene: `RespMotionLogic(slicer.mrmlScene)`."""
