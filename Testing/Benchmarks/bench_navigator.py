"""Tracking unseen breaths of the phantom beside 2-D demons, and one real lung plane from another."""

import numpy as np
import SimpleITK as sitk
from common import fastest, paper_case, paper_phantom, timed
from peers import demons_filter
from support import DATA, gain_on_other_plane

import RespMotionModelLib as rmm


def measure():
    case, unseen = paper_case(), paper_phantom(duration=60, breaths=77)
    model = rmm.build_model(case.motion)
    grid = unseen.plane(through=model.best_plane("coronal").grid.centre)
    slices = unseen.series(np.arange(0, 60, 0.25), grid=grid, contrast="navigator").loaded()
    model.tracker().update(slices[0])
    tracker = model.tracker()
    yield "First slice of a new geometry", f"{1000 * timed(tracker.update, slices[0])[1]:.0f} ms"
    estimates = tracker.track(slices)
    errors = np.array([case.errors(estimate, estimate.time, unseen) for estimate in estimates])
    yield "Unseen normal, fast and deep breaths: lungs and liver", f"{errors.mean():.2f} mm"
    yield "Unseen normal, fast and deep breaths: lesion", f"{errors[:, -1].mean():.2f} mm"
    flat = [sitk.Cast(slices[index][:, 0, :], sitk.sitkFloat32) for index in (0, 8)]
    peer = fastest(demons_filter(50).Execute, *flat)
    ours = fastest(tracker.track, slices) / len(slices)
    yield (
        "A 300x333 slice",
        f"{1000 * ours:.1f} ms; {peer / ours:.0f}x 50 iterations of 2-D demons ({1000 * peer:.0f} ms)",
    )
    through = unseen.series(slices.times, grid=unseen.plane(), contrast="navigator").loaded()
    tracker = model.tracker(target=case.phantom.lesion(case.rest))
    yield "Such a slice through a target", f"{1000 * fastest(tracker.track, through) / len(through):.1f} ms"
    yield (
        "The whole field of an estimate, when asked for",
        f"{1000 * timed(lambda: [e.deformation for e in estimates[:20]])[1] / 20:.1f} ms",
    )
    if DATA.is_dir():
        series = rmm.read_series(DATA / "lung-two-planes.nii.gz")
        for driver in (0, 1):
            yield (
                f"Real lung, driven by plane {driver}: share of the direct gain in NCC",
                f"{gain_on_other_plane(series, driver):.0%}",
            )
