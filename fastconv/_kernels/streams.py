"""Prefetching, a few lines per tile, so that memory works while the tile multiplies.

Moving a box is a burst of short runs, which hardware prefetchers neither foresee nor overlap with
arithmetic. A stream is a cursor over a table of the lines that a later move will touch.
"""

from .._machine.compiler import inlined
from .._machine.memory import Floats, Integers, address_of, prefetch, word_at

ORIGIN, CURSOR, END, STEP, STREAM_WORDS = range(5)


@inlined
def aim(stream: Integers, origin: Floats, lines: Integers, count: int, rate: int) -> None:
    """`lines` holds byte offsets from `origin`."""
    stream[ORIGIN], stream[CURSOR], stream[END] = address_of(origin), address_of(lines), address_of(lines + count)
    stream[STEP] = address_of(lines + rate) - address_of(lines)


@inlined
def _advance(stream: Integers) -> None:
    origin, cursor = stream[ORIGIN], stream[CURSOR]
    stop = min(stream[END], cursor + stream[STEP])
    stream[CURSOR] = stop
    while cursor < stop:
        prefetch(origin + word_at(cursor))
        cursor += 8


@inlined
def fetch_ahead(streams: Integers) -> None:
    _advance(streams)
    _advance(streams + STREAM_WORDS)
