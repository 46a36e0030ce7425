"""The options of gated PET."""

from dataclasses import dataclass
from typing import Literal

from ..errors import RespMotionError
from .declaring import Options, option

Gating = Literal["phase", "amplitude", "equal-counts"]
Extreme = Literal["inhale", "exhale"]

SCALES = (0.5, 2.0)


@dataclass(frozen=True)
class GatedPetOptions(Options):
    gating: Gating | None = option(
        None, "How the PET was gated: by phase, or by depth in equal widths or counts", automatic="from the images"
    )
    first_gate: Extreme | None = option(
        None, "The end of the breath at which gate 0 starts", automatic="from the images"
    )
    gate_delay: float | None = option(
        None,
        "The per cent of a breath by which gate 0 starts after that end",
        within=(-50, 50),
        automatic="from the images, up to 15",
        only_with=("gating", "phase"),
    )
    depth_scale: float | None = option(
        None, "The PET's depth of breathing, as a factor on the motion's", within=SCALES, automatic="from the images"
    )
    check: bool = option(True, "Refuse gates that do not fit the motion")

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.gate_delay is not None and self.first_gate is None:
            raise RespMotionError("Give the first gate's end of the breath, which the gate delay counts from.")
