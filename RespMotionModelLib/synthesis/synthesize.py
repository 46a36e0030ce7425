"""Synthetic 4-D images: one clean anatomy, moved to each phase."""

import numpy as np
import scipy
import SimpleITK as sitk
from numpy.typing import ArrayLike

from ..core.deformation import Deformation
from ..core.errors import RespMotionError
from ..core.filters import smooth
from ..core.grid import Array, Grid
from ..core.images import cast_like, is_label_image, thinned, voxels_of
from ..core.jacobian import jacobian as jacobian_of
from ..core.motion import Motion
from ..core.progress import Progress, portion, reporting
from ..core.series import Series
from ..core.threads import map_threaded
from ..core.warping import resample, spline_coefficients, warp

_MOST_PHASES = 1000
_OUTLIER = 2.5  # times the usual difference between a phase and the median


def synthesize(
    motion: Motion,
    *,
    image: sitk.Image | None = None,
    phases: int | ArrayLike | None = None,
    jacobian: bool = False,
    progress: Progress | None = None,
) -> Series:
    """The anatomy in each phase of a motion that spans one breath.

    The anatomy is a robust average of all phases, or else `image`: any scan of the reference state, whose grid and
    pixel type are kept. `phases` is a count, or positions in the cycle from 0 (the first frame) to 1. `jacobian=True`
    makes tissue that expands darker in proportion, as for density.
    """
    places = _places(phases, len(motion))
    like = motion.reference if image is None else image
    grid, nearest = Grid.of(like), image is not None and not jacobian and is_label_image(image)
    if image is None and motion.series is not None:
        anatomy, source = average_anatomy(motion, progress=portion(progress, 0, 0.6))
        progress = portion(progress, 0.6, 1)
    else:
        anatomy, source = voxels_of(like), grid
    anatomy = anatomy if nearest else spline_coefficients(anatomy)
    empty = np.float32(-1000 if np.percentile(thinned(anatomy), 1) < -500 else 0)  # air, in Hounsfield units or not
    cycle = scipy.interpolate.CubicSpline(
        np.linspace(0, 1, len(motion) + 1), np.eye(len(motion))[[*range(len(motion)), 0]], bc_type="periodic"
    )

    def frame(place: float) -> sitk.Image:
        inverse = Deformation(
            np.einsum("t,t...->...", cycle(place).astype(np.float32), motion.fields), motion.grid
        ).inverse
        voxels = warp(anatomy, source, grid, inverse.field, inverse.grid, order=0 if nearest else 3)
        if jacobian:
            voxels = empty + (voxels - empty) * resample(
                np.maximum(jacobian_of(inverse.field, inverse.grid), 0), inverse.grid, grid
            )
        return grid.image(cast_like(voxels, like))

    frames = reporting(map_threaded(frame, places.tolist()), len(places), progress, "Synthesising")
    if motion.times is None or phases is None:
        return Series(frames, motion.times)
    return Series(frames, motion.times[0] + places * np.ptp(motion.times) * len(motion) / (len(motion) - 1))


def _places(phases: int | ArrayLike | None, acquired: int) -> Array:
    count = acquired if phases is None else phases
    if isinstance(count, int | np.integer):
        places = np.arange(count if count <= _MOST_PHASES else 0) / count
    else:
        places = np.ravel(np.asarray(count, float))
    if not 1 <= len(places) <= _MOST_PHASES or not np.all((places >= 0) & (places <= 1)):
        raise RespMotionError(
            f"Expected 1 to {_MOST_PHASES} phases, as a count or as positions from 0 to 1. Found {phases!r}."
        )
    return places


def average_anatomy(motion: Motion, *, progress: Progress | None = None) -> tuple[Array, Grid]:
    """All phases brought to the reference and averaged, with little weight where one departs from their median.

    Its grid reaches beyond the reference's, to hold tissue that other phases bring into view.
    """
    series, grid = motion.frames, Grid.of(motion.reference)
    reach = np.percentile(np.abs(thinned(motion.fields[..., 2])), 99)
    wide = grid.grown(grid.axis_across("axial"), 0 if grid.plane_axis == grid.axis_across("axial") else reach)
    small = grid.coarsened(5)
    view = np.pad(np.ones(small.shape, np.float32), 1)

    def brought_back(index: int) -> tuple[Array, Array]:
        field = motion.fields[index]
        seen = smooth(warp(view, small.padded(), wide.coarsened(5), field, motion.grid), 0, wide.shape)
        coefficients = spline_coefficients(series.voxels(index))
        return warp(coefficients, grid, wide, field, motion.grid, order=3), np.maximum(2 * seen - 1, 1e-4)

    aligned = list(
        reporting(map_threaded(brought_back, range(len(motion))), len(motion), progress, "Averaging the phases")
    )
    planes = map_threaded(lambda k: np.sort([voxels[k] for voxels, _ in aligned], axis=0), range(wide.size[2]))
    centre = np.array([(plane[(len(plane) - 1) // 2] + plane[len(plane) // 2]) / 2 for plane in planes])
    sigmas = [0 if axis == grid.plane_axis else round(2 / grid.spacing[axis], 2) for axis in (2, 1, 0)]
    usual = np.mean([np.percentile(np.abs(thinned(voxels) - thinned(centre)), 75) for voxels, _ in aligned])
    total, weights = np.zeros((2, *wide.shape), np.float32)
    for voxels, seen in aligned:
        weight = seen / (1 + smooth((voxels - centre) ** 2, sigmas) / np.float32((_OUTLIER * usual) ** 2 + 1e-20)) ** 2
        total += weight * (voxels - centre)
        weights += weight
    return centre + total / (weights + np.float32(1e-20)), wide
