"""Registration of a series as a whole.

A few pilot frames start from rest. Aligned, they are averaged into the reference, which lifts faint lung vessels out of
the noise. The others start from the modes of the frames before them. They go in waves of fixed sizes, so what a frame
starts from does not depend on the number of threads.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import partial

import numpy as np
import SimpleITK as sitk

from ..core.grid import Array, Grid
from ..core.images import voxels_of
from ..core.kernels.threads import map_threaded
from ..core.progress import Progress, portion, report, reporting
from ..core.series import Series, scattered
from ..errors import RespMotionError
from ..options import RegisterOptions
from .bad_frames import refuse_bad_frames
from .blank_slices import without_blank_slices
from .engine import CoarseFit, Registration
from .modes import Modes
from .region import around_body
from .scores import Scorer, Shrinker
from .settings import Settings, settings_for

_MOST_FIELD_BYTES = 16e9
_MOST_LEARNED = 24  # fields


def register_checked(
    reference: sitk.Image,
    series: Series,
    options: RegisterOptions,
    *,
    region: tuple[Array, Grid] | None = None,
    at_rest: int | None = None,
    progress: Progress | None = None,
) -> tuple[Array, Grid, list[float]]:
    """The fields from `reference` to each frame, their grid, and each frame's score from 0 to 1.

    The frame `at_rest` is the reference itself. Frames of another patient or place are refused.
    """
    report(progress, 0, "Registering")
    voxels, grid = _on_grid_of(series, reference)
    voxels = without_blank_slices(voxels, grid, ends=False)
    region = region or around_body(voxels, grid)
    registration, shrinker = Registration(voxels, grid, region, settings_for(options)), Shrinker(grid, region)
    scorer = Scorer(shrinker.shrunk(voxels), shrinker.grid, region)
    shrunk, nodes = [scorer.reference] * len(series), registration.nodes

    def load(index: int) -> Array:
        frame = without_blank_slices(series.voxels(index), grid, ends=False)
        shrunk[index] = shrinker.shrunk(frame)
        return frame

    fields = _fields(registration, load, len(series), at_rest, portion(progress, 0, 0.96))
    scored = map_threaded(lambda index: scorer.match(shrunk[index], fields[index], nodes), range(len(series)))
    matches = list(reporting(scored, len(series), portion(progress, 0.96, 0.98), "Checking the frames"))
    refuse_bad_frames(scorer, shrunk, matches, at_rest, portion(progress, 0.98, 1))
    return fields, nodes, [round(min(max(match.score, 0.0), 1.0), 3) for match in matches]


def _on_grid_of(series: Series, reference: sitk.Image) -> tuple[Array, Grid]:
    """The reference's voxels and grid, which must be the series' too."""
    voxels, grid = voxels_of(reference), Grid.of(reference)
    if not series.grid.matches(grid):
        raise RespMotionError(
            f"The frames have {series.grid}, but the reference has {grid}. Resample them to its grid."
        )
    return voxels, grid


def _fields(
    registration: Registration, load: Callable[[int], Array], count: int, at_rest: int | None, progress: Progress | None
) -> Array:
    nodes = registration.nodes
    if (needed := 12 * count * nodes.count) > _MOST_FIELD_BYTES:
        raise RespMotionError(
            f"The motion of {count} frames would take {needed / 1e9:.0f} GB, and the limit is "
            f"{_MOST_FIELD_BYTES / 1e9:.0f} GB. Register a part of the series."
        )
    fields = np.zeros((count, *nodes.shape, 3), np.float32)
    others = [index for index in range(count) if index != at_rest]
    for index, field in _fit_series(registration, load, others, progress):
        fields[index] = field
    return fields


def pilots_of(frames: Sequence[int], settings: Settings) -> list[int]:
    """Those of the frames besides the reference that start from rest, and that are averaged into it."""
    fewest, most = settings.pilots
    return [frames[place] for place in scattered(len(frames), min(max(len(frames) // 2, fewest), most))]


def _fit_series(
    registration: Registration, load: Callable[[int], Array], frames: Sequence[int], progress: Progress | None
) -> Iterator[tuple[int, Array]]:
    """Yield each of the frames with its field, in no set order."""
    pilots, fewest = pilots_of(frames, registration.settings), registration.settings.pilots[0]
    head_start = 0.5 * len(pilots) / len(frames)
    started = map_threaded(lambda frame: registration.coarse_fit(load(frame)), pilots)
    coarse_fits = list(reporting(started, len(pilots), portion(progress, 0, head_start), "Registering"))
    if len(pilots) >= fewest:
        registration.levels[0].average_with(map_threaded(lambda each: each.fit.aligned(each.field), coarse_fits))
    found = _in_waves(registration, load, dict(zip(pilots, coarse_fits, strict=True)), frames)
    return reporting(found, len(frames), portion(progress, head_start, 1), "Registering")


def _in_waves(
    registration: Registration, load: Callable[[int], Array], pilots: dict[int, CoarseFit], frames: Sequence[int]
) -> Iterator[tuple[int, Array]]:
    """Finish the pilots, then the other frames. The modes learn from each frame that had to start from rest."""

    def fit(frame: int, modes: Modes | None) -> tuple[Array, Array | None]:
        coarse_fit = pilots.pop(frame, None) or registration.coarse_fit(load(frame), modes)
        return registration.finish(coarse_fit), coarse_fit.field if coarse_fit.from_rest else None

    wave, waiting = list(pilots), [frame for frame in frames if frame not in pilots]
    learned, modes = list[Array](), None
    while wave:
        before = len(learned)
        for frame, (field, from_rest) in zip(wave, map_threaded(partial(fit, modes=modes), wave), strict=True):
            if from_rest is not None and len(learned) < _MOST_LEARNED:
                learned.append(from_rest)
            yield frame, field
        wave, waiting = waiting[: 2 * len(wave)], waiting[2 * len(wave) :]
        if wave and len(learned) > before:
            modes = Modes(learned, registration.levels)
