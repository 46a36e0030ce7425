"""Models that are fitted to unsorted slices, and the volumes that a model gives, on nodes."""

import json
from collections.abc import Iterable, Sequence
from dataclasses import asdict
from typing import Any

import numpy as np
import vtk
from numpy.typing import ArrayLike

from ..core.grid import Grid
from ..core.progress import Progress
from ..errors import RespMotionError
from ..io.atomic import PathLike
from ..io.signals import read_signals
from ..jobs.fitting import fit_model
from ..model.fitted_model import FittedModel, SliceFit
from ..options import SortOptions
from ..synthesis.from_model import model_phases, model_volumes
from .jobs import Jobs, job
from .models import add_model, model_of
from .nodes import PREFIX, Node, linked
from .tables import add_table, columns_of, trace_of
from .volumes import add_series, series_of


class FittingJobs(Jobs):
    @job
    def load_signals(self, path: PathLike) -> Node:
        """A table of surrogate signals, from a file with a row for each frame."""
        columns = {f"signal {number}": each for number, each in enumerate(self._run(read_signals, path).T, start=1)}
        return add_table(self.scene, columns, "Signals", "Signals")

    @job
    def fit_model(
        self,
        slices: Node,
        surrogate: Node | Sequence[Node] | ArrayLike = None,
        *,
        trace_offset: float | None = None,
        modes: int | None = None,
        report: PathLike | None = None,
        progress: Progress | None = None,
    ) -> Node:
        """A model node from a sequence of unsorted slices. Its "RespMotionModel.fit" is a table with a row a frame.

        `surrogate` is one or more tables from `load_trace`, with their `trace_offset`; a table from `load_signals`; or
        whatever `fit_model` takes. `report` is an HTML file to write as well.
        """
        inputs = series_of(slices), _surrogate_of(surrogate, trace_offset)
        model = self._run(fit_model, *inputs, modes=modes, progress=progress)
        fit = model.fit
        columns = {"frame": np.arange(len(fit.shares))} | ({} if fit.times is None else {"time": fit.times})
        columns |= {"similarity": fit.similarity, "share": fit.shares, "uncertainty": fit.uncertainty}
        table = add_table(self.scene, columns, "Slice fit")
        node = add_model(self.scene, model, "Fitted model", slices=slices, fit=table)
        node.SetAttribute(PREFIX + "Fit", json.dumps(asdict(fit), default=lambda value: value.tolist()))
        if report is not None:
            self.write_fit_report(node, report)
        return node

    def write_fit_report(self, model: Node, path: PathLike) -> None:
        """Write the HTML page on a model node from `fit_model`. Its slices must still be in the scene."""
        from ..reports.fitting import write_fit_report  # needs matplotlib, which Slicer does not bundle

        if (fit := fit_of(model)) is None:
            raise RespMotionError("This model was not fitted to slices in this scene. Fit them, and report on that.")
        plain = model_of(model)
        parts = plain.reference, plain.reference_index, plain.grid, plain.body, plain.components
        fitted = FittedModel(*parts, plain.mode_count, plain.options, limited=plain.limited)
        fitted.fit = fit
        self._run(write_fit_report, fitted, series_of(linked(model, "slices")), path)

    @job
    def model_phases(self, model: Node, phases: int = SortOptions.phases, *, progress: Progress | None = None) -> Node:
        """A sequence of the volumes of a model's mean breath, from end-inhale on."""
        volumes = self._run(model_phases, model_of(model), phases, **_times_and_grid(model))
        return add_series(self.scene, self._run(volumes.loaded, progress=progress), "Mean breath")

    @job
    def model_volumes(self, model: Node, frames: Iterable[int], *, progress: Progress | None = None) -> Node:
        """A sequence of the volumes at the moments of these frames of a model, such as `range(40, 55)`."""
        volumes = model_volumes(model_of(model), **_times_and_grid(model)).select(frames)
        return add_series(self.scene, self._run(volumes.loaded, progress=progress), "Model volumes")


def fit_of(model: Node) -> SliceFit | None:
    """How well a model node explains the slices that it was fitted to; None for any other model."""
    model_of(model)  # refuses other nodes
    if not (text := model.GetAttribute(PREFIX + "Fit")):
        return None
    stored = json.loads(text)
    stored |= {name: np.array(value) for name, value in stored.items() if isinstance(value, list)}
    stored["box"] = Grid(**{name: tuple(values) for name, values in stored["box"].items()})
    return SliceFit(**stored)


def _times_and_grid(model: Node) -> dict[str, Any]:
    return {} if (fit := fit_of(model)) is None else {"times": fit.times, "grid": fit.box}


def _surrogate_of(surrogate: Any, offset: float | None) -> Any:
    given = surrogate if isinstance(surrogate, list | tuple) else [surrogate]
    are_nodes = bool(given) and all(isinstance(each, vtk.vtkObject) for each in given)
    are_signals = [each.GetAttribute(PREFIX + "Kind") == "Signals" for each in given] if are_nodes else []
    if are_nodes and not any(are_signals):
        return [trace_of(each, offset) for each in given]
    if offset is not None:
        raise RespMotionError("Leave out trace_offset: it applies only with a trace's table as the surrogate.")
    if are_nodes and len(given) > 1:
        raise RespMotionError(f"Found {len(given)} tables. Expected traces, or one table of signals.")
    return np.transpose(list(columns_of(given[0]).values())) if are_nodes else surrogate
