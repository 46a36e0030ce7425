"""Putting the images at each position in the order of breathing or of time."""

import functools
import re
from collections.abc import Callable, Iterator, Sequence

from ...errors import RespMotionError
from .clocks import CLOCKS, is_gated, times_by
from .slices import Slice

Key = Callable[[Slice], float | None]

_NUMBER = r"(\d+(?:[.,]\d+)?)"
_PERCENT = rf"{_NUMBER}\s*%"
_LABELLED = re.compile(rf"(?<![a-z])(?:t\s*=|phase|bin|gate)[\s_:=#]*{_NUMBER}", re.IGNORECASE)
_HALF = r"(?<![a-z])(in|ex)(?:s?p|s?pir[a-z]+|h|hal[a-z]+)?(?![a-z])"
_AMPLITUDE = re.compile(rf"{_HALF}[\W_]*{_PERCENT}|{_PERCENT}[\s_]*{_HALF}", re.IGNORECASE)
_WHOLE_BREATH = r"(?<![\d.,])0+(\.0)?\s*%?\s*(-|to)\s*([5-9]\d|100)(\.\d)?\s*%"
_NOT_OF_A_PHASE = r"(?<![a-z])(mip|min-?ip|max-?ip|ave-?ip|aip|ave|avg|average|mean|asir|dose)(?![a-z])"
_NO_PHASE = re.compile(f"{_WHOLE_BREATH}|{_NOT_OF_A_PHASE}", re.IGNORECASE)
"""These words never make evidence of a phase. They only take it away."""

IN_TEXT = "the phase in SeriesDescription or ImageComments"
_RESPIRATORY = "NominalPercentageOfRespiratoryPhase"


@functools.lru_cache(4096)
def phase_in(text: str) -> tuple[float | None, bool]:
    """The phase that a text states, and whether it calls it one: a bare percentage might be anything.

    `T=30%` and `Phase 3` outrank other numbers, and `0-90%` is no phase. Amplitudes such as `In 25%` and `Ex 75%`
    rise through inhale, then fall through exhale.
    """
    labelled, percents = _LABELLED.search(text), re.findall(_PERCENT, text)
    if _NO_PHASE.search(text):
        return None, False
    if amplitude := _AMPLITUDE.search(text):
        percent = _value(amplitude[2] or amplitude[3])
        return 200 - percent if (amplitude[1] or amplitude[4]).lower() == "ex" else percent, True
    if labelled and (len(percents) != 1 or percents[0] == labelled[1]):
        return _value(labelled[1]), True
    if not percents:
        return None, False
    return _value(percents[0]), bool(labelled or re.search("gat|resp|4d|phase|ampl", text, re.IGNORECASE))


def _value(text: str) -> float:
    return float(text.replace(",", "."))


def _tag(keyword: str) -> Key:
    return lambda image: image.number(keyword)


def stated_phase(image: Slice) -> tuple[float | None, bool]:
    """As `phase_in`, from the first text that has one."""
    found = (phase_in(image.tags.get(name, "")) for name in ("SeriesDescription", "ImageComments"))
    return next((each for each in found if each[0] is not None), (None, False))


PHASE_KEYS: dict[str, Key] = {
    _RESPIRATORY: _tag(_RESPIRATORY),
    "TemporalPositionIdentifier": _tag("TemporalPositionIdentifier"),
    "the gates' TriggerTime": lambda image: image.number("TriggerTime") if is_gated(image) else None,
    IN_TEXT: lambda image: stated_phase(image)[0],
    "the phase in ImageComments": lambda image: phase_in(image.tags.get("ImageComments", ""))[0],
}
"""What may tell frames apart. These outrank the clocks, which in cine 4D-CT differ along one phase."""


def are_phases(slices: Sequence[Slice]) -> bool:
    """Whether these differ in a percentage of the breath, or in the number of a PET gate."""
    texts = [" ".join(image.tags.get(name, "") for name in ("SeriesDescription", "ImageComments")) for image in slices]
    mark = "%|gate|bin" if slices[0].tags.get("Modality") == "PT" else "%"
    is_marked = any(re.search(mark, text, re.IGNORECASE) for text in texts)
    keys = [_tag(_RESPIRATORY), *[PHASE_KEYS[IN_TEXT]] * is_marked]
    return any(len(set(map(key, slices))) > 1 for key in keys)


def timed_keys(slices: Sequence[Slice]) -> Iterator[tuple[str, Key]]:
    """Each piece of evidence of a phase or a time, by name, the most trusted first."""

    def clock(name: str) -> tuple[str, Key]:
        times = times_by(slices, name)
        return f"{name}{'Date' * (name == 'FrameReference')}Time", dict(
            zip(slices, [] if times is None else times, strict=False)
        ).get

    yield from PHASE_KEYS.items()
    if is_gated(slices[0]):  # gates span one time, so their clocks differ only by chance or by the reconstruction
        return
    yield from ((name, _tag(name)) for name in ("FrameReferenceTime", "TemporalPositionTimeOffset", "TriggerTime"))
    yield from map(clock, CLOCKS)


def by_number(image: Slice) -> float | None:
    number = image.number("InstanceNumber")
    return None if number is None else number + image.frame * 1e-6


def ordered(places: Sequence[Sequence[Slice]]) -> tuple[list[list[Slice]], str]:
    """Each place's slices in order, by the first key that tells those of every place apart; and that key's name."""
    everything = [image for place in places for image in place]
    counters = [*((name, _tag(name)) for name in ("ImageIndex", "AcquisitionNumber")), ("InstanceNumber", by_number)]
    if len({image.tags.get("SeriesInstanceUID") for image in places[0]}) == len(places[0]):
        counters.insert(0, ("SeriesNumber", _tag("SeriesNumber")))
    tried = []
    for keys in (timed_keys(everything), counters):
        for name, key in keys:
            if all(_tells_apart(key, place) for place in places):
                return [sorted(place, key=key) for place in places], name  # type: ignore[arg-type]
            values = set(map(key, places[0]))
            tried.append(f"{name} ({'absent' if values == {None} else f'{len(values)} values'})")
    raise RespMotionError(f"Nothing tells {len(places[0])} images at one position apart. Tried {', '.join(tried)}.")


def _tells_apart(key: Key, place: Sequence[Slice]) -> bool:
    values = set(map(key, place))
    return None not in values and len(values) == len(place)


def unnamed_parts(places: Sequence[Sequence[Slice]]) -> list[list[Slice]]:
    """Slices as the series that they must be, if each moment has the same number of images at every position.

    They are then contrasts or reconstructions that no tag names. Their numbers tell them apart, and never make time.
    """
    everything = [image for place in places for image in place]
    if any(all(_tells_apart(key, place) for place in places) for _, key in timed_keys(everything)):
        return [everything]
    for name, key in timed_keys(everything):
        if len(places) == 1 and name.endswith("Time"):
            continue  # a cine can outrun its clock
        moments = [
            [[image for image in place if key(image) == value] for value in set(map(key, place))] for place in places
        ]
        counts = {len(moment) for place in moments for moment in place}
        if len(counts) == 1 and len(moments[0]) > 1:
            rows = [sorted(moment, key=lambda image: by_number(image) or 0) for place in moments for moment in place]
            return [list(part) for part in zip(*rows, strict=True)]
    return [everything]
