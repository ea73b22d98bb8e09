"""The register tile, which does all the multiplying.

    out[rows[r].second + column] += sum over t of
        left[rows[r].first + terms[t].first] * right[terms[t].second + column]

`left` is always the band of the image. A correlation's rows are pixels and its terms are taps;
a weight gradient swaps the two tables. Rank, stride and dilation exist only in those tables.
A product may go to several outputs, with either sign: that is the inverse transform of paired axes.
"""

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

    @property
    def short_rows(self) -> int:
        """A second height, so that few rows are wasted at the end."""
        return self.rows * 2 // 3


class SumsType(types.Type):
    """A tile's accumulators. The shape is in the type, so the intrinsics below unroll over it."""

    def __init__(self, dtype: types.Type, rows: int, columns: int, lanes: int, vectors: int) -> None:
        self.dtype, self.rows, self.columns, self.lanes, self.vectors = dtype, rows, columns, lanes, Vectors(vectors)
        super().__init__(f"Sums({dtype}, {rows}, {columns}, {lanes}, {vectors})")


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

    def column(self, side: Vectors, pointer: Any, column: int, pitch: Any) -> Any:
        """Columns are adjacent, unless lanes run along pixels: then each is a plane, `pitch` apart."""
        if side not in self.vectors:
            return self.at(pointer, column)
        if Vectors.LEFT in self.vectors:
            return self.at(pointer, self.builder.mul(pitch, WORD(column)))
        return self.at(pointer, column * self.lanes)


@intrinsic(prefer_literal=True)
def _zeros(typer: Any, like: Any, rows: Any, columns: Any, lanes: Any, vectors: Any) -> Any:
    sums = SumsType(like.dtype, *(constant.literal_value for constant in (rows, columns, lanes, vectors)))

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return ir.Constant(context.get_value_type(sums), None)

    return sums(like, rows, columns, lanes, vectors), emit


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
def _add_term(typer: Any, sums: Any, starts: Any, offset: Any, right: Any, pitch: Any) -> Any:
    """`sums[row][column] + starts[row][offset] * right[column]`, for the whole tile."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        totals, starts, offset, right, pitch = arguments
        emitter = _TileEmitter(context, builder, sums)
        lefts: dict[int, Any] = {}
        rights: dict[int, Any] = {}
        places = [(row, column) for row in range(sums.rows) for column in range(sums.columns)]
        if sums.rows < sums.columns:  # the shorter side stays in registers while the longer streams by
            places.sort(key=lambda place: place[1])
        for row, column in places:
            if column not in rights:
                rights[column] = emitter.read(Vectors.RIGHT, emitter.column(Vectors.RIGHT, right, column, pitch))
            if row not in lefts:
                lefts[row] = emitter.read(Vectors.LEFT, emitter.at(builder.extract_value(starts, row), offset))
            total = emitter.multiply_add(lefts[row], rights[column], builder.extract_value(totals, (row, column)))
            totals = builder.insert_value(totals, total, (row, column))
        return totals

    return sums(sums, starts, types.int64, right, types.int64), emit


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


@inlined
def _run(sums: Any, operands: _Operands, row: int, first: int, depth: int) -> None:
    product, left, right, out, bias = operands
    rows, count, terms, pitch = (
        product.rows + 2 * row,
        product.row_count - row,
        product.terms + 2 * first,
        product.pitch,
    )
    starts = _row_starts(sums, left, rows, count)
    for term in range(depth):
        sums = _add_term(sums, starts, terms[2 * term], right + terms[2 * term + 1], pitch)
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
    tall, short, (_, columns, lanes, vectors, _) = tile.rows, tile.short_rows, tile

    def multiply(product: Product, left: Floats, right: Floats, out: Floats, bias: Floats, streams: Integers) -> None:
        """The module's formula. `bias` is one row, laid out like a row of `right`."""
        operands = _Operands(product, left, right + product.right_at, out, bias)
        first = 0
        while first < product.term_count:
            row, depth = 0, min(product.depth, product.term_count - first)
            while row < product.row_count:
                fetch_ahead(streams)
                remaining = product.row_count - row
                if remaining <= short or tall < remaining <= 2 * short:
                    _run(_zeros(left, short, columns, lanes, vectors), operands, row, first, depth)
                    row += short
                else:
                    _run(_zeros(left, tall, columns, lanes, vectors), operands, row, first, depth)
                    row += tall
            first += depth

    return multiply
