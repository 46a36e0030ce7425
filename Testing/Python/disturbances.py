"""Things that go wrong under a tracker, done to slices whose true target position is known.

On real cine the truth is model-labelled: it is where registering each undisturbed frame puts a vessel.
"""

from dataclasses import dataclass, replace

import numpy as np
import scipy.ndimage
from support import DATA, array, distances

import RespMotionModelLib as rmm


@dataclass(eq=False)
class Subject:
    """A model, a target in its reference, and later slices. `cut(n, grid)` gives moment n's voxels on any grid."""

    model: rmm.MotionModel
    target: np.ndarray
    grid: rmm.Grid
    times: np.ndarray
    truth: np.ndarray
    cut: object

    @property
    def axes(self):
        """Sideways and towards the head (or the back) in the plane, and through it."""
        axes = self.grid.with_last_axis(self.grid.plane_axis).axes.T
        sideways, upwards = sorted(axes[:2], key=lambda axis: abs(axis @ (0, 0.5, 1)))
        return sideways, upwards, axes[2]

    @property
    def is_solid(self):
        return rmm.Grid.of(self.model.reference).plane_axis is None


def resampled(voxels, grid, points):
    indices = np.moveaxis(grid.indices_at(points)[..., ::-1], -1, 0)
    return scipy.ndimage.map_coordinates(voxels.astype(np.float32), indices, order=1, mode="nearest")


def phantom_subject(phantom, model, rest, plane, times):
    target = phantom.lesion(rest)

    def cut(n, grid):
        return array(phantom.image(times[n], grid=grid, contrast="navigator"))

    return Subject(
        model, target, phantom.plane(plane, through=target), times, np.array([*map(phantom.lesion, times)]), cut
    )


def cine_subject(series, pixel, learned, tested):
    """`pixel` is the index of a vessel in the first frame."""
    frames = series.select([*learned, *tested]).loaded()
    model, direct = rmm.build_model(rmm.register(frames[: len(learned)], 0)), rmm.register(frames, 0)
    target, voxels = series.grid.points_at(pixel), [array(frame) for frame in frames[len(learned) :]]
    truth = np.array([each.move_points(target) for each in direct[len(learned) :]])
    return Subject(model, target, series.grid, series.times[tested], truth, Cutter(voxels, series.grid))


@dataclass
class Cutter:
    """Cuts slices out of stored frames. Beyond them it sees nothing, and across a thick slice it averages."""

    frames: list
    grid: rmm.Grid
    noise: float = 0.0

    def __call__(self, n, grid):
        normal = grid.index_to_point[:3, grid.plane_axis] * (self.grid.plane_axis is None)
        layers = [resampled(self.frames[n], self.grid, grid.points() + share * normal) for share in (-0.33, 0, 0.33)]
        voxels = np.where(self.grid.contains(grid.points()), np.mean(layers, axis=0), self.frames[n].min())
        return voxels + self.noise * voxels.std() * np.random.default_rng(n).standard_normal(grid.shape)


def real_volume_subject(pair, target, plane, count=30):
    """Real anatomy, breathing along the field between two real frames. The model learns from noisy volumes of that."""
    breath, reference, grid = rmm.register(pair, 0)[1], pair[0], pair.grid
    random, times = np.random.default_rng(1), 0.35 * np.arange(count)

    def moved(depth):
        return rmm.Deformation(depth * breath.field, breath.grid)

    noise = 0.08 * array(reference).std()
    volumes = [array(moved(depth).to_frame(reference)) for depth in (0, 0.15, 0.4, 0.6, 0.85, 1.05)]
    noisy = [grid.image((each + noise * random.standard_normal(grid.shape)).astype(np.float32)) for each in volumes]
    model, states = rmm.build_model(rmm.register(noisy, 0)), [*map(moved, np.sin(np.pi * times / 4) ** 4)]
    axis = grid.axis_across(plane)
    cut = Cutter([array(state.to_frame(reference)) for state in states], grid, 0.1)
    truth = np.array([state.move_points(target) for state in states])
    return Subject(model, np.array(target), grid.slice_at(axis, grid.indices_at(target)[axis], 8), times, truth, cut)


def real_cines(tested=range(150, 240, 3)):
    vessels = {"regular": (77, 93, 0), "deep-breaths": (68, 78, 0)}
    return {
        f"liver cine, {name}": cine_subject(
            rmm.read_series(DATA / f"liver-cine-{name}.nii.gz"), pixel, range(0, 120, 3), tested
        )
        for name, pixel in vessels.items()
    }


