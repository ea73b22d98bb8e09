"""Prefetching, a few lines per tile, so that memory works while the tile multiplies.

Moving a box is a burst of short runs, which hardware prefetchers neither foresee nor overlap with
arithmetic. A stream is a cursor over a table of the lines that a later move will touch.
"""

from .._machine.compiler import inlined
from .._machine.memory import WORD_BYTES, Floats, Integers
from .._machine.primitives import address_of, prefetch, word_at
from .records import Lines

ORIGIN, CURSOR, END, STEP, STREAM_WORDS = range(5)
IMAGE, RESULT = 0, STREAM_WORDS


@inlined
def aim(stream: Integers, origin: Floats, lines: Lines) -> None:
    start = address_of(lines.offsets)
    stream[ORIGIN], stream[CURSOR] = address_of(origin), start
    stream[END], stream[STEP] = start + WORD_BYTES * lines.total, WORD_BYTES * lines.rate


@inlined
def _advance(stream: Integers) -> None:
    cursor = stream[CURSOR]
    if cursor < stream[END]:
        origin, stop = stream[ORIGIN], min(stream[END], cursor + stream[STEP])
        stream[CURSOR] = stop
        while cursor < stop:
            prefetch(origin + word_at(cursor))
            cursor += WORD_BYTES


@inlined
def fetch_ahead(streams: Integers) -> None:
    _advance(streams + IMAGE)
    _advance(streams + RESULT)
