"""Writes the tile's tables: for each slot, its rows, its terms, and the outputs that it feeds."""

import functools
import itertools
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from .._kernels.records import Product, Recipe
from .._kernels.tile import Tile, build_multiply
from .._machine.compiler import kernel
from .layouts import Layout, Layouts
from .pairing import Form
from .pieces import Piece, kinds
from .steps import outer_sum
from .strategy import CHANNEL_UNIT, Strategy
from .tiles import covering

_NONE = np.zeros((0, 2), np.int64)


class _Destination(NamedTuple):
    at: int
    addends: Sequence[tuple[int, float]] = ()
    takes_base: bool = False


def _destinations(forms: list[Form], result: Layout) -> Iterator[_Destination]:
    """Per slot, where its product is stored, and which earlier ones it gathers first.

    Along each axis, from the last, an output's own slot gathers the slots that the pair shares. At the
    first axis where it is itself shared, a product waits in a spare plane. So each is stored only once.
    """
    owners = [{mix[-1][0]: output for output, mix in enumerate(form.outputs)} for form in forms]
    ranks = [{slot: rank for mix in form.outputs for rank, (slot, _) in enumerate(mix)} for form in forms]
    stored: dict[tuple[int, ...], int] = {}
    spares: dict[tuple[int, ...], int] = {}
    for slots in itertools.product(*(range(form.slots) for form in forms)):
        outputs: list[int] = []
        addends = []
        for axis, slot in reversed(list(enumerate(slots))):
            if slot not in owners[axis]:
                stored[slots] = result.spares[spares.setdefault((ranks[axis][slot], *outputs), len(spares))]
                break
            outputs.insert(0, owners[axis][slot])
            for shared, sign in forms[axis].outputs[outputs[0]][:-1]:
                addends.append((stored[(*slots[:axis], shared, *slots[axis + 1 :])], sign))
        else:
            stored[slots] = sum(places[output] for places, output in zip(result.places, outputs, strict=True))
        yield _Destination(stored[slots], addends, takes_base=len(outputs) == len(slots))


class _Table(NamedTuple):
    offsets: np.ndarray
    tall_count: int = 0  # see `Product`
    single_count: int = 0


def _as_rows(strategy: Strategy, offsets: np.ndarray) -> list[_Table]:
    """Filled up to whole tiles, unless there are none."""
    tile = strategy.tile
    talls, shorts = map(int, covering(tile, len(offsets)))
    filled = np.minimum(np.arange(talls * tile.rows + shorts * tile.short_rows), len(offsets) - 1)
    return [_Table(offsets[filled], talls * tile.rows)] if len(offsets) else []


def _as_terms(strategy: Strategy, offsets: np.ndarray, singles: np.ndarray = _NONE) -> list[_Table]:
    """In stretches. Those with more terms get fewer single taps. A term counts as a whole slide, at most."""
    count = int(strategy.stretches(len(offsets) * strategy.tile.slide + len(singles)))
    stretches = zip(np.array_split(offsets, count), np.array_split(singles, count)[::-1], strict=True)
    return [_Table(np.concatenate(both), single_count=len(both[1])) for both in stretches]


def _slide_pitches(layouts: Layouts, image: Layout, weights: Layout) -> tuple[int, int, int]:
    """The last three fields of a `Product`."""
    strategy, tile = layouts.strategy, layouts.strategy.tile
    if tile.slide == 1:
        return 0, 0, 0
    products = list(max(layouts.forms[strategy.slide_axis].members, key=len)[:: strategy.tap_spacing])
    cells, taps = (side.places[strategy.slide_axis][products] for side in (image, weights))
    return cells[tile.stride] - cells[0], cells[1] - cells[0], taps[1] - taps[0]


