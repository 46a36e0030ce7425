"""Registration of a series as a whole.

A few pilot frames start from rest. Aligned, they are averaged into the reference, which lifts faint lung vessels out of
the noise. The others start from the modes of the frames before them. They go in waves of fixed sizes, so what a frame
starts from does not depend on the number of threads.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
import SimpleITK as sitk

from ..core.body import find_body
from ..core.coverage import Coverage, completed, on_grid
from ..core.grid import Array, Grid
from ..core.images import anatomy_of, voxels_of
from ..core.kernels.threads import map_threaded
from ..core.kernels.warping import mask_on, resample
from ..core.progress import Progress, portion, report, reporting
from ..core.series import Series, UnequalGridsError, frame_view, scattered
from ..errors import RespMotionError
from ..options import RegisterOptions
from .bad_frames import refuse_bad_frames
from .blank_slices import without_blank_slices
from .engine import CoarseFit, Registration
from .modes import Modes
from .partial_view import PartialRegistration, working_grid
from .region import around_body
from .scores import Scorer, Shrinker, Shrunk
from .settings import Settings, settings_for

_MOST_FIELD_BYTES = 16e9
_MOST_LEARNED = 24  # fields

_Start = Callable[[int, Modes | None], CoarseFit]
"""Loads a frame by its index, and fits it down to the finest level."""


class Registered(NamedTuple):
    """The fields from the reference to each frame, their grid, and each frame's score from 0 to 1."""

    fields: Array
    nodes: Grid
    scores: list[float]
    shared: Array | None = None
    """For frames of unequal grids, Boolean [k, j, i]: the nodes of the body or the region that all of them cover."""


def register_checked(
    reference: sitk.Image,
    series: Series,
    options: RegisterOptions,
    *,
    region: tuple[Array, Grid] | None = None,
    at_rest: int | None = None,
    progress: Progress | None = None,
) -> Registered:
    """Register each frame, on any grid. Those of another patient or place are refused.

    The frame `at_rest` is the reference itself.
    """
    try:  # a frame's grid is known only once it is loaded, and most series have just one
        return _register_equal(reference, series, options, region, at_rest, progress)
    except UnequalGridsError:
        pass
    return _register_unequal(reference, series, options, region, at_rest, progress)


def _register_equal(
    reference: sitk.Image,
    series: Series,
    options: RegisterOptions,
    region: tuple[Array, Grid] | None,
    at_rest: int | None,
    progress: Progress | None,
) -> Registered:
    report(progress, 0, "Registering")
    voxels, grid = voxels_of(reference), Grid.of(reference)
    if not series.grid.matches(grid):
        raise UnequalGridsError(f"The frames have {series.grid}, but the reference has {grid}.")
    voxels = without_blank_slices(voxels, grid, ends=False)
    registration = Registration(voxels, grid, region, settings_for(options))
    shrinker = Shrinker(grid, registration.region)
    scorer = Scorer(shrinker.shrunk(voxels), shrinker.grid, registration.region)
    shrunk, nodes = [scorer.reference] * len(series), registration.nodes

    def start(index: int, modes: Modes | None) -> CoarseFit:
        frame = without_blank_slices(frame_view(series, index), grid, ends=False)
        shrunk[index] = shrinker.shrunk(frame)
        return registration.coarse_fit(frame, modes)

    fields = _fields(registration, start, len(series), at_rest, portion(progress, 0, 0.96))
    return Registered(fields, nodes, _scores(scorer, shrunk, fields, nodes, at_rest, portion(progress, 0.96, 1)))


