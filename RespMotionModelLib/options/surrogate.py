"""The options of a model that a breathing trace drives."""

from dataclasses import dataclass
from typing import Literal

from ..errors import RespMotionError
from . import GateOptions, ModelOptions, TargetOptions, TrackerOptions
from .declaring import Options, option

SurrogateTechnique = Literal["cycle-surrogate", "pca-surrogate"]
Sign = Literal["rises", "falls"]
Baseline = Literal["unknown", "sensor", "patient"]

_DELAYS = (-5, 5)


@dataclass(frozen=True)
class SurrogateOptions(Options):
    technique: SurrogateTechnique = option("pca-surrogate", "How the trace gives the motion")
    delay: float | None = option(
        None, "How long the trace lags the anatomy", unit="s", within=_DELAYS, automatic="from the volumes"
    )


@dataclass(frozen=True)
class SurrogateModelOptions(SurrogateOptions, ModelOptions):
    """Those of the model and of its link to the trace in one."""


@dataclass(frozen=True)
class CalibrationOptions(Options):
    gain: float | None = option(
        None,
        "The factor that gives a later trace the unit and sign of the model's own",
        automatic="from the images or the breaths",
        alias="signal_gain",
    )
    offset: float | None = option(
        None,
        "What to add after that gain, which keeps any drift as motion",
        automatic="follow end-exhale",
        alias="signal_offset",
    )
    delay: float | None = option(
        None,
        "How long a later trace lags the anatomy",
        unit="s",
        within=_DELAYS,
        automatic="from the images or the model",
        alias="signal_delay",
    )
    sign: Sign | None = option(
        None, "What a later trace does on breathing in", automatic="from its shape", alias="signal_sign"
    )
    baseline: Baseline = option("unknown", "Whose a slow drift is. Only the patient's is kept as motion")
    rate: float = option(10.0, "The rows that a trace's track has for each second", within=(1, 50))

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.gain == 0:
            raise RespMotionError("Found 0 for gain. Expected another number: 1 if the unit and sign are the same.")
        if self.gain is not None and self.sign is not None:
            raise RespMotionError("Leave out the signal's sign: its gain has one.")
        if self.offset is not None and self.baseline == "sensor":
            raise RespMotionError("Leave out the signal's offset: that of a drifting sensor is followed.")
        if self.gain is None and self.offset is not None:
            raise RespMotionError("Give the signal's gain with its offset: 1 if the unit and sign are the same.")


@dataclass(frozen=True)
class TraceTrackOptions(CalibrationOptions, GateOptions, TargetOptions):
    tolerance: float = option(
        TrackerOptions.tolerance, "The most uncertainty to accept", unit="mm", within=(0.01, 1000)
    )
