"""A model that a breathing trace drives."""

import numpy as np

from ...errors import RespMotionError
from ...mrml.models import model_of
from ...mrml.nodes import PREFIX, Node
from ...mrml.tables import track_of
from ...options.surrogate import SurrogateModelOptions, TraceTrackOptions
from .. import dialogs
from .data import TRACE_FILES
from .tracking import TrackActions


class BeltActions(TrackActions):
    def load_later_trace(self) -> None:
        path = dialogs.file_to_open("Load a later trace", TRACE_FILES)
        self._settings["later_trace"] = self._logic.load_trace(path, column=self._settings["trace_column"])
        self._say(f"Loaded {self._chart_trace(self._settings['later_trace']):.0f} s of breathing.")

    def build_surrogate_model(self) -> None:
        fit = model_of(self._surrogate_model(again=True)).surrogate
        assert fit is not None
        order = np.argsort(fit.readings[:, 0])
        self._views.arrange("P")
        titles = "The motion against the trace", "Depth by the trace", "Weight of mode 1 (mm)"
        self._screen.chart.draw(titles, fit.readings[order, 0], {"Volumes": fit.weights[order, 0]})
        clock = f", and its clock is {fit.clock_error:+.1f} s off" if fit.clock_error else ""
        self._say(
            f"The trace {'lags' if fit.delay >= 0 else 'leads'} the anatomy by {abs(fit.delay):.2f} s{clock}. It gives "
            f"the motion of a volume that is left out to {fit.error:.1f} mm RMS."
        )

    def track_trace(self) -> None:
        settings, trace, images = self._settings, self._settings["later_trace"], self._settings["calibration"]
        self._drop_what_is_outdated()
        aim = self._workspace.aim(model=settings["model"], registration=self._registration())
        options = self._options(TraceTrackOptions) | aim | {"trace_offset": settings["later_offset"]}
        with self._replacing("track", trace):
            model = self._surrogate_model()
            track = self._logic.track_trace(model, trace, images=images, target=settings["target"], **options)
            self._choose_track(track, aim, options["margin"])
        self.show_track()
        result = track_of(track)
        reasons = f" Most often, {next(iter(result.alarms))}." if result.alarms else ""
        self._say(
            f"Calibrated by {result.notes['calibrated_by']}: gain {result.notes['gain']:.3g}, delay "
            f"{result.notes['delay_s']:.2f} s. {self._summary(result)}{reasons}"
        )

    def _surrogate_model(self, *, again: bool = False) -> Node:
        """The chosen model, unless it has no trace or was built here from other choices."""
        self._drop_what_is_outdated()
        settings, model, trace = self._settings, self._settings["model"], self._settings["trace"]
        options = self._options(SurrogateModelOptions) | {"trace_offset": settings["trace_offset"]}
        inputs, can_build = str([trace and trace.GetID(), options]), trace and settings["volumes"]
        if not again and model is not None and model_of(model).surrogate is not None:
            if not can_build or model.GetAttribute(PREFIX + "Inputs") in (None, inputs):
                return model
        elif not can_build:
            raise RespMotionError("Choose volumes and their trace, or open a model that was built with a trace.")
        with self._replacing("surrogate model", settings["volumes"]):
            model = self._logic.build_surrogate_model(self._motion(), trace, **options)
            model.SetAttribute(PREFIX + "Inputs", inputs)
            self._choose_model(model)
        return model
