"""The Synthetic 4D section."""

from ...mrml.nodes import PREFIX, linked
from ...mrml.plots import add_chart
from ...mrml.stage import show_volume
from ...mrml.tables import columns_of
from ...mrml.transforms import reference_of
from ...mrml.volumes import series_of
from .section import Section, show_chart, start_playing


class SynthesisActions(Section):
    def sort_slices(self) -> None:
        peaks, slices = self._settings["peaks"], self._settings["slices"]
        own = peaks is not None and peaks.GetNodeReference(PREFIX + "slices") is slices
        phases = self._logic.sort_slices(
            slices,
            peaks=columns_of(peaks)["time"] if own else None,
            surrogate=self._trace() or self._settings["surrogate"],
            **self._options("phases", "bins"),
        )
        self._settings["volumes"], self._settings["peaks"] = phases, linked(phases, "peaks")
        show_chart(
            add_chart(
                linked(phases, "signal"),
                "time",
                ["signal"],
                "Sorting signal",
                "signal",
                marks=(self._settings["peaks"], "signal"),
            )
        )
        self._show(phases)
        empty = len(phases.GetAttribute(PREFIX + "EmptyBins").split())
        self._panel.say(
            f"End-inhale is phase 0, end-exhale {phases.GetAttribute(PREFIX + 'EndExhale')}. {empty} bins were empty."
        )

    def synthesize(self) -> None:
        report = self._report_folder()
        with self._logic.as_one_job():
            motion = self._registered()
            clean = self._logic.remodel(motion, self._settings["method"])
            shown = synthetic = self._logic.synthesize(clean, jacobian=self._settings["jacobian"])
            if self._settings["other_scan"] is not None:
                shown = self._logic.synthesize(
                    clean, image=self._settings["other_scan"], jacobian=self._settings["jacobian"]
                )
            review = self._logic.review_synthesis(
                motion, synthetic, report=report and f"{report}/synthesis.html", **self._options("target", "cine")
            )
        self._use_motion(motion)
        self._settings["clean_motion"] = clean
        if (paths := review.GetNodeReference(PREFIX + "trajectories")) is not None:
            show_chart(
                add_chart(
                    paths, "phase", [name for name in columns_of(paths) if name.endswith("SI")], "Trajectories", "mm"
                )
            )
        self._show(shown)
        start_playing(shown)
        self._panel.say("The artefact score went from {:.1f} to {:.1f}.".format(*columns_of(review)["value"][:2]))

    def phase(self) -> None:
        clean = self._settings["clean_motion"]
        if not self._stage.holds(clean):
            self._stage.set_anatomy(series_of(linked(clean, "volumes"))[reference_of(clean)], clean)
        show_volume(self._settings.node.GetNodeReference("anatomy"))
        self._stage.move_to_phase(clean, self._panel.ui["phase"].value / 100)
