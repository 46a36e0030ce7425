"""Images over time."""

from __future__ import annotations

import copy
import operator
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property
from typing import Any, overload

import numpy as np
import SimpleITK as sitk
from numpy.typing import ArrayLike

from ..errors import RespMotionError
from .clock import Timing, checked_times
from .grid import Array, Grid
from .images import anatomy_view
from .kernels.threads import map_threaded
from .progress import Progress, reporting
from .units import require_millimetres


class UnequalGridsError(RespMotionError):
    """A frame is not on the grid of the others. Registration goes on from here; other jobs do not."""


def checked_frame(index: int, count: int, name: str = "reference") -> int:
    """The index of one of `count` frames; negative ones count from the end."""
    if not isinstance(index, int | np.integer) or not -count <= index < count:
        raise RespMotionError(f"The {name} is {index!r}, but only 0 to {count - 1} exist.")
    return int(index) % count


def scattered(count: int, wanted: int) -> list[int]:
    """Up to `wanted` of `count` indices, in order. Steps of the golden ratio cannot fall in time with the breathing."""
    places = dict.fromkeys((np.arange(4 * wanted) * 0.618034 % 1 * count).astype(int).tolist())
    return sorted(list(places)[:wanted])


class Series(Sequence[sitk.Image]):
    """Frames in order: volumes, or slices. `series[3]` is an image, and `series[:80]` a shorter series.

    Args:
        images: The frames, as 3-D images. A slice is one voxel thick.
        times: Each frame's time in seconds, or None where unknown.
        durations: How many seconds each frame lasts from its time, where the files say so, as for PET.
        start: The time of day at which `times` is 0, in seconds since midnight. NaN if they count from the first frame
            at an unknown hour, and None if they are on a clock of the user's.

    Attributes:
        times: As given, as a (frames,) array, or None.
        durations: Likewise.
        start: As given; None if there are no times.
        notes: How the frames were found or made, by name.

    Raises:
        RespMotionError: If there are no frames, one is not a 3-D image, or the times or durations are not one finite
            number for each.
    """

    def __init__(
        self,
        images: Iterable[sitk.Image],
        times: ArrayLike | None = None,
        *,
        durations: ArrayLike | None = None,
        start: float | None = None,
    ) -> None:
        if isinstance(images, sitk.Image | str):
            raise RespMotionError("Expected a list of 3-D images. To read a file or a folder, use read_series.")
        frames = list(images)
        for frame in frames:
            Grid.of(frame)
        self._set(frames.__getitem__, len(frames), times, durations, start)

    @staticmethod
    def on_demand(
        load: Callable[[int], sitk.Image],
        count: int,
        times: ArrayLike | None = None,
        durations: ArrayLike | None = None,
        start: float | None = None,
    ) -> Series:
        """A series whose frames are not held in memory.

        Args:
            load: Gives the frame at an index. It is called, from any thread, each time that a frame is needed.
            count: The number of frames.
            times: Each frame's time in seconds, or None where unknown.
            durations: How many seconds each frame lasts, or None where unknown.
            start: The clock of `times`, as for `Series`.

        Returns:
            The series.

        Raises:
            RespMotionError: If there are no frames, or the times or durations are not one finite number for each.
        """
        series = Series.__new__(Series)
        series._set(load, count, times, durations, start)
        return series

    def _set(
        self,
        load: Callable[[int], sitk.Image],
        count: int,
        times: ArrayLike | None,
        durations: ArrayLike | None,
        start: float | None,
    ) -> None:
        if count < 1:
            raise RespMotionError("Found no frames. A series needs at least one image.")
        self._load, self._count = load, count
        self.notes: dict[str, Any] = {}
        self.times, self.durations = checked_times(times, count), checked_times(durations, count)
        self.start = None if times is None or start is None else float(start)

    @property
    def timing(self) -> Timing:
        """The times, durations and start, in seconds, in the order in which `on_demand` takes them."""
        return Timing(self.times, self.durations, self.start)

    def __len__(self) -> int:
        return self._count

    def __iter__(self) -> Iterator[sitk.Image]:
        return map(self._load, range(self._count))

    @overload
    def __getitem__(self, index: int) -> sitk.Image: ...
    @overload
    def __getitem__(self, index: slice) -> Series: ...
    def __getitem__(self, index: int | slice) -> sitk.Image | Series:
        frames = range(self._count)
        return self.select(frames[index]) if isinstance(index, slice) else self._load(frames[operator.index(index)])

    def __repr__(self) -> str:
        return f"<Series of {self._count} frames, {self.grid}>"

    def select(self, indices: Iterable[int]) -> Series:
        """Pick some of the frames.

        Args:
            indices: The frames to keep, in the order wanted. Negative ones count from the end.

        Returns:
            The series of just these frames, with their times and durations.

        Raises:
            RespMotionError: If there are no indices, or one names no frame.
        """
        chosen = [checked_frame(index, self._count, "frame") for index in indices]
        times, durations = (None if each is None else each[chosen] for each in (self.times, self.durations))
        part = Series.on_demand(lambda index: self._load(chosen[index]), len(chosen), times, durations, self.start)
        part.notes |= self.notes
        return part

    def without(self, indices: Iterable[int]) -> Series:
        """Leave out some of the frames.

        Args:
            indices: Their numbers, from 0.

        Returns:
            The others, with their times.

        Raises:
            RespMotionError: If an index names no frame, or no frame would be left.
        """
        unwanted = {checked_frame(index, self._count, "frame to leave out") for index in indices}
        return self.select(index for index in range(self._count) if index not in unwanted)

    def loaded(self, progress: Progress | None = None) -> Series:
        """Load every frame now.

        Args:
            progress: Called with the fraction done and a message. Return False to cancel.

        Returns:
            The same series, with every frame in memory.

        Raises:
            RespMotionError: If a frame's file cannot be read.
            Cancelled: If `progress` returns False.
        """
        frames, result = map_threaded(self._load, range(self._count)), copy.copy(self)
        result._load = list(reporting(frames, self._count, progress, "Loading frames")).__getitem__
        return result

    @cached_property
    def grid(self) -> Grid:
        """The grid of the first frame."""
        return Grid.of(self[0])

    def voxels(self, index: int) -> Array:
        """A frame as a checked array.

        Args:
            index: The frame.

        Returns:
            Its voxels, as float32 [k, j, i].

        Raises:
            RespMotionError: If the frame is blank, is not all finite grey values, or is not on the first frame's grid.
        """
        return frame_view(self, index).astype(np.float32)

    def checked(self, index: int) -> sitk.Image:
        """A frame, checked to be on the first frame's grid.

        Args:
            index: The frame.

        Returns:
            Its image.

        Raises:
            RespMotionError: If it is on another grid, or its spacing is not in mm.
        """
        frame = self[index]
        grid = Grid.of(frame)
        require_millimetres(grid, f"Frame {index}")
        if not grid.matches(self.grid):
            require_millimetres(self.grid, "Frame 0")
            turned = "" if np.allclose(grid.direction, self.grid.direction, atol=1e-4) else ", in another orientation"
            raise UnequalGridsError(
                f"Frame {index} has {grid}{turned}, but frame 0 has {self.grid}. "
                "All frames must share one grid: resample them, or leave this one out."
            )
        return frame


def frame_view(series: Series, index: int) -> Array:
    """Like `Series.voxels`, but read-only and in the frame's own type, which saves a copy."""
    return anatomy_view(series.checked(index), f"Frame {index}")


def as_series(frames: Series | Iterable[sitk.Image]) -> Series:
    """A series as it is, or one made from a list of images."""
    return frames if isinstance(frames, Series) else Series(frames)
