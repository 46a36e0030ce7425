"""How every point moves over a series."""

from __future__ import annotations

from collections.abc import Sequence
from typing import overload

import numpy as np
import SimpleITK as sitk
from numpy.typing import ArrayLike

from ..errors import RespMotionError
from .deformation import Deformation
from .grid import Array, Grid
from .series import Series, checked_frame, checked_times


class Motion(Sequence[Deformation]):
    """One `Deformation` for each frame, all from the same reference state.

    `fields` is [frame, k, j, i, 3] on `grid`. `reference` is the image of the reference state, and `series` holds
    the frames themselves, where they are at hand. `region` marks the nodes that the registration was limited to.
    """

    def __init__(
        self,
        fields: ArrayLike,
        grid: Grid,
        reference: sitk.Image,
        reference_index: int,
        *,
        times: ArrayLike | None = None,
        series: Series | None = None,
        region: Array | None = None,
    ) -> None:
        self.fields: Array = np.ascontiguousarray(fields, np.float32)
        if self.fields.shape[1:] != (*grid.shape, 3):
            raise RespMotionError(f"Expected fields of shape (frames, *{(*grid.shape, 3)}), found {self.fields.shape}.")
        if series is not None and len(series) != len(self.fields):
            raise RespMotionError(f"Found {len(self.fields)} fields for {len(series)} frames. Expected one for each.")
        self.grid = grid
        # Made anew from its voxels, so that no header text, such as a patient's name, comes along.
        self.reference = Grid.of(reference).image(sitk.GetArrayViewFromImage(reference))
        self.reference_index = checked_frame(reference_index, len(self.fields))
        self.times = checked_times(times, len(self.fields))
        self.series, self.region = series, region

    @property
    def frames(self) -> Series:
        """The series, for jobs that cannot do without it."""
        if self.series is None:
            raise RespMotionError("This job needs the frames, which a motion file does not hold. Register the series.")
        return self.series

    def __len__(self) -> int:
        return len(self.fields)

    @overload
    def __getitem__(self, index: int) -> Deformation: ...
    @overload
    def __getitem__(self, index: slice) -> list[Deformation]: ...
    def __getitem__(self, index: int | slice) -> Deformation | list[Deformation]:
        if isinstance(index, slice):
            return [Deformation(field, self.grid) for field in self.fields[index]]
        return Deformation(self.fields[index], self.grid)

    def __repr__(self) -> str:
        return f"<Motion of {len(self)} frames from frame {self.reference_index}>"