def calm(subject):
    return [subject.cut(n, subject.grid) for n in range(len(subject.times))], subject.truth


def shifted(subject, shift, course="sudden"):
    """The whole patient moves: "always", after a fifth of the slices until the last fifth ("sudden"), or "slowly"."""
    place = np.linspace(0, 1, len(subject.times))
    shares = {"always": 1 + 0 * place, "sudden": 1.0 * ((place > 0.2) & (place < 0.8)), "slowly": place}[course]
    shifts = np.outer(shares, shift)
    grids = (replace(subject.grid, origin=tuple(subject.grid.origin - each)) for each in shifts)
    return [subject.cut(n, grid) for n, grid in enumerate(grids)], subject.truth + shifts


def target_alone(subject, shift, start=0):
    """From slice `start` on, all within 12 mm of the target lies elsewhere. That fades out by 30 mm."""
    slices, points = calm(subject)[0], subject.grid.points()
    truth = subject.truth + np.outer(np.arange(len(slices)) >= start, shift)
    for n in range(start, len(slices)):
        share = np.clip((30 - distances(points, truth[n])) / 18, 0, 1)
        slices[n] = resampled(slices[n], subject.grid, points - share[..., None] * shift)
    return slices, truth


def mirrored(subject):
    """These slices, like those of another person, have no true position."""
    axis = 2 - subject.grid.axis_along(subject.axes[0])
    return [np.flip(each, axis) for each in calm(subject)[0]], None


def frozen(subject):
    slices, truth = calm(subject)
    return slices[:5] + [slices[4]] * (len(slices) - 5), truth


def another_person(subject, other):
    def upright(each):
        """The order and the directions of an array's axes that give [through, up, sideways]."""
        order = [2 - each.grid.axis_along(axis) for axis in each.axes[::-1]]
        return order, tuple(slice(None, None, int(np.sign(axis.sum()))) for axis in each.axes[::-1])

    (theirs, their_signs), (ours, our_signs) = upright(other), upright(subject)
    shape, pictures = np.take(subject.grid.shape, ours), calm(other)[0]
    turned = (np.transpose(pictures[n % len(pictures)], theirs)[their_signs] for n in range(len(subject.times)))
    fitted = (scipy.ndimage.zoom(each.astype(np.float32), shape / each.shape, order=1) for each in turned)
    return [np.transpose(each[our_signs], np.argsort(ours)) for each in fitted], None


def all_of(subject, other):
    """Each kind of disturbance, with its runs."""
    sideways, upwards, through = subject.axes
    courses = ("always", "sudden", "slowly")
    in_plane = (
        7 * upwards,
        -15 * upwards,
        14 * sideways,
        30 * upwards,
        -40 * upwards,
        25 * (sideways - upwards),
        70 * upwards,
    )
    yield "calm", [calm(subject)]
    yield "shift in the plane", [shifted(subject, shift, courses[n % 3]) for n, shift in enumerate(in_plane)]
    if subject.is_solid:
        sizes = (5, -9, 20, -13, 15, -24, -20, 45, 40)
        yield (
            "shift through the plane",
            [shifted(subject, size * through, courses[n % 3]) for n, size in enumerate(sizes)],
        )
    alone = (-4 * upwards, 6 * sideways, -8 * upwards, 10 * upwards, 7 * (upwards - sideways))
    yield "target alone", [target_alone(subject, shift, 6 * (n % 2)) for n, shift in enumerate(alone)]
    yield "mirrored", [mirrored(subject)]
    yield "frozen", [frozen(subject)]
    yield "another person", [another_person(subject, other)]


def tracked(subject, run, *, with_target):
    """Each slice's error in mm, whether it was applicable, and its uncertainty."""
    (slices, truth), tracker = run, subject.model.tracker(target=subject.target if with_target else None)
    estimates = [
        tracker.update(subject.grid.image(each), time) for each, time in zip(slices, subject.times, strict=True)
    ]
    found = np.array([estimate.move_points(subject.target) for estimate in estimates])
    errors = np.full(len(found), np.inf) if truth is None else distances(found, truth)
    return errors, np.array([each.applicable for each in estimates]), np.array([each.uncertainty for each in estimates])
