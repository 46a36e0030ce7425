"""A planning system's export: which images are the phases, which ROI is the target, and what it was drawn on."""

import re
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from ...core.progress import Progress
from ...core.series import checked_frame
from ...errors import RespMotionError
from ...options.planning import PlanOptions
from ..listing import files_under
from .choices import Choice, Rank, choices_among
from .inventory import Inventory, names_of, take_inventory
from .objects import find_objects
from .reading import Scan, chosen_scan
from .slices import Slice
from .structures import STRUCTURE_SET, Roi, called, names_among, read_rois

_MOST_LISTED = 60
_COMBINED = {
    "the average": re.compile(r"(?<![a-z])(ave-?ip|aip|ave|avg|average|mean)(?![a-z])", re.IGNORECASE),
    "the MIP": re.compile(r"(?<![a-z])(mip|max-?ip)(?![a-z])", re.IGNORECASE),
}


class UndecidedError(RespMotionError):
    """A question that only the user can answer. `answers` holds each value of `option`, by its words."""

    def __init__(self, question: str, how: str, option: str, answers: dict[str, Any]) -> None:
        listing = "".join(f"\n  {words}" for words in list(answers)[:_MOST_LISTED])
        super().__init__(f"{question} {how}:{listing}" + "\n  ..." * (len(answers) > _MOST_LISTED))
        self.question, self.option, self.answers = question, option, answers


class Export(NamedTuple):
    """The phases, the target, the index of its phase, and whatever a reader of the results should know of that."""

    scan: Scan
    roi: Roi
    drawn_on: int
    cautions: list[str]


def read_export(folder: Path, options: PlanOptions, structures: Path | None, progress: Progress | None) -> Export:
    label, choose, drawn_on = options.label, options.choose, options.drawn_on
    if structures is None:
        files, inventory = find_objects(folder, [STRUCTURE_SET], "an RT structure set beside the phases", progress)
    else:
        files, inventory = (
            find_objects(structures, [STRUCTURE_SET], "an RT structure set")[0],
            images_in(folder, progress),
        )
    rois, cautions = _named(label, files, inventory)
    scan = _phases(inventory, choose, rois, folder)
    frame = None if drawn_on is None else checked_frame(drawn_on, len(scan.frames), "phase that was drawn on")
    roi = _one_of(rois, scan, inventory, frame, folder)
    if (found := phase_of(roi, scan, inventory, frame)) is None:
        reason = "The structure set does not say which images it was drawn on."
        raise _which_phase(reason, scan)
    if len(rois) > 1:
        cautions.append(f"{len(rois)} structure sets have an ROI '{roi.name}'. One for phase {found} was used.")
    if phases_named(roi, scan) != [found]:
        cautions.append(f"'{roi.name}' is taken to lie on phase {found}, as you said. {_origin(roi, scan, inventory)}")
    return Export(scan, roi, found, cautions)


def frame_drawn_on(
    path: Path,
    folder: Path,
    choose: int | None,
    kept: Callable[[int], list[int]],
    label: str | None = None,
    drawn_on: int | None = None,
) -> int | None:
    """The frame that a structure set's ROIs were drawn on, among those of a folder's that `kept(count)` lists.

    It is `drawn_on` if the ROIs have no references, or if the folder is not DICOM.
    """
    if not (inventory := images_in(folder)).slices:
        return drawn_on
    scan = chosen_scan(inventory, choose)
    scan = scan._replace(frames=[scan.frames[n] for n in kept(len(scan.frames))])
    if not scan.frames:  # which reading them will refuse
        return drawn_on
    stated = None if drawn_on is None else checked_frame(drawn_on, len(scan.frames), "phase that was drawn on")
    if len(found := {phase_of(roi, scan, inventory, stated) for roi in called(label, read_rois(path))}) > 1:
        raise RespMotionError(f"The ROIs in {path} were drawn on different phases. Pick one with --label.")
    return found.pop()


def images_in(folder: Path, progress: Progress | None = None) -> Inventory:
    if not folder.exists():
        raise RespMotionError(f"There is no file or folder {folder}.")
    return take_inventory(files_under(folder), progress)


def phases_named(roi: Roi, scan: Scan) -> list[int]:
    """The frames that an ROI refers to: by their images, or else by their series."""
    of_series = [n for n, frame in enumerate(scan.frames) if frame[0].tags.get("SeriesInstanceUID") in roi.series]
    of_images = [n for n, frame in enumerate(scan.frames) if _holds(frame, roi)]
    return [n for n in of_images if n in of_series] or of_images or of_series


def phase_of(roi: Roi, scan: Scan, inventory: Inventory, stated: int | None) -> int | None:
    """The frame that an ROI was drawn on. None if neither its references nor the user have said anything."""
    named = phases_named(roi, scan)
    if stated is not None and named and stated not in named:
        raise RespMotionError(
            f"'{roi.name}' was drawn on phase {named[0]} by its references, and not on {stated}. Leave out the phase."
        )
    if stated is None and len(named) != 1 and (roi.images or roi.series or _is_elsewhere(roi, scan)):
        raise _which_phase(_origin(roi, scan, inventory), scan)
    return named[0] if stated is None and named else stated


def _holds(slices: Sequence[Slice], roi: Roi) -> bool:
    return any(image.tags.get("SOPInstanceUID") in roi.images for image in slices)


