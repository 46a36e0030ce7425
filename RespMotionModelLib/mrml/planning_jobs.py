"""Planning results, other tools' fields, and export, on nodes."""

from typing import Any

import slicer

from ..applications import planning
from ..core.grid import Grid
from ..core.progress import Progress
from ..errors import require_choice
from ..io.atomic import PathLike
from ..io.dicom.writing import write_dicom_registrations, write_dicom_series
from ..io.fields import read_motion, write_fields
from .jobs import Jobs
from .nodes import PREFIX, Node, add_node
from .regions import Region, mask_of, target_of
from .segments import add_segmentation
from .sequences import fill_like
from .tables import add_table
from .transforms import add_motion, motion_of, set_deformation
from .volumes import add_volume, image_of, series_of, set_image


class PlanningJobs(Jobs):
    def load_fields(self, folder: PathLike, volumes: Node, reference: int, **conventions: Any) -> Node:
        """A sequence of transforms from another tool's fields, in place of `register`. Options are `read_motion`'s."""
        series = series_of(volumes)
        return self._job(
            lambda _: read_motion(folder, series, reference, **conventions),
            lambda motion: add_motion(self.scene, motion, "Motion", volumes),
            None,
        )

    def carry_contours(self, transforms: Node, region: Region, *, progress: Progress | None = None) -> Node:
        """A sequence of label maps: a region of the reference in each frame."""
        motion, mask = motion_of(transforms), mask_of(region)

        def add(series: Any) -> Node:
            items = (set_image(slicer.vtkMRMLLabelMapVolumeNode(), image) for image in series)
            return fill_like(add_node(self.scene, "vtkMRMLSequenceNode", "Contours"), items, transforms)

        return self._job(lambda report: planning.carry_contours(motion, mask).loaded(report), add, progress)

    def itv(self, transforms: Node, region: Region, *, progress: Progress | None = None) -> Node:
        """A segmentation of all that a region of the reference covers in any frame."""
        motion, mask = motion_of(transforms), mask_of(region)
        return self._job(
            lambda report: planning.itv(motion, mask, progress=report),
            lambda found: add_segmentation(self.scene, found, "ITV"),
            progress,
        )

    def trajectory(self, transforms: Node, target: Region) -> Node:
        """A table of where the centre of points or of a region is in each frame, in LPS mm."""
        motion, aim = motion_of(transforms), target_of(target)
        return self._job(
            lambda _: planning.trajectory(motion, aim),
            lambda path: add_table(self.scene, path.table(), "Trajectory"),
            None,
        )

    def mid_position(self, transforms: Node, *, progress: Progress | None = None) -> Node:
        """The mid-position volume. It refers to the transform from the reference to it, as "RespMotionModel.field"."""
        motion = motion_of(transforms)

        def add(result: Any) -> Node:
            volume = add_volume(self.scene, result[0], "Mid-position")
            transform = add_node(self.scene, "vtkMRMLGridTransformNode", "To mid-position")
            volume.SetNodeReferenceID(PREFIX + "field", set_deformation(transform, result[1]).GetID())
            return volume

        return self._job(lambda report: planning.mid_position(motion, progress=report), add, progress)

    def combine_frames(self, volumes: Node, how: str = "average", *, progress: Progress | None = None) -> Node:
        """The "average" or the "mip" of a sequence."""
        ways = {"average": planning.average_image, "mip": planning.maximum_image}
        require_choice("way to combine", how, ways)
        series = series_of(volumes)
        return self._job(
            lambda report: ways[how](series, progress=report),
            lambda image: add_volume(self.scene, image, how.upper() if how == "mip" else "Average"),
            progress,
        )

    def export_fields(
        self, transforms: Node, folder: PathLike, *, maps: str, grid: Node = None, progress: Progress | None = None
    ) -> None:
        """Write ITK displacement fields, on the grid of the volume `grid` or else the reference's."""
        motion, target = motion_of(transforms), grid and Grid.of(image_of(grid))
        self.compute(lambda report: write_fields(motion, folder, maps=maps, grid=target, progress=report), progress)

    def export_dicom(
        self, sequence: Node, folder: PathLike, *, like: PathLike, progress: Progress | None = None
    ) -> None:
        """Write volumes as derived series, or a motion as registration objects, in the DICOM study of `like`."""
        if sequence.GetAttribute(PREFIX + "Kind") == "Motion":
            motion = motion_of(sequence)
            self.compute(lambda _: write_dicom_registrations(motion, folder, like=like), progress)
        else:
            series = series_of(sequence)
            self.compute(lambda report: write_dicom_series(series, folder, like=like, progress=report), progress)
