"""A model of how long a plan takes: it counts the work, and prices each kind in cycles.

Blockings come as arrays, so one evaluation compares them all. Nothing is timed at run time.
"""

import functools
import math
from collections import defaultdict
from typing import Any, NamedTuple

import numpy as np

from .._kernels.tile import Tile, Vectors
from .._machine import cpu
from .blocking import Blocking
from .pairing import sharing
from .problem import Problem, Strides
from .strategy import Lanes, Strategy, square_side

PRICES = {
    "tile cycle": 1.05,
    "tile": 20.0,  # starting one, and leaving its loop
    "tile store": 1.0,
    "lane sum": 4.0,
    "call": 40.0,
    "located cell": 3.0,
    "run": 3.0,
    "copied vector": 1.0,
    "copied scalar": 1.2,
    "transposed vector": 2.0,
    "mixed vector": 1.2,
    "mixed run": 5.0,
    "level 2 line": 1.5,  # each of these is the part of a fetch that arithmetic does not hide
    "level 2 line in tile": 0.5,
    "level 3 line": 3.0,
    "level 3 line in tile": 2.0,
    "array line": 6.0,
    "array run": 30.0,  # before the prefetcher follows
    "round": 10000.0,
}

SCRATCH_BYTES = 6 * 2**20  # per thread; with the spares below, this keeps the promise of 16 MB
SHARED_SPARE_BYTES = 4 * 2**20
SHARED_WEIGHTS = 4

Work = dict[str, Any]  # counts, by the keys of PRICES


def _ceil(dividend: Any, divisor: Any) -> Any:
    return np.ceil(dividend / divisor)


def _total(*parts: tuple[Any, Work]) -> Work:
    """Sum (repeats, work) pairs."""
    total: Work = defaultdict(float)
    for repeats, work in parts:
        for kind, count in work.items():
            total[kind] = total[kind] + repeats * count
    return total


def _price(work: Work) -> Any:
    return sum(PRICES[kind] * count for kind, count in work.items())


def _spill(size: Any, capacity: int) -> Any:
    """The share of `size` bytes that a cache has lost by the time that they are used again."""
    return np.clip(size / capacity - 0.5, 0, 1)


