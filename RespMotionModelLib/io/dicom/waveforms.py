"""Respiratory waveforms (PS3.3 C.10.9)."""

from pathlib import Path
from typing import Any

import numpy as np
from pydicom import uid
from pydicom.waveforms.numpy_handler import multiplex_array

from ...core.grid import Array
from ...core.progress import Progress
from ...core.targets import distinct
from ...errors import RespMotionError
from .inventory import names_of
from .objects import find_objects, opened

_CLASSES = (uid.RespiratoryWaveformStorage, uid.MultichannelRespiratoryWaveformStorage)
_WHAT = "a DICOM respiratory waveform"


def read_waveform(path: Path, channel: str | None, progress: Progress | None = None) -> tuple[Array, Array]:
    """One channel of the only waveform in a file or a folder: seconds from the start of acquisition, and values."""
    files, _ = find_objects(path, _CLASSES, _WHAT, progress)
    if len(files) > 1:
        raise RespMotionError(f"Found {len(files)} respiratory waveforms in {path}: {names_of(files)}. Name one file.")
    with opened(files[0], _WHAT) as dataset:
        index, column = _chosen(dataset, channel, files[0])
        group = dataset.WaveformSequence[index]
        definition, rate = group.ChannelDefinitionSequence[column], float(group.SamplingFrequency)
        if not rate > 0:
            raise ValueError(f"its sampling frequency is {rate:g} Hz")
        stored = multiplex_array(dataset, index, as_raw=True)[:, column]
        recorded = np.flatnonzero(
            ~np.isin(stored, np.frombuffer(group.get("WaveformPaddingValue") or b"", stored.dtype)[:1])
        )
        start = _number(group, "MultiplexGroupTimeOffset") / 1000 + _number(definition, "ChannelOffset")
        start += _number(definition, "ChannelTimeSkew") + _number(definition, "ChannelSampleSkew") / rate
        gain = _number(definition, "ChannelSensitivity", 1) * _number(
            definition, "ChannelSensitivityCorrectionFactor", 1
        )
        return start + recorded / rate, gain * stored[recorded].astype(float) + _number(definition, "ChannelBaseline")


def _chosen(dataset: Any, channel: str | None, path: Path) -> tuple[int, int]:
    """The multiplex group and the column of a channel, by its name or its number from 1."""
    labels = {
        (index, column): _label(definition)
        for index, group in enumerate(dataset.WaveformSequence)
        for column, definition in enumerate(group.ChannelDefinitionSequence)
    }
    places, names = list(labels), list(distinct(labels.values()))
    if channel is None and len(places) == 1:
        return places[0]
    for choices in ([name.casefold() for name in names], [str(number + 1) for number in range(len(names))]):
        if channel is not None and (wanted := channel.strip().casefold()) in choices:
            return places[choices.index(wanted)]
    listed = ", ".join(f"{number}: {name}" for number, name in enumerate(names, start=1))
    raise RespMotionError(
        f"{path} has the channels {listed}. Give the name or number of the breathing's: --trace-column, column=, or "
        "Trace column in the panel."
    )


def _label(definition: Any) -> str:
    sources = [each.get("CodeMeaning") for each in definition.get("ChannelSourceSequence") or ()]
    return str(next(filter(None, (definition.get("ChannelLabel"), *sources)), "channel"))


def _number(item: Any, keyword: str, default: float = 0) -> float:
    return float(item.get(keyword) or default)
