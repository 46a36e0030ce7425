"""The weighted sums of 4x4x4 blocks, which are most of the work of cubic interpolation. For use inside kernels.

numba vectorises only loops over numbers that lie side by side, and here those are just the four of a block's row, or
the same corner of a few neighbouring blocks. So these two functions are written with LLVM's vectors, which compile for
every processor. Each gives, for the block whose first corner is flat[corner] and with steps of 1, `row` and `plane`,

    result[n] = sum over i, j, k of weights[0, i, n] weights[1, j, n] weights[2, k, n] block[k, j, i].
"""

import functools
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from llvmlite import ir  # type: ignore[import-untyped]
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

RUN = 8
"""The blocks that `sum_run` takes at once."""

_LANE = ir.IntType(32)


class _Emitter:
    """Writes the instructions for one call, whose arguments are (flat, corner, row, plane, weights, result, n)."""

    def __init__(self, context: Any, builder: Any, signature: Any, arguments: Sequence[Any]) -> None:
        flat, corner, self._row, self._plane, weights, result, self._n = arguments
        flat, self._weights, result = (
            context.make_array(signature.args[place])(context, builder, array)
            for place, array in ((0, flat), (4, weights), (5, result))
        )
        self._builder, self._corner = builder, builder.gep(flat.data, [corner])
        self._result = builder.gep(result.data, [self._n])

    def one_block(self) -> None:
        """A vector holds a row of the block."""
        along_i, along_j, along_k = (list(map(self._builder.load, self._weights_along(axis))) for axis in range(3))
        along_j, along_k = ([self._vector([weight] * 4) for weight in axis] for axis in (along_j, along_k))
        rows = self._over_rows(lambda row: self._load(row, 4), along_j, along_k)
        lanes = [self._builder.extract_element(rows, _LANE(lane)) for lane in range(4)]
        self._builder.store(self._mix(lanes, along_i), self._result)

    def run_of_blocks(self) -> None:
        """A vector holds the same place in each block."""
        along_i, *across = ([self._load(at, RUN) for at in self._weights_along(axis)] for axis in range(3))

        def of_row(row: Any) -> Any:
            return self._mix((self._load(at, RUN) for at in self._four_from(row, self._n.type(1))), along_i)

        sums = self._over_rows(of_row, *across)
        self._builder.store(sums, self._builder.bitcast(self._result, sums.type.as_pointer()), align=4)

    def _over_rows(self, of_row: Callable[[Any], Any], along_j: Sequence[Any], along_k: Sequence[Any]) -> Any:
        planes = self._four_from(self._corner, self._plane)
        return self._mix((self._mix(map(of_row, self._four_from(at, self._row)), along_j) for at in planes), along_k)

    def _weights_along(self, axis: int) -> list[Any]:
        builder, step = self._builder, cgutils.unpack_tuple(self._builder, self._weights.shape)[2]
        first = builder.add(builder.mul(step, step.type(4 * axis)), self._n)
        return self._four_from(builder.gep(self._weights.data, [first]), step)

    def _four_from(self, address: Any, step: Any) -> list[Any]:
        return [self._builder.gep(address, [self._builder.mul(step, step.type(n))]) for n in range(4)]

    def _load(self, address: Any, count: int) -> Any:
        vector = ir.VectorType(ir.FloatType(), count)
        return self._builder.load(self._builder.bitcast(address, vector.as_pointer()), align=4)

    def _vector(self, numbers: Sequence[Any]) -> Any:
        vector = ir.VectorType(ir.FloatType(), len(numbers))(None)
        for lane, number in enumerate(numbers):
            vector = self._builder.insert_element(vector, number, _LANE(lane))
        return vector

    def _mix(self, values: Iterable[Any], weights: Sequence[Any]) -> Any:
        plus, times = (functools.partial(each, flags=["contract"]) for each in (self._builder.fadd, self._builder.fmul))
        return functools.reduce(plus, map(times, values, weights))


def _for_kernels(emit: Callable[[_Emitter], None]) -> Any:
    def typed(_context: Any, flat: Any, corner: Any, row: Any, plane: Any, weights: Any, result: Any, n: Any) -> Any:  # noqa: ARG001
        line, whole = types.float32[::1], types.int64
        signature = types.void(line, whole, whole, whole, types.float32[:, :, ::1], line, whole)
        return signature, lambda *call: emit(_Emitter(*call))

    return intrinsic(typed)


sum_block = _for_kernels(_Emitter.one_block)
"""Set result[n]."""

sum_run = _for_kernels(_Emitter.run_of_blocks)
"""Set `RUN` results from n on, for blocks that are each one step along i from the last."""
