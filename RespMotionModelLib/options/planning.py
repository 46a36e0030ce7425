"""The options of `plan`."""

from dataclasses import dataclass

from .declaring import Options, option


@dataclass(frozen=True)
class PlanOptions(Options):
    label: str | None = option(None, "The name of the target's ROI, in any letter case", automatic="the only one")
    drawn_on: int | None = option(None, "The phase that it fits, counted from 0", automatic="from its references")
    choose: int | None = option(
        None, "Which scan, where the folder holds several", within=(1, 9999), automatic="the one that was drawn on"
    )
    leave_out: tuple[int, ...] | None = option(None, "Phases to leave out, counted from 0", automatic="none")
    stiffness: float = option(1.0, "A factor on the regularisation; more gives smoother fields", within=(0.1, 10))
    finest: float | None = option(
        None, "The voxel size of the finest level", unit="mm", within=(0.5, 12), automatic="1.4 to 3, by size"
    )
