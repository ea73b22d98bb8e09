"""Which operands the tile prefetches, and the tables of their lines."""

import numpy as np

from .._kernels.records import Lines, Port, Span
from .._machine import cpu
from .._machine.cpu import LINE_BYTES
from .in_place import is_compact
from .ports import counts
from .problem import Problem, Strides
from .steps import outer_sum
from .strategy import Strategy
from .tiles import Lanes

LEVEL2_WAYS = 8
LEVEL3_SHARE = 0.75  # err early: needless prefetches cost a tenth, and missing ones half the speed


def pays(problem: Problem, strategy: Strategy, strides: Strides) -> bool:
    """Only from memory, and only where runs are too short for the hardware's own prefetcher."""
    if problem.footprint <= LEVEL3_SHARE * cpu.current().level3_bytes:
        return False
    if strategy.lanes is Lanes.FILTERS:
        in_order = is_compact(problem, strides) and not any(strategy.paired)
        return not in_order and (problem.gradient or problem.image.channel == 1)
    if problem.gradient or strategy.repeats > 1:
        return False
    slides = strategy.tile.slide > 1 and problem.channels == 1
    if strategy.lanes is Lanes.PIXELS:  # the runs of a 1x1 layer are long
        return slides or (problem.groups > 1 and problem.taps > 1)
    return slides and problem.image.group == 1


def _touched(span: Span) -> np.ndarray:
    """The offsets in the array of a box's cells along one axis."""
    positions = np.repeat(span.runs[:, 0], span.runs[:, 2]) + counts(span.runs[:, 2]) * span.step
    return span.stride * (positions if span.boxes > 1 else positions[(positions >= 0) & (positions < span.size)])


def with_lines(port: Port, groups: int, channels: int, itemsize: int, tiles: int) -> Port:
    """Spread the lines of a box of so many groups and channels over the `tiles` that run before it is moved."""
    offsets = list(map(_touched, port.window.spans))
    offsets += [np.arange(groups) * port.group_stride, np.arange(channels) * port.window.channel_stride]
    if not all(map(len, offsets)):
        return port
    *outer, inner = sorted(
        (axis * itemsize for axis in offsets), key=lambda axis: -np.ptp(axis) if np.ptp(axis) else -np.inf
    )
    # One byte of each line, whatever the alignment: the first of each stretch, and the very last. A
    # stretch no longer than a line goes on from the last job's, which has fetched the line they share.
    firsts = inner[np.unique((inner - inner.min()) // LINE_BYTES, return_index=True)[1]]
    inner = np.append(firsts[: 0 if len(firsts) == 1 else None], inner.max())
    starts = np.sort(outer_sum([*outer, inner]))
    lines = np.append(starts[np.diff(starts // LINE_BYTES, prepend=starts[0] // LINE_BYTES - 1) != 0], starts[-1])
    if np.bincount(lines % (cpu.current().level2_bytes // LEVEL2_WAYS) // LINE_BYTES).max() > LEVEL2_WAYS:
        return port  # they would only push each other out
    return port._replace(lines=Lines(lines, len(lines), -(-len(lines) // tiles)))
