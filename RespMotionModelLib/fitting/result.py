"""From the fit about the mean state to a model about end-exhale, with a sharp reference."""

from operator import methodcaller

import numpy as np
import scipy
import SimpleITK as sitk

from ..core.grid import Array, Grid
from ..core.kernels.inversion import invert_points
from ..core.kernels.threads import map_threaded
from ..core.kernels.warping import resample, sample
from ..core.progress import Progress, reporting
from ..model.pca import Components
from .alternation import Alternation
from .patches import Modes, Patch, patches_of
from .reconstruction import back_projection, sharpened, weighted_mean

_STEPS_WHEN_STACKED, _STEPS = 3, 5  # of conjugate gradients; slices that cross or overlap have more to give
_EXHALED = (5, 15)  # percentiles of the first weight
_MOST_MISSED = 0.02  # of the first mode's variance
_COVERED = 0.15  # of the usual weight, from which a layer beyond the slices is kept


def exhale_moment(weights: Array) -> int:
    """The most typical of the moments of rest."""
    low, high = np.percentile(weights[:, 0], _EXHALED)
    resting = np.median(weights[(weights[:, 0] >= low) & (weights[:, 0] <= high)], axis=0)
    return int(np.argmin(np.abs(weights - resting) @ np.r_[5, np.ones(len(resting) - 1)]))


def about_moment(modes: Modes, weights: Array, moment: int) -> tuple[Modes, Array]:
    """The same motion, from the state of one moment. Tissue keeps its modes, so they only move with it."""
    field = np.ascontiguousarray(weights[moment].astype(np.float32) @ modes.fields)
    sources = invert_points(field, modes.nodes, modes.nodes.points())[0]
    return modes._replace(fields=sample(modes.fields, modes.nodes, sources)), weights - weights[moment]


def sharp_reference(fit: Alternation, modes: Modes, weights: Array, progress: Progress | None) -> sitk.Image:
    """The volume at the weights 0, at the slices' own pixel size and in their unit. Only the body is sharpened."""
    acquisition, own = fit.acquisition, weights[fit.acquisition.moments]
    volume, box = acquisition.volume(acquisition.pixel, sharp=True), acquisition.box(acquisition.pixel)

    def brought_back(body: tuple[Array, Grid] | None, grid: Grid, apart: float) -> tuple[list[Patch], Array]:
        patches = patches_of(acquisition, min(grid.spacing), body)
        list(map_threaded(methodcaller("follow", modes, own, 4), patches))
        return patches, back_projection([(each, each.pixels) for each in patches], grid, fit.shares, fit.gains, apart)

    rough = acquisition.volume(2 * acquisition.pixel)
    everything = brought_back(None, rough, 2)[1]
    voxels, inside = resample(weighted_mean(everything), rough, volume), resample(*fit.body, volume)
    around = scipy.ndimage.find_objects((inside > 0).view(np.uint8))[0]
    part = volume.cropped([each.start for each in around[::-1]], [each.stop for each in around[::-1]])
    patches, sums = brought_back((scipy.ndimage.maximum_filter(fit.body[0], 3), fit.body[1]), part.padded(), 1)
    steps = _STEPS if any(len(patch.layers(part, 1)) > 1 for patch in patches) else _STEPS_WHEN_STACKED
    sharp = sharpened(
        sums, patches, part.padded(), fit.shares, reporting(range(steps), steps, progress, "Reconstructing")
    )
    voxels[around] += inside[around] * (sharp[1:-1, 1:-1, 1:-1] - voxels[around])
    weight, heights = (
        resample(everything[1], rough, volume).mean(axis=(1, 2)),
        volume.points_at(np.outer(np.arange(volume.size[2]), (0, 0, 1))),
    )
    covered = np.flatnonzero((weight > _COVERED * np.median(weight)) | box.contains(heights))
    first, stop = covered.min(), covered.max() + 1
    grid = acquisition.in_patient(volume.cropped((0, 0, first), (*volume.size[:2], stop)))
    return grid.image((voxels[first:stop] * acquisition.span + acquisition.low).astype(np.float32))


def principal_components_of(fields: Array, weights: Array, body: Array) -> Components:
    """Those of weights @ fields over the body, for [mode, k, j, i, 3] fields.

    The motion that they miss is unknown, and is taken to be as large as the least of them.
    """
    rows, centre = fields[:, body].reshape(len(fields), -1).astype(float), weights.mean(axis=0)
    lengths = np.linalg.cholesky(rows @ rows.T / body.sum() + 1e-12 * np.eye(len(rows)))
    turn = np.linalg.svd((weights - centre) @ lengths, full_matrices=False)[2]
    turn *= np.where(turn @ lengths.T @ centre < 0, -1, 1)[:, None]  # a positive weight moves away from the reference
    scores, mixes = (weights - centre) @ lengths @ turn.T, turn @ np.linalg.inv(lengths)
    mean, modes = (np.tensordot(each.astype(np.float32), fields, 1) for each in (centre, mixes))
    variances = scores.var(axis=0, ddof=1)
    return Components(mean, modes, scores, float(variances.sum() + min(variances[-1], _MOST_MISSED * variances[0])))
