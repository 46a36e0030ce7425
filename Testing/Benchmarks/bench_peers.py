"""Registration beside its peers on the same inputs, each with its usual and with its best settings.

It draws error against time in `build/benchmarks/peers.png`. `peers:liver`, `peers:ct` and `peers:phantom` run one part.
"""

import shutil
from itertools import groupby

import numpy as np
from common import OUTPUT, paper_phantom, timed
from matplotlib.figure import Figure
from pairs import ct_pairs, liver_pairs, phantom_pairs, score
from peers import BEST, PEERS
from support import DATA, distances

import RespMotionModelLib as rmm

TITLES = {"liver": "Real liver MRI", "ct": "Real lung CT", "phantom": "Phantom, 300x49x333"}


def typical_pairs():
    """The middle frame of each quarter of the paper's 105, ordered by depth. With the reference, a series of five."""
    phantom, times = paper_phantom(), 0.9 * np.arange(105)
    return phantom_pairs(phantom, times[np.argsort(phantom.breathing.depth(times))[13::26]])


def ours(pairs):
    """As `score`. The pairs that share a reference are one series, whose set-up counts towards their time."""
    errors, seconds = [], 0.0
    for _, group in groupby(pairs, lambda pair: id(pair.fixed)):
        shared = list(group)
        motion, taken = timed(rmm.register, [shared[0].fixed, *(pair.moving for pair in shared)], 0)
        errors += [distances(d.move_points(p.points), p.truth).mean() for d, p in zip(motion[1:], shared, strict=True)]
        seconds += taken
    return float(np.mean(errors)), seconds / len(pairs)


def draw(results, path):
    figure = Figure((13, 4.2), dpi=100, layout="constrained")
    for axes, (kind, rows) in zip(figure.subplots(1, len(results), squeeze=False)[0], results.items(), strict=True):
        for colour, (name, (usual, *best)) in enumerate(rows.items()):
            errors, seconds = np.transpose([usual, *best])
            axes.plot(seconds, errors, "o-", color=f"C{colour}", markerfacecolor="white", linewidth=1)
            axes.plot(seconds[-1], errors[-1], "o", color=f"C{colour}", label=name)

        axes.set(title=TITLES[kind], xlabel="Seconds a frame", ylabel="Mean error (mm)", xscale="log")
        axes.set(ylim=(0, 1.1 * axes.get_ylim()[1]), xlim=(axes.get_xlim()[0] / 2, 1.5 * axes.get_xlim()[1]))
        axes.xaxis.set_major_formatter("{x:g}")
    figure.legend(*figure.axes[0].get_legend_handles_labels(), frameon=False, loc="outside upper center", ncols=5)
    figure.supxlabel("Open: a peer's usual settings. Filled: its most accurate ones.", fontsize=9)
    path.parent.mkdir(parents=True, exist_ok=True)
    figure.savefig(path, metadata={"Software": None})


def measure(*kinds):
    if shutil.which("reg_f3d") is None:
        raise SystemExit("NiftyReg's reg_f3d is not on the PATH. docs/benchmarks.md says how to install it.")
    data = {"liver": liver_pairs(), "ct": ct_pairs()} if DATA.is_dir() else {}
    data["phantom"], results = typical_pairs(), {}
    tiny = [image[::4, ::2, ::4] for image in data["phantom"][-1][:2]]
    PEERS["elastix"](*tiny, rigid=False, iterations=1)  # so that its import is not timed
    for kind in kinds or data:
        pairs = data[kind]
        yield f"{TITLES[kind]}: unregistered", f"{np.mean([distances(p.points, p.truth).mean() for p in pairs]):.2f} mm"
        ours(pairs)  # so that compiling is not timed
        runs, rows = [ours(pairs)], {}
        for name, method in PEERS.items():
            rows[name] = [score(method, pairs), score(method, pairs, **BEST[kind][name])]
            runs.append(ours(pairs))  # between the peers, since a machine's speed drifts
        error, seconds = np.median(runs, axis=0)
        yield f"{TITLES[kind]}: ours", f"{error:.2f} mm, {seconds:.3f} s"
        for name, both in rows.items():
            for label, (their_error, theirs) in zip(("usual", "best"), both, strict=True):
                yield (
                    f"{TITLES[kind]}: {name}, {label}",
                    f"{their_error:.2f} mm, {theirs:.2f} s: {theirs / seconds:.1f}x ours",
                )
        results[kind] = {"RespMotionModel": [(error, seconds)], **rows}
    if not kinds:  # or a part would replace the manual's chart
        draw(results, OUTPUT / "peers.png")
