"""Lists the cache lines of a box, for the tile to prefetch."""

import numpy as np

from .._kernels.records import Lines, Port, Span
from .._machine import cpu
from .._machine.cpu import LINE_BYTES
from .ports import counts
from .steps import outer_sum

LEVEL2_WAYS = 8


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
