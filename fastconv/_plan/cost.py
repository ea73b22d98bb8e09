"""A model of how long a plan takes: it counts the work, and prices each kind in cycles.

Blockings come as arrays, so one evaluation compares them all. Nothing is timed at run time.
"""

import functools
import math
from typing import Any

import numpy as np

from .._kernels.tile import Tile, Vectors
from .._machine import cpu
from .blocking import Blocking
from .problem import Problem
from .strategy import Lanes, Strategy
from .traffic import Traffic, Work, ceil, spill, total

# Least squares over random plans of some hundred layers. A line's price is the part of its fetch
# that arithmetic does not hide.
PRICES = {
    "tile cycle": 0.72,
    "tile load": 0.17,
    "tile": 8.0,
    "tile store": 1.7,
    "lane sum": 2.2,
    "call": 32.0,
    "job": 280.0,
    "round": 11000.0,
    "located cell": 1.8,
    "run": 2.5,
    "copied vector": 0.8,
    "copied scalar": 1.2,
    "transposed vector": 2.7,
    "mixed vector": 1.3,
    "mixed run": 12.0,
    "level 2 line": 0.8,
    "level 2 line in tile": 0.6,
    "level 3 line": 1.9,
    "level 3 line in tile": 1.6,
    "level 3 weights line": 0.9,
    "shared line": 14.0,
    "strided line": 1.5,
    "array line": 5.0,
    "array run": 5.0,
}

SCRATCH_BYTES = 5 * 2**20  # per thread; with the spares below, this keeps the promise of 16 MB
SHARED_SPARE_BYTES = 4 * 2**20
SHARED_WEIGHTS = 4
UNAFFORDABLE = 1e30


