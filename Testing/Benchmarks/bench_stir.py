"""PET lesions after projection and OSEM by STIR, with attenuation, as King et al. (2012) judged them.

`STIR_PYTHON` names a Python that has STIR: `micromamba create -p DIR -c conda-forge stir` makes one, DIR/bin/python.
"""

import os
import subprocess
import tempfile
from pathlib import Path

import numpy as np
import scipy
from common import SEED
from support import array, centred_grid

import RespMotionModelLib as rmm
from RespMotionModelLib.model.techniques import TECHNIQUES
from RespMotionModelLib.phantom.anatomy import CONTRASTS, LESION, LESION_CENTRE

GRID = centred_grid((91, 91, 39), (4, 4, 2.5), centre=(0, 0, -32))
LESIONS = {10: (-96.0, -36.0, -2.0), 20: LESION_CENTRE}
"""Each diameter's centre at rest: in the lung, and in the liver."""

EVENTS = 3e7  # in each whole scan
DETECTOR_FWHM = FILTER_FWHM = 4.0  # mm
VOLUME_TIME, FRAME_TIME, FRAMES, GATES = 0.9, 0.6, 16, 6


def patient(patterns, duration, breaths):
    return rmm.Phantom(breathing=rmm.Breathing(patterns, duration=duration, seed=breaths), seed=SEED)


def blurred(voxels, fwhm):
    return scipy.ndimage.gaussian_filter(voxels, fwhm / 2.355 / np.array(GRID.spacing[::-1]), mode="nearest")


def truth(phantom, times):
    """The mean activity and attenuation over some moments, with both lesions painted in."""
    fine, images = GRID.resized(np.multiply(GRID.size, (3, 3, 2))), []
    for time in times:
        share = np.zeros(fine.shape, np.float32)
        for diameter, centre in LESIONS.items():
            middle = np.round(fine.indices_at(phantom.move_points(centre, 0, time))).astype(int)
            low, high = np.maximum(middle - 14, 0), np.minimum(middle + 15, fine.size)
            at_rest = phantom.move_points(fine.cropped(low, high).points(), time, 0)
            inside = np.linalg.norm(at_rest - centre, axis=-1) < diameter / 2
            share[tuple(map(slice, low[::-1], high[::-1]))] += inside
        share = share.reshape(GRID.size[2], 2, GRID.size[1], 3, GRID.size[0], 3).mean(axis=(1, 3, 5))
        images.append(
            [
                (1 - share) * array(phantom.image(time, grid=GRID, contrast=name)) + share * CONTRASTS[name][LESION]
                for name in ("pet", "attenuation")
            ]
        )
    activity, attenuation = np.mean(images, axis=0)
    return blurred(activity, DETECTOR_FWHM), attenuation


def reconstructed(frames, wanted):
    """Scan each (activity, attenuation) for an equal time. Make an image for each (frame numbers, assumed map)."""
    with tempfile.TemporaryDirectory() as folder:
        job, result = Path(folder, "job.npz"), Path(folder, "result.npy")
        taken = [np.isin(np.arange(len(frames)), numbers) for numbers, _ in wanted]
        maps = [assumed for _, assumed in wanted]
        np.savez(job, frames=frames, taken=taken, assumed=maps, spacing=GRID.spacing, events=EVENTS)
        worker = [os.environ["STIR_PYTHON"], "-I", Path(__file__).with_name("stir_scanner.py"), job, result]
        done = subprocess.run(worker, capture_output=True, text=True, check=False)
        assert done.returncode == 0, done.stderr
        return [GRID.image(blurred(voxels, FILTER_FWHM)) for voxels in np.load(result)]


def lesion_figures(image, centre):
    """The highest voxel near a point, and the head-foot FWHM and the centroid of what is above half of it, in mm."""
    voxels = array(image)
    offsets = GRID.points() - centre
    near = (np.linalg.norm(offsets[..., :2], axis=-1) < 18) & (np.abs(offsets[..., 2]) < 35)
    k, j, i = top = np.unravel_index(np.argmax(voxels * near), GRID.shape)
    parts = scipy.ndimage.label(near & (voxels > voxels[top] / 2))[0]
    centroid = np.average(GRID.points()[parts == parts[top]], axis=0, weights=voxels[parts == parts[top]])
    profile = voxels[:, j, i].astype(float)
    from_zero = profile[[k]], np.array([0]), np.array([len(profile) - 1])
    width = scipy.signal.peak_widths(profile, [k], 0.5, from_zero)[0][0]
    return voxels[top], width * GRID.spacing[2], np.linalg.norm(centroid - centre)


