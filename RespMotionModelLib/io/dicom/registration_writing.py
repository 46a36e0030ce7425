"""A motion as Deformable Spatial Registration objects (PS3.3 C.20.3)."""

import contextlib
import logging
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import SimpleITK as sitk
from pydicom.uid import DeformableSpatialRegistrationStorage

from ...core.grid import Array, Grid
from ...core.kernels.warping import resample_field
from ...core.motion import Motion
from ...errors import RespMotionError
from ..atomic import PathLike, whole_files
from ..listing import files_in
from .choices import choices_among
from .inventory import take_inventory
from .pixels import pixels_of
from .places import grouped
from .reading import scan_of
from .slices import Slice
from .study import Study, decimals, item, references, save

_FIRST_NUMBER = 9500
_COMPARED = 5  # slices of a frame


def write_dicom_registrations(motion: Motion, folder: PathLike, *, like: PathLike) -> None:
    """Write a Deformable Spatial Registration object for each frame.

    The registered space is the reference's and the source is the frame's, so the vectors, in LPS mm, lead to the frame.
    Their grid lies along the patient's axes, since some readers assume that.

    Args:
        motion: The motion of the frames.
        folder: Where to write the files, from `registration000.dcm` on. Earlier ones there are replaced.
        like: The DICOM folder of the frames, or a file in it. Each object refers to its frame's images there. Other
            images give only the patient, the study and the frame of reference.

    Raises:
        RespMotionError: If `like` does not hold images of exactly one frame of reference, or the folder cannot be
            written to.
    """
    study, grid = Study.of(like), _along_the_patient(motion.grid)
    images = _source_images(motion, study, Path(like))
    identity = {
        "FrameOfReferenceTransformationMatrix": decimals(np.eye(4)),
        "FrameOfReferenceTransformationMatrixType": "RIGID",
    }
    with whole_files(folder, inputs=[like]) as scratch:
        for frame, field in enumerate(motion.fields):
            label = f"Frame {motion.reference_index} to frame {frame}"
            dataset = study.new_series(DeformableSpatialRegistrationStorage, "REG", label, _FIRST_NUMBER + frame)
            dataset.ContentDate, dataset.ContentTime = dataset.InstanceCreationDate, dataset.InstanceCreationTime
            dataset.ContentLabel, dataset.ContentDescription, dataset.ContentCreatorName = f"FRAME{frame}", label, None
            source = item(
                SourceFrameOfReferenceUID=dataset.FrameOfReferenceUID,
                RegistrationTypeCodeSequence=[
                    item(CodeValue="125024", CodingSchemeDesignator="DCM", CodeMeaning="Image Content-based Alignment")
                ],
                PreDeformationMatrixRegistrationSequence=[item(**identity)],
                PostDeformationMatrixRegistrationSequence=[item(**identity)],
                DeformableRegistrationGridSequence=[_lattice(resample_field(field, motion.grid, grid), grid)],
            )
            dataset.DeformableRegistrationSequence, dataset.Laterality = [source], None
            if images:
                source.ReferencedImageSequence = references(images[frame])
                dataset.ReferencedSeriesSequence = _by_series([*images[motion.reference_index], *images[frame]])
            save(dataset, 1, scratch / f"registration{frame:03d}.dcm")


def _along_the_patient(nodes: Grid) -> Grid:
    """The same nodes in the order of L, P and S; or, for an oblique or sheared grid, closer ones around it."""
    low, high = nodes.corners.min(axis=0), nodes.corners.max(axis=0)
    is_aligned = np.allclose(np.abs(nodes.axes).max(axis=0), 1, rtol=0, atol=1e-9)
    spacing = np.abs(nodes.axes) @ nodes.spacing if is_aligned else np.full(3, np.median(nodes.spacing) / 2)
    return Grid(tuple(np.ceil((high - low) / spacing - 1e-6) + 1), tuple(spacing), tuple(low))


def _lattice(field: Array, grid: Grid) -> Any:
    return item(
        ImagePositionPatient=decimals(grid.origin),
        ImageOrientationPatient=decimals(grid.axes.T[:2]),
        GridDimensions=list(grid.size),
        GridResolution=list(grid.spacing),
        VectorGridData=field.astype("<f4").tobytes(),
    )


def _by_series(slices: Sequence[Slice]) -> list[Any]:
    """The Common Instance Reference module, which names whole files."""
    items = []
    for series in grouped(slices, lambda image: image.tags["SeriesInstanceUID"]):
        instances = [
            item(
                ReferencedSOPClassUID=each.ReferencedSOPClassUID, ReferencedSOPInstanceUID=each.ReferencedSOPInstanceUID
            )
            for each in references(series)
        ]
        items.append(item(SeriesInstanceUID=series[0].tags["SeriesInstanceUID"], ReferencedInstanceSequence=instances))
    return items


def _source_images(motion: Motion, study: Study, like: Path) -> list[Sequence[Slice]]:
    """Each frame's slices, known by their pixels. None if the frames are not these images."""
    for slices in _around(study, like):
        for choice in choices_among(slices):
            with contextlib.suppress(RespMotionError):  # such as another series, with a slice missing
                if not choice.as_slices and (found := _matched(motion, scan_of(choice).frames)):
                    return found
    logging.getLogger(__name__).warning(
        "The frames are not among the DICOM images given, so the registrations do not say which images they are of."
    )
    return []


def _around(study: Study, like: Path) -> Iterator[Sequence[Slice]]:
    """The slices given. For a file, then those of its folder, and of the folders beside it that begin like it."""

    def related(files: Sequence[Path]) -> list[Slice]:
        found = take_inventory(files).slices
        return [each for each in found if each.tags.get("FrameOfReferenceUID") == study.source.FrameOfReferenceUID]

    yield study.slices
    if like.is_file() and len(own := related(files_in(folder := like.resolve().parent))) > len(study.slices):
        yield own
        with contextlib.suppress(PermissionError):
            beside = map(files_in, folder.parent.iterdir())
            yield [each for files in beside if related(files[:3]) for each in related(files)]


def _matched(motion: Motion, frames: Sequence[Sequence[Slice]]) -> list[Sequence[Slice]]:
    """Without its frames, a motion can be matched only as a whole, by its reference."""
    if len(frames) < len(motion):
        return []
    if motion.series is None:
        is_whole = len(frames) == len(motion) and _shows(motion.reference, frames[motion.reference_index])
        return list(frames) if is_whole else []
    found, waiting = [], iter(frames)
    for image in motion.series:
        if (frame := next((each for each in waiting if _shows(image, each)), None)) is None:
            return []
        found.append(frame)
    return found


def _shows(image: sitk.Image, slices: Sequence[Slice]) -> bool:
    for each in slices[len(slices) // (2 * _COMPARED) :: -(-len(slices) // _COMPARED)]:
        stored = pixels_of(each)
        cut = sitk.Resample(image, each.grid.image(stored[None]), sitk.Transform(), sitk.sitkNearestNeighbor)
        if not np.allclose(sitk.GetArrayViewFromImage(cut)[0], stored, rtol=1e-4):
            return False
    return True
