"""Writes the tile's tables: for each slot, its rows, its terms, and the outputs that it feeds."""

import functools
import itertools
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple, TypeVar

import numpy as np

from .._kernels.records import Product
from .._kernels.tile import Tile
from .blocking import CHANNEL_UNIT
from .layouts import Layout, Layouts
from .pairing import Form
from .steps import outer_sum
from .strategy import Lanes, Strategy, covering

Result = TypeVar("Result")


def _taps(
    forms: list[Form], strategy: Strategy, image: Layout, weights: Layout, channels: np.ndarray
) -> Iterator[tuple[np.ndarray, int, int]]:
    """Per slot, the (band, panel) offsets of its products for all `channels`, and where in each they count from."""
    members = []
    for form in forms:
        owners = np.array([product.slot for product in form.products])
        members.append(
            np.split(np.argsort(owners, kind="stable"), np.cumsum(np.bincount(owners, minlength=form.slots))[:-1])
        )
    if strategy.tile.slide > 1:
        members[-2] = [taps[:: strategy.tile.slide] for taps in members[-2]]
    tables: dict[bytes, np.ndarray] = {}
    for chosen in itertools.product(*members):
        sides = [
            outer_sum([places[which] for places, which in zip(side.places, chosen, strict=True)])
            for side in (image, weights)
        ]
        products = np.stack(sides, axis=1)
        start = products[0].copy() if len(products) else np.zeros(2, np.int64)
        products -= start
        if (pattern := products.tobytes()) not in tables:
            # One order for every layout, since it decides the bits: by units of channels, then by taps.
            units = np.split(channels, range(CHANNEL_UNIT, len(channels), CHANNEL_UNIT))
            tables[pattern] = np.concatenate([(products[:, None] + unit).reshape(-1, 2) for unit in units])
        yield tables[pattern], int(start[0]), int(start[1])


def _served(layouts: Layouts, pixels: np.ndarray) -> Iterator[np.ndarray]:
    """Per slot, the pixels whose outputs it feeds. None can be left out of a vector, or of a sliding tile."""
    separable = layouts.strategy.lanes is not Lanes.PIXELS and layouts.strategy.tile.slide == 1
    for masks in itertools.product(*layouts.needed_pixels()):
        whole = not separable or all(mask.all() for mask in masks)
        yield pixels if whole else pixels[functools.reduce(np.logical_and.outer, masks).ravel()]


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


def _covered(tile: Tile, rows: np.ndarray) -> tuple[np.ndarray, int]:
    """`rows`, filled up to whole tiles, and how many of them go to tall ones."""
    talls, shorts = map(int, covering(tile, len(rows)))
    return rows[np.minimum(np.arange(talls * tile.rows + shorts * tile.short_rows), len(rows) - 1)], talls * tile.rows


def _slide_pitches(tile: Tile, image: Layout, weights: Layout) -> tuple[int, int, int]:
    """The last three fields of a `Product`."""
    if tile.slide == 1:
        return 0, 0, 0
    cells, taps = image.places[-2], weights.places[-2]
    return cells[tile.stride] - cells[0], cells[1] - cells[0], taps[1] - taps[0]


def _stretches(strategy: Strategy, terms: np.ndarray) -> list[np.ndarray]:
    """No terms make one too, since the outputs must still be written."""
    return np.array_split(terms, max(1, int(strategy.stretches(len(terms) * strategy.tile.slide))))


def _by_identity(function: Callable[[np.ndarray], Result]) -> Callable[[np.ndarray], Result]:
    """Slots that share a table go on sharing what is made from it."""
    made: dict[int, tuple[np.ndarray, Result]] = {}

    def remembered(table: np.ndarray) -> Result:
        if id(table) not in made:
            made[id(table)] = table, function(table)
        return made[id(table)][1]

    return remembered


def build_products(
    layouts: Layouts, image: Layout, weights: Layout, result: Layout, channels: np.ndarray
) -> list[Product]:
    strategy, gradient = layouts.strategy, layouts.problem.gradient
    tile, taps = strategy.tile, _taps(layouts.forms, strategy, image, weights, channels)
    right, out = (result, weights) if gradient else (weights, result)
    pitches = (
        strategy.group_lanes,
        right.side.channel_pitch,
        out.side.channel_pitch,
        *_slide_pitches(tile, image, weights),
    )
    covered = _by_identity(functools.partial(_covered, tile))
    stretches = _by_identity(functools.partial(_stretches, strategy))

    def products(
        rows: np.ndarray, terms: np.ndarray, left_at: int, right_at: int, to: _Destination
    ) -> Iterator[Product]:
        whole, tall = covered(rows)
        pieces = stretches(terms)
        for stretch in pieces:
            settles_nans = stretch is pieces[-1] and not layouts.paired  # paired NaNs are summed again
            yield Product(
                *(whole, len(whole), tall, stretch, len(stretch), left_at, right_at, to.at),
                *(np.array(to.addends, np.int64), len(to.addends), to.takes_bias, settles_nans),
                *pitches,
            )
            to = _Destination(to.at, [(to.at, 1)])  # the next stretch adds to this one

    served = _served(layouts, layouts.pixels(image))
    if gradient:
        slots = [
            products(rows, terms, band_at, sums_at, _Destination(panel_at))
            for (rows, band_at, panel_at), terms, sums_at in zip(taps, served, outer_sum(result.places), strict=True)
        ]
    else:
        destinations = _destinations(layouts.forms, result)
        slots = [products(rows, *terms, to) for rows, terms, to in zip(served, taps, destinations, strict=True)]
    return list(itertools.chain(*slots))
