"""When the tile can address an array itself, with no copy through scratch.

A box holds numbers, or arrays of candidates, and so does the answer.
"""

import math
from typing import Any

import numpy as np

from .._machine import cpu
from .edges import Edges, find_edges
from .pairing import Form
from .problem import LEVEL1_WAY_BYTES, Problem, Strides
from .strategy import Strategy
from .tiles import Lanes

FEW_CHANNELS = 4  # so many planes can be read side by side without crowding the cache's sets
FEW_PANELS = 2  # a copy of crowded planes pays for itself once more than these read it
MANY_PANELS = 16  # and one of any large planes
LEAST_INSIDE = 0.4  # of the boxes. Stepping back has a cost, which fewer would not repay
LONG_ROW = 1024  # pixels. Cutting shorter rows, to part them from their padding, costs more than a copy
MOST_OVERLAP = 1.15  # of rows that in a copy could run on into each other


def is_compact(problem: Problem, strides: Strides) -> bool:
    """Whether channels come last, and are so few that tiles walk the array nearly in order."""
    return strides.channel == 1 and strides.axes[-1] * problem.itemsize <= 2 * cpu.LINE_BYTES


def _whole_vectors(problem: Problem, strategy: Strategy, box: tuple[Any, ...]) -> Any:
    """Along pixels, a row's last vector may step back to fit.

    A later stretch of terms would add to the overlap twice, unless one tile holds both vectors. With
    a single row, the first tile does.
    """
    if strategy.lanes is not Lanes.PIXELS:
        return True
    covered = box[-1] + -box[-1] % strategy.tile.lanes
    one_row = math.prod(box[:-1]) == 1
    safe = strategy.may_overlap(problem) or one_row & (strategy.tile.short_rows > 1 and not problem.gradient)
    pays = one_row | (strategy.tile.slide > 1) | (covered <= MOST_OVERLAP * box[-1])
    return (covered == box[-1]) | safe & pays & (box[-1] > strategy.tile.lanes)


def _covers(problem: Problem, strategy: Strategy, outputs: int, form: Form, extent: Any) -> Any:
    """Whether boxes can end where the result does: the last one is trimmed, or steps back, or just fits."""
    if strategy.trims_boxes:
        return True
    fits = extent <= form.tiles if strategy.may_overlap(problem) else form.tiles % extent == 0
    return fits & (outputs % form.output_step == 0)


def _copy_pays(problem: Problem, strategy: Strategy, pitch: int, count: int) -> bool:
    """Of `count` planes, or cells, that lie `pitch` apart. A copy is compact, whereas they may share a few sets."""
    panels = problem.filters / strategy.filter_lanes * math.prod(form.slots for form in strategy.forms(problem))
    pitch *= problem.itemsize
    if min(count, strategy.depth) > cpu.current().level1_bytes // math.gcd(pitch, LEVEL1_WAY_BYTES):
        return panels > FEW_PANELS
    return panels > MANY_PANELS and count > FEW_CHANNELS and pitch > LEVEL1_WAY_BYTES


def _crowds(problem: Problem, strategy: Strategy, strides: Strides) -> bool:
    """Along groups: whether the cells that a tile reads fall in one or two of the cache's sets."""
    return problem.crowds(strides.axes[-1], sets=2) or (
        strategy.tile.slide > 1 and problem.crowds(strides.axes[strategy.slide_axis], sets=1)
    )


def _revisits_are_cheap(problem: Problem, strategy: Strategy) -> bool:
    """Of a result along filters. All a gradient's tiles read it, and each stretch of a long sum adds to it."""
    if problem.gradient:
        return is_compact(problem, problem.result)
    return not problem.crowds(problem.result.axes[-1], sets=4) or strategy.may_overlap(problem)


def _suits_image(problem: Problem, strategy: Strategy) -> bool:
    strides, step = problem.image, strategy.forms(problem)[-1].input_step
    if strategy.lanes is Lanes.GROUPS:
        return strides.group == 1 and strategy.fills_lanes(problem) and not _crowds(problem, strategy, strides)
    if strategy.lanes is Lanes.PIXELS or (problem.gradient and strategy.planar):  # the tile walks along planes
        return strides.axes[-1] * step == 1 and not _copy_pays(problem, strategy, strides.channel, problem.channels)
    if problem.gradient:
        return strides.channel == 1 and not _copy_pays(problem, strategy, strides.axes[-1] * step, strategy.depth)
    return strides.channel == 1 or (strategy.planar and problem.channels <= FEW_CHANNELS)


def _inside(edges: Edges, extent: Any) -> Any:
    """The share of the boxes along an axis that read no padding."""
    boxes = np.ceil(edges.tiles / extent)
    stop = boxes if edges.interior.stop == edges.tiles else edges.interior.stop // extent
    return np.maximum(stop - np.ceil(edges.interior.start / extent), 0) / boxes


def image(problem: Problem, strategy: Strategy, box: tuple[Any, ...], channel_span: Any) -> Any:
    """The share of the boxes. A correlation's last box steps back to fit; a gradient's must be whole."""
    if any(strategy.paired) or not _suits_image(problem, strategy):
        return 0
    share = _whole_vectors(problem, strategy, box) & (problem.channels % channel_span == 0)
    if strategy.trims:  # it reads nothing beyond the array
        return share
    for edges, extent in zip(map(find_edges, problem.axes), box, strict=True):
        fits = edges.tiles % extent == 0 if problem.gradient else extent <= edges.tiles
        share = share * fits * _inside(edges, extent)
    worth_cutting = (problem.filters <= FEW_PANELS * strategy.filter_lanes) & (
        strategy.lanes is not Lanes.PIXELS or box[-1] >= LONG_ROW
    )
    return share * (share >= np.where(worth_cutting, LEAST_INSIDE, 1))


def weights(problem: Problem, strategy: Strategy) -> bool:
    """Whether it can: vectors must be full, and their lanes adjacent. The cost model says whether it pays."""
    suits = {Lanes.FILTERS: problem.weights.channel == 1, Lanes.GROUPS: False}.get(strategy.lanes, True)
    return suits and not any(strategy.paired) and strategy.fills_lanes(problem)


def result(problem: Problem, strategy: Strategy, box: tuple[Any, ...]) -> Any:
    """The tile's lanes must lie side by side in the result, and none may overhang it. The last box may step back."""
    forms, strides = strategy.forms(problem), problem.result
    suits = {
        Lanes.FILTERS: strides.channel == 1 and _revisits_are_cheap(problem, strategy),
        Lanes.CHANNELS: strides.channel == 1,
        Lanes.GROUPS: strides.group == 1 and not (problem.gradient and _crowds(problem, strategy, strides)),
        Lanes.PIXELS: strides.axes[-1] * forms[-1].output_step == 1,
    }[strategy.lanes]
    if any(strategy.paired) or not suits or not strategy.fills_lanes(problem):
        return False
    fits = _whole_vectors(problem, strategy, box)
    for axis, form, extent in zip(problem.axes, forms, box, strict=True):
        fits = fits & _covers(problem, strategy, axis.outputs, form, extent)
    return fits
