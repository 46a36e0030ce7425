import io

import numpy as np
from PIL import Image, ImageSequence

from RespMotionModelLib.reports.pictures import as_gif, as_overlay_gif


def test_an_overlays_animation_drops_the_noise_and_keeps_the_motion_and_a_slow_fade():
    random, (rows, columns) = np.random.default_rng(0), np.indices((100, 120))

    def disc(frame, row):
        background = 0.1 + 0.01 * frame + columns / 600 + random.normal(0, 0.012, rows.shape)
        return background + 0.3 * (np.hypot(rows - row, columns - 60) < 20)

    pairs = [(disc(frame, 30 + 2 * frame), disc(frame, 30)) for frame in range(20)]
    frames = np.array([np.stack([magenta, green, magenta], axis=-1) for magenta, green in pairs])
    small = as_overlay_gif(frames, 0.2)
    with Image.open(io.BytesIO(small)) as animation:
        shown = np.array([np.asarray(frame.convert("RGB")) for frame in ImageSequence.Iterator(animation)]) / 255
    assert np.abs(shown - frames).mean() < 0.025
    assert np.abs(shown - frames).max() < 0.12
    assert len(small) < len(as_gif(frames, 0.2)) / 4
