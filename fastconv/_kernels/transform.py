"""The transforms of paired axes. A butterfly is a small matrix, compiled in, that is applied in registers."""

import ast
import functools
from collections.abc import Callable, Iterable
from typing import Any

from llvmlite import ir
from numba.core import types
from numba.extending import intrinsic

from .._machine.memory import Floats, Integers, invariant
from .._machine.vector import Emitter, broadcast, load, note_non_finite, scalar, sum_lanes
from .records import Step


def _signed_sum(builder: Any, terms: Iterable[tuple[float, Any]]) -> Any:
    (_, total), *rest = sorted(terms, key=lambda term: term[0] < 0)  # some term is always positive
    for sign, value in rest:
        total = builder.fadd(total, value) if sign > 0 else builder.fsub(total, value)
    return total


def _grid(emitter: Emitter, base: Any, table: Any, rows: int) -> Callable[[int, int], Any]:
    """Addresses by row and column, from a table of the rows' offsets and then the columns'."""

    def offset(index: int) -> Any:
        return invariant(emitter.builder.load(emitter.at(table, index)))

    return lambda row, column: emitter.at(emitter.at(base, offset(row)), offset(rows + column))


@intrinsic(prefer_literal=True)
def _apply(typer: Any, matrices: Any, width: Any, source: Any, sources: Any, target: Any, targets: Any) -> Any:
    """`targets = outer @ sources @ inner.T`, on vectors. Each source is scaled first, so no sum overflows early."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        outer, inner = ast.literal_eval(matrices.literal_value)
        emitter = Emitter(context, builder, source.dtype, width.literal_value)
        source_at = _grid(emitter, arguments[2], arguments[3], 1 + max(row for mix in outer for row, _ in mix))
        target_at = _grid(emitter, arguments[4], arguments[5], len(outer))

        @functools.cache
        def scaled(row: int, column: int, scale: float) -> Any:
            value = emitter.load(source_at(row, column))
            return value if scale == 1 else builder.fmul(value, ir.Constant(emitter.type, scale))

        @functools.cache
        def mixed(row: int, scale: float) -> list[Any]:
            return [
                _signed_sum(builder, [(factor, scaled(row, column, scale * abs(factor))) for column, factor in mix])
                for mix in inner
            ]

        for index, mix in enumerate(outer):
            rows = [(factor, mixed(row, abs(factor))) for row, factor in mix]
            for column in range(len(inner)):
                total = _signed_sum(builder, [(factor, values[column]) for factor, values in rows])
                emitter.store(target_at(index, column), total)

    return types.void(matrices, width, source, sources, target, targets), emit


def build_butterfly(width: int, matrices: str) -> Callable[..., None]:
    """`matrices` is the `repr` of the outer and the inner one, each a tuple of rows of (column, factor) pairs."""

    def butterfly(step: Step, scratch: Floats, block: Floats) -> None:
        source, target = block if step.from_block else scratch, block if step.to_block else scratch
        for run in range(step.run_count):
            start, end = source + step.runs[2 * run], target + step.runs[2 * run + 1]
            for at in range(0, step.length, width):
                _apply(matrices, width, start + at, step.sources, end + at, step.targets)

    return butterfly


def build_watch(width: int) -> Callable[..., None]:
    def watch(values: Floats, count: int, non_finite: Integers) -> None:
        """Paired axes turn an infinity into NaN, so the caller must hear of either."""
        noted = broadcast(scalar(values, 0), width)
        for at in range(0, count, width):
            noted = note_non_finite(noted, load(values + at, width))
        if sum_lanes(noted) != 0:
            non_finite[0] = 1

    return watch
