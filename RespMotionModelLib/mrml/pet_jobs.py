"""Gated PET, and PET as DICOM, on nodes."""

from typing import Any

from ..core.progress import Progress
from ..io.atomic import PathLike
from ..jobs.gated_pet import correct_gated_pet
from .jobs import Jobs, job
from .nodes import PREFIX, Node
from .tables import add_table
from .transforms import motion_of
from .volumes import add_series, add_volume, image_of, series_of


class PetJobs(Jobs):
    @job
    def correct_gated_pet(
        self,
        gates: Node,
        transforms: Node,
        *,
        attenuation: Node = None,
        progress: Progress | None = None,
        **options: Any,
    ) -> Node:
        """The corrected average of a sequence of gates, by the transforms that `register` made of a 4D-CT or 4D-MRI.

        Options are `correct_gated_pet`'s. The volume refers to a table of the gates as "RespMotionModel.gates", and to
        a sequence with the `attenuation` map in each gate as "RespMotionModel.attenuation".
        """
        inputs, image = (series_of(gates), motion_of(transforms)), attenuation and image_of(attenuation)
        result = self._run(correct_gated_pet, *inputs, attenuation=image, progress=progress, **options)
        maps = result.attenuation and add_series(self.scene, result.attenuation, "Attenuation")
        table = add_table(self.scene, result.table(), "Gate depths")
        volume = add_volume(self.scene, result.image, "Corrected PET", attenuation=maps, gates=table)
        volume.SetAttribute(PREFIX + "Failed", None if result.passed else "1")
        return volume

    def export_pet(
        self,
        volume: Node,
        folder: PathLike,
        *,
        like: PathLike,
        choose: int | None = None,
        progress: Progress | None = None,
    ) -> None:
        """Write a corrected volume as PET DICOM, with the SUV of its source: the DICOM folder `like`."""
        from ..io.dicom.pet_writing import description, write_dicom_pet  # pydicom takes a while to load

        name = description(passed=not volume.GetAttribute(PREFIX + "Failed"))
        self._run(write_dicom_pet, image_of(volume), folder, like=like, choose=choose, name=name, progress=progress)
