"""Lung masks, measures and the leave-one-out test, on nodes."""

from collections.abc import Mapping
from typing import Any

import SimpleITK as sitk

from ..core.grid import Array, Grid
from ..core.images import voxels_of
from ..core.kernels.warping import mask_on
from ..core.progress import Progress
from ..core.series import checked_frame
from ..io.atomic import PathLike
from ..validation.leave_one_out import MEASURES, Validation, validate
from ..validation.lungs import segment_lungs
from ..validation.measures import Surface, overlap
from .jobs import Jobs
from .nodes import PREFIX, Node
from .regions import Region, mask_of
from .segments import add_segmentation
from .surfaces import add_distance_surface
from .tables import add_table
from .transforms import deformation_of, motion_of
from .volumes import image_of, series_of


class CheckingJobs(Jobs):
    def segment_lungs(self, volumes: Node, frame: int | None = None) -> Node:
        """A segmentation of the lungs in a volume, or in one frame of a sequence, to check and correct."""
        if frame is None:
            image, name = image_of(volumes), "Lungs"
        else:
            series = series_of(volumes)
            frame = checked_frame(frame, len(series), "frame")
            image, name = series[frame], f"Lungs of frame {frame}"

        def add(mask: sitk.Image) -> Node:
            node = add_segmentation(self.scene, mask, name, volumes=volumes)
            node.SetAttribute(PREFIX + "Frame", None if frame is None else str(frame))
            return node

        return self._job(lambda _: segment_lungs(image), add, None)

    def compare_segments(self, first: Region, second: Region, transform: Node = None) -> Node:
        """A table of Dice and surface distances, after `first` is carried from the reference by `transform`.

        The table refers to a model of the second's surface, coloured by distance, as "RespMotionModel.surface".
        """
        moving = mask_of(first)
        fixed = mask_of(second)
        deformation = transform and deformation_of(transform)

        def work(_: Progress | None) -> tuple[dict[str, list[float]], Grid, Array, Surface]:
            grid = Grid.of(fixed).covering(Grid.of(moving), margin=50 if deformation else 5)
            first, second = (mask_on(voxels_of(mask) != 0, Grid.of(mask), grid) for mask in (moving, fixed))
            if deformation:
                first = voxels_of(deformation.to_frame(grid.image(first)))
            moved, still = Surface(first, grid), Surface(second, grid)
            distances = {f"surface_{name}_mm": [value] for name, value in moved.distance_to(still)._asdict().items()}
            return {"dice": [overlap(moved.inside, still.inside)], **distances}, grid, second, moved

        def add(result: tuple[dict[str, list[float]], Grid, Array, Surface]) -> Node:
            figures, grid, share, other = result
            return add_table(
                self.scene, figures, "Segment comparison", surface=add_distance_surface(self.scene, share, grid, other)
            )

        return self._job(work, add, None)

    def validate(
        self,
        transforms: Node,
        *,
        masks: Mapping[int, Region] | None = None,
        report: PathLike | None = None,
        progress: Progress | None = None,
        **options: Any,
    ) -> Node:
        """A table of the leave-one-out test's mean figures, with a row for each technique. Options are `validate`'s.

        `masks` gives lung segments for any of the frames, in place of the automatic ones. `report` is a folder for
        the HTML and CSV files.
        """
        motion = motion_of(transforms)
        given = {checked_frame(frame, len(motion), "frame"): mask_of(region) for frame, region in (masks or {}).items()}

        def work(reporter: Progress | None) -> Validation:
            validation = validate(
                motion, masks=[given.get(frame) for frame in range(len(motion))], progress=reporter, **options
            )
            if report is not None:
                from ..reports.validation import write_validation  # needs matplotlib, which Slicer does not bundle

                write_validation(validation, report)
            return validation

        def add(validation: Validation) -> Node:
            means = validation.means()
            columns: dict[str, list[Any]] = {
                "technique": list(means),
                **{key: [row[key] for row in means.values()] for key in MEASURES},
            }
            return add_table(self.scene, columns, "Validation", transforms=transforms)

        return self._job(work, add, progress)
