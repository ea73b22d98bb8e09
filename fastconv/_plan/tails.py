"""Splits a short row of pixels into whole vectors and a *tail*, which is summed along channels by a plan of its own.

A 7x7 map fills three vectors of 16 and one lane of a fourth. Each job of the tail follows the head's job for the
same filters, and so finds their weights in the cache.
"""

from .._axis import Axis
from .._kernels.tile import Tile, Vectors
from .blocking import Blocking, Keeping
from .problem import Problem
from .repertoire import DEPTHS, lanes_along_channels
from .strategy import Strategy
from .tiles import Lanes

Draft = tuple[Problem, Strategy, Blocking]  # all that a plan is built from


def _tail(problem: Problem, strategy: Strategy, blocking: Blocking) -> Draft:
    """With the head's samples per box and filters per block, and one box per row: the kernel pairs their jobs so."""
    (batch, row), (rows, columns, *_) = problem.axes, strategy.tile
    first = strategy.head(problem).axes[-1].outputs
    pixels = row.outputs - first
    image, result = (side._replace(start=first * side.axes[-1]) for side in (problem.image, problem.result))
    tile = Tile(
        min(rows, pixels * batch.outputs), columns, lanes_along_channels(problem), int(Vectors.LEFT | Vectors.RIGHT)
    )
    return (
        problem._replace(axes=(batch, Axis(pixels, pixels)), image=image, result=result),
        Strategy(Lanes.CHANNELS, tile, strategy.paired, problem.channels, planar=False, depth=DEPTHS[0]),
        blocking._replace(box=(blocking.box[0], pixels), channel_span=problem.channels, keeping=Keeping.IN_PLACE),
    )


def drafts(problem: Problem, strategy: Strategy, blocking: Blocking) -> list[Draft]:
    """The head, which is usually the whole, and any tail."""
    head = strategy.head(problem), strategy, blocking
    return [head, _tail(problem, strategy, blocking)] if strategy.has_tail else [head]
