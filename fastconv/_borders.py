"""The input gradient under a border mode: that of a padded input, folded back as the exact adjoint."""

import dataclasses
import functools
import math
from collections.abc import Iterator

import numpy as np

from ._axis import ZEROS, repeated_cell
from ._geometry import Layer

FOLDED_AT_ONCE = 2**16  # positions along an axis: bounds the index arrays


@functools.lru_cache(maxsize=128)
def on_padded_input(layer: Layer) -> Layer:
    """The same layer, for an input that already has its border."""
    axes = tuple(
        axis._replace(inputs=axis.inputs + sum(pair), before=0, border=ZEROS)
        for axis, pair in zip(layer.axes, layer.padding, strict=True)
    )
    shape = tuple(size + sum(pair) for size, pair in zip(layer.input_shape, _widths(layer), strict=True))
    return dataclasses.replace(layer, axes=axes, padding=((0, 0),) * len(axes), mode="constant", input_shape=shape)


def _widths(layer: Layer) -> list[tuple[int, int]]:
    widths = [(0, 0)] * layer.first_spatial_axis + list(layer.padding)
    return widths + [(0, 0)] * (len(layer.input_shape) - len(widths))


def most_repeats(layer: Layer) -> int:
    """A bound on how many outputs meet one input cell through the same tap."""
    if layer.mode == "constant":
        return 1
    periods = (1 if layer.mode == "edge" else max(1, axis.inputs - 1) for axis in layer.axes)
    copies = (1 + sum(-(-side // period) for side in pair) for period, pair in zip(periods, layer.padding, strict=True))
    return math.prod(min(count, axis.outputs) for count, axis in zip(copies, layer.axes, strict=True))


def _along(axis: int, index: np.ndarray | slice) -> tuple[np.ndarray | slice, ...]:
    return (*[slice(None)] * axis, index)


def _border_positions(size: int, before: int, after: int) -> Iterator[np.ndarray]:
    for start, stop in ((-before, 0), (size, size + after)):
        for first in range(start, stop, FOLDED_AT_ONCE):
            yield np.arange(first, min(stop, first + FOLDED_AT_ONCE))


def fold(layer: Layer, padded: np.ndarray) -> np.ndarray:
    """Add each border cell to the cell that it repeats, in place, and return a view of the inside."""
    wide = np.result_type(padded, np.float64)
    for axis, (geometry, (before, after)) in enumerate(
        zip(layer.axes, layer.padding, strict=True), layer.first_spatial_axis
    ):
        for outside in _border_positions(geometry.inputs, before, after):
            repeated = repeated_cell(outside, geometry.inputs, geometry.border)
            order = np.argsort(repeated, kind="stable")
            targets, starts = np.unique(repeated[order], return_index=True)
            with np.errstate(all="ignore"):
                sums = np.add.reduceat(padded[_along(axis, outside[order] + before)], starts, axis, wide)
                padded[_along(axis, targets + before)] += sums
        padded = padded[_along(axis, slice(before, before + geometry.inputs))]
    return padded
