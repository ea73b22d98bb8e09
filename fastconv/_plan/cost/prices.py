"""What each kind of work costs, in cycles. `python -m bench.fit_prices` fits them to timings.

These start from such fits on an AMD Zen 3 with AVX2; a few were then rounded toward what the work must cost. On
696 passes, the plans that they choose are about 3.3% slower than the fastest rival, as a geometric mean.
"""

PRICES = {
    # Multiplying.
    "tile cycle": 0.56,
    "tile load": 0.19,
    "tile": 8.2,
    "tile store": 1.4,
    "split load": 0.37,
    "lane sum": 5.4,
    # Driving, moving and transforming.
    "call": 46.0,
    "job": 360.0,
    "round": 36000.0,
    "plane": 14.0,
    "run": 2.0,
    "located cell": 3.2,
    "copied vector": 1.0,
    "copied scalar": 1.1,
    "interleaved scalar": 1.5,
    "transposed vector": 3.3,
    "gathered vector": 8.1,
    "mixed vector": 0.89,
    "mixed run": 4.1,
    # Cache lines: the part of a fetch that arithmetic does not hide.
    "array line": 1.1,
    "array line between groups": 3.0,
    "array line from memory": 0.79,
    "array line of a plane from memory": 3.2,
    "array opening from memory": 2.4,
    "array gap from level 3": 5.7,
    "level 3 reread line": 2.5,
    "array run": 5.8,
    "array run from level 3": 3.7,
    "array run from memory": 28.0,
    "level 2 line": 0.86,
    "level 2 line across planes": 0.75,
    "level 2 line in tile": 0.35,
    "level 2 line of a wide cell": 3.3,
    "level 2 right line": 0.51,
    "level 3 line": 1.4,
    "level 3 line across planes": 0.23,
    "level 3 line in tile": 1.3,
    "level 3 weights line": 1.5,
    "scattered level 3 line": 5.3,
    "scattered line": 1.1,
    "shared line": 29.0,
    "shared run": 98.0,
    "strided line": 1.1,
}
