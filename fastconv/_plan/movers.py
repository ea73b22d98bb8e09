"""Which kernel moves an operand between its array and scratch."""

import math
from enum import Enum
from typing import NamedTuple

from .._machine import cpu
from .problem import Problem, Strides
from .strategy import Strategy
from .tiles import Lanes, square_side

LEAST_VECTOR_BYTES = 16


class Way(Enum):
    PLANES = "runs along the last axis"
    CELLS = "runs along each cell's lanes"
    TRANSPOSED = "squares of cells by lanes"
    CROSSED = "squares of channels by groups"
    DEALT = "squares of channels by the cells of a run"


class Mover(NamedTuple):
    way: Way
    lane_stride: int  # in the array
    width: int  # of its widest vectors
    side: int = 0  # of its smallest squares


def _deals(problem: Problem, strides: Strides, channels: int) -> bool:
    return strides.channel == 1 and channels * problem.itemsize >= LEAST_VECTOR_BYTES


def band_planes(problem: Problem, strategy: Strategy, channels: int) -> int:
    """How many of the band's planes one call moves. Any that await a transform should stay in level 1."""
    if not strategy.planar and strategy.lanes is not Lanes.GROUPS:
        return 1
    if not any(strategy.paired):
        return channels
    calls = max(1, channels // square_side(problem.itemsize))
    return -(-channels // calls) if _deals(problem, problem.image, channels) else 1


def choose_mover(
    problem: Problem, strategy: Strategy, strides: Strides, channels: int, at_once: int, planar: bool
) -> Mover:
    """For an operand with so many channels, of which `at_once` are moved together."""
    side, along_groups = square_side(problem.itemsize), strategy.lanes is Lanes.GROUPS
    lanes, lane_stride = (strategy.group_lanes, strides.group) if along_groups else (at_once, strides.channel)
    crossed = math.gcd(side, channels, at_once, strategy.group_lanes)
    native = cpu.current().lanes(problem.itemsize)
    if planar and _deals(problem, strides, min(channels, at_once)):
        dealt = max(math.gcd(side, channels, at_once), LEAST_VECTOR_BYTES // problem.itemsize)
        return Mover(Way.DEALT, lane_stride, native, dealt)
    if planar:
        return Mover(Way.PLANES, lane_stride, native)
    if strides.channel == 1 and crossed * problem.itemsize >= LEAST_VECTOR_BYTES:
        return Mover(Way.CROSSED, lane_stride, crossed, crossed)
    if lane_stride != 1 and lanes % side == 0:
        crowded = problem.crowds(lane_stride, sets=1)  # a wider square's rows would outnumber the set's ways
        return Mover(Way.TRANSPOSED, lane_stride, side if crowded or lanes % native else native, side)
    return Mover(Way.CELLS, lane_stride, native)
