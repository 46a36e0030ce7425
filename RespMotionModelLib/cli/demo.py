"""`respmotion demo`: the main job from end to end on the phantom, judged against its true motion."""

import time
from collections.abc import Iterator

import numpy as np
import SimpleITK as sitk

from ..core.deformation import INVERSE_SPACING
from ..core.grid import Array, Grid
from ..core.images import intensity_range, voxels_of
from ..core.kernels.inversion import inverse_field
from ..core.kernels.threads import map_threaded
from ..core.kernels.warping import resample, warp
from ..core.progress import Progress, portion, report
from ..core.series import Series
from ..errors import RespMotionError
from ..io.atomic import whole_files
from ..io.series import write_series
from ..jobs.registration import register
from ..jobs.warm_up import warm_up_registration
from ..model.motion_model import build_model
from ..phantom import Breathing, Phantom
from ..reports.pictures import Section, as_overlay_gif, as_png, new_figure, show
from ..tracking.estimate import Estimate
from .arguments import Arguments
from .main import Figures

_VOLUME_INTERVAL = 0.9  # seconds: one volume a heartbeat
_SLICE_TIMES = np.arange(0, 10, 0.2)
_NAVIGATOR_PIXEL = 2.0  # mm


def demo(arguments: Arguments, progress: Progress | None) -> Figures:
    size, frames, seed = map(arguments.take, ("size", "frames", "seed"))
    if not 3 <= frames <= 1000 or seed < 0:
        raise RespMotionError("Expected --frames from 3 to 1000, and a --seed of 0 or more.")
    times = _VOLUME_INTERVAL * np.arange(frames)
    breathing = Breathing(("normal", "fast", "normal"), duration=times[-1], seed=seed)
    phantom = Phantom(size, breathing=breathing, seed=seed)
    volumes = phantom.series(times).loaded(portion(progress, 0, 0.25))
    report(progress, 0.25, "Compiling (first run only)")
    warm_up_registration()

    start = time.perf_counter()
    motion = register(volumes, 0, progress=portion(progress, 0.3, 0.8))  # the phantom starts at end-exhale
    registration_seconds = (time.perf_counter() - start) / (len(times) - 1)
    model = build_model(motion)
    plane = model.best_plane("coronal")

    later = times[-1] + 1 + _SLICE_TIMES
    navigator = phantom.plane(through=plane.grid.centre, thickness=8).coarsened(_NAVIGATOR_PIXEL)
    slices = phantom.series(later, grid=navigator, contrast="navigator").loaded()
    tracker = model.tracker()
    report(progress, 0.8, "Compiling (first run only)")
    estimates = [tracker.update(slices[0], later[0])]
    start = time.perf_counter()
    estimates += tracker.track(slices[1:])
    tracking_seconds = (time.perf_counter() - start) / (len(slices) - 1)

    rest = times[motion.reference_index]
    points = np.vstack([phantom.points("lungs", "liver", time=rest, count=1000), phantom.lesion(rest)])
    truth = np.array([phantom.move_points(points, rest, now) for now in later])
    tracked = np.array([estimate.move_points(points) for estimate in estimates])
    errors = np.linalg.norm(tracked - truth, axis=-1)
    registered = [
        np.linalg.norm(d.move_points(points) - phantom.move_points(points, rest, now), axis=-1)
        for d, now in zip(motion, times, strict=True)
    ]

    report(progress, 0.9, "Drawing the result")
    scene = _Scene(phantom, model.reference, slices, estimates, points[-1])
    with whole_files(arguments.output) as folder:
        (folder / "demo.png").write_bytes(scene.picture(truth, tracked, points))
        (folder / "demo.gif").write_bytes(as_overlay_gif(scene.animation(), _SLICE_TIMES[1]))
        model.save(folder / "model.npz")
        write_series(volumes, folder / "volumes.seq.nrrd")
        write_series(slices, folder / "slices.seq.nrrd")
    return {
        "registration": {
            "frames": len(times),
            "mean_error_mm": np.mean(registered),
            "seconds_a_frame": registration_seconds,
        },
        "model": {
            "modes": model.mode_count,
            "explained_variance": model.explained_variance.sum(),
            "coronal_plane_mm": plane.position,
        },
        "unseen_breaths": {
            "slices": len(slices),
            "mean_motion_mm": np.linalg.norm(truth - points, axis=-1).mean(),
            "mean_error_mm": errors.mean(),
            "lesion_error_mm": errors[:, -1].mean(),
            "not_applicable": sum(not estimate.applicable for estimate in estimates),
            "ms_a_slice": 1000 * tracking_seconds,
        },
        "picture": arguments.output / "demo.png",
        "animation": arguments.output / "demo.gif",
    }


