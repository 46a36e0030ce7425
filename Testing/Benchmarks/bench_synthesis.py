"""Sorting and remodelling on known motion, with the published method beside the default."""

import tempfile
from pathlib import Path

import numpy as np
from common import SEED, command, timed
from stitching import ARTEFACTS, image_errors, phantom_phases, real_phases, share_removed
from support import DATA, amplitude_kept, centred_grid, distances, error_removed, sorted_within_one_bin

import RespMotionModelLib as rmm
from RespMotionModelLib.phantom.acquisitions import STACK, multi_slice_cine, stitched_phases
from RespMotionModelLib.phantom.cylinder import Cylinder

METHODS = ("slabs", "polynomial")


def artefacts(title, reference, seeds, **options):
    figures = {method: [] for method in METHODS}
    for seed in seeds:
        series, phantom = stitched_phases(seed=seed, **options)
        series = series.loaded()
        motion = rmm.register(series, reference)
        truth = np.array([phantom.lesion(time) for time in series.times])
        for method, rows in figures.items():
            smooth, seconds = timed(rmm.remodel, motion, method)
            path = np.array([d.move_points(truth[reference]) for d in smooth])
            cc = rmm.compare_trajectories(path, truth)["SI"].cc
            rows.append(
                (
                    100 * error_removed(rmm.synthesize(smooth), series, phantom),
                    distances(path, truth).mean(),
                    cc,
                    seconds,
                )
            )
    for method, rows in figures.items():
        yield (
            f"{title}: {method}",
            "{:.0f}% removed, lesion {:.2f} mm, CC {:.4f}, {:.2f} s".format(*np.mean(rows, axis=0)),
        )


def harm(title, motion, points):
    yield (
        title,
        ", ".join(f"{method} {amplitude_kept(rmm.remodel(motion, method), motion, points):.1%}" for method in METHODS),
    )


def kinds(title, make):
    """Each kind of artefact in 30% of the slabs, and none, which shows what resampling and the model cost."""
    for artefact in (*ARTEFACTS, "none"):
        series, truth = make("depth", SEED, wrong=0) if artefact == "none" else make(artefact, SEED)
        motion = rmm.register(series, 0)
        made = {method: rmm.synthesize(rmm.remodel(motion, method)) for method in METHODS}
        yield (
            f"{title}, {artefact}",
            f"RMS error {np.sqrt(np.mean(image_errors(series, truth) ** 2)):.0f}; removed: "
            + ", ".join(f"{method} {share_removed(each, series, truth):.0%}" for method, each in made.items()),
        )


def measure():
    clean, phantom = stitched_phases(seed=SEED, wrong=0)
    points = phantom.points("lungs", "liver", time=0)
    yield from harm("Amplitude kept, clean phases", rmm.register(clean.loaded(), 0), points[STACK.contains(points)])
    if DATA.is_dir():
        real = rmm.read_series(DATA / "lung-4dct-crop.nii.gz")
        yield from harm(
            "Amplitude kept, real 4D-CT", rmm.register(real), real.grid.coarsened(8).points().reshape(-1, 3)
        )
        yield from kinds("Real CT with a known field", real_phases)
    yield from kinds("Phantom", phantom_phases)
    seeds = (SEED, SEED + 1, SEED + 2)
    yield from artefacts("Reference at exhale", 0, seeds)
    yield from artefacts("Reference at inhale, with artefacts", 5, seeds)
    yield from artefacts("All phases of a slab from one breath", 0, seeds[:2], same_breath=True)

    cylinder = Cylinder()
    motion = rmm.register(
        rmm.sort_slices(multi_slice_cine(cylinder, cylinder.grid, frames=45), surrogate=cylinder.trace(400)), 5
    )
    for method in METHODS:
        path = rmm.track_template(rmm.synthesize(rmm.remodel(motion, method)), cylinder.marker(2.5), frame=5)
        yield (
            f"Cylinder: {method}",
            "CC {:.4f}, D {:.2f} mm".format(
                *rmm.compare_trajectories(path, [cylinder.marker(t / 2) for t in range(10)])["SI"]
            ),
        )

    irregular = rmm.Phantom(breathing=rmm.Breathing("irregular", duration=330, seed=SEED), seed=SEED)
    box = centred_grid((30, 30, 30), (7, 5, 10))
    stacks = {"axial": STACK, "sagittal": box.with_last_axis(0), "coronal": box.with_last_axis(1)}
    for name, stack in stacks.items():
        grid = stack if name == "axial" else centred_grid((200, 200, 30), (2, 2, stack.spacing[2]), stack.axes)
        slices = multi_slice_cine(irregular, grid).loaded()
        shares = {
            kind: sorted_within_one_bin(rmm.sort_slices(slices, surrogate=kind).sorting, irregular.breathing)
            for kind in ("image", "area")
        }
        yield f"Slices within one bin, {name}", ", ".join(f"{kind} {share:.1%}" for kind, share in shares.items())

    with tempfile.TemporaryDirectory() as name:
        rmm.write_series(stitched_phases(seed=SEED)[0], Path(name) / "phases.nii")
        yield (
            "256x256x30 x 10, from file to written phases and report",
            "{:.1f} s, {:.2f} GB".format(*command("synthesize", Path(name) / "phases.nii", "-o", Path(name) / "out")),
        )
