"""Where to put the navigator slice."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import SimpleITK as sitk

from ..core.deformation import Deformation
from ..core.grid import PLANE_NORMALS, Array, Grid
from ..core.images import checked_view, intensity_range
from ..core.kernels.filters import shrink, smooth
from ..core.kernels.warping import resample, sample
from ..errors import RespMotionError
from ..options import Criterion, PlaneName, PlaneOptions
from .basis import Basis
from .rehearsal import rehearsed_errors
from .slice_fit import INDEPENDENCE

_PIXEL = 3.0  # mm, as the tracker's
_LIKELY, _REHEARSALS = 0.6, 14  # of the best score, and how many such slices are tried out
_FLOOR = 0.01  # mm
_TILE = 15.0  # mm
_NOISE = 0.03  # of the intensity range
_SLACK = 2.0  # mm; far more than the tracker allows, so that a few sharp edges cannot outvote a well-filled slice


@dataclass(frozen=True, eq=False)
class Plane:
    """The chosen slice of the reference, and the score of every slice across the same axis. `best_plane` makes one.

    Attributes:
        name: "coronal", "sagittal" or "axial".
        criterion: What the scores measure.
        positions: The L, P or S coordinate of each slice's centre, in mm.
        scores: One for each slice; higher is better. For "information", the factor by which the slice shrinks the
            expected error; for "motion", its RMS head-foot motion in mm.
        volume: The reference's grid.
    """

    name: PlaneName
    criterion: Criterion
    positions: Array
    scores: Array
    volume: Grid

    @property
    def index(self) -> int:
        """Which slice of the reference it is."""
        return int(np.argmax(self.scores))

    @property
    def position(self) -> float:
        """The L, P or S coordinate of the chosen slice's centre, in mm."""
        return float(self.positions[self.index])

    @property
    def grid(self) -> Grid:
        """The slice's place and orientation."""
        return self.volume.slice_at(self.volume.axis_across(self.name), self.index)

    def cut(self, image: sitk.Image, index: int | None = None) -> sitk.Image:
        """Simulate a navigator, by cutting a slice out of a volume.

        Args:
            image: The volume, on any grid.
            index: Which slice of the reference to cut at. None takes the chosen one.

        Returns:
            A float32 image that is one voxel thick.

        Raises:
            RespMotionError: If the image is not 3-D with finite grey values.
        """
        grid = self.grid if index is None else self.volume.slice_at(self.volume.axis_across(self.name), index)
        return grid.image(resample(checked_view(image), Grid.of(image), grid))

    def __repr__(self) -> str:
        return f"<{self.name} plane at {'LPS'[PLANE_NORMALS[self.name]]} = {self.position:.1f} mm, slice {self.index}>"


def choose_plane(
    reference: sitk.Image, basis: Basis, frames: Sequence[Deformation], options: PlaneOptions, target: Array | None
) -> Plane:
    """Score each slice of the reference that is sagittal, coronal or axial, or nearest to that.

    `frames` are a few of those that the model has learned from, to try the likeliest slices on if most of
    the motion passes through them.
    """
    volume, criterion = Grid.of(reference), options.criterion
    name = options.plane or ("coronal" if volume.plane_axis is None else volume.plane_name)
    axis = volume.axis_across(name)
    if volume.plane_axis not in (None, axis):
        held = volume.plane_name
        raise RespMotionError(f"The model holds only {held} planes, so it has no {name} one. Ask for '{held}'.")
    if criterion == "motion" and target is not None:
        raise RespMotionError("The 'motion' criterion takes no target. Use 'information'.")
    layer_axis = basis.grid.axis_along(volume.axes[:, axis])
    if criterion == "motion":
        layers = _motion_scores(basis, layer_axis)
    else:
        layers = _information_scores(reference, basis, layer_axis, target)
    centres = np.array([volume.slice_at(axis, index).centre for index in range(volume.size[axis])])
    scores = np.interp(basis.grid.indices_at(centres)[:, layer_axis], np.arange(len(layers)), layers)
    motion_is_through = np.mean((basis.modes[0][basis.body] @ volume.axes[:, axis]) ** 2) > 0.5
    if criterion == "information" and volume.plane_axis is None and motion_is_through:
        likely = np.flatnonzero(scores >= _LIKELY * scores.max())
        tried = np.unique(likely[np.linspace(0, len(likely) - 1, _REHEARSALS).round().astype(int)])
        if target is not None:
            tried = np.union1d(tried, [np.argmin(np.abs((centres - target.mean(axis=0)) @ volume.axes[:, axis]))])
        errors = rehearsed_errors(reference, basis, frames, [volume.slice_at(axis, index) for index in tried], target)
        scores = _with_rehearsal(scores, tried, errors)
    return Plane(name, criterion, centres[:, PLANE_NORMALS[name]], scores, volume)


