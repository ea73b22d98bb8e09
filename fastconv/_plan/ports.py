"""Builds a port: the spans of its window, and the kernels that serve it."""

import math
from typing import NamedTuple

import numpy as np

from .._axis import ZEROS, Axis
from .._kernels import locate, move, transform
from .._kernels.records import ALWAYS, NEVER, Lines, Port, Span, Window
from .._machine.compiler import kernel
from .movers import Mover, Way, choose_mover
from .pairing import Form
from .problem import Problem, Strides
from .scratch import Scratch
from .steps import Transform
from .strategy import Strategy
from .tiles import Lanes

NO_LINES = Lines(np.zeros(0, np.int64), 0, 0)


def counts(lengths: np.ndarray) -> np.ndarray:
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
            tiles = counts(strands[:, 2])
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
    at_once: int  # channels that one call moves
    size: int  # of those, untransformed
    mixing: Transform | None
    planar: bool = False
    channel_pitch: int = 0  # where the tile finds the next channel, unless that is the next lane
    in_place: int = NEVER


def _move_kernel(problem: Problem, mover: Mover, inward: bool) -> int:
    if mover.way is Way.TRANSPOSED:
        return kernel(move.build_move_transposed, problem.dtype, inward, mover.width, mover.side).address
    if mover.way is Way.DEALT:
        return kernel(move.build_move_dealt, problem.dtype, inward, mover.width, mover.side).address
    if mover.way is Way.CROSSED:
        return kernel(move.build_move_crossed, problem.dtype, inward, mover.side).address
    return kernel(move.build_move_runs, problem.dtype, inward, mover.way is Way.PLANES, mover.width).address


def build_port(problem: Problem, strategy: Strategy, side: Side, scratch: Scratch, block: range) -> Port:
    """`block` is the scratch that the tile uses."""
    spans, dtype = side.spans, problem.dtype
    mover = choose_mover(problem, strategy, side.strides, side.channels, side.at_once, side.planar)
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
            lane_stride=mover.lane_stride,
            channel_stride=side.strides.channel,
            plane_pitch=side.channel_pitch,
            cells_at=scratch.take_integers(list_words),
            padded_at=padded.start,
            padded_size=len(padded) if reads_padding else 0,
        ),
        start=side.strides.start,
        group_stride=side.strides.group,
        channels=side.channels,
        at_once=side.at_once,
        apart=side.planar or strategy.lanes is Lanes.GROUPS,
        locate=kernel(locate.build_locate, dtype).address,
        move=0 if side.in_place == ALWAYS else _move_kernel(problem, mover, side.inward),
        watch=kernel(transform.build_watch, dtype, scratch.line).address if watched else 0,
        steps=steps,
        step_count=len(steps),
        block_at=block.start,
        staging_at=staging_at,
        staging_size=side.size,
        lines=NO_LINES,
    )
