"""Counts the work of a correlation."""

import math
from typing import Any

import numpy as np

from ..._machine import cpu
from .. import prefetch
from ..blocking import Keeping
from ..strategy import CHANNEL_UNIT
from ..tiles import Lanes
from .multiplies import average_pieces, multiplies
from .sizes import Sizes
from .work import Work, ceil, spill, total


def _refetches(sizes: Sizes) -> Any:
    """Of each line of the band, per panel: a dense tile uses part of a plane's line, and a long sum evicts it."""
    problem, strategy = sizes.problem, sizes.strategy
    if not strategy.planar or strategy.lanes is not Lanes.FILTERS:
        return 1
    line = cpu.LINE_BYTES / problem.itemsize
    lines = min(problem.channels, strategy.depth) * (2 + strategy.panel_width / line)
    return 1 + 2 * line / strategy.tile.rows * spill(lines, sizes.level1)


def _skipping(sizes: Sizes) -> Any:
    """The share of the boxes whose stretches read only some channels of each cell, which no prefetcher foresees."""
    strategy = sizes.strategy
    if strategy.planar or strategy.lanes is not Lanes.FILTERS:
        return 0
    return sizes.traffic.image_in_place * (sizes.problem.channels > min(strategy.depth, sizes.blocking.channel_span))


def _block(sizes: Sizes, stretches: Any) -> Work:
    """The lines that one block loses. A stretch reads its share of the band for each panel, and adds to their sums."""
    problem, strategy, level1, level2 = sizes.problem, sizes.strategy, sizes.level1, sizes.level2
    band, sums, one_by_one = sizes.band, sizes.sums * sizes.panels, sizes.blocking.keeping == Keeping.CURRENT
    at_once = np.where(one_by_one, 1, sizes.panels)
    weights, live_sums = sizes.panel * at_once, sums if strategy.sections > 1 else sizes.sums * at_once
    # Each stride phase of a transposed axis reads the same band again.
    phases = math.prod(min(axis.stride, axis.taps) for axis in problem.axes if axis.transposed)
    shares = sizes.slots / phases * min(stretches, math.ceil(sizes.blocking.channel_span / CHANNEL_UNIT))

    # Level 2 must hold one block's work for the band to stay, and all the weights for them to.
    share_lost = spill(np.where(one_by_one, band, (band + sizes.panel) / shares), level1)
    sums_lost = spill((band + weights) / shares + sizes.sums * at_once, level2)
    band_lost = spill(band + live_sums + weights + sizes.next_band, level2)
    weights_lost = np.where(one_by_one, band_lost, spill(band + sums + sizes.weights, level2))

    reads, added, resumed = sizes.panels * phases * band, (stretches - 1) * sums, (1 - 1 / strategy.sections) * sums
    far_reads = np.maximum(band * band_lost * sizes.panels / at_once, reads * spill(band / shares + sizes.sums, level2))
    moved = sums / strategy.sections * np.logical_not(sizes.traffic.result_in_place)
    rereads = np.maximum(sum(number * share for number, _, share in average_pieces(sizes.traffic)) - 1, 0)
    across = strategy.lanes in (Lanes.PIXELS, Lanes.CHANNELS)  # no prefetcher foresees each term's plane
    prefetched = sizes.next_band * (strategy.repeats > 1 and prefetch.pays_for_image(problem, strategy))
    return {
        "job": 1,
        "line prefetched too early": prefetched * band_lost,
        "level 2 line": moved * spill(live_sums + band, level1),
        "level 2 line in tile": reads * share_lost * _refetches(sizes) + added + resumed,
        "level 2 line across planes": reads * share_lost * across,
        "level 3 line": moved * band_lost,
        "level 3 line in tile": far_reads + added * sums_lost + resumed * band_lost,
        "level 3 line across planes": reads * band_lost * across,
        "level 3 line across cells": reads * band_lost * _skipping(sizes),
        "level 3 weights line": sizes.block * weights_lost,
        "weights line from memory": sizes.block * spill(sizes.weights, sizes.level3),
        "level 3 reread line": sizes.block * rereads * band_lost,
    }


def _unpacked(sizes: Sizes) -> Work:
    """A panel in place. Channels that lie far apart crowd the cache's sets, so each tile fetches them anew."""
    problem, width, strides = sizes.problem, sizes.strategy.panel_width, sizes.problem.weights
    lines = problem.itemsize / cpu.LINE_BYTES
    spread = min(width, math.ceil(width * abs(strides.channel) * lines))
    adjacent = sizes.taps if strides.axes[-1] < strides.axes[0] else 1
    scattered = abs(strides.axes[0]) * lines > max(1, adjacent * width * lines)
    panel = scattered * sizes.slots * sizes.blocking.channel_span * max(spread, sizes.taps * width * lines)
    tiles = ceil(sizes.traffic.rows, sizes.strategy.tile.rows)
    lost = spill(problem.weight_count * lines / problem.groups, sizes.level2)
    return {"scattered line": panel * tiles, "scattered level 3 line": panel * lost * (tiles * sizes.slots > 1)}


def count(sizes: Sizes, threads: int) -> tuple[Any, Work]:
    """The jobs, and all their work."""
    strategy, blocking, traffic, band = sizes.strategy, sizes.blocking, sizes.traffic, sizes.band
    visits = sizes.boxes * sizes.blocks
    jobs = visits / strategy.sections
    busy = np.minimum(jobs, threads)
    terms = sizes.taps * blocking.channel_span / strategy.term_channels
    stretches = strategy.stretches(terms)
    bands = visits if strategy.sections > 1 else np.maximum(jobs / sizes.filter_blocks, busy)
    banded = {"level 2 line": band * spill(band, sizes.level1), "level 3 line": band * spill(band, sizes.level2)}
    packs = np.choose(blocking.keeping, [visits, np.minimum(visits, busy * sizes.blocks), sizes.blocks, 0])
    packed = {
        "shared line": sizes.block * sizes.is_shared * np.minimum(sizes.boxes, threads),
        "level 3 packed line": sizes.block
        * spill(2 * sizes.kept + band, sizes.level2),  # its source passes through too
    }
    # Threads that share a sample pass the lines between their boxes to and fro, and in place do so with each stretch.
    problem, batch = sizes.problem, sizes.problem.axes[0].outputs
    contended = traffic.result_in_place & (sizes.boxes <= threads) & (sizes.boxes > batch)
    splits_planes = (sizes.boxes > batch) & (batch % threads > 0 and problem.result.axes[-1] == 1)
    return jobs, total(
        (np.maximum(sizes.boxes, busy), traffic.locate()),
        (bands * sizes.band_blocks, traffic.image()),
        (bands * (1 - traffic.image_in_place), banded),
        (packs, traffic.weights()),
        (packs, packed),
        (visits * sizes.panels * (blocking.keeping == Keeping.IN_PLACE), _unpacked(sizes)),
        (visits * sizes.panels * sizes.slots, multiplies(traffic, terms)),
        (visits, _block(sizes, stretches)),
        (visits * contended, {"shared line": 3 * blocking.filter_span * stretches}),
        (splits_planes * problem.groups * problem.filters, {"split plane": 1}),
        (jobs * sizes.panels, traffic.result()),
    )
