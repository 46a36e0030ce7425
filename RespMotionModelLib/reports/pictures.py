"""Drawing sections of images. Figures are made without pyplot, so no window or global state is involved."""

import io
from collections.abc import Iterable

import numpy as np
import SimpleITK as sitk
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from numpy.typing import ArrayLike
from PIL import Image

from ..core.grid import PLANE_NORMALS, Array, Grid
from ..core.images import intensity_range, voxels_of
from ..core.kernels.warping import sample
from ..options import PlaneName

# Rightwards and downwards on the page, in LPS, as radiologists view each plane.
_PAGE = {"coronal": ((1, 0, 0), (0, 0, -1)), "sagittal": ((0, 1, 0), (0, 0, -1)), "axial": ((1, 0, 0), (0, 1, 0))}
_PIXELS = 300  # along the longer side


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
        return sample(voxels_of(image), Grid.of(image), self.grid.points() if points is None else points)[0]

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
    first, *rest = (Image.fromarray((255 * np.clip(frame, 0, 1)).astype(np.uint8)) for frame in frames)
    file = io.BytesIO()
    first.save(file, "GIF", save_all=True, append_images=rest, duration=round(1000 * seconds_a_frame), loop=0)
    return file.getvalue()
