"""Measures this machine's multiply-add limit: registers only, on every thread at once."""

import ctypes
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from fastconv._machine import cpu
from fastconv._machine.compiler import kernel
from fastconv._machine.memory import Floats
from fastconv._machine.vector import broadcast, load, multiply_add, store

from .timing import best_time, settle

STEPS = 10_000_000
REGISTERS = 4  # in each of three sums: enough to hide the latency, and few enough for any CPU


def _build_spin(lanes: int) -> Callable[..., None]:
    def spin(values: Floats) -> None:
        half = broadcast(values[0], lanes)
        first, second, third = load(values, lanes), load(values + 1, lanes), load(values + 2, lanes)
        for _ in range(STEPS):
            first = multiply_add(half, half, first)
            second = multiply_add(half, half, second)
            third = multiply_add(half, half, third)
        store(values, multiply_add(first, second, third))

    return spin


def multiply_add_limit(dtype: str, threads: int) -> float:
    """In GFLOP/s."""
    lanes = REGISTERS * cpu.current().vector_bytes // np.dtype(dtype).itemsize
    spin = ctypes.CFUNCTYPE(None, ctypes.c_void_p)(kernel(_build_spin, dtype, lanes).address)

    def work(_: int) -> None:
        values = np.full(lanes + 2, 0.5, dtype)
        spin(values.ctypes.data)

    settle()
    with ThreadPoolExecutor(threads) as pool:
        seconds = best_time(lambda: list(pool.map(work, range(threads))), 0.3)
    return 2 * 3 * lanes * STEPS * threads / seconds / 1e9
