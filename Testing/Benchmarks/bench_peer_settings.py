"""The search behind `peers.BEST`: on each kind of data, try one change after another, and keep those that help."""

import numpy as np
from common import paper_phantom
from pairs import ct_pairs, liver_pairs, phantom_pairs, score
from peers import PEERS

_LEAST_GAIN = 0.99

CHANGES = {
    "demons": [
        {"levels": ((24, 60), (12, 100), (6, 100), (3, 25))},
        {"sigma": 1.0},
        {"sigma": 0.7},
        {"sigma": 2.2},
        {"update_sigma": 1.5},
        {"levels": ((12, 200), (6, 200), (3, 100))},
        {"levels": ((12, 60), (6, 60), (2, 40))},
    ],
    "greedy": [
        {"smoothing": 0.7},
        {"smoothing": 3},
        {"gradient": 3},
        {"gradient": 10},
        {"metric": "NCC 4x4x4"},
        {"metric": "NCC 1x1x1"},
        {"step": 0.5},
        {"iterations": "200x100x50x0"},
        {"iterations": "100x100x50x20"},
    ],
    "NiftyReg": [
        {"elasticity": 0},
        {"bending": 0.0001},
        {"bending": 0.01},
        {"metric": "--lncc -2"},
        {"grid": 6},
        {"levels": "-ln 5 -lp 4"},
        {"levels": "-ln 3 -lp 3"},
    ],
    "elastix": [
        {"rigid": False},
        {"metric": "NormalizedCorrelation"},
        {"grid": 10},
        {"grid": 24},
        {"iterations": 1000, "samples": 4096},
    ],
}


def measure(*kinds):
    phantom, times = paper_phantom(["normal"], duration=7), np.arange(0, 7, 0.05)
    data = {
        "liver": liver_pairs(),
        "ct": ct_pairs(),
        "phantom": phantom_pairs(phantom, [times[np.argmax(phantom.breathing.depth(times))]]),
    }
    for name, changes in CHANGES.items():
        for kind in kinds or data:
            best, least = {}, np.inf
            for change in [{}, *changes]:
                error, seconds = score(PEERS[name], data[kind], **best | change)
                yield f"{name}, {kind}: {change or 'as usual'}", f"{error:.2f} mm, {seconds:.1f} s"
                if error < _LEAST_GAIN * least:
                    best, least = best | change, error
            yield f"{name}, {kind}: BEST", f"{least:.2f} mm with {best}"
