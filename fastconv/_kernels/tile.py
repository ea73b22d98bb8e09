"""The register tile, which does all the multiplying.

    out[rows[r].second + column] += sum over t of
        left[rows[r].first + terms[t].first] * right[terms[t].second + column]

`left` is always the band of the image. A correlation's rows are pixels and its terms are taps;
a weight gradient swaps the two tables. Rank, stride and dilation exist only in those tables.
Before it is stored, a product may gather earlier ones, with either sign: the inverse transform of paired axes.
"""

import ast
import functools
import itertools
from collections.abc import Callable
from enum import IntFlag
from typing import Any, NamedTuple

from llvmlite import ir
from numba.core import cgutils, types
from numba.extending import intrinsic, models, register_model

from .._machine import cpu
from .._machine.compiler import inlined
from .._machine.memory import WORD, Floats, Integers, invariant
from .._machine.vector import Emitter
from .records import Product
from .streams import fetch_ahead

NOTHING, BIAS, EARLIER = range(3)  # the base of a sum; the last is what `out` holds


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
    slide: int = 1  # taps in one term. They lie as far apart as the tile's rows do, so rows share their loads
    stride: int = 1  # of a sliding tile: its rows lie this many taps apart
    above: int = 0  # and it leaves out so many of its first and last cells, which are padding
    below: int = 0
    is_ragged: int = 0  # whether its last column steps back, to end where the filters do

    @property
    def cells(self) -> int:
        """That it reads for one term."""
        return (self.rows - 1) * self.stride + self.slide

    @property
    def may_repeat(self) -> bool:
        """Whether one call can run it again and again, a vector further on in all three operands."""
        return self.columns == 1 and self.vectors == Vectors.LEFT | Vectors.RIGHT | Vectors.OUT

    @property
    def is_narrow(self) -> bool:
        """Whether each broadcast meets only one vector of a tap."""
        broadcast = Vectors.LEFT if self.columns == 1 else Vectors.RIGHT
        return min(self.rows, self.columns) == 1 and not self.vectors & broadcast

    def for_taps(self, taps: int) -> Tile:
        """Sliding over no more than so many: the stride phases of a transposed axis may differ by one."""
        return self._replace(slide=min(self.slide, taps))

    @property
    def short_rows(self) -> int:
        """A second height, so that few rows are wasted at the end."""
        return max(1, self.rows * 2 // 3)


class SumsType(types.Type):
    """A tile's accumulators. The shape is in the type, so the intrinsics below unroll over it."""

    def __init__(self, dtype: types.Type, tile: Tile) -> None:
        self.dtype, self.tile = dtype, tile
        super().__init__(f"Sums({dtype}, {tuple(tile)})")


@register_model(SumsType)
class _SumsModel(models.PrimitiveModel):
    def __init__(self, manager: Any, sums: SumsType) -> None:
        vector = ir.VectorType(manager.lookup(sums.dtype).get_value_type(), sums.tile.lanes)
        super().__init__(manager, sums, ir.ArrayType(ir.ArrayType(vector, sums.tile.columns), sums.tile.rows))


class _TileEmitter(Emitter):
    def __init__(self, context: Any, builder: Any, sums: SumsType) -> None:
        super().__init__(context, builder, sums.dtype, sums.tile.lanes)
        self.tile, self.rows, self.vectors = sums.tile, sums.tile.rows, Vectors(sums.tile.vectors)
        self.places = list(itertools.product(range(self.rows), range(sums.tile.columns)))

    def read(self, side: Vectors, pointer: Any) -> Any:
        return self.load(pointer) if side in self.vectors else self.broadcast(self.builder.load(pointer))

    def step(self, pointer: Any, pitch: Any, count: int) -> Any:
        return self.at(pointer, self.builder.mul(pitch, WORD(count)))

    def column(self, start: Any, column: int, pitch: Any) -> Any:
        """Columns lie `pitch` apart, unless they are adjacent vectors. If the last steps back, `pitch` is its place."""
        if Vectors.RIGHT | Vectors.OUT not in self.vectors:
            return self.step(start, pitch, column)
        return self.at(start, pitch if self.tile.is_ragged and column == self.tile.columns - 1 else column * self.lanes)

    def outputs(self, out: Any, rows: Any, pitch: Any) -> Callable[[int, int], Any]:
        """Addresses by row and column."""
        offsets = [invariant(self.builder.load(self.at(rows, 2 * row + 1))) for row in range(self.rows)]
        starts = [self.at(out, offset) for offset in offsets]
        return lambda row, column: self.column(starts[row], column, pitch)

    def updated(self, totals: Any, update: Callable[[Any, int, int], Any]) -> Any:
        """`update(total, row, column)` for each of `places`."""
        for place in self.places:
            totals = self.builder.insert_value(totals, update(self.builder.extract_value(totals, place), *place), place)
        return totals


@intrinsic(prefer_literal=True)
def _zeros(typer: Any, like: Any, shape: Any) -> Any:
    """`shape` is the `repr` of a tile's fields, since only a string or a number can be a literal."""
    sums = SumsType(like.dtype, Tile(*ast.literal_eval(shape.literal_value)))

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return ir.Constant(context.get_value_type(sums), None)

    return sums(like, shape), emit


@intrinsic
def _row_starts(typer: Any, sums: Any, left: Any, rows: Any) -> Any:
    starts = types.UniTuple(left, sums.tile.rows)

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        _, left, rows = arguments
        offsets = [builder.load(builder.gep(rows, [WORD(2 * row)])) for row in range(sums.tile.rows)]
        return context.make_tuple(builder, starts, [builder.gep(left, [offset]) for offset in offsets])

    return starts(sums, left, rows), emit


@intrinsic(prefer_literal=True)
def _add_term(typer: Any, sums: Any, starts: Any, right: Any, term: Any, pitches: Any, is_single: Any) -> Any:
    """`sums[row][column] + starts[row][term.first] * right[term.second + column]`, for the whole tile."""
    rows, columns, _, _, slide, stride, above, below, _ = sums.tile
    taps = int(slide > 1) if is_single.literal_value else slide  # only a sliding tile has single taps left over

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        totals, starts, right, term, pitches, _ = arguments
        emitter, starts = _TileEmitter(context, builder, sums), cgutils.unpack_tuple(builder, starts)
        column_pitch, row_pitch, phase_pitch, tap_pitch = cgutils.unpack_tuple(builder, pitches)
        left_offset, right_offset = (builder.load(emitter.at(term, side)) for side in range(2))

        @functools.cache
        def cell_at(row: int) -> Any:
            """A sliding tile steps from cell to cell: it has too many to keep the address of each."""
            if slide == 1 or row == 0:
                return emitter.at(starts[row], left_offset)
            back, pitch = (stride, row_pitch) if row >= stride else (1, phase_pitch)
            return emitter.at(emitter.opaque(cell_at(row - back)), pitch)

        @functools.cache
        def left_value(row: int) -> Any:
            return emitter.read(Vectors.LEFT, cell_at(row))

        @functools.cache
        def right_value(column: int, tap: int) -> Any:
            start = emitter.column(emitter.step(right, tap_pitch, tap), column, column_pitch)
            return emitter.read(Vectors.RIGHT, emitter.at(start, right_offset))

        # The shorter side stays in registers while the longer streams by.
        places = [
            (row, column, tap)
            for row, column, tap in itertools.product(range(rows), range(columns), range(taps))
            if above <= row * stride + tap < sums.tile.cells - below
        ]
        by_right = rows < columns or rows * stride <= taps
        for row, column, tap in sorted(
            places, key=lambda place: place[1:] if by_right else (place[0] * stride + place[2],)
        ):
            factors = left_value(row * stride + tap), right_value(column, tap)
            total = emitter.multiply_add(*factors, builder.extract_value(totals, (row, column)))
            if taps > 1:  # left to itself, LLVM would load every row first, and spill
                total = emitter.pinned(total)
            elif sums.tile.is_narrow and cpu.current().fused:  # or sum into each broadcast's register, and spill
                total = emitter.pinned(total, *factors)
            totals = builder.insert_value(totals, total, (row, column))
        return totals

    return sums(sums, starts, right, term, pitches, is_single), emit


@intrinsic
def _as_outputs(typer: Any, sums: Any) -> Any:
    """Where `out` is scalar, each vector shrinks to the sum of its lanes, and a row's sums make one vector."""
    tile, shrinks = sums.tile, not sums.tile.vectors & Vectors.OUT
    outputs = SumsType(sums.dtype, tile._replace(columns=1, lanes=tile.columns) if shrinks else tile)

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        if not shrinks:
            return arguments[0]
        emitter, totals = _TileEmitter(context, builder, sums), ir.Constant(context.get_value_type(outputs), None)
        for row in range(tile.rows):
            columns = [builder.extract_value(*arguments, (row, column)) for column in range(tile.columns)]
            totals = builder.insert_value(totals, emitter.lane_sums(columns), (row, 0))
        return totals

    return outputs(sums), emit


@intrinsic
def _plus(typer: Any, sums: Any, out: Any, rows: Any, pitch: Any, sign: Any) -> Any:
    """`sums + sign * out`. With a branch for each sign, LLVM would load all of `out` ahead of both, and spill."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        emitter = _TileEmitter(context, builder, sums)
        output = emitter.outputs(*arguments[1:4])
        sign = emitter.broadcast(builder.sitofp(arguments[4], emitter.element))

        def add(total: Any, row: int, column: int) -> Any:
            return emitter.multiply_add(sign, emitter.load(output(row, column)), total)

        return emitter.updated(arguments[0], add)

    return sums(sums, out, rows, types.int64, types.int64), emit


@intrinsic
def _plus_bias(typer: Any, sums: Any, bias: Any, pitch: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        emitter = _TileEmitter(context, builder, sums)
        pitch = arguments[2] if Vectors.RIGHT in emitter.vectors else WORD(1)
        row = [emitter.read(Vectors.RIGHT, emitter.column(arguments[1], at, pitch)) for at in range(sums.tile.columns)]
        return emitter.updated(arguments[0], lambda total, _, column: builder.fadd(row[column], total))

    return sums(sums, bias, types.int64), emit


@intrinsic
def _with_one_nan(typer: Any, sums: Any) -> Any:
    """Which of two NaNs survives depends on an order of operands that LLVM chooses anew in each row of a tile."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        emitter = _TileEmitter(context, builder, sums)
        return emitter.updated(arguments[0], lambda total, *_: emitter.one_nan(total))

    return sums(sums), emit


@intrinsic
def _store(typer: Any, sums: Any, out: Any, rows: Any, pitch: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        emitter = _TileEmitter(context, builder, sums)
        output = emitter.outputs(*arguments[1:])
        for place in emitter.places:
            emitter.store(output(*place), builder.extract_value(arguments[0], place))

    return types.void(sums, out, rows, types.int64), emit


class _Operands(NamedTuple):
    product: Product
    left: Floats
    right: Floats
    out: Floats
    base: int
    bias: Floats
    streams: Integers


@inlined
def _run(sums: Any, operands: _Operands, row: int, lane: int) -> None:
    """Every load of an output comes before every store, so the last row may be repeated to fill a tile."""
    product, left, right, out, base, bias, streams = operands
    fetch_ahead(streams)
    rows = product.rows + 2 * row
    starts = _row_starts(sums, left + lane, rows)
    right, out, bias = right + lane, out + lane, bias + lane
    pitches = product.right_pitch, product.row_pitch, product.phase_pitch, product.tap_pitch
    for term in range(product.term_count):
        sums = _add_term(sums, starts, right, product.terms + 2 * term, pitches, False)
    for term in range(product.term_count, product.term_count + product.single_count):
        sums = _add_term(sums, starts, right, product.terms + 2 * term, pitches, True)
    totals, target, pitch = _as_outputs(sums), out + product.out_at, product.out_pitch
    for index in range(product.addend_count):
        totals = _plus(totals, out + product.addends[2 * index], rows, pitch, product.addends[2 * index + 1])
    if product.takes_base and base == EARLIER:
        totals = _plus(totals, target, rows, pitch, 1)
    elif product.takes_base and base == BIAS:
        totals = _plus_bias(totals, bias, pitch)
    if product.settles_nans:
        totals = _with_one_nan(totals)
    _store(totals, target, rows, pitch)


def build_multiply(*shape: int) -> Callable[..., None]:
    tile = Tile(*shape)
    tall, short, lanes, may_repeat = tile.rows, tile.short_rows, tile.lanes, tile.may_repeat
    ends_short = tile.slide == 1  # a sliding tile takes whole columns, and need not be compiled twice
    tall_shape, short_shape = (repr((rows, *shape[1:])) for rows in (tall, short))

    def multiply(
        product: Product,
        left: Floats,
        right: Floats,
        out: Floats,
        base: int,
        bias: Floats,
        streams: Integers,
        groups: int,
    ) -> None:
        """The module's formula. `bias` has a value for each lane of each column.

        A tile along groups is repeated until it has covered so many, and the last steps back to fit.
        """
        operands = _Operands(product, left + product.left_at, right + product.right_at, out, base, bias, streams)
        row, width = 0, groups if may_repeat else lanes
        while row < product.tall_count:
            for lane in range(0, width, lanes):
                _run(_zeros(left, tall_shape), operands, row, min(lane, width - lanes))
            row += tall
        while ends_short and row < product.row_count:
            for lane in range(0, width, lanes):
                _run(_zeros(left, short_shape), operands, row, min(lane, width - lanes))
            row += short

    return multiply
