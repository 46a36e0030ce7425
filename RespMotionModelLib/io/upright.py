"""Resampling a sheared image, as from a tilted gantry, to axes at right angles."""

import numpy as np
import SimpleITK as sitk

from ..core.grid import Grid
from ..core.images import cast_like, is_label_image

_NEGLIGIBLE = 0.1  # voxels at the far corner; the rounding of a header's directions gives less


def upright(image: sitk.Image) -> sitk.Image:
    """The image itself, unless it is sheared. Then each slice is shifted in its plane, onto a wider grid.

    Labels take the nearest voxel, and the rest is interpolated linearly. The added corners hold the lowest value; in a
    field they continue its edge, since a displacement of 0 there would tear the tissue.
    """
    if image.GetDimension() == 4 and _upright_grid(Grid.of(image[..., 0])) is not None:
        frames = [upright(image[..., index]) for index in range(image.GetSize()[3])]
        return sitk.JoinSeries(frames, image.GetOrigin()[3], image.GetSpacing()[3])  # type: ignore[no-any-return]
    if image.GetDimension() != 3 or (target := _upright_grid(Grid.of(image))) is None:
        return image
    voxels = sitk.GetArrayViewFromImage(image)
    is_field = voxels.ndim == 4
    is_labels = not is_field and is_label_image(image)
    result = sitk.Resample(
        image,
        target.size,
        sitk.Transform(),
        sitk.sitkNearestNeighbor if is_labels else sitk.sitkLinear,
        target.origin,
        target.spacing,
        target.direction,
        float(voxels.min()),
        image.GetPixelID() if is_field or is_labels else sitk.sitkFloat64,
        useNearestNeighborExtrapolator=is_field,
    )
    return result if is_field or is_labels else target.image(cast_like(sitk.GetArrayFromImage(result), image))


def is_upright(grid: Grid) -> bool:
    """Whether `upright` leaves an image on this grid as it is."""
    return _upright_grid(grid) is None


def _upright_grid(grid: Grid) -> Grid | None:
    """The grid that keeps the rows and the planes of the slices, and holds every voxel. None if that is `grid`."""
    axes, steps = np.linalg.qr(grid.index_to_point[:3, :3])
    square = Grid(
        grid.size, tuple(np.abs(np.diag(steps))), grid.origin, tuple((axes * np.sign(np.diag(steps))).ravel())
    )
    if (
        np.abs(square.indices_at(grid.padded().corners) - square.indices_at(square.padded().corners)).max()
        < _NEGLIGIBLE
    ):
        return None
    indices = square.indices_at(grid.corners).round(6)
    return square.cropped(np.floor(indices.min(axis=0)), np.ceil(indices.max(axis=0)) + 1)
