"""The register tile, which does all the multiplying.

    out[rows[r].second + column] += sum over t of
        left[rows[r].first + terms[t].first] * right[terms[t].second + column]

`left` is always the band of the image. A correlation's rows are pixels and its terms are taps;
a weight gradient swaps the two tables. Rank, stride and dilation exist only in those tables.
A product may go to several outputs, with either sign: that is the inverse transform of paired axes.
"""

import functools
import itertools
from collections.abc import Callable
from enum import IntFlag
from typing import Any, NamedTuple

from llvmlite import ir
from numba.core import cgutils, types
from numba.extending import intrinsic, models, register_model

from .._machine.compiler import inlined
from .._machine.memory import WORD, Floats, Integers
from .._machine.vector import Emitter
from .records import ADD, START, SUBTRACT, Product
from .streams import fetch_ahead


class Vectors(IntFlag):
    """Which sides of the product are vectors. A scalar operand is broadcast; a scalar `out` sums the lanes."""

    LEFT = 1
    RIGHT = 2
    OUT = 4


class Tile(NamedTuple):
    rows: int
    columns: int
    lanes: int
    vectors: int  # `Vectors`
    depth: int  # terms summed before they are added to `out`: bounds both rounding and the cache footprint
    slide: int = 1  # taps in one term. They lie one row of the tile apart, so rows share their loads

    @property
    def short_rows(self) -> int:
        """A second height, so that few rows are wasted at the end."""
        return self.rows * 2 // 3

    def tall_count(self, rows: int) -> int:
        """How many of `rows` to give to whole tiles of full height, so that short ones waste least on the rest."""
        counts = range(rows - rows % self.rows, -1, -self.rows)[:2]
        return min(counts, key=lambda count: (count - rows) % self.short_rows)


class SumsType(types.Type):
    """A tile's accumulators. The shape is in the type, so the intrinsics below unroll over it."""

    def __init__(self, dtype: types.Type, *shape: int) -> None:
        self.dtype, (self.rows, self.columns, self.lanes, vectors, self.slide) = dtype, shape
        self.vectors = Vectors(vectors)
        super().__init__(f"Sums({dtype}, {shape})")


@register_model(SumsType)
class _SumsModel(models.PrimitiveModel):
    def __init__(self, manager: Any, sums: SumsType) -> None:
        vector = ir.VectorType(manager.lookup(sums.dtype).get_value_type(), sums.lanes)
        super().__init__(manager, sums, ir.ArrayType(ir.ArrayType(vector, sums.columns), sums.rows))


class _TileEmitter(Emitter):
    def __init__(self, context: Any, builder: Any, sums: SumsType) -> None:
        super().__init__(context, builder, sums.dtype, sums.lanes)
        self.vectors = sums.vectors

    def read(self, side: Vectors, pointer: Any) -> Any:
        return self.load(pointer) if side in self.vectors else self.broadcast(self.builder.load(pointer))

    def step(self, pointer: Any, pitch: Any, count: int) -> Any:
        return self.at(pointer, self.builder.mul(pitch, WORD(count)))

    def column(self, side: Vectors, pointer: Any, column: int, pitch: Any) -> Any:
        """Columns are adjacent, unless lanes run along pixels: then each is a plane, `pitch` apart."""
        if side not in self.vectors:
            return self.at(pointer, column)
        if Vectors.LEFT in self.vectors:
            return self.step(pointer, pitch, column)
        return self.at(pointer, column * self.lanes)


@intrinsic(prefer_literal=True)
def _zeros(typer: Any, like: Any, rows: Any, columns: Any, lanes: Any, vectors: Any, slide: Any) -> Any:
    sums = SumsType(like.dtype, *(constant.literal_value for constant in (rows, columns, lanes, vectors, slide)))

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return ir.Constant(context.get_value_type(sums), None)

    return sums(like, rows, columns, lanes, vectors, slide), emit


@intrinsic
def _row_starts(typer: Any, sums: Any, left: Any, rows: Any, count: Any) -> Any:
    """A pointer per row of the tile. Rows beyond `count` repeat the first."""
    starts = types.UniTuple(left, sums.rows)

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        _, left, rows, count = arguments
        entries = [
            builder.select(builder.icmp_signed(">", count, WORD(row)), WORD(2 * row), WORD(0))
            for row in range(sums.rows)
        ]
        pointers = [builder.gep(left, [builder.load(builder.gep(rows, [entry]))]) for entry in entries]
        return context.make_tuple(builder, starts, pointers)

    return starts(sums, left, rows, types.int64), emit


