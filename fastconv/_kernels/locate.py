"""Turns a box into a list of cells. Padding, stride and dilation all end here.

The list is a header, then `(array offset, scratch offset, length)` triples. Array offsets count
from the box's origin, so boxes that meet the array's edges alike share one list.
"""

from collections.abc import Callable

from .._machine.compiler import inlined
from .._machine.memory import Floats, Integers, clear
from .records import Span, Window

MAX_RANK = 5  # batch, three spatial axes, and the channels of a plain filter
COUNT, ORIGIN, LISTED, LIMITS = range(4)
HEADER = LIMITS + 2 * MAX_RANK


@inlined
def _expand(cells: Integers, count: int, span: Span, low: int, high: int) -> int:
    """Replace each of `count` entries by one per run of `span` that reaches into range(low, high)."""
    kept = cells + 3 * count * span.count  # beyond the longest outcome
    runs = 0
    for run in range(span.count):
        position, offset, length = span.runs[3 * run], span.runs[3 * run + 1], span.runs[3 * run + 2]
        skip = 0 if position >= low else (low - position + span.step - 1) // span.step
        if position + (length - 1) * span.step >= high:
            length = (high - position + span.step - 1) // span.step
        if skip < length:
            kept[3 * runs] = (position + skip * span.step) * span.stride
            kept[3 * runs + 1] = offset + skip
            kept[3 * runs + 2] = length - skip
            runs += 1
    for outer in range(count - 1, -1, -1):  # backwards, to work in place
        source, offset = cells[3 * outer], cells[3 * outer + 1]
        entries = cells + 3 * outer * runs
        for run in range(runs):
            entries[3 * run] = source + kept[3 * run]
            entries[3 * run + 1] = offset + kept[3 * run + 1]
            entries[3 * run + 2] = kept[3 * run + 2]
    return count * runs


@inlined
def box_origin(window: Window, box: int) -> int:
    origin = 0
    for axis in range(window.rank - 1, -1, -1):
        span = window.spans[axis]
        origin += box % span.boxes * span.advance * span.stride
        box //= span.boxes
    return origin


def build_locate() -> Callable[..., None]:
    def locate(window: Window, box: int, header: Integers, scratch: Floats) -> None:
        header[ORIGIN] = box_origin(window, box)
        changed, overhangs = not header[LISTED], False
        for axis in range(window.rank - 1, -1, -1):
            span, limits = window.spans[axis], header + (LIMITS + 2 * axis)
            start = box % span.boxes * span.advance
            box //= span.boxes
            low, high = max(span.low, -start), min(span.high, span.size - start)
            changed |= low != limits[0] or high != limits[1]
            overhangs |= low != span.low or high != span.high
            limits[0], limits[1] = low, high
        if not changed:
            return
        if overhangs:
            clear(scratch + window.padded_at, window.padded_size)
        cells, count = header + HEADER, 1
        cells[0], cells[1] = 0, 0
        for axis in range(window.rank):
            count = _expand(cells, count, window.spans[axis], header[LIMITS + 2 * axis], header[LIMITS + 2 * axis + 1])
        header[COUNT], header[LISTED] = count, 1

    return locate
