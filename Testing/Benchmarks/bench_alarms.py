"""The tracker under each kind of disturbance, and how well its uncertainty foretells its error."""

from collections import defaultdict

import disturbances as disturb
import numpy as np
from common import OUTPUT, SEED
from support import DATA, Case, liver_case

import RespMotionModelLib as rmm
from RespMotionModelLib.reports.pictures import as_png, new_figure


def subjects():
    case = Case(
        rmm.Phantom(breathing=rmm.Breathing(("normal", "fast", "normal"), duration=26, seed=SEED), seed=SEED),
        0.9 * np.arange(30),
    )
    model, times = rmm.build_model(case.motion), 28 + 0.4 * np.arange(25)
    groups = {
        "Phantom": [
            disturb.phantom_subject(case.phantom, model, case.rest, plane, times)
            for plane in ("coronal", "sagittal", "axial")
        ]
    }
    if DATA.is_dir():
        groups["Real cine"] = list(disturb.real_cines(range(380, 470, 3)).values())
        series, marks = liver_case(26)
        target = marks[0][np.argmax(np.linalg.norm(marks[2] - marks[0], axis=1))]
        groups["Real liver, known field"] = [
            disturb.real_volume_subject(series.select([0, 2]).loaded(), target, "sagittal", 25)
        ]
    return groups


def measure():
    groups, results = subjects(), defaultdict(list)
    everyone = [subject for group in groups.values() for subject in group]
    for name, group in groups.items():
        for subject in group:
            for kind, runs in disturb.all_of(subject, everyone[(everyone.index(subject) + 3) % len(everyone)]):
                for with_target in (True,) if kind == "target alone" else (False, True):
                    results[name, kind, with_target] += [
                        disturb.tracked(subject, run, with_target=with_target) for run in runs
                    ]
    joined = {key: [*map(np.concatenate, zip(*runs, strict=True))] for key, runs in results.items()}
    for (name, kind, with_target), (errors, applicable, _) in joined.items():
        wrong, followed = np.mean(applicable & (errors > 3)), np.mean(applicable & (errors <= 3))
        yield (
            f"{name}, {kind}{', with the target' * with_target}",
            f"wrong {wrong:.1%}, followed {followed:.1%}, flagged {1 - applicable.mean():.1%}",
        )

    figure = new_figure(9, 4)
    for axes, with_target in zip(figure.subplots(1, 2, sharey=True), (True, False), strict=True):
        errors, applicable, expected = np.hstack([each for key, each in joined.items() if key[2] == with_target])
        title, kept = "With the target" if with_target else "Without a target", applicable == 1
        covered = [np.mean(errors[kept] <= times * expected[kept]) for times in (1, 2)]
        yield f"{title}: applicable errors within 1 and 2 times the uncertainty", "{:.1%} and {:.1%}".format(*covered)
        axes.loglog(expected, np.clip(errors, 0.05, 60), ".", markersize=2, alpha=0.4)
        axes.plot([0.2, 20], [0.2, 20], "k", [2.5, 2.5], [0.05, 60], "r", [0.2, 20], [3, 3], "r", linewidth=0.7)
        axes.set(title=title, xlabel="Uncertainty (mm)", ylabel="The target's error (mm)" * with_target)
    OUTPUT.mkdir(parents=True, exist_ok=True)
    (OUTPUT / "uncertainty.png").write_bytes(as_png(figure))
