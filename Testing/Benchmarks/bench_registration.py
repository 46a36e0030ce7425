"""Registration beside its peers: real livers, and the phantom at the paper's size."""

import tempfile
from pathlib import Path

import numpy as np
from common import command, paper_case, timed
from peers import PEERS
from support import DATA, array, distances, liver_case

import RespMotionModelLib as rmm


def ours(fixed, moving):
    return rmm.register([fixed, moving], 0)[1].move_points


def compare(title, pairs):
    """Yield each method's figures on (fixed, moving, points, truth), and return their seconds a pair."""
    yield (
        f"{title}: unregistered",
        f"{np.mean([distances(points, truth).mean() for *_, points, truth in pairs]):.2f} mm",
    )
    seconds = {}
    for name, method in {"ours": ours, **PEERS}.items():
        runs = [timed(method, fixed, moving) for fixed, moving, *_ in pairs]
        errors = [
            distances(move(points), truth).mean() for (move, _), (*_, points, truth) in zip(runs, pairs, strict=True)
        ]
        seconds[name] = np.median([taken for _, taken in runs])
        each = " ".join(f"{error:.2f}" for error in errors)
        yield f"{title}: {name}", f"{np.mean(errors):.2f} mm ({each}), {seconds[name]:.2f} s a pair"
    return seconds


def folded_share(deformation, body):
    """By finite differences of moved points, at every voxel of the body."""
    grid = rmm.Grid.of(body)
    points = grid.points_at(np.argwhere(array(body))[:, ::-1])
    edges = [
        deformation.move_points(points + step) - deformation.move_points(points - step) for step in 0.1 * np.eye(3)
    ]
    return np.mean(np.sum(edges[0] * np.cross(edges[1], edges[2]), axis=1) <= 0)


def measure():
    case = paper_case()
    phantom, reference = case.phantom, case.motion.reference_index
    if DATA.is_dir():
        livers = map(liver_case, (19, 26))
        yield from compare("Real liver", [(s[0], s[n], marks[0], marks[n]) for s, marks in livers for n in (1, 2)])

    depth = phantom.breathing.depth(case.times)
    peaks = [int(np.argmax(depth[:35])), 35 + int(np.argmax(depth[35:68])), int(np.argmax(depth))]
    truths = [phantom.move_points(case.points, case.rest, case.times[n]) for n in peaks]
    pairs = [
        (case.series[reference], case.series[n], case.points, truth) for n, truth in zip(peaks, truths, strict=True)
    ]
    seconds = yield from compare("Phantom, deepest normal, fast and deep frame", pairs)
    errors = np.array([case.errors(d, time).mean() for d, time in zip(case.motion, case.times, strict=True)])
    yield (
        "Phantom, 105 frames: ours",
        f"{errors.mean():.2f} mm (normal, fast, deep: {errors.reshape(3, -1).mean(axis=1).round(2)})",
    )
    a_frame = timed(rmm.register, case.series[:9], 0)[1] / 8
    yield (
        "A frame in a series of 9",
        f"{a_frame:.3f} s; " + ", ".join(f"{seconds[name] / a_frame:.0f}x {name}" for name in PEERS),
    )

    deepest, body = case.motion[peaks[-1]], phantom.points("body", time=case.rest)
    yield "Deepest frame: folded voxels of the body", f"{folded_share(deepest, phantom.mask('body', case.rest)):.4%}"
    back = distances(deepest.inverse.move_points(deepest.move_points(body)), body).mean()
    yield "Deepest frame: there and back through the inverse field", f"{back:.3f} mm"

    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for scan in ("scan.nii", "scan.seq.nrrd"):
            rmm.write_series(case.series, folder / scan)
            taken, peak = command("build", folder / scan, "-o", folder / "model.npz", "--force")
            yield f"105 frames, from {scan} to a saved model", f"{taken:.1f} s, {peak:.2f} GB"
