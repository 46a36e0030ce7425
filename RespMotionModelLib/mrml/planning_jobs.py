"""Planning results and export, on nodes."""

from pathlib import Path
from typing import Any

import SimpleITK as sitk
import slicer

from ..applications.planning import average_image, maximum_image, mid_position
from ..applications.targets import MovingTarget
from ..core.grid import Grid
from ..core.progress import Progress, for_each
from ..core.series import Series
from ..errors import require_choice
from ..io.atomic import PathLike
from ..io.dicom.registration_writing import write_dicom_registrations
from ..io.dicom.structures import names_among, rois_in
from ..io.dicom.writing import write_dicom_series
from ..io.fields import write_fields
from ..io.labels import read_labels
from ..jobs.plan import plan
from ..jobs.planning import carry_contours, follow_targets, trajectory_table
from ..phantom.export import write_planning_export
from .jobs import Jobs, job
from .nodes import PREFIX, Node, add_node
from .regions import Region, aimed_at
from .segments import add_segmentation, set_segments
from .sequences import fill_like
from .tables import add_table
from .transforms import add_motion, motion_of, reference_of, set_deformation
from .volumes import add_series, add_volume, image_of, series_of, set_image


class PlanningJobs(Jobs):
    """A target's options are `drawn_on` and `label`, as for `follow_targets`."""

    @job
    def plan(self, folder: PathLike, output: PathLike, *, progress: Progress | None = None, **options: Any) -> Node:
        """Run `plan` on a DICOM export, with its options, and give the ITV as a segmentation.

        That refers to "RespMotionModel.volumes", ".transforms", ".contours", ".trajectory" and ".mid_position".
        """
        result = self._run(plan, folder, output, progress=progress, **options)
        target, scene = result.target, self.scene
        volumes = add_series(scene, target.motion.frames, "Phases")
        transforms = add_motion(scene, target.motion, "Motion", volumes)
        masks = (set_image(slicer.vtkMRMLLabelMapVolumeNode(), mask) for mask in target.contours())
        return add_segmentation(
            scene,
            target.itv(),
            f"ITV_{target.name}",
            volumes=volumes,
            transforms=transforms,
            contours=fill_like(add_node(scene, "vtkMRMLSequenceNode", "Contours"), masks, transforms),
            trajectory=add_table(scene, target.table(), "Trajectory"),
            mid_position=add_volume(scene, result.mid_position, "Mid-position"),
        )

    def write_sample_export(self, folder: PathLike, *, progress: Progress | None = None) -> None:
        """Write the phantom's 4D-CT and a structure set with "GTV", as a planning system would, for `plan`."""
        self._run(write_planning_export, folder, progress=progress)

    def list_structures(self, path: PathLike) -> list[str]:
        """The names of the ROIs with closed contours in an RTSTRUCT file."""
        return names_among(self._run(rois_in, Path(path)))

    @job
    def load_structures(self, path: PathLike, *, label: str | None = None) -> Node:
        """A segmentation of the ROIs in an RTSTRUCT file, or of the one that `label` names."""
        masks = self._run(read_labels, path, label=label)
        return add_segmentation(self.scene, masks, next(iter(masks)) if len(masks) == 1 else "Structures")

    @job
    def carry_contours(
        self, transforms: Node, region: Region, *, progress: Progress | None = None, **options: Any
    ) -> Node:
        """A sequence with a region in each frame: of label maps, or of segmentations for several segments."""
        motion, aim = motion_of(transforms), aimed_at(region, reference_of(transforms), options)
        labels = aim.pop("target")

        def carry(progress: Progress | None) -> dict[str, Series]:
            if isinstance(labels, sitk.Image):
                return {"labels": carry_contours(motion, labels, **aim).loaded(progress)}
            return for_each(
                follow_targets(motion, labels, **aim), lambda each, part: each.contours().loaded(part), progress
            )

        contours = self._run(carry, progress=progress)
        frames = [dict(zip(contours, masks, strict=True)) for masks in zip(*contours.values(), strict=True)]
        if len(contours) == 1:
            items = (set_image(slicer.vtkMRMLLabelMapVolumeNode(), *masks.values()) for masks in frames)
        else:
            items = (set_segments(slicer.vtkMRMLSegmentationNode(), masks) for masks in frames)
        return fill_like(add_node(self.scene, "vtkMRMLSequenceNode", "Contours"), items, transforms)

    @job
    def itv(self, transforms: Node, region: Region, *, progress: Progress | None = None, **options: Any) -> Node:
        """A segmentation of all that a region covers in any frame, with a segment for each of its labels."""
        targets = _followed(transforms, region, options)
        found = self._run(for_each, targets, MovingTarget.itv, progress=progress)
        names = [f"ITV {name}" for name in found] if len(found) > 1 else ["ITV"]
        return add_segmentation(self.scene, dict(zip(names, found.values(), strict=True)), "ITV")

    @job
    def trajectory(self, transforms: Node, target: Region, **options: Any) -> Node:
        """A table of where the centre of points, or of each label of a region, is in each frame, in LPS mm."""
        targets = _followed(transforms, target, options)
        paths = self._run(for_each, targets, lambda each, _: each.trajectory())
        return add_table(self.scene, trajectory_table(paths), "Trajectory")

    @job
    def mid_position(self, transforms: Node, *, progress: Progress | None = None) -> Node:
        """The mid-position volume. It refers to the transform from the reference to it, as "RespMotionModel.field"."""
        image, mean = self._run(mid_position, motion_of(transforms), progress=progress)
        field = set_deformation(add_node(self.scene, "vtkMRMLGridTransformNode", "To mid-position", "Mean"), mean)
        return add_volume(self.scene, image, "Mid-position", field=field)

    @job
    def combine_frames(self, volumes: Node, how: str = "average", *, progress: Progress | None = None) -> Node:
        """The "average" or the "mip" of a sequence."""
        require_choice("way to combine", how, ("average", "mip"))
        combine, name = (average_image, "Average") if how == "average" else (maximum_image, "MIP")
        return add_volume(self.scene, self._run(combine, series_of(volumes), progress=progress), name)

    def export_fields(
        self, transforms: Node, folder: PathLike, *, grid: Node = None, progress: Progress | None = None, **options: Any
    ) -> None:
        """Write ITK displacement fields, on the grid of the volume `grid` or else the reference's."""
        target = grid and Grid.of(image_of(grid))
        self._run(write_fields, motion_of(transforms), folder, grid=target, progress=progress, **options)

    def export_dicom(
        self, sequence: Node, folder: PathLike, *, like: PathLike, progress: Progress | None = None
    ) -> None:
        """Write volumes as derived series, or a motion as registration objects, in the DICOM study of `like`."""
        if sequence.GetAttribute(PREFIX + "Kind") == "Motion":
            self._run(write_dicom_registrations, motion_of(sequence), folder, like=like)
        else:
            self._run(write_dicom_series, series_of(sequence), folder, like=like, progress=progress)


def _followed(transforms: Node, target: Region, options: dict[str, Any]) -> dict[str, MovingTarget]:
    return follow_targets(motion_of(transforms), **aimed_at(target, reference_of(transforms), options))
