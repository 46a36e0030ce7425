"""The four experiments of King et al. (2012), on the phantom at the paper's size; the first also on real cine."""

import numpy as np
from common import paper_case, paper_phantom, timed
from real_breathing import VESSELS, cine_with_vessel, navigator_agreement
from support import DATA, array

import RespMotionModelLib as rmm
from RespMotionModelLib.phantom.pet import pet_frames


def techniques(case):
    landmarks = [case.phantom.move_points(case.points, case.rest, time) for time in case.times]
    validation, seconds = timed(rmm.validate, case.motion, landmarks=landmarks)
    means = validation.means()
    for name, row in means.items():
        p = " ".join(
            f"{validation.p_value('pca-image', name, key):.1g}"
            for key in ("surface_rms_mm", "dice", "landmark_error_mm")
        )
        figures = ", ".join(f"{key} {row[key]:.4f}" for key in ("surface_rms_mm", "dice", "ncc", "landmark_error_mm"))
        yield f"1. {name}", f"{figures}; p = {p}"
    for key in ("surface_rms_mm", "surface_mean_mm"):
        yield f"1. Fall in {key}", f"{1 - means['pca-image'][key] / means['uncorrected'][key]:.0%}"
    yield "1. All four techniques", f"{seconds:.0f} s"
    yield (
        "1. Image-driven PCA alone, all measures",
        f"{timed(rmm.validate, case.motion, techniques=['pca-image'], landmarks=landmarks)[1]:.0f} s",
    )
    yield (
        "1. Dice of the automatic lung mask with the truth",
        f"{rmm.dice(rmm.segment_lungs(case.motion.reference), case.phantom.mask('lungs', case.rest)):.3f}",
    )


def real_cine():
    for name in VESSELS:
        cine, vessel = cine_with_vessel(name)
        stretches = [(start, length) for length in (100, 150, 300) for start in range(0, len(cine) - length + 1, 10)]
        r, below = np.transpose([navigator_agreement(cine, vessel, *each) for each in [*stretches, (0, len(cine))]])
        yield (
            f"1. {name}: 1-D navigator on {len(r)} stretches",
            f"r at least {r.min():.3f}; end-exhale at most {below.max():.2f} mm from the vessel's",
        )
        means = rmm.validate(rmm.register(cine[:150]), positions=0).means()
        yield (
            f"1. {name}: mm from the registration",
            ", ".join(f"{technique} {row['field_error_mm']:.2f}" for technique, row in means.items()),
        )


def real_lungs():
    """Each frame's automatic mask beside the first frame's, carried by registration."""
    names = ["lung-two-planes.nii.gz", "liver-cine-regular.nii.gz", "liver-cine-deep-breaths.nii.gz"]
    for name in (*names, "liver-cine-dicom", "liver-mri/subject19", "liver-mri/subject26"):
        series = rmm.read_series(DATA / name)
        series = series[:60:7] if len(series) > 3 else series
        first, *masks = map(rmm.segment_lungs, series)
        pairs = [(d.to_frame(first), mask) for d, mask in zip(rmm.register(series, 0)[1:], masks, strict=True)]
        dice, distance = np.mean([(rmm.dice(*pair), rmm.surface_distance(*pair).mean) for pair in pairs], axis=0)
        yield f"1. {name}: repeatability of the lung mask", f"Dice {dice:.2f}, {distance:.1f} mm"


def planes(case, model, unseen):
    times = np.arange(0.5, 60, 2.3)
    frames = unseen.series(times).loaded()
    for name, step in (("coronal", 1), ("sagittal", 4), ("axial", 4)):
        chosen = {criterion: model.best_plane(name, criterion=criterion) for criterion in ("information", "motion")}
        plane, errors = chosen["information"], {}
        for index in {
            *np.flatnonzero(plane.scores > 0.4 * plane.scores.max())[::step],
            *(each.index for each in chosen.values()),
        }:
            tracker = model.tracker()
            errors[index] = np.mean(
                [
                    case.errors(tracker.update(plane.cut(frame, index)), time, unseen)
                    for frame, time in zip(frames, times, strict=True)
                ]
            )
        best = min(errors.values())
        yield (
            f"2. {name}: best of {len(errors)} positions",
            f"{best:.2f} mm; "
            + ", ".join(f"{key} +{errors[each.index] / best - 1:.0%}" for key, each in chosen.items()),
        )


def alarms(case):
    normal = paper_phantom(["normal"])
    trained = type(case)(normal, 0.9 * np.arange(35))
    model, changing = rmm.build_model(trained.motion), paper_phantom(duration=180, breaths=78)
    times = np.arange(0, 180, 0.125)
    slices = changing.series(
        times, grid=changing.plane(through=model.best_plane().grid.centre), contrast="navigator"
    ).loaded()
    for rule in ("uncertainty", "paper"):
        for rate in (1, 2, 4, 8):
            estimates = model.tracker(rule=rule).track(slices[:: 8 // rate])
            flagged = np.array([not estimate.applicable for estimate in estimates])
            wrong = np.array([trained.errors(estimate, estimate.time, changing).mean() > 3 for estimate in estimates])
            false = flagged[times[:: 8 // rate] < 60].mean()
            yield (
                f"3. Rule '{rule}' at {rate} Hz",
                f"{false:.1%} false alarms; {flagged[wrong].mean():.0%} of {wrong.sum()} wrong frames flagged",
            )


def pet(case, model):
    deep, starts = paper_phantom(["deep"], breaths=79), 0.5 * np.arange(70)
    slices = deep.series(
        np.arange(0, 35.2, 0.125), grid=deep.plane(through=model.best_plane().grid.centre), contrast="navigator"
    )
    frames = pet_frames(deep, starts, 0.5, counts=5e5).loaded()
    matched = rmm.match_pet(frames, model, rmm.track_table(model.tracker().track(slices)))
    peak = array(pet_frames(case.phantom, [case.rest], 0, counts=None)[0]).max()
    blurred = np.mean([array(frame) for frame in frames], axis=0).max()
    yield "4. Lesion's peak, of motion-free: uncorrected", f"{blurred / peak:.0%}"
    yield "4. Corrected, all frames", f"{array(rmm.correct_pet(frames, matched.deformations)).max() / peak:.0%}"
    yield (
        f"4. Corrected, the {matched.applicable.sum()} frames without alarm",
        f"{array(matched.corrected()).max() / peak:.0%}",
    )


def measure():
    case = paper_case()
    model = rmm.build_model(case.motion)
    yield from pet(case, model)
    yield from alarms(case)
    yield from planes(case, model, paper_phantom(duration=60, breaths=77))
    yield from techniques(case)
    if DATA.is_dir():
        yield from real_cine()
        yield from real_lungs()
