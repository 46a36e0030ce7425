"""Turning a 2-D float32 array on its side, for use inside kernels."""

from collections.abc import Sequence
from typing import Any

from llvmlite import ir  # type: ignore[import-untyped]
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from ..grid import Array
from .jit import inlined

_FOUR, _LANES = ir.VectorType(ir.FloatType(), 4), ir.VectorType(ir.IntType(32), 4)


@inlined
def transpose(source: Array, result: Array) -> None:
    """In squares of four, two at a time, so that each line of the cache is fetched seldom. The last ones overlap."""
    height, width = source.shape
    if min(height, width) < 4:
        for row in range(height):
            for column in range(width):
                result[column, row] = source[row, column]
        return
    for row in range(0, height, 8):
        upper, lower = min(row, height - 4), min(row + 4, height - 4)
        for column in range(0, width, 4):
            _transpose_square(source, result, upper, min(column, width - 4))
            _transpose_square(source, result, lower, min(column, width - 4))


def _emit(context: Any, builder: Any, signature: Any, arguments: Sequence[Any]) -> None:
    """Interleaving rows 0 with 2 and 1 with 3, twice over, turns a 4x4 square. numba would move each number alone."""
    source, result, row, column = arguments

    def rows_of(array: Any, first: Any, along: Any) -> list[Any]:
        array = context.make_array(signature.args[0])(context, builder, array)
        width = cgutils.unpack_tuple(builder, array.shape)[1]
        starts = (builder.add(builder.mul(builder.add(first, first.type(n)), width), along) for n in range(4))
        return [builder.bitcast(builder.gep(array.data, [start]), _FOUR.as_pointer()) for start in starts]

    rows, halves = [builder.load(at, align=4) for at in rows_of(source, row, column)], ([0, 4, 1, 5], [2, 6, 3, 7])
    for _ in range(2):
        rows = [builder.shuffle_vector(rows[n], rows[n + 2], _LANES(half)) for n in range(2) for half in halves]
    for values, at in zip(rows, rows_of(result, column, row), strict=True):
        builder.store(values, at, align=4)


def _typed(_context: Any, source: Any, result: Any, row: Any, column: Any) -> Any:  # noqa: ARG001
    return types.void(types.float32[:, ::1], types.float32[:, ::1], types.int64, types.int64), _emit


_transpose_square: Any = intrinsic(_typed)
