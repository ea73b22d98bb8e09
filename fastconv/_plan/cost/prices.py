"""What each kind of work costs, in cycles. `python -m bench.fit_prices` fits them to timings.

These start from such fits on an AMD Zen 3 with AVX2; a few were then rounded toward what the work must cost. On
696 passes, the plans that they choose are about 3.3% slower than the fastest rival, as a geometric mean.
"""

PRICES = {
    # Multiplying.
    "tile cycle": 0.62,
    "tile load": 0.1,
    "tile": 11.0,
    "tile store": 1.5,
    "narrow term": 1.1,
    "split load": 0.39,
    "lane sum": 5.4,
    # Driving, moving and transforming.
    "call": 46.0,
    "piece": 32.0,
    "job": 500.0,
    "round": 36000.0,
    "plane": 17.0,
    "run": 1.9,
    "located cell": 3.3,
    "copied vector": 1.3,
    "copied scalar": 1.1,
    "interleaved scalar": 1.7,
    "transposed vector": 3.9,
    "wide transposed vector": 3.0,
    "gathered vector": 9.4,
    "mixed vector": 0.98,
    "mixed run": 4.2,
    # Cache lines: the part of a fetch that arithmetic does not hide.
    "array line": 0.95,
    "array line between groups": 2.2,
    "array line from memory": 0.8,
    "array line of a plane from memory": 2.1,
    "array opening from memory": 2.7,
    "array gap from level 3": 4.2,
    "level 3 reread line": 2.7,
    "array run": 9.9,
    "array run from level 3": 4.7,
    "array run from memory": 27.0,
    "level 2 line": 1.1,
    "level 2 line across planes": 0.8,
    "level 2 line in tile": 0.37,
    "level 2 line of a wide cell": 4.1,
    "level 2 right line": 0.53,
    "level 3 line": 0.95,
    "level 3 line across planes": 0.36,
    "level 3 line in tile": 0.93,
    "level 3 weights line": 1.7,
    "scattered level 3 line": 5.8,
    "scattered line": 1.1,
    "shared line": 33.0,
    "shared run": 170.0,
    "strided line": 1.1,
}