@intrinsic
def _add_term(typer: Any, sums: Any, starts: Any, offset: Any, right: Any, pitches: Any) -> Any:
    """`sums[row][column] + starts[row][offset] * right[column]`, for the whole tile."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        totals, starts, offset, right, pitches = arguments
        emitter, (column_pitch, row_pitch, tap_pitch) = (
            _TileEmitter(context, builder, sums),
            cgutils.unpack_tuple(builder, pitches),
        )

        @functools.cache
        def left_value(row: int) -> Any:
            start = (
                emitter.step(builder.extract_value(starts, 0), row_pitch, row)
                if sums.slide > 1
                else builder.extract_value(starts, row)
            )
            return emitter.read(Vectors.LEFT, emitter.at(start, offset))

        @functools.cache
        def right_value(column: int, tap: int) -> Any:
            return emitter.read(
                Vectors.RIGHT, emitter.column(Vectors.RIGHT, emitter.step(right, tap_pitch, tap), column, column_pitch)
            )

        # The shorter side stays in registers while the longer streams by.
        places = itertools.product(range(sums.rows), range(sums.columns), range(sums.slide))
        by_right = sums.rows < sums.columns or sums.rows <= sums.slide
        for row, column, tap in sorted(places, key=lambda place: place[1:] if by_right else (place[0] + place[2],)):
            factor = right_value(column, tap)
            total = emitter.multiply_add(left_value(row + tap), factor, builder.extract_value(totals, (row, column)))
            if sums.slide > 1:  # left to itself, LLVM would load every row first, and spill
                total = emitter.pinned(total)
            totals = builder.insert_value(totals, total, (row, column))
        return totals

    return sums(sums, starts, types.int64, right, pitches), emit


def _writer(action: int) -> Any:
    @intrinsic
    def write(typer: Any, sums: Any, out: Any, rows: Any, count: Any, bias: Any, pitch: Any) -> Any:
        """Apply the first `count` rows to `out`."""

        def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
            totals, out, rows, count, bias, pitch = arguments
            emitter = _TileEmitter(context, builder, sums)
            combine = builder.fsub if action == SUBTRACT else builder.fadd
            for row in range(sums.rows):
                with cgutils.if_likely(builder, builder.icmp_signed(">", count, WORD(row))):
                    start = emitter.at(out, builder.load(emitter.at(rows, 2 * row + 1)))
                    for column in range(sums.columns):
                        total = builder.extract_value(totals, (row, column))
                        place = emitter.column(Vectors.OUT, start, column, pitch)
                        if Vectors.OUT not in sums.vectors:
                            total, base = emitter.sum_lanes(total), builder.load(place)
                        elif action == START:
                            base = emitter.read(Vectors.RIGHT, emitter.column(Vectors.RIGHT, bias, column, pitch))
                        else:
                            base = emitter.load(place)
                        emitter.store(place, combine(base, total))

        return types.void(sums, out, rows, types.int64, bias, types.int64), emit

    return write


_start, _add, _subtract = map(_writer, (START, ADD, SUBTRACT))


class _Operands(NamedTuple):
    product: Product
    left: Floats
    right: Floats
    out: Floats
    bias: Floats
    streams: Integers


@inlined
def _run(sums: Any, operands: _Operands, row: int, count: int, first: int, depth: int) -> None:
    product, left, right, out, bias, streams = operands
    fetch_ahead(streams)
    rows, terms, pitch = product.rows + 2 * row, product.terms + 2 * first, product.column_pitch
    starts, pitches = _row_starts(sums, left, rows, count), (pitch, product.row_pitch, product.tap_pitch)
    for term in range(depth):
        sums = _add_term(sums, starts, terms[2 * term], right + terms[2 * term + 1], pitches)
    for index in range(product.target_count):
        target, action = out + product.targets[2 * index], product.targets[2 * index + 1]
        if action == START and first == 0:
            _start(sums, target, rows, count, bias, pitch)
        elif action == SUBTRACT:
            _subtract(sums, target, rows, count, bias, pitch)
        else:
            _add(sums, target, rows, count, bias, pitch)


def build_multiply(*shape: int) -> Callable[..., None]:
    tile = Tile(*shape)
    tall, short, (_, columns, lanes, vectors, _, slide) = tile.rows, tile.short_rows, tile

    def multiply(product: Product, left: Floats, right: Floats, out: Floats, bias: Floats, streams: Integers) -> None:
        """The module's formula. `bias` is one row, laid out like a row of `right`."""
        operands = _Operands(product, left + product.left_at, right + product.right_at, out, bias, streams)
        first = 0
        while first == 0 or first < product.term_count:  # a product of no terms still writes the bias
            row, depth = 0, min(product.depth, product.term_count - first)
            while row < product.tall_count:
                _run(_zeros(left, tall, columns, lanes, vectors, slide), operands, row, tall, first, depth)
                row += tall
            while row < product.row_count:
                _run(
                    _zeros(left, short, columns, lanes, vectors, slide),
                    operands,
                    row,
                    product.row_count - row,
                    first,
                    depth,
                )
                row += short
            first += product.depth

    return multiply