def _is_elsewhere(roi: Roi, scan: Scan) -> bool:
    return roi.frame_of_reference not in ("", scan.frames[0][0].tags.get("FrameOfReferenceUID"))


def _named(label: str | None, files: Sequence[Path], inventory: Inventory) -> tuple[list[Roi], list[str]]:
    """The ROIs of one name. A damaged structure set stops the job only if no other has that name."""
    rois, damage = list[Roi](), list[RespMotionError]()
    for file in files:
        try:
            rois += read_rois(file)
        except RespMotionError as error:
            damage.append(error)
    found, lost = called(label, rois), len(damage) + len(inventory.unreadable)
    if not found and damage:
        raise damage[0]
    if not rois:
        raise RespMotionError(f"Found no ROI with closed contours in {names_of(files)}. Export the target too.")
    if len(names_among(found)) != 1:
        question = "Which ROI is the target?"
        if label is not None:
            question = f"Found {len(names_among(found))} ROIs with closed contours called '{label}'. {question}"
        names = {name: name for name in names_among(rois)}
        raise UndecidedError(question, "Name one with --label or label=", "label", names)
    return found, [f"{lost} files in the export are damaged, and were not used."] * bool(lost)


def _phases(inventory: Inventory, choose: int | None, rois: Sequence[Roi], folder: Path) -> Scan:
    """Of several scans, that which the target was drawn on, or else that in its frame of reference."""
    choices = dict(enumerate(choices_among(inventory.slices), start=1))
    if choose is None and choices:
        scans = [n for n, each in choices.items() if each.rank == Rank.OVER_TIME and _is_4d(each)]
        drawn = [n for n in scans if any(_holds(list(choices[n].slices), roi) for roi in rois)]
        frames = {roi.frame_of_reference for roi in rois}
        beside = [n for n in scans if next(choices[n].slices).tags.get("FrameOfReferenceUID") in frames]
        if len(best := drawn or beside or scans) != 1:
            raise UndecidedError(
                f"Found {len(best)} CT or MR scans of several phases in {folder}. Which images are the phases?",
                "Export all phases, or pick one of these with --choose N or choose=N",
                "choose",
                {f"{n}: {each.label}": n for n, each in choices.items()},
            )
        choose = best[0]
    scan = chosen_scan(inventory, choose) if choices else None
    if scan is None or len(scan.frames) < 2 or scan.grids[0].plane_axis is not None:
        found = "no images" if scan is None else f"{len(scan.frames)} frames of {scan.grids[0]}"
        raise RespMotionError(f"Found {found} in {folder}. Expected a volume for each of 2 phases or more.")
    return scan


def _is_4d(choice: Choice) -> bool:
    is_volume = not choice.as_slices and len(choice.parts[0]) > 1
    return is_volume and next(choice.slices).tags.get("Modality") in ("CT", "MR")


def _one_of(rois: list[Roi], scan: Scan, inventory: Inventory, stated: int | None, folder: Path) -> Roi:
    """Of ROIs with one name, the only one on a phase, or on the phase that the user has stated."""
    named = {roi: phases_named(roi, scan) for roi in rois}
    best = [roi for roi in rois if named[roi] and stated in (None, *named[roi])] or [r for r in rois if not named[r]]
    if len(best := best or rois) == 1:
        return best[0]
    if len({roi.path for roi in best}) == 1:
        raise RespMotionError(f"{best[0].path} has {len(best)} ROIs called '{best[0].name}'. Rename all but one.")
    answers = {}
    for roi in best:
        where = f"On phase {named[roi][0]}." if len(named[roi]) == 1 else _origin(roi, scan, inventory)
        answers[f"{roi.path} ('{roi.set_label}'). {where}"] = roi.path
    question = f"{len(answers)} structure sets in {folder} have an ROI '{best[0].name}'. Which is meant?"
    raise UndecidedError(question, "Name one with --structures FILE or structures=", "structures", answers)


def _origin(roi: Roi, scan: Scan, inventory: Inventory) -> str:
    """What an ROI was drawn on, if that is not one phase. It names no series, whose description may name a patient."""
    if named := phases_named(roi, scan):
        return f"Its references fit {len(named)} phases."
    images = (
        each.tags
        for each in inventory.slices
        if each.tags.get("SOPInstanceUID") in roi.images or each.tags.get("SeriesInstanceUID") in roi.series
    )
    if (tags := next(images, None)) is not None:
        words = f"{tags.get('SeriesDescription', '')} {tags.get('ImageType', '')}"
        kind = next((name for name, pattern in _COMBINED.items() if pattern.search(words)), "another scan")
        text = f"It was drawn on {kind} ({tags.get('Modality')} series {tags.get('SeriesNumber')}), not on a phase."
    elif roi.images or roi.series:
        text = "It was drawn on images that are not in the folder, such as the average or another scan."
    else:
        text = "The structure set does not say which images it was drawn on."
    return text + " It has another frame of reference, so its coordinates may not fit." * _is_elsewhere(roi, scan)


def _which_phase(reason: str, scan: Scan) -> UndecidedError:
    return UndecidedError(
        f"The target's phase is not known. {reason} A contour on an average or a MIP already holds motion, and is "
        "best drawn again on one phase. Which phase does it fit?",
        "Say so with --drawn-on N or drawn_on=N",
        "drawn_on",
        {f"{n}: {frame[0].tags.get('SeriesDescription', '')}": n for n, frame in enumerate(scan.frames)},
    )
