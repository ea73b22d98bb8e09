"""When a correlation's tile can address an array itself, with no copy through scratch.

A box holds numbers, or arrays of candidates, and so does the answer.
"""

from typing import Any

from .problem import Problem
from .strategy import Lanes, Strategy

FEW_CHANNELS = 4  # so many planes can be read side by side without crowding the cache's sets
FEW_PANELS = 2  # an aligned copy pays for itself once more than these read it


def reads_in_place(problem: Problem, strategy: Strategy, box: tuple[Any, ...]) -> Any:
    """There must be no padding to read. The last box then steps back to fit, and repeats a few outputs."""
    forms, strides = strategy.forms(problem), problem.image
    if strategy.lanes is Lanes.PIXELS:
        suits = strides.axes[-1] * forms[-1].input_step == 1 and problem.filters <= FEW_PANELS * strategy.filter_lanes
    else:
        suits = strategy.lanes is Lanes.FILTERS and (strides.channel == 1 or problem.channels <= FEW_CHANNELS)
    if problem.gradient or any(strategy.paired) or not suits:
        return False
    fits = box[-1] % strategy.tile.lanes == 0 if strategy.lanes is Lanes.PIXELS else True
    for axis, form, extent in zip(problem.axes, forms, box, strict=True):
        first, last = form.products[0].cells[0][0], form.products[-1].cells[0][0]
        if form.slots > 1 or first < 0 or (form.tiles - 1) * form.input_step + last >= axis.inputs:
            return False
        fits = fits & (extent <= form.tiles)
    return fits


def writes_in_place(problem: Problem, strategy: Strategy, box: tuple[Any, ...]) -> Any:
    """The tile's lanes must lie side by side in the result, and none may overhang it."""
    forms, strides, tile = strategy.forms(problem), problem.result, strategy.tile
    stride = {
        Lanes.FILTERS: strides.channel,
        Lanes.GROUPS: strides.group,
        Lanes.PIXELS: strides.axes[-1] * forms[-1].output_step,
    }[strategy.lanes]
    whole_lanes = problem.filters % strategy.filter_lanes == problem.groups % strategy.group_lanes == 0
    if problem.gradient or any(strategy.paired) or stride != 1 or not whole_lanes:
        return False
    fits = True
    for axis, form, extent in zip(problem.axes, forms, box, strict=True):
        fits = fits & (axis.outputs % (extent * form.output_step) == 0)
    return fits & (box[-1] % tile.lanes == 0) if strategy.lanes is Lanes.PIXELS else fits
