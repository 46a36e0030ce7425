"""Measures of how well two images, masks or sets of points agree, and of whether a deformation is plausible."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
import scipy
import SimpleITK as sitk
from numpy.typing import ArrayLike

from ..core.deformation import Deformation
from ..core.grid import Array, Grid, as_points
from ..core.images import voxels_of
from ..core.kernels.jacobian import jacobian
from ..core.pieces import map_pieces
from ..errors import RespMotionError

_MOST_SURFACE_SAMPLES = 20_000


class SurfaceDistance(NamedTuple):
    """The distances from each surface to the other, with both pooled by area.

    Attributes:
        mean: Their mean, in mm.
        rms: Their root mean square, in mm.
        p95: Their 95th percentile, in mm.
    """

    mean: float
    rms: float
    p95: float


class Surface:
    """Where a [k, j, i] array crosses 0.5 between neighbouring voxels. The image's own border is no surface."""

    def __init__(self, share: Array, grid: Grid) -> None:
        self.inside, self.grid = share > 0.5, grid
        points, areas = [], []
        for axis in {0, 1, 2} - {grid.plane_axis}:
            first, second = ((slice(None),) * (2 - axis) + (part,) for part in (np.s_[:-1], np.s_[1:]))
            crossings = self.inside[first] != self.inside[second]
            where = np.unravel_index(np.flatnonzero(crossings), crossings.shape)
            indices = np.array(where[::-1], float).T
            indices[:, axis] += (0.5 - share[first][where]) / (share[second][where] - share[first][where])
            points.append(grid.points_at(indices))
            areas.append(np.full(len(indices), 1 / grid.spacing[axis]))
        self.points, self.areas = np.vstack(points), np.concatenate(areas)
        self._tree: scipy.spatial.KDTree | None = None
        if len(self.points) == 0:
            raise RespMotionError("A mask is empty or fills its image, so it has no surface. Check the masks.")

    def distances(self, points: Array) -> Array:
        """How many mm each point lies from this surface."""
        if self._tree is None:
            self._tree = scipy.spatial.KDTree(self.points, balanced_tree=False, compact_nodes=False)
        return self._tree.query(points)[0]

    def distance_to(self, other: "Surface") -> SurfaceDistance:
        step = 1 + max(len(self.points), len(other.points)) // _MOST_SURFACE_SAMPLES
        gaps = np.r_[other.distances(self.points[::step]), self.distances(other.points[::step])]
        areas = np.r_[self.areas[::step], other.areas[::step]]
        p95 = np.percentile(gaps, 95, weights=areas, method="inverted_cdf")
        return SurfaceDistance(
            float(np.average(gaps, weights=areas)), float(np.average(gaps**2, weights=areas) ** 0.5), float(p95)
        )


def _on_one_grid(first: sitk.Image, second: sitk.Image) -> tuple[Array, Array, Grid]:
    grid = Grid.of(first)
    if not grid.matches(Grid.of(second)):
        raise RespMotionError(f"One image has {grid}, and the other {Grid.of(second)}. Resample them to one grid.")
    return voxels_of(first), voxels_of(second), grid


def correlation(first: Array, second: Array) -> float:
    """The correlation of two arrays; NaN if either is constant."""
    a, b = (np.ravel(values - values.mean()) for values in (first, second))
    ab, aa, bb = (np.sum(x * y, dtype=np.float64) for x, y in ((a, b), (a, a), (b, b)))
    return float(ab / np.sqrt(aa * bb)) if aa * bb > 0 else np.nan


def correlations_in_pieces(pieces_on: Callable[[slice, Grid], Sequence[Array]], grid: Grid) -> Array:
    """The correlation of a volume with each of some others, from a function that gives the same piece of all.

    The values should have a mean near 0. Each row is summed in float32, and the rows in float64.
    """

    def sums(planes: slice, piece: Grid) -> list[list[float]]:
        volumes = pieces_on(planes, piece)
        rows = [(np.einsum("kji->kj", v), *(np.einsum("kji,kji->kj", v, w) for w in (v, volumes[0]))) for v in volumes]
        return [[each.sum(dtype=float) for each in three] for three in rows]

    means, squares, products = np.sum(map_pieces(sums, grid), axis=0).T / grid.count
    spreads = np.sqrt(np.maximum(squares - means**2, 0))
    scales = spreads[1:] * spreads[0]
    return (products[1:] - means[1:] * means[0]) / np.where(scales > 0, scales, np.nan)


