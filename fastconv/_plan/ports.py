"""Lays out a box of each operand in scratch, and builds the port that carries it there."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from .._kernels import locate, move, transform
from .._kernels.records import Port, Span, Window
from .._machine import cpu
from .._machine.compiler import kernel
from . import steps
from .pairing import Form, Mix, Sharing, sharing
from .problem import Problem, Strides
from .scratch import Scratch
from .steps import Transform
from .strategy import Lanes, Strategy, square_side


class Layout(NamedTuple):
    """A port, and where the tile finds things in the block that it fills or empties."""

    port: Port
    size: int
    places: list[np.ndarray]  # per axis: the offset of each product, or for the sums of each slot
    pitches: list[int]  # per axis: from one tile to the next; for the weights, from one channel to the next


def _pitches(shape: Sequence[int], unit: int) -> list[int]:
    return [unit * math.prod(shape[axis + 1 :]) for axis in range(len(shape))]


def _paired_first(sizes: list[int], paired: tuple[bool, ...], unit: int) -> list[int]:
    """The pitches of a tensor whose paired axes lie outermost, as `mix_planes` wants them."""
    order = sorted(range(len(sizes)), key=lambda axis: not paired[axis])
    pitches = _pitches([sizes[axis] for axis in order], unit)
    return [pitches[order.index(axis)] for axis in range(len(sizes))]


def _span(size: int, stride: int, boxes: int, advance: int, runs: np.ndarray, step: int = 1) -> Span:
    runs = runs[np.argsort(runs[:, 0], kind="stable")]
    high = (runs[:, 0] + (runs[:, 2] - 1) * step).max() + 1
    return Span(size, stride, boxes, advance, runs, len(runs), step, int(runs[0, 0]), int(high))


def _cells(positions: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    return np.stack([positions, offsets, np.ones_like(offsets)], axis=1)


def _tiled_span(
    form: Form, extent: int, size: int, stride: int, step: int, strands: np.ndarray, pitch: int, planar: bool
) -> Span:
    """A span from `(position, offset, length)` strands, which have one cell per tile, `pitch` apart."""
    boxes, advance = -(-form.tiles // extent), form.origin(extent) * step
    if planar:
        return _span(size, stride, boxes, advance, strands, form.origin(1) * step)
    positions, offsets, lengths = np.repeat(strands, strands[:, 2], axis=0).T
    tiles = np.arange(len(lengths)) - np.repeat(np.cumsum(strands[:, 2]) - strands[:, 2], strands[:, 2])
    return _span(size, stride, boxes, advance, _cells(positions + form.origin(tiles) * step, offsets + tiles * pitch))


def _transposable(spans: list[Span]) -> bool:
    """Whether located cells ascend strictly through the array, with at least some of them adjacent."""
    reach = 1
    for span in reversed([span for span in spans if span.size > 1]):
        if span.stride < reach or (np.diff(span.runs[:, 0]) == 0).any():
            return False
        reach += (span.size - 1) * span.stride
    return any(span.stride == 1 and (np.diff(span.runs[:, 0]) == 1).any() for span in spans)


class Ports:
    def __init__(self, problem: Problem, strategy: Strategy, box: tuple[int, ...], scratch: Scratch) -> None:
        self.problem, self.strategy, self.box, self.scratch = problem, strategy, box, scratch
        self.forms = strategy.forms(problem)
        self.paired_axes = [axis for axis, paired in enumerate(strategy.paired) if paired]

    def image(self) -> Layout:
        """The band is `(*planes of paired axes, *cells of each axis, cell_width)`."""
        problem, strategy = self.problem, self.strategy
        shares = [self._sharing(axis) for axis in range(len(self.box))]
        strand_lengths = [extent + share.reach for extent, share in zip(self.box, shares, strict=True)]
        shape = [len(share.strands) * length for share, length in zip(shares, strand_lengths, strict=True)]
        spans = []
        for axis, pitch in enumerate(_pitches(shape, strategy.cell_width)):
            share, form, extent = shares[axis], self.forms[axis], self.box[axis]
            offsets = np.arange(len(share.strands)) * strand_lengths[axis] * pitch
            strands = np.stack([share.strands, offsets, np.add(share.overhangs, extent)], axis=1)
            planar = strategy.planar and axis == len(shape) - 1
            spans.append(
                _tiled_span(
                    form,
                    extent,
                    problem.axes[axis].inputs,
                    problem.image.axes[axis],
                    form.input_step,
                    strands,
                    pitch,
                    planar,
                )
            )

        planes: dict[int, tuple[list[Mix], int]] = {}
        for axis in self.paired_axes:
            mixes = [
                tuple((strand * strand_lengths[axis] + shift, factor) for strand, shift, factor in plane)
                for plane in shares[axis].planes
            ]
            planes[axis] = (mixes, self.box[axis] + shares[axis].halo)
        mixing = steps.mix_strands(shape, planes, strategy.cell_width, self.scratch) if planes else None

        counts = [len(planes[axis][0]) if axis in planes else 1 for axis in range(len(shape))]
        lengths = [planes[axis][1] if axis in planes else shape[axis] for axis in range(len(shape))]
        pitches = _pitches(counts + lengths, strategy.cell_width)
        places = []
        for axis, share in enumerate(shares):
            pitch = pitches[len(shape) + axis]
            plane_pitch = pitches[axis] if axis in planes else strand_lengths[axis] * pitch
            places.append(np.array(share.reads) @ (plane_pitch, pitch))
        port = self._port(True, spans, problem.image, problem.channels, strategy.channel_lanes, strategy.planar, mixing)
        port = _padded(port, math.prod(shape) * strategy.cell_width)
        return Layout(port, counts[0] * pitches[0], places, pitches[len(shape) :])

    def _sharing(self, axis: int) -> Sharing:
        geometry, paired = self.problem.axes[axis], self.strategy.paired[axis]
        options = [sharing(geometry, paired), *([] if paired else [sharing(geometry, False, shared=False)])]
        return min(options, key=lambda share: len(share.strands) * (self.box[axis] + share.reach))

    def weights(self, chunk: int, channel_span: int) -> Layout:
        """A panel is `(*products of each axis, channel_span, panel_width)`."""
        problem, strategy, width = self.problem, self.strategy, self.strategy.panel_width
        taps, products = [axis.taps for axis in problem.axes], [len(form.products) for form in self.forms]
        product_pitch = channel_span * width
        pitches = _paired_first(products, strategy.paired, product_pitch)
        places = [
            pitch
            * (
                np.arange(len(form.products))
                if form.paired
                else np.array([product.taps[0][0] for product in form.products])
            )
            for form, pitch in zip(self.forms, pitches, strict=True)
        ]
        matrices = [[product.taps for product in self.forms[axis].products] for axis in self.paired_axes]
        mixing = self._mix_planes(matrices, not problem.gradient, taps, chunk * width, product_pitch)
        tap_pitches = _paired_first(taps, strategy.paired, chunk * width) if mixing else pitches
        channels = np.arange(chunk)
        spans = [
            _span(
                problem.channels,
                problem.weights.axes[0],
                -(-problem.channels // chunk),
                chunk,
                _cells(channels, channels * width),
            )
        ]
        for count, stride, pitch in list(zip(taps, problem.weights.axes, tap_pitches, strict=True))[1:]:
            spans.append(_span(count, stride, 1, 0, _cells(np.arange(count), np.arange(count) * pitch)))
        spans.sort(key=lambda span: (span.size > 1, -span.stride))
        port = self._port(
            not problem.gradient, spans, problem.weights, problem.filters, strategy.filter_lanes, False, mixing
        )
        return Layout(port, math.prod(products) * product_pitch, places, [width])

    def result(self, pitches: list[int], slot_size: int) -> Layout:
        """The sums are `(*slots of each axis, slot_size)`, where tiles lie `pitches` apart in a slot."""
        problem, strategy = self.problem, self.strategy
        slots, outputs = [form.slots for form in self.forms], [len(form.outputs) for form in self.forms]
        matrices = [list(self.forms[axis].outputs) for axis in self.paired_axes]
        mixing = self._mix_planes(
            [steps.transposed(matrix) for matrix in matrices], problem.gradient, slots, slot_size, slot_size
        )
        planar = strategy.lanes is Lanes.PIXELS
        spans = []
        for axis, output_pitch in enumerate(_paired_first(outputs, strategy.paired, slot_size)):
            form, extent = self.forms[axis], self.box[axis]
            strands = np.array(
                [(position, index * output_pitch, extent) for index, position in enumerate(form.positions)]
            )
            size, stride = problem.axes[axis].outputs, problem.result.axes[axis]
            spans.append(
                _tiled_span(
                    form,
                    extent,
                    size,
                    stride,
                    form.output_step,
                    strands,
                    pitches[axis],
                    planar and axis == len(slots) - 1,
                )
            )
        port = self._port(
            problem.gradient, spans, problem.result, problem.filters, strategy.filter_lanes, planar, mixing
        )
        port = port._replace(window=port.window._replace(lane_pitch=slot_size // strategy.filter_lanes))
        if problem.gradient:
            port = _padded(port, math.prod(outputs) * slot_size)
        places = [
            np.arange(count) * pitch
            for count, pitch in zip(slots, _paired_first(slots, strategy.paired, slot_size), strict=True)
        ]
        return Layout(port, math.prod(slots) * slot_size, places, pitches)

    def _mix_planes(
        self, matrices: list[list[Mix]], inward: bool, sizes: list[int], length: int, block_pitch: int
    ) -> Transform | None:
        """`matrices` lead from the array's side to the tile's. The way out is their transpose."""
        if not matrices:
            return None
        count = math.prod(size for size, paired in zip(sizes, self.strategy.paired, strict=True) if not paired)
        matrices = matrices if inward else [steps.transposed(matrix) for matrix in matrices]
        return steps.mix_planes(matrices, inward, count, length, block_pitch, self.scratch)

    def _port(
        self,
        inward: bool,
        spans: list[Span],
        strides: Strides,
        channels: int,
        channel_lanes: int,
        planar: bool,
        mixing: Transform | None,
    ) -> Port:
        dtype, side = self.problem.dtype, square_side(self.problem.itemsize)
        lane_stride = strides.group if self.strategy.lanes is Lanes.GROUPS else strides.channel
        if (
            not planar
            and lane_stride != 1
            and channel_lanes * self.strategy.group_lanes % side == 0
            and _transposable(spans)
        ):
            mover = kernel(move.build_move_transposed, dtype, inward, side)
        else:
            mover = kernel(move.build_move_runs, dtype, inward, planar, side)
        words = locate.HEADER + 3 * (math.prod(span.count for span in spans) + max(span.count for span in spans))
        window = Window(spans, len(spans), lane_stride, 0, self.scratch.take_integers(words), 0, 0)
        mixer = (
            kernel(transform.build_transform, dtype, inward, cpu.LINE_BYTES // self.problem.itemsize).address
            if mixing
            else 0
        )
        step_list, staging_at = mixing or ([], 0)
        locator = kernel(locate.build_locate, dtype).address
        return Port(
            inward,
            window,
            strides.group,
            strides.channel,
            channels,
            channel_lanes,
            locator,
            mover.address,
            mixer,
            step_list,
            len(step_list),
            staging_at,
        )


def _padded(port: Port, size: int) -> Port:
    return port._replace(window=port.window._replace(padded_at=port.staging_at, padded_size=size))


def padded_in_place(port: Port, start: int, size: int) -> Port:
    """A port with no transform moves straight into its blocks, so it is there that padding must be zero."""
    if port.step_count or not port.inward:
        return port
    return port._replace(window=port.window._replace(padded_at=start, padded_size=size))
