"""What each kind of work costs, in cycles. `python -m bench.fit_prices` fits them to timings.

The first column was fitted on an AMD Zen 3 with AVX2, and serves all narrower vectors too; the second, on a Zen 5 with
AVX-512. A few were then moved toward what the work must cost. On those machines the chosen plan is about 4% slower
than the fastest of its rivals, as a geometric mean.
"""

import functools

from ..._machine import cpu

_PRICES = {
    # Multiplying.
    "tile cycle": (0.62, 0.48),
    "tile load": (0.1, 0.27),
    "tile load along groups": (0.05, 0.2),
    "tile": (11.0, 8.0),
    "tile store": (1.5, 1.2),
    "narrow term": (1.1, 0.52),
    "unshared term": (0.3, 1.0),
    "split load": (0.39, 0.22),
    "lane sum": (4.5, 3.0),
    # Driving, moving and transforming.
    "call": (46.0, 54.0),
    "piece": (32.0, 29.0),
    "job": (500.0, 320.0),
    "round": (36000.0, 28000.0),
    "plane": (17.0, 13.0),
    "run": (1.9, 2.1),
    "located cell": (3.3, 2.8),
    "copied vector": (1.3, 3.2),
    "copied vector of a cell": (1.3, 1.6),
    "copied scalar": (1.1, 1.2),
    "interleaved scalar": (1.7, 1.1),
    "transposed vector": (3.9, 4.3),
    "wide transposed vector": (3.9, 3.4),
    "dealt vector": (4.5, 6.5),
    "gathered vector": (9.4, 9.8),
    "mixed vector": (0.98, 0.68),
    "mixed run": (4.2, 4.9),
    # Cache lines: the part of a fetch that arithmetic does not hide.
    "array line": (0.95, 0.73),
    "array line between groups": (2.2, 2.1),
    "array line from memory": (0.8, 0.6),
    "array line of a plane from memory": (2.1, 0.9),
    "array line of a gradient's plane from memory": (2.1, 5.0),
    "array opening from memory": (2.7, 1.6),
    "array gap from level 3": (4.2, 4.8),
    "level 3 reread line": (2.7, 1.9),
    "array run": (9.9, 6.0),
    "array run from level 3": (4.7, 5.4),
    "array run from memory": (27.0, 20.0),
    "level 2 line": (1.1, 0.56),
    "level 2 line across planes": (0.8, 0.23),
    "level 2 line in tile": (0.37, 0.34),
    "level 2 line of a wide cell": (4.1, 3.6),
    "level 2 right line": (0.53, 0.56),
    "level 3 line": (0.95, 1.1),
    "level 3 line across cells": (1.5, 1.5),  # measured with AVX2 only
    "level 3 line across planes": (0.36, 0.27),
    "level 3 line in tile": (0.93, 0.45),
    "level 3 packed line": (1.5, 2.0),
    "level 3 weights line": (1.7, 1.0),
    "weights line from memory": (2.0, 2.0),
    "line prefetched too early": (3.0, 3.0),
    "scattered level 3 line": (5.8, 5.0),
    "scattered line": (1.1, 0.82),
    "shared line": (33.0, 21.0),
    "split plane": (400.0, 400.0),
    "shared run": (170.0, 210.0),
    "dealt line": (4.0, 4.0),
    "strided line": (1.1, 1.1),
}


@functools.cache
def current() -> dict[str, float]:
    return {kind: pair[cpu.current().vector_bytes == cpu.AVX512.vector_bytes] for kind, pair in _PRICES.items()}
