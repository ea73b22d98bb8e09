"""Lists the strategies that can serve a problem."""

import itertools
import math
from collections.abc import Iterator

from .._kernels.tile import Tile, Vectors
from .._machine import cpu
from . import prefetch
from .edges import find_edges
from .pairing import form
from .problem import Problem
from .strategy import CHANNEL_UNIT, Strategy, largest_divisor
from .tiles import LONGEST_SLIDE, Lanes, sliding_terms, square_side, tiles

GROUP_LINES = (3, 16)  # cache lines of groups that may lie side by side in a cell
FEW_TAPS = 16  # per cell. With more, keeping the band in level 1 matters more than how it is fetched,
SHORT_CELL_BYTES = 256  # unless cells are so short that it stays there anyway
DEPTHS = (128, 256)  # the usual range of the terms that a tile sums in one go
FEW_FILTERS = 32  # with so few, a 1x1 layer along pixels halves its depth, so that planes in place fit the cache
MORE_SINGLES = 1 / 16  # of the taps: a slide may leave so many more single than the best one does
WIDEST_SPACING = 64
MOST_PIECES = 256  # into which trimming may cut an image: each takes time to plan,
MOST_TRIMMED_TERMS = 2**17  # and a table of its own
FEW_TILES = 32  # per sample. With more, paired axes would lose more by gathering in each section than they gain
FEWEST_VECTORS = 6  # of channels; with fewer, adding up the lanes would dominate a large batch


