"""RespMotionModel: learn how a patient breathes, and recover the 3-D motion from one slice.

Images are `SimpleITK.Image`, points are LPS mm, and times are seconds. Names load when first used, so that importing
the package costs nothing: the imports below are what editors and mypy read, and `__getattr__` reads them too.
"""

import functools
import importlib
from pathlib import Path
from typing import TYPE_CHECKING

__version__ = "0.3.0"

if TYPE_CHECKING:
    from .applications.pet import (
        MatchedFrames as MatchedFrames,
        correct_pet as correct_pet,
        match_pet as match_pet,
        move_attenuation as move_attenuation,
    )
    from .applications.plan import PlannedTarget as PlannedTarget
    from .applications.planning import (
        MidPosition as MidPosition,
        average_image as average_image,
        maximum_image as maximum_image,
        mid_position as mid_position,
    )
    from .applications.targets import MovingTarget as MovingTarget, Trajectory as Trajectory
    from .breathing.navigator import Navigator as Navigator, diaphragm_navigator as diaphragm_navigator
    from .breathing.trace import Trace as Trace
    from .breathing.trace_files import read_trace as read_trace
    from .core.deformation import Deformation as Deformation
    from .core.grid import Grid as Grid
    from .core.motion import Motion as Motion
    from .core.series import Series as Series
    from .errors import Cancelled as Cancelled, RespMotionError as RespMotionError
    from .io.dicom.pet_writing import write_dicom_pet as write_dicom_pet
    from .io.dicom.registration_writing import write_dicom_registrations as write_dicom_registrations
    from .io.dicom.writing import write_dicom_series as write_dicom_series
    from .io.fields import (
        motion_from_fields as motion_from_fields,
        read_motion as read_motion,
        write_fields as write_fields,
    )
    from .io.images import read_image as read_image, write_image as write_image
    from .io.labels import read_labels as read_labels
    from .io.landmarks import read_landmark_sets as read_landmark_sets, read_landmarks as read_landmarks
    from .io.motion import load_motion as load_motion, save_motion as save_motion
    from .io.series import read_series as read_series, write_series as write_series
    from .io.signals import read_signals as read_signals
    from .jobs.comparison import Comparison as Comparison, compare_segments as compare_segments
    from .jobs.fitting import fit_model as fit_model
    from .jobs.gated_pet import GatedCorrection as GatedCorrection, correct_gated_pet as correct_gated_pet
    from .jobs.live import LiveSession as LiveSession, LiveUpdate as LiveUpdate
    from .jobs.pet import PetCorrection as PetCorrection, correct_pet_by_track as correct_pet_by_track
    from .jobs.plan import Plan as Plan, plan as plan
    from .jobs.planning import (
        carry_contours as carry_contours,
        follow_targets as follow_targets,
        itv as itv,
        trajectory as trajectory,
    )
    from .jobs.registration import register as register
    from .jobs.synthesis import Synthesis as Synthesis, remove_artefacts as remove_artefacts
    from .jobs.trace_tracking import track_trace as track_trace
    from .jobs.tracking import target_outlines as target_outlines, track as track
    from .model.fitted_model import FittedModel as FittedModel, SliceFit as SliceFit
    from .model.motion_model import MotionModel as MotionModel, build_model as build_model
    from .model.storage import load_model as load_model
    from .model.surrogate_fit import SurrogateFit as SurrogateFit
    from .model.surrogate_model import build_surrogate_model as build_surrogate_model
    from .model.techniques import Technique as Technique, build_technique as build_technique
    from .phantom import Breathing as Breathing, Phantom as Phantom
    from .reports.fitting import write_fit_report as write_fit_report
    from .reports.review import write_registration_review as write_registration_review
    from .reports.sorting import write_sorting_report as write_sorting_report
    from .reports.synthesis import write_synthesis_report as write_synthesis_report
    from .reports.tracking import write_tracking_report as write_tracking_report
    from .reports.validation import write_validation as write_validation
    from .synthesis.from_model import model_phases as model_phases, model_volumes as model_volumes
    from .synthesis.remodel import remodel as remodel
    from .synthesis.sorting import SortedSeries as SortedSeries, Sorting as Sorting, sort_slices as sort_slices
    from .synthesis.synthesize import synthesize as synthesize
    from .synthesis.trajectories import (
        Agreement as Agreement,
        average_cycle as average_cycle,
        compare_trajectories as compare_trajectories,
        track_template as track_template,
    )
    from .tracking.estimate import Estimate as Estimate
    from .tracking.planes import Plane as Plane
    from .tracking.prediction import Predictor as Predictor
    from .tracking.track import Track as Track, read_track as read_track, track_table as track_table
    from .tracking.tracker import Tracker as Tracker
    from .validation.artefacts import (
        SynthesisReview as SynthesisReview,
        artefact_score as artefact_score,
        review_synthesis as review_synthesis,
    )
    from .validation.checks import Check as Check
    from .validation.leave_one_out import Validation as Validation, validate as validate
    from .validation.lungs import segment_lungs as segment_lungs
    from .validation.measures import (
        SurfaceDistance as SurfaceDistance,
        dice as dice,
        inverse_consistency as inverse_consistency,
        jacobian_image as jacobian_image,
        landmark_error as landmark_error,
        ncc as ncc,
        surface_distance as surface_distance,
    )
    from .validation.review import RegistrationReview as RegistrationReview, review_registration as review_registration

else:

    @functools.cache
    def _modules() -> dict[str, str]:
        """Each public name's module."""
        import ast

        nodes = ast.walk(ast.parse(Path(__file__).read_bytes()))
        imports = [node for node in nodes if isinstance(node, ast.ImportFrom) and node.level]
        return {alias.name: node.module for node in imports for alias in node.names}

    def __dir__() -> list[str]:
        return sorted(_modules())

    def __getattr__(name: str) -> object:
        if name == "__all__":
            return __dir__()
        if name not in _modules():
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(importlib.import_module(f".{_modules()[name]}", __name__), name)
