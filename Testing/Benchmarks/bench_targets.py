"""The tracker at many places of the real cines: at the clearest corners, and anywhere."""

from collections import defaultdict

import disturbances as disturb
import numpy as np
from scipy import ndimage
from support import DATA, array

import RespMotionModelLib as rmm


def cines():
    """Each with the frames to learn from, and those to track."""
    for name in ("regular", "deep-breaths"):
        yield rmm.read_series(DATA / f"liver-cine-{name}.nii.gz"), range(0, 120, 3), range(130, 370, 4)
    planes = rmm.read_series(DATA / "lung-two-planes.nii.gz")
    yield rmm.Series([frame[:, :, :1] for frame in planes], planes.times), range(0, 80, 2), range(80, 200, 2)


def places(model):
    """In tissue that moves: the four strongest corners by the structure tensor, and four places at random."""
    grid = rmm.Grid.of(model.reference)
    pixel, points = np.median(grid.spacing), grid.points().squeeze()
    down, across = np.gradient(ndimage.gaussian_filter(array(model.reference).squeeze().astype(float), 2 / pixel))
    a, b, c = (ndimage.gaussian_filter(each, 4 / pixel) for each in (across**2, across * down, down**2))
    corners = (a + c) / 2 - np.hypot((a - c) / 2, b)
    moved = rmm.Deformation(model.basis.modes[0], model.grid).move_points(points.reshape(-1, 3)).reshape(points.shape)
    moving = ndimage.binary_erosion(np.linalg.norm(moved - points, axis=-1) > 0.9, iterations=int(18 / pixel))
    peaks = moving & (corners == ndimage.maximum_filter(corners, int(20 / pixel)))
    yield from (("Corners", point) for point in points[peaks][np.argsort(-corners[peaks])[:4]])
    yield from (("Anywhere", point) for point in np.random.default_rng(0).choice(points[moving], 4))


def measure():
    rows = defaultdict(list)
    for series, learned, tested in cines():
        frames = series.select([*learned, *tested]).loaded()
        model, direct = rmm.build_model(rmm.register(frames[: len(learned)], 0)), rmm.register(frames, 0)
        later = frames[len(learned) :]
        for kind, target in places(model):
            truth = np.array([each.move_points(target) for each in direct[len(learned) :]])
            cut = disturb.Cutter([*map(array, later)], series.grid)
            short = disturb.Subject(model, target, series.grid, later.times[:15], truth[:15], cut)
            sideways, upwards, _ = short.axes
            shifts = -6 * upwards, 8 * sideways, 10 * upwards, -7 * (upwards + sideways)
            runs = [("calm", (cut.frames, truth))]
            runs += [("shifted", disturb.target_alone(short, shift, 3 * (n % 2))) for n, shift in enumerate(shifts)]
            for name, (slices, true) in runs:
                images = rmm.Series(map(series.grid.image, slices), later.times[: len(slices)])
                track = rmm.track(model, images, target=target)
                far = np.linalg.norm(track.positions - true, axis=1) > 3
                rows[f"{kind}, {name}"] += zip(far, track.applicable, track.seen, strict=True)
    for label, each in rows.items():
        far, applicable, seen = np.transpose(each)
        wrong = far & applicable
        yield (
            label,
            (
                f"followed {np.mean(~far & applicable):.1%}, seen {seen.mean():.1%}, "
                f"wrong and seen {np.mean(wrong & seen):.1%}, wrong and inferred {np.mean(wrong & ~seen):.1%}"
            ),
        )
