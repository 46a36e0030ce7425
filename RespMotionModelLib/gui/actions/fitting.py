"""A model that is fitted to unsorted slices."""

import numpy as np

from ...core.places import is_unsorted
from ...errors import RespMotionError
from ...model.fitted_model import SliceFit
from ...mrml.fitting_jobs import fit_of
from ...mrml.models import model_of
from ...mrml.nodes import PREFIX, Node
from ...mrml.volumes import series_of
from ...options import ModelOptions
from .. import dialogs
from ..display.views import well_inside
from .modelling import ModelActions

_MOST_NAMED = 8


class FitActions(ModelActions):
    def load_signals(self) -> None:
        path = dialogs.file_to_open("Load signals", "Tables (*.csv *.txt *.tsv);;All files (*)")
        self._settings["signals"] = table = self._logic.load_signals(path)
        self._say(f"Loaded {table.GetNumberOfColumns()} signal(s) for {table.GetNumberOfRows()} frames.")

    def fit_model(self) -> None:
        node = self._fitted_model(again=True)
        fit = fit_of(node)
        assert fit is not None
        self._stage_model(node, chart=True)
        self._chart_weights(node, fit)
        self._say(_quality(fit))

    def show_mean_breath(self) -> None:
        with self._replacing("mean breath", self._settings["images"]):
            model = self._fitted_model()
            self._settings["exported"] = self._logic.model_phases(model, self._settings["phases"])
        self._play_volumes(model)
        text = f"These are {self._settings['phases']} phases of the mean breath, from end-inhale."
        self._say(text if (fit := fit_of(model)) is None else f"{text} {_quality(fit)}")

    def show_breath(self) -> None:
        first, count = self._settings["first_frame"], self._settings["frame_count"]
        with self._replacing("breath", self._settings["images"]):
            model = self._fitted_model()
            frames = range(first, max(min(first + count, len(model_of(model).weights)), first + 1))
            self._settings["exported"] = self._logic.model_volumes(model, frames)
        self._play_volumes(model)
        self._say(f"These are the volumes at the moments of frames {frames[0]} to {frames[-1]}.")

    def report_fit(self) -> None:
        self._context.require("matplotlib")
        path = dialogs.file_to_save("Save the report", "fit.html")
        self._logic.write_fit_report(self._fitted_model(), path)
        self._say(f"The report is in {path}.")

    def _fitted_model(self, *, again: bool = False) -> Node:
        """The chosen model, unless the images that are chosen, or their surrogate, are not those of its fit."""
        settings, model, slices = self._settings, self._settings["model"], self._settings["images"]
        surrogate = self._trace() | ({"surrogate": settings["signals"]} if settings["signals"] else {})
        inputs = str([surrogate and surrogate["surrogate"].GetID(), surrogate.get("trace_offset")])
        if not again and model is not None:
            is_theirs = model.GetNodeReference(PREFIX + "slices") is slices
            if slices is None or (is_theirs and model.GetAttribute(PREFIX + "Inputs") in (None, inputs)):
                return model
        if settings["signals"] and settings["trace"]:
            raise RespMotionError("A trace and signals are both chosen. Set one of them to None.")
        if not is_unsorted(series_of(slices)):
            raise RespMotionError(
                "These images lie at fewer than four places. Expected slices or slabs that fill a volume: load DICOM "
                "as unsorted slices. For whole volumes or one plane, use the Tracking tab."
            )
        with self._replacing("fit", slices):
            model = self._logic.fit_model(slices, **surrogate, **self._options(ModelOptions))
            model.SetAttribute(PREFIX + "Inputs", inputs)
            self._choose_model(model)
            settings["drawn_on"] = None  # it counted the frames of another model
        return model

    def _play_volumes(self, model: Node) -> None:
        volumes, fit = self._settings["exported"], fit_of(model)
        self._show_series(
            volumes, well_inside(series_of(volumes).grid, model_of(model).basis.busiest_point), chart=fit is not None
        )
        if fit is not None:
            self._chart_weights(model, fit)
        self._screen.browse(volumes, playing=True)

    def _chart_weights(self, model: Node, fit: SliceFit) -> None:
        depth = model_of(model).weights[:, 0]
        clock = np.arange(len(depth)) if fit.times is None else fit.times
        order, dots = np.argsort(clock), ("Unexplained", clock[fit.unexplained], depth[fit.unexplained])
        titles = "The breathing that the slices show", "Frame" if fit.times is None else "Time (s)", "Weight (mm)"
        self._screen.chart.draw(titles, clock[order], {"Mode 1": depth[order]}, dots)


def _quality(fit: SliceFit) -> str:
    return (
        f"Held-out slices differ by {fit.corrected:.3g} RMS from the model, and by {fit.uncorrected:.3g} from a "
        f"still volume. Unexplained frames: {_named(fit.unexplained)}. Unsettled: {_named(fit.unsettled)}."
    )


def _named(frames: list[int]) -> str:
    more = f" and {len(frames) - _MOST_NAMED} more" * (len(frames) > _MOST_NAMED)
    return ", ".join(map(str, frames[:_MOST_NAMED])) + more or "none"
