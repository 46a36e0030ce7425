"""What each control of the panel needs, and what it offers."""

from collections.abc import Iterable

from .. import options

# How to ask for a selector, where its name will not do.
_WORDS = {
    "pet": "PET frames",
    "moved": "a node to move",
    "exported": "a sequence",
    "track": "a track result",
    "motion": "a motion, or build a model",
    "model": "or build a model",
}

# Each button and slider, with the selectors that it needs filled.
NEEDS = {
    "load_sample": (),
    "load_file": (),
    "load_folder": (),
    "build_model": ("volumes",),
    "register": ("volumes",),
    "find_plane": ("model",),
    "update_model": ("model", "volumes"),
    "open_model": (),
    "save_model": ("model",),
    "weight": ("model",),
    "run_track": ("model", "slices"),
    "export_track": ("track",),
    "sort_slices": ("slices",),
    "synthesize": ("volumes",),
    "phase": ("clean_motion",),
    "segment_lungs": ("motion",),
    "compare_lungs": ("motion", "reference_lungs", "frame_lungs"),
    "validate": ("motion",),
    "attach": ("moved",),
    "correct_pet": ("pet", "track"),
    "load_trace": (),
    "load_fields": ("volumes",),
    "carry_contours": ("motion", "target"),
    "trace_target": ("motion", "target"),
    "make_itv": ("motion", "target"),
    "mid_position": ("motion",),
    "combine_frames": ("volumes",),
    "export_fields": ("motion",),
    "export_dicom": ("exported",),
}

# The options that each section shows.
FORMS = {
    "data_advanced": (options.ReadOptions, options.TargetOptions, options.TraceOptions, options.ImportOptions),
    "model_advanced": (options.RegisterOptions, options.ModelOptions, options.PlaneOptions),
    "track_advanced": (options.TrackOptions, options.LiveOptions),
    "synthesis_advanced": (options.SortOptions, options.ArtefactOptions),
    "validate_section": (options.ValidateOptions,),
    "apply_section": (options.PetOptions, options.ExportOptions),
}

_VOLUMES = ("vtkMRMLSequenceNode", "DataNodeClassName", "vtkMRMLScalarVolumeNode")
_MOTION = ("vtkMRMLSequenceNode", "RespMotionModel.Kind", "Motion")

# Which nodes each selector offers: a class, an attribute and its value.
FILTERS = {
    **dict.fromkeys(("volumes", "slices", "cine", "pet"), _VOLUMES),
    **dict.fromkeys(("motion", "clean_motion"), _MOTION),
    "model": ("vtkMRMLTextNode", "RespMotionModel.Kind", "Model"),
    "track": ("vtkMRMLTableNode", "RespMotionModel.Kind", "Track"),
    "trace": ("vtkMRMLTableNode", "RespMotionModel.Kind", "Trace"),
    "peaks": ("vtkMRMLTableNode", "RespMotionModel.Kind", "Peaks"),
}


def request(selectors: Iterable[str]) -> str:
    """The tooltip that asks for these selectors to be filled; empty for none."""
    words = [_WORDS.get(name, name.replace("_", " ")) for name in selectors]
    return f"First choose {' and '.join(words)}." if words else ""