class _Writer:
    """A correlation's rows are pixels and its terms are taps; a gradient's are the reverse. Equal tables are shared."""

    def __init__(self, layouts: Layouts, image: Layout, weights: Layout, result: Layout, channels: np.ndarray) -> None:
        problem, strategy = layouts.problem, layouts.strategy
        self.layouts, self.image, self.weights = layouts, image, weights
        is_ragged = layouts.lanes_step_back and problem.filters % strategy.column_filters > 0
        self.tiles = strategy.tile, strategy.last_tile(problem.filters)._replace(is_ragged=int(is_ragged))
        sides = (result, weights) if problem.gradient else (weights, result)
        last_column = problem.filters % strategy.filter_lanes - strategy.tile.lanes
        column_pitches = (last_column if is_ragged else layout.side.channel_pitch for layout in sides)
        self.pitches = *column_pitches, *_slide_pitches(layouts, image, weights)
        as_pixels: Callable[..., list[_Table]]
        as_taps: Callable[..., list[_Table]]
        as_pixels, as_taps = (_as_terms, _as_rows) if problem.gradient else (_as_rows, _as_terms)
        units = np.split(channels, range(CHANNEL_UNIT, len(channels), CHANNEL_UNIT))

        @functools.cache
        def pixels(tiles: tuple[range, ...]) -> list[_Table]:
            return as_pixels(strategy, layouts.pixels(image, tiles))

        @functools.cache
        def taps(*tables: bytes) -> list[_Table]:
            """One order for every layout, since it decides the bits: by units of channels, then by taps."""
            pairs = (np.frombuffer(offsets, np.int64).reshape(-1, 1, 2) for offsets in tables)
            return as_taps(
                strategy, *(np.concatenate([(some + unit).reshape(-1, 2) for unit in units]) for some in pairs)
            )

        self.pixels, self.taps = pixels, taps

    def _offsets(self, chosen: Sequence[tuple[int, ...]]) -> np.ndarray:
        """The (band, panel) offsets of each choice of one product per axis."""
        sides = [
            outer_sum([places[list(some)] for places, some in zip(side.places, chosen, strict=True)])
            for side in (self.image, self.weights)
        ]
        return np.stack(sides, axis=1)

    def products(self, pieces: tuple[Piece, ...], sums: _Destination) -> Iterator[Product]:
        """Of one piece along each axis."""
        tiles, chosen, cut_tiles, singles = zip(*pieces, strict=True)
        tables = [self._offsets(chosen)]
        if any(singles):
            tables.append(self._offsets([piece.singles or piece.products for piece in pieces]))
        band_at, panel_at = start = tables[0][0] if len(tables[0]) else np.zeros(2, np.int64)
        sliding = next(filter(None, cut_tiles), None)  # one axis at most has any
        shapes = (sliding, sliding) if sliding else self.tiles  # one column serves the last panel too
        pixels, taps = self.pixels(tiles), self.taps(*((table - start).tobytes() for table in tables))
        if self.layouts.problem.gradient:
            return self._stretches(taps, pixels, shapes, band_at, sums.at, _Destination(panel_at, takes_base=True))
        return self._stretches(pixels, taps, shapes, band_at, panel_at, sums)

    def _stretches(
        self,
        rows: list[_Table],
        terms: list[_Table],
        tiles: tuple[Tile, Tile],
        left_at: int,
        right_at: int,
        to: _Destination,
    ) -> Iterator[Product]:
        tile, last_tile = (kernel(build_multiply, self.layouts.problem.dtype, *tile).address for tile in tiles)
        for row_table, stretch in itertools.product(rows, terms):
            yield Product(
                tile,
                last_tile,
                row_table.offsets,
                len(row_table.offsets),
                row_table.tall_count,
                stretch.offsets,
                len(stretch.offsets) - stretch.single_count,
                stretch.single_count,
                left_at,
                right_at,
                to.at,
                np.array(to.addends, np.int64),
                len(to.addends),
                to.takes_base,
                stretch is terms[-1] and not self.layouts.paired,  # paired NaNs are summed again
                *self.pitches,
            )
            to = _Destination(to.at, [(to.at, 1)])  # the next stretch adds to this one


def build_recipes(
    layouts: Layouts, image: Layout, weights: Layout, result: Layout, channels: np.ndarray
) -> list[Recipe]:
    """One per kind of box. `channels` are their (band, panel) offsets."""
    writer, recipes = _Writer(layouts, image, weights, result, channels), []
    if layouts.problem.gradient:
        sums = list(map(_Destination, outer_sum(result.places)))
    else:
        sums = list(_destinations(layouts.forms, result))
    for kind in itertools.product(*(kinds(layouts, index, span) for index, span in enumerate(image.side.spans))):
        products = [
            product
            for slot, to in zip(itertools.product(*kind), sums, strict=True)
            for pieces in itertools.product(*slot)
            for product in writer.products(pieces, to)
        ]
        recipes.append(Recipe(products, len(products)))
    return recipes
