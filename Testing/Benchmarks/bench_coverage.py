"""Registration of scans that cover less: widely spaced slices, and frames of unequal extent."""

from unittest import mock

import numpy as np
import SimpleITK as sitk
from common import SEED
from pairs import Pair, ct_pairs, liver_pairs
from support import DATA, centred_grid, distances

import RespMotionModelLib as rmm
from RespMotionModelLib.core.orientation import PLANE_NORMALS, OrientedLattice

STACKS = [("axial", 20, 15), ("axial", 10, 30), ("coronal", 14, 15), ("coronal", 8, 25)]
STACKS += [("sagittal", 22, 15), ("sagittal", 12, 15), ("sagittal", 16, 20)]


def error(pair, fixed, moving):
    """The mean in mm, over the points that both scans show."""
    shown = rmm.Grid.of(fixed).contains(pair.points) & rmm.Grid.of(moving).contains(pair.truth)
    return distances(rmm.register([fixed, moving], 0)[1].move_points(pair.points), pair.truth)[shown].mean()


def both_ways(pairs, axis):
    """The errors when the slices across `axis` are made to count as planes and as a volume, and the default."""
    errors = []
    for choice in (axis, None):
        forced = property(lambda grid, choice=choice: choice if grid.spacing[axis] >= 14.9 else None)
        with mock.patch.object(OrientedLattice, "plane_axis", forced):
            errors.append(np.mean([error(pair, pair.fixed, pair.moving) for pair in pairs]))
    default = "a volume" if rmm.Grid.of(pairs[0].fixed).plane_axis is None else "planes"
    return "{:.1f} mm as planes, {:.1f} as a volume; taken as {}".format(*errors, default)


def thickened(pair, axis):
    """Slices averaged into ones of 15 mm or more."""
    steps = np.where(np.arange(3) == axis, np.ceil(15 / pair.fixed.GetSpacing()[axis]), 1).astype(int).tolist()
    return pair._replace(fixed=sitk.BinShrink(pair.fixed, steps), moving=sitk.BinShrink(pair.moving, steps))


def cut_unequally(pair):
    """One scan lacks the top fifth, and the other the bottom fifth."""
    axis = rmm.Grid.of(pair.fixed).axis_across("axial")
    fifth = (pair.fixed.GetSize()[axis] // 5 * (np.arange(3) == axis)).tolist()
    return sitk.Crop(pair.fixed, fifth, [0, 0, 0]), sitk.Crop(pair.moving, [0, 0, 0], fifth)


def measure():
    phantom = rmm.Phantom(breathing=rmm.Breathing("regular"), seed=SEED)
    points = phantom.points("lungs", "liver", time=0)
    truth = phantom.move_points(points, 0, 2)
    for plane, count, step in STACKS:
        across = np.arange(3) == PLANE_NORMALS[plane]
        grid = centred_grid(np.where(across, count, (130, 80, 130)), np.where(across, step, 3))
        pair = Pair(*phantom.series([0, 2], grid=grid), points, truth)
        yield f"Phantom, {count} {plane}, {step} mm", both_ways([pair], PLANE_NORMALS[plane])
    kinds = {"Phantom": [Pair(*phantom.series([0, 2]), points, truth)]}
    if DATA.is_dir():
        kinds |= {"Livers": liver_pairs(), "CT pair": ct_pairs()}
        for plane in PLANE_NORMALS:
            axis = rmm.Grid.of(kinds["Livers"][0].fixed).axis_across(plane)
            yield f"Livers, {plane}", both_ways([thickened(pair, axis) for pair in kinds["Livers"]], axis)
    for name, pairs in kinds.items():
        errors = []
        for pair in pairs:
            fixed, moving = cut_unequally(pair)
            shown = rmm.Grid.of(fixed).contains(pair.points) & rmm.Grid.of(moving).contains(pair.truth)
            same = pair._replace(points=pair.points[shown], truth=pair.truth[shown])
            errors.append([error(same, fixed, moving), error(same, pair.fixed, pair.moving)])
        yield f"{name}, cut unequally", "{:.2f} mm, and {:.2f} for the whole scans".format(*np.mean(errors, axis=0))
