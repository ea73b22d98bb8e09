"""The input gradient under a border mode: that of a padded input, folded back as the exact adjoint."""

import dataclasses
import functools
import math

import numpy as np

from ._axis import ZEROS, repeated_cell
from ._geometry import Layer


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
    """A bound on how often one input cell appears in the padded input."""
    if layer.mode == "constant":
        return 1
    periods = (1 if layer.mode == "edge" else max(1, axis.inputs - 1) for axis in layer.axes)
    return math.prod(
        1 + sum(-(-side // period) for side in pair) for period, pair in zip(periods, layer.padding, strict=True)
    )


def _along(axis: int, index: np.ndarray | slice) -> tuple[np.ndarray | slice, ...]:
    return (*[slice(None)] * axis, index)


def fold(layer: Layer, padded: np.ndarray) -> np.ndarray:
    """Add each border cell to the cell that it repeats, in place, and return a view of the inside."""
    for axis, (geometry, (before, after)) in enumerate(
        zip(layer.axes, layer.padding, strict=True), layer.first_spatial_axis
    ):
        size = geometry.inputs
        outside = np.concatenate([np.arange(-before, 0), np.arange(size, size + after)])
        border, repeated = outside + before, repeated_cell(outside, size, geometry.border) + before
        order = np.argsort(repeated, kind="stable")
        targets, starts = np.unique(repeated[order], return_index=True)
        with np.errstate(all="ignore"):
            padded[_along(axis, targets)] += np.add.reduceat(
                padded[_along(axis, border[order])], starts, axis, np.result_type(padded, np.float64)
            )
        padded = padded[_along(axis, slice(before, before + size))]
    return padded
