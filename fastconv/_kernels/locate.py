"""Turns a box into a list of cells. Borders, stride and dilation all end here.

The list is a header, then `(array offset, scratch offset, length)` triples. Array offsets count
from the box's origin, so boxes that meet the array's edges alike share one list.
The header also says which recipe makes the box, and whether it is used in place and so needs no list.
"""

from collections.abc import Callable

from .._axis import repeated_cell
from .._machine.compiler import inlined
from .._machine.memory import Floats, Integers
from .._machine.primitives import clear
from .records import ALWAYS, INSIDE, Port, Span, Window

MAX_RANK = 5  # batch, three spatial axes, and the channels of a plain filter
ORIGIN, IN_PLACE, RECIPE, COUNT, LISTED, LIMITS = range(6)
STARTS = LIMITS + 2 * MAX_RANK  # per axis, how far the listed box overhangs the array at either end
HEADER = STARTS + MAX_RANK  # and where the present box starts


_repeated_cell = inlined(repeated_cell)


@inlined
def _append(runs: Integers, count: int, source: int, offset: int, length: int) -> int:
    runs[3 * count], runs[3 * count + 1], runs[3 * count + 2] = source, offset, length
    return count + 1


@inlined
def _clip(span: Span, start: int, runs: Integers) -> int:
    """List a box's runs along one axis: cut to the array, and with a run of one for each cell of a border."""
    count, step = 0, span.step
    for run in range(span.run_count):
        position, offset, length = start + span.runs[3 * run], span.runs[3 * run + 1], span.runs[3 * run + 2]
        first = 0 if position >= 0 else min(length, (step - 1 - position) // step)
        stop = (
            length
            if position + (length - 1) * step < span.size
            else max(first, (span.size - position + step - 1) // step)
        )
        if first < stop:
            count = _append(runs, count, (position - start + first * step) * span.stride, offset + first, stop - first)
        for outside in range(length - (stop - first) if span.border else 0):
            index = outside if outside < first else outside + stop - first
            block, within = divmod(position + index * step, span.unit)
            cell = _repeated_cell(block, span.size // span.unit, span.border) * span.unit + within
            count = _append(runs, count, (cell - start) * span.stride, offset + index, 1)
    return count


@inlined
def _expand(cells: Integers, count: int, span: Span, start: int) -> int:
    """Replace each of `count` entries by one per run of the next axis."""
    kept = cells + 3 * count * span.most  # beyond the longest outcome
    runs = _clip(span, start, kept)
    for outer in range(count - 1, -1, -1):  # backwards, to work in place
        source, offset = cells[3 * outer], cells[3 * outer + 1]
        entries = cells + 3 * outer * runs
        for run in range(runs):
            entries[3 * run] = source + kept[3 * run]
            entries[3 * run + 1] = offset + kept[3 * run + 1]
            entries[3 * run + 2] = kept[3 * run + 2]
    return count * runs


@inlined
def _peel(span: Span, box: int) -> tuple[int, int, int]:
    """A box's number among the earlier axes, then its number and its start along this one."""
    rest, index = divmod(box, span.boxes) if span.boxes > 1 else (box, 0)  # where jobs are short, divisions show
    return rest, index, min(index * span.advance, span.last)


@inlined
def box_origin(window: Window, box: int) -> int:
    origin = 0
    for axis in range(window.rank - 1, -1, -1):
        box, _, start = _peel(window.spans[axis], box)
        origin += start * window.spans[axis].stride
    return origin


@inlined
def _kind(span: Span, index: int) -> int:
    kind = span.kinds - 1
    while span.first_boxes[kind] > index:
        kind -= 1
    return kind


@inlined
def _overhangs(span: Span, start: int) -> tuple[int, int]:
    return max(0, -start - span.low), max(0, start + span.high - span.size)


@inlined
def _measure_runs(cells: Integers, count: int) -> None:
    """Give each cell the number that lie side by side in the array from it on."""
    length = following = 0
    for index in range(count - 1, -1, -1):
        length = 1 + length * (cells[3 * index] + 1 == following)
        following, cells[3 * index + 2] = cells[3 * index], length


@inlined
def _list_cells(window: Window, header: Integers, scratch: Floats) -> None:
    changed, exposed = not header[LISTED], False
    for axis in range(window.rank):
        limits = header + (LIMITS + 2 * axis)
        before, after = _overhangs(window.spans[axis], header[STARTS + axis])
        changed |= before != limits[0] or after != limits[1]
        exposed |= before > limits[0] or after > limits[1]
        limits[0], limits[1] = before, after
    if not changed:
        return
    if exposed:  # cells that were moved last time are padding now
        clear(scratch + window.padded_at, window.padded_size)
    cells, count = header + HEADER, 1
    cells[0], cells[1] = 0, 0
    for axis in range(window.rank):
        count = _expand(cells, count, window.spans[axis], header[STARTS + axis])
    if not window.planar:
        _measure_runs(cells, count)
    header[COUNT], header[LISTED] = count, 1


def build_locate() -> Callable[..., None]:
    def locate(port: Port, box: int, header: Integers, scratch: Floats) -> None:
        window, origin, inside, kind, kinds = port.window, 0, True, 0, 1
        for axis in range(window.rank - 1, -1, -1):
            span = window.spans[axis]
            box, index, start = _peel(span, box)
            header[STARTS + axis], origin = start, origin + start * span.stride
            inside &= _overhangs(span, start) == (0, 0)
            kind, kinds = kind + kinds * _kind(span, index), kinds * span.kinds
        unmoved_now = port.in_place == INSIDE and inside
        header[ORIGIN], header[RECIPE] = origin, kind + kinds * unmoved_now
        header[IN_PLACE] = port.in_place == ALWAYS or unmoved_now
        if not header[IN_PLACE]:
            _list_cells(window, header, scratch)

    return locate