def _depth(problem: Problem, lanes: Lanes, tile: Tile) -> int:
    """What tiles use again should stay in level 1: the right side, or in a 1x1 layer along pixels, the left."""
    if lanes is Lanes.PIXELS and not problem.gradient and problem.taps == 1:
        return DEPTHS[0] // (2 if problem.filters <= FEW_FILTERS else 1)
    term_bytes = tile.columns * problem.itemsize * (tile.lanes if tile.vectors & Vectors.RIGHT else 1)
    return min(max(cpu.current().level1_bytes // 4 // term_bytes, DEPTHS[0]), DEPTHS[1])


def _pairings(problem: Problem, allowed: bool) -> Iterator[tuple[bool, ...]]:
    options = []
    for axis in problem.axes:
        paired, plain = (form(axis, True), form(axis, False)) if allowed and axis.taps > 1 else (None, None)
        saves = paired and plain and len(paired.products) * paired.tiles < len(plain.products) * plain.tiles
        options.append((False, True) if paired and saves and paired.spacing <= WIDEST_SPACING else (False,))
    return itertools.product(*options)


def _may_slide(problem: Problem, way: Strategy) -> bool:
    """The taps must be adjacent, and leave about as few singles as under any slide. A strided tile takes them all."""
    tile, axis, spacing = way.tile, problem.axes[way.slide_axis], way.tap_spacing
    if form(axis, False).input_step != tile.stride or axis.dilation > 1 or any(way.paired):
        return False
    taps = axis.longest_sum
    if tile.stride > 1:
        return taps == tile.slide and spacing == 1
    singles = {slide: len(sliding_terms(taps, slide, spacing)[1]) for slide in range(2, LONGEST_SLIDE + 1)}
    return singles[tile.slide] <= min(min(singles.values()) + MORE_SINGLES * taps, taps / 2)


def _slide_axis(problem: Problem, lanes: Lanes) -> int:
    """Down the image, as a rule. Along a row if the kernel has only one, or if a column lies in one cache set."""
    last, image = len(problem.axes) - 1, problem.image
    if last == 0 or problem.axes[-2].taps == 1:
        return last
    may_be_in_place = lanes is not Lanes.PIXELS and (image.group if lanes is Lanes.GROUPS else image.channel) == 1
    only_rows_crowd = problem.crowds(image.axes[-2], sets=1) and not problem.crowds(image.axes[-1], sets=2)
    return last if may_be_in_place and only_rows_crowd and problem.axes[-1].taps > 1 else last - 1


def _fitted(problem: Problem, way: Strategy) -> Strategy | None:
    """None if the tile does not suit the filters, or the taps."""
    if way.tile.slide == 1:  # a column is one filter, unless its lanes are filters
        return way if way.lanes is Lanes.FILTERS or way.tile.columns <= problem.filters else None
    if way.lanes is Lanes.FILTERS and problem.filters > way.tile.lanes:  # a wider tile shares its loads as well
        return None
    axis = _slide_axis(problem, way.lanes)
    way = way._replace(slide_axis=axis, tap_spacing=way.row_pixels if axis == len(problem.axes) - 1 else 1)
    return way if _may_slide(problem, way) else None


def lanes_along_channels(problem: Problem) -> int:
    """The widest vector that they fill, or zero. Such a tile reads the weights in place only."""
    if problem.gradient or problem.weights.axes[0] != 1:
        return 0
    widths = cpu.current().lanes(problem.itemsize), square_side(problem.itemsize)
    return max(
        lanes * (problem.channels % lanes == 0 and problem.channels >= FEWEST_VECTORS * lanes) for lanes in widths
    )


def longest_tail(lanes: int) -> int:
    return max(1, lanes // 4)


def _may_have_tail(problem: Problem, way: Strategy) -> bool:
    """Only short rows get one, since the nominal problem rounds long ones to whole vectors."""
    row, lanes = problem.axes[-1], way.tile.lanes
    is_one_row = len(problem.axes) == 2 and row.is_identity and problem.result.axes[-1] == 1
    has_few_left = row.outputs > lanes and 0 < row.outputs % lanes <= longest_tail(lanes)
    return way.lanes is Lanes.PIXELS and is_one_row and has_few_left and lanes_along_channels(problem) > 0


def _outlines(problem: Problem, may_pair: bool) -> Iterator[Strategy]:
    """The tile, the paired axes and the band's layout."""
    side, line = square_side(problem.itemsize), cpu.LINE_BYTES // problem.itemsize
    interleaved = problem.channels if problem.channels < side else min(line, -(-problem.channels // side) * side)
    planes_pay = problem.channels <= line or (problem.gradient and problem.axes[-1].taps == 1)  # else, transpose
    plain = (False,) * len(problem.axes)
    if problem.groups > 1:
        for tile in tiles(Lanes.GROUPS, problem.gradient, problem.itemsize):
            yield Strategy(Lanes.GROUPS, tile, plain, 1, planar=False)
    for tile in tiles(Lanes.CHANNELS, False, problem.itemsize):
        if tile.lanes == lanes_along_channels(problem):
            yield Strategy(Lanes.CHANNELS, tile, plain, interleaved, planar=False)
    for paired in _pairings(problem, may_pair):
        even = form(problem.axes[-1], paired[-1]).spacing == 1  # a plane's rows are evenly spaced cells
        for tile in tiles(Lanes.FILTERS, problem.gradient, problem.itemsize):
            if (tile.columns - 1) * tile.lanes >= problem.filters and tile.rows > 1:  # a narrower one is taller
                continue
            yield Strategy(Lanes.FILTERS, tile, paired, interleaved, planar=False)
            if even and planes_pay:
                yield Strategy(Lanes.FILTERS, tile, paired, 1, planar=True)
        for tile in tiles(Lanes.PIXELS, problem.gradient, problem.itemsize):
            if even:
                yield Strategy(Lanes.PIXELS, tile, paired, 1, planar=True)


def _repeats(problem: Problem, tile: Tile) -> list[int]:
    """With channels last, many groups at once make long runs of memory, where one tile's width would hop."""
    if not tile.may_repeat or problem.image.group != 1:
        return [1]
    vectors = -(-problem.groups // tile.lanes)
    limits = (lines * cpu.LINE_BYTES // (tile.lanes * problem.itemsize) for lines in GROUP_LINES)
    counts = sorted({1, *(math.ceil(vectors / math.ceil(vectors / most)) for most in limits)})
    has_few_taps = math.prod(axis.taps / axis.stride for axis in problem.axes) <= FEW_TAPS
    is_short = problem.groups * problem.itemsize <= SHORT_CELL_BYTES
    if prefetch.is_from_memory(problem) and not problem.gradient and (has_few_taps or is_short):
        return [max(counts)]  # for the longest runs. It orders no sum, and so may depend on the batch
    return counts if has_few_taps else [1]


def _may_trim(problem: Problem, way: Strategy) -> bool:
    """A vector of pixels would meet padding in only some of its lanes."""
    if way.lanes is Lanes.PIXELS or any(way.paired) or any(axis.border for axis in problem.axes):
        return False
    if way.tile.slide > 1:  # each cut of such a tile is compiled, so there should be few
        axis = problem.axes[way.slide_axis]
        if way.tile.slide != axis.longest_sum or way.tile.rows > form(axis, False).tiles:
            return False
    edges = list(map(find_edges, problem.axes))
    pieces = math.prod((len(axis.ends) - 1) * form.slots for axis, form in zip(edges, way.forms(problem), strict=True))
    terms = problem.channels * math.prod(axis.longest_sum for axis in problem.axes)
    return any(axis.rim for axis in edges) and pieces <= min(MOST_PIECES, MOST_TRIMMED_TERMS / terms)


def _sections(problem: Problem, way: Strategy) -> int:
    """As many as leave each a stretch of terms. A box can then be large, and yet its band stays in level 2."""
    forms = way.forms(problem)
    unit = 1 if way.planar and problem.channels < CHANNEL_UNIT else CHANNEL_UNIT
    if problem.gradient or way.lanes in (Lanes.GROUPS, Lanes.CHANNELS) or problem.channels % unit:
        return 1
    if any(way.paired) and math.prod(form.tiles for form in forms[1:]) > FEW_TILES:
        return 1
    terms = problem.channels * math.prod(len(form.products) / form.slots for form in forms)
    return largest_divisor(problem.channels // unit, max(1, int(terms / DEPTHS[0])))


def candidates(problem: Problem, may_pair: bool) -> Iterator[Strategy]:
    for outline in filter(None, (_fitted(problem, way) for way in _outlines(problem, may_pair))):
        for repeats in _repeats(problem, outline.tile):
            whole = outline._replace(depth=_depth(problem, outline.lanes, outline.tile), repeats=repeats)
            sections = _sections(problem, whole)
            # Each section ends a stretch. Where sections can be many, two stretches each would round too much.
            depth = whole.depth if problem.channels < CHANNEL_UNIT else DEPTHS[1]
            for way in [whole] + [whole._replace(sections=sections, depth=depth)] * (sections > 1):
                yield way
                if _may_trim(problem, way):
                    yield way._replace(trims=True)
                if _may_have_tail(problem, way):
                    yield way._replace(has_tail=True)
