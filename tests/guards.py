"""Memory between pages that may not be touched, so that a stray read or write kills the process."""

import contextlib
import ctypes
import mmap
from unittest import mock

import numpy as np

from fastconv import _program

POISON = 0xFF  # as floats, NaN


def guarded(size, at_end):
    """`size` bytes that end just before, or start just after, a forbidden page."""
    pages = -(-size // mmap.PAGESIZE) * mmap.PAGESIZE
    memory = np.frombuffer(mmap.mmap(-1, pages + 2 * mmap.PAGESIZE), np.uint8)
    memory[:] = POISON
    for page in (0, pages + mmap.PAGESIZE):
        assert ctypes.CDLL(None).mprotect(ctypes.c_void_p(memory.ctypes.data + page), mmap.PAGESIZE, 0) == 0
    start = mmap.PAGESIZE + (pages - size) * at_end
    return memory[start : start + size]


@contextlib.contextmanager
def every_kernel_guarded(at_end):
    """Kernels get guarded copies of exactly the memory that each operand spans, and a guarded arena."""
    run = _program.Program.run

    def copy(array):
        low, high = np.lib.array_utils.byte_bounds(array)
        memory = guarded(high - low, at_end)
        ctypes.memmove(memory.ctypes.data, low, high - low)
        return np.ndarray(array.shape, array.dtype, memory, array.ctypes.data - low, array.strides), memory, low

    def guarded_run(program, image, weights, result, bias, *boxes):
        arena = _program.Arena(0)
        memory = guarded(program._bytes, at_end)
        arena.size, arena.address, arena.bytes = len(memory), memory.ctypes.data, memory.data
        operands = [image, weights, result, image if bias is None else bias]
        copies = [copy(operand) for operand in operands]
        with mock.patch.object(_program, "_spare_arenas", [arena]):
            non_finite = run(
                program, *(array for array, _, _ in copies[:3]), None if bias is None else copies[3][0], *boxes
            )
        written = 1 if boxes else 2
        operands[written][...] = copies[written][0]
        for _, memory, low in copies:  # nothing else changed: no input, and no gap in a strided output
            assert memory.tobytes() == ctypes.string_at(low, len(memory))
        return non_finite

    with mock.patch.object(_program.Program, "run", guarded_run):
        yield
