"""Sorted phases with artefacts, beside the truth: the phantom's, and a real CT's that is moved by a known field."""

import numpy as np
import scipy.ndimage
from support import DATA, array, centred_grid

import RespMotionModelLib as rmm
from RespMotionModelLib.phantom.acquisitions import stitched, stitched_phases, wrong_slices

ARTEFACTS = ("depth", "phase", "baseline", "missing", "blank")
PHANTOM_STACK = centred_grid((90, 56, 30), (4, 4, 5), centre=(0, 0, -30))


def phantom_phases(artefact, seed=0, wrong=0.3):
    """The phases, and the same without noise or artefacts."""
    series, phantom = stitched_phases(PHANTOM_STACK, artefact=artefact, wrong=wrong, seed=seed)
    return series.loaded(), phantom.without_noise().series(series.times, grid=PHANTOM_STACK).loaded()


def real_phases(artefact, seed=0, wrong=0.3):
    """The same for the right dome of a real CT, which falls by up to 16 mm and loops by 3 mm."""
    scan = rmm.read_image(DATA / "thorax-ct-pair" / "exhale.nrrd")
    voxels, source = array(scan).clip(-1000).astype(np.float32), rmm.Grid.of(scan)
    grid = centred_grid((64, 76, 30), (3, 3, 4), centre=(-60, 0, -55))
    random = np.random.default_rng(seed)

    def plane(place, depth, where, noise=15):
        points = where.points()
        share = depth * np.exp(-(np.sum(((points - grid.centre) / (95, 110, 130)) ** 2, axis=-1, keepdims=True) ** 2))
        origins = points + share * (0, 1.5 * np.sin(2 * np.pi * place), 16 * np.sin(np.pi * place) ** 4)
        values = scipy.ndimage.map_coordinates(voxels, source.indices_at(origins).T[::-1], order=1, mode="nearest").T
        return values + random.normal(0, noise, values.shape).astype(np.float32)

    faults = wrong_slices(grid.size[2], 10, 3, wrong, seed)
    return (
        rmm.Series(stitched(plane, grid, phase / 10, faults[phase], artefact) for phase in range(10)),
        rmm.Series(grid.image(plane(phase / 10, 1, grid, noise=0)) for phase in range(10)),
    )


def image_errors(series, truth):
    """Each phase's RMS error, leaving out the three slices at each end, where tissue leaves the view."""
    return np.array([np.sqrt(np.mean((series.voxels(n) - truth.voxels(n))[3:-3] ** 2)) for n in range(len(truth))])


def share_removed(synthetic, original, truth):
    return 1 - np.linalg.norm(image_errors(synthetic, truth)) / np.linalg.norm(image_errors(original, truth))
