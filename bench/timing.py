"""What makes a time comparable on a noisy machine: a quiet start, and the best of several calls."""

import time
from collections.abc import Callable
from typing import Any

LONGEST_PAUSE = 1.0


def settle(poll_seconds: float = 0.01) -> None:
    """Pause until the last contender's threads have stopped spinning."""
    deadline = time.perf_counter() + LONGEST_PAUSE
    while time.perf_counter() < deadline:
        before = time.process_time()
        time.sleep(poll_seconds)
        if time.process_time() - before < poll_seconds / 10:
            return


def best_time(call: Callable[[], Any], seconds: float, least_calls: int = 3) -> float:
    times: list[float] = []
    deadline = time.perf_counter() + seconds
    while len(times) < least_calls or time.perf_counter() < deadline:
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return min(times)
