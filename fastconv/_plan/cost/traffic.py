"""Counts the work of carrying one block of each operand through its port."""

import math
from typing import Any, NamedTuple

import numpy as np

from ..._machine import cpu
from .. import in_place
from ..blocking import Blocking
from ..movers import Mover, Way, band_planes, choose_mover
from ..pairing import sharing
from ..problem import Problem, Strides
from ..strategy import CHANNEL_UNIT, Strategy
from ..tiles import Lanes, square_side
from .work import Work, ceil, spill

LEVEL3_PER_LEVEL2 = 4  # the ratio of their latencies
OPENING_LINES = 32  # of a run, before the hardware prefetches it at full speed
STEP_RUNS = 4  # setting up a step of a transform costs as much as this many of its runs


def _unless(unmoved: Any, work: Work) -> Work:
    """An array that is used in place still has to come from memory."""
    if not np.any(unmoved):
        return work
    moved = 1 - unmoved
    return {kind: count if kind.startswith("array") else count * moved for kind, count in work.items()}


class Block(NamedTuple):
    """What one call of a mover carries."""

    inward: bool
    cells: list[Any]  # per axis, as moved
    sizes: list[int]  # per axis, of the whole array
    strides: Strides
    lanes: float  # channels in use, on average
    width: int  # room for channels in a cell
    mover: Mover
    step: int  # between the cells that are moved together along the last axis
    mixed: Any = 0  # cells that the transform writes, over all its stages
    mixed_runs: Any = 0
    span: Any = math.inf  # of a job: its channels, of all its groups
    together: int = 1  # blocks that share each walk over the array, and are staged side by side


