"""How every point moves over a series."""

from __future__ import annotations

import copy
from collections.abc import Sequence
from typing import Any, overload

import numpy as np
import SimpleITK as sitk
from numpy.typing import ArrayLike

from ..errors import RespMotionError
from ..options import RegisterOptions
from .clock import checked_times
from .deformation import Deformation
from .grid import Array, Grid
from .series import Series, checked_frame


class Motion(Sequence[Deformation]):
    """One `Deformation` for each frame, all from the same reference state: `motion[3]` is that of frame 3.

    `register` makes one. Each argument is kept as an attribute of the same name.

    Args:
        fields: The displacements, as [frame, k, j, i, 3] in LPS mm.
        grid: Where the fields' nodes are.
        reference: The image of the reference state. Its header text is not kept.
        reference_index: Which frame that is.
        times: Each frame's time in seconds. None takes the series' times and start.
        series: The frames themselves, where they are at hand.
        region: Boolean [k, j, i]: the nodes that the registration was limited to, if it was.
        start: The clock of `times`, as for a `Series`.
        options: The registration's; by default with the reference as the user's choice.
        notes: The frames' scores, and what remodelling did, by name.

    Raises:
        RespMotionError: If the fields do not have the grid's shape, the series or the times have another length, or the
            reference is not a 3-D image or its index names no frame.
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
        start: float | None = None,
        options: RegisterOptions | None = None,
        notes: dict[str, Any] | None = None,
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
        if times is None and series is not None:
            times, start = series.times, series.start
        self.times, self.start = checked_times(times, len(self.fields)), start
        self.series, self.region, self.notes = series, region, notes or {}
        self.options = options or RegisterOptions(self.reference_index)

    def with_fields(self, fields: Array, **notes: Any) -> Motion:
        """Replace the fields, in a copy.

        Args:
            fields: Other displacements on the same grid, as [frame, k, j, i, 3] in LPS mm.
            **notes: Entries to add to the notes.

        Returns:
            The same motion with these fields and notes.
        """
        result = copy.copy(self)
        result.fields, result.notes = np.ascontiguousarray(fields, np.float32), self.notes | notes
        return result

    @property
    def frames(self) -> Series:
        """The series, for jobs that cannot do without it.

        Raises:
            RespMotionError: If the motion has no frames, as when it was loaded from a file.
        """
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
