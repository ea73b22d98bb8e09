"""Where the taps of a plain axis meet padding.

A plan that *trims* leaves those taps out of its sums. It then needs no padded copy of the image.
"""

from typing import NamedTuple

import numpy as np

from .._axis import Axis
from .pairing import Form


class Edges(NamedTuple):
    firsts: np.ndarray  # per product, the tiles for which it reads the array
    stops: np.ndarray
    tiles: int
    interior: range  # the tiles that meet no padding
    rim: int  # how many do
    live: float  # tiles per product

    def alike(self, extent: int) -> range:
        """The boxes that lie in the interior, or else any one."""
        first = min(-(-self.interior.start // extent), (self.tiles - 1) // extent)
        return range(first, max(first + 1, self.interior.stop // extent))


def edges(axis: Axis, form: Form) -> Edges:
    cells = np.array([product.cells[0][0] for product in form.products])
    firsts = np.minimum(np.maximum(-(cells // form.input_step), 0), form.tiles)
    stops = np.minimum(np.maximum((axis.inputs - 1 - cells) // form.input_step + 1, firsts), form.tiles)
    interior = range(firsts.max(), stops.min())
    return Edges(firsts, stops, form.tiles, interior, form.tiles - len(interior), (stops - firsts).sum() / len(cells))
