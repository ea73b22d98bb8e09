"""The shapes of tile that fit the CPU's registers."""

import functools
import itertools
from collections.abc import Iterator
from enum import Enum
from typing import Any

import numpy as np

from .._kernels.tile import Tile, Vectors
from .._machine import cpu

MOST_ROWS = 8  # each row's address takes a general register
GRADIENT_ROWS = 9  # one column has a register to spare, and a gradient's rows are taps, which come in threes
LONGEST_SLIDE = 13


class Lanes(Enum):
    """What a vector runs along."""

    FILTERS = "dense layers"
    PIXELS = "thin layers, planes and signals"
    GROUPS = "depthwise layers and small groups"
    CHANNELS = "many channels, with few filters or few pixels"


def square_side(itemsize: int) -> int:
    """Of a transpose whose rows, at up to 256 bits, fit the ways of one cache set."""
    return min(cpu.current().vector_bytes, 32) // itemsize


def covering(tile: Tile, rows: Any) -> tuple[Any, Any]:
    """How many tall tiles, and short ones, cover `rows` with least waste. Works on arrays too."""
    talls, shorts = np.ceil(rows / tile.rows), np.zeros_like(rows)
    for fewer in np.maximum(talls - 1, 0), np.maximum(talls - 2, 0):
        more = np.ceil((rows - fewer * tile.rows) / tile.short_rows)
        better = (more - shorts) * tile.short_rows < (talls - fewer) * tile.rows
        talls, shorts = np.where(better, fewer, talls), np.where(better, more, shorts)
    return talls, shorts


def column_starts(tile: Tile, rows: int) -> np.ndarray:
    """Where each sliding tile starts among so many rows. The last steps back to fit."""
    return np.minimum(np.arange(0, rows, tile.rows), rows - tile.rows)


def vector_registers(lanes: int, itemsize: int) -> int:
    """How many one vector takes."""
    return -(-lanes * itemsize // cpu.current().vector_bytes)


def _spare_registers() -> int:
    """Those left once the streaming operand has one. Unfused, its product and a copy take two more."""
    return cpu.current().registers - 1 - 2 * (not cpu.current().fused)


def _tile(columns: int, lanes: int, vectors: Vectors, itemsize: int) -> Tile:
    """The tallest tile of this width that fits the registers, with room for its operands."""
    element, spare = vector_registers(lanes, itemsize), _spare_registers()
    rows = max(rows for rows in range(1, MOST_ROWS + 1) if (rows * columns + min(rows, columns)) * element <= spare)
    return Tile(rows, columns, lanes, int(vectors))


def _sliding(tile: Tile) -> Iterator[Tile]:
    """One column leaves registers free, for the taps or for a window of rows. Two heights cut more images evenly."""
    spare = _spare_registers() - (not cpu.current().fused)  # there, pinning a sum takes a copy
    for slide in range(2, LONGEST_SLIDE + 1):
        heights = [rows for rows in (MOST_ROWS, MOST_ROWS - 1) if rows + slide <= spare]
        for rows, stride in itertools.product(heights, (1, 2) if slide > 2 else (1,)):
            yield tile._replace(rows=rows, slide=slide, stride=stride)
        if not heights:
            yield tile._replace(rows=spare // 2, slide=slide)


@functools.lru_cache(maxsize=4 * LONGEST_SLIDE)  # those of the problem in hand: two spacings, two lengths of phase
def sliding_terms(taps: int, slide: int, spacing: int) -> tuple[tuple[int, ...], tuple[int, ...]]:
    """The first tap of each term of `slide` taps that lie `spacing` apart, and the single taps that are left."""
    runs = [range(tap, taps, spacing)[:slide] for tap in range(taps) if tap // spacing % slide == 0]
    firsts = tuple(run[0] for run in runs if len(run) == slide)
    singles = tuple(tap for run in runs if len(run) < slide for tap in run)
    return firsts, singles


def tiles(lanes: Lanes, gradient: bool, itemsize: int) -> list[Tile]:
    machine = cpu.current()
    native, side = machine.lanes(itemsize), square_side(itemsize)
    if lanes is Lanes.GROUPS:  # one column may be two registers wide, where that makes whole cache lines
        shapes = [(1, min(2 * native, cpu.LINE_BYTES // itemsize)), (1, side), (2, native), (4, native)]
        vectors = Vectors.LEFT | Vectors.RIGHT | Vectors.OUT
    elif lanes is Lanes.FILTERS:
        shapes = [(1, side), *((columns, native) for columns in range(1, 3 + machine.registers // 16))]
        vectors = Vectors.RIGHT | Vectors.OUT
    else:
        shapes = [(columns, native) for columns in (1, 2, 3, 4, 6, 8) if columns <= machine.registers // 4]
        vectors = Vectors.LEFT | (Vectors.RIGHT if gradient or lanes is Lanes.CHANNELS else Vectors.OUT)
    found = [_tile(columns, width, vectors, itemsize) for columns, width in dict.fromkeys(shapes)]
    if not gradient and lanes is not Lanes.GROUPS:  # for a pixel or two: one row, with enough sums to hide latency
        found.append(Tile(1, 8, native, int(vectors)))
    if lanes is Lanes.CHANNELS and side < native:
        found += [tile._replace(lanes=side) for tile in found]
    column = _tile(1, native, vectors, itemsize)
    if not gradient and lanes is not Lanes.CHANNELS:
        found += _sliding(column)
    if gradient and lanes in (Lanes.PIXELS, Lanes.GROUPS):
        found.append(column._replace(rows=GRADIENT_ROWS))
    if lanes is Lanes.GROUPS and gradient and side < native:
        found.append(found[-1]._replace(lanes=side))
    return found