def rows(images, still, phantom, rest):
    for diameter, centre in LESIONS.items():
        place = phantom.move_points(centre, 0, rest)
        for name, image in images.items():
            peak, width, error = lesion_figures(image, place)
            share = peak / lesion_figures(still, place)[0]
            yield f"{diameter} mm, {name}", f"peak {share:.0%} of still; FWHM {width:.1f} mm; {error:.1f} mm off"


def by_frames():
    """A model of normal and deep breaths corrects later ones. The surrogate is the true depth, as a perfect belt."""
    learned, times = patient(["normal", "deep"], 32, SEED), VOLUME_TIME * np.arange(36)
    motion = rmm.register(learned.series(times).loaded())
    rest, later = times[motion.reference_index], patient(["normal", "deep"], 8, SEED + 1)
    middles = FRAME_TIME * (np.arange(FRAMES) + 0.5)
    frames = [truth(later, middle + FRAME_TIME * np.array([-1, 0, 1]) / 3) for middle in middles]
    at_rest = truth(learned, [rest])
    plane, found = learned.plane(through=rmm.build_model(motion).best_plane().grid.centre), {}
    for name in TECHNIQUES:
        technique = rmm.build_technique(motion, name, surrogate=learned.breathing.depth(times))
        found[name] = [
            technique.estimate(
                later.image(middle, grid=plane, contrast="navigator"),
                later.breathing.depth(middle - VOLUME_TIME * np.arange(3)[::-1]),
            )
            for middle in middles
        ]
    exhaled = np.argsort(later.breathing.depth(middles))[: FRAMES // 4]
    wanted = [(range(FRAMES), at_rest[1]), (exhaled, at_rest[1])]
    for deformations in found.values():
        wanted += [
            ([n], array(each)) for n, each in enumerate(rmm.move_attenuation(GRID.image(at_rest[1]), deformations))
        ]
    uncorrected, gated, *each_frame = reconstructed(frames, wanted)
    (still,) = reconstructed([at_rest], [([0], at_rest[1])])
    images = {"still": still, "uncorrected": uncorrected, "gated (the most exhaled quarter)": gated}
    for n, (name, deformations) in enumerate(found.items()):
        images[name] = rmm.correct_pet(each_frame[n * FRAMES :][:FRAMES], deformations)
    yield from rows(images, still, learned, rest)


def by_gates():
    """Phase gates of eight normal breaths, corrected by a 4D-MRI of one other breath; then with the moved maps."""
    scanned = rmm.Phantom(breathing=rmm.Breathing("regular", scale=15 / 18), seed=SEED)  # as deep as a normal breath
    later = patient("normal", 60, SEED + 2)
    motion, at_rest = rmm.register(scanned.series(0.4 * np.arange(10)).loaded(), 0), truth(scanned, [0])
    clock = np.arange(0, 60, 0.01)
    phases = 0.5 + np.arange(8) + (np.arange(GATES)[:, None] + (np.arange(8) + 0.5) / 8) / GATES
    frames = [truth(later, np.interp(each, later.breathing.phase(clock), clock)) for each in phases]
    (still,) = reconstructed([at_rest], [([0], at_rest[1])])
    uncorrected, *gates = reconstructed(frames, [(each, at_rest[1]) for each in (range(GATES), *range(GATES))])
    first = rmm.correct_gated_pet(gates, motion, attenuation=GRID.image(at_rest[1]))
    second = rmm.correct_gated_pet(reconstructed(frames, list(enumerate(map(array, first.attenuation)))), motion)
    results = {"gates corrected, one map": first, "gates corrected, moved maps": second}
    for name, each in results.items():
        yield (
            name,
            f"{each.gating} from {each.start:.0f}%; r {each.correlation:.3f}; depth scale {each.depth_scale:.2f}",
        )
    images = {"gates uncorrected": uncorrected} | {name: each.image for name, each in results.items()}
    yield from rows(images, still, scanned, 0)


def measure(*parts):
    if not os.environ.get("STIR_PYTHON"):
        yield "Skipped", "set STIR_PYTHON to a Python with STIR, such as that of conda-forge's package stir"
        return
    for part in parts or ("frames", "gates"):
        yield from {"frames": by_frames, "gates": by_gates}[part]()
