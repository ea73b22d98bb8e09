"""Cuts a box, one axis at a time, into pieces whose tiles all sum the same products.

Untrimmed, all boxes are of one kind, with one piece per slot. Trimmed, those near the edges differ.
"""

import bisect
import itertools
from collections.abc import Iterator
from typing import NamedTuple

from .._axis import Axis
from .._kernels.records import Span
from .._kernels.tile import Tile
from .edges import Edges, find_edges
from .layouts import Layouts
from .pairing import Form
from .steps import transposed
from .strategy import Strategy
from .tiles import column_starts, sliding_terms


class Piece(NamedTuple):
    tiles: range  # from the box's start
    products: tuple[int, ...]
    tile: Tile | None = None  # along the axis where it slides, as cut to fit the piece
    singles: tuple[int, ...] = ()  # the products that it leaves over; each of the others starts a term


def _whole(axis: Axis, form: Form, extent: int) -> list[Piece]:
    """Per slot. At the end, a tile's later outputs may lie beyond the result, and are left out."""
    firsts = [min(form.positions[output] for output, _ in feeds) for feeds in transposed(form.outputs)]
    stops = [
        bisect.bisect_left(range(extent), axis.outputs - first, key=lambda tile: form.origin(tile) * form.output_step)
        for first in firsts
    ]
    return [Piece(range(stop), some) for some, stop in zip(form.members, stops, strict=True)]


def _trimmed(edges: Edges, box: range, slot: Piece) -> Iterator[Piece]:
    """`slot` spans the whole axis."""
    box = box[: slot.tiles.stop - box.start]
    lives = {product: range(edges.firsts[product], edges.stops[product]) for product in slot.products}
    ends = {end for live in lives.values() for end in (live.start, live.stop) if end in box}
    for first, stop in itertools.pairwise(sorted({box.start, box.stop, *ends})):
        kept = tuple(product for product, live in lives.items() if first in live)
        yield Piece(range(first - box.start, stop - box.start), kept)


def _columns(strategy: Strategy, extent: int, products: tuple[int, ...]) -> Piece:
    """One slot's products, as the terms of a sliding tile."""
    tile = strategy.tile.for_taps(len(products))
    firsts, singles = (
        tuple(products[tap] for tap in taps) for taps in sliding_terms(len(products), tile.slide, strategy.tap_spacing)
    )
    return Piece(range(extent), firsts, tile, singles)


def _trimmed_columns(axis: Axis, form: Form, box: range, tile: Tile, products: tuple[int, ...]) -> Iterator[Piece]:
    """One term of a sliding tile holds all of a slot's taps, so it is the tile that leaves some out."""
    tile = tile.for_taps(len(products))

    def cut(row: int) -> Tile:
        top = form.products[products[0]].cells[0][0] + (box.start + row) * tile.stride
        above, below = (min(max(cells, 0), tile.cells) for cells in (-top, top + tile.cells - axis.inputs))
        return tile._replace(above=above, below=below)

    for cut_tile, group in itertools.groupby(column_starts(tile, len(box)).tolist(), cut):
        rows = list(group)
        yield Piece(range(rows[0], rows[-1] + tile.rows), products[:1], cut_tile)


def kinds(layouts: Layouts, index: int, span: Span) -> Iterator[list[list[Piece]]]:
    """Per kind of box along an axis, and per slot, the pieces."""
    axis, form, extent = layouts.problem.axes[index], layouts.forms[index], layouts.box[index]
    tile, slides = layouts.strategy.tile, index == layouts.strategy.slide_axis
    if not layouts.strategy.trims:
        if slides:
            yield [[_columns(layouts.strategy, extent, products)] for products in form.members]
        else:
            yield [[piece] for piece in _whole(axis, form, extent)]
        return
    slots = _whole(axis, form, form.tiles)
    for number in span.first_boxes.tolist():
        start = min(number * span.advance, span.last) // form.input_step
        box = range(start, start + extent)
        if slides:
            yield [list(_trimmed_columns(axis, form, box, tile, slot.products)) for slot in slots]
        else:
            yield [list(_trimmed(find_edges(axis), box, slot)) for slot in slots]
