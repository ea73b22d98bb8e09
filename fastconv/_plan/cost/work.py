"""The arithmetic of counting. Each count is a number, or an array with one per candidate."""

from collections import defaultdict
from typing import Any

import numpy as np

Work = dict[str, Any]  # counts, by the kinds that have prices


def ceil(dividend: Any, divisor: Any) -> Any:
    return np.ceil(dividend / divisor)


def total(*parts: tuple[Any, Work]) -> Work:
    """Sum (repeats, work) pairs."""
    summed: Work = defaultdict(float)
    for repeats, work in parts:
        for kind, count in work.items():
            summed[kind] = summed[kind] + repeats * count
    return summed


def spill(size: Any, capacity: float) -> Any:
    """The share of a working set that a cache has lost by the time that it is used again."""
    return np.minimum(np.maximum(size / capacity - 0.5, 0), 1)
