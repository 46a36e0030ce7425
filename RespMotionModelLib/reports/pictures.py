"""Drawing sections of images. Figures are made without pyplot, so no window or global state is involved."""

import io
from collections.abc import Iterable, Iterator

import numpy as np
import SimpleITK as sitk
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from numpy.typing import ArrayLike
from PIL import Image

from ..core.grid import PLANE_NORMALS, Array, Grid
from ..core.images import checked_view, intensity_range
from ..core.kernels.warping import sample
from ..options import PlaneName

# Rightwards and downwards on the page, in LPS, as radiologists view each plane.
_PAGE = {"coronal": ((1, 0, 0), (0, 0, -1)), "sagittal": ((0, 1, 0), (0, 0, -1)), "axial": ((1, 0, 0), (0, 1, 0))}
_PIXELS = 300  # along the longer side
_GREYS = 32
_TINTS = np.array([-0.55, -0.3, -0.14, 0, 0.14, 0.3, 0.55], np.float32)  # magenta less green
_NOISE = 0.05  # of the intensity range


class Section:
    """An upright sagittal, coronal or axial cut through a grid, at a point. Separate planes show as they lie."""

    def __init__(self, volume: Grid, plane: PlaneName, through: ArrayLike) -> None:
        if volume.plane_axis is not None:
            plane = volume.plane_name
            index = volume.indices_at(through)[volume.plane_axis]
            volume = volume.slice_at(volume.plane_axis, np.clip(round(index), 0, volume.size[volume.plane_axis] - 1))
            through = volume.centre
        axes = np.array([*_PAGE[plane], np.eye(3)[PLANE_NORMALS[plane]]], float)
        corners = volume.corners @ axes.T
        low, lengths = corners.min(axis=0)[:2], np.ptp(corners, axis=0)[:2]
        step = lengths.max() / _PIXELS
        origin = np.r_[low, axes[2] @ through] @ axes
        self.grid = Grid((*np.round(lengths / step) + 1, 1), (step, step, 1), tuple(origin), tuple(axes.T.ravel()))

    def of(self, image: sitk.Image, points: Array | None = None) -> Array:
        """The image's values as [row, column]: at the section's own points, or at these ones in their place."""
        return sample(checked_view(image), Grid.of(image), self.grid.points() if points is None else points)[0]

    def place(self, points: ArrayLike) -> Array:
        """The columns and the rows of points."""
        return self.grid.indices_at(points)[..., :2].T


def show(axes: Axes, values: Array, title: str, window: tuple[float, float] | None = None) -> None:
    """Draw a section in grey."""
    low, high = window or intensity_range(values)
    axes.imshow(values, cmap="gray", vmin=low, vmax=high)
    axes.set_title(title, fontsize=10)
    axes.set_axis_off()


def overlay(first: Array, second: Array) -> Array:
    """One section in magenta and the other in green: grey where they agree."""
    magenta, green = (np.interp(values, intensity_range(values), (0, 1)) for values in (first, second))
    return np.stack([magenta, green, magenta], axis=-1)


def new_figure(width: float, height: float) -> Figure:
    return Figure((width, height), dpi=100, layout="constrained")


def as_png(figure: Figure) -> bytes:
    file = io.BytesIO()
    figure.savefig(file, format="png", metadata={"Software": None})
    return file.getvalue()


def as_gif(frames: Iterable[Array], seconds_a_frame: float) -> bytes:
    """A looping animation of [row, column] or [row, column, RGB] values from 0 to 1."""
    return _looped(
        (Image.fromarray((255 * np.clip(frame, 0, 1)).astype(np.uint8)) for frame in frames), seconds_a_frame
    )


def as_overlay_gif(overlays: Iterable[Array], seconds_a_frame: float) -> bytes:
    """A small looping animation of `overlay`s. It has few colours, and pixels that change by noise alone stay still."""
    brightness, tint = np.meshgrid(np.linspace(0, 1, _GREYS), _TINTS, indexing="ij")
    colours = np.clip(brightness[..., None] + tint[..., None] * [0.5, -0.5, 0.5], 0, 1)
    palette = np.rint(255 * colours).astype(np.uint8).tobytes()

    def images() -> Iterator[Image.Image]:
        magenta = green = np.full(1, np.inf, np.float32)
        for frame in overlays:
            changed = np.maximum(abs(frame[..., 0] - magenta), abs(frame[..., 1] - green)) > _NOISE
            magenta, green = np.where(changed, frame[..., 0], magenta), np.where(changed, frame[..., 1], green)
            greys = np.rint((magenta + green) * (_GREYS - 1) / 2).astype(np.uint8)
            tints = sum((magenta - green > edge).view(np.uint8) for edge in (_TINTS[1:] + _TINTS[:-1]) / 2)
            image = Image.fromarray(greys * np.uint8(len(_TINTS)) + tints)
            image.putpalette(palette)
            yield image

    return _looped(images(), seconds_a_frame)


def _looped(images: Iterable[Image.Image], seconds_a_frame: float) -> bytes:
    (first, *rest), file = images, io.BytesIO()
    first.save(file, "GIF", save_all=True, append_images=rest, duration=round(1000 * seconds_a_frame), loop=0)
    return file.getvalue()
