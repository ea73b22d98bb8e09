"""Which operands the tile prefetches: those from memory whose runs are too short for the hardware's own prefetcher."""

from .._machine import cpu
from .in_place import is_compact
from .problem import Problem, Strides
from .strategy import Strategy
from .tiles import Lanes

LEVEL3_SHARE = 0.75  # err early: needless prefetches cost a tenth, and missing ones half the speed


def is_from_memory(problem: Problem) -> bool:
    return problem.footprint > LEVEL3_SHARE * cpu.current().level3_bytes


def _hops(problem: Problem, strategy: Strategy, strides: Strides) -> bool:
    """Whether the array is walked in short runs."""
    if strategy.lanes is Lanes.FILTERS:
        in_order = is_compact(problem, strides) and not any(strategy.paired)
        return not in_order and (problem.gradient or problem.image.channel == 1)
    if problem.gradient:
        return False
    slides = strategy.tile.slide > 1 and problem.channels == 1
    if strategy.lanes is Lanes.PIXELS:  # the runs of a 1x1 layer are long
        return slides or (problem.groups > 1 and problem.taps > 1)
    return strategy.repeats > 1 or (slides and problem.image.group == 1)


def pays_for_image(problem: Problem, strategy: Strategy) -> bool:
    return is_from_memory(problem) and _hops(problem, strategy, problem.image)


def pays_for_result(problem: Problem, strategy: Strategy) -> bool:
    """A tile that repeats stores whole cells, and need not wait for them."""
    return is_from_memory(problem) and strategy.repeats == 1 and _hops(problem, strategy, problem.result)
