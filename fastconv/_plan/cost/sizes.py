"""Into how many parts a plan cuts its work, and how much of the cache each takes."""

import math

import numpy as np

from ..._machine import cpu
from ..blocking import Blocking, Keeping
from ..pairing import spare_planes
from ..problem import Problem
from ..strategy import Strategy
from .traffic import Traffic
from .work import ceil


class Sizes:
    def __init__(self, problem: Problem, strategy: Strategy, blocking: Blocking) -> None:
        self.problem, self.strategy, self.blocking = problem, strategy, blocking
        self.traffic = traffic = Traffic(problem, strategy, blocking)
        self.is_shared = np.equal(blocking.keeping, Keeping.SHARED)
        forms, gradient = traffic.forms, problem.gradient
        self.boxes = math.prod(ceil(form.tiles, extent) for form, extent in zip(forms, traffic.box, strict=True))
        self.slots = math.prod(form.slots for form in forms)
        self.taps = math.prod(len(form.products) for form in forms) / self.slots  # of an average slot
        self.panels = blocking.filter_span / strategy.filter_lanes
        self.group_panels = blocking.group_span / strategy.group_lanes
        self.band_blocks = ceil(blocking.channel_span, strategy.channel_lanes)
        self.filter_blocks = ceil(problem.filters, blocking.filter_span)
        rows_of_blocks = ceil(problem.groups, blocking.group_span) * ceil(problem.channels, blocking.channel_span)
        self.blocks = rows_of_blocks * self.filter_blocks

        # The rest are in cache lines.
        lines, machine = problem.itemsize / cpu.LINE_BYTES, cpu.current()
        caches = machine.level1_bytes, machine.level2_bytes, machine.level3_bytes
        self.level1, self.level2, self.level3 = (size / cpu.LINE_BYTES for size in caches)
        self.band = (traffic.band_cells * strategy.cell_width * lines + 0.5 * strategy.planar) * self.band_blocks
        self.next_band = traffic.prefetched_lines * self.band_blocks
        planes = self.slots if gradient else math.prod(len(form.outputs) for form in forms) + spare_planes(forms)
        pixels = traffic.rows * strategy.row_pixels
        self.sums = planes * pixels * strategy.panel_width * lines  # of one panel
        self.panel = self.slots * self.taps * blocking.channel_span * strategy.panel_width * lines
        self.block = self.panel * self.panels * self.group_panels
        self.weights = self.block * self.blocks
        self.kept = blocking.kept(problem, self.panel, self.block, self.blocks, self.boxes)
        self.scratch = self.band + traffic.staged_lines + self.sums * (3 if gradient else self.panels) + self.kept
