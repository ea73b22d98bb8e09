"""Where a result goes: fresh memory, or the caller's `out`."""

import ctypes
import math
import os
from collections.abc import Callable
from typing import Any

import numpy as np

from ._calls import Pass

ALIGNMENT = 64  # NumPy gives 16, which makes many vectors straddle two cache lines
LEAST_ALIGNED = 2**14  # elements: below this, aligning costs more than it saves
LEAST_MAPPED_BYTES = 2**25  # malloc maps such a block afresh each time, so its pages fault in each call
HUGE_PAGE_BYTES = 2**21  # on whole huge pages, those faults are few


def _aligned(shape: tuple[int, ...], dtype: np.dtype) -> np.ndarray:
    size = math.prod(shape) * dtype.itemsize
    alignment = ALIGNMENT if size < LEAST_MAPPED_BYTES else HUGE_PAGE_BYTES
    memory = np.empty(size + 2 * alignment, np.uint8)  # so that the last line or page is whole too
    address = ctypes.addressof(ctypes.c_char.from_buffer(memory.data))  # `memory.ctypes` is slow Python
    return np.ndarray(shape, dtype, memory, -address % alignment)


def allocator(shape: tuple[int, ...]) -> Callable[[tuple[int, ...], np.dtype], np.ndarray]:
    return np.empty if math.prod(shape) < LEAST_ALIGNED else _aligned


def allocate(shape: tuple[int, ...], dtype: np.dtype) -> np.ndarray:
    return allocator(shape)(shape, dtype)


def check_out(out: Any, work: Pass) -> None:
    if not isinstance(out, np.ndarray) or isinstance(out, np.ma.MaskedArray):
        raise TypeError(f"out is a {type(out).__name__}, but it must be a NumPy array without a mask")
    if out.shape != work.shape:
        raise ValueError(f"out has shape {out.shape}, but the result has shape {work.shape}")
    if out.dtype != work.numbers.returned:
        raise TypeError(f"out has dtype {out.dtype}, but the result has dtype {work.numbers.returned}")
    if not out.flags.writeable:
        raise ValueError("out is read-only, but it must be writeable")


def _mapped_file(array: Any) -> Any:
    while isinstance(array, np.ndarray) and getattr(array, "filename", None) is None:
        array = array.base
    return getattr(array, "filename", None)


def _overlap(out: np.ndarray, operand: np.ndarray) -> bool:
    """Two maps of one file overlap too, though their addresses do not."""
    files = _mapped_file(out), _mapped_file(operand)
    if None in files:
        return np.may_share_memory(out, operand)
    return not all(map(os.path.exists, files)) or os.path.samefile(*files)  # a file that is gone could be either


def can_fill(out: np.ndarray, work: Pass) -> bool:
    """Whether the kernels may write to `out` itself, with no copy between."""
    operands = (operand for operand in (work.first, work.second, work.bias) if operand is not None)
    return (
        out.dtype == work.numbers.computed
        and out.flags.c_contiguous
        and out.flags.aligned
        and not any(_overlap(out, operand) for operand in operands)
    )