class Traffic:
    def __init__(self, problem: Problem, strategy: Strategy, blocking: Blocking) -> None:
        self.problem, self.strategy, self.blocking, self.forms = problem, strategy, blocking, strategy.forms(problem)
        self.box = [np.asarray(extent, float) for extent in blocking.box]
        self.native = cpu.current().lanes(problem.itemsize)
        self.image_in_place = in_place.image(problem, strategy, tuple(self.box), blocking.channel_span)
        self.result_in_place = in_place.result(problem, strategy, tuple(self.box))
        self._band_planes = band_planes(problem, strategy, problem.channels // strategy.sections)
        self._image, lengths, row_pitch = self._image_block()
        self.band_cells = math.prod(lengths)
        self.staged_lines = self._staged(self._image)
        self.prefetched_lines = self._lines(self._image, math.prod(self._image.cells))
        self.computed = [  # where a sliding tile steps back, it makes some rows twice
            extent + -extent % strategy.tile.rows if axis == strategy.slide_axis else extent
            for axis, extent in enumerate(self.box)
        ]
        self.rows = self._rows(row_pitch)

    def _image_block(self) -> tuple[Block, list[Any], Any]:
        """The block, the band's cells along each axis, and the pitch of its rows."""
        problem, strategy, cells, lengths, planes = self.problem, self.strategy, [], [], []
        for axis, paired, extent in zip(problem.axes, strategy.paired, self.box, strict=True):
            share, most = sharing(axis, paired), math.inf if paired else axis.taps * extent
            planes.append(len(share.planes) if paired else 1)
            cells.append(np.minimum(len(share.strands) * extent + sum(share.overhangs), most))
            lengths.append(np.minimum(len(share.planes if paired else share.strands) * (extent + share.halo), most))
        lengths[-1] = lengths[-1] + len(share.strands) * strategy.row_padding(extent, extent + share.reach)
        mixed = runs = 0
        for index in np.delete(np.flatnonzero(strategy.paired), slice(-2, -1)):  # the last two share a stage
            mixed = mixed + math.prod(lengths[: index + 1]) * math.prod(cells[index + 1 :])
            runs = runs + math.prod(lengths[:index]) * planes[index]
        form, sizes = self.forms[-1], [axis.inputs for axis in problem.axes]
        step = form.origin(1) * form.input_step if strategy.planar else max(1, form.input_step // problem.axes[-1].taps)
        lanes = self._lanes(problem.channels, strategy.channel_lanes)
        at_once = strategy.channel_lanes * self._band_planes
        mover = choose_mover(problem, strategy, problem.image, problem.channels, at_once, strategy.planar)
        span = self.blocking.channel_span * self.blocking.group_span
        block = Block(True, cells, sizes, problem.image, lanes, strategy.cell_width, mover, step, mixed, runs, span)
        if mover.way is Way.DEALT:
            block = block._replace(together=min(at_once, CHANNEL_UNIT))
        return block, lengths, lengths[-1] / planes[-1]

    def _rows(self, row_pitch: Any) -> Any:
        """Of the pixel table."""
        box, tile = self.computed, self.strategy.tile
        if self.strategy.lanes is not Lanes.PIXELS:
            return math.prod(box)
        apart = math.prod(box[:-1]) * ceil(box[-1], tile.lanes)
        if len(box) == 1 or tile.slide > 1:
            return apart
        joined = math.prod(box[:-2]) * ceil((box[-2] - 1) * row_pitch + box[-1], tile.lanes)
        return np.where(self.image_in_place + self.result_in_place, apart, np.minimum(apart, joined))

    def _lanes(self, channels: int, room: int) -> float:
        groups = self.problem.groups
        return channels / math.ceil(channels / room) * groups / math.ceil(groups / self.strategy.group_lanes)

    def _lines(self, block: Block, cells: Any) -> Any:
        return cells * (block.width * self.problem.itemsize / cpu.LINE_BYTES)

    def _staged(self, block: Block) -> Any:
        return self._lines(block, math.prod(block.cells) + block.mixed) * block.together

    def _planes(self, outside: list[int], inside: list[int], inward: bool) -> tuple[int, int]:
        """The planes that a transform of sums or weights writes, and its steps."""
        sizes, ends = (list(outside), inside) if inward else (list(inside), outside)
        planes = steps = 0
        for index in np.flatnonzero(self.strategy.paired):
            sizes[index] = ends[index]
            if sum(self.strategy.paired[index:]) != 2:  # else it shares the last axis's stage
                planes, steps = planes + math.prod(sizes), steps + math.prod(sizes[: index + 1])
        return planes, steps

    def _vectors(self, length: Any) -> Any:
        """A run shorter than a vector takes two narrower ones."""
        return np.where(length < self.native, 2, ceil(length, self.native))

    def _move_planes(self, block: Block, cells: Any, cell_stride: int) -> Work:
        (way, _, width, side), lanes, machine = block.mover, block.lanes, cpu.current()
        length, stride = block.cells[-1] / block.step, block.step * block.strides.axes[-1]
        runs = cells * lanes / length
        # Where channels come last, every walk goes again over all the lines that they share.
        walked = cells * (cell_stride - 1) * self.problem.itemsize
        lost = spill(walked, machine.level1_bytes) + LEVEL3_PER_LEVEL2 * spill(walked, machine.level2_bytes)
        strayed = np.minimum(cells, walked / cpu.LINE_BYTES) * lost
        if way is Way.DEALT:
            is_short = length < side
            return {
                "run": runs / side,
                "dealt vector": np.where(is_short, 0, runs * ceil(length, np.where(length < width, side, width))),
                "copied scalar": is_short * cells * lanes,
                "dealt line": strayed / block.together * (lanes * block.together < cell_stride),
            }
        fast = 0 < stride <= 1 + block.inward
        return {
            "plane": lanes,
            "run": runs,
            "copied vector": fast * runs * self._vectors(length) * stride,
            "copied scalar" if block.inward else "interleaved scalar": (not fast) * cells * lanes,
            "strided line": lanes * strayed,
        }

    def _move(self, block: Block, cells: Any, run: Any, cell_stride: int) -> Work:
        """`run` cells are adjacent in the array, `cell_stride` apart."""
        (way, lane_stride, width, side), lanes = block.mover, block.lanes
        if way in (Way.PLANES, Way.DEALT):
            return self._move_planes(block, cells, cell_stride)
        if way is Way.CROSSED:
            return {"transposed vector": cells * lanes / math.sqrt(side * square_side(self.problem.itemsize))}
        if way is Way.CELLS and lane_stride == 1:
            return {"run": cells, "copied vector of a cell": cells * self._vectors(lanes)}
        if way is Way.CELLS:
            return {"run": cells, "copied scalar": cells * lanes}
        run = run if cell_stride == block.step == 1 else 1
        singles = np.where((run < side) | (run % side <= side // 4), run % side, 0)
        vectors = cells * ceil(lanes, side) / run
        kind = "transposed vector" if width == side else "wide transposed vector"  # counted `side` lanes at a time
        return {kind: vectors * ceil(run - singles, side) * side, "gathered vector": vectors * singles}

    def _interleaved(self, block: Block, reach: Any, cell_stride: int) -> Any:
        """With channels last, other groups' lines come unasked. This share is lost before their jobs run."""
        if self.problem.groups == 1 or block.strides.group >= cell_stride or block.lanes >= cell_stride:
            return 0
        return spill(reach * self.problem.itemsize, cpu.current().level2_bytes / 2)

    def _carry(self, block: Block) -> Work:
        cells, machine = math.prod(block.cells), cpu.current()
        axes = sorted(
            (axis for axis in zip(block.strides.axes, block.sizes, block.cells, strict=True) if axis[1] > 1),
            key=lambda axis: axis[0],
        )
        run: Any = 1
        extends, cell_stride = True, axes[0][0] if axes else 1
        reach = cell_stride
        for stride, size, count in axes:
            extends, reach = extends & (stride == reach), stride * size  # dropped taps leave gaps
            run, extends = np.where(extends, run * np.minimum(count, size), run), extends & (count >= size)
        staged = self._staged(block)
        lines = cells * block.lanes * self.problem.itemsize / cpu.LINE_BYTES
        runs = cells / run * max(block.lanes / max(cell_stride, 1), 1)  # with channels last, each block walks them anew
        runs = runs / block.together
        near, far = (spill(self.problem.footprint, size) for size in (machine.level2_bytes, machine.level3_bytes))
        plane = "gradient's plane" if self.problem.gradient and self.strategy.lanes is Lanes.PIXELS else "plane"
        gaps = cells * block.lanes / block.span * (block.span < cell_stride) * (block.strides.channel < cell_stride)
        gaps = gaps * (
            self.problem.gradient or spill(cells * cell_stride * self.problem.itemsize, machine.level2_bytes)
        )
        return self._move(block, cells, run, cell_stride) | {
            "array gap from level 3": gaps * near,
            "call": 1,
            "array line": lines,
            "array run": runs,
            "array run from level 3": runs * near,
            "array line from memory": lines * far,
            "array run from memory": runs * far,
            f"array line of a {plane} from memory": lines * far * (block.mover.way is Way.PLANES),
            "array line between groups": lines * self._interleaved(block, cells * cell_stride, cell_stride),
            "array opening from memory": np.minimum(lines, runs * OPENING_LINES) * far,
            "mixed vector": block.mixed * block.width / self.native,
            "mixed run": block.mixed_runs,
            "level 2 line": staged / block.together * spill(staged, machine.level1_bytes / cpu.LINE_BYTES),
            "level 3 line": staged / block.together * spill(staged, machine.level2_bytes / cpu.LINE_BYTES),
        }

    def _filled(self, work: Work) -> Work:
        """A sliding tile's boxes may reach far beyond the array, and nothing is moved there."""
        if self.strategy.tile.slide == 1:
            return work
        tiles, extent = self.forms[self.strategy.slide_axis].tiles, self.box[self.strategy.slide_axis]
        share = tiles / (ceil(tiles, extent) * extent)
        return {kind: count * share for kind, count in work.items()}

    def image(self) -> Work:
        work = self._filled(self._carry(self._image))
        work["call"] = 1 / self._band_planes
        return _unless(self.image_in_place, work)

    def result(self) -> Work:
        problem, strategy, form = self.problem, self.strategy, self.forms[-1]
        outputs, planar = [len(form.outputs) for form in self.forms], strategy.lanes is Lanes.PIXELS
        planes, steps = self._planes(outputs, [form.slots for form in self.forms], True) if problem.gradient else (0, 0)
        cells = [count * extent for count, extent in zip(outputs, self.box, strict=True)]
        step = form.origin(1) * form.output_step if planar else max(1, form.output_step // problem.axes[-1].taps)
        sizes, span = [axis.outputs for axis in problem.axes], self.blocking.filter_span * self.blocking.group_span
        block = self._panel_block(problem.gradient, cells, sizes, problem.result, planar)
        mixed, runs = planes * math.prod(self.box), STEP_RUNS * steps
        work = self._carry(block._replace(step=step, mixed=mixed, mixed_runs=runs, span=span))
        return _unless(self.result_in_place, self._filled(work))

    def weights(self) -> Work:
        """Of a whole block."""
        problem, taps = self.problem, [axis.taps for axis in self.problem.axes]
        cells = [min(problem.channels, CHANNEL_UNIT), *taps[1:]]
        planes, steps = self._planes(taps, [len(form.products) for form in self.forms], not problem.gradient)
        block = self._panel_block(not problem.gradient, cells, cells, problem.weights, False)
        work = self._carry(block._replace(mixed=planes * cells[0], mixed_runs=STEP_RUNS * steps))
        # Weights come in long runs, and are no part of the footprint.
        spared = "array run", "array line from", "array opening", "array gap"
        panels = self.blocking.filter_span * self.blocking.group_span / self.strategy.panel_width
        moves = panels * self.blocking.channel_span / cells[0]
        return {kind: count * moves for kind, count in work.items() if not kind.startswith(spared)}

    def _panel_block(self, inward: bool, cells: list[Any], sizes: list[int], strides: Strides, planar: bool) -> Block:
        """One panel's filters, of the weights or the result."""
        problem, strategy = self.problem, self.strategy
        lanes = self._lanes(problem.filters, strategy.filter_lanes)
        mover = choose_mover(problem, strategy, strides, problem.filters, strategy.filter_lanes, planar)
        return Block(inward, cells, sizes, strides, lanes, strategy.panel_width, mover, 1)

    def locate(self) -> Work:
        outputs = [len(form.outputs) * extent for form, extent in zip(self.forms, self.box, strict=True)]
        sides = (self._image.cells, self.strategy.planar), (outputs, self.strategy.lanes is Lanes.PIXELS)
        image, result = (math.prod(cells[:-1] if planar else cells) for cells, planar in sides)
        return {
            "call": 4,
            "located cell": image * (1 - self.image_in_place) + result * (1 - self.result_in_place),
        }
