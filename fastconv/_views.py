"""Views of a layer's arrays in the axis order of the two operations. Layout and rank end here."""

import functools
import math
from typing import NamedTuple

import numpy as np

from ._axis import Axis, Shape
from ._geometry import Layer


class View(NamedTuple):
    shape: Shape
    order: Shape | None = None

    def of(self, array: np.ndarray) -> np.ndarray:
        """`array` is C-contiguous, so this never copies."""
        return array.reshape(self.shape) if self.order is None else array.reshape(self.shape).transpose(self.order)


class Views(NamedTuple):
    axes: tuple[Axis, ...]
    adjoint_axes: tuple[Axis, ...]
    input: View
    output: View
    weights: View
    adjoint_weights: View  # channels and filters swapped


def _activations(layer: Layer, size: Shape, channels: int) -> View:
    batch, rank = math.prod(layer.leading), len(size)
    if layer.plain or not layer.channels_last:
        return View((batch, layer.groups, channels, *size))
    return View((batch, *size, layer.groups, channels), (0, rank + 1, rank + 2, *range(1, rank + 1)))


@functools.lru_cache(maxsize=512)
def views(layer: Layer) -> Views:
    axes = layer.axes
    if layer.plain and layer.channels_last:  # the planes are one more axis, which the filter does not reach along
        axes = (*axes, Axis(layer.input_shape[-1], layer.input_shape[-1]))
    inputs, outputs, kernel = zip(*(axis[:3] for axis in axes), strict=True)
    rank = len(axes)
    if layer.channels_last:
        shape, (channel, group, filter_) = (
            (*kernel, layer.channels, layer.groups, layer.filters),
            (rank, rank + 1, rank + 2),
        )
        taps = range(rank)
    else:
        shape, (channel, group, filter_) = (layer.groups, layer.filters, layer.channels, *kernel), (2, 0, 1)
        taps = range(3, rank + 3)
    return Views(
        axes,
        tuple(axis.adjoint() for axis in axes),
        _activations(layer, inputs, layer.channels),
        _activations(layer, outputs, layer.filters),
        View(shape, (channel, group, filter_, *taps)),
        View(shape, (filter_, group, channel, *taps)),
    )


def bias_gradient_view(layer: Layer, shape: Shape, channels: int) -> View:
    """A gradient of this shape, as one group with one spatial axis."""
    batch = math.prod(layer.leading)
    pixels = math.prod(shape) // max(1, batch * channels)
    return (
        View((batch, pixels, 1, channels), (0, 2, 3, 1)) if layer.channels_last else View((batch, 1, channels, pixels))
    )
