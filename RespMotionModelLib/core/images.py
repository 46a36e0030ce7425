"""From SimpleITK images to checked arrays."""

import numpy as np
import SimpleITK as sitk

from ..errors import RespMotionError
from .grid import Array, Grid
from .units import require_millimetres

_FEW_LABELS = 16
_LARGEST = np.finfo(np.float32).max


def voxels_of(image: sitk.Image, name: str = "The image") -> Array:
    """A float32 copy of a scalar 3-D image, as [k, j, i]. `name` stands for it in errors."""
    return checked_view(image, name).astype(np.float32)


class _HeldImage:
    """Lets an array of an image's voxels keep the image alive, which SimpleITK's own view does not."""

    def __init__(self, image: sitk.Image) -> None:
        self._image = image
        self.__array_interface__ = sitk.GetArrayViewFromImage(image).__array_interface__


def view_of(image: sitk.Image) -> Array:
    """Any image's voxels, read-only and without a copy."""
    return np.asarray(_HeldImage(image))


def checked_view(image: sitk.Image, name: str = "The image") -> Array:
    """The voxels of a scalar 3-D image, read-only and in its own type. The filters take them as they are."""
    require_millimetres(Grid.of(image), name)
    view = view_of(image)
    if view.ndim != 3 or view.dtype.kind == "c":
        raise RespMotionError(
            f"{name} has pixels of type '{image.GetPixelIDTypeAsString()}'. Expected one real number for each voxel: "
            "convert it to grey values or magnitudes."
        )
    if view.dtype.kind == "f" and not -_LARGEST <= view.min() <= view.max() <= _LARGEST:
        raise RespMotionError(
            f"{name} has {np.count_nonzero(~(np.abs(view) <= _LARGEST))} voxels that are NaN or infinite. "
            "Replace them with the background value."
        )
    return view


def anatomy_of(image: sitk.Image, name: str) -> Array:
    """Like `voxels_of`, for an image that must show something."""
    return anatomy_view(image, name).astype(np.float32)


def anatomy_view(image: sitk.Image, name: str) -> Array:
    """Like `checked_view`, for an image that must show something."""
    voxels = checked_view(image, name)
    if all(values.min() == values.max() for values in (thinned(voxels), voxels)):
        raise RespMotionError(f"{name} is blank: every voxel is {voxels.flat[0]:g}. Leave it out of the series.")
    return voxels


def cast_like(voxels: Array, image: sitk.Image) -> Array:
    """Voxels in the pixel type of `image`. For a whole-number type they are first rounded and clipped, in place."""
    dtype = sitk.GetArrayViewFromImage(image).dtype
    if dtype.kind in "iu":
        limits = np.iinfo(dtype)
        np.rint(voxels, out=voxels).clip(limits.min, limits.max, out=voxels)
    return voxels.astype(dtype, copy=False)


def thinned(voxels: Array, count: int = 20_000) -> Array:
    """About `count` of the values, evenly spread: enough for a histogram."""
    step = max(1, voxels.size // count)
    while step > 1 and np.gcd(step, voxels.shape[-1]) > 1:  # or only some columns would be seen
        step += 1
    return voxels.ravel()[::step]


def intensity_range(voxels: Array) -> tuple[float, float]:
    """The darkest and the brightest value, leaving aside rare ones such as metal."""
    low, high = np.percentile(thinned(voxels), [1, 99])
    return (float(low), float(high)) if high > low else (float(voxels.min()), float(voxels.max()))


def is_label_image(image: sitk.Image) -> bool:
    """Whether an image holds labels: whole numbers, of any pixel type, that are very few or that form flat regions."""
    view = sitk.GetArrayViewFromImage(image)
    flat, spread = view.ravel(), thinned(view)
    if np.any(spread % 1):
        return False
    values, counts = np.unique(spread, return_counts=True)
    background = values[counts.argmax()]
    places = np.flatnonzero(spread != background) * (spread.strides[0] // flat.strides[0])
    if len(places) < len(spread) / 10:  # the sample may have missed small labels
        places = thinned(np.flatnonzero(flat != background))
    values, which = np.unique(flat[places], return_inverse=True)
    if np.any(values % 1):
        return False
    if len(values) < _FEW_LABELS:
        return True
    # Along each axis, most of a label's voxels are followed by that label or by the background. Each value has one
    # vote, so that the flat air around a CT does not outvote the patient.
    strides = (1, view.shape[2], view.shape[2] * view.shape[1])
    following = (flat[np.minimum(places + stride, flat.size - 1)] for stride in strides)
    alike = (np.bincount(which, (each == flat[places]) | (each == background)) for each in following)
    return all(np.mean(count / np.bincount(which)) > 0.5 for count in alike)
