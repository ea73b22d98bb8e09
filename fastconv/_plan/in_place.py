"""When a correlation's tile can address an array itself, with no copy through scratch.

A box holds numbers, or arrays of candidates, and so does the answer.
"""

import math
from typing import Any

from .._machine import cpu
from .problem import LEVEL1_WAY_BYTES, Problem
from .strategy import Lanes, Strategy

FEW_CHANNELS = 4  # so many planes can be read side by side without crowding the cache's sets
FEW_PANELS = 2  # a copy of crowded planes pays for itself once more than these read it
MANY_PANELS = 16  # and one of any large planes
MOST_OVERLAP = 1.15


def _one_stretch(problem: Problem, strategy: Strategy) -> bool:
    """If so, each output is stored and never added to, so it may be computed twice, even by two threads at once."""
    terms = problem.channels * problem.taps
    return not problem.gradient and terms <= strategy.depth * strategy.tile.slide * strategy.term_channels


def _whole_vectors(problem: Problem, strategy: Strategy, box: tuple[Any, ...]) -> Any:
    """Along pixels, a row's last vector may step back to fit.

    A later stretch of terms would add to the overlap twice, unless one tile holds both vectors. With
    a single row, the first tile does.
    """
    if strategy.lanes is not Lanes.PIXELS:
        return True
    safe = _one_stretch(problem, strategy) or (math.prod(box[:-1]) == 1) & (strategy.tile.short_rows > 1 and not problem.gradient)
    covered = box[-1] + -box[-1] % strategy.tile.lanes
    return (covered == box[-1]) | safe & (box[-1] > strategy.tile.lanes) & (covered <= MOST_OVERLAP * box[-1])


def _copy_pays(problem: Problem, strategy: Strategy) -> bool:
    """Along pixels. A copy is compact and aligned, whereas planes may all start in a few of the cache's sets."""
    panels, pitch = problem.filters / strategy.filter_lanes, problem.image.channel * problem.itemsize
    room = cpu.current().level1_bytes // math.gcd(pitch, LEVEL1_WAY_BYTES)
    if min(problem.channels, strategy.depth) > room:
        return panels > FEW_PANELS
    return panels > MANY_PANELS and problem.channels > FEW_CHANNELS and pitch > LEVEL1_WAY_BYTES


def reads_in_place(problem: Problem, strategy: Strategy, box: tuple[Any, ...], channel_span: Any) -> Any:
    """There must be no padding to read. The last box then steps back to fit, and repeats a few outputs."""
    forms, strides = strategy.forms(problem), problem.image
    if strategy.lanes is Lanes.GROUPS:
        suits = strides.group == 1 and problem.groups % strategy.group_lanes == 0
    elif strategy.lanes is Lanes.PIXELS or problem.gradient:  # the tile walks along planes
        suits = strategy.planar and strides.axes[-1] * forms[-1].input_step == 1 and not _copy_pays(problem, strategy)
    else:
        suits = strides.channel == 1 or problem.channels <= FEW_CHANNELS
    if any(strategy.paired) or not suits:
        return False
    fits = _whole_vectors(problem, strategy, box) & (problem.channels % channel_span == 0)
    for axis, form, extent in zip(problem.axes, forms, box, strict=True):
        first, last = form.products[0].cells[0][0], form.products[-1].cells[0][0]
        if form.slots > 1 or first < 0 or (form.tiles - 1) * form.input_step + last >= axis.inputs:
            return False
        fits = fits & (form.tiles % extent == 0 if problem.gradient else extent <= form.tiles)
    return fits


def reads_weights_in_place(problem: Problem, strategy: Strategy) -> bool:
    """Whether it can: panels must be whole, and a vector's lanes adjacent. The cost model says whether it pays."""
    suits = {Lanes.FILTERS: problem.weights.channel == 1, Lanes.GROUPS: False}.get(strategy.lanes, True)
    return suits and not any(strategy.paired) and problem.filters % strategy.filter_lanes == 0


def writes_in_place(problem: Problem, strategy: Strategy, box: tuple[Any, ...]) -> Any:
    """The tile's lanes must lie side by side in the result, and none may overhang it. The last box may step back."""
    forms, strides = strategy.forms(problem), problem.result
    stride = {
        Lanes.FILTERS: strides.channel,
        Lanes.CHANNELS: strides.channel,
        Lanes.GROUPS: strides.group,
        Lanes.PIXELS: strides.axes[-1] * forms[-1].output_step,
    }[strategy.lanes]
    whole_lanes = problem.filters % strategy.filter_lanes == problem.groups % strategy.group_lanes == 0
    if any(strategy.paired) or stride != 1 or not whole_lanes:
        return False
    if problem.gradient and strategy.lanes is Lanes.FILTERS:
        return False
    fits = _whole_vectors(problem, strategy, box)
    for axis, form, extent in zip(problem.axes, forms, box, strict=True):
        may_overlap = _one_stretch(problem, strategy) and axis.outputs % form.output_step == 0
        fits = fits & (extent <= form.tiles if may_overlap else axis.outputs % (extent * form.output_step) == 0)
    return fits
