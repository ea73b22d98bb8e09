"""Copies located cells between an array and a block of scratch, in either direction.

There is a kernel for each way in which the two layouts can meet. All take
`(window, cell list, array, block, lanes)`, where `lanes` counts the channels to move.
"""

from collections.abc import Callable
from typing import Any

from numba.core import types
from numba.extending import intrinsic

from .._machine.compiler import inlined
from .._machine.memory import WORD, Floats, Integers
from .._machine.vector import Emitter, load, load_alternate, store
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


def build_move_runs(inward: bool, planar: bool, width: int) -> Callable[..., None]:
    """Scratch is contiguous along the runs of a planar window, and else along a cell's channels."""

    def move_runs(window: Window, header: Integers, array: Floats, block: Floats, lanes: int) -> None:
        last = window.spans[window.rank - 1]
        stride = last.stride * last.step if planar else window.lane_stride
        for plane in range(lanes if planar else 1):
            origin, base = array + (header[ORIGIN] + plane * window.lane_stride), block + plane * window.lane_pitch
            for index in range(header[COUNT]):
                cell = header + (HEADER + 3 * index)
                outside, inside, length = origin + cell[0], base + cell[1], cell[2] if planar else lanes
                at, end = 0, length - width  # the last vector overlaps the one before, and so needs no mask
                if stride == 1 and end >= 0:
                    source, target = (outside, inside) if inward else (inside, outside)
                    while at < end:
                        store(target + at, load(source + at, width))
                        at += width
                    store(target + end, load(source + end, width))
                elif stride == 2 and end >= 0 and inward and planar:
                    while at < end:
                        store(inside + at, load_alternate(outside + 2 * at, width))
                        at += width
                    store(inside + end, load_alternate(outside + 2 * end, width))
                else:
                    _move_scalars(inward, outside, stride, inside, length)

    return move_runs


def _transposed(emitter: Emitter, rows: list[Any]) -> list[Any]:
    """Transpose a square of vectors: within 128-bit halves, which is cheap, then across them."""
    side = len(rows)
    quad = min(side, 128 // emitter.bits)
    if side > quad:
        low = [*range(quad), *range(side, side + quad)]
        pairs = list(zip(rows[:quad], rows[quad:], strict=True))
        rows = [emitter.shuffle(*pair, [lane + half for lane in low]) for half in (0, quad) for pair in pairs]
    lower = [
        start + lane + operand for start in range(0, side, quad) for lane in range(quad // 2) for operand in (0, side)
    ]
    for _ in range(quad.bit_length() - 1):
        rows = [
            emitter.shuffle(rows[start + row], rows[start + row + quad // 2], [lane + half for lane in lower])
            for start in range(0, side, quad)
            for row in range(quad // 2)
            for half in (0, quad // 2)
        ]
    return rows


@intrinsic(prefer_literal=True)
def _move_square(
    typer: Any, inward: Any, side: Any, array: Any, stride: Any, lanes: Any, block: Any, cells: Any
) -> Any:
    """Transpose `side` adjacent cells by `side` channels. Channels beyond `lanes` fall on the last one."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        _, _, origin, stride, lanes, base, cells = arguments
        emitter = Emitter(context, builder, array.dtype, side.literal_value)
        last = builder.sub(lanes, WORD(1))
        indices = range(side.literal_value)
        clamped = [builder.select(builder.icmp_signed("<", last, WORD(lane)), last, WORD(lane)) for lane in indices]
        outside = [emitter.at(origin, builder.mul(lane, stride)) for lane in clamped]
        inside = [emitter.at(base, builder.load(emitter.at(cells, 3 * cell + 1))) for cell in indices]
        sources, targets = (outside, inside) if inward.literal_value else (inside, outside)
        rows = _transposed(emitter, [emitter.load(source) for source in sources])
        for target, row in reversed(list(zip(targets, rows, strict=True))):  # the real last channel goes last
            emitter.store(target, row)

    return types.void(inward, side, array, types.int64, types.int64, block, cells), emit


@inlined
def _is_run(window: Window, cells: Integers, first: int, length: int, count: int) -> bool:
    """Whether these cells are adjacent in the array. If offsets ascend strictly, the two ends tell."""
    if first < 0 or first + length > count or cells[3 * (first + length - 1)] - cells[3 * first] != length - 1:
        return False
    index = length if window.ascending else 1
    while index < length and cells[3 * (first + index)] == cells[3 * first] + index:
        index += 1
    return index == length


def build_move_transposed(inward: bool, side: int) -> Callable[..., None]:
    """The array is contiguous along its cells, and scratch along channels."""

    def move_transposed(window: Window, header: Integers, array: Floats, block: Floats, lanes: int) -> None:
        cells, count, stride = header + HEADER, header[COUNT], window.lane_stride
        lane = 0
        while lane < lanes:
            origin, base, height = array + (header[ORIGIN] + lane * stride), block + lane, min(side, lanes - lane)
            index = 0
            while index < count:
                if not _is_run(window, cells, index, side, count):  # step back, to overlap the square before
                    rest = 1
                    while _is_run(window, cells, index, rest + 1, count):
                        rest += 1
                    if rest == 1 or not _is_run(window, cells, index + rest - side, side, count):
                        for single in range(index, index + rest):
                            _move_scalars(
                                inward, origin + cells[3 * single], stride, base + cells[3 * single + 1], height
                            )
                        index += rest
                        continue
                    index += rest - side
                _move_square(inward, side, origin + cells[3 * index], stride, height, base, cells + 3 * index)
                index += side
            lane += side

    return move_transposed
