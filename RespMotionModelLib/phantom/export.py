"""The phantom's 4D-CT and its lesion, as a planning system exports them."""

from pathlib import Path

import numpy as np
import SimpleITK as sitk
from pydicom.uid import CTImageStorage, generate_uid

from ..core.grid import Array, Grid
from ..core.kernels.filters import smooth
from ..core.progress import Progress, reporting
from ..core.series import Series
from ..core.shapes import Shape
from ..io.atomic import PathLike, whole_files
from ..io.dicom.inventory import take_inventory
from ..io.dicom.slices import Slice
from ..io.dicom.structure_writing import Drawing, write_structure_set
from ..io.dicom.study import Study, item
from ..io.dicom.writing import Scale, write_slices
from .acquisitions import STACK
from .breathing import Breathing
from .thorax import Phantom

SAMPLE_GRID = STACK.resized((160, 160, 60))
_PIXEL, _AROUND_LESION = 0.25, 16.0  # mm


def write_planning_export(
    folder: PathLike,
    phantom: Phantom | None = None,
    *,
    grid: Grid = SAMPLE_GRID,
    phases: int = 10,
    drawn_on: int = 5,
    progress: Progress | None = None,
) -> None:
    """Write one breath as a CT series for each phase, and a structure set with the lesion as "GTV" on one of them."""
    phantom = phantom or Phantom(breathing=Breathing("regular"))
    times = phantom.breathing.period * np.arange(phases) / phases
    with whole_files(folder) as scratch:
        slices = write_phases(phantom.series(times, grid=grid, contrast="ct"), scratch, progress)[drawn_on]
        lesion = Drawing("GTV", "The phantom's lesion", "GTV", (255, 0, 0), _lesion(phantom, times[drawn_on], grid))
        write_structure_set([lesion], slices, Study(slices), ("Sample", "Sample"), 99, scratch / "structures.dcm")


def write_phases(series: Series, folder: Path, progress: Progress | None = None) -> list[list[Slice]]:
    """Write frames in HU as the 4D-CT of a made-up patient, and return each one's slices."""
    study = {
        "PatientName": "Phantom^Breathing", "PatientID": "PHANTOM", "PatientPosition": "HFS", "Modality": "CT",
        "SOPClassUID": CTImageStorage, "ImageType": ["ORIGINAL", "PRIMARY", "AXIAL"], "Manufacturer": "RespMotionModel",
        "StudyInstanceUID": generate_uid(None), "FrameOfReferenceUID": generate_uid(None),
    }  # fmt: skip
    written = []
    for index in reporting(range(len(series)), len(series), progress, "Writing the 4D-CT"):
        name = f"4D-CT {100 * index / len(series):.0f}%"
        dataset = item(**study, SeriesInstanceUID=generate_uid(None), SeriesNumber=index + 1, SeriesDescription=name)
        paths = write_slices(dataset, series[index], Scale(1.0, True), folder / f"phase{index:02d}")
        written.append(take_inventory(paths).slices)
    return written


def _lesion(phantom: Phantom, time: float, grid: Grid) -> list[Array]:
    """Its outline in the middle of each slice."""
    centre, reach = grid.indices_at(phantom.lesion(time)), _AROUND_LESION / np.array(grid.spacing)
    box = grid.cropped(np.floor(centre - reach), np.ceil(centre + reach))
    fine = box.resized((*np.round(box.extent[:2] / _PIXEL), box.size[2]))
    planes = [phantom.mask("lesion", time, grid=fine.slice_at(2, k, _PIXEL)) for k in range(fine.size[2])]
    inside = np.concatenate([sitk.GetArrayFromImage(each) for each in planes]).astype(np.float32)
    return Shape(smooth(inside, [0, 1, 1]) - 0.5, fine).contours()
