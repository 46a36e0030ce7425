"""PET."""

import numpy as np

from ...core.grid import Grid
from ...core.images import voxels_of
from ...core.kernels.filters import smooth
from ...mrml.nodes import PREFIX, Node, unused_name
from ...mrml.volumes import image_of
from ...options import PetOptions
from ...options.pet import GatedPetOptions
from .. import dialogs
from ..display.views import set_window
from .steps import Steps

_AROUND_LESION = 180.0  # mm in the views
_NEAR = 20.0  # mm
_UNCORRECTED = "Uncorrected PET"


class PetActions(Steps):
    def correct_pet(self) -> None:
        frames = self._settings["pet"]
        with self._replacing("pet", frames) as results:
            corrected = self._logic.correct_pet(frames, self._track(), **self._options(PetOptions))
            result, blurred = results[-1], self._uncorrected(frames)
            self._settings["corrected_pet"] = corrected
        self._workspace.follow_settings()  # now, or a new track would put its first slice's light over the PET
        peak = self._show_gain(blurred, corrected)
        self._say(
            f"{len(result.used)} frames were corrected, and {len(result.left_out)} left out for the alarm. {peak}"
        )

    def correct_gates(self) -> None:
        settings, gates = self._settings, self._settings["gates"]
        options = self._options(GatedPetOptions) | {"durations": self._options(PetOptions)["durations"]}
        with self._replacing("gates", gates) as results:
            motion = self._motion()
            corrected = self._logic.correct_gated_pet(gates, motion, attenuation=settings["attenuation"], **options)
            result, blurred = results[-1], self._uncorrected(gates)
            settings["corrected_pet"] = corrected
        peak = self._show_gain(blurred, corrected, chart=True)
        depths = {"Corrected for": result.depths, "Seen in the gate": result.seen_depths}
        self._screen.chart.draw(("Depth of breath", "Gate", "0 exhaled, 1 inhaled"), result.table()["gate"], depths)
        start = (result.start + 50) % 100 - 50
        self._say(
            f"The {len(result.depths)} gates {'fit' if result.passed else 'DO NOT FIT'} the motion "
            f"(r = {result.correlation:.2f}), as {result.gating} gates at {result.depth_scale:.0%} of its depth. "
            f"Gate 0 starts {abs(start):.0f}% of a breath {'before' if start < 0 else 'after'} end-inhale. "
            f"{peak}{' Attenuation has a map for each gate.' * bool(result.attenuation)}"
        )

    def export_pet(self) -> None:
        like = dialogs.folder("The DICOM folder of the source PET")
        labels, likeliest = self._logic.list_series(like)
        choice = 1 + dialogs.one_of("Which series was corrected?", labels, likeliest - 1) if len(labels) > 1 else None
        self._logic.export_pet(self._settings["corrected_pet"], dialogs.empty_folder(), like=like, choose=choice)
        self._say("The PET is written as DICOM, in the source's study and with its SUV.")

    def _uncorrected(self, frames: Node) -> Node:
        blurred = self._logic.combine_frames(frames)
        blurred.SetName(unused_name(self._context.scene, _UNCORRECTED))
        blurred.SetAttribute(PREFIX + "Name", _UNCORRECTED)
        return blurred

    def _show_gain(self, blurred: Node, corrected: Node, *, chart: bool = False) -> str:
        """Show both at a lesion, and say what became of its peak."""
        image = image_of(corrected)
        grid, before, after = Grid.of(image), voxels_of(image_of(blurred)), voxels_of(image)
        gain = smooth(after - before, 3.0 / np.array(grid.spacing[::-1]))
        spot = grid.points_at(np.unravel_index(np.argmax(gain), grid.shape)[::-1])
        aimed = self._settings["target"] is not None
        spot = self._focus(grid) if aimed else spot
        near = np.linalg.norm(grid.points() - spot, axis=-1) < _NEAR
        peaks = [float(voxels[near].max(initial=0)) for voxels in (before, after)]
        self._views.show_pair(
            {"Uncorrected": blurred, "Corrected": corrected}, grid, spot, chart=chart, width=_AROUND_LESION
        )
        for volume in (blurred, corrected):
            set_window(volume, 0, peaks[1] or float(after.max()))
            volume.GetDisplayNode().SetAndObserveColorNodeID("vtkMRMLColorTableNodeFileInferno.txt")
        return (
            f"The peak {'near the target' if aimed else 'that gained most'} went from {peaks[0]:.3g} to {peaks[1]:.3g}."
        )

    def move_attenuation(self) -> None:
        inputs = [self._settings[name] for name in ("attenuation", "pet", "track")]
        with self._replacing("attenuation", *inputs[:2]):
            self._settings["exported"] = maps = self._logic.move_attenuation(*inputs, **self._options(PetOptions))
        self._show_series(maps)
        self._screen.browse(maps, playing=True)
        self._say("The views play the attenuation map as it was during each PET frame.")
