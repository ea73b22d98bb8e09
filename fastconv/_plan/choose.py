"""Picks the strategy and the blocking that the cost model finds cheapest.

Reproducibility is kept here. What orders a sum is chosen for a nominal call; only the rest is
then fitted to the real batch and threads.
"""

import functools
import math
import operator
import os
from collections.abc import Iterable
from typing import Any, NamedTuple

from . import blocking, repertoire
from .blocking import Blocking
from .cost.model import Model
from .cost.multiplies import average_pieces, panels_worth, per_term
from .edges import find_edges
from .problem import Problem
from .strategy import Strategy
from .tiles import Lanes

NOMINAL_BATCH = 4
FEW_PIXELS = 256  # of a sample
CLOSE = 1.15  # a strategy stays in the running while an estimate puts it within this of the best
FINALISTS = 4  # strategies that are priced again on the real problem; each takes milliseconds
CYCLES_PER_THREAD = 12_000  # less work than this does not pay for waking one
CYCLES_PER_PART = 3e8  # a job this long still lets Ctrl-C through promptly
ADDITIONS_PER_PART = 128  # of partial sums into one float

_CYCLES = operator.itemgetter(0)


class Choice(NamedTuple):
    strategy: Strategy
    blocking: Blocking
    threads: int
    cycles: float  # on one thread
    round_boxes: int  # of a weight gradient: the most that may be summed in the operands' precision


def _cheapest(problem: Problem, way: Strategy, threads: int, **fixed: Any) -> tuple[float, Strategy, Blocking]:
    options = blocking.candidates(problem, way)._replace(**fixed)
    cycles = Model(problem, way, options).cycles(threads)
    return float(cycles.min()), way, options.pick(cycles.shape, int(cycles.argmin()))


def _least_cycles(problem: Problem, way: Strategy) -> float:
    """The multiplies alone, if no row of a tile were wasted, unless there are too few to fill even one."""
    tile, forms = way.tile, way.forms(problem)
    terms = problem.channels * math.prod(len(form.products) for form in forms) / way.term_channels
    rows = math.prod(form.tiles for form in forms) / way.row_pixels
    panels = math.ceil(problem.groups / way.group_lanes) * way.repeats * panels_worth(problem, way)
    if way.trims:
        terms *= math.prod(edges.live / edges.tiles for edges in map(find_edges, problem.axes))
    filled = rows if problem.gradient else max(rows, tile.short_rows)
    return terms * panels * filled * per_term(tile, problem.itemsize, True)[0] / tile.rows


def _shortlist(problem: Problem, ways: Iterable[Strategy]) -> list[tuple[float, Strategy]]:
    """By ascending least cycles. Of strategies that differ in a tall tile alone, the wasteful ones are left out."""
    ranked = sorted(((_least_cycles(problem, way), way) for way in ways), key=_CYCLES)
    best: dict[tuple[object, ...], float] = {}

    def family(way: Strategy) -> tuple[object, ...]:
        """A narrower tile that fills its lanes may save a copy."""
        return way.lanes, way.paired, way.planar, way.trims, way.has_tail, way.tile.rows > 1, way.fills_lanes(problem)

    return [(cycles, way) for cycles, way in ranked if cycles <= CLOSE * best.setdefault(family(way), cycles)]


@functools.lru_cache(maxsize=1024)
def _finalists(problem: Problem, may_pair: bool, like: Strategy | None = None) -> list[tuple[float, Strategy]]:
    """The best strategy on one thread, then the best of each other kind if close, each with its cycles.

    Given `like`, they are drawn from those that give the same bits.
    """
    ways = list(repertoire.candidates(problem, may_pair))
    if like:
        ways = [way._replace(depth=like.depth) for way in ways if way.arithmetic == like.arithmetic] or [like]
    best: dict[tuple[Lanes, int, bool], tuple[float, Strategy]] = {}
    bar = math.inf
    for least_cycles, way in _shortlist(problem, ways):
        kind = way.lanes, way.tile.columns, way.planar
        to_beat = min(bar, best.get(kind, (math.inf,))[0])
        if least_cycles < to_beat and (cycles := _cheapest(problem, way, 1)[0]) < to_beat:
            best[kind], bar = (cycles, way), min(bar, CLOSE * cycles)
    return sorted((entry for entry in best.values() if entry[0] <= bar), key=_CYCLES)[:FINALISTS]


def _for_any_batch(problem: Problem, may_pair: bool) -> Strategy:
    """The strategy whose arithmetic all batches share. With few pixels, one sample alone may not repay packing."""
    batched = problem.nominal(NOMINAL_BATCH)
    best = _finalists(batched, may_pair)[0][1]
    if math.prod(axis.outputs for axis in problem.axes[1:]) > FEW_PIXELS:
        return best
    single = problem.nominal(1)

    def loss(way: Strategy) -> float:
        return _finalists(single, may_pair, way)[0][0] * _finalists(batched, may_pair, way)[0][0]

    rival = _finalists(single, may_pair)[0][1]
    return best if rival.arithmetic == best.arithmetic else min(best, rival, key=loss)


def choose(problem: Problem, may_pair: bool, threads: int) -> Choice:
    like = None if problem.gradient else _for_any_batch(problem, may_pair)
    finalists = _finalists(problem.nominal(problem.axes[0].outputs), may_pair, like)
    useful_threads = max(1, int(finalists[0][0] / CYCLES_PER_THREAD))
    threads = min(useful_threads, threads)
    # A gradient's tile, boxes and parts order its sums too, so they suit the machine rather than the call.
    planned_threads = min(useful_threads, os.cpu_count() or 1) if problem.gradient else threads
    _, way, planned = min((_cheapest(problem, way, planned_threads) for _, way in finalists), key=_CYCLES)
    cut = planned
    if threads != planned_threads:
        cut = _cheapest(problem, way, threads, box=planned.box, parts=planned.parts, keeping=planned.keeping)[2]
    model = Model(problem, way, planned)
    cycles = float(model.time(1))
    box_cycles = cycles / float(model.sizes.boxes * model.sizes.blocks)
    additions = sum(count * way.stretches(pixels) for count, pixels, _ in average_pieces(model.sizes.traffic))
    part_boxes = min(ADDITIONS_PER_PART / additions, CYCLES_PER_PART / box_cycles)
    return Choice(way, cut, threads, cycles, cut.parts * max(1, int(part_boxes)))
