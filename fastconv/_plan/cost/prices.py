"""What each kind of work costs, in cycles. `python -m bench.fit_prices` fits them to timings.

These start from such fits on an AMD Zen 3 with AVX2; a few were then rounded toward what the work must cost. On
696 passes, the plans that they choose are about 3.3% slower than the fastest rival, as a geometric mean.
"""

PRICES = {
    # Multiplying.
    "tile cycle": 0.69,
    "tile load": 0.092,
    "tile": 11.0,
    "tile store": 1.2,
    "narrow term": 0.98,
    "split load": 0.35,
    "lane sum": 4.9,
    # Driving, moving and transforming.
    "call": 28.0,
    "piece": 34.0,
    "job": 410.0,
    "round": 48000.0,
    "plane": 15.0,
    "run": 1.9,
    "located cell": 2.8,
    "copied vector": 1.3,
    "copied scalar": 1.0,
    "interleaved scalar": 1.4,
    "transposed vector": 3.6,
    "gathered vector": 8.0,
    "mixed vector": 0.67,
    "mixed run": 3.9,
    # Cache lines: the part of a fetch that arithmetic does not hide.
    "array line": 0.97,
    "array line between groups": 2.5,
    "array line from memory": 0.73,
    "array line of a plane from memory": 3.3,
    "array opening from memory": 3.0,
    "array gap from level 3": 5.7,
    "level 3 reread line": 2.6,
    "array run": 9.0,
    "array run from level 3": 3.9,
    "array run from memory": 32.0,
    "level 2 line": 0.87,
    "level 2 line across planes": 0.75,
    "level 2 line in tile": 0.44,
    "level 2 line of a wide cell": 3.8,
    "level 2 right line": 0.41,
    "level 3 line": 1.1,
    "level 3 line across planes": 0.3,
    "level 3 line in tile": 1.5,
    "level 3 weights line": 2.0,
    "scattered level 3 line": 6.3,
    "scattered line": 1.3,
    "shared line": 21.0,
    "shared run": 190.0,
    "strided line": 1.1,
}
