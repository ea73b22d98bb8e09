"""What NumPy users write for themselves: nested loops, and im2col with a matrix product."""

import math
from collections.abc import Callable
from functools import partial

import numba
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from .layers import PASSES, Layer


def _padded(layer: Layer, x: np.ndarray) -> np.ndarray:
    return np.pad(x, [(0, 0), (0, 0), *layer.padding])


def _unpadded(layer: Layer, padded: np.ndarray) -> np.ndarray:
    return padded[
        ..., *(slice(before, before + size) for (before, _), size in zip(layer.padding, layer.x[2:], strict=True))
    ]


def _loops(
    which: int, x: np.ndarray, w: np.ndarray, y: np.ndarray, stride: tuple, dilation: tuple, filters: int
) -> None:
    """Add each product of pass number `which` to its place. Arrays have three spatial axes."""
    for n, k, c in np.ndindex(y.shape[0], w.shape[0], w.shape[1]):
        channel = k // filters * w.shape[1] + c
        for a, b, e in np.ndindex(w.shape[2], w.shape[3], w.shape[4]):
            for d, h in np.ndindex(y.shape[2], y.shape[3]):
                depth, row = d * stride[0] + a * dilation[0], h * stride[1] + b * dilation[1]
                for i in range(y.shape[4]):
                    column = i * stride[2] + e * dilation[2]
                    if which == 0:
                        y[n, k, d, h, i] += x[n, channel, depth, row, column] * w[k, c, a, b, e]
                    elif which == 1:
                        x[n, channel, depth, row, column] += y[n, k, d, h, i] * w[k, c, a, b, e]
                    else:
                        w[k, c, a, b, e] += x[n, channel, depth, row, column] * y[n, k, d, h, i]


def _run_loops(
    loops: Callable[..., None], layer: Layer, name: str, x: np.ndarray, w: np.ndarray, g: np.ndarray
) -> np.ndarray:
    which, lift = PASSES.index(name), (1,) * (3 - layer.rank)
    arrays, written = [_padded(layer, x), w, g], (2, 0, 1)[which]
    arrays[written] = np.zeros_like(arrays[written])
    lifted = (array.reshape(*array.shape[:2], *lift, *array.shape[2:]) for array in arrays)
    loops(which, *lifted, lift + layer.stride, lift + layer.dilation, layer.w[0] // layer.groups)
    return _unpadded(layer, arrays[written]) if name == "input" else arrays[written]


python_loops = partial(_run_loops, _loops)
compiled_loops = partial(_run_loops, numba.njit(_loops))


def _windows(layer: Layer, padded: np.ndarray) -> np.ndarray:
    """A writeable (N, C, *kernel, *outputs) view."""
    space = tuple(range(2, padded.ndim))
    spans = [dilation * (taps - 1) + 1 for dilation, taps in zip(layer.dilation, layer.w[2:], strict=True)]
    windows = sliding_window_view(padded, spans, space, writeable=True)
    windows = windows[..., *(slice(None, None, step) for step in layer.stride + layer.dilation)]
    return np.moveaxis(windows, space, range(-layer.rank, 0))


def im2col(layer: Layer, name: str, x: np.ndarray, w: np.ndarray, g: np.ndarray) -> np.ndarray:
    shape = (layer.x[0], layer.groups, -1, math.prod(layer.y[2:]))
    rows = w.reshape(layer.groups, -1, math.prod(layer.w[1:]))
    if name == "input":
        padded = _padded(layer, np.zeros_like(x))
        windows = _windows(layer, padded)
        columns = (rows.mT @ g.reshape(shape)).reshape(windows.shape)
        for tap in np.ndindex(layer.w[2:]):
            windows[:, :, *tap] += columns[:, :, *tap]
        return _unpadded(layer, padded)
    columns = _windows(layer, _padded(layer, x)).reshape(shape)
    if name == "forward":
        return (rows @ columns).reshape(layer.y)
    return (g.reshape(shape) @ columns.mT).sum(axis=0).reshape(layer.w)
