"""Counts the tile's work on one box."""

import functools
import itertools
import math
from collections import Counter
from typing import Any, NamedTuple

import numpy as np

from ..._kernels.tile import Tile, Vectors
from ..._machine import cpu
from ..edges import Edges, find_edges
from ..pairing import form
from ..problem import LEVEL1_WAY_BYTES, Problem
from ..strategy import Strategy
from ..tiles import Lanes, covering, sliding_terms, vector_registers
from .traffic import Traffic
from .work import Work, ceil, spill, total

NUMPY_ALIGNMENT = 16  # bytes. In place, wider vectors often straddle two cache lines
UNALIGNED_TERMS = 3  # what an unshared term is worth if each of its loads straddles two


@functools.cache
def per_term(tile: Tile, itemsize: int, aligned: bool) -> tuple[float, float]:
    """(cycles, loads) per tap: two multiply-adds or two loads a cycle, and four cycles between additions to a sum."""
    element = vector_registers(tile.lanes, itemsize)
    left = tile.cells * (element * (1 if aligned else 2) if tile.vectors & Vectors.LEFT else 1)
    right = tile.columns * tile.slide * (element if tile.vectors & Vectors.RIGHT else 1)
    loads = (left + right + 1) / tile.slide
    return max(tile.rows * tile.columns * element / 2, loads / 2, 4.5), loads


def _per_tap(problem: Problem, strategy: Strategy, rows: int, aligned: bool) -> Any:
    """`per_term`, on average over whole terms and single taps."""
    tile = strategy.tile._replace(rows=rows)
    if tile.slide == 1:
        return per_term(tile, problem.itemsize, aligned)
    shares: Counter[Tile] = Counter()
    for taps in map(len, form(problem.axes[strategy.slide_axis], False).members):
        whole = tile.for_taps(taps)
        singles = len(sliding_terms(taps, whole.slide, strategy.tap_spacing)[1])
        shares[whole] += taps - singles
        shares[tile.for_taps(1)] += singles
    return np.average([per_term(each, problem.itemsize, aligned) for each in shares], 0, list(shares.values()))


def panels_worth(problem: Problem, strategy: Strategy) -> float:
    """A group's panels, with the last counted by the time of its tile."""
    tiles = strategy.last_tile(problem.filters), strategy.tile
    last, whole = (per_term(tile, problem.itemsize, True)[0] for tile in tiles)
    return (problem.filters - 1) // strategy.filter_lanes + last / whole


class Pieces(NamedTuple):
    """Those of one shape, in an average box."""

    number: Any
    pixels: Any
    taps: Any  # the share that they sum


def _along(edges: Edges, extent: Any, slides: bool) -> list[Pieces]:
    """The interior, and the runs of the rim. A sliding tile is never cut up."""
    if slides:
        return [Pieces(1, extent, edges.live / edges.tiles)]
    inner, boxes = len(edges.interior), ceil(edges.tiles, extent)

    def shape(tiles: int, runs: int, taps: float) -> Pieces:
        pixels = np.minimum(extent, math.ceil(tiles / runs))
        return Pieces(tiles / boxes / pixels, pixels, taps)

    shapes = [shape(inner, 1, 1)] if inner else []
    if edges.rim:
        shapes.append(shape(edges.rim, len(edges.ends) - 1 - len(shapes), (edges.live - inner) / edges.rim))
    return shapes


def average_pieces(traffic: Traffic) -> list[Pieces]:
    problem, strategy = traffic.problem, traffic.strategy
    if not strategy.trims:
        return [Pieces(1, traffic.rows, 1)]
    axes = [
        _along(edges, extent, axis == strategy.slide_axis)
        for axis, (edges, extent) in enumerate(zip(map(find_edges, problem.axes), traffic.computed, strict=True))
    ]
    return [Pieces(*map(math.prod, zip(*shape, strict=True))) for shape in itertools.product(*axes)]


def _misses(traffic: Traffic, terms: Any) -> Work:
    """Per tile and term of a stretch. The right side should stay in level 1, beside the left and the table of terms."""
    problem, strategy, tile = traffic.problem, traffic.strategy, traffic.strategy.tile
    level1 = cpu.current().level1_bytes / cpu.LINE_BYTES
    right, left = (
        count * (tile.lanes if tile.vectors & side else 1) * problem.itemsize / cpu.LINE_BYTES
        for count, side in ((tile.columns, Vectors.RIGHT), (tile.rows, Vectors.LEFT))
    )
    work = {"level 2 right line": right * spill(terms * (right + left + 0.25) / tile.slide, level1)}
    if problem.gradient and strategy.lanes is Lanes.GROUPS:
        # Each term may take a line of either side. In place, those may share a few sets.
        crowding = math.gcd(problem.image.axes[-1] * problem.itemsize, LEVEL1_WAY_BYTES) / cpu.LINE_BYTES
        lines = 2 * terms * np.where(traffic.image_in_place, crowding, strategy.repeats > 1)
        work["level 2 line of a wide cell"] = spill(lines, level1)
    return work


def _product(traffic: Traffic, rows: Any, terms: Any) -> Work:
    problem, strategy, tile = traffic.problem, traffic.strategy, traffic.strategy.tile
    aligned = strategy.lanes is not Lanes.PIXELS or problem.axes[-1].taps == 1
    talls, shorts = (count * strategy.repeats for count in covering(tile, rows))
    (tall_cycles, tall_loads), (short_cycles, short_loads) = (
        _per_tap(problem, strategy, height, aligned) for height in (tile.rows, tile.short_rows)
    )
    share = panels_worth(problem, strategy) / ceil(problem.filters, strategy.filter_lanes)
    stretches, loads = strategy.stretches(terms), share * terms * (talls * tall_loads + shorts * short_loads)
    vectors = rows * strategy.repeats * vector_registers(tile.lanes, problem.itemsize)
    split = aligned and tile.vectors & Vectors.LEFT and (cpu.current().vector_bytes - NUMPY_ALIGNMENT) / cpu.LINE_BYTES
    targets = 1 if problem.gradient else 1 + 0.25 * sum(strategy.paired)  # gathering costs less than storing
    # Such a tile loads a vector for each multiply. A gradient has no better one to prefer.
    is_unshared = tile.columns == tile.slide == 1 and Vectors.LEFT in Vectors(tile.vectors) and not problem.gradient
    work = {
        "call": stretches,
        "piece": stretches * strategy.trims,
        "narrow term": terms * (talls + shorts) * tile.is_narrow,
        "unshared term": terms * (talls + shorts) * is_unshared * (1 if aligned else UNALIGNED_TERMS),
        "tile": (talls + shorts) * stretches,
        "tile cycle": share * terms * (talls * tall_cycles + shorts * short_cycles),
        "tile load": loads,
        "tile load along groups": loads * (strategy.lanes is Lanes.GROUPS and tile.columns > 1),  # each a whole vector
        "split load": split * traffic.image_in_place * terms * vectors * tile.cells / (tile.rows * tile.slide),
        "tile store" if tile.vectors & Vectors.OUT else "lane sum": vectors * tile.columns * stretches * targets,
    }
    return work | total(((talls + shorts) * terms, _misses(traffic, terms / stretches)))


def multiplies(traffic: Traffic, taps: Any) -> Work:
    """Of one slot of one panel, with so many taps of all its channels."""
    parts = []
    for number, pixels, share in average_pieces(traffic):
        rows, terms = (taps * share, pixels) if traffic.problem.gradient else (pixels, taps * share)
        parts.append((number, _product(traffic, rows, terms)))
    return total(*parts)
