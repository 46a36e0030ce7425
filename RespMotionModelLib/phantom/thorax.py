"""The breathing thorax, as a scanner would see it, with the truth beside it."""

from collections.abc import Sequence
from typing import Literal

import numpy as np
import SimpleITK as sitk
from numpy.typing import ArrayLike

from ..core.grid import Array, Grid, as_points
from ..core.kernels.threads import run_in_slabs
from ..core.series import Series
from ..errors import RespMotionError, require_choice
from ..options import PlaneName
from .anatomy import CONTRASTS, LESION_CENTRE, LUNG_LESION_CENTRES, ORGANS, TISSUES
from .breathing import Breathing
from .drawing import draw
from .kinematics import carry
from .patient import make_patient

Contrast = Literal["mri", "navigator", "ct", "pet", "attenuation"]
Organ = Literal["body", "lungs", "liver", "lesion"]

PAPER_SIZE = (300, 49, 333)
"""The volumes of King et al. (2012): 1.5 x 5 x 1.5 mm voxels."""

_FIELD_OF_VIEW = Grid(PAPER_SIZE, (1.5, 5.0, 1.5), (-224.25, -124.0, -269.0))
_MRI_NOISE = 22.0  # in each of the real and the imaginary part
_CT_NOISE = 12.0  # HU
_GRAIN, _CT_GRAIN = 0.04, 0.012  # the mottle's share of a tissue's signal, and of its density
_SAMPLE_SPACING = 2.5  # mm between the samples that are averaged across a thick voxel


