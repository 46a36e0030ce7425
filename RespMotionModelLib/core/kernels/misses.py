"""Hearing of a kernel that must be compiled, without importing numba."""

from collections.abc import Callable

when_missing: list[Callable[[], object]] = []
"""Each is called whenever the cache lacks a kernel, before that is compiled."""