def overlap(first: Array, second: Array) -> float:
    """The Dice coefficient of two Boolean arrays; NaN if both are empty."""
    total = np.count_nonzero(first) + np.count_nonzero(second)
    return float(2 * np.count_nonzero(first & second) / total) if total else np.nan


def ncc(first: sitk.Image, second: sitk.Image) -> float:
    """Normalised cross-correlation of two images.

    Args:
        first: An image.
        second: Another, on the same grid.

    Returns:
        From -1 to 1; NaN if either is constant.

    Raises:
        RespMotionError: If the grids differ, or an image is not 3-D with finite grey values.
    """
    return correlation(*_on_one_grid(first, second)[:2])


def dice(first: sitk.Image, second: sitk.Image) -> float:
    """The Dice coefficient of two masks.

    Args:
        first: A mask, in which all that is not 0 is inside.
        second: Another, on the same grid.

    Returns:
        From 0 for no overlap to 1 for the same voxels; NaN if both are empty.

    Raises:
        RespMotionError: If the grids differ, or a mask is not 3-D with finite values.
    """
    a, b, _ = _on_one_grid(first, second)
    return overlap(a != 0, b != 0)


def surface_distance(first: sitk.Image, second: sitk.Image) -> SurfaceDistance:
    """The distance between the surfaces of two masks.

    Args:
        first: A mask, in which all that is not 0 is inside.
        second: Another, on the same grid.

    Returns:
        The mean, RMS and 95th percentile, in mm.

    Raises:
        RespMotionError: If the grids differ, or a mask is empty, fills its image, or is not 3-D with finite values.
    """
    a, b, grid = _on_one_grid(first, second)
    return Surface((a != 0).astype(np.float32), grid).distance_to(Surface((b != 0).astype(np.float32), grid))


def landmark_error(deformation: Deformation, in_reference: ArrayLike, in_frame: ArrayLike) -> Array:
    """The target registration error (TRE) of pairs of landmarks.

    Args:
        deformation: From the reference to a frame.
        in_reference: (n, 3) landmarks in the reference, in LPS mm.
        in_frame: Their partners in the frame, in the same order.

    Returns:
        For each pair, the mm by which the moved one misses its partner.

    Raises:
        RespMotionError: If the landmarks are not rows of three finite numbers, or differ in number.
    """
    moved, partners = deformation.move_points(in_reference), as_points(in_frame)
    if moved.shape != partners.shape:
        raise RespMotionError(
            f"Found {len(moved)} landmarks in the reference and {len(partners)} in the frame. They pair by row."
        )
    return np.linalg.norm(moved - partners, axis=-1)


def jacobian_image(deformation: Deformation) -> sitk.Image:
    """The Jacobian determinant of a deformation: the local volume in the frame over that in the reference.

    Args:
        deformation: From the reference to a frame.

    Returns:
        An image on the field's grid: above 1 where tissue expands, and negative in a fold.
    """
    return deformation.grid.image(jacobian(deformation.field, deformation.grid))


def inverse_consistency(deformation: Deformation, points: ArrayLike, *, reverse: Deformation | None = None) -> Array:
    """How well a registration the other way undoes a deformation.

    Args:
        deformation: From the reference to a frame.
        points: (n, 3) points of the reference, in LPS mm.
        reverse: From that frame to the reference, registered separately. None takes the deformation's own inverse
            field, which shows where it cannot be inverted, and nothing of its accuracy.

    Returns:
        For each point, how many mm from its start it ends, when moved by the one and then by the other.

    Raises:
        RespMotionError: If the points are not rows of three finite numbers.
    """
    back = deformation.inverse if reverse is None else reverse
    return np.linalg.norm(back.move_points(deformation.move_points(points)) - as_points(points), axis=-1)
