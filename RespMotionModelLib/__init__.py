"""RespMotionModel: learn how a patient breathes, and recover the 3-D motion from one slice.

Images are `SimpleITK.Image`, points are LPS mm, and times are seconds. Names load when first used, so that importing
the package costs nothing.
"""

import importlib
from typing import Any

__version__ = "0.2.0"

_NAMES = {
    "core.deformation": ["Deformation"],
    "errors": ["Cancelled", "RespMotionError"],
    "core.grid": ["Grid"],
    "core.motion": ["Motion"],
    "core.series": ["Series"],
    "breathing.trace": ["Trace"],
    "applications.pet": ["correct_pet", "match_pet", "move_attenuation"],
    "io.fields": ["motion_from_fields", "read_motion", "write_fields"],
    "io.dicom.writing": ["write_dicom_registrations", "write_dicom_series"],
    "io.landmarks": ["read_landmarks"],
    "applications.planning": ["average_image", "carry_contours", "itv", "maximum_image", "mid_position", "trajectory"],
    "io.images": ["read_image", "write_image"],
    "io.motion": ["load_motion", "save_motion"],
    "io.series": ["read_series", "write_series"],
    "breathing.trace_files": ["read_trace"],
    "model.motion_model": ["MotionModel", "build_model", "load_model"],
    "tracking.prediction": ["Predictor"],
    "tracking.planes": ["Plane"],
    "model.techniques": ["build_technique"],
    "tracking.track": ["track_table"],
    "tracking.tracker": ["Estimate", "Tracker"],
    "phantom": ["Breathing", "Phantom"],
    "breathing.navigator": ["Navigator", "diaphragm_navigator"],
    "jobs.registration": ["register"],
    "synthesis.remodel": ["remodel"],
    "synthesis.sorting": ["sort_slices"],
    "synthesis.synthesize": ["synthesize"],
    "synthesis.trajectories": ["average_cycle", "compare_trajectories", "track_template"],
    "validation.artefacts": ["artefact_score", "review_synthesis"],
    "reports.synthesis": ["write_synthesis_report"],
    "validation.leave_one_out": ["Validation", "validate"],
    "validation.lungs": ["segment_lungs"],
    "validation.measures": [
        "dice",
        "inverse_consistency",
        "jacobian_image",
        "landmark_error",
        "ncc",
        "surface_distance",
    ],
    "reports.validation": ["write_validation"],
}
_MODULES = {name: module for module, names in _NAMES.items() for name in names}

__all__ = sorted(_MODULES)  # noqa: PLE0605


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f".{_MODULES[name]}", __name__), name)


def __dir__() -> list[str]:
    return __all__
