"""A model of how long a plan takes: it counts the work, and prices each kind in cycles.

Blockings come as arrays, so one evaluation compares them all. Nothing is timed at run time.
"""

import math
from typing import Any

import numpy as np

from .._machine import cpu
from .blocking import Blocking, Keeping
from .multiplies import average_pieces, multiplies
from .pairing import spare_planes
from .prices import PRICES
from .problem import Problem
from .strategy import CHANNEL_UNIT, Lanes, Strategy
from .traffic import Traffic, Work, ceil, spill, total

SCRATCH_BYTES = 5 * 2**20  # per thread; with the spares below, this keeps the promise of 16 MB
SHARED_SPARE_BYTES = 4 * 2**20
SHARED_WEIGHTS = 4
UNAFFORDABLE = 1e30
THRIFT = 0.025  # the gain that must repay each further level 2 cache of scratch, beyond the weights' size
UNEVEN = 0.15  # of a job: threads start late, and do not end together


class Model:
    def __init__(self, problem: Problem, strategy: Strategy, blocking: Blocking) -> None:
        self.problem, self.strategy, self.blocking, self.cpu = problem, strategy, blocking, cpu.current()
        self.traffic = traffic = Traffic(problem, strategy, blocking)
        forms, self.shared = traffic.forms, np.equal(blocking.keeping, Keeping.SHARED)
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
        outputs = math.prod(len(form.outputs) for form in forms)
        planes = self.slots if problem.gradient else outputs + spare_planes(forms)
        self.band = (traffic.band_cells * strategy.cell_width * lines + 0.5 * strategy.planar) * self.band_blocks
        self.sums = (
            planes
            * traffic.rows
            * (strategy.tile.lanes if strategy.lanes is Lanes.PIXELS else 1)
            * strategy.panel_width
            * lines
        )
        self.block = self.products * lines * blocking.channel_span * blocking.filter_span * blocking.group_span
        self.level1, self.level2 = self.cpu.level1_bytes / cpu.LINE_BYTES, self.cpu.level2_bytes / cpu.LINE_BYTES

    def _carry_weights(self) -> Work:
        return total((self.group_panels * self.panels * self.blocking.channel_span, self.traffic.weights()))

    def _correlate(self, threads: int) -> tuple[Any, Work]:
        traffic, keeping, sections = self.traffic, self.blocking.keeping, self.strategy.sections
        visits = self.boxes * self.blocks
        jobs = visits / sections
        busy = np.minimum(jobs, threads)
        bands = visits if sections > 1 else np.maximum(jobs / self.filter_blocks, busy)
        terms = self.products * self.blocking.channel_span / self.slots / self.strategy.term_channels
        banded = {
            "level 2 line": self.band * spill(self.band, self.level1),
            "level 3 line": self.band * spill(self.band, self.level2),
        }
        packs = np.choose(keeping, [visits, np.minimum(visits, busy * self.blocks), self.blocks, 0])
        # Threads that write one sample side by side, in place, pass the lines between them to and fro.
        contended = traffic.result_in_place & (self.boxes <= threads) & (self.boxes > self.problem.axes[0].outputs)
        packed = {
            "shared line": self.block * self.shared * np.minimum(self.boxes, threads),
            "level 3 line": self.block * spill(self._kept(), self.level2),
        }
        return jobs, total(
            (visits * self.panels * self.slots, multiplies(traffic, terms)),
            (visits * self.panels * (keeping == Keeping.IN_PLACE), self._unpacked()),
            (visits * contended, {"shared line": 3 * self.blocking.filter_span * self.strategy.stretches(terms)}),
            (jobs * self.panels, traffic.result()),
            (visits, self._correlation_misses(terms)),
            (bands * self.band_blocks, traffic.image()),
            (bands * (1 - traffic.image_in_place), banded),
            (np.maximum(self.boxes, busy), traffic.locate()),
            (packs, self._carry_weights()),
            (packs, packed),
            (self.shared * threads, {"round": 1}),
        )

    def _correlation_misses(self, terms: float) -> Work:
        """Of one block. A stretch of terms reads its share of the band for every panel; the next adds to its sums."""
        band, level1, level2, sections = self.band, self.level1, self.level2, self.strategy.sections
        stretches, current = self.strategy.stretches(terms), self.blocking.keeping == Keeping.CURRENT
        at_once, sums = np.where(current, 1, self.panels), self.sums * self.panels
        weights, live_sums = self.block / self.panels * at_once, sums if sections > 1 else self.sums * at_once
        # Each stride phase of a transposed axis reads the same band again.
        phases = math.prod(min(axis.stride, axis.taps) for axis in self.problem.axes if axis.transposed)
        shares = self.slots / phases * min(stretches, math.ceil(self.blocking.channel_span / CHANNEL_UNIT))
        reused = np.where(current, band, (band + self.block / self.panels) / shares)  # from one panel to the next
        share_lost = spill(reused, level1)
        sums_lost = spill((band + weights) / shares + self.sums * at_once, level2)
        # Level 2 must hold one block's work for the band to stay, and all the weights for them to.
        band_lost = spill(band + live_sums + weights + self.traffic.prefetched_lines * self.band_blocks, level2)
        all_lost = spill(band + sums + self.block * self.blocks, level2)
        reads, added, resumed = self.panels * phases * band, (stretches - 1) * sums, (1 - 1 / sections) * sums
        moved = sums / sections * np.logical_not(self.traffic.result_in_place)
        far_reads = np.maximum(
            band * band_lost * self.panels / at_once, reads * spill(band / shares + self.sums, level2)
        )
        rereads = sum(number * share for number, _, share in average_pieces(self.traffic))
        across = self.strategy.lanes in (Lanes.PIXELS, Lanes.CHANNELS)  # no prefetcher foresees each term's plane
        return {
            "job": 1,
            "level 2 line": moved * spill(live_sums + band, level1),
            "level 2 line in tile": reads * share_lost * self._refetches() + added + resumed,
            "level 2 line across planes": reads * share_lost * across,
            "level 3 line": moved * band_lost,
            "level 3 line in tile": far_reads + added * sums_lost + resumed * band_lost,
            "level 3 line across planes": reads * band_lost * across,
            "level 3 weights line": self.block * np.where(current, band_lost, all_lost),
            "level 3 reread line": self.block * (rereads - 1) * band_lost,
        }

    def _unpacked(self) -> Work:
        """A panel in place. Channels that lie far apart crowd the cache's sets, so each tile fetches them anew."""
        problem, strategy = self.problem, self.strategy
        lines, taps = problem.itemsize / cpu.LINE_BYTES, self.products / self.slots
        spread = min(strategy.panel_width, math.ceil(strategy.panel_width * abs(problem.weights.channel) * lines))
        adjacent = taps if problem.weights.axes[-1] < problem.weights.axes[0] else 1
        scattered = abs(problem.weights.axes[0]) * lines > max(1, adjacent * strategy.panel_width * lines)
        panel = scattered * self.slots * self.blocking.channel_span * max(spread, taps * strategy.panel_width * lines)
        tiles = ceil(self.traffic.rows, strategy.tile.rows)
        lost = spill(problem.weight_count * lines / problem.groups, self.level2)
        return {
            "scattered line": panel * tiles,
            "scattered level 3 line": panel * lost * (tiles * self.slots > 1),
        }

    def _weight_gradient(self, threads: int) -> tuple[Any, Work]:
        blocking, band, level1, level2, traffic = self.blocking, self.band, self.level1, self.level2, self.traffic
        jobs = blocking.parts * self.blocks
        visits = ceil(self.boxes, blocking.parts) * jobs
        bands, block = visits * self.group_panels, self.block / self.group_panels
        moved = band * (1 - traffic.image_in_place) + self.panels * self.sums * (1 - traffic.result_in_place)
        band_lost = spill(band + self.sums + block / self.panels + traffic.prefetched_lines * self.band_blocks, level2)
        misses = {
            "level 2 line in tile": self.panels * band * spill((band + self.sums) / self.slots, level1),
            "level 3 line in tile": self.panels * band * band_lost,
            "level 3 weights line": block * spill(band + self.sums + self.block, level2),
            "level 2 line": moved * spill(band + self.sums, level1),
            "level 3 line": moved * band_lost,
            "job": 1,
        }
        panels = self.blocks * self.panels * self.group_panels
        splits_rows = (threads > 1) & (blocking.channel_span < self.problem.channels)  # prefetchers then steal lines
        idle = np.where(self.shared, np.maximum(1, threads / panels), 1)  # few panels are added up on few threads
        return jobs, total(
            (
                bands * self.panels * self.slots,
                multiplies(traffic, self.products * blocking.channel_span / self.slots),
            ),
            (bands * self.panels, traffic.result()),
            (bands * self.band_blocks, traffic.image()),
            (bands, misses),
            (visits, traffic.locate()),
            (self.blocks * idle, self._carry_weights()),
            (self.blocks * splits_rows, {"shared run": blocking.filter_span}),
            (
                jobs,
                {
                    "shared line": self.block * self.shared * idle,
                    "level 3 line": self.block * spill(self.block, level2),
                },
            ),
            (np.minimum(jobs, threads), {"level 3 line": self._scratch()}),
            (self.shared * threads, {"round": 1}),
        )

    def _refetches(self) -> Any:
        """Of each line of the band, per panel: a dense tile uses part of a plane's line, and a long sum evicts it."""
        if not self.strategy.planar or self.strategy.lanes is not Lanes.FILTERS:
            return 1
        tile, line = self.strategy.tile, cpu.LINE_BYTES / self.problem.itemsize
        lines = min(self.problem.channels, self.strategy.depth) * (2 + self.strategy.panel_width / line)
        return 1 + 2 * line / tile.rows * spill(lines, self.level1)

    def _kept(self) -> Any:
        """Cache lines of weights in one thread's scratch."""
        current = 1 if self.problem.gradient else 1 / self.panels
        return self.block * np.choose(self.blocking.keeping, [current, self.blocks, 0, 0])

    def _scratch(self) -> Any:
        """Cache lines of one thread's scratch."""
        sums = self.sums * (3 if self.problem.gradient else self.panels)
        return self.band + self.traffic.staged_lines + sums + self._kept()

    def work(self, threads: int) -> Work:
        """The work of the thread that finishes last."""
        jobs, work = self._weight_gradient(threads) if self.problem.gradient else self._correlate(threads)
        share = (ceil(jobs, threads) + UNEVEN * (threads > 1)) / jobs
        return {kind: count * share for kind, count in work.items()}

    def time(self, threads: int) -> Any:
        return sum(PRICES[kind] * count for kind, count in self.work(threads).items())

    def cycles(self, threads: int) -> np.ndarray:
        """The time, weighted against memory. A blocking that takes too much costs more than any that does not."""
        problem, blocking, scratch = self.problem, self.blocking, self._scratch()
        shared = self.block * self.blocks * blocking.parts * self.shared
        shared_limit = SHARED_SPARE_BYTES + SHARED_WEIGHTS * problem.weight_count * problem.itemsize
        excess = np.maximum(scratch / SCRATCH_BYTES, shared / shared_limit) * cpu.LINE_BYTES
        thrift = 1 + THRIFT * np.maximum((scratch - self._kept() - self.block * self.blocks) / self.level2 - 1, 0)
        return np.where(excess > 1, UNAFFORDABLE * excess, self.time(threads) * thrift)
