"""Copies located cells between an array and a block of scratch, in either direction.

There is a kernel for each way in which the two layouts can meet. All take
`(window, cell list, array, block, planes, lanes)`. A cell's lanes are adjacent in scratch, and its planes are not.
"""

from collections.abc import Callable
from typing import Any

from numba.core import cgutils, types
from numba.extending import intrinsic

from .._machine.compiler import inlined
from .._machine.memory import WORD, Floats, Integers
from .._machine.vector import Emitter
from .locate import COUNT, HEADER, ORIGIN
from .records import Window


@inlined
def _copy_scalars(source: Floats, source_step: int, target: Floats, target_step: int, count: int) -> None:
    while count > 0:
        target[0] = source[0]
        source, target, count = source + source_step, target + target_step, count - 1


@inlined
def _move_scalars(inward: bool, array: Floats, stride: int, block: Floats, count: int) -> None:
    if inward:
        _copy_scalars(array, stride, block, 1, count)
    else:
        _copy_scalars(block, 1, array, stride, count)


def _read(emitter: Emitter, source: Any, step: int) -> Any:
    """With a step of 2, the two loads overlap by one, so that nothing beyond the last element is read."""
    if step == 1:
        return emitter.load(source)
    low, high, count = emitter.load(source), emitter.load(emitter.at(source, emitter.lanes - 1)), emitter.lanes
    return emitter.shuffle(low, high, [*range(0, count, 2), *range(count + 1, 2 * count, 2)])


@intrinsic(prefer_literal=True)
def _copy_vectors(typer: Any, width: Any, source: Any, step: Any, target: Any, count: Any) -> Any:
    """In the widest vectors, up to `width`, that fit. The last overlaps the one before, and so needs no mask."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        _, start, _, end, count = arguments

        def copy(lanes: int, at: Any) -> None:
            emitter, stride = Emitter(context, builder, source.dtype, lanes), step.literal_value
            emitter.store(emitter.at(end, at), _read(emitter, emitter.at(start, builder.mul(at, WORD(stride))), stride))

        done = builder.append_basic_block()
        for lanes in (width.literal_value >> shift for shift in range(width.literal_value.bit_length())):
            last = builder.sub(count, WORD(lanes))
            with builder.if_then(builder.icmp_signed(">=", last, WORD(0))):
                if lanes == width.literal_value:
                    with cgutils.for_range_slice(builder, WORD(0), last, WORD(lanes)) as (at, _):
                        copy(lanes, at)
                else:
                    copy(lanes, WORD(0))
                copy(lanes, last)
                builder.branch(done)
        builder.branch(done)
        builder.position_at_end(done)

    return types.void(width, source, step, target, types.int64), emit


def build_move_runs(inward: bool, planar: bool, width: int) -> Callable[..., None]:
    """Scratch is contiguous along the runs of a planar window, and else along a cell's lanes."""

    def move_runs(window: Window, header: Integers, array: Floats, block: Floats, planes: int, lanes: int) -> None:
        last = window.spans[window.rank - 1]
        stride = last.stride * last.step if planar else window.lane_stride
        for plane in range(planes):
            origin, base = array + (header[ORIGIN] + plane * window.channel_stride), block + plane * window.plane_pitch
            for index in range(header[COUNT]):
                cell = header + (HEADER + 3 * index)
                outside, inside, length = origin + cell[0], base + cell[1], cell[2] if planar else lanes
                if stride == 1:
                    _copy_vectors(width, outside if inward else inside, 1, inside if inward else outside, length)
                elif stride == 2 and inward and planar:
                    _copy_vectors(width, outside, 2, inside, length)
                else:
                    _move_scalars(inward, outside, stride, inside, length)

    return move_runs


