"""One contender's turn at one row: check the result, pause, and time it with pytest-benchmark."""

from collections.abc import Callable
from typing import Any

import numpy as np

from .timing import best_time, settle

TURN_SECONDS = 0.06
TOLERANCE = 1e-3  # it is there to catch a contender that is set up wrongly, not to judge rounding


def check(got: np.ndarray, expected: np.ndarray) -> None:
    assert got.shape == expected.shape
    assert np.abs(got - expected).max() <= TOLERANCE * np.abs(expected).max()


def take_turn(benchmark: Any, call: Callable[[], Any]) -> float:
    """The best time, in seconds."""
    settle()
    rough = best_time(call, TURN_SECONDS / 4, least_calls=1)  # also wakes threads and warms caches
    repeats = max(1, int(1e-4 / rough))  # a tiny call is shorter than the clock's overhead allows
    benchmark.pedantic(
        call, rounds=max(1 + (rough < TURN_SECONDS), int(TURN_SECONDS / rough / repeats)), iterations=repeats
    )
    return benchmark.stats.stats.min
