"""Where taps meet padding along one axis, and the pieces into which that cuts a box.

A plan that *trims* leaves those taps out of its sums. It then needs no padded copy, but a box at the
edge needs products of its own.
"""

import itertools
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from .._axis import Axis
from .._kernels.tile import Tile
from .pairing import Form


class Piece(NamedTuple):
    """Tiles of a box that sum the same products."""

    tiles: range
    products: tuple[int, ...]
    cut: tuple[int, int] = (0, 0)  # as in `Tile`


class Edges:
    """Of a plain axis."""

    def __init__(self, axis: Axis, form: Form) -> None:
        self.axis, self.form = axis, form
        self.cells = np.array([product.cells[0][0] for product in form.products])
        # Per product, the tiles for which it reads the array.
        self.firsts = np.clip(-(self.cells // form.input_step), 0, form.tiles)
        self.stops = np.clip((axis.inputs - 1 - self.cells) // form.input_step + 1, self.firsts, form.tiles)
        self.interior = range(self.firsts.max(), self.stops.min())
        self.rim = form.tiles - len(self.interior)  # the other tiles
        self.live = float((self.stops - self.firsts).mean())  # tiles per product

    def alike(self, extent: int) -> range:
        """The boxes that lie in the interior, or else any one."""
        first = min(-(-self.interior.start // extent), (self.form.tiles - 1) // extent)
        return range(first, max(first + 1, self.interior.stop // extent))

    def pieces(self, box: range, products: tuple[int, ...]) -> Iterator[Piece]:
        lives = [range(self.firsts[product], self.stops[product]) for product in products]
        ends = {box.start, min(box.stop, self.form.tiles)}
        ends |= {end for live in lives for end in (live.start, live.stop) if end in box}
        for first, stop in itertools.pairwise(sorted(ends)):
            kept = tuple(product for product, live in zip(products, lives, strict=True) if first in live)
            yield Piece(range(first - box.start, stop - box.start), kept)

    def sliding_pieces(self, box: range, tile: Tile) -> Iterator[Piece]:
        """One term holds all the taps, so it is the tile that leaves some out."""

        def cut(row: int) -> tuple[int, int]:
            top = int(self.cells[0]) + (box.start + row) * tile.stride
            return min(max(-top, 0), tile.cells), min(max(top + tile.cells - self.axis.inputs, 0), tile.cells)

        for key, group in itertools.groupby(range(0, len(box), tile.rows), cut):
            rows = list(group)
            yield Piece(range(rows[0], rows[-1] + tile.rows), (0,), key)