class _Scene:
    """The navigator beside a sagittal plane through the lesion, which the tracker never sees."""

    def __init__(
        self, phantom: Phantom, reference: sitk.Image, slices: Series, estimates: list[Estimate], lesion: Array
    ) -> None:
        self._phantom, self._slices, self._estimates = phantom.without_noise(), slices, estimates
        self._front = Section(slices.grid, "coronal", lesion).grid
        self._side = Section(phantom.grid, "sagittal", lesion).grid
        self._reference = voxels_of(reference), Grid.of(reference)
        self._at_rest = resample(*self._reference, self._side)[0]
        self._white = intensity_range(self._at_rest)[1]

    def _panels(self, index: int) -> list[Array]:
        """The navigator; and the true sagittal view in magenta, over the reference and the prediction in green."""
        estimate, nodes = self._estimates[index], self._side.coarsened(INVERSE_SPACING)
        moved = estimate.deformation
        predicted = warp(*self._reference, self._side, inverse_field(moved.field, moved.grid, nodes), nodes)[0]
        true = voxels_of(self._phantom.image(estimate.time or 0.0, grid=self._side))[0]
        seen = resample(self._slices.voxels(index), self._slices.grid, self._front)[0]
        seen, true = np.clip(seen / np.float32(intensity_range(seen)[1]), 0, 1), np.clip(true / self._white, 0, 1)
        pairs = (seen, seen), *((true, np.clip(each / self._white, 0, 1)) for each in (self._at_rest, predicted))
        return [np.stack([magenta, green, magenta], axis=-1) for magenta, green in pairs]

    def animation(self) -> Iterator[Array]:
        for panels in map_threaded(self._panels, range(len(self._slices))):
            yield np.hstack([panel[: min(map(len, panels))] for panel in panels])

    def picture(self, truth: Array, tracked: Array, points: Array) -> bytes:
        figure = new_figure(12, 4.4)
        axes = figure.subplot_mosaic("abcd;abce", width_ratios=(1.8, 1, 1, 2.6))
        moved = np.linalg.norm(truth - points, axis=-1).mean(axis=1)
        titles = (
            "The one slice that is seen",
            "Unseen plane:\ntruth and reference",
            "Unseen plane:\ntruth and prediction",
        )
        for name, panel, title in zip("abc", self._panels(int(np.argmax(moved))), titles, strict=True):
            show(axes[name], panel, title)
        axes["d"].plot(_SLICE_TIMES, truth[:, -1, 2] - points[-1, 2], color="0.75", linewidth=4, label="true")
        axes["d"].plot(_SLICE_TIMES, tracked[:, -1, 2] - points[-1, 2], ".", label="tracked")
        axes["d"].set(ylabel="Lesion, head-foot (mm)")
        axes["e"].plot(_SLICE_TIMES, moved, color="0.6", label="untracked")
        axes["e"].plot(_SLICE_TIMES, np.linalg.norm(tracked - truth, axis=-1).mean(axis=1), label="tracked")
        axes["e"].set(xlabel="Time (s)", ylabel="Mean 3-D error (mm)")
        for name in "de":
            axes[name].legend(ncols=2, frameon=False, loc="lower right", bbox_to_anchor=(1, 0.96))
        return as_png(figure)
