"""Writes the tile's tables: for each slot, its rows, its terms, and the outputs that it feeds."""

import functools
import itertools
import math
from collections.abc import Iterator

import numpy as np

from .._kernels.records import ADD, START, SUBTRACT, Product
from .layouts import Layout, Layouts
from .pairing import Form
from .ports import outer_sum
from .steps import transposed
from .strategy import Lanes, Strategy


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
            # A band with a block per channel is used up block by block; otherwise the panel is read in order.
            table = channels[:, None] + products if strategy.channel_lanes == 1 else products[:, None] + channels
            tables[pattern] = table.reshape(-1, 2)
        yield tables[pattern], int(start[0]), int(start[1])


def _served(layouts: Layouts, pixels: np.ndarray) -> Iterator[np.ndarray]:
    """Per slot, the pixels whose outputs it feeds."""
    for masks in itertools.product(*layouts.needed_pixels()):
        whole = layouts.strategy.lanes is Lanes.PIXELS or all(mask.all() for mask in masks)
        yield pixels if whole else pixels[functools.reduce(np.logical_and.outer, masks).ravel()]


def _targets(forms: list[Form], result: Layout) -> Iterator[np.ndarray]:
    """Per slot, the (offset, action) of each output that it feeds. The first to reach an output has a plus sign."""
    started = set()
    for feeds in itertools.product(*(transposed(form.outputs) for form in forms)):
        targets = []
        for outputs in itertools.product(*feeds):
            offset = sum(places[output] for places, (output, _) in zip(result.places, outputs, strict=True))
            sign = math.prod(factor for _, factor in outputs)
            targets.append((offset, START if offset not in started else ADD if sign > 0 else SUBTRACT))
            started.add(offset)
        yield np.array(targets)


def build_products(
    layouts: Layouts,
    image: Layout,
    weights: Layout,
    result: Layout,
    pixels: np.ndarray,
    channels: np.ndarray,
) -> list[Product]:
    tile, taps = layouts.strategy.tile, _taps(layouts.forms, layouts.strategy, image, weights, channels)
    slide_pitches = [side.places[-2][1] - side.places[-2][0] if tile.slide > 1 else 0 for side in (image, weights)]

    def product(rows: np.ndarray, terms: np.ndarray, left_at: int, right_at: int, targets: np.ndarray) -> Product:
        pieces = max(1, math.ceil(len(terms) / tile.depth))
        tables = (
            rows,
            len(rows),
            tile.tall_count(len(rows)),
            terms,
            len(terms),
            max(1, math.ceil(len(terms) / pieces)),
        )
        return Product(*tables, left_at, right_at, targets, len(targets), result.side.lane_pitch, *slide_pitches)

    served = _served(layouts, pixels)
    if layouts.problem.gradient:
        slots = zip(taps, served, outer_sum(result.places), strict=True)
        return [
            product(rows, terms, band_at, sums_at, np.array([(panel_at, ADD)]))
            for (rows, band_at, panel_at), terms, sums_at in slots
        ]
    return [
        product(rows, *terms, targets)
        for rows, terms, targets in zip(served, taps, _targets(layouts.forms, result), strict=True)
    ]