def _transposed(emitter: Emitter, rows: list[Any]) -> list[Any]:
    """Transpose each square that the rows make: across 128-bit parts, then within them, which is cheap."""
    side, width, rows = len(rows), emitter.lanes, list(rows)
    quad, half = min(side, 128 // emitter.bits), side // 2
    while half >= quad:
        low = [width + lane - half if lane & half else lane for lane in range(width)]
        for row in (row for row in range(side) if not row & half):
            pair = rows[row], rows[row + half]
            rows[row], rows[row + half] = (emitter.shuffle(*pair, [lane + up for lane in low]) for up in (0, half))
        half //= 2
    lower = [
        start + lane + operand for start in range(0, width, quad) for lane in range(quad // 2) for operand in (0, width)
    ]
    for _ in range(quad.bit_length() - 1):
        rows = [
            emitter.shuffle(rows[start + row], rows[start + row + quad // 2], [lane + half for lane in lower])
            for start in range(0, side, quad)
            for row in range(quad // 2)
            for half in (0, quad // 2)
        ]
    return rows


def _lane_starts(emitter: Emitter, origin: Any, stride: Any, lanes: Any) -> list[Any]:
    """Lanes beyond `lanes` fall on the last real one, so stores go in reverse order."""
    builder = emitter.builder
    last = builder.sub(lanes, WORD(1))
    clamped = [
        builder.select(builder.icmp_signed("<", last, lane), last, lane) for lane in map(WORD, range(emitter.lanes))
    ]
    return [emitter.at(origin, builder.mul(lane, stride)) for lane in clamped]


@intrinsic(prefer_literal=True)
def _move_patch(
    typer: Any, inward: Any, width: Any, side: Any, array: Any, stride: Any, lanes: Any, block: Any, places: Any
) -> Any:
    """Transpose `side` adjacent elements by `width` lanes: one square, or several side by side.

    The elements' `places` in the block are those of a list of cells, or the multiples of a pitch.
    """
    count = side.literal_value

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        wide, narrow = (Emitter(context, builder, array.dtype, size.literal_value) for size in (width, side))
        outside, (base, where) = _lane_starts(wide, *arguments[3:6]), arguments[6:]

        def inside(index: int) -> Any:
            """Read only as it is needed: all at once, the places would spill."""
            if isinstance(places, types.Integer):
                return wide.at(base, builder.mul(where, WORD(index)))
            return wide.at(base, builder.load(wide.at(where, 3 * index + 1)))

        if inward.literal_value:
            rows = [wide.joined(list(map(narrow.load, outside[index::count]))) for index in range(count)]
            for index, row in enumerate(_transposed(wide, rows)):
                wide.store(inside(index), row)
            return
        rows = _transposed(wide, [wide.load(inside(index)) for index in range(count)])
        for lane in reversed(range(wide.lanes)):
            row, start = rows[lane % count], lane - lane % count
            narrow.store(outside[lane], wide.shuffle(row, row, range(start, start + count)))

    return types.void(inward, width, side, array, types.int64, types.int64, block, places), emit


@intrinsic(prefer_literal=True)
def _move_cell(typer: Any, inward: Any, width: Any, array: Any, stride: Any, lanes: Any, block: Any) -> Any:
    """One element by `width` lanes."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        emitter = Emitter(context, builder, array.dtype, width.literal_value)
        for lane, outside in reversed(list(enumerate(_lane_starts(emitter, *arguments[2:5])))):
            inside = emitter.at(arguments[5], lane)
            source, target = (outside, inside) if inward.literal_value else (inside, outside)
            builder.store(builder.load(source), target)

    return types.void(inward, width, array, types.int64, types.int64, block), emit


@inlined
def _advance(run: int, moved: int, side: int) -> int:
    """From one patch to the next. If too many cells would be left to go one by one, the last two overlap."""
    return run - side if moved + side // 4 < run < moved + side else moved


def build_move_transposed(inward: bool, width: int, side: int) -> Callable[..., None]:
    """Lanes lie apart in the array. A patch is `width` lanes by as many cells, or by `side` in a shorter run."""

    def move_transposed(
        window: Window, header: Integers, array: Floats, block: Floats, planes: int, lanes: int
    ) -> None:
        stride = window.lane_stride
        for plane in range(planes):
            for lane in range(0, lanes, width):
                origin = array + (header[ORIGIN] + plane * window.channel_stride + lane * stride)
                base, height = block + (plane * window.plane_pitch + lane), min(width, lanes - lane)
                index, count = 0, header[COUNT]
                while index < count:
                    cell = header + (HEADER + 3 * index)
                    if cell[2] < side:
                        _move_cell(inward, width, origin + cell[0], stride, height, base + cell[1])
                        index += 1
                    elif side < width and cell[2] < width:
                        _move_patch(inward, width, side, origin + cell[0], stride, height, base, cell)
                        index += _advance(cell[2], side, side)
                    else:
                        _move_patch(inward, width, width, origin + cell[0], stride, height, base, cell)
                        index += _advance(cell[2], width, side)

    return move_transposed


def build_move_crossed(inward: bool, side: int) -> Callable[..., None]:
    """The array is contiguous along the planes, which come in whole squares: small groups, with channels last."""

    def move_crossed(window: Window, header: Integers, array: Floats, block: Floats, planes: int, lanes: int) -> None:
        stride, pitch = window.lane_stride, window.plane_pitch
        for lane in range(0, lanes, side):
            for plane in range(0, planes, side):
                origin, base = array + (header[ORIGIN] + lane * stride + plane), block + (lane + plane * pitch)
                for index in range(header[COUNT]):  # innermost, or LLVM would spend more on unrolling than on moving
                    cell, height = header + (HEADER + 3 * index), min(side, lanes - lane)
                    _move_patch(inward, side, side, origin + cell[0], stride, height, base + cell[1], pitch)

    return move_crossed


@inlined
def _deal_run(inward: bool, width: int, side: int, run: tuple[Floats, int, Floats, int, int, int]) -> None:
    """In the array's order. The last patch steps back to fit, either way."""
    array, stride, block, pitch, length, planes = run
    for at in range(0, length, width):
        at = min(at, length - width)
        for plane in range(0, planes, side):
            plane = min(plane, planes - side)
            outside, inside = array + (at * stride + plane), block + (at + plane * pitch)
            _move_patch(inward, width, side, outside, stride, width, inside, pitch)


def build_move_dealt(inward: bool, width: int, side: int) -> Callable[..., None]:
    """Channels come last in the array, and are dealt out to planes. A patch is `side` of them by `width` cells."""

    def move_dealt(window: Window, header: Integers, array: Floats, block: Floats, planes: int, lanes: int) -> None:
        last, pitch = window.spans[window.rank - 1], window.plane_pitch
        stride = last.stride * last.step
        for index in range(header[COUNT]):
            cell = header + (HEADER + 3 * index)
            outside, inside, length = array + (header[ORIGIN] + cell[0]), block + cell[1], cell[2]
            run = outside, stride, inside, pitch, length, planes
            if length < side or planes < side:
                for plane in range(planes):
                    _move_scalars(inward, outside + plane, stride, inside + plane * pitch, length)
            elif side < width and length < width:
                _deal_run(inward, side, side, run)
            else:
                _deal_run(inward, width, side, run)

    return move_dealt
