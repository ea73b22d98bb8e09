"""Writes the tile's tables: for each slot, its rows, its terms, and the outputs that it feeds."""

import functools
import itertools
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from .._kernels.records import Product, Recipe
from .._kernels.tile import Tile, build_multiply
from .._machine.compiler import kernel
from . import steps
from .blocking import CHANNEL_UNIT
from .edges import Edges, Piece
from .layouts import Layout, Layouts
from .pairing import Form
from .steps import outer_sum
from .strategy import covering


def _whole_pieces(layouts: Layouts, axis: int) -> list[Piece]:
    """Per slot, its products and the tiles that it serves. At an odd end, a tile's second output is never used."""
    form, tiles, slide = layouts.forms[axis], range(layouts.box[axis]), layouts.strategy.tile.slide
    members: list[list[int]] = [[] for _ in range(form.slots)]
    for index, product in enumerate(form.products):
        members[product.slot].append(index)
    if slide > 1 and axis == layouts.last - 1:
        return [Piece(tiles, tuple(members[0][::slide]))]
    room = layouts.problem.axes[axis].outputs - form.origin(np.array(tiles)) * form.output_step
    firsts = [min(form.positions[output] for output, _ in feeds) for feeds in steps.transposed(form.outputs)]
    return [Piece(tiles[: (room > first).sum()], tuple(some)) for some, first in zip(members, firsts, strict=True)]


def _kinds(layouts: Layouts, image: Layout, axis: int) -> Iterator[list[list[Piece]]]:
    """Per kind of box along an axis, and per slot, its pieces."""
    span, form, tile = image.side.spans[axis], layouts.forms[axis], layouts.strategy.tile
    wholes = _whole_pieces(layouts, axis)
    if not layouts.strategy.trims:
        yield [[whole] for whole in wholes]
        return
    edges = Edges(layouts.problem.axes[axis], form)
    for index in (*range(span.model), *range(span.model + span.copies, span.boxes)):
        start = min(index * span.advance, span.last) // form.input_step
        box = range(start, start + layouts.box[axis])
        if tile.slide > 1 and axis == layouts.last - 1:
            yield [list(edges.sliding_pieces(box, tile))]
        else:
            yield [list(edges.pieces(box, whole.products)) for whole in wholes]


class _Destination(NamedTuple):
    at: int
    addends: Sequence[tuple[int, float]] = ()
    takes_bias: bool = False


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
        yield _Destination(stored[slots], addends, takes_bias=len(outputs) == len(slots))


class _Table(NamedTuple):
    offsets: np.ndarray
    tall_count: int = 0  # see `Product`


def _slide_pitches(tile: Tile, image: Layout, weights: Layout) -> tuple[int, int, int]:
    """The last three fields of a `Product`."""
    if tile.slide == 1:
        return 0, 0, 0
    cells, taps = image.places[-2], weights.places[-2]
    return cells[tile.stride] - cells[0], cells[1] - cells[0], taps[1] - taps[0]


class _Writer:
    """Slots and pieces that need equal tables share them."""

    def __init__(self, layouts: Layouts, image: Layout, weights: Layout, result: Layout, channels: np.ndarray) -> None:
        self.layouts, self.strategy, self.gradient = layouts, layouts.strategy, layouts.problem.gradient
        self.image, self.weights = image, weights
        self.units = np.split(channels, range(CHANNEL_UNIT, len(channels), CHANNEL_UNIT))
        right, out = (result, weights) if self.gradient else (weights, result)
        slide = _slide_pitches(self.strategy.tile, image, weights)
        self.pitches = self.strategy.group_lanes, right.side.channel_pitch, out.side.channel_pitch, *slide
        self.taps, self.pixels = functools.cache(self._taps), functools.cache(self._pixels)

    def _as_rows(self, table: np.ndarray) -> list[_Table]:
        """Filled up to whole tiles."""
        tile = self.strategy.tile
        talls, shorts = map(int, covering(tile, len(table)))
        filled = np.minimum(np.arange(talls * tile.rows + shorts * tile.short_rows), len(table) - 1)
        return [_Table(table[filled], talls * tile.rows)] if len(table) else []

    def _as_terms(self, table: np.ndarray) -> list[_Table]:
        """In stretches."""
        count = int(self.strategy.stretches(len(table) * self.strategy.tile.slide))
        return list(map(_Table, np.array_split(table, count)))

    def _taps(self, offsets: bytes) -> list[_Table]:
        """One order for every layout, since it decides the bits: by units of channels, then by taps."""
        taps = np.frombuffer(offsets, np.int64).reshape(-1, 1, 2)
        table = np.concatenate([(taps + unit).reshape(-1, 2) for unit in self.units])
        return self._as_rows(table) if self.gradient else self._as_terms(table)

    def _pixels(self, tiles: tuple[range, ...]) -> list[_Table]:
        table = self.layouts.pixels(self.image, tiles)
        return self._as_terms(table) if self.gradient else self._as_rows(table)

    def _kernels(self, above: int, below: int) -> tuple[int, int]:
        problem = self.layouts.problem
        tile, last = (
            kernel(build_multiply, problem.dtype, *tile._replace(above=above, below=below)).address
            for tile in (self.strategy.tile, self.strategy.last_tile(problem.filters))
        )
        return tile, last

    def products(self, pieces: tuple[Piece, ...], to: _Destination) -> Iterator[Product]:
        """Of one piece along each axis."""
        tiles, chosen, cuts = zip(*pieces, strict=True)
        sides = [
            outer_sum([places[list(some)] for places, some in zip(side.places, chosen, strict=True)])
            for side in (self.image, self.weights)
        ]
        offsets = np.stack(sides, axis=1)
        band_at, right_at = start = offsets[:1].sum(axis=0)
        rows, terms = self.pixels(tiles), self.taps((offsets - start).tobytes())
        if self.gradient:
            rows, terms, right_at, to = terms, rows, to.at, _Destination(right_at)
        for (whole, tall), stretch in itertools.product(rows, terms):
            settles_nans = stretch is terms[-1] and not self.layouts.paired  # paired NaNs are summed again
            yield Product(
                *self._kernels(*max(cuts)),
                whole,
                len(whole),
                tall,
                stretch.offsets,
                len(stretch.offsets),
                band_at,
                right_at,
                to.at,
                np.array(to.addends, np.int64),
                len(to.addends),
                to.takes_bias,
                settles_nans,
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
    for kind in itertools.product(*(_kinds(layouts, image, axis) for axis in range(len(layouts.box)))):
        products = [
            product
            for slot, to in zip(itertools.product(*kind), sums, strict=True)
            for pieces in itertools.product(*slot)
            for product in writer.products(pieces, to)
        ]
        recipes.append(Recipe(products, len(products)))
    return recipes
