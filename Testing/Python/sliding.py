"""Deep breaths with known motion, and points 3 to 12 mm to either side of the wall that the organs slide along."""

from typing import NamedTuple

import numpy as np
import scipy.ndimage
import SimpleITK as sitk
from support import DATA, array, distances

import RespMotionModelLib as rmm


class Slide(NamedTuple):
    """Exhale and inhale, and for each side of the wall, (2, n, 3) points in both."""

    frames: list
    inside: np.ndarray
    outside: np.ndarray

    def errors(self, move):
        """The mean error in mm inside and outside."""
        return [distances(move(start), end).mean() for start, end in (self.inside, self.outside)]


def near_wall(inside, grid, heights):
    """Points inside and outside a cavity, which is given on a fine grid, between two heights."""
    points, random = grid.points(), np.random.default_rng(0)
    between = (points[..., 2] > heights[0]) & (points[..., 2] < heights[1])
    for side in (inside, ~inside):
        depth = scipy.ndimage.distance_transform_edt(side, grid.spacing[::-1]) - grid.spacing[0] / 2
        yield random.permutation(points[between & (depth >= 3) & (depth <= 12)])[:3000]


def phantom_slide(phantom, contrast="mri", time=3):
    """The phantom at rest and at `time`. The points span the lungs' lower part and the liver."""
    grid = rmm.Grid((213, 141, 27), (1.5, 1.5, 10), (-159, -105, -140))
    x, y, z = np.moveaxis(grid.points(), -1, 0)
    taper = 1 - 0.3 * _eased((z + 20) / 260) - 0.06 * _eased((-z - 80) / 150)
    across, back = x / (138 * taper), y / (82 * taper)
    sides = near_wall(across**2 + back**2 + across**4 + back**4 < 2, grid, (-135, 115))
    frames = [phantom.image(moment, contrast=contrast) for moment in (0, time)]
    return Slide(frames, *(np.array([points, phantom.move_points(points, 0, time)]) for points in sides))


def real_slide(spacing=(2.5, 2.5, 3)):
    """A real thorax CT whose organs slide 25 mm down a cavity fitted to its ribs, which rise and widen."""
    ct = sitk.ReadImage(DATA / "thorax-ct.nrrd", sitk.sitkFloat32)
    grid = rmm.Grid(np.divide((400, 400, 270), spacing).astype(int), spacing, (-195, -80, -1125))
    random, voxels = np.random.default_rng(0), scipy.ndimage.gaussian_filter(array(ct), (0.4, 0.7, 0.7))
    frames = []
    for points in (grid.points(), _at_exhale(grid.points())):
        indices = np.moveaxis(rmm.Grid.of(ct).indices_at(points)[..., ::-1], -1, 0)
        moved = scipy.ndimage.map_coordinates(voxels, indices, order=1, mode="nearest")
        frames.append(grid.image(moved + random.normal(0, 12, grid.shape).astype(np.float32)))
    fine = rmm.Grid((220, 180, 18), (1.5, 1.5, 10), (-160, -50, -1110))
    sides = near_wall(_in_cavity(_ribs_at_exhale(fine.points())), fine, (-1105, -945))
    return Slide(frames, *(np.array([_at_exhale(points), points]) for points in sides))


def with_streaks(image, turn, slices):
    """Some axial slices of a CT with streaks of 400 HU, which `turn` turns about their source."""
    grid, voxels = rmm.Grid.of(image), array(image).astype(np.float32)
    x, y, _ = np.moveaxis(grid.points()[slices], -1, 0)
    voxels[slices] += 400 * np.sin(14 * np.arctan2(y - 60, x + 70) + turn)
    return grid.image(voxels)


def _eased(share):
    share = np.clip(share, 0, 1)
    return share * share * (3 - 2 * share)


def _cavity(z):
    """Its centre and radii in x and y, at each height."""
    heights = (-1110, -1070, -1030, -990, -950, -900, -850)
    width = np.interp(z, heights, (134, 128, 120, 115, 110, 92, 50))
    front = np.interp(z, heights, (-12, -14, -10, -8, 5, 40, 90))
    back = np.interp(z, heights, (174, 182, 188, 190, 190, 186, 170))
    return np.stack([6 + 0 * z, (front + back) / 2], -1), np.stack([width, (back - front) / 2], -1)


def _in_cavity(points):
    centre, radii = _cavity(points[..., 2])
    spine = (np.abs(points[..., 0]) < 22) & (points[..., 1] > 140)
    return (np.sum(np.abs((points[..., :2] - centre) / radii) ** 2.4, axis=-1) < 1) & ~spine


def _ribs_at_exhale(points):
    x, y, z = np.moveaxis(points, -1, 0)
    return np.stack([x / 1.015, 235 + (y - 235) / 1.025, z - 0.018 * (235 - y)], axis=-1)


def _at_exhale(points):
    """Where the tissue at these points of the inhale was."""
    points = _ribs_at_exhale(points)
    z = points[..., 2]
    higher = z + 25 * _eased((-860 - z) / 170)
    (centre, radii), (new_centre, new_radii) = _cavity(z), _cavity(higher)
    slid = np.concatenate([new_centre + (points[..., :2] - centre) / radii * new_radii, higher[..., None]], axis=-1)
    return np.where(_in_cavity(points)[..., None], slid, points)
