"""What each kind of work costs, in cycles. `python -m bench.fit_prices` fits them to timings.

These start from such fits on an AMD Zen 3 with AVX2; a few were then rounded toward what the work must cost. On
696 passes, the plans that they choose are about 3.3% slower than the fastest rival, as a geometric mean.
"""

PRICES = {
    # Multiplying.
    "tile cycle": 0.56,
    "tile load": 0.2,
    "tile": 6.3,
    "tile store": 1.8,
    "split load": 0.41,
    "lane sum": 7.4,
    # Driving, moving and transforming.
    "call": 59.0,
    "job": 330.0,
    "round": 41000.0,
    "plane": 13.0,
    "run": 1.6,
    "located cell": 2.0,
    "cleared line": 2.0,
    "copied vector": 0.96,
    "copied scalar": 1.1,
    "interleaved scalar": 1.4,
    "transposed vector": 3.6,
    "gathered vector": 7.9,
    "crowded vector": 0.59,
    "mixed vector": 0.84,
    "mixed run": 4.0,
    # Cache lines: the part of a fetch that arithmetic does not hide.
    "array line": 0.89,
    "array line between groups": 2.9,
    "array line from level 3": 0.34,
    "array line from memory": 0.8,
    "array line of a plane from memory": 2.7,
    "array opening from memory": 2.0,
    "array run": 4.4,
    "array run from level 3": 3.2,
    "array run from memory": 22.0,
    "level 2 line": 0.72,
    "level 2 line across planes": 0.64,
    "level 2 line from many planes": 4.9,
    "level 2 line in tile": 0.28,
    "level 2 line of a wide cell": 3.7,
    "level 2 packed line": 0.5,
    "level 2 right line": 0.88,
    "level 3 line": 1.4,
    "level 3 line across planes": 0.18,
    "level 3 line in tile": 1.2,
    "level 3 weights line": 1.4,
    "scattered level 3 line": 4.4,
    "scattered line": 0.71,
    "shared line": 37.0,
    "shared run": 68.0,
    "strided line": 0.96,
    "unpacked level 3 line": 1.6,
}
