"""Turns arguments into arrays, and decides what they are computed in and returned as."""

from typing import Any, NamedTuple

import numpy as np
from numpy.ma import MaskedArray

FLOAT32, FLOAT64, INT64 = np.dtype(np.float32), np.dtype(np.float64), np.dtype(np.int64)
_SUPPORTED = "?" + np.typecodes["AllInteger"] + "efdFD"


class Operand(NamedTuple):
    array: np.ndarray
    weak: bool = False  # a list, which has no precision of its own


class Numbers(NamedTuple):
    computed: np.dtype
    returned: np.dtype
    may_pair: bool = True  # paired axes need headroom to keep whole numbers exact


_ALIKE = {dtype: Numbers(dtype, dtype) for dtype in (FLOAT32, FLOAT64)}


def read_operand(name: str, value: Any) -> Operand:
    array = value if type(value) is np.ndarray else _as_array(name, value)
    if array.dtype.char not in _SUPPORTED:
        given = repr(value) if array.ndim == 0 else f"of dtype {array.dtype}"
        raise TypeError(
            f"{name} is {given}, but it must hold bools, integers, float16, float32, float64, "
            f"complex64 or complex128; convert it first, as with np.asarray({name}, np.float64)"
        )
    return Operand(array, isinstance(value, list | tuple))


def _is_masked(value: Any) -> bool:
    """Or a list that holds one."""
    if isinstance(value, list | tuple):
        return not {*map(type, value)} <= {int, float} and any(map(_is_masked, value))
    return isinstance(value, MaskedArray)


def _as_array(name: str, value: Any) -> np.ndarray:
    if _is_masked(value):
        raise TypeError(
            f"{name} is a masked array, whose mask would be ignored; pass {name}.filled(0), or another fill value"
        )
    if getattr(value, "requires_grad", False):
        raise TypeError(f"{name} is a tensor that requires grad, which fastconv cannot track; pass {name}.detach()")
    try:
        return np.asarray(value)
    except (TypeError, ValueError, RuntimeError) as error:
        kind = ValueError if isinstance(error, ValueError) else TypeError
        raise kind(
            f"{name} is a {type(value).__name__} that NumPy cannot read; "
            f"pass a rectangular array in CPU memory ({error})"
        ) from None


def _widened(dtype: np.dtype, kind: str) -> np.dtype:
    """`dtype`, raised to the floating or complex `kind` if it is below, at its own precision if it has one."""
    if kind in "fc" and dtype.kind not in "fc":
        dtype = FLOAT64
    return np.result_type(dtype, np.complex64) if kind == "c" else dtype


def _product_dtype(first: Operand, second: Operand) -> np.dtype:
    for weak, strong in ((first, second), (second, first)):
        if weak.weak and not strong.weak and strong.array.dtype.kind in "fc":
            return _widened(np.result_type(strong.array.dtype), weak.array.dtype.kind).newbyteorder("=")
    if first.array.dtype.kind not in "fc" and second.array.dtype.kind not in "fc":
        return INT64
    return np.result_type(first.array.dtype, second.array.dtype)


def _largest(array: np.ndarray | None) -> int:
    if array is None or array.size == 0:
        return 0
    if 0 in array.strides:  # a broadcast may be vast
        array = array[tuple(slice(None if stride else 1) for stride in array.strides)]
    least = array.item(array.argmin()) if array.dtype.kind == "i" else 0  # `min` and `max` are slower to start
    return int(max(-least, array.item(array.argmax())))


def choose_numbers(first: Operand, second: Operand, bias: np.ndarray | None, terms: int, rank: int) -> Numbers:
    """`terms` is the most products that one result sums."""
    dtype = first.array.dtype
    if dtype is second.array.dtype and (bias is None or bias.dtype.kind != "c") and (alike := _ALIKE.get(dtype)):
        return alike
    dtype = _widened(_product_dtype(first, second), "i" if bias is None else bias.dtype.kind)
    if dtype != INT64:
        return Numbers(np.result_type(dtype, FLOAT32), dtype)
    factors = terms, _largest(first.array), _largest(second.array)
    bound = factors[0] * factors[1] * factors[2] + _largest(bias)
    if bound > 2**53:
        raise OverflowError(
            f"integer results could reach {bound} ({factors[0]} terms, of values up to {factors[1]} times "
            f"{factors[2]}), "
            "but they are exact only up to 2**53; convert an operand to float64 to accept rounding"
        )
    computed, limit = (FLOAT32, 2**24) if bound <= 2**24 else (FLOAT64, 2**53)
    return Numbers(computed, INT64, may_pair=bound * 8**rank <= limit)
