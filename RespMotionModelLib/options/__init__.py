"""Each job's options, with their defaults, ranges and help.

The Python calls, the command's arguments and the panel's widgets all take theirs from here. It imports nothing heavy,
so that `--help` is instant and the panel opens before numba is installed.
"""

from dataclasses import dataclass
from typing import Literal, get_args

from ..errors import RespMotionError
from .declaring import Options, option

PlaneName = Literal["coronal", "sagittal", "axial"]
Criterion = Literal["information", "motion"]
Rule = Literal["uncertainty", "paper"]
TechniqueName = Literal["cycle-surrogate", "cycle-image", "pca-surrogate", "pca-image"]
SliceSignal = Literal["image", "area"]
Bins = Literal["phase", "amplitude"]
Method = Literal["slabs", "polynomial"]
Direction = Literal["reference-to-frame", "frame-to-reference"]
Space = Literal["lps", "ras"]
FieldSpace = Literal["lps", "ras", "voxels"]

MOST_MODES = 20
"""Modes that a model keeps. Those beyond the ones in use let it take in new frames without the old ones."""

_SLABS, _POLYNOMIAL = ("method", "slabs"), ("method", "polynomial")


@dataclass(frozen=True)
class ReadOptions(Options):
    choose: int | None = option(
        None, "Which series, where a DICOM folder holds several", within=(1, 9999), automatic="the only one"
    )
    frame_time: float | None = option(
        None, "The time from one frame to the next", unit="s", within=(0.002, 3600), automatic="from the files"
    )
    time_axis: int | None = option(
        None, "The axis of an image file that is time, counted from 0", within=(0, 3), automatic="from the file"
    )
    leave_out: tuple[int, ...] | None = option(None, "Frames to leave out, counted from 0", automatic="none")


@dataclass(frozen=True)
class TraceOptions(Options):
    column: str | None = option(
        None, "The trace's signal column or channel", automatic="the only one", alias="trace_column"
    )
    offset: float | None = option(
        None,
        "What to add to the trace's times to get the frames'",
        unit="s",
        automatic="asked for if needed",
        alias="trace_offset",
    )


@dataclass(frozen=True)
class LandmarkOptions(Options):
    space: Space | None = option(
        None, "The axes of landmarks in columns x, y, z", automatic="from the files", alias="landmarks_space"
    )


@dataclass(frozen=True)
class RegisterOptions(Options):
    reference: int | None = option(None, "The frame that the others are registered to", automatic="end-exhale")
    stiffness: float = option(1.0, "A factor on the regularisation; more gives smoother fields", within=(0.1, 10))
    finest: float | None = option(
        None, "The voxel size of the finest level", unit="mm", within=(0.5, 12), automatic="1.4 to 3, by size"
    )


@dataclass(frozen=True)
class ImportOptions(Options):
    maps: Direction | None = option(
        None, "Which way another tool's fields move points", automatic="not stated", alias="fields_map"
    )
    space: FieldSpace | None = option(
        None, "What their vectors are: mm in LPS or RAS, or voxels", automatic="from the files", alias="fields_space"
    )
    positions: bool = option(False, "They hold places, not displacements", alias="fields_are_positions")


@dataclass(frozen=True)
class ExportOptions(Options):
    maps: Direction = option("reference-to-frame", "Which way the exported fields move points")


@dataclass(frozen=True)
class ModelOptions(Options):
    modes: int | None = option(None, "How many modes the model uses", within=(1, MOST_MODES), automatic="automatic")


@dataclass(frozen=True)
class PlaneOptions(Options):
    plane: PlaneName | None = option(None, "The navigator's orientation", automatic="coronal, or the images' own")
    criterion: Criterion = option("information", "Place it by what it shows, or by the paper's head-foot motion")


