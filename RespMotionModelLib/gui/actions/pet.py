"""PET."""

import numpy as np

from ...core.images import voxels_of
from ...core.kernels.filters import smooth
from ...mrml.nodes import PREFIX
from ...mrml.volumes import image_of, series_of
from ...options import PetOptions
from ..display.views import set_window
from .steps import Steps

_AROUND_LESION = 180.0  # mm in the views
_NEAR = 20.0  # mm


class PetActions(Steps):
    def correct_pet(self) -> None:
        frames = self._settings["pet"]
        with self._replacing("pet", frames) as results:
            corrected = self._logic.correct_pet(frames, self._track(), **self._options(PetOptions))
            result, blurred = results[-1], self._logic.combine_frames(frames)
            blurred.SetAttribute(PREFIX + "Name", "Uncorrected PET")
        grid, before, after = series_of(frames).grid, voxels_of(image_of(blurred)), voxels_of(result.image)
        gain = smooth(after - before, 3.0 / np.array(grid.spacing[::-1]))
        spot = grid.points_at(np.unravel_index(np.argmax(gain), grid.shape)[::-1])
        aimed = self._settings["target"] is not None
        spot = self._focus(grid) if aimed else spot
        near = np.linalg.norm(grid.points() - spot, axis=-1) < _NEAR
        peaks = [float(voxels[near].max(initial=0)) for voxels in (before, after)]
        self._views.show_pair({"Uncorrected": blurred, "Corrected": corrected}, grid, spot, width=_AROUND_LESION)
        for volume in (blurred, corrected):
            set_window(volume, 0, peaks[1] or float(after.max()))
            volume.GetDisplayNode().SetAndObserveColorNodeID("vtkMRMLColorTableNodeFileInferno.txt")
        self._say(
            f"{len(result.used)} frames were corrected, and {len(result.left_out)} left out for the alarm. The peak "
            f"{'near the target' if aimed else 'that gained most'} went from {peaks[0]:.3g} to {peaks[1]:.3g}."
        )

    def move_attenuation(self) -> None:
        inputs = [self._settings[name] for name in ("attenuation", "pet", "track")]
        with self._replacing("attenuation", *inputs[:2]):
            self._settings["exported"] = maps = self._logic.move_attenuation(*inputs, **self._options(PetOptions))
        self._show_series(maps)
        self._screen.browse(maps, playing=True)
        self._say("The views play the attenuation map as it was during each PET frame.")