def _with_rehearsal(scores: Array, tried: Array, errors: Array) -> Array:
    """The scores, lowered where a slice did worse than the best that was tried. Information counts a little too."""
    merits = scores[tried] ** 0.25 / (errors + _FLOOR)
    if not merits.any():
        return scores
    return np.minimum(
        scores, scores[tried[merits.argmax()]] * np.interp(np.arange(len(scores)), tried, merits / merits.max())
    )


def _motion_scores(basis: Basis, axis: int) -> Array:
    """King et al., Eq. 6: the RMS head-foot motion in each layer, as each weight sweeps 3 SD either way."""
    # The sweep's mean square is 3 variances, and its cross term with the mean field cancels.
    squares = basis.mean[..., 2] ** 2 + np.mean(
        3 * basis.spreads[:, None, None, None] ** 2 * basis.modes[..., 2] ** 2, axis=0
    )
    return np.sqrt(np.moveaxis(squares * basis.body, 2 - axis, 0).mean(axis=(1, 2)))


def _information_scores(reference: sitk.Image, basis: Basis, axis: int, target: Array | None) -> Array:
    """By what factor a slice in each layer shrinks the expected error, of the whole body or of the target."""
    count, grid = len(basis.modes), basis.grid
    in_body = _tile_information(reference, grid.points()[basis.body])
    # An edge that lies along the slice is smeared by its thickness, so a tile counts as far as its edges cross it.
    normal = grid.axes[:, axis].astype(np.float32)
    crossing = 1 - in_body @ normal @ normal / (np.trace(in_body, axis1=-2, axis2=-1) + 1e-9)
    tensors = np.zeros((*grid.shape, 3, 3))
    tensors[basis.body] = np.linalg.solve(np.eye(3) + _SLACK**2 * in_body, in_body) * crossing[..., None, None] ** 2
    tiles_a_node = np.prod(np.delete(grid.spacing, axis)) / _TILE**2
    if target is None:
        cost = np.eye(count)
    else:
        at_target = np.array([sample(mode, grid, target).ravel() for mode in basis.modes])
        cost = at_target @ at_target.T + 1e-9 * np.eye(count)
    scores = []
    for layer, modes in zip(np.moveaxis(tensors, 2 - axis, 0), np.moveaxis(basis.modes, 3 - axis, 0), strict=True):
        weighted = np.einsum("jiab,mjib->mjia", layer, modes).reshape(count, -1)
        information = INDEPENDENCE * tiles_a_node * weighted @ modes.reshape(count, -1).T
        covariance = np.linalg.inv(information + np.diag(basis.spreads**-2))
        scores.append(np.sqrt(np.diag(cost) @ basis.spreads**2 / np.sum(cost * covariance)))
    return np.array(scores)


def _tile_information(reference: sitk.Image, points: Array) -> Array:
    """[point, 3, 3]: how well a tile at each point would show its own displacement, in 1/mm^2."""
    grid = Grid.of(reference).coarsened(_PIXEL)
    voxels = shrink(checked_view(reference), grid.shape)
    voxels /= np.ptp(intensity_range(voxels))
    free = np.arange(3) != grid.plane_axis
    voxels = smooth(voxels, (0.7 * _PIXEL * free / grid.spacing)[::-1])
    slopes = [np.gradient(voxels, axis=2 - axis) if free[axis] else 0 * voxels for axis in range(3)]
    gradient = np.einsum("a...,ax->x...", slopes, grid.point_to_index[:3, :3].astype(np.float32))
    tiles = grid.coarsened(_TILE / 2)
    products = shrink(gradient[:, None] * gradient, tiles.shape)
    contrast = np.trace(products) * _TILE**2 / 12  # the variance that those gradients give a tile
    local = np.moveaxis(25 * products / (0.1 * contrast + _NOISE**2), (0, 1), (-2, -1))
    return sample(local, tiles, points)
