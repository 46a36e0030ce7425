"""Loading, registration and models, on nodes."""

from collections.abc import Sequence
from typing import Any

from ..breathing.trace import Trace
from ..breathing.trace_files import read_trace
from ..core.progress import Progress, for_each, portion
from ..core.series import Series
from ..errors import require_choice
from ..io.atomic import PathLike
from ..io.fields import read_motion
from ..io.series import list_series, read_series
from ..jobs.registration import register
from ..model.motion_model import build_model
from ..model.storage import load_model
from ..model.surrogate_model import build_surrogate_model
from ..options import PlaneName, TargetOptions
from ..phantom.sample import SAMPLES
from .jobs import Jobs, job
from .models import add_model, model_of
from .nodes import PREFIX, Node
from .regions import Region, mask_of, target_of
from .segments import add_segmentation
from .tables import add_table, add_trace, trace_of
from .transforms import add_motion, motion_of
from .volumes import add_series, series_of


class ModellingJobs(Jobs):
    def list_series(self, path: PathLike, *, progress: Progress | None = None) -> tuple[list[str], int]:
        """The series in a DICOM folder, which `choose` numbers from 1, and the number of the likeliest."""
        return self._run(list_series, path, progress=progress)

    @job
    def load_series(
        self, path: PathLike, *, name: str = "Series", progress: Progress | None = None, **options: Any
    ) -> Node:
        """A sequence of volumes from anything that `read_series` reads, with its options."""

        def load(progress: Progress | None) -> Series:
            return read_series(path, progress=portion(progress, 0, 0.5), **options).loaded(portion(progress, 0.5, 1))

        return add_series(self.scene, self._run(load, progress=progress), name)

    @job
    def leave_out(self, volumes: Node, frames: Sequence[int]) -> Node:
        """A copy of a sequence without these frames, such as those that `register` refuses."""
        return add_series(self.scene, series_of(volumes).without(frames), f"{volumes.GetName()}, shortened")

    @job
    def load_sample(self, name: str = "tracking", *, progress: Progress | None = None) -> Node:
        """The phantom's images for a task: "tracking", "synthesis", "planning", "pet", "gates", "belt" or "slices".

        The sequence refers to the others by their roles, such as "RespMotionModel.slices". A "target" is on frame 0.
        What the scene already holds is used again.
        """
        require_choice("sample", name, SAMPLES)
        known = {node.GetAttribute(PREFIX + "Sample"): node for node in self.scene.GetNodes()}
        missing = {part.name: part for part in SAMPLES[name] if part.name not in known}
        for title, images in self._run(
            for_each, missing, lambda part, share: part.make(share), progress=progress
        ).items():
            kinds: dict[type, Any] = {Series: add_series, Trace: add_trace}
            add = next((add for kind, add in kinds.items() if isinstance(images, kind)), add_segmentation)
            known[title] = add(self.scene, images, title)
            known[title].SetAttribute(PREFIX + "Sample", title)
        main, *others = SAMPLES[name]
        for part in others:
            known[main.name].SetNodeReferenceID(PREFIX + part.role, known[part.name].GetID())
        return known[main.name]

    @job
    def load_trace(self, path: PathLike, *, column: str | None = None, progress: Progress | None = None) -> Node:
        """A table of a trace, on its file's clock. Time stamps that hold a date count from their midnight."""
        return add_trace(self.scene, self._run(read_trace, path, column=column, progress=progress), "Trace")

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
    def build_surrogate_model(
        self,
        transforms: Node,
        trace: Node,
        *,
        trace_offset: float | None = None,
        progress: Progress | None = None,
        **options: Any,
    ) -> Node:
        """A model node that a later trace can drive. Options are `build_surrogate_model`'s.

        `trace` is a table from `load_trace`, and `trace_offset` the seconds that put it on the volumes' clock.
        """
        inputs = motion_of(transforms), trace_of(trace, trace_offset)
        model = self._run(build_surrogate_model, *inputs, progress=progress, **options)
        return add_model(self.scene, model, "Surrogate model", transforms=transforms)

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
    def best_plane(
        self,
        model: Node,
        plane: PlaneName | None = None,
        *,
        target: Region = None,
        drawn_on: int | None = None,
        label: str | None = None,
        **options: Any,
    ) -> Node:
        """A table of each position's score. Options are `MotionModel.best_plane`'s, and those of a target.

        The target is in the reference, unless `drawn_on` names another frame.
        """
        TargetOptions(drawn_on, label).require_target(target)
        learned = model_of(model)
        frame = learned.reference_index if drawn_on is None else drawn_on
        points = None if target is None else learned.target_points(target_of(target), frame, label)
        found = self._run(learned.best_plane, plane, target=points, **options)
        columns = {"position_lps_mm": found.positions, "score": found.scores}
        return add_table(self.scene, columns, f"{found.name.capitalize()} scores", model=model)
