"""The ways in which a problem can be put on the tile."""

import itertools
from collections.abc import Iterator
from enum import Enum
from typing import NamedTuple

from .._kernels.tile import Tile, Vectors
from .._machine import cpu
from .pairing import Form, form
from .problem import Problem

MOST_ROWS = 8  # each row's address takes a general register
DEPTHS = (128, 256)  # the least and the most terms that a tile sums in one go
WIDEST_SPACING = 64
LONGEST_SLIDE = 13


class Lanes(Enum):
    """What a vector runs along."""

    FILTERS = "dense layers"
    PIXELS = "thin layers, planes and signals"
    GROUPS = "depthwise layers and small groups"


class Strategy(NamedTuple):
    """Everything that decides the arithmetic, and so must not depend on the batch or the threads."""

    lanes: Lanes
    tile: Tile
    paired: tuple[bool, ...]
    channel_lanes: int  # channels that lie side by side in the band
    planar: bool  # whether the band keeps each channel's plane apart

    @property
    def group_lanes(self) -> int:
        return self.tile.lanes if self.lanes is Lanes.GROUPS else 1

    @property
    def filter_lanes(self) -> int:
        return self.tile.columns * (self.tile.lanes if self.lanes is Lanes.FILTERS else 1)

    @property
    def panel_width(self) -> int:
        return self.group_lanes * self.filter_lanes

    @property
    def cell_width(self) -> int:
        return self.group_lanes * self.channel_lanes

    def forms(self, problem: Problem) -> list[Form]:
        return [form(axis, paired) for axis, paired in zip(problem.axes, self.paired, strict=True)]


def square_side(itemsize: int) -> int:
    """Of a transpose in registers. Beyond 256 bits, its rows would outnumber the ways of a cache set."""
    return min(cpu.current().vector_bytes, 32) // itemsize


def _spare_registers() -> int:
    """Those left once the streaming operand, and perhaps its product, have one."""
    return cpu.current().registers - 1 - (not cpu.current().fused)


def _tile(columns: int, lanes: int, vectors: Vectors, itemsize: int) -> Tile:
    """The tallest tile of this width that fits the registers, with room for its operands."""
    machine = cpu.current()
    element = -(-lanes * itemsize // machine.vector_bytes)  # registers per vector
    spare = _spare_registers()
    rows = max(rows for rows in range(1, MOST_ROWS + 1) if (rows * columns + min(rows, columns)) * element <= spare)
    term_bytes = columns * itemsize * (lanes if Vectors.RIGHT in vectors else 1)
    depth = min(max(machine.level1_bytes // 2 // term_bytes, DEPTHS[0]), DEPTHS[1])
    return Tile(rows, columns, lanes, int(vectors), depth)


def tiles(lanes: Lanes, gradient: bool, itemsize: int) -> list[Tile]:
    machine = cpu.current()
    native, side = machine.vector_bytes // itemsize, square_side(itemsize)
    if lanes is Lanes.GROUPS:  # two registers wide where that makes whole cache lines
        shapes = [(1, min(2 * native, cpu.LINE_BYTES // itemsize))]
        vectors = Vectors.LEFT | Vectors.RIGHT | Vectors.OUT
    elif lanes is Lanes.FILTERS:
        shapes = [(1, side), *((columns, native) for columns in range(1, 3 + machine.registers // 16))]
        vectors = Vectors.RIGHT | Vectors.OUT
    else:
        shapes = [(columns, native) for columns in (1, 2, 3, 4)]
        vectors = Vectors.LEFT | (Vectors.RIGHT if gradient else Vectors.OUT)
    found = [_tile(columns, width, vectors, itemsize) for columns, width in dict.fromkeys(shapes)]
    if lanes is Lanes.PIXELS and not gradient:  # one column leaves registers free, for the taps or for a window of rows
        spare = _spare_registers() - (not machine.fused)
        for slide in range(2, LONGEST_SLIDE + 1):
            rows = MOST_ROWS if slide <= spare - MOST_ROWS else min(MOST_ROWS, spare // 2)
            found.append(found[0]._replace(rows=rows, slide=slide, depth=found[0].depth // slide))
    return found


def _pairings(problem: Problem, allowed: bool) -> Iterator[tuple[bool, ...]]:
    options = []
    for axis in problem.axes:
        paired, plain = (form(axis, True), form(axis, False)) if allowed and axis.taps > 1 else (None, None)
        saves = paired and plain and len(paired.products) * paired.tiles < len(plain.products) * plain.tiles
        options.append((False, True) if paired and saves and paired.spacing <= WIDEST_SPACING else (False,))
    return itertools.product(*options)


def _slides(problem: Problem, tile: Tile, paired: tuple[bool, ...]) -> bool:
    """Whether the taps down the image are adjacent, and come in whole terms."""
    if len(problem.axes) < 3 or any(paired):
        return False
    axis = problem.axes[-2]
    return axis.stride == axis.dilation == 1 and axis.taps % tile.slide == 0


def candidates(problem: Problem, may_pair: bool) -> Iterator[Strategy]:
    side, line = square_side(problem.itemsize), cpu.LINE_BYTES // problem.itemsize
    interleaved = problem.channels if problem.channels < side else min(line, -(-problem.channels // side) * side)
    plain = (False,) * len(problem.axes)
    if problem.groups > 1:
        for tile in tiles(Lanes.GROUPS, problem.gradient, problem.itemsize):
            yield Strategy(Lanes.GROUPS, tile, plain, 1, planar=False)
    for paired in _pairings(problem, may_pair):
        even = form(problem.axes[-1], paired[-1]).spacing == 1  # a plane's rows are evenly spaced cells
        for tile in tiles(Lanes.FILTERS, problem.gradient, problem.itemsize):
            yield Strategy(Lanes.FILTERS, tile, paired, interleaved, planar=False)
            if even and (problem.channels <= line or problem.axes[-1].taps == 1):  # where transposing is wasteful
                yield Strategy(Lanes.FILTERS, tile, paired, 1, planar=True)
        for tile in tiles(Lanes.PIXELS, problem.gradient, problem.itemsize):
            if even and tile.columns <= problem.filters and (tile.slide == 1 or _slides(problem, tile, paired)):
                yield Strategy(Lanes.PIXELS, tile, paired, 1, planar=True)