@dataclass(frozen=True)
class TargetOptions(Options):
    drawn_on: int | None = option(None, "The frame that the target was drawn on", automatic="the reference you chose")
    label: str | None = option(None, "The name or value of one label or segment", automatic="all")

    def require_target(self, target: object) -> None:
        if target is None and (self.drawn_on, self.label) != (None, None):
            raise RespMotionError("Give a target, or leave out the label and the frame that it was drawn on.")


@dataclass(frozen=True)
class TrackerOptions(Options):
    drift: bool = option(True, "Follow shifts of the whole patient")
    rule: Rule = option("uncertainty", "Sound the alarm by the expected error, or by the paper's rule on NCC")
    tolerance: float = option(
        2.5, "The most uncertainty to accept", unit="mm", within=(0.01, 1000), only_with=("rule", "uncertainty")
    )


@dataclass(frozen=True)
class GateOptions(Options):
    margin: float | None = option(
        None,
        "Gate the beam by the target as drawn, grown by this much",
        unit="mm",
        within=(0, 50),
        automatic="no gating",
    )
    most_outside: float = option(5.0, "The per cent of the target that may lie outside the gate", within=(0, 50))
    predict_ms: float = option(
        0.0, "The latency: predict the position, and gate, this far ahead", unit="ms", within=(0, 500), alias="predict"
    )
    stale: float = option(1.0, "How long an estimate lasts without a new slice", unit="s", within=(0.01, 3600))


@dataclass(frozen=True)
class LiveOptions(GateOptions, TargetOptions, TrackerOptions):
    """Those of the tracker, its target and the gate in one."""


@dataclass(frozen=True)
class TrackOptions(LiveOptions):
    slice: int | None = option(None, "Use only this plane of each frame, counted from 0", automatic="all")


@dataclass(frozen=True)
class ValidateOptions(ModelOptions, PlaneOptions):
    techniques: tuple[TechniqueName, ...] = option(get_args(TechniqueName), "The techniques to compare")
    positions: int = option(12, "How many other navigator positions to compare", within=(0, 1000))


@dataclass(frozen=True)
class SortOptions(Options):
    phases: int = option(10, "How many phases to sort into", within=(2, 100))
    surrogate: SliceSignal = option("image", "Without a trace, sort by the image's main change or the body's area")
    bins: Bins = option("phase", "Equal steps of time, or of depth")
    drop: int = option(2, "Frames to leave out at each position, before the steady state", within=(0, 1000))


@dataclass(frozen=True)
class RemodelOptions(Options):
    method: Method = option("slabs", "Mend slabs from other breaths, or use the published polynomial fit")
    plane: PlaneName | None = option(None, "How the slices were acquired", automatic="the thickest axis")
    modes: int = option(3, "Modes to keep", within=(1, 100))
    harmonics: int | None = option(
        None, "Harmonics of the cycle to keep", within=(1, 50), automatic="2 or 3, by artefacts", only_with=_SLABS
    )
    degree: int = option(4, "Of the fit over the phases", within=(1, 50), only_with=_POLYNOMIAL)
    spatial_degree: int = option(4, "Of the fit along image lines", within=(1, 50), only_with=_POLYNOMIAL)
    temporal_weight: float = option(0.8, "The share of the fit over the phases", within=(0, 1), only_with=_POLYNOMIAL)


@dataclass(frozen=True)
class SynthesizeOptions(Options):
    phases: int | None = option(None, "How many synthetic phases to make", within=(1, 1000), automatic="as acquired")
    jacobian: bool = option(False, "Darken tissue as it expands")


@dataclass(frozen=True)
class ArtefactOptions(TargetOptions, SynthesizeOptions, RemodelOptions):
    """Those of remodelling, synthesis and review in one."""


@dataclass(frozen=True)
class PetOptions(Options):
    offset: float | None = option(
        None, "What to add to the PET's times to get the navigator's", unit="s", automatic="from the clocks"
    )
    durations: tuple[float, ...] | None = option(
        None,
        "One duration for all PET frames, or one for each",
        unit="s",
        within=(0.001, 1e5),
        automatic="from the files, or until the next",
    )
