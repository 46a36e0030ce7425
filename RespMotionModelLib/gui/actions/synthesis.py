"""Sorting, and synthetic 4D-MRI."""

from typing import Any

import numpy as np

from ...core.deformation import Deformation
from ...core.grid import PLANE_NORMALS, Grid
from ...errors import RespMotionError
from ...mrml.nodes import PREFIX, Node, linked
from ...mrml.sequences import browser_of, items_of, play
from ...mrml.tables import columns_of
from ...mrml.transforms import deformation_of, reference_of
from ...mrml.volumes import series_of
from ...options import ArtefactOptions, SortOptions, SynthesizeOptions
from ...synthesis.sorting import Sorting
from .fitting import FitActions


class SynthesisActions(FitActions):
    def sort_slices(self) -> None:
        if not self._is_unsorted():
            raise RespMotionError("These images are already phases. Sorting needs single slices at several positions.")
        sorting = self._sort(self._report_folder())
        self._show_series(self._settings["volumes"], chart=True)
        titles = "The breathing that was sorted by", "Time (s)" if sorting.timed else "Slice", "Signal"
        self._screen.chart.draw(
            titles,
            sorting.times,
            {"Signal": sorting.signal},
            ("End-inhale", sorting.peaks, sorting.peak_table()["signal"]),
        )
        self._screen.browse(self._settings["volumes"], playing=True)
        self._say(
            f"Found {len(sorting.peaks)} breaths. Phase 0 is end-inhale, and {sorting.end_exhale} end-exhale."
            + f" {len(sorting.empty_bins)} bins were empty, and took the nearest slice." * bool(len(sorting.empty_bins))
            + f" Positions without clear breathing: {len(sorting.unclear_positions)}."
            * bool(len(sorting.unclear_positions))
        )

    def synthesize(self) -> None:
        if not self._is_unsorted():
            self.sort_and_remodel()
        elif self._settings["other_scan"] or self._settings["cine"]:
            raise RespMotionError("Another scan and a cine apply only to sorted phases. Click Sort and remodel.")
        else:
            reports = self._report_folder()
            self.show_mean_breath()
            if reports:
                self._logic.write_fit_report(self._settings["model"], f"{reports}/fit.html")

    def sort_and_remodel(self) -> None:
        settings, report = self._settings, self._report_folder()
        inputs = {"image": settings["other_scan"], "target": settings["target"], "cine": settings["cine"]}
        with self._replacing("synthesis", settings["images"]) as results:
            self._choose_phases(report)
            aim = self._workspace.aim(registration=self._registration())
            options = self._options(ArtefactOptions) | aim
            synthetic = self._logic.remove_artefacts(
                self._motion(), report=report and f"{report}/synthesis.html", **inputs, **options
            )
            settings["clean_motion"], settings["exported"] = linked(synthetic, "motion"), synthetic
        review = results[-1].review
        self._show_beside_the_original(synthetic, review.centre, chart=bool(review.trajectories))
        if review.trajectories:
            lines = {name.capitalize(): path[:, 2] - path[0, 2] for name, path in review.trajectories.items()}
            self._screen.chart.draw(
                ("The target's head-foot motion", "Phase", "mm"), range(len(review.original)), lines
            )
        self._say(
            "The artefact score, for steps between slices, went from {original:.1f} to {synthetic:.1f}. ".format(
                **review.scores
            )
            + f"The synthetic phases keep {review.amplitude_kept:.0%} of the breathing's amplitude."
        )

    def synthesize_as_registered(self) -> None:
        with self._replacing("synthesis", self._settings["images"]):
            self._choose_phases()
            options = {"image": self._settings["other_scan"], **self._options(SynthesizeOptions)}
            self._settings["exported"] = synthetic = self._logic.synthesize(self._motion(), **options)
        self._show_beside_the_original(synthetic, series_of(synthetic).grid.centre)
        self._say("These phases follow the motion as it was registered, with any artefacts that it has.")

    def phase(self) -> None:
        clean, stage = self._settings["clean_motion"], self._screen.stage
        self._views.pause()
        stage.use(clean, lambda: series_of(linked(clean, "volumes"))[reference_of(clean)])
        if not self._views.planes_showing(stage.anatomy):
            self._views.show_planes(stage.anatomy, stage.grid)
        items = items_of(clean, "vtkMRMLTransformNode", "transforms")
        whole, part = divmod(self._context.ui["phase"].value / 100 * len(items), 1)
        first, second = (deformation_of(items[(int(whole) + step) % len(items)]) for step in (0, 1))
        stage.move(Deformation(first.field + part * (second.field - first.field), first.grid))

    def _is_unsorted(self) -> bool:
        series = series_of(self._settings["images"])
        return min(series.grid.size) == 1 and not all(Grid.of(image).matches(series.grid) for image in series)

    def _choose_phases(self, reports: str | None = None) -> None:
        if self._is_unsorted():
            self._sort(reports)
        else:
            self._settings["volumes"] = self._settings["images"]

    def _sort(self, reports: str | None) -> Sorting:
        settings, slices, peaks = self._settings, self._settings["images"], self._settings["peaks"]
        again = peaks is not None and peaks.GetNodeReference(PREFIX + "slices") is slices
        given = next(iter(columns_of(peaks).values())) if again and settings["bins"] == "phase" else None
        before = settings["volumes"]
        same = again and before is not None and before.GetNodeReference(PREFIX + "peaks") is peaks
        drawn_on = settings["drawn_on"] if same and before.GetNumberOfDataNodes() == settings["phases"] else None
        with self._replacing("sort", slices) as results:
            phases = self._logic.sort_slices(
                slices,
                peaks=given,
                report=reports and f"{reports}/sorting.html",
                **self._options(SortOptions) | self._trace(),
            )
            settings["volumes"], settings["peaks"], settings["drawn_on"] = phases, linked(phases, "peaks"), drawn_on
        return results[0].sorting

    def _show_beside_the_original(self, synthetic: Node, through: Any, *, chart: bool = False) -> None:
        original = self._settings["volumes"]
        grid = series_of(original).grid
        acquired = list(PLANE_NORMALS)[int(np.argmax(np.abs(grid.axes[:, grid.slice_axis])))]
        pair = {"Original": play(original), "Synthetic": play(synthetic)}
        self._views.show_pair(pair, grid, through, across=self._settings["synthesis_plane"] or acquired, chart=chart)
        if self._settings["other_scan"] is not None:
            pair["Synthetic"].GetDisplayNode().SetAutoWindowLevel(True)
        ratio = original.GetNumberOfDataNodes() / synthetic.GetNumberOfDataNodes()
        self._screen.browse(
            synthetic, lambda item: browser_of(original).SetSelectedItemNumber(int(item * ratio)), playing=True
        )
