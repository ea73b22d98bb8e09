"""The ways in which a problem can be cut into jobs."""

import math
import os
from enum import IntEnum
from typing import Any, NamedTuple

import numpy as np

from . import in_place
from .problem import Problem
from .strategy import CHANNEL_UNIT, Strategy
from .tiles import Lanes

MOST_ROWS_PER_BOX = 1024
MOST_PARTS = 64  # more would round too much as they are added
PARTS_PER_CORE = 4  # enough to even out the threads, and each takes memory
PART_GAP_BYTES = 2**16  # stops the nearer prefetches into another thread's part. There are too many for wider gaps
SNAP = 1.25  # a cut shrinks this much to be exact, since only equal pieces can be summed in place


class Keeping(IntEnum):
    """Where blocks of weights, or of their gradient, are kept."""

    CURRENT = 0  # each thread has only what it is working on: a panel of weights, or a block of their gradient
    ALL = 1  # each thread packs whole blocks, and keeps them if another box will need them
    SHARED = 2
    IN_PLACE = 3  # nothing is packed


class Blocking(NamedTuple):
    """Each field is one value, or during a search an array with one value per candidate."""

    box: tuple[Any, ...]  # tiles along each axis
    group_span: Any
    channel_span: Any
    filter_span: Any
    parts: Any
    keeping: Any

    @property
    def part_gap_bytes(self) -> Any:
        return (self.parts > 1) * PART_GAP_BYTES

    def is_resident(self, boxes: Any) -> Any:
        """Whether each thread keeps every block that it packs. A lone box meets no block again."""
        return (self.keeping == Keeping.ALL) & (boxes > 1)

    def kept(self, problem: Problem, panel: Any, block: Any, blocks: Any, boxes: Any) -> Any:
        """The room that weights take in each thread's scratch, given that of a panel and of a block."""
        held = np.where(self.is_resident(boxes), blocks, 1)
        return np.choose(self.keeping, [block if problem.gradient else panel, block * held, 0, 0])

    def pick(self, shape: tuple[int, ...], index: int) -> Blocking:
        def value(field: Any) -> int:
            return int(np.broadcast_to(field, shape).flat[index])

        return Blocking(tuple(map(value, self.box)), *map(value, self[1:]))


def _even_cuts(total: int, unit: int, most: int, growth: float) -> np.ndarray:
    """Multiples of `unit`, about `growth` apart, that cut `total` into nearly equal pieces, or into equal ones."""
    units = -(-total // unit)
    longest = max(1, min(units, most // unit))
    aims = np.append(growth ** np.arange(math.log(longest, growth)), longest).astype(np.int64)
    sizes, divisors = -(-units // -(-units // aims)), 1 + np.flatnonzero(units % np.arange(1, longest + 1) == 0)
    exact = divisors[np.searchsorted(divisors, sizes, side="right") - 1]
    return np.unique(np.where(exact * SNAP >= sizes, exact, sizes)) * unit


def _boxes(problem: Problem, strategy: Strategy) -> np.ndarray:
    """One box per row. A box spans samples only if it holds each of them whole."""
    forms = strategy.forms(problem)
    row = strategy.row_pixels
    most, growth = MOST_ROWS_PER_BOX * row, 1.3 if len(forms) < 4 else 1.7
    boxes = np.ones((1, 0), np.int64)
    for axis, form in reversed(list(enumerate(forms))):
        unit = max(form.spacing, row if axis == len(forms) - 1 else 1)
        longest: int | None = form.tiles
        if axis == strategy.slide_axis:  # a sliding tile is a whole column of rows, but the last may step back
            unit = strategy.tile.rows * strategy.tap_spacing
            steps_back = strategy.tap_spacing == 1 and unit <= form.tiles and strategy.may_overlap(problem)
            longest = form.tiles if steps_back else None
        extents = _even_cuts(form.tiles, unit, most, growth).clip(1, longest)
        boxes = np.column_stack([np.tile(extents, len(boxes)), np.repeat(boxes, len(extents), axis=0)])
        sizes = boxes.prod(axis=1)
        boxes = boxes[sizes <= max(most, int(sizes.min()))]
    whole = (boxes[:, 1:] >= [form.tiles for form in forms[1:]]).all(axis=1)
    return boxes[whole | (boxes[:, 0] == 1)]


def candidates(problem: Problem, strategy: Strategy) -> Blocking:
    """Every choice, each along an array axis of its own."""
    boxes = _boxes(strategy.head(problem), strategy)
    filters = _even_cuts(problem.filters, strategy.filter_lanes, 512, 2)
    if not problem.gradient:
        ways = [] if strategy.lanes is Lanes.CHANNELS else [Keeping.CURRENT, Keeping.ALL, Keeping.SHARED]
        ways += [Keeping.IN_PLACE] * in_place.weights(problem, strategy)
        rows, filters, keeping = np.ix_(np.arange(len(boxes)), filters, np.array(ways))
        channel_span = problem.channels // strategy.sections
        return Blocking(tuple(boxes.T[:, rows]), strategy.group_lanes, channel_span, filters, 1, keeping)
    groups = _even_cuts(problem.groups, strategy.group_lanes, 1024, 4)
    channels = np.minimum(_even_cuts(problem.channels, CHANNEL_UNIT, 512, 2), problem.channels)
    parts = 2 ** np.arange(min(MOST_PARTS, PARTS_PER_CORE * (os.cpu_count() or 1)).bit_length())
    rows, groups, channels, filters, parts = np.ix_(np.arange(len(boxes)), groups, channels, filters, parts)
    return Blocking(
        tuple(boxes.T[:, rows]), groups, channels, filters, parts, np.where(parts > 1, Keeping.SHARED, Keeping.CURRENT)
    )
