"""How a grid lies in the patient: its anatomical planes, and whether its slices make a volume."""

from __future__ import annotations

import numpy as np

from ..errors import require_choice
from ..options import PlaneName
from .lattice import Array, Lattice

PLANE_NORMALS: dict[PlaneName, int] = {"sagittal": 0, "coronal": 1, "axial": 2}
"""The LPS axis that each anatomical plane lies across."""

AXIS_NAMES = {2: "Head-foot", 1: "Front-back", 0: "Left-right"}
"""Each LPS axis in a chart's legend, with the main one of breathing first."""

WIDE_GAP = 15.0  # mm; a few slices this far apart say nothing of the tissue between them
_FEWEST_IN_STACK = 8
_STACKS = ((280.0, 17.5), (115.0, 22.5), (115.0, 40.5))
"""For sagittal, coronal and axial slices, the least span and the widest step in mm at which they are still a volume.

Breathing hardly crosses a sagittal plane, so such planes do better on their own unless they are close and many.
"""
FEWEST_SLICES = 4  # fewer cannot show motion through the plane


class OrientedLattice(Lattice):
    """The part of a `Grid` that names its axes."""

    @property
    def plane_axis(self) -> int | None:
        """The axis across a single slice or a few widely spaced planes; None for a volume."""
        thinnest, widest = 2 - int(np.argmin(self.shape)), int(np.argmax(self.spacing))
        if self.size[thinnest] < FEWEST_SLICES:
            return thinnest
        if (step := self.spacing[widest]) < WIDE_GAP:
            return None
        least_span, widest_step = _STACKS[int(np.argmax(np.abs(self.axes[:, widest])))]
        is_stack = self.size[widest] >= max(_FEWEST_IN_STACK, least_span / step) and step <= widest_step
        return None if is_stack else widest

    @property
    def gap_axis(self) -> int | None:
        """Like `plane_axis`, but also the axis across a volume's slices if they are 15 mm apart or more."""
        if self.plane_axis is None and max(self.spacing) >= WIDE_GAP:
            return int(np.argmax(self.spacing))
        return self.plane_axis

    @property
    def plane_name(self) -> PlaneName:
        """Whether the slices, across `plane_axis` or else across k, are nearest to sagittal, coronal or axial."""
        normal = self.axes[:, 2 if self.plane_axis is None else self.plane_axis]
        return list(PLANE_NORMALS)[int(np.argmax(np.abs(normal)))]

    @property
    def slice_axis(self) -> int:
        """The axis along which the slices were most likely stacked: the thickest, or else head to foot."""
        if self.plane_axis is not None:
            return self.plane_axis
        return (
            int(np.argmax(self.spacing))
            if max(self.spacing) > 1.1 * np.median(self.spacing)
            else self.axis_across("axial")
        )

    def axis_across(self, plane: PlaneName) -> int:
        """Find the axis that is nearest to the normal of an anatomical plane.

        Args:
            plane: "sagittal", "coronal" or "axial".

        Returns:
            0, 1 or 2, for i, j or k.

        Raises:
            RespMotionError: If the plane is none of these.
        """
        require_choice("plane", plane, PLANE_NORMALS)
        return self.axis_along(np.eye(3)[PLANE_NORMALS[plane]])

    def axis_along(self, direction: Array) -> int:
        """Find the axis that is nearest to parallel with a direction.

        Args:
            direction: A (3,) vector in LPS, of any length.

        Returns:
            0, 1 or 2, for i, j or k.
        """
        return int(np.argmax(np.abs(direction @ self.axes)))
