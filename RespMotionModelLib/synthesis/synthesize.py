"""Synthetic 4-D images: one clean anatomy, moved to each phase."""

import numpy as np
import SimpleITK as sitk
from numpy.typing import ArrayLike

from ..core.deformation import Deformation
from ..core.grid import Array, Grid, require_overlap
from ..core.images import is_label_image, thinned, voxels_of
from ..core.kernels.jacobian import jacobian as jacobian_of
from ..core.kernels.threads import map_threaded
from ..core.kernels.warping import resample, spline_coefficients, warp
from ..core.motion import Motion
from ..core.pieces import image_from_pieces
from ..core.progress import Progress, portion, reporting
from ..core.series import Series
from ..errors import RespMotionError
from ..options import SynthesizeOptions
from .anatomy import average_anatomy


def synthesize(
    motion: Motion,
    *,
    image: sitk.Image | None = None,
    phases: int | ArrayLike | None = None,
    jacobian: bool = SynthesizeOptions.jacobian,
    progress: Progress | None = None,
) -> Series:
    """Move one anatomy to each phase of a motion that spans one breath.

    Args:
        motion: The motion of evenly spaced phases, usually from `remodel`.
        image: Any scan of the reference state, whose grid and pixel type are kept. None takes a robust average of all
            phases, or the reference for a motion without its frames.
        phases: A count, or positions in the cycle from 0 (the first frame) to 1. None gives those that were acquired.
        jacobian: Whether tissue that expands gets darker in proportion, as for density.
        progress: Called with the fraction done and a message. Return False to cancel.

    Returns:
        The synthetic phases. Their `notes` are remodelling's, with "frames_averaged": 1 for another scan, and for a
        motion without its frames.

    Raises:
        RespMotionError: If `phases` is out of range, or the image is not 3-D with finite grey values or lies wholly
            outside the motion.
        Cancelled: If `progress` returns False.
    """
    places = _places(phases, len(motion))
    SynthesizeOptions(jacobian=jacobian)
    like = motion.reference if image is None else image
    grid, nearest = Grid.of(like), image is not None and not jacobian and is_label_image(image)
    require_overlap("The image", grid, motion.grid)
    if averaged := image is None and motion.series is not None:
        anatomy, source = average_anatomy(motion, progress=portion(progress, 0, 0.6))
        progress = portion(progress, 0.6, 1)
    else:
        anatomy, source = voxels_of(like), grid
    anatomy = anatomy if nearest else spline_coefficients(anatomy)
    empty = np.float32(-1000 if np.percentile(thinned(anatomy), 1) < -500 else 0)  # air, in Hounsfield units or not

    def frame(place: float) -> sitk.Image:
        field = np.einsum("t,t...->...", _cycle_weights(place, len(motion)).astype(np.float32), motion.fields)
        inverse = Deformation(field, motion.grid).inverse
        density = np.maximum(jacobian_of(inverse.field, inverse.grid), 0) if jacobian else None

        def voxels_on(piece: Grid) -> Array:
            voxels = warp(anatomy, source, piece, inverse.field, inverse.grid, order=0 if nearest else 3)
            return voxels if density is None else empty + (voxels - empty) * resample(density, inverse.grid, piece)

        return image_from_pieces(voxels_on, grid, like)

    frames = reporting(map_threaded(frame, places.tolist()), len(places), progress, "Synthesising")
    times = motion.times
    if times is not None and phases is not None:
        times = times[0] + places * np.ptp(times) * len(motion) / (len(motion) - 1)
    series = Series(frames, times, start=motion.start)
    notes = {name: value for name, value in motion.notes.items() if name != "scores"}  # those are the acquired frames'
    series.notes |= {"amplitude_kept": 1.0, **notes, "frames_averaged": len(motion) if averaged else 1}
    return series


def _cycle_weights(place: float, count: int) -> Array:
    """Each frame's share in the periodic cubic spline through `count` frames, at a place in the cycle."""

    def basis(at: Array) -> Array:
        """Each frame's B-spline at these frame numbers. With few frames, it reaches round the cycle more than once."""
        apart = np.abs((at[:, None, None] - np.arange(count)[:, None]) % count + count * np.arange(-2, 2))
        return np.sum(np.maximum(2 - apart, 0) ** 3 - 4 * np.maximum(1 - apart, 0) ** 3, axis=2) / 6

    return np.linalg.solve(basis(np.arange(count)), basis(np.array([place * count]))[0])


def _places(phases: int | ArrayLike | None, acquired: int) -> Array:
    if phases is None or isinstance(phases, int | np.integer):
        count = SynthesizeOptions(phases).phases or acquired  # type: ignore[arg-type]
        return np.arange(count) / count
    places = np.ravel(np.asarray(phases, float))
    SynthesizeOptions(len(places))
    if not np.all((places >= 0) & (places <= 1)):
        raise RespMotionError(f"Expected phases as a count, or as positions from 0 to 1. Found {phases!r}.")
    return places
