"""Lays out a box of each operand in scratch."""

import math
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from .._kernels.records import ALWAYS, INSIDE, NEVER, Span
from . import in_place, steps
from .blocking import Blocking, Keeping
from .edges import find_edges
from .movers import band_planes
from .pairing import Mix, Sharing, sharing, spare_planes
from .ports import Side, Tiling, even_span, with_border
from .problem import Problem
from .scratch import Scratch
from .steps import BLOCK, Leg, Transform, outer_sum, row_major
from .strategy import Strategy
from .tiles import Lanes, column_starts


class Layout(NamedTuple):
    """An operand's way in or out, and where the tile finds things in its block."""

    side: Side
    size: int
    places: list[np.ndarray]  # per axis: the offset of each product; for the sums, of each output or slot
    spares: Sequence[int] = ()  # planes of the sums in which products wait
    tile_pitches: Sequence[int] = ()  # of the image, per axis
    chunk_pitch: int = 0  # of the weights


class Layouts:
    def __init__(self, problem: Problem, strategy: Strategy, blocking: Blocking, scratch: Scratch) -> None:
        box = blocking.box
        self.problem, self.strategy, self.box, self.scratch = problem, strategy, box, scratch
        self.forms = strategy.forms(problem)
        self.last, self.paired = len(box) - 1, any(strategy.paired)
        self.channel_span = blocking.channel_span
        share = in_place.image(problem, strategy, box, self.channel_span)
        self.image_in_place = ALWAYS if share == 1 else INSIDE if share else NEVER
        self.result_in_place = bool(in_place.result(problem, strategy, box))
        must_not_overhang = strategy.trims or share > 0 or self.result_in_place
        self.steps_back = must_not_overhang and not strategy.trims_boxes
        self.weights_in_place = blocking.keeping == Keeping.IN_PLACE
        # Only scratch has room for a last vector that overhangs its filters or groups.
        loads_in_place = bool(share) if strategy.lanes is Lanes.GROUPS else self.weights_in_place
        self.lanes_step_back = self.result_in_place or loads_in_place

    def image(self) -> Layout:
        """The band, `(*planes of each axis, *cells of each axis, cell_width)`."""
        problem, strategy, width = self.problem, self.strategy, self.strategy.cell_width
        shares = [self._sharing(axis) for axis in range(len(self.box))]
        strand_lengths = [extent + share.reach for extent, share in zip(self.box, shares, strict=True)]
        strand_lengths[-1] += int(strategy.row_padding(self.box[-1], strand_lengths[-1]))
        shape = [len(share.strands) * length for share, length in zip(shares, strand_lengths, strict=True)]
        spans = list(
            map(self._image_span, range(len(shape)), shares, strand_lengths, row_major(shape, width), strict=True)
        )
        size = math.prod(shape) * width
        side = Side(True, spans, problem.image, problem.channels, strategy.channel_lanes, size, None, strategy.planar)
        side = side._replace(in_place=self.image_in_place)
        if self.image_in_place == ALWAYS:
            return self.unmoved_image(side)
        planes, pitch = band_planes(problem, strategy, self.channel_span), self.scratch.pitch(size)
        side = side._replace(at_once=planes * strategy.channel_lanes, channel_pitch=pitch)

        counts, lengths, matrices = zip(
            *(
                (len(share.planes), extent + share.halo, share.mixes(length)) if paired else (1, cells, None)
                for paired, share, extent, length, cells in zip(
                    strategy.paired, shares, self.box, strand_lengths, shape, strict=True
                )
            ),
            strict=True,
        )
        pitches, plane = row_major(lengths, width), self.scratch.pitch(math.prod(lengths) * width)
        plane_pitches = row_major(counts, plane)
        legs = list(map(Leg, shape, row_major(shape, width), lengths, pitches, matrices, plane_pitches, strict=True))
        places = [
            np.array(share.reads) @ (leg.plane_pitch if leg.matrix else length * leg.target_pitch, leg.target_pitch)
            for share, leg, length in zip(shares, legs, strand_lengths, strict=True)
        ]
        transformed = math.prod(counts) * plane if self.paired else size
        if self.paired:
            staged = (planes - 1) * pitch + size
            channels = Leg(planes, pitch, planes, self.scratch.pitch(transformed))
            side = side._replace(size=staged, mixing=self._transform([channels, *legs], width, True, staged))
        return Layout(side, transformed, places, tile_pitches=pitches)

    def unmoved_image(self, side: Side) -> Layout:
        axes = list(zip(self.forms, self.problem.image.axes, strict=True))
        places = [np.array([product.cells[0][0] * stride for product in form.products]) for form, stride in axes]
        return Layout(side, 0, places, tile_pitches=[form.input_step * stride for form, stride in axes])

    def _image_span(self, axis: int, share: Sharing, length: int, pitch: int) -> Span:
        form, extent, geometry = self.forms[axis], self.box[axis], self.problem.axes[axis]
        offsets = np.arange(len(share.strands)) * length * pitch
        strands = np.stack([share.strands, offsets, np.add(share.overhangs, extent)], axis=1)
        tiling = Tiling(form, extent, geometry.inputs, self.problem.image.axes[axis], form.input_step, self.steps_back)
        span = with_border(tiling.span(strands, pitch, self.strategy.planar and axis == self.last), geometry)
        first_boxes = find_edges(geometry).first_boxes(extent) if self.strategy.trims else [0]
        return span._replace(first_boxes=np.array(first_boxes), kinds=len(first_boxes))

    def _sharing(self, axis: int) -> Sharing:
        geometry, paired = self.problem.axes[axis], self.strategy.paired[axis]
        if paired or axis == self.strategy.slide_axis:
            return sharing(geometry, paired)
        options = sharing(geometry, False), sharing(geometry, False, shared=False)
        return min(options, key=lambda share: len(share.strands) * (self.box[axis] + share.reach))

    def weights(self, chunk: int, channel_span: int) -> Layout:
        """A panel lies as the tile reads it: `(chunks, *taps, chunk, panel_width)`.

        With paired axes, it is `(*products of each axis, channel_span, panel_width)`.
        """
        problem, width = self.problem, self.strategy.panel_width
        taps, products = [axis.taps for axis in problem.axes], [len(form.products) for form in self.forms]
        crowds = problem.crowds(chunk * width, sets=4)  # packing writes all taps at once
        staging_unit = self.scratch.plane_pitch(chunk * width) if self.paired or crowds else chunk * width
        unit = self._plane(channel_span * width) if self.paired else staging_unit
        pitches = row_major(products, unit)
        places = []
        for form, pitch in zip(self.forms, pitches, strict=True):
            plain_taps = [product.taps[0][0] for product in form.products]
            places.append(pitch * np.array(range(len(plain_taps)) if form.paired else plain_taps))
        tap_pitches, size = row_major(taps, staging_unit), math.prod(taps) * staging_unit
        matrices = [[product.taps for product in form.products] for form in self.forms]
        if problem.gradient:
            legs = self._legs(products, pitches, map(steps.transposed, matrices), tap_pitches)
        else:
            legs = self._legs(taps, tap_pitches, matrices, pitches)
        mixing = self._transform(legs, chunk * width, not problem.gradient, size)
        spans = [even_span(problem.channels, problem.weights.axes[0], chunk, width)]
        spans += map(even_span, taps[1:], problem.weights.axes[1:], taps[1:], tap_pitches[1:], strict=True)
        spans.sort(key=lambda span: (span.size > 1, -span.stride))  # in the order of memory
        side = Side(
            not problem.gradient,
            spans,
            problem.weights,
            problem.filters,
            self.strategy.filter_lanes,
            size,
            mixing,
            channel_pitch=self.strategy.group_lanes,
        )
        if self.paired:
            return Layout(side, math.prod(products) * unit, places, chunk_pitch=chunk * width)
        return Layout(side, channel_span // chunk * size, places, chunk_pitch=size)

    def unpacked_weights(self) -> Layout:
        problem = self.problem
        places = [
            np.array([product.taps[0][0] * stride for product in form.products])
            for form, stride in zip(self.forms, problem.weights.axes, strict=True)
        ]
        side = Side(True, [], problem.weights, problem.filters, 1, 0, None, False, problem.weights.channel, ALWAYS)
        return Layout(side, 0, places)

    def result(self, image: Layout) -> Layout:
        """The sums, `(*outputs of each axis, pixels)`.

        A weight gradient spreads its outputs over the slots first, by the transpose of the inverse.
        """
        problem, planar = self.problem, self.strategy.lanes is Lanes.PIXELS
        _, pitches, filled = self._grid(image)
        outputs, plane = [len(form.outputs) for form in self.forms], self._plane(filled)
        counts = [form.slots for form in self.forms] if problem.gradient else outputs
        spans = list(map(self._result_span, range(len(outputs)), row_major(outputs, plane), pitches, strict=True))
        matrices = [steps.transposed(form.outputs) for form in self.forms]
        legs = self._legs(outputs, row_major(outputs, plane), matrices, row_major(counts, plane))
        size, lanes = math.prod(outputs) * plane, self.strategy.filter_lanes
        mixing = self._transform(legs, filled, True, size) if problem.gradient else None
        pitch = filled // lanes if planar else self.strategy.group_lanes
        side = Side(problem.gradient, spans, problem.result, problem.filters, lanes, size, mixing, planar, pitch)
        if self.result_in_place:
            places = [
                np.multiply(form.positions, stride)
                for form, stride in zip(self.forms, problem.result.axes, strict=True)
            ]
            return Layout(side._replace(channel_pitch=problem.result.channel, in_place=ALWAYS), 0, places)
        places = [np.arange(count) * pitch for count, pitch in zip(counts, row_major(counts, plane), strict=True)]
        size = (math.prod(counts) + (0 if problem.gradient else spare_planes(self.forms))) * plane
        return Layout(side, size, places, range(math.prod(counts) * plane, size, plane))

    def _result_span(self, axis: int, output_pitch: int, pitch: int) -> Span:
        problem, form, extent = self.problem, self.forms[axis], self.box[axis]
        strands = np.array([(position, index * output_pitch, extent) for index, position in enumerate(form.positions)])
        size, stride = problem.axes[axis].outputs, problem.result.axes[axis]
        tiling = Tiling(form, extent, size, stride, form.output_step, self.steps_back)
        return tiling.span(strands, pitch, self.strategy.lanes is Lanes.PIXELS and axis == self.last)

    def _grid(self, image: Layout) -> tuple[list[np.ndarray], list[int], int]:
        """Per axis, where a box's tiles or vectors start, and their pitch in the sums; then one output's size."""
        strategy, box, band_pitches = self.strategy, self.box, image.tile_pitches
        shape, unit = list(box), strategy.panel_width
        starts = [np.arange(extent) for extent in box]
        if strategy.lanes is Lanes.PIXELS:
            lanes, unit = strategy.tile.lanes, 1
            shape[-1] = -(-box[-1] // lanes) * lanes
            starts[-1] = starts[-1][::lanes]
            if self.steps_back:
                starts[-1] = np.minimum(starts[-1], box[-1] - lanes)
                starts[-1] = np.roll(starts[-1], 2 if box[-1] % lanes else 0)  # see `in_place._whole_vectors`
            elif strategy.tile.slide == 1 and len(box) > 1 and box[-1] <= band_pitches[-2] < shape[-1]:
                # Narrow rows: run on through the halo into the next.
                shape[-1] = band_pitches[-2]
                starts[-2:] = [np.arange(1), np.arange(0, (box[-2] - 1) * shape[-1] + box[-1], lanes)]
                shape[-2] = -(-len(starts[-1]) * lanes // shape[-1])
        pitches = row_major(shape, unit)
        if self.result_in_place:
            pitches = [
                stride * form.output_step for stride, form in zip(self.problem.result.axes, self.forms, strict=True)
            ]
        return starts, pitches, math.prod(shape) * strategy.panel_width

    def pixels(self, image: Layout, tiles: Sequence[range]) -> np.ndarray:
        """The (band, sums) offsets of these tiles of a box. None can be left out of a row of vectors."""
        tile, axis, (starts, pitches, _) = self.strategy.tile, self.strategy.slide_axis, self._grid(image)
        if self.strategy.lanes is not Lanes.PIXELS:
            starts = list(map(np.array, tiles))
        if tile.slide > 1:
            starts[axis] = starts[axis][outer_sum([column_starts(tile, len(starts[axis])), np.arange(tile.rows)])]
        table = [
            outer_sum([start * pitch for start, pitch in zip(starts, side, strict=True)])
            for side in (image.tile_pitches, pitches)
        ]
        pixels = np.stack(table, axis=1)
        if tile.slide > 1 and self.problem.axes[-2].taps > 1 and len(pixels):
            # The next tile lies alongside this one, and so finds most of its cells in the cache.
            grid = np.moveaxis(pixels.reshape(*map(len, starts), 2), axis, -3)
            return grid.reshape(-1, tile.rows, grid.shape[-2], 2).swapaxes(1, 2).reshape(-1, 2)
        return pixels

    def _plane(self, size: int) -> int:
        """A transform writes many planes side by side, in whole vectors."""
        return self.scratch.plane_pitch(size) if self.paired else size

    def _legs(
        self, sizes: list[int], pitches: list[int], matrices: Iterable[Sequence[Mix]], target_pitches: list[int]
    ) -> list[Leg]:
        """Of the weights or the sums, where each plane of a paired axis is one cell."""
        return [
            Leg(size, pitch, 1, 0, matrix, target_pitch) if form.paired else Leg(size, pitch, size, target_pitch)
            for form, size, pitch, matrix, target_pitch in zip(
                self.forms, sizes, pitches, matrices, target_pitches, strict=True
            )
        ]

    def _transform(self, legs: list[Leg], unit: int, inward: bool, staging_size: int) -> Transform | None:
        if not self.paired:
            return None
        staging = self.scratch.take(staging_size)
        ends = (staging, BLOCK) if inward else (BLOCK, staging)
        return Transform(steps.transform(legs, unit, *ends, self.scratch), staging)
