"""Registration where it is hardest: beside the sliding wall in a deep breath, and through metal streaks."""

import numpy as np
from common import SEED
from sliding import phantom_slide, real_slide, with_streaks
from support import DATA, distances

import RespMotionModelLib as rmm


def measure():
    phantoms = [rmm.Phantom(breathing=rmm.Breathing("deep", seed=seed), seed=seed) for seed in range(SEED, SEED + 4)]
    for contrast in ("mri", "ct"):
        walls, lesions = [], []
        for phantom in phantoms:
            slide = phantom_slide(phantom, contrast)
            move = rmm.register(slide.frames, 0)[1].move_points
            walls.append([*slide.errors(move), slide.errors(lambda points: points)[0]])
            lesions += list(distances(move(phantom.lung_lesions(0)), phantom.lung_lesions(3)))
        yield (
            f"Phantom, {contrast}: inside, outside; the slide",
            "{:.2f}, {:.2f}; {:.0f} mm".format(*np.mean(walls, axis=0)),
        )
        yield (
            f"Phantom, {contrast}: {len(lesions)} lung lesions",
            f"mean {np.mean(lesions):.2f}, worst {max(lesions):.2f} mm",
        )
    if DATA.is_dir():
        slide = real_slide()
        streaked = [with_streaks(frame, turn, slice(50, 56)) for frame, turn in zip(slide.frames, (0, 2), strict=True)]
        for name, frames in (("Real CT", slide.frames), ("Real CT with streaks", streaked)):
            yield (
                f"{name}: inside, outside",
                "{:.2f}, {:.2f} mm".format(*slide.errors(rmm.register(frames, 0)[1].move_points)),
            )
