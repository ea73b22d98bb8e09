"""Stand-ins for `scipy.signal.convolve2d` and `correlate2d`, and convolution as a `LinearOperator`."""

import contextlib
import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

import fastconv

from .._dtypes import read_operand
from .._options import read_shape
from . import _extra

with _extra("scipy"):
    from scipy.sparse.linalg import LinearOperator

__all__ = ["convolve2d", "correlate2d", "linear_operator"]

_BOUNDARIES = {
    "fill": "zeros",
    "pad": "zeros",
    "wrap": "circular",
    "circular": "circular",
    "symm": "symmetric",
    "symmetric": "symmetric",
}


def convolve2d(
    in1: ArrayLike, in2: ArrayLike, mode: str = "full", boundary: str = "fill", fillvalue: Any = 0
) -> np.ndarray:
    """`scipy.signal.convolve2d`, but integers raise OverflowError where SciPy's would wrap, or beyond 2**53.

    >>> convolve2d([[1, 2], [3, 4]], [[1, 10]])
    array([[ 1, 12, 20],
           [ 3, 34, 40]])
    """
    image, kernel, _ = _operands(in1, in2, mode)
    return _filter(image, kernel[::-1, ::-1], "same_lower" if mode == "same" else mode, boundary, fillvalue)


def correlate2d(
    in1: ArrayLike, in2: ArrayLike, mode: str = "full", boundary: str = "fill", fillvalue: Any = 0
) -> np.ndarray:
    """`scipy.signal.correlate2d`, but integers raise OverflowError where SciPy's would wrap, or beyond 2**53."""
    image, kernel, swapped = _operands(in1, in2, mode)
    result = _filter(image, kernel.conj() if kernel.dtype.kind == "c" else kernel, mode, boundary, fillvalue)
    return result[::-1, ::-1].copy() if swapped else result


def _operands(in1: ArrayLike, in2: ArrayLike, mode: str) -> tuple[np.ndarray, np.ndarray, bool]:
    """The image, the kernel, and whether they changed places: in valid mode, the larger is the image."""
    first, second = read_operand("in1", in1).array, read_operand("in2", in2).array
    if not first.ndim == second.ndim == 2:
        raise ValueError(f"in1 has shape {first.shape} and in2 has shape {second.shape}, but both must be 2-D arrays")
    if mode not in ("full", "same", "valid"):
        raise ValueError(f"mode is {mode!r}, but it must be 'full', 'same' or 'valid'")
    if mode != "valid" or (first.shape[0] >= second.shape[0] and first.shape[1] >= second.shape[1]):
        return first, second, False
    if first.shape[0] > second.shape[0] or first.shape[1] > second.shape[1]:
        raise ValueError(
            f"in1 has shape {first.shape} and in2 has shape {second.shape}, "
            "but in 'valid' mode one must be at least as large as the other in every dimension"
        )
    return second, first, True


def _filter(image: np.ndarray, kernel: np.ndarray, padding: str, boundary: str, fillvalue: Any) -> np.ndarray:
    if boundary not in _BOUNDARIES:
        raise ValueError(f"boundary is {boundary!r}, but it must be 'fill', 'wrap' or 'symm'")
    dtype = np.result_type(image, kernel)
    kernel = np.ascontiguousarray(kernel, dtype if dtype.kind == "f" else None)  # uint64 with int64 makes a float
    if _BOUNDARIES[boundary] == "zeros" and padding != "valid" and (fill := _fill(fillvalue, dtype)) != 0:
        reaches = [taps - 1 for taps in kernel.shape]
        halves = [(reach // 2, reach - reach // 2) for reach in reaches]
        widths = {
            "full": [(reach, reach) for reach in reaches],
            "same": halves,
            "same_lower": [pair[::-1] for pair in halves],
        }[padding]
        image, padding = np.pad(image.astype(dtype, copy=False), widths, constant_values=fill), "valid"
    result = fastconv.conv2d(image, kernel, padding=padding, padding_mode=_BOUNDARIES[boundary])
    if dtype.kind in "iu" and (result.min() < np.iinfo(dtype).min or result.max() > np.iinfo(dtype).max):
        raise OverflowError(
            f"results run from {result.min()} to {result.max()}, beyond {dtype}; convert an operand to a wider dtype"
        )
    return result.astype(dtype, copy=False)


def _fill(fillvalue: Any, dtype: np.dtype) -> Any:
    if type(fillvalue) is int and fillvalue == 0:
        return 0
    value = np.asarray(fillvalue)
    if value.size == 1 and (value.dtype.kind != "c" or dtype.kind == "c"):
        with contextlib.suppress(OverflowError, ValueError):
            return np.array(value.item(), dtype)
    raise ValueError(f"fillvalue is {fillvalue!r}, but it must be one number that {dtype} can hold")


def linear_operator(weight: ArrayLike, input_size: Sequence[int], *, ndim: int, **geometry: Any) -> LinearOperator:
    """Convolution with `weight`, on flattened arrays of shape `input_size`, with its exact adjoint.

    `ndim` is 1, 2 or 3, and `geometry` holds keywords of `conv2d_input`, such as `padding`.

    >>> blur = linear_operator([1.0, 1.0], (3,), ndim=1)
    >>> blur @ [1, 2, 3], blur.H @ [1, 1]
    (array([3., 5.]), array([1., 2., 1.]))
    """
    input_size = read_shape("input_size", input_size)
    if str(ndim) not in ("1", "2", "3"):
        raise ValueError(f"ndim is {ndim!r}, but it must be 1, 2 or 3")
    if unknown := sorted({"bias", "out"} & set(geometry)):
        raise TypeError(f"geometry has {unknown[0]}, which a linear operator cannot take")
    forward, adjoint = getattr(fastconv, f"conv{ndim}d"), getattr(fastconv, f"conv{ndim}d_input")
    kernel = read_operand("weight", weight).array
    kernel = kernel if kernel.dtype.kind in "fc" else kernel.astype(np.float64)  # solvers work in the operator's dtype
    sample = forward(np.zeros(input_size, kernel.dtype), kernel, **geometry)
    output_size = sample.shape
    return LinearOperator(
        (sample.size, math.prod(input_size)),
        matvec=lambda vector: forward(np.asarray(vector).reshape(input_size), kernel, **geometry).ravel(),
        rmatvec=lambda vector: adjoint(input_size, kernel, np.asarray(vector).reshape(output_size), **geometry).ravel(),
        dtype=sample.dtype,
    )
