"""A model that a trace drives: on the phantom, on the phantom moved by real waveforms, and on real cine."""

import numpy as np
from belts import Recorded, belt, during, lesion_errors, true_motion
from common import SEED, timed
from real_breathing import VESSELS, cine_with_vessel
from support import DATA, SMALL

import RespMotionModelLib as rmm

LAG, OTHER = 0.3, {"gain": -30, "offset": 900}
FAULTS = {
    "drift of one breath's depth": lambda t, depth: depth + t / 8,
    "gap of 10 s": lambda t, depth: np.where(during(t, 40, 50), np.nan, depth),
    "saturation at 11 mm": lambda _, depth: np.minimum(depth, 11),
    "cough of 2 s": lambda t, depth: depth + during(t, 40, 42) * 6 * np.sin(15 * t),
    "gain falls to 0.3 for the last third": lambda t, depth: depth * np.where(t > 80, 0.3, 1),
    "gain falls to 0.6 for the last third": lambda t, depth: depth * np.where(t > 80, 0.6, 1),
    "belt slips by 10 mm": lambda t, depth: depth + 10 * (t > 70),
}


def summary(track, errors):
    good = track.applicable
    mean = f"{errors[good].mean():.1f} mm" if good.any() else "none"
    return (
        f"alarm {1 - good.mean():.0%}; error of the rest {mean}; over 5 mm unflagged {np.mean(good & (errors > 5)):.0%}"
    )


def on_the_phantom():
    phantom = rmm.Phantom(SMALL, seed=SEED)
    motion, first = rmm.register(phantom.series(np.arange(40.0)), 0), belt(phantom.breathing, 0, 45, lag=LAG)

    def run(patient, sensor, **options):
        trace = belt(patient.breathing, 100, 220, lag=LAG, **sensor)
        track = rmm.track(model, trace, target=phantom.lesion(0), **options)
        return summary(track, lesion_errors(track, patient))

    for technique in ("cycle-surrogate", "pca-surrogate"):
        model, seconds = timed(rmm.build_surrogate_model, motion, first, technique=technique)
        yield f"{technique}: same sensor", run(phantom, {})
        yield f"{technique}: other unit and sign", run(phantom, OTHER)
    yield "Building, after registration", f"{seconds:.2f} s"
    hour = belt(rmm.Breathing(duration=1800), 0, 3600)
    yield "Tracking an hour at 25 Hz", f"{timed(rmm.track, model, hour, target=phantom.lesion(0))[1]:.2f} s"
    for name, spoil in FAULTS.items():
        yield name, run(phantom, OTHER | {"spoil": spoil})
    for pattern in ("irregular", "fast", "deep"):
        yield pattern, run(rmm.Phantom(SMALL, breathing=rmm.Breathing(pattern, seed=SEED), seed=SEED), OTHER)
    for scale in (0.6, 1.5):
        patient = rmm.Phantom(SMALL, breathing=rmm.Breathing(scale=scale, seed=SEED), seed=SEED)
        slices = patient.series(110 + 0.7 * np.arange(6), grid=patient.plane(), contrast="navigator")
        yield f"{scale} times as deep: same sensor", run(patient, {})
        yield f"{scale} times as deep: other unit", run(patient, OTHER)
        yield f"{scale} times as deep: other unit, 6 slices", run(patient, OTHER, images=slices)


def on_real_waveforms():
    for name in ("marker-1.csv", "marker-2.csv", "marker-3.csv", "rpm.vxp"):
        phantom = rmm.Phantom(SMALL, breathing=(real := Recorded(name)))
        model = rmm.build_surrogate_model(true_motion(phantom, np.arange(1.0, 40)), belt(real, 0, 41, lag=LAG))
        runs = {"same sensor": ({}, {}), "patient's baseline": ({}, {"baseline": "patient"}), "other unit": (OTHER, {})}
        for label, (sensor, options) in runs.items():
            trace = belt(real, 40, real.times[-1], lag=LAG, **sensor)
            track = rmm.track(model, trace, target=phantom.lesion(1), **options)
            yield f"{name}: {label}", summary(track, lesion_errors(track, phantom))
        yield f"{name}: error of the gain", f"{-30 * track.notes['gain'] - 1:+.0%}"


def on_real_cine():
    for name, (column, row) in VESSELS.items():
        cine, vessel = cine_with_vessel(name)
        times, half, grid = cine.times, len(cine) // 2, cine.grid
        motion = rmm.register(cine[: half : round(1 / np.diff(times).mean())])
        model = rmm.build_surrogate_model(motion, rmm.Trace(times[:half] + LAG, vessel[:half]))
        rest = np.interp(motion.times[motion.reference_index], times, vessel)
        point = grid.points_at([column, row + rest / grid.spacing[1], 0])
        yield f"{name}: delay found, of {LAG} s", f"{model.surrogate.delay:.2f} s"
        for label, gain, offset in (("same sensor", 1, 0), ("other unit", *OTHER.values())):
            trace = rmm.Trace(times[half:] + LAG, gain * vessel[half:] + offset)
            track = rmm.track(model, trace, target=point, drawn_on=motion.reference_index)
            errors = np.abs((track.positions - point) @ grid.axes[:, 1] + rest - np.interp(track.times, times, vessel))
            yield f"{name}: {label}", summary(track, errors)
        yield f"{name}: error of the gain", f"{gain * track.notes['gain'] - 1:+.0%}"


def measure():
    yield from on_the_phantom()
    if DATA.is_dir():
        yield from on_real_waveforms()
        yield from on_real_cine()
