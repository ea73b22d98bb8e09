"""Lays out a box of each operand in scratch."""

import math
from typing import NamedTuple

import numpy as np

from .._kernels.records import Span
from . import steps
from .in_place import reads_in_place, writes_in_place
from .pairing import Mix, Sharing, sharing
from .ports import Side, Tiling, even_span, outer_sum, with_border
from .problem import Problem
from .scratch import Scratch
from .steps import Transform, row_major
from .strategy import Lanes, Strategy


class Layout(NamedTuple):
    """An operand's way in or out, and where the tile finds things in its block."""

    side: Side
    size: int
    places: list[np.ndarray]  # per axis: the offset of each product; for the sums, of each output or slot


class Layouts:
    def __init__(self, problem: Problem, strategy: Strategy, box: tuple[int, ...], scratch: Scratch) -> None:
        self.problem, self.strategy, self.box, self.scratch = problem, strategy, box, scratch
        self.forms = strategy.forms(problem)
        self.last = len(box) - 1
        self.reads_in_place = bool(reads_in_place(problem, strategy, box))
        self.writes_in_place = bool(writes_in_place(problem, strategy, box))

    def image(self) -> tuple[Layout, list[int]]:
        """The band, `(*planes of each axis, *cells of each axis, cell_width)`, and the pitches of its tiles."""
        problem, strategy, width = self.problem, self.strategy, self.strategy.cell_width
        shares = [self._sharing(axis) for axis in range(len(self.box))]
        strand_lengths = [extent + share.reach for extent, share in zip(self.box, shares, strict=True)]
        shape = [len(share.strands) * length for share, length in zip(shares, strand_lengths, strict=True)]
        spans = list(map(self._image_span, range(len(shape)), shares, row_major(shape, width)))
        planes = {
            axis: (share.mixes(length), extent + share.halo)
            for axis, (share, length, extent) in enumerate(zip(shares, strand_lengths, self.box, strict=True))
            if strategy.paired[axis]
        }
        mixing = steps.mix_strands(shape, planes, width, self.scratch) if planes else None
        size = math.prod(shape) * width
        side = Side(True, spans, problem.image, problem.channels, strategy.channel_lanes, size, mixing, strategy.planar)
        if self.reads_in_place:
            return self._image_in_place(side)

        counts = [len(planes[axis][0]) if axis in planes else 1 for axis in range(len(shape))]
        lengths = [planes[axis][1] if axis in planes else size for axis, size in enumerate(shape)]
        pitches, plane_pitches = row_major(lengths, width), row_major(counts, math.prod(lengths) * width)
        places = []
        for axis, share in enumerate(shares):
            plane_pitch = plane_pitches[axis] if axis in planes else strand_lengths[axis] * pitches[axis]
            places.append(np.array(share.reads) @ (plane_pitch, pitches[axis]))
        return Layout(side, math.prod(counts + lengths) * width, places), pitches

    def _image_in_place(self, side: Side) -> tuple[Layout, list[int]]:
        axes = list(zip(self.forms, self.problem.image.axes, strict=True))
        places = [np.array([product.cells[0][0] * stride for product in form.products]) for form, stride in axes]
        return Layout(side._replace(in_place=True), 0, places), [form.input_step * stride for form, stride in axes]

    def _image_span(self, axis: int, share: Sharing, pitch: int) -> Span:
        form, extent, geometry = self.forms[axis], self.box[axis], self.problem.axes[axis]
        offsets = np.arange(len(share.strands)) * (extent + share.reach) * pitch
        strands = np.stack([share.strands, offsets, np.add(share.overhangs, extent)], axis=1)
        tiling = Tiling(
            form, extent, geometry.inputs, self.problem.image.axes[axis], form.input_step, self.reads_in_place
        )
        return with_border(tiling.span(strands, pitch, self.strategy.planar and axis == self.last), geometry)

    def _sharing(self, axis: int) -> Sharing:
        geometry, paired = self.problem.axes[axis], self.strategy.paired[axis]
        options = [sharing(geometry, paired), *([] if paired else [sharing(geometry, False, shared=False)])]
        return min(options, key=lambda share: len(share.strands) * (self.box[axis] + share.reach))

    def weights(self, chunk: int, channel_span: int) -> Layout:
        """A panel is `(*products of each axis, channel_span, panel_width)`."""
        problem, width = self.problem, self.strategy.panel_width
        taps, products = [axis.taps for axis in problem.axes], [len(form.products) for form in self.forms]
        pitches = self._paired_first(products, channel_span * width)
        places = []
        for form, pitch in zip(self.forms, pitches, strict=True):
            plain_taps = [product.taps[0][0] for product in form.products]
            places.append(pitch * np.array(range(len(plain_taps)) if form.paired else plain_taps))
        matrices = [[product.taps for product in form.products] for form in self.forms if form.paired]
        if problem.gradient:
            matrices = [steps.transposed(matrix) for matrix in matrices]
        mixing = self._mix_planes(matrices, not problem.gradient, taps, chunk * width, channel_span * width)
        tap_pitches = self._paired_first(taps, chunk * width) if mixing else pitches
        spans = [even_span(problem.channels, problem.weights.axes[0], chunk, width)]
        spans += map(even_span, taps[1:], problem.weights.axes[1:], taps[1:], tap_pitches[1:])
        spans.sort(key=lambda span: (span.size > 1, -span.stride))  # in the order of memory
        size = math.prod(taps) * chunk * width
        side = Side(
            not problem.gradient, spans, problem.weights, problem.filters, self.strategy.filter_lanes, size, mixing
        )
        return Layout(side, math.prod(products) * channel_span * width, places)

    def result(self, band_pitches: list[int]) -> tuple[Layout, np.ndarray]:
        """The sums, `(*outputs of each axis, pixels)`, and the (band, sums) offsets of the pixels.

        A weight gradient spreads its outputs over the slots first, by the transpose of the inverse.
        """
        problem, planar = self.problem, self.strategy.lanes is Lanes.PIXELS
        pixels, pitches, plane = self._pixels(band_pitches)
        outputs = [len(form.outputs) for form in self.forms]
        spans = []
        for axis, output_pitch in enumerate(self._paired_first(outputs, plane)):
            form, extent = self.forms[axis], self.box[axis]
            strands = np.array(
                [(position, index * output_pitch, extent) for index, position in enumerate(form.positions)]
            )
            tiling = Tiling(
                form,
                extent,
                problem.axes[axis].outputs,
                problem.result.axes[axis],
                form.output_step,
                self.reads_in_place,
            )
            spans.append(tiling.span(strands, pitches[axis], planar and axis == self.last))
        matrices = [steps.transposed(form.outputs) for form in self.forms if form.paired and problem.gradient]
        mixing = self._mix_planes(matrices, True, outputs, plane, plane)
        side = Side(
            problem.gradient,
            spans,
            problem.result,
            problem.filters,
            self.strategy.filter_lanes,
            math.prod(outputs) * plane,
            mixing,
            planar,
            plane // self.strategy.filter_lanes,
        )
        if self.writes_in_place:
            places = [
                np.multiply(form.positions, stride)
                for form, stride in zip(self.forms, problem.result.axes, strict=True)
            ]
            return Layout(side._replace(lane_pitch=problem.result.channel, in_place=True), 0, places), pixels
        counts = [form.slots for form in self.forms] if problem.gradient else outputs
        places = [
            np.arange(count) * pitch for count, pitch in zip(counts, self._paired_first(counts, plane), strict=True)
        ]
        return Layout(side, math.prod(counts) * plane, places), pixels

    def _pixels(self, band_pitches: list[int]) -> tuple[np.ndarray, list[int], int]:
        """The offsets of a box's tiles, or vectors of tiles; their pitches in the sums; the size of one output."""
        strategy, box = self.strategy, self.box
        shape, unit = list(box), strategy.panel_width
        starts = [np.arange(extent) for extent in box]
        if strategy.lanes is Lanes.PIXELS:
            lanes, unit = strategy.tile.lanes, 1
            shape[-1] = -(-box[-1] // lanes) * lanes
            starts[-1] = starts[-1][::lanes]
            if strategy.tile.slide == 1 and len(box) > 1 and box[-1] <= band_pitches[-2] < shape[-1]:
                # Narrow rows: run on through the halo into the next.
                shape[-1] = band_pitches[-2]
                starts[-2:] = [np.arange(1), np.arange(0, (box[-2] - 1) * shape[-1] + box[-1], lanes)]
                shape[-2] = -(-len(starts[-1]) * lanes // shape[-1])
        pitches = row_major(shape, unit)
        if self.writes_in_place:
            pitches = [
                stride * form.output_step for stride, form in zip(self.problem.result.axes, self.forms, strict=True)
            ]
        table = [
            outer_sum([start * pitch for start, pitch in zip(starts, side, strict=True)])
            for side in (band_pitches, pitches)
        ]
        pixels = np.stack(table, axis=1)
        if strategy.tile.slide > 1:  # each tile takes a column
            pixels = pixels.reshape(-1, strategy.tile.rows, len(starts[-1]), 2).swapaxes(1, 2).reshape(-1, 2)
        return pixels, pitches, math.prod(shape) * strategy.panel_width

    def needed_pixels(self) -> list[list[np.ndarray]]:
        """Per axis and slot, the tiles of a box that it serves. At an odd end, a tile's second output is never used."""
        found = []
        for axis, form, extent in zip(self.problem.axes, self.forms, self.box, strict=True):
            origins = form.origin(np.arange(extent)) * form.output_step
            firsts = [min(form.positions[output] for output, _ in feeds) for feeds in steps.transposed(form.outputs)]
            found.append([origins + first < axis.outputs for first in firsts])
        return found

    def _paired_first(self, sizes: list[int], unit: int) -> list[int]:
        """The pitches of a tensor whose paired axes lie outermost, as `mix_planes` wants them."""
        order = sorted(range(len(sizes)), key=lambda axis: not self.forms[axis].paired)
        pitches = row_major([sizes[axis] for axis in order], unit)
        return [pitches[order.index(axis)] for axis in range(len(sizes))]

    def _mix_planes(
        self, matrices: list[list[Mix]], inward: bool, sizes: list[int], length: int, block_pitch: int
    ) -> Transform | None:
        if not matrices:
            return None
        count = math.prod(size for size, form in zip(sizes, self.forms, strict=True) if not form.paired)
        return steps.mix_planes(matrices, inward, count, length, block_pitch, self.scratch)
