"""Picks the strategy and the blocking that the cost model finds cheapest.

Reproducibility is kept here. What orders a sum is chosen for a nominal call; only the rest is
then fitted to the real batch and threads.
"""

import functools
import math
import os
from typing import NamedTuple

from . import blocking, strategy
from .blocking import Blocking
from .cost import Model, per_term
from .problem import Problem
from .strategy import Lanes, Strategy

NOMINAL_BATCH = 8
CYCLES_PER_THREAD = 60_000  # less work than this does not pay for waking one
CYCLES_PER_PART = 3e8  # a job this long still lets Ctrl-C through promptly
ADDITIONS_PER_PART = 128  # of partial sums into one float


class Choice(NamedTuple):
    strategy: Strategy
    blocking: Blocking
    threads: int
    cycles: float  # on one thread
    round_boxes: int  # of a weight gradient: the most that may be summed in the operands' precision


def _cheapest(problem: Problem, way: Strategy, options: Blocking, threads: int) -> tuple[float, Blocking]:
    cycles = Model(problem, way, options).cycles(threads)
    return float(cycles.min()), options.pick(cycles.shape, int(cycles.argmin()))


def _least_cycles(problem: Problem, way: Strategy) -> float:
    """The multiplies alone, if no row of a tile were wasted."""
    tile = way.tile
    terms = problem.channels * math.prod(len(form.products) * form.tiles for form in way.forms(problem))
    panels = math.ceil(problem.groups / way.group_lanes) * math.ceil(problem.filters / way.filter_lanes)
    rows = tile.rows * (tile.lanes if way.lanes is Lanes.PIXELS else 1)
    return terms * panels * per_term(tile, problem.itemsize, True)[0] / rows


def _useful_threads(problem: Problem, way: Strategy, threads: int) -> int:
    elements = problem.groups * (problem.channels + problem.filters) * math.prod(axis.outputs for axis in problem.axes)
    return max(
        1, min(threads, int((_least_cycles(problem, way) + elements + problem.weight_count) / CYCLES_PER_THREAD))
    )


@functools.lru_cache(maxsize=256)
def _best(problem: Problem, may_pair: bool, threads: int) -> tuple[Strategy, Blocking]:
    ways = sorted(strategy.candidates(problem, may_pair), key=functools.partial(_least_cycles, problem))
    threads = _useful_threads(problem, ways[0], threads)
    found: list[tuple[float, Blocking, Strategy]] = []
    for way in ways:
        if found and _least_cycles(problem, way) / threads > min(found, key=lambda entry: entry[0])[0]:
            break
        found.append((*_cheapest(problem, way, blocking.candidates(problem, way), threads), way))
    _, cut, way = min(found, key=lambda entry: entry[0])
    return way, cut


def choose(problem: Problem, may_pair: bool, threads: int) -> Choice:
    if problem.gradient:  # its boxes and parts order the sums too, so they suit the machine rather than the call
        way, nominal = _best(problem, may_pair, os.cpu_count() or 1)
        options = blocking.candidates(problem, way)._replace(
            box=nominal.box, parts=nominal.parts, shared=nominal.shared
        )
    else:
        way, nominal = _best(problem.with_batch(NOMINAL_BATCH), may_pair, 1)
        options = blocking.candidates(problem, way)
    threads = _useful_threads(problem, way, threads)
    _, cut = _cheapest(problem, way, options, threads)
    model = Model(problem, way, nominal if problem.gradient else cut)
    cycles = float(model.time(1))
    box_cycles = cycles / float(model.boxes * model.blocks)
    part_boxes = min(ADDITIONS_PER_PART / math.ceil(model.traffic.rows / way.tile.depth), CYCLES_PER_PART / box_cycles)
    return Choice(way, cut, threads, cycles, cut.parts * max(1, int(part_boxes)))
