"""How every numba kernel is compiled."""

import contextlib
from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
import numpy as np

from .cache import KernelCache

F = TypeVar("F", bound=Callable[..., Any])

# Casts for use in kernels, where the results are plain machine numbers and not NumPy's scalar objects.
float32: Callable[[Any], Any] = np.float32
int32: Callable[[Any], Any] = np.int32
int64: Callable[[Any], Any] = np.int64
uint64: Callable[[Any], Any] = np.uint64

# Kernels release the GIL and run on our own threads (see threads.py). numba's `parallel=True` would abort the
# process if two threads entered it under the workqueue layer, which is all that macOS has.
_OPTIONS: dict[str, Any] = {"nogil": True, "fastmath": True, "error_model": "numpy", "no_cfunc_wrapper": True}


def kernel(function: F) -> F:
    """Compile a function that Python calls, on first use, and keep the machine code on disk."""
    compiled = numba.njit(**_OPTIONS)(function)
    with contextlib.suppress(RuntimeError):  # with nowhere to write, each process compiles for itself
        compiled._cache = KernelCache(function)
    return cast("F", compiled)


def inlined(function: F) -> F:
    """Compile a helper into the kernels that call it. It may neither allocate nor return an array.

    In return it skips reference counting, which would cost two atomic operations for each slice of an array. It is
    typed once for all constant arguments, where numba would compile it again for each: inlining still folds them.
    """
    compiled = numba.njit(forceinline=True, _nrt=False, no_cpython_wrapper=True, **_OPTIONS)(function)
    template = compiled.get_call_template
    compiled.get_call_template = lambda types, named: template([*map(numba.types.unliteral, types)], named)
    return cast("F", compiled)
