"""Border modes: pad the input, and fold a padded gradient back as the exact adjoint."""

import dataclasses
import functools
import math

import numpy as np

from ._geometry import Layer


@functools.lru_cache(maxsize=128)
def on_padded_input(layer: Layer) -> Layer:
    """The same layer, for an input that already has its border."""
    axes = tuple(
        axis._replace(inputs=axis.inputs + sum(pair), before=0)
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


def sources(positions: np.ndarray, size: int, mode: str) -> np.ndarray:
    """The input cell that each position, however far outside range(size), repeats."""
    if mode == "edge" or size == 1:
        return np.clip(positions, 0, size - 1)
    if mode == "wrap":
        return positions % size
    period = 2 * size - 2 if mode == "reflect" else 2 * size
    positions = positions % period
    return np.where(positions < size, positions, period - positions - (mode == "symmetric"))


@functools.lru_cache(maxsize=64)
def _border(size: int, before: int, after: int, mode: str) -> tuple[np.ndarray, np.ndarray]:
    """The border's cells along a padded axis, and the cells that they repeat."""
    outside = np.concatenate([np.arange(-before, 0), np.arange(size, size + after)])
    return outside + before, sources(outside, size, mode) + before


def _along(axis: int, index: np.ndarray | slice) -> tuple[np.ndarray | slice, ...]:
    return (*[slice(None)] * axis, index)


def pad(layer: Layer, array: np.ndarray, dtype: np.dtype) -> np.ndarray:
    padded = np.empty(on_padded_input(layer).input_shape, dtype)
    inside = [slice(before, before + size) for size, (before, _) in zip(array.shape, _widths(layer), strict=True)]
    padded[tuple(inside)] = array
    for axis, pair in reversed(list(enumerate(layer.padding, layer.first_spatial_axis))):
        border, repeated = _border(array.shape[axis], *pair, layer.mode)
        filled = padded[tuple(inside[:axis])]
        filled[_along(axis, border)] = filled[_along(axis, repeated)]
    return padded


def fold(layer: Layer, padded: np.ndarray) -> np.ndarray:
    """Add each border cell to the cell that it repeats, in place, and return a view of the inside."""
    for axis, (before, after) in enumerate(layer.padding, layer.first_spatial_axis):
        size = layer.input_shape[axis]
        border, repeated = _border(size, before, after, layer.mode)
        order = np.argsort(repeated, kind="stable")
        targets, starts = np.unique(repeated[order], return_index=True)
        with np.errstate(all="ignore"):
            padded[_along(axis, targets)] += np.add.reduceat(
                padded[_along(axis, border[order])], starts, axis, np.result_type(padded, np.float64)
            )
        padded = padded[_along(axis, slice(before, before + size))]
    return padded
