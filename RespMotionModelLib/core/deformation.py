"""How every point moves from the reference state to one frame."""

from __future__ import annotations

from typing import Literal, get_args

import numpy as np
import SimpleITK as sitk
from numpy.typing import ArrayLike

from ..errors import RespMotionError, require_choice
from .grid import Array, Grid, as_points, require_overlap
from .images import is_label_image, voxels_of
from .kernels.inversion import inverse_field, invert_points
from .kernels.warping import sample, warp
from .pieces import image_from_pieces

Interpolation = Literal["auto", "linear", "nearest"]

INVERSE_SPACING = 3.4  # mm; the inverse bends between the field's nodes, so its own are closer


class Deformation:
    """The tissue at x in the reference is at x + u(x) in the frame.

    u is linear between the nodes, and keeps its edge value beyond them.

    Args:
        field: u at the nodes, as [k, j, i, 3] in LPS mm.
        grid: Where the nodes are.

    Attributes:
        field: As given, as float32.
        grid: As given.

    Raises:
        RespMotionError: If the field does not have the grid's shape, or holds NaN or infinity.
    """

    def __init__(self, field: ArrayLike, grid: Grid) -> None:
        self.field: Array = np.ascontiguousarray(field, np.float32)
        self.grid = grid
        self._inverse: Deformation | None = None
        if self.field.shape != (*grid.shape, 3):
            raise RespMotionError(
                f"Expected a field of shape {(*grid.shape, 3)} on its grid, found {self.field.shape}."
            )
        if not np.isfinite(self.field).all():
            raise RespMotionError("The field holds NaN or infinity. Expected displacements in mm.")

    def __repr__(self) -> str:
        return f"<Deformation of up to {np.linalg.norm(self.field, axis=-1).max():.1f} mm on {self.grid}>"

    def move_points(self, points: ArrayLike) -> Array:
        """Move points from the reference to the frame.

        Args:
            points: (n, 3) points of the reference, in LPS mm.

        Returns:
            Where that tissue is in the frame, as (n, 3) in LPS mm.

        Raises:
            RespMotionError: If the points are not rows of three finite numbers.
        """
        start = as_points(points)
        return start + sample(self.field, self.grid, start)

    def move_points_back(self, points: ArrayLike) -> Array:
        """Move points from the frame to the reference.

        Args:
            points: (n, 3) points of the frame, in LPS mm.

        Returns:
            Where that tissue is in the reference, as (n, 3) in LPS mm.

        Raises:
            RespMotionError: If the points are not rows of three finite numbers.
        """
        return invert_points(self.field, self.grid, as_points(points))[0]

    def inverse_residual(self, points: ArrayLike) -> Array:
        """The error of `move_points_back`.

        Args:
            points: (n, 3) points of the frame, in LPS mm.

        Returns:
            By how many mm each is missed, when moved back and then forward again, as (n,).

        Raises:
            RespMotionError: If the points are not rows of three finite numbers.
        """
        return invert_points(self.field, self.grid, as_points(points))[1]

    def to_frame(self, image: sitk.Image, *, interpolation: Interpolation = "auto") -> sitk.Image:
        """Carry an image from the reference to the frame.

        Args:
            image: An image of the reference state, on any grid.
            interpolation: "linear", "nearest", or "auto", which takes the nearest voxel for label images.

        Returns:
            The image as it looks in the frame. Its grid and pixel type are kept.

        Raises:
            RespMotionError: If the image is not 3-D with finite grey values or lies wholly outside the field, or the
                interpolation is unknown.
        """
        return self.inverse.to_reference(image, interpolation=interpolation)

    def to_reference(self, image: sitk.Image, *, interpolation: Interpolation = "auto") -> sitk.Image:
        """Bring an image back from the frame to the reference: result(x) = image(x + u(x)).

        Args:
            image: An image of the frame's state, on any grid.
            interpolation: "linear", "nearest", or "auto", which takes the nearest voxel for label images.

        Returns:
            The image as it looks in the reference. Its grid and pixel type are kept.

        Raises:
            RespMotionError: If the image is not 3-D with finite grey values or lies wholly outside the field, or the
                interpolation is unknown.
        """
        require_choice("interpolation", interpolation, get_args(Interpolation))
        grid, voxels = Grid.of(image), voxels_of(image)
        require_overlap("The image", grid, self.grid)
        nearest = is_label_image(image) if interpolation == "auto" else interpolation == "nearest"
        order = 0 if nearest else 1
        return image_from_pieces(
            lambda piece: warp(voxels, grid, piece, self.field, self.grid, order=order), grid, image
        )

    @property
    def inverse(self) -> Deformation:
        """The deformation from the frame to the reference, on a finer grid over the same box."""
        if self._inverse is None:  # Python 3.11's cached_property would let only one thread invert at a time
            self._inverse = self._inverted()
        return self._inverse

    def _inverted(self) -> Deformation:
        splits = np.clip(np.round(np.divide(self.grid.spacing, INVERSE_SPACING)), 1, 3)
        if self.grid.plane_axis is not None:
            splits[self.grid.plane_axis] = 1
        size, spacing = (np.array(self.grid.size) - 1) * splits + 1, self.grid.spacing / splits
        grid = Grid(tuple(size), tuple(spacing), self.grid.origin, self.grid.direction)
        return Deformation(inverse_field(self.field, self.grid, grid), grid)

    def as_transform(self) -> sitk.DisplacementFieldTransform:
        """The SimpleITK transform that moves points as `move_points` does, and resamples as `to_reference` does."""
        return sitk.DisplacementFieldTransform(self.grid.image(self.field.astype(np.float64)))
