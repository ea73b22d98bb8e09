"""The two operations on complex arrays, as real ones with a channel for each part."""

import numpy as np

from . import _operations
from ._axis import Axes


def _parts(array: np.ndarray) -> np.ndarray:
    """A real array with twice the channels, still unfilled unless it is a view of `array`."""
    batch, groups, channels, *size = array.shape
    if array.size and np.moveaxis(array, (1, 2), (-2, -1)).flags.c_contiguous and groups * channels > 1:
        return np.moveaxis(np.moveaxis(array, (1, 2), (-2, -1)).view(array.real.dtype), (-2, -1), (1, 2))
    return np.empty((batch, groups, 2 * channels, *size), array.real.dtype)


def _split(array: np.ndarray) -> np.ndarray:
    parts = _parts(array)
    if not np.may_share_memory(parts, array):
        parts[:, :, 0::2], parts[:, :, 1::2] = array.real, array.imag
    return parts


def correlate(
    axes: Axes,
    image: np.ndarray,
    weights: np.ndarray,
    bias: np.ndarray | None,
    result: np.ndarray,
    conjugate_weights: bool,
) -> None:
    channels, groups, filters, *taps = weights.shape
    imaginary = -weights.imag if conjugate_weights else weights.imag
    # Filters lie innermost, the order that is quickest to pack.
    matrix = np.moveaxis(np.empty((groups, *taps, 2 * channels, 2 * filters), imaginary.dtype), (-2, 0, -1), (0, 1, 2))
    matrix[0::2, :, 0::2] = matrix[1::2, :, 1::2] = weights.real
    matrix[0::2, :, 1::2], matrix[1::2, :, 0::2] = imaginary, -imaginary
    parts = _parts(result)
    _operations.correlate(
        axes, _split(image), matrix, None if bias is None else bias.view(matrix.dtype), parts, may_pair=True
    )
    if not np.may_share_memory(parts, result):
        result.real, result.imag = parts[:, :, 0::2], parts[:, :, 1::2]


def weight_gradient(
    axes: Axes, image: np.ndarray, result: np.ndarray, weights: np.ndarray, conjugate_image: bool
) -> None:
    """Either `image` or `result` is conjugated."""
    channels, groups, filters, *taps = weights.shape
    matrix = np.moveaxis(
        np.empty((groups, *taps, 2 * channels, 2 * filters), weights.real.dtype), (-2, 0, -1), (0, 1, 2)
    )
    _operations.weight_gradient(axes, _split(image), _split(result), matrix, may_pair=True)
    crossed = matrix[0::2, :, 1::2], matrix[1::2, :, 0::2]
    with np.errstate(all="ignore"):
        weights.real = matrix[0::2, :, 0::2] + matrix[1::2, :, 1::2]
        weights.imag = crossed[0] - crossed[1] if conjugate_image else crossed[1] - crossed[0]
