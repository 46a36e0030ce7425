"""Registration of a series as a whole.

A few pilot frames start from rest. Aligned, they are averaged into the reference, which lifts faint lung vessels out of
the noise. The others start from the modes of the frames before them. They go in waves of fixed sizes, so what a frame
starts from does not depend on the number of threads.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import partial

from ..core.grid import Array
from ..core.progress import Progress, portion, reporting
from ..core.series import scattered
from ..core.threads import map_threaded
from .engine import Approach, Registration
from .modes import Modes

_MOST_LEARNED = 24  # fields


def fit_series(
    registration: Registration, load: Callable[[int], Array], frames: Sequence[int], progress: Progress | None
) -> Iterator[tuple[int, Array]]:
    """Yield each of the frames with its field, in no set order."""
    fewest, most = registration.settings.pilots
    pilots = [frames[place] for place in scattered(len(frames), min(max(len(frames) // 2, fewest), most))]
    head_start = 0.5 * len(pilots) / len(frames)
    approached = map_threaded(lambda frame: registration.approach(load(frame)), pilots)
    approaches = list(reporting(approached, len(pilots), portion(progress, 0, head_start), "Registering"))
    if len(pilots) >= fewest:
        registration.levels[0].average_with(map_threaded(lambda each: each.fit.aligned(each.field), approaches))
    found = _in_waves(registration, load, dict(zip(pilots, approaches, strict=True)), frames)
    return reporting(found, len(frames), portion(progress, head_start, 1), "Registering")


def _in_waves(
    registration: Registration, load: Callable[[int], Array], pilots: dict[int, Approach], frames: Sequence[int]
) -> Iterator[tuple[int, Array]]:
    """Finish the pilots, then the other frames. The modes learn from each frame that had to start from rest."""

    def fit(frame: int, modes: Modes | None) -> tuple[Array, Array | None]:
        approach = pilots.pop(frame, None) or registration.approach(load(frame), modes)
        return registration.finish(approach), approach.field if approach.from_rest else None

    wave, waiting = list(pilots), [frame for frame in frames if frame not in pilots]
    learned, modes = list[Array](), None
    while wave:
        before = len(learned)
        for frame, (field, lesson) in zip(wave, map_threaded(partial(fit, modes=modes), wave), strict=True):
            if lesson is not None and len(learned) < _MOST_LEARNED:
                learned.append(lesson)
            yield frame, field
        wave, waiting = waiting[: 2 * len(wave)], waiting[2 * len(wave) :]
        if wave and len(learned) > before:
            modes = Modes(learned, registration.levels)
