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
from .tiles import column_starts, sliding_terms


class Piece(NamedTuple):
    tiles: range  # from the box's start
    products: tuple[int, ...]
    cut: tuple[int, int] = (0, 0)  # a sliding tile's `above` and `below`
    singles: tuple[int, ...] = ()  # the products that it leaves over; each of the others starts a term


def _whole(axis: Axis, form: Form, extent: int) -> list[Piece]:
    """Per slot. At the end, a tile's later outputs may lie beyond the result, and are left out."""
    members: list[list[int]] = [[] for _ in range(form.slots)]
    for index, product in enumerate(form.products):
        members[product.slot].append(index)
    firsts = [min(form.positions[output] for output, _ in feeds) for feeds in transposed(form.outputs)]
    stops = [
        bisect.bisect_left(range(extent), axis.outputs - first, key=lambda tile: form.origin(tile) * form.output_step)
        for first in firsts
    ]
    return [Piece(range(stop), tuple(some)) for some, stop in zip(members, stops, strict=True)]


def _trimmed(edges: Edges, box: range, slot: Piece) -> Iterator[Piece]:
    """`slot` spans the whole axis."""
    box = box[: slot.tiles.stop - box.start]
    lives = {product: range(edges.firsts[product], edges.stops[product]) for product in slot.products}
    ends = {end for live in lives.values() for end in (live.start, live.stop) if end in box}
    for first, stop in itertools.pairwise(sorted({box.start, box.stop, *ends})):
        kept = tuple(product for product, live in lives.items() if first in live)
        yield Piece(range(first - box.start, stop - box.start), kept)


def _trimmed_columns(axis: Axis, form: Form, box: range, tile: Tile) -> Iterator[Piece]:
    """One term of a sliding tile holds all the taps, so it is the tile that leaves some out."""

    def cut(row: int) -> tuple[int, int]:
        top = form.products[0].cells[0][0] + (box.start + row) * tile.stride
        return min(max(-top, 0), tile.cells), min(max(top + tile.cells - axis.inputs, 0), tile.cells)

    for key, group in itertools.groupby(column_starts(tile, len(box)).tolist(), cut):
        rows = list(group)
        yield Piece(range(rows[0], rows[-1] + tile.rows), (0,), key)


def kinds(layouts: Layouts, index: int, span: Span) -> Iterator[list[list[Piece]]]:
    """Per kind of box along an axis, and per slot, the pieces."""
    axis, form, extent = layouts.problem.axes[index], layouts.forms[index], layouts.box[index]
    tile, slides = layouts.strategy.tile, layouts.strategy.slides(layouts.problem, index)
    if not layouts.strategy.trims:
        if slides:
            firsts, singles = sliding_terms(axis.taps, tile.slide, layouts.strategy.tap_spacing)
            yield [[Piece(range(extent), firsts, singles=singles)]]
        else:
            yield [[piece] for piece in _whole(axis, form, extent)]
        return
    slots = _whole(axis, form, form.tiles)
    for number in span.first_boxes.tolist():
        start = min(number * span.advance, span.last) // form.input_step
        box = range(start, start + extent)
        if slides:
            yield [list(_trimmed_columns(axis, form, box, tile))]
        else:
            yield [list(_trimmed(find_edges(axis), box, slot)) for slot in slots]
