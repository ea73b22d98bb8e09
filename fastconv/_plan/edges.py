"""Where the taps of a plain axis meet padding.

A plan that *trims* leaves those taps out of its sums. It then needs no padded copy of the image.
"""

import functools
from typing import NamedTuple

import numpy as np

from .._axis import Axis
from .pairing import form


class Edges(NamedTuple):
    firsts: np.ndarray  # per product, the tiles for which it reads the array
    stops: np.ndarray
    tiles: int
    ends: set[int]  # of the runs of tiles that sum the same products
    interior: range  # the tiles that meet no padding
    rim: int  # the number of the others
    live: float  # the mean number of tiles for which a product reads the array

    def first_boxes(self, extent: int) -> list[int]:
        """Of each run of boxes that are cut into the same pieces. The last box is always one apart."""
        last = (self.tiles - 1) // extent
        return sorted({min(box, last) for end in self.ends for box in (end // extent, -(-end // extent))})


@functools.lru_cache(maxsize=8)  # the axes of the problem in hand
def find_edges(axis: Axis) -> Edges:
    plain = form(axis, False)
    cells = np.array([product.cells[0][0] for product in plain.products])
    firsts = np.minimum(np.maximum(-(cells // plain.input_step), 0), plain.tiles)
    stops = np.minimum(np.maximum((axis.inputs - 1 - cells) // plain.input_step + 1, firsts), plain.tiles)
    ends, interior = {0, plain.tiles, *firsts.tolist(), *stops.tolist()}, range(firsts.max(), stops.min())
    live = (stops - firsts).sum() / len(cells)
    return Edges(firsts, stops, plain.tiles, ends, interior, plain.tiles - len(interior), live)