@functools.cache
def per_term(tile: Tile, itemsize: int, aligned: bool) -> tuple[float, float]:
    """(cycles, loads) per tap: two multiply-adds or two loads a cycle, and four cycles between additions to a sum."""
    element = -(-tile.lanes * itemsize // cpu.current().vector_bytes)
    left = (tile.rows + tile.slide - 1) * (element * (1 if aligned else 2) if tile.vectors & Vectors.LEFT else 1)
    right = tile.columns * tile.slide * (element if tile.vectors & Vectors.RIGHT else 1)
    loads = (left + right + 1) / tile.slide
    return max(tile.rows * tile.columns * element / 2, loads / 2, 4.5), loads


class Model:
    def __init__(self, problem: Problem, strategy: Strategy, blocking: Blocking) -> None:
        self.problem, self.strategy, self.blocking, self.cpu = problem, strategy, blocking, cpu.current()
        self.traffic = traffic = Traffic(problem, strategy, blocking.box)
        forms = traffic.forms
        self.boxes = math.prod(ceil(form.tiles, extent) for form, extent in zip(forms, traffic.box, strict=True))
        self.products = math.prod(len(form.products) for form in forms)
        self.slots = math.prod(form.slots for form in forms)
        self.panels = blocking.filter_span / strategy.filter_lanes
        self.group_panels = blocking.group_span / strategy.group_lanes
        self.band_blocks = ceil(blocking.channel_span, strategy.channel_lanes)
        self.filter_blocks = ceil(problem.filters, blocking.filter_span)
        self.blocks = (
            ceil(problem.groups, blocking.group_span)
            * ceil(problem.channels, blocking.channel_span)
            * self.filter_blocks
        )
        # Cache lines of the band, of one panel's sums, and of one block of weights.
        lines = problem.itemsize / cpu.LINE_BYTES
        planes = self.slots if problem.gradient else math.prod(len(form.outputs) for form in forms)
        self.band = traffic.band_cells * strategy.cell_width * self.band_blocks * lines
        self.sums = (
            planes
            * traffic.rows
            * (strategy.tile.lanes if strategy.lanes is Lanes.PIXELS else 1)
            * strategy.panel_width
            * lines
        )
        self.block = self.products * lines * blocking.channel_span * blocking.filter_span * blocking.group_span
        self.level1, self.level2 = self.cpu.level1_bytes / cpu.LINE_BYTES, self.cpu.level2_bytes / cpu.LINE_BYTES

    def _multiply(self, rows: Any, terms: Any, targets: float) -> Work:
        """One call of the tile kernel."""
        tile = self.strategy.tile
        unit = tile.rows - tile.short_rows
        count = (
            np.maximum(ceil(rows, unit) * unit, tile.short_rows) / tile.rows if tile.slide == 1 else rows / tile.rows
        )
        aligned = self.strategy.lanes is not Lanes.PIXELS or self.problem.axes[-1].taps == 1
        cycles, loads = per_term(tile, self.problem.itemsize, aligned)
        pieces = ceil(terms, tile.depth * tile.slide)
        stores = rows * pieces * targets * tile.columns * max(1, tile.lanes / self.traffic.native)
        return {
            "call": 1,
            "tile cycle": count * terms * cycles,
            "tile load": count * terms * loads,
            "tile": count * pieces,
            "tile store" if tile.vectors & Vectors.OUT else "lane sum": stores,
        }

    def _carry_weights(self) -> Work:
        return total((self.group_panels * self.panels * self.blocking.channel_span, self.traffic.weights()))

    def _correlate(self, threads: int) -> tuple[Any, Work]:
        shared, band, level1, level2, traffic = self.blocking.shared, self.band, self.level1, self.level2, self.traffic
        jobs, bands = self.boxes * self.blocks, self.boxes * self.blocks / self.filter_blocks
        busy, sums, slot_band = np.minimum(jobs, threads), self.sums * self.panels, band / self.slots
        targets = math.prod(sum(map(len, form.outputs)) / form.slots for form in traffic.forms)
        # Level 2 must hold one job for the band to stay, and all the weights for them to.
        band_lost = spill(band + sums + self.block + traffic.prefetched_lines * self.band_blocks, level2)
        weights_lost = np.where(
            shared | self.blocking.resident, spill(band + sums + self.block * self.blocks, level2), band_lost
        )
        misses = {
            "level 2 line in tile": self.panels
            * band
            * spill(slot_band + self.block / self.panels / self.slots, level1)
            * self._refetches(),
            "level 3 line in tile": band * np.maximum(band_lost, self.panels * spill(slot_band + sums, level2)),
            "level 3 weights line": self.block * weights_lost,
            "level 2 line": sums * spill(sums + band, level1),
            "level 3 line": sums * band_lost,
            "job": 1,
        }
        packs = np.where(
            shared, self.blocks, np.where(self.blocking.resident, np.minimum(jobs, busy * self.blocks), jobs)
        )
        return jobs, total(
            (
                jobs * self.panels * self.slots,
                self._multiply(traffic.rows, self.products * self.problem.channels / self.slots, targets),
            ),
            (jobs * self.panels, traffic.result()),
            (jobs, misses),
            (np.maximum(bands, busy) * self.band_blocks, traffic.image()),
            (
                np.maximum(bands, busy),
                {"level 3 line": band * spill(band, level2), "level 2 line": band * spill(band, level1)},
            ),
            (np.maximum(self.boxes, busy), traffic.locate()),
            (packs, self._carry_weights()),
            (
                packs,
                {
                    "shared line": self.block * shared * np.minimum(self.boxes, threads),
                    "level 3 line": self.block * spill(self._kept(), level2),
                },
            ),
            (shared * threads, {"round": 1}),
        )

    def _weight_gradient(self, threads: int) -> tuple[Any, Work]:
        blocking, band, level1, level2, traffic = self.blocking, self.band, self.level1, self.level2, self.traffic
        jobs = blocking.parts * self.blocks
        visits = ceil(self.boxes, blocking.parts) * jobs
        bands, block, moved = visits * self.group_panels, self.block / self.group_panels, band + self.panels * self.sums
        band_lost = spill(band + self.sums + block / self.panels + traffic.prefetched_lines * self.band_blocks, level2)
        misses = {
            "level 2 line in tile": self.panels * band * spill((band + self.sums) / self.slots, level1),
            "level 3 line in tile": self.panels * band * band_lost,
            "level 3 weights line": block * spill(band + self.sums + self.block, level2),
            "level 2 line": moved * spill(band + self.sums, level1),
            "level 3 line": moved * band_lost,
            "job": 1,
        }
        idle = np.where(
            blocking.shared, np.maximum(1, threads / self.blocks), 1
        )  # few blocks are added up on few threads
        return jobs, total(
            (
                bands * self.panels * self.slots,
                self._multiply(self.products * blocking.channel_span / self.slots, traffic.rows, 1),
            ),
            (bands * self.panels, traffic.result()),
            (bands * self.band_blocks, traffic.image()),
            (bands, misses),
            (visits, traffic.locate()),
            (self.blocks * idle, self._carry_weights()),
            (
                jobs,
                {
                    "shared line": self.block * blocking.shared * idle,
                    "level 3 line": self.block * spill(self.block, level2),
                },
            ),
            (np.minimum(jobs, threads), {"level 3 line": self._scratch()}),
            (blocking.shared * threads, {"round": 1}),
        )

    def _refetches(self) -> Any:
        """Of each line of the band, per panel: a dense tile uses part of a plane's line, and a long sum evicts it."""
        if not self.strategy.planar or self.strategy.lanes is not Lanes.FILTERS:
            return 1
        tile, line = self.strategy.tile, cpu.LINE_BYTES / self.problem.itemsize
        lines = min(self.problem.channels, tile.depth) * (2 + self.strategy.panel_width / line)
        return 1 + 2 * line / tile.rows * spill(lines, self.level1)

    def _kept(self) -> Any:
        """Cache lines of weights in one thread's scratch."""
        return self.block * np.where(self.blocking.shared, 0, np.where(self.blocking.resident, self.blocks, 1))

    def _scratch(self) -> Any:
        """Cache lines of one thread's scratch."""
        sums = self.sums * (3 if self.problem.gradient else self.panels)
        return self.band + self.traffic.staged_lines + sums + self._kept()

    def work(self, threads: int) -> Work:
        """The work of the thread that finishes last."""
        jobs, work = self._weight_gradient(threads) if self.problem.gradient else self._correlate(threads)
        share = (ceil(jobs, threads) + 0.35 * (threads > 1)) / jobs  # threads start late, and run unevenly
        return {kind: count * share for kind, count in work.items()}

    def time(self, threads: int) -> Any:
        return sum(PRICES[kind] * count for kind, count in self.work(threads).items())

    def cycles(self, threads: int) -> np.ndarray:
        """The time, except that a blocking that takes too much memory costs more than any that does not."""
        problem, blocking = self.problem, self.blocking
        shared = self.block * self.blocks * blocking.parts * blocking.shared
        shared_limit = SHARED_SPARE_BYTES + SHARED_WEIGHTS * problem.weight_count * problem.itemsize
        excess = np.maximum(self._scratch() / SCRATCH_BYTES, shared / shared_limit) * cpu.LINE_BYTES
        return np.where(excess > 1, UNAFFORDABLE * excess, self.time(threads))