def _register_unequal(
    reference: sitk.Image,
    series: Series,
    options: RegisterOptions,
    region: tuple[Array, Grid] | None,
    at_rest: int | None,
    progress: Progress | None,
) -> Registered:
    """Each frame is matched wherever it covers the reference, and scored on what all of them cover."""
    grid, name = Grid.of(reference), "the model" if at_rest is None else f"frame {at_rest}"
    coverage = Coverage(series, grid, name, portion(progress, 0, 0.05))
    voxels = without_blank_slices(voxels_of(reference), grid, ends=False)
    inside, region_grid = region or around_body(voxels, grid)
    shared = inside * resample(coverage.shared, grid, region_grid)
    if shared.max() <= 0.5:
        raise RespMotionError(
            f"The frames overlap only in {coverage.box}, which misses the body, or the mask or ROI. Check that all are "
            "in one frame of reference."
        )
    wide = working_grid(grid, coverage.grids)
    registration = PartialRegistration(resample(voxels, grid, wide), wide, (inside, region_grid), settings_for(options))
    registration.limit_to(grid)

    def start(index: int, modes: Modes | None) -> CoarseFit:
        view = coverage.grids[index]
        frame = without_blank_slices(anatomy_of(series[index], f"Frame {index}"), view, ends=False)
        return registration.coarse_fit_within(view, on_grid(frame, view, wide), modes)

    fields, nodes = _fields(registration, start, len(series), at_rest, portion(progress, 0.05, 0.9)), registration.nodes
    box, frames = coverage.box, completed(series, reference, fields, nodes)
    shrinker = Shrinker(box, (shared, region_grid))
    scorer = Scorer(shrinker.shrunk(resample(voxels, grid, box)), shrinker.grid, (shared, region_grid))
    cut = map_threaded(lambda index: shrinker.shrunk(resample(voxels_of(frames[index]), grid, box)), range(len(series)))
    shrunk = list(reporting(cut, len(series), portion(progress, 0.9, 0.96), "Checking the frames"))
    scores = _scores(scorer, shrunk, fields, nodes, at_rest, portion(progress, 0.96, 1))
    if region is None:
        inside, region_grid = find_body(voxels, grid)
    known = (resample(inside, region_grid, nodes) > 0.25) & (mask_on(coverage.shared, grid, nodes) > 0.25)
    return Registered(fields, nodes, scores, known)


def _scores(
    scorer: Scorer, shrunk: Sequence[Shrunk], fields: Array, nodes: Grid, at_rest: int | None, progress: Progress | None
) -> list[float]:
    """Each frame's score. Raises if a frame does not belong."""
    scored = map_threaded(lambda index: scorer.match(shrunk[index], fields[index], nodes), range(len(shrunk)))
    matches = list(reporting(scored, len(shrunk), portion(progress, 0, 0.5), "Checking the frames"))
    refuse_bad_frames(scorer, shrunk, matches, at_rest, portion(progress, 0.5, 1))
    return [round(min(max(match.score, 0.0), 1.0), 3) for match in matches]


def _fields(
    registration: Registration, start: _Start, count: int, at_rest: int | None, progress: Progress | None
) -> Array:
    nodes = registration.nodes
    if (needed := 12 * count * nodes.count) > _MOST_FIELD_BYTES:
        raise RespMotionError(
            f"The motion of {count} frames would take {needed / 1e9:.0f} GB, and the limit is "
            f"{_MOST_FIELD_BYTES / 1e9:.0f} GB. Register a part of the series."
        )
    fields = np.zeros((count, *nodes.shape, 3), np.float32)
    others = [index for index in range(count) if index != at_rest]
    for index, field in _fit_series(registration, start, others, progress):
        fields[index] = field
    return fields


def pilots_of(frames: Sequence[int], settings: Settings) -> list[int]:
    """Those of the frames besides the reference that start from rest, and that are averaged into it."""
    fewest, most = settings.pilots
    return [frames[place] for place in scattered(len(frames), min(max(len(frames) // 2, fewest), most))]


def _fit_series(
    registration: Registration, start: _Start, frames: Sequence[int], progress: Progress | None
) -> Iterator[tuple[int, Array]]:
    """Yield each of the frames with its field, in no set order."""
    pilots, fewest = pilots_of(frames, registration.settings), registration.settings.pilots[0]
    head_start = 0.5 * len(pilots) / len(frames)
    started = map_threaded(lambda frame: start(frame, None), pilots)
    coarse_fits = list(reporting(started, len(pilots), portion(progress, 0, head_start), "Registering"))
    if len(pilots) >= fewest:
        registration.levels[0].average_with(map_threaded(lambda each: each.fit.aligned(each.field), coarse_fits))
    found = _in_waves(registration, start, dict(zip(pilots, coarse_fits, strict=True)), frames)
    return reporting(found, len(frames), portion(progress, head_start, 1), "Registering")


def _in_waves(
    registration: Registration, start: _Start, pilots: dict[int, CoarseFit], frames: Sequence[int]
) -> Iterator[tuple[int, Array]]:
    """Finish the pilots, then the other frames. The modes learn from each frame that had to start from rest."""

    def fit(frame: int, modes: Modes | None) -> tuple[Array, Array | None]:
        coarse_fit = pilots.pop(frame, None) or start(frame, modes)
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
