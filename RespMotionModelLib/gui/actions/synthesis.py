"""The Synthetic 4D section."""

from ...mrml.nodes import PREFIX, linked
from ...mrml.plots import add_chart
from ...mrml.stage import show_volume
from ...mrml.tables import columns_of
from ...mrml.transforms import reference_of
from ...mrml.volumes import series_of
from ...options import ArtefactOptions, SortOptions
from ...synthesis.sorting import peak_column
from .section import Section, show_chart, start_playing


class SynthesisActions(Section):
    def sort_slices(self) -> None:
        peaks, slices = self._settings["peaks"], self._settings["slices"]
        own = peaks and peaks.GetNodeReference(PREFIX + "slices") is slices and self._settings["bins"] == "phase"
        options = self._options(SortOptions) | self._trace()
        with self._logic.as_one_job() as results:
            phases = self._logic.sort_slices(
                slices, peaks=next(iter(columns_of(peaks).values())) if own else None, **options
            )
        sorting, peaks = results[0].sorting, linked(phases, "peaks")
        self._settings["volumes"], self._settings["peaks"] = phases, peaks
        across = peak_column(sorting.timed)
        show_chart(
            add_chart(linked(phases, "signal"), across, ["signal"], "Sorting signal", "signal", marks=(peaks, "signal"))
        )
        self._show(phases)
        self._context.say(
            f"End-inhale is phase 0, end-exhale {sorting.end_exhale}. {len(sorting.empty_bins)} bins were empty."
        )

    def synthesize(self) -> None:
        report = self._report_folder()
        inputs = {
            "image": self._settings["other_scan"],
            "target": self._settings["target"],
            "cine": self._settings["cine"],
        }
        with self._logic.as_one_job() as results:
            motion = self._registered()
            synthetic = self._logic.remove_artefacts(
                motion, report=report and f"{report}/synthesis.html", **inputs, **self._options(ArtefactOptions)
            )
        self._use_motion(motion)
        self._settings["clean_motion"] = linked(synthetic, "motion")
        if paths := linked(synthetic, "review").GetNodeReference(PREFIX + "trajectories"):
            columns = [name for name in columns_of(paths) if name.endswith("SI")]
            show_chart(add_chart(paths, "phase", columns, "Trajectories", "mm"))
        self._show(synthetic)
        start_playing(synthetic)
        review = results[-1].review
        self._context.say(
            "The artefact score went from {original:.1f} to {synthetic:.1f}, ".format(**review.scores)
            + f"and {review.amplitude_kept:.0%} of the amplitude is kept."
        )

    def phase(self) -> None:
        clean = self._settings["clean_motion"]
        if not self._stage.holds(clean):
            self._stage.set_anatomy(series_of(linked(clean, "volumes"))[reference_of(clean)], clean)
        show_volume(self._settings.node.GetNodeReference("anatomy"))
        self._stage.move_to_phase(clean, self._context.ui["phase"].value / 100)