@functools.cache
def cycles_per_term(tile: Tile, itemsize: int, aligned: bool) -> float:
    """Two multiply-adds or two loads a cycle, and four cycles before a sum can be added to again."""
    element = -(-tile.lanes * itemsize // cpu.current().vector_bytes)
    left = (tile.rows + tile.slide - 1) * (element * (1 if aligned else 2) if tile.vectors & Vectors.LEFT else 1)
    right = tile.columns * tile.slide * (element if tile.vectors & Vectors.RIGHT else 1)
    return max(tile.rows * tile.columns * element / 2, (left + right + 1) / 2 / tile.slide, 4.5)


class Side(NamedTuple):
    """One block of an operand, on its way through its port."""

    cells: list[Any]  # per axis, as moved
    mixed: Any  # cells that its transform writes, over all stages
    steps: Any  # runs that those are written in
    size: Any  # cells in the block that the tile sees


class Model:
    def __init__(self, problem: Problem, strategy: Strategy, blocking: Blocking) -> None:
        self.problem, self.strategy, self.blocking = problem, strategy, blocking
        self.cpu, self.forms = cpu.current(), strategy.forms(problem)
        self.line = cpu.LINE_BYTES / problem.itemsize
        self.native = self.cpu.vector_bytes / problem.itemsize
        self.box = [np.asarray(extent, float) for extent in blocking.box]
        self.boxes = math.prod(_ceil(form.tiles, extent) for form, extent in zip(self.forms, self.box, strict=True))
        self.products = math.prod(len(form.products) for form in self.forms)
        self.slots = math.prod(form.slots for form in self.forms)
        self.image = self._image()
        self.rows = self._rows()
        self.panels = blocking.filter_span / strategy.filter_lanes
        self.group_panels = blocking.group_span / strategy.group_lanes
        self.band_blocks = _ceil(blocking.channel_span, strategy.channel_lanes)
        self.filter_blocks = _ceil(problem.filters, blocking.filter_span)
        self.blocks = (
            _ceil(problem.groups, blocking.group_span)
            * _ceil(problem.channels, blocking.channel_span)
            * self.filter_blocks
        )
        # Bytes of the band, of one panel's sums, and of one block of weights.
        self.band = self.image.size * strategy.cell_width * self.band_blocks * problem.itemsize
        pixels = self.rows * (strategy.tile.lanes if strategy.lanes is Lanes.PIXELS else 1)
        self.sums = self.slots * pixels * strategy.panel_width * problem.itemsize
        self.block = (
            self.products * blocking.channel_span * blocking.filter_span * blocking.group_span * float(problem.itemsize)
        )

    def _image(self) -> Side:
        cells, lengths = [], []
        for axis, paired, extent in zip(self.problem.axes, self.strategy.paired, self.box, strict=True):
            share = sharing(axis, paired)
            moved, length = (
                len(share.strands) * extent + sum(share.overhangs),
                len(share.planes if paired else share.strands) * (extent + share.halo),
            )
            cells.append(
                moved if paired else np.minimum(moved, len(sharing(axis, False, shared=False).strands) * extent)
            )
            lengths.append(length if paired else np.minimum(length, axis.taps * extent))
        self.row_pitch = lengths[-1] / (
            len(sharing(self.problem.axes[-1], True).planes) if self.strategy.paired[-1] else 1
        )
        mixed = steps = 0
        for index in np.flatnonzero(self.strategy.paired):
            outer = math.prod(lengths[:index])
            mixed = mixed + outer * lengths[index] * math.prod(cells[index + 1 :])
            steps = steps + outer * len(sharing(self.problem.axes[index], True).planes)
        return Side(cells, mixed, steps, math.prod(lengths))

    def _planes(self, outside: list[int], inside: list[int], inward: bool) -> tuple[int, int]:
        """The planes that a transform of sums or weights writes, and its steps."""
        sizes, ends = (list(outside), inside) if inward else (list(inside), outside)
        planes = steps = 0
        for index in np.flatnonzero(self.strategy.paired):
            sizes[index] = ends[index]
            planes, steps = planes + math.prod(sizes), steps + math.prod(sizes[: index + 1])
        return planes, steps

    def _rows(self) -> Any:
        """Rows of the pixel table."""
        if self.strategy.lanes is not Lanes.PIXELS:
            return math.prod(self.box)
        lanes = self.strategy.tile.lanes
        apart = math.prod(self.box[:-1]) * _ceil(self.box[-1], lanes)
        if len(self.box) == 1 or self.strategy.tile.slide > 1:
            return apart
        return np.minimum(
            apart, math.prod(self.box[:-2]) * _ceil((self.box[-2] - 1) * self.row_pitch + self.box[-1], lanes)
        )

    def _multiply(self, rows: Any, terms: Any) -> Work:
        """One call of the tile kernel."""
        tile = self.strategy.tile
        unit = tile.rows - tile.short_rows
        count = np.maximum(_ceil(rows, unit) * unit, tile.short_rows) / tile.rows
        aligned = self.strategy.lanes is not Lanes.PIXELS or self.problem.axes[-1].taps == 1
        pieces = _ceil(terms, tile.depth * tile.slide)
        stores = rows * pieces * tile.columns
        return {
            "call": 1,
            "tile cycle": count * terms * cycles_per_term(tile, self.problem.itemsize, aligned),
            "tile": count * pieces,
            "tile store" if tile.vectors & Vectors.OUT else "lane sum": stores * max(1, tile.lanes / self.native),
        }

    def _carry(
        self, side: Side, strides: Strides, sizes: list[int], lanes: float, width: int, planar: bool, step: int
    ) -> Work:
        """Move one block, of `lanes` channels in a cell `width` wide, and transform it. `step` is along the last axis."""
        cells, square = math.prod(side.cells), square_side(self.problem.itemsize)
        lane_stride = strides.group if self.strategy.lanes is Lanes.GROUPS else strides.channel
        run, extends = 1, True  # adjacent cells
        for count, size, stride in sorted(zip(side.cells, sizes, strides.axes, strict=True), key=lambda axis: axis[2]):
            if size > 1:
                run, extends = np.where(extends, run * np.minimum(count, size), run), extends & (count >= size)
        last_stride = min((stride for stride, size in zip(strides.axes, sizes, strict=True) if size > 1), default=0)
        work: Work = {"call": 1}
        if planar:
            length = side.cells[-1] / step
            fast = (length >= square) & (step * strides.axes[-1] == 1)
            work |= {
                "run": cells * lanes / length,
                "copied vector": fast * cells * lanes / length * _ceil(length, square),
                "copied scalar": ~fast * cells * lanes,
            }
        elif lane_stride == 1 and lanes >= square:
            work |= {"run": cells, "copied vector": cells * _ceil(lanes, square)}
        else:
            fast = np.logical_and(run >= square, last_stride == 1 and width % square == 0 and step == 1)
            squares = cells * _ceil(lanes, square) * _ceil(run, square) * square / run
            work |= {"transposed vector": fast * squares, "run": ~fast * cells, "copied scalar": ~fast * cells * lanes}
        work["array line"] = cells * lanes / self.line
        work["array run"] = cells / run * (lanes if last_stride == 1 else lanes / max(last_stride, 1))
        touched = (cells + side.mixed) * width * self.problem.itemsize
        work |= {"mixed vector": side.mixed * width / self.native, "mixed run": side.steps}
        work["level 2 line"] = touched / cpu.LINE_BYTES * _spill(touched, self.cpu.level1_bytes)
        work["level 3 line"] = touched / cpu.LINE_BYTES * _spill(touched, self.cpu.level2_bytes)
        return work

    def _filled(self, total: int, lanes: int) -> float:
        """The lanes that a block uses, on average."""
        groups = self.problem.groups
        return total / math.ceil(total / lanes) * groups / math.ceil(groups / self.strategy.group_lanes)

    def _carry_image(self) -> Work:
        problem, strategy, form = self.problem, self.strategy, self.forms[-1]
        axis = problem.axes[-1]
        step = form.origin(1) * form.input_step if strategy.planar else max(1, form.input_step // axis.taps)
        lanes = self._filled(problem.channels, strategy.channel_lanes)
        return self._carry(
            self.image,
            problem.image,
            [axis.inputs for axis in problem.axes],
            lanes,
            strategy.cell_width,
            strategy.planar,
            step,
        )

    def _carry_result(self) -> Work:
        problem, strategy, form = self.problem, self.strategy, self.forms[-1]
        outputs, planar = [len(form.outputs) for form in self.forms], strategy.lanes is Lanes.PIXELS
        planes, steps = self._planes(outputs, [form.slots for form in self.forms], problem.gradient)
        side = Side(
            [count * extent for count, extent in zip(outputs, self.box, strict=True)],
            planes * math.prod(self.box),
            4 * steps,
            0,
        )
        step = form.origin(1) * form.output_step if planar else max(1, form.output_step // problem.axes[-1].taps)
        lanes = self._filled(problem.filters, strategy.filter_lanes)
        return self._carry(
            side, problem.result, [axis.outputs for axis in problem.axes], lanes, strategy.panel_width, planar, step
        )

    def _carry_weights(self) -> Work:
        """A whole block."""
        problem, strategy = self.problem, self.strategy
        taps, chunk = [axis.taps for axis in problem.axes], min(problem.channels, 16)
        planes, steps = self._planes(taps, [len(form.products) for form in self.forms], not problem.gradient)
        side = Side([chunk, *taps[1:]], planes * chunk, 4 * steps, 0)
        work = self._carry(
            side,
            problem.weights,
            [chunk, *taps[1:]],
            self._filled(problem.filters, strategy.filter_lanes),
            strategy.panel_width,
            False,
            1,
        )
        work["array run"] = 0
        return _total((self.group_panels * self.panels * self.blocking.channel_span / chunk, work))

    def _locate(self) -> Work:
        outputs = [len(form.outputs) * extent for form, extent in zip(self.forms, self.box, strict=True)]
        planar = (self.strategy.planar, self.strategy.lanes is Lanes.PIXELS)
        cells = sum(
            math.prod(side[:-1] if rows else side)
            for side, rows in zip((self.image.cells, outputs), planar, strict=True)
        )
        return {"call": 4, "located cell": cells}

    def _correlate(self, threads: int) -> tuple[Any, Work]:
        shared, level2, line = self.blocking.shared, self.cpu.level2_bytes, cpu.LINE_BYTES
        jobs, bands = self.boxes * self.blocks, self.boxes * self.blocks / self.filter_blocks
        sums, weights = self.sums * self.panels, self.block * self.blocks
        # What must stay in level 2 from one use of the band to the next, and of the weights.
        band_lost = _spill(self.band + sums + self.block, level2)
        weights_lost = np.where(shared, _spill(self.band + sums + weights, level2), band_lost)
        slot_band = self.band / self.slots
        traffic = {
            "level 2 line in tile": self.panels
            * self.band
            / line
            * _spill(slot_band + self.block / self.panels / self.slots, self.cpu.level1_bytes),
            "level 3 line in tile": (
                self.band * np.maximum(band_lost, self.panels * _spill(slot_band, level2)) + self.block * weights_lost
            )
            / line,
            "level 2 line": sums / line * _spill(sums + self.band, self.cpu.level1_bytes),
            "level 3 line": sums / line * band_lost,
        }
        packs = np.where(shared, self.blocks, np.where(self.blocks == 1, np.minimum(jobs, threads), jobs))
        return jobs, _total(
            (
                jobs * self.panels * self.slots,
                self._multiply(self.rows, self.products * self.problem.channels / self.slots),
            ),
            (jobs * self.panels, self._carry_result()),
            (jobs, traffic),
            (np.maximum(bands, np.minimum(jobs, threads)) * self.band_blocks, self._carry_image()),
            (
                bands,
                {
                    "level 3 line": self.band / line * _spill(self.band, level2),
                    "level 2 line": self.band / line * _spill(self.band, self.cpu.level1_bytes),
                },
            ),
            (np.maximum(self.boxes, np.minimum(jobs, threads)), self._locate()),
            (packs, self._carry_weights()),
            (packs, {"level 3 line": self.block / line * np.where(shared, 2, _spill(self.block, level2))}),
            (shared * threads, {"round": 1}),
        )

    def _weight_gradient(self, threads: int) -> tuple[Any, Work]:
        blocking, level2, line = self.blocking, self.cpu.level2_bytes, cpu.LINE_BYTES
        jobs = blocking.parts * self.blocks
        visits = _ceil(self.boxes, blocking.parts) * jobs
        bands = visits * self.group_panels
        band_lost = _spill(self.band + self.sums + self.block / self.group_panels / self.panels, level2)
        traffic = {
            "level 2 line in tile": self.panels
            * self.band
            / line
            * _spill((self.band + self.sums) / self.slots, self.cpu.level1_bytes),
            "level 3 line in tile": (
                self.panels * self.band * band_lost
                + self.block / self.group_panels * _spill(self.band + self.sums + self.block, level2)
            )
            / line,
            "level 2 line": (self.band + self.panels * self.sums)
            / line
            * _spill(self.band + self.sums, self.cpu.level1_bytes),
            "level 3 line": (self.band + self.panels * self.sums) / line * band_lost,
        }
        return jobs, _total(
            (
                bands * self.panels * self.slots,
                self._multiply(self.products * blocking.channel_span / self.slots, self.rows),
            ),
            (bands * self.panels, self._carry_result()),
            (bands * self.band_blocks, self._carry_image()),
            (bands, traffic),
            (visits, self._locate()),
            (self.blocks * np.where(blocking.shared, np.maximum(1, threads / self.blocks), 1), self._carry_weights()),
            (
                jobs,
                {
                    "level 3 line": self.block
                    / line
                    * np.where(blocking.shared, 1 + np.maximum(1, threads / self.blocks), _spill(self.block, level2))
                },
            ),
            (blocking.shared * threads, {"round": 1}),
        )

    def work(self, threads: int) -> Work:
        """The work of the thread that finishes last."""
        jobs, work = self._weight_gradient(threads) if self.problem.gradient else self._correlate(threads)
        share = (_ceil(jobs, threads) + 0.1 * (threads > 1)) / jobs  # threads start late, and run unevenly
        return {kind: count * share for kind, count in work.items()}

    def time(self, threads: int) -> Any:
        return _price(self.work(threads))

    def cycles(self, threads: int) -> np.ndarray:
        """A blocking that takes too much memory costs more than any that does not."""
        problem, blocking = self.problem, self.blocking
        staged = (math.prod(self.image.cells) + self.image.mixed) * self.strategy.cell_width * problem.itemsize
        scratch = self.band + staged + self.sums * (self.panels + 2) + self.block * np.logical_not(blocking.shared)
        shared = self.block * self.blocks * blocking.parts * blocking.shared
        excess = np.maximum(
            scratch / SCRATCH_BYTES,
            shared / (SHARED_SPARE_BYTES + SHARED_WEIGHTS * problem.weight_count * problem.itemsize),
        )
        return np.where(excess > 1, 1e30 * excess, self.time(threads))
