"""Builds a port: the spans of its window, the kernel that moves it, and the lines to prefetch."""

import math
from typing import NamedTuple

import numpy as np

from .._axis import ZEROS, Axis
from .._kernels import locate, move, transform
from .._kernels.records import ALWAYS, NEVER, Lines, Port, Span, Window
from .._machine import cpu
from .._machine.compiler import kernel
from .._machine.cpu import LINE_BYTES
from .pairing import Form
from .problem import Problem, Strides
from .scratch import Scratch
from .steps import Transform, outer_sum
from .strategy import Lanes, Strategy, crossed_side, square_side

LEVEL2_WAYS = 8
NO_LINES = Lines(np.zeros(0, np.int64), 0, 0)


def _counts(lengths: np.ndarray) -> np.ndarray:
    """`range(length)` for each length, joined."""
    return np.arange(lengths.sum()) - np.repeat(np.cumsum(lengths) - lengths, lengths)


def _span(size: int, stride: int, boxes: int, advance: int, runs: np.ndarray, step: int) -> Span:
    runs = runs[np.argsort(runs[:, 0], kind="stable")]
    high = (runs[:, 0] + (runs[:, 2] - 1) * step).max() + 1
    return Span(
        size=size,
        stride=stride,
        boxes=boxes,
        advance=advance,
        last=(boxes - 1) * advance,
        first_boxes=np.zeros(1, np.int64),
        kinds=1,
        runs=runs,
        run_count=len(runs),
        step=step,
        low=int(runs[0, 0]),
        high=int(high),
        border=ZEROS,
        unit=1,
        most=len(runs),
    )


def even_span(size: int, stride: int, extent: int, pitch: int) -> Span:
    """Boxes of `extent` consecutive cells."""
    cells = np.arange(extent)
    return _span(
        size, stride, -(-size // extent), extent, np.stack([cells, cells * pitch, np.ones_like(cells)], axis=1), 1
    )


def with_border(span: Span, axis: Axis) -> Span:
    if not axis.border:
        return span
    overhang = max(0, -span.low) + max(0, span.last + span.high - span.size)
    singles = np.minimum(span.runs[:, 2], overhang // span.step + 2)
    return span._replace(border=axis.border, unit=axis.unit, most=int(np.minimum(singles + 1, span.runs[:, 2]).sum()))


class Tiling(NamedTuple):
    """One axis of an image or a result, cut into boxes of `extent` tiles."""

    form: Form
    extent: int
    size: int
    stride: int
    step: int  # cells per plain tile
    steps_back: bool  # whether the last box ends at the last tile, and so overlaps the one before

    def span(self, strands: np.ndarray, pitch: int, planar: bool) -> Span:
        """`strands` are (position, offset, length) triples, with one cell per tile, `pitch` apart in scratch."""
        form, extent, size, stride, step, steps_back = self
        if not planar:
            tiles = _counts(strands[:, 2])
            positions, offsets, _ = np.repeat(strands, strands[:, 2], axis=0).T
            strands = np.stack(
                [positions + form.origin(tiles) * step, offsets + tiles * pitch, np.ones_like(tiles)], axis=1
            )
        boxes, advance = -(-form.tiles // extent), form.origin(extent) * step
        span = _span(size, stride, boxes, advance, strands, form.origin(1) * step if planar else 1)
        return span._replace(last=max(0, form.tiles - extent) * step) if steps_back else span


class Side(NamedTuple):
    """What an operand's layout says about its port."""

    inward: bool
    spans: list[Span]
    strides: Strides
    channels: int
    channel_lanes: int
    size: int  # of the untransformed box
    mixing: Transform | None
    planar: bool = False
    channel_pitch: int = 0  # where the tile finds the next channel, unless that is the next lane
    in_place: int = NEVER


def _touched(span: Span) -> np.ndarray:
    """The offsets in the array of a box's cells along one axis."""
    positions = np.repeat(span.runs[:, 0], span.runs[:, 2]) + _counts(span.runs[:, 2]) * span.step
    return span.stride * (positions if span.boxes > 1 else positions[(positions >= 0) & (positions < span.size)])


def _mover(problem: Problem, strategy: Strategy, side: Side, lane_stride: int) -> int:
    square, width = square_side(problem.itemsize), cpu.current().lanes(problem.itemsize)
    if crossed := crossed_side(problem, strategy, side.strides, side.channels, side.channel_lanes):
        return kernel(move.build_move_crossed, problem.dtype, side.inward, crossed).address
    lanes = strategy.group_lanes if strategy.lanes is Lanes.GROUPS else side.channel_lanes
    if not side.planar and lane_stride != 1 and lanes % square == 0:
        return kernel(move.build_move_transposed, problem.dtype, side.inward, square).address
    return kernel(move.build_move_runs, problem.dtype, side.inward, side.planar, width).address


def build_port(problem: Problem, strategy: Strategy, side: Side, scratch: Scratch, block: range) -> Port:
    """`block` is the scratch that the tile uses."""
    spans, dtype = side.spans, problem.dtype
    lane_stride = side.strides.group if strategy.lanes is Lanes.GROUPS else side.strides.channel
    steps, staging_at = side.mixing or ([], 0)
    list_words = locate.HEADER + 3 * (
        math.prod(span.most for span in spans) + max((span.most for span in spans), default=0)
    )
    padded = range(staging_at, staging_at + side.size) if steps else block  # where cells are moved to
    reads_padding = side.inward and not strategy.trims  # a trimmed product stops where either array ends
    watched = not side.inward and any(strategy.paired)
    return Port(
        inward=side.inward,
        in_place=side.in_place,
        window=Window(
            spans=spans,
            rank=len(spans),
            planar=side.planar,
            lane_stride=lane_stride,
            channel_stride=side.strides.channel,
            plane_pitch=side.channel_pitch,
            cells_at=scratch.take_integers(list_words),
            padded_at=padded.start,
            padded_size=len(padded) if reads_padding else 0,
        ),
        group_stride=side.strides.group,
        channels=side.channels,
        channel_lanes=side.channel_lanes,
        apart=side.planar or strategy.lanes is Lanes.GROUPS,
        locate=kernel(locate.build_locate, dtype).address,
        move=0 if side.in_place == ALWAYS else _mover(problem, strategy, side, lane_stride),
        watch=kernel(transform.build_watch, dtype, scratch.line).address if watched else 0,
        steps=steps,
        step_count=len(steps),
        block_at=block.start,
        staging_at=staging_at,
        staging_size=side.size,
        lines=NO_LINES,
    )


def prefetching(port: Port, groups: int, channels: int, itemsize: int, tiles: int) -> Port:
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
