"""The times of sequences that Slicer's DICOM module loaded. Their index only counts frames."""

import functools
from pathlib import Path

import numpy as np
import slicer

from ..core.clock import UNKNOWN, Timing
from .nodes import Node

# The tags by which MultiVolumeImporter tells frames apart, where they are times. Echo time and the like are not.
_TIME_TAGS = ("TriggerTime", "AcquisitionTime", "SeriesTime", "ContentTime", "Time", "DeltaStartTime")
_SECONDS = {"ms": 1e-3, "s": 1.0, "sec": 1.0}


def dicom_timing(sequence: Node, items: list[Node]) -> Timing | None:
    """From the DICOM files while they are at hand, since only they give the clock; else from Slicer's attributes."""
    files = _files_of(sequence, items)
    if all(frame and all(Path(file).is_file() for file in frame) for frame in files):
        timing = _read_timing(tuple(map(tuple, files)))
        if timing.times is not None or timing.durations is not None:  # gates have only the second
            return timing
    if sequence.GetAttribute("MultiVolume.FrameIdentifyingDICOMTagName") in _TIME_TAGS:
        texts = [label for frame in _by_frame(sequence, "FrameLabels") for label in frame]
        scale = _SECONDS.get(sequence.GetAttribute("MultiVolume.FrameIdentifyingDICOMTagUnits"), np.nan)
    else:
        texts, scale = [item.GetAttribute("DICOM.triggerTime") or "nan" for item in items], _SECONDS["ms"]
    times = scale * np.array(texts, float)
    rising = len(times) == len(items) > 1 and np.all(np.diff(times) > 0)
    return Timing(times - times[0], None, UNKNOWN) if rising else None


def _by_frame(sequence: Node, attribute: str) -> list[list[str]]:
    """Each item's share of one of MultiVolumeImporter's lists. Index values are its frame numbers."""
    entries = (sequence.GetAttribute(f"MultiVolume.{attribute}") or "").split(",")
    share = len(entries) // int(sequence.GetAttribute("MultiVolume.NumberOfFrames") or len(entries) + 1)
    values = map(sequence.GetNthIndexValue, range(sequence.GetNumberOfDataNodes()))
    return [entries[int(value) * share :][:share] if value.isdecimal() else [] for value in values]


def _files_of(sequence: Node, items: list[Node]) -> list[list[str]]:
    database = getattr(slicer, "dicomDatabase", None)
    if sequence.GetAttribute("MultiVolume.FrameFileList") or database is None:
        return _by_frame(sequence, "FrameFileList")
    instances = ((item.GetAttribute("DICOM.instanceUIDs") or "").split() for item in items)
    return [[database.fileForInstance(uid) for uid in frame] for frame in instances]


@functools.lru_cache(8)
def _read_timing(files: tuple[tuple[str, ...], ...]) -> Timing:
    from ..io.dicom.clocks import frame_timing  # pydicom takes a while to load
    from ..io.dicom.inventory import take_inventory

    frames = [take_inventory([*map(Path, frame)]).slices for frame in files]
    return frame_timing(frames) if all(frames) else Timing()
