"""What each kind of work costs, in cycles. `python -m bench.fit_prices` fits them to timings.

These start from such fits on an AMD Zen 3 with AVX2; a few were then rounded toward what the work must cost. On
1,261 passes, the plans that they choose are about 3.5% slower than the fastest rival, as a geometric mean.
"""

PRICES = {
    # Multiplying.
    "tile cycle": 0.56,
    "tile load": 0.21,
    "tile": 8.2,
    "tile store": 1.8,
    "lane sum": 8.1,
    # Driving, moving and transforming.
    "call": 33.0,
    "job": 320.0,
    "round": 38000.0,
    "plane": 19.0,
    "run": 1.8,
    "located cell": 2.9,
    "cleared line": 1.7,
    "copied vector": 0.96,
    "copied scalar": 1.1,
    "interleaved scalar": 1.5,
    "transposed vector": 3.8,
    "gathered vector": 8.3,
    "crowded vector": 0.74,
    "mixed vector": 0.91,
    "mixed run": 4.5,
    # Cache lines: the part of a fetch that arithmetic does not hide.
    "array line": 0.79,
    "array line between groups": 2.4,
    "array line from level 3": 0.37,
    "array line from memory": 0.92,
    "array opening from memory": 2.4,
    "array run": 3.9,
    "array run from level 3": 2.7,
    "array run from memory": 12.0,
    "level 2 line": 0.76,
    "level 2 line across planes": 0.48,
    "level 2 line from many planes": 3.3,
    "level 2 line in tile": 0.29,
    "level 2 line of a wide cell": 4.7,
    "level 2 right line": 0.96,
    "level 3 line": 1.4,
    "level 3 line across planes": 0.13,
    "level 3 line in tile": 1.3,
    "level 3 weights line": 0.98,
    "scattered level 3 line": 4.1,
    "scattered line": 0.53,
    "shared line": 31.0,
    "shared run": 45.0,
    "strided line": 1.3,
    "unpacked level 3 line": 1.8,
}
