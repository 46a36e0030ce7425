"""Loading, registration and models, on nodes."""

from typing import Any

from ..breathing.trace_files import read_trace
from ..core.clock import whole_days
from ..core.progress import Progress, portion
from ..core.series import Series
from ..io.atomic import PathLike
from ..io.fields import read_motion
from ..io.series import read_series
from ..jobs.registration import register
from ..model.motion_model import build_model, load_model
from ..options import PlaneName
from ..phantom.sample import sample_series
from .jobs import Jobs, job
from .models import add_model, model_of
from .nodes import Node
from .regions import Region, mask_of, target_of
from .tables import add_table
from .transforms import add_motion, motion_of
from .volumes import add_series, series_of


class ModellingJobs(Jobs):
    @job
    def load_series(
        self, path: PathLike, *, name: str = "Series", progress: Progress | None = None, **options: Any
    ) -> Node:
        """A sequence of volumes from anything that `read_series` reads, with its options."""

        def load(progress: Progress | None) -> Series:
            return read_series(path, progress=portion(progress, 0, 0.5), **options).loaded(portion(progress, 0.5, 1))

        return add_series(self.scene, self._run(load, progress=progress), name)

    @job
    def load_sample(self, *, progress: Progress | None = None) -> Node:
        """The phantom's volumes. They refer to later navigator slices as "RespMotionModel.slices"."""
        volumes, slices = self._run(sample_series, progress=progress)
        return add_series(
            self.scene, volumes, "Phantom volumes", slices=add_series(self.scene, slices, "Phantom slices")
        )

    @job
    def load_trace(self, path: PathLike, *, column: str | None = None) -> Node:
        """A table of a trace, on its file's clock. Time stamps that hold a date count from their midnight."""
        trace = self._run(read_trace, path, column=column)
        columns = {"time": trace.times - whole_days(trace.times[0]), "signal": trace.values}
        return add_table(self.scene, columns, "Trace", "Trace")

    @job
    def register(
        self,
        volumes: Node,
        reference: int | None = None,
        *,
        region: Region = None,
        progress: Progress | None = None,
        **options: Any,
    ) -> Node:
        """A sequence of transforms. Under that of frame t, the reference, its segments and its points show frame t."""
        mask = region and mask_of(region)
        motion = self._run(register, series_of(volumes), reference, mask=mask, progress=progress, **options)
        return add_motion(self.scene, motion, "Motion", volumes)

    @job
    def load_fields(self, folder: PathLike, volumes: Node, reference: int, **options: Any) -> Node:
        """A sequence of transforms from another tool's fields, in place of `register`. Options are `read_motion`'s."""
        motion = self._run(read_motion, folder, series_of(volumes), reference, **options)
        return add_motion(self.scene, motion, "Motion", volumes)

    @job
    def build_model(self, transforms: Node, modes: int | None = None, *, progress: Progress | None = None) -> Node:
        """A model node, from the transforms that `register` made."""
        model = self._run(build_model, motion_of(transforms), modes, progress=progress)
        return add_model(self.scene, model, "Motion model", transforms=transforms)

    @job
    def update_model(
        self, model: Node, volumes: Node, *, modes: int | None = None, progress: Progress | None = None
    ) -> Node:
        """A new model node that has learned from these volumes too."""
        updated = self._run(model_of(model).updated, series_of(volumes), modes=modes, progress=progress)
        return add_model(self.scene, updated, "Motion model")

    @job
    def load_model(self, path: PathLike) -> Node:
        """A model node from a model file."""
        return add_model(self.scene, self._run(load_model, path), "Motion model")

    def save_model(self, model: Node, path: PathLike) -> None:
        """Write a model node as a file for Python and the command line."""
        model_of(model).save(path)

    @job
    def best_plane(self, model: Node, plane: PlaneName | None = None, *, target: Region = None, **options: Any) -> Node:
        """A table of each position's score. Options are those of `MotionModel.best_plane`."""
        found = self._run(model_of(model).best_plane, plane, target=target and target_of(target), **options)
        columns = {"position_lps_mm": found.positions, "score": found.scores}
        return add_table(self.scene, columns, f"{found.name.capitalize()} scores", model=model)