class Phantom:
    """A thorax and upper abdomen with a lesion in the liver and six in the lungs, whose motion is known exactly.

    Args:
        size: The number of voxels along L, P and S, into which the fixed 450 x 245 x 500 mm field of view is cut.
        breathing: Its breaths. None gives normal ones.
        seed: Sets the vessels and the noise, and the breaths too unless `breathing` is given.
        noise: A factor on the noise; 0 turns it off.

    Attributes:
        grid: The grid of its volumes.
        breathing: Its breaths.

    Raises:
        RespMotionError: If the size is not three numbers from 1 to 1024.
    """

    def __init__(
        self,
        size: Sequence[int] = (150, 49, 166),
        *,
        breathing: Breathing | None = None,
        seed: int = 0,
        noise: float = 1.0,
    ) -> None:
        if len(size) != 3 or not all(1 <= count <= 1024 for count in size):
            raise RespMotionError(f"Expected a size of three numbers from 1 to 1024, found {tuple(size)}.")
        self.grid = _FIELD_OF_VIEW.resized(size)
        self.breathing = breathing or Breathing(seed=seed)
        self._seed, self._noise, self._patient = seed, noise, make_patient(seed)

    def without_noise(self) -> "Phantom":
        """The same patient and breaths, on a perfect scanner."""
        return Phantom(self.grid.size, breathing=self.breathing, seed=self._seed, noise=0)

    def image(self, time: float, *, grid: Grid | None = None, contrast: Contrast = "mri") -> sitk.Image:
        """Scan the phantom. MRI has coil shading, Rician noise and, as a navigator, flicker.

        Args:
            time: The moment, in seconds.
            grid: Any grid. None takes the phantom's own.
            contrast: "mri", "navigator", "ct" (HU), "pet" (relative activity) or "attenuation" (1/cm at 511 keV).

        Returns:
            The scan: int16 for MRI and CT, and float32 without noise for the other two.

        Raises:
            RespMotionError: If the contrast is unknown.
        """
        require_choice("contrast", contrast, CONTRASTS)
        grid = grid or self.grid
        voxels = self._draw(time, grid, CONTRASTS[contrast], grain=_CT_GRAIN if contrast == "ct" else _GRAIN)
        random = np.random.default_rng([self._seed, *np.array([time, *grid.origin]).view(np.uint64)])
        if contrast == "ct":
            voxels += self._noise * _CT_NOISE * random.standard_normal(grid.shape, np.float32)
        elif contrast in ("mri", "navigator"):
            voxels *= _coil_shading(grid) * (1 + 0.05 * random.normal() * (contrast == "navigator"))
            real, imaginary = np.float32(self._noise * _MRI_NOISE) * random.standard_normal(
                (2, *grid.shape), np.float32
            )
            voxels = np.sqrt((voxels + real) ** 2 + imaginary**2)
        else:
            return grid.image(voxels)
        return grid.image(np.rint(voxels).astype(np.int16))

    def series(self, times: ArrayLike, *, grid: Grid | None = None, contrast: Contrast = "mri") -> Series:
        """Scan the phantom several times.

        Args:
            times: The moments, in seconds.
            grid: Any grid. None takes the phantom's own.
            contrast: As for `image`.

        Returns:
            A scan at each time, drawn when it is asked for.

        Raises:
            RespMotionError: If there are no times, or one is not finite. An unknown contrast is refused when a frame is
                drawn.
        """
        seconds = np.asarray(times, float)
        return Series.on_demand(lambda n: self.image(seconds[n], grid=grid, contrast=contrast), len(seconds), seconds)

    def plane(
        self, name: PlaneName = "coronal", *, through: ArrayLike = LESION_CENTRE, thickness: float = 10.0
    ) -> Grid:
        """Place a navigator slice.

        Args:
            name: "coronal", "sagittal" or "axial".
            through: A point in the slice, as (3,) in LPS mm; by default the lesion's centre at rest.
            thickness: In mm.

        Returns:
            The slice's grid, of 1.5 mm pixels.

        Raises:
            RespMotionError: If the name is unknown.
        """
        fine = _FIELD_OF_VIEW.resized(np.round(_FIELD_OF_VIEW.extent / 1.5))
        axis = fine.axis_across(name)
        return fine.slice_at(axis, fine.indices_at(through)[axis], thickness)

    def mask(self, organ: Organ, time: float, *, grid: Grid | None = None) -> sitk.Image:
        """The true label image of an organ.

        Args:
            organ: "body", "lungs", "liver" or "lesion".
            time: The moment, in seconds.
            grid: Any grid. None takes the phantom's own.

        Returns:
            1 in the organ, and 0 elsewhere.

        Raises:
            RespMotionError: If the organ is unknown.
        """
        require_choice("organ", organ, ORGANS)
        grid = grid or self.grid
        share = self._draw(time, grid, [tissue in ORGANS[organ] for tissue in range(len(TISSUES))], grain=0.0)
        return grid.image((share > 0.5).astype(np.uint8))

    def points(self, *organs: Organ, time: float, count: int = 5000) -> Array:
        """Spread points at random over organs.

        Args:
            *organs: One or more of "body", "lungs", "liver" and "lesion".
            time: The moment at which the organs are taken, in seconds.
            count: The most points to give.

        Returns:
            (n, 3) points in LPS mm.

        Raises:
            RespMotionError: If an organ is unknown.
        """
        grid = _FIELD_OF_VIEW.resized((113, 61, 125))
        inside = np.any([sitk.GetArrayFromImage(self.mask(organ, time, grid=grid)) for organ in organs], axis=0)
        return np.random.default_rng(self._seed).permutation(grid.points()[inside])[:count]

    def lesion(self, time: float) -> Array:
        """Find where the liver's lesion truly is.

        Args:
            time: The moment, in seconds.

        Returns:
            Its centre, as (3,) in LPS mm.
        """
        return self.move_points(LESION_CENTRE, 0.0, time)

    def lung_lesions(self, time: float) -> Array:
        """Find where the six lung lesions truly are. At rest each is 8 mm across, and 5 mm clear of the chest wall.

        Args:
            time: The moment, in seconds.

        Returns:
            Their centres, as (6, 3) in LPS mm: three in the right lung, and then three in the left.
        """
        return self.move_points(LUNG_LESION_CENTRES, 0.0, time)

    def move_points(self, points: ArrayLike, start: float, end: float) -> Array:
        """Move points by the true motion.

        Args:
            points: (n, 3) points in LPS mm.
            start: The time at which the tissue is at these points, in seconds.
            end: The time to move it to, in seconds.

        Returns:
            Where it is then, as (n, 3) in LPS mm.

        Raises:
            RespMotionError: If the points are not rows of three finite numbers.
        """
        moved = as_points(points)
        carry(moved.reshape(-1, 3), self.breathing.state(start), self.breathing.state(end))
        return moved

    def _draw(self, time: float, grid: Grid, table: Sequence[float], grain: float) -> Array:
        axis = int(np.argmax(grid.spacing))
        edge = float(np.median(grid.spacing))
        count = max(1, round(grid.spacing[axis] / max(edge, _SAMPLE_SPACING)))
        offsets = np.outer((np.arange(count) + 0.5) / count - 0.5, grid.index_to_point[:3, axis])
        voxels = np.empty(grid.shape, np.float32)
        scene = self.breathing.state(time), *self._patient, np.array(table, float), grain, edge
        run_in_slabs(draw, grid.size[1] * grid.size[2], 10 * grid.count, grid.index_to_point, offsets, *scene, voxels)
        return voxels


def _coil_shading(grid: Grid) -> Array:
    """A gain that is fixed in the scanner: highest near the coils in front and behind, and falling towards the ends."""
    k, j, i = (axis.astype(np.float32) for axis in np.indices(grid.shape, sparse=True))
    x, y, z = (a * i + b * j + (c * k + d) for a, b, c, d in grid.index_to_point[:3].astype(np.float32))
    return (0.8 + (y / 170) ** 2 + x / 1200) / (1 + ((z + 20) / 330) ** 2)
