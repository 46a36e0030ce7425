"""Short series of good frames, of the phantom and of real patients, with end-exhale first."""

from common import SEED
from support import DATA, SMALL

import RespMotionModelLib as rmm


def good_series():
    """Yields each with its name."""
    for pattern, inhale in (("normal", 2), ("deep", 3)):
        phantom = rmm.Phantom(SMALL, breathing=rmm.Breathing(pattern, seed=SEED), seed=SEED)
        yield f"phantom, {pattern}, MRI", list(phantom.series([0, inhale]))
        yield f"phantom, {pattern}, CT", list(phantom.series([0, inhale], contrast="ct"))
        yield f"phantom, {pattern}, coronal slice", list(phantom.series([0, inhale], grid=phantom.plane("coronal")))
    if not DATA.is_dir():
        return
    yield "CT pair", list(rmm.read_series(DATA / "thorax-ct-pair"))
    for subject in (19, 26):
        yield f"liver {subject}", list(rmm.read_series(DATA / "liver-mri" / f"subject{subject}"))
    for name in ("liver-cine-regular", "liver-cine-deep-breaths", "lung-two-planes"):
        frames = list(rmm.read_series(DATA / f"{name}.nii.gz")[::17])
        exhale = frames.pop(rmm.register(frames).reference_index)
        yield name, [exhale, *frames]


def deepest(motion):
    """The index of the frame that has moved most."""
    return int((motion.fields**2).sum(axis=(1, 2, 3, 4)).argmax())
