"""Loading, placing a target, and export."""

import numpy as np
import slicer

from ...errors import RespMotionError
from ...io.listing import natural_order
from ...mrml.models import model_of
from ...mrml.nodes import PREFIX, Node, add_node
from ...mrml.sequences import browser_of
from ...mrml.volumes import series_of
from ...options import ExportOptions, ImportOptions, LandmarkOptions, ReadOptions
from ...phantom.anatomy import LESION_CENTRE
from ...phantom.sample import SAMPLES
from .. import dialogs
from .steps import Steps

TRACE_FILES = "Traces (*.vxp *.csv *.txt *.dcm);;All files (*)"
_FIELD_FORMATS = (".nii.gz", ".nii", ".nrrd")
_NEXT = {
    "tracking": "16 volumes to learn from, a lesion, and later slices that end with a deep breath. Next: Track.",
    "synthesis": "axial cine of irregular breathing, at one position after another. Next: Synthesise.",
    "planning": "a 4D-CT of ten phases, with a lesion drawn on the first. Next: Follow the target.",
    "pet": "volumes to learn from, and PET frames with navigator slices of the same time. Next: Correct PET.",
    "gates": "a 4D-CT of ten phases from exhale on, and six PET gates from inhale on. Next: Correct gates.",
    "validation": "16 volumes of free breathing. Next: Validate.",
    "belt": "16 volumes with a belt's trace, and a later trace in other units, with a cough and a gap. Next: Track.",
    "slices": "8 sweeps of irregular breathing over 26 sagittal positions, with no surrogate. Next: Fit model.",
}


class DataActions(Steps):
    def load_sample(self, task: str) -> None:
        name = task if task in SAMPLES else "tracking"
        main, *others = SAMPLES[name]
        node = self._logic.load_sample(name)
        self._settings[main.role], self._settings["target"] = node, None
        if (trace := self._settings["trace"]) and trace.GetAttribute(PREFIX + "Sample"):  # of another sample's breaths
            self._settings["trace"] = None
        for part in others:
            self._settings[part.role] = node.GetNodeReference(PREFIX + part.role)
        if (track := self._settings["track"]) and track.GetNodeReference(PREFIX + "moments"):
            self._settings["track"] = None
        if name == "belt":
            self._settings["trace_offset"] = self._settings["later_offset"] = self._settings["calibration"] = None
        if name == "slices":
            self._settings["trace"] = self._settings["signals"] = None
        self._show_series(node, LESION_CENTRE)
        browser_of(node).SetSelectedItemNumber(0)
        if (target := self._settings["target"]) is not None:
            self._settings["drawn_on"] = 0
            self._views.reveal(target).SetVisibility2DFill(False)
        self._say(f"The sample is {_NEXT[task]}")

    def load_file(self, selector: str) -> None:
        self._load(dialogs.file_to_open("Load a series"), selector)

    def load_folder(self, selector: str) -> None:
        self._load(dialogs.folder("Load a folder of frames"), selector)

    def _load(self, path: str, selector: str) -> None:
        labels, likeliest = self._logic.list_series(path)
        choice = 1 + dialogs.one_of("Which series?", labels, likeliest - 1) if len(labels) > 1 else None
        name = {"pet": "PET frames", "more_volumes": "New volumes"}.get(selector, selector.capitalize())
        stated = {option: self._settings[option] for option in ("frame_time", "time_axis")}
        sequence = self._logic.load_series(path, name=name, choose=choice, **stated)
        self._settings[selector], series = sequence, series_of(sequence)
        self._show_series(sequence)
        timing = "without times" if series.times is None else f"over {np.ptp(series.times):.1f} s"
        self._say(f"Loaded {len(series)} frames of {'x'.join(map(str, series.grid.size))} voxels, {timing}.")

    def drop_frames(self) -> None:
        frames = self._options(ReadOptions)["leave_out"]
        if frames is None:
            raise RespMotionError("Type the numbers of the frames under Leave out, such as: 3 7")
        settings, kept = self._settings, self._logic.leave_out(self._settings["volumes"], frames)
        if settings["images"] is settings["volumes"]:
            settings["images"] = kept
        settings["volumes"], settings["leave_out"], settings["reference"] = kept, None, None
        self._show_series(kept)
        self._say(f"The volumes are now a copy with {kept.GetNumberOfDataNodes()} frames, which are numbered anew.")

    def load_trace(self) -> None:
        self._load_trace(dialogs.file_to_open("Load a trace", TRACE_FILES))

    def load_trace_folder(self) -> None:
        self._load_trace(dialogs.folder("A DICOM folder with a respiratory waveform"))

    def _load_trace(self, path: str) -> None:
        self._settings["trace"] = self._logic.load_trace(path, column=self._settings["trace_column"])
        seconds = self._chart_trace(self._settings["trace"])
        self._say(f"Loaded {seconds:.0f} s of breathing. Trace offset relates its clock to the images'.")

    def load_landmarks(self) -> None:
        paths = dialogs.files_to_open("A file of landmarks for each frame", "Landmarks (*.csv *.txt *.fcsv *.json)")
        self._settings["landmarks"] = self._logic.load_landmarks(
            sorted(paths, key=natural_order), **self._options(LandmarkOptions)
        )
        self._say(f"Loaded the landmarks of {len(paths)} frames, in the order of their names. Next: Validate.")

    def load_fields(self) -> None:
        folder, settings = dialogs.folder("A folder of fields"), self._settings
        motion = self._logic.load_fields(
            folder, settings["volumes"], settings["reference"], **self._options(ImportOptions)
        )
        settings.choose("motion", motion)
        self._say("These fields are now the motion, in place of our registration. Check them with Before and after.")

    def place_target(self) -> None:
        settings, scene, volumes = self._settings, self._context.scene, self._settings["volumes"]
        if volumes is None:
            model = model_of(settings["model"])
            self._screen.stage.use(settings["model"], lambda: model.reference)
            self._views.show_planes(self._screen.stage.anatomy, self._screen.stage.grid)
            self._screen.stage.move(model.deformation(model.basis.rest))
        else:
            self._show_series(volumes)

        def note_frame() -> None:
            if settings["target"] is point:
                settings["drawn_on"] = browser_of(volumes).GetSelectedItemNumber() if volumes else model.reference_index

        point: Node = add_node(scene, "vtkMRMLMarkupsFiducialNode", "Target")
        point.CreateDefaultDisplayNodes()
        point.SetMaximumNumberOfControlPoints(1)
        point.SetControlPointLabelFormat("%N")
        settings["target"] = point
        self._workspace.observers.keep("placing", point, point.PointPositionDefinedEvent, note_frame)
        slicer.modules.markups.logic().SetActiveList(point)
        slicer.modules.markups.logic().StartPlaceMode(False)
        self._say("Click on the target in a view. You can drag it later, and the result follows.")

    def export_fields(self) -> None:
        ending = _FIELD_FORMATS[dialogs.one_of("In which format?", _FIELD_FORMATS)]
        options = {"grid": self._settings["field_grid"], "ending": ending, **self._options(ExportOptions)}
        self._logic.export_fields(self._settings["motion"], dialogs.empty_folder(), **options)
        self._say("The fields are written, a file for each frame.")

    def export_dicom(self) -> None:
        like = dialogs.file_to_open("One DICOM file of the source images")
        self._logic.export_dicom(self._settings["exported"], dialogs.empty_folder(), like=like)
        self._say("The DICOM files are written, in the source images' study.")
