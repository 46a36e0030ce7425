"""The kernels' machine code on disk.

numba's own cache looks only at the file that defines a kernel, but the machine code also holds helpers and constants
from other files. So every entry here is named after the sources of all kernels. Each is one file with a checksum: a
damaged one is compiled again, and processes that compile at once cannot mix theirs up.
"""

import contextlib
import functools
import hashlib
import pickle
import time
import uuid
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numba
import numpy as np
from numba.core.caching import FunctionCache
from numba.core.serialize import dumps

from .misses import when_missing

_PACKAGE = Path(__file__).parents[2]

other_compilers: list[Callable[[], bool]] = []
"""Each says whether another process is still filling the cache. A missing entry is waited for while one is."""


def kernel_sources() -> dict[Path, bytes]:
    """The files of this folder, and each other file that compiles a function."""
    sources = {path: path.read_bytes() for path in sorted(_PACKAGE.rglob("*.py"))}
    return {path: text for path, text in sources.items() if path.parent.name == "kernels" or b".jit import" in text}


@functools.cache
def _release() -> str:
    return _digest(numba.__version__, np.__version__, *kernel_sources().values())


def _digest(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:16]


class _Entries:
    """Stands in for numba's `IndexDataCacheFile`. A key holds the signature and the processor."""

    def __init__(self, folder: Path, name: str) -> None:
        self._folder, self._name = folder, name

    def _path(self, key: object) -> Path:
        return self._folder / f"{self._name}.{_release()}.{_digest(key)}.nbc"

    def load(self, key: object) -> Any:
        while any(busy() for busy in other_compilers) and not self._path(key).exists():
            time.sleep(0.05)
        with contextlib.suppress(OSError, zlib.error):
            return pickle.loads(zlib.decompress(self._path(key).read_bytes()))
        for listener in when_missing:
            listener()
        return None

    def save(self, key: object, data: object) -> None:
        scratch = self._folder / f"{self._name}.{_release()}.{uuid.uuid4().hex[:8]}.tmp"
        with contextlib.suppress(OSError):  # a full disk only costs the next run its time
            scratch.write_bytes(zlib.compress(dumps(data), 0))
            scratch.replace(self._path(key))
            for path in self._folder.glob(f"{self._name}.*"):
                if _release() not in path.name:
                    path.unlink()


class KernelCache(FunctionCache):
    """It raises RuntimeError if neither the package's folder nor the user's cache is writable."""

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        name = f"{Path(function.__code__.co_filename).stem}.{function.__name__}"
        python = self._impl.filename_base.rpartition(".")[2]
        self._cache_file = _Entries(Path(self._cache_path), f"{name}.{python}")
