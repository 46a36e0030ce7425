"""Whether the hot loops vectorise: for each kernel, the loops of its x86 machine code that work on whole vectors."""

import importlib
import re

import numba
import numpy as np
from support import SMALL

import RespMotionModelLib as rmm

KERNELS = {
    "registration.matching": ("pack_corners", "warp_frame", "mean_terms", "mismatch"),
    "registration.smoothness": ("weighted_slopes", "regularisation_weights", "relax"),
    "core.kernels.filters": ("_filter",),
    "core.kernels.warping": ("_warp",),
    "core.kernels.inversion": ("_invert_runs",),
    "tracking.basis": ("_combine",),
    "tracking.tiles": ("predict_between", "centred_products", "tile_equations", "tile_motions", "normal_equations"),
}

# A label, straight code, and a jump back to that label.
_LOOP = re.compile(r"^(\.LBB\w+):\n((?:\t[^j].*\n)+)\tj\w+\t\1$", re.MULTILINE)
_ON_VECTORS = re.compile(r"\tv(?:f\w+|mul|add|sub|min|max)p[sd]\t.*%[yz]mm")


def measure():
    phantom = rmm.Phantom(SMALL)
    model = rmm.build_model(rmm.register(phantom.series(np.arange(3.0))))
    model.tracker().update(phantom.image(1, grid=phantom.plane()))
    for module, names in KERNELS.items():
        for name in names:
            cached = getattr(importlib.import_module(f"RespMotionModelLib.{module}"), name)
            fresh = numba.jit(**cached.targetoptions)(cached.py_func)  # code from the cache cannot be inspected
            fresh.compile(cached.signatures[0])
            loops = [body for _, body in _LOOP.findall(fresh.inspect_asm(cached.signatures[0]))]
            yield f"{module}.{name}", f"{sum(bool(_ON_VECTORS.search(body)) for body in loops)} vector loops"
