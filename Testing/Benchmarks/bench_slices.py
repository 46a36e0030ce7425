"""A model straight from unsorted slices: on the phantom, and on real anatomy under a known field and a real trace."""

import tempfile
from pathlib import Path

import numpy as np
import unsorted
from common import SEED, command, timed
from support import DATA, array, liver_case

import RespMotionModelLib as rmm
from RespMotionModelLib.phantom.acquisitions import STACK, multi_slice_cine


def patient(pattern, seed):
    return rmm.Phantom(breathing=rmm.Breathing(pattern, duration=500, seed=seed), seed=seed)


def described(scan, surrogate=None):
    model, seconds = timed(rmm.fit_model, scan.slices, surrogate)
    errors = scan.scatter(model)
    return model, f"{scan.uncorrected:.2f} to {errors.mean():.2f} mm, last point {errors[-1]:.2f} mm, {seconds:.1f} s"


def on_the_phantom():
    for pattern, seed in (("normal", SEED), ("normal", SEED + 1), ("irregular", SEED)):
        phantom = patient(pattern, seed)
        yield (
            f"26 positions x 12, {pattern}, seed {seed}",
            described(unsorted.phantom_scan(phantom, unsorted.sweeps()))[1],
        )
        scan = unsorted.phantom_scan(phantom, unsorted.crossing(seed=seed))
        model, figures = described(scan, unsorted.noisy_surrogates(phantom, scan.slices.times))
        across = [unsorted.thickness_across(model, phantom, scan.slices.times, axis) for axis in (0, 2)]
        yield (
            f"260 crossing slices, {pattern}, seed {seed}",
            f"{figures}; as sharp as slices of {across[0]} and {across[1]} mm",
        )


def one_position_at_a_time():
    """Against the noise-free mean breath. Each method may put its phase 0 up to 0.08 of a breath later."""
    phantom = patient("irregular", SEED)
    slices = multi_slice_cine(phantom).loaded()
    mean = rmm.Phantom(breathing=unsorted.MeanBreath(phantom.breathing, slices.times), seed=SEED, noise=0)
    x, y, z = np.moveaxis(STACK.points(), -1, 0)
    around = (np.abs(x) < 126) & (np.abs(y) < 66) & (z > -65) & (z < 15)

    def values(series):
        return np.array([array(frame)[around] for frame in series], float)

    truths = [values(mean.series(late + np.arange(10) / 10, grid=STACK)) for late in (0.02, 0.04, 0.06, 0.08)]
    phases, sorting = timed(rmm.sort_slices, slices)
    synthetic, remodelling = timed(lambda: rmm.synthesize(rmm.remodel(rmm.register(phases))))
    fitted, fitting = timed(lambda: rmm.model_phases(rmm.fit_model(slices), times=slices.times, grid=STACK).loaded())
    before, *after = (
        min(np.sqrt(np.mean((values(each) - truth) ** 2)) for truth in truths) for each in (phases, synthetic, fitted)
    )
    for name, error, seconds in zip(
        ("sorting and remodelling", "the fit"), after, (sorting + remodelling, fitting), strict=True
    ):
        yield (
            f"30 axial positions in turn, by {name}",
            f"{1 - error / before:.0%} of {before:.0f} removed, {seconds:.0f} s",
        )


def on_real_anatomy():
    trace = rmm.read_trace(DATA / "traces" / "rpm.vxp")
    pairs = {"CT": rmm.read_series(DATA / "thorax-ct-pair"), "liver": liver_case(26)[0].select([0, 2])}
    for name, pair in pairs.items():
        planes = unsorted.sweeps_through(pair.grid, "sagittal", 12)
        planes = [each for each in planes if name == "liver" or -125 < each.origin[0] < -10]  # the lung that has air
        depths = unsorted.real_depths(trace, len(planes))
        scan = unsorted.real_scan(pair.loaded(), depths, planes)
        yield f"Real {name}, {len(planes) // 12} positions x 12", described(scan)[1]
        yield "The same, with the trace as a surrogate", described(scan, depths)[1]


def ten_times():
    with tempfile.TemporaryDirectory() as name:
        for count in (12, 120):
            folder = Path(name) / str(count)
            for number, image in enumerate(
                unsorted.phantom_scan(patient("normal", SEED), unsorted.sweeps(count)).slices
            ):
                rmm.write_image(image, folder / f"{number}.nii")
            seconds, peak = command("build", folder, "--frame-time", 0.3, "-o", folder.with_suffix(".npz"))
            yield f"`respmotion build` on {26 * count} slices", f"{seconds:.1f} s, {peak:.2f} GB"


def measure(*parts):
    for part in (on_the_phantom, one_position_at_a_time, ten_times, *[on_real_anatomy] * DATA.is_dir()):
        yield from part() if part.__name__ in parts or not parts else ()
