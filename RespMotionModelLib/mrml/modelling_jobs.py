"""Registration, models and tracking, on nodes."""

from typing import Any

from ..core.grid import Grid
from ..core.progress import Progress, portion
from ..core.series import Series
from ..core.targets import target_points
from ..io.atomic import PathLike
from ..io.series import read_series
from ..jobs.registration import register
from ..model.motion_model import build_model, load_model
from ..phantom.sample import sample_series
from ..tracking.planes import Plane
from ..tracking.track import states_from, track_table
from .jobs import Jobs
from .models import add_model, model_of
from .nodes import FLIP, PREFIX, Node, all_or_nothing, linked
from .regions import Region, mask_of, target_of
from .tables import add_table, columns_of
from .transforms import add_motion, add_transforms, motion_of
from .volumes import add_series, series_of


class ModellingJobs(Jobs):
    def load_series(
        self, path: PathLike, *, name: str = "Series", choose: int | None = None, progress: Progress | None = None
    ) -> Node:
        """A sequence of volumes from anything that `read_series` reads."""

        def work(report: Progress | None) -> Series:
            return read_series(path, choose=choose, progress=portion(report, 0, 0.5)).loaded(portion(report, 0.5, 1))

        return self._job(work, lambda series: add_series(self.scene, series, name), progress)

    def load_sample(self, *, progress: Progress | None = None) -> Node:
        """The phantom's volumes. They refer to later navigator slices as "RespMotionModel.slices"."""

        def add(both: tuple[Series, Series]) -> Node:
            slices = add_series(self.scene, both[1], "Phantom slices")
            return add_series(self.scene, both[0], "Phantom volumes", slices=slices)

        return self._job(sample_series, add, progress)

    def register(
        self, volumes: Node, reference: int | None = None, *, region: Region = None, progress: Progress | None = None
    ) -> Node:
        """A sequence of transforms. Under that of frame t, the reference, its segments and its points show frame t."""
        series, mask = series_of(volumes), region and mask_of(region)
        return self._job(
            lambda report: register(series, reference, mask=mask, progress=report),
            lambda motion: add_motion(self.scene, motion, "Motion", volumes),
            progress,
        )

    def build_model(self, transforms: Node, modes: int | None = None, *, progress: Progress | None = None) -> Node:
        """A model node, from the transforms that `register` made."""
        motion = motion_of(transforms)
        return self._job(
            lambda report: build_model(motion, modes, progress=report),
            lambda model: add_model(self.scene, model, "Motion model", transforms=transforms),
            progress,
        )

    def update_model(self, model: Node, volumes: Node, *, progress: Progress | None = None) -> Node:
        """A new model node that has learned from these volumes too."""
        old, series = model_of(model), series_of(volumes)
        return self._job(
            lambda report: old.updated(series, progress=report),
            lambda new: add_model(self.scene, new, "Motion model"),
            progress,
        )

    def load_model(self, path: PathLike) -> Node:
        """A model node from a model file."""
        return self._job(lambda _: load_model(path), lambda model: add_model(self.scene, model, "Motion model"), None)

    def save_model(self, model: Node, path: PathLike) -> None:
        """Write a model node as a file for Python and the command line."""
        model_of(model).save(path)

    def best_plane(
        self, model: Node, plane: str = "coronal", *, criterion: str = "information", target: Region = None
    ) -> Node:
        """A table of each position's score. Its attribute "RespMotionModel.Centre" is the best slice's, in RAS."""
        learned, aim = model_of(model), target and target_of(target)

        def add(found: Plane) -> Node:
            table = add_table(
                self.scene,
                {"position_lps_mm": found.positions, "score": found.scores},
                f"{plane.capitalize()} scores",
                model=model,
            )
            table.SetAttribute(PREFIX + "Centre", " ".join(map(str, found.grid.centre * FLIP[:3])))
            table.SetAttribute(PREFIX + "Plane", plane)
            return table

        return self._job(lambda _: learned.best_plane(plane, criterion=criterion, target=aim), add, None)

    def track(
        self, model: Node, slices: Node, *, target: Region = None, progress: Progress | None = None, **options: Any
    ) -> Node:
        """A table with each slice's weights, drift, NCC, uncertainty and applicability. Options are `Tracker`'s."""
        learned, series = model_of(model), series_of(slices)
        points = target and target_points(target_of(target), Grid.of(learned.reference))
        return self._job(
            lambda report: track_table(
                learned.tracker(target=points, **options).track(series, progress=report), points
            ),
            lambda table: add_table(self.scene, table, "Track", "Track", model=model, slices=slices),
            progress,
        )

    def track_transforms(self, track: Node) -> Node:
        """A sequence with a transform for each row of a table from `track`."""
        basis = model_of(linked(track, "model")).basis
        deformations = map(basis.deformation, states_from(columns_of(track), basis))
        with all_or_nothing(self.scene):
            return add_transforms(self.scene, deformations, "Tracked motion", linked(track, "slices"))
