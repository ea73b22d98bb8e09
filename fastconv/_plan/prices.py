"""What each kind of work costs, in cycles. `python -m bench.fit_prices` fits them to timings.

These start from such fits on an AMD Zen 3 with AVX2; a few were then rounded toward what the work must cost. On
1,261 passes, the plans that they choose are about 3.5% slower than the fastest rival, as a geometric mean.
"""

PRICES = {
    # Multiplying.
    "tile cycle": 0.57,
    "tile load": 0.2,
    "tile": 7.2,
    "tile store": 1.8,
    "split load": 0.19,
    "lane sum": 7.6,
    # Driving, moving and transforming.
    "call": 41.0,
    "job": 340.0,
    "round": 43000.0,
    "plane": 15.0,
    "run": 1.6,
    "located cell": 2.3,
    "cleared line": 1.9,
    "copied vector": 0.96,
    "copied scalar": 1.1,
    "interleaved scalar": 1.5,
    "transposed vector": 3.5,
    "gathered vector": 8.0,
    "crowded vector": 0.63,
    "mixed vector": 0.92,
    "mixed run": 4.3,
    # Cache lines: the part of a fetch that arithmetic does not hide.
    "array line": 0.9,
    "array line between groups": 2.5,
    "array line from level 3": 0.36,
    "array line from memory": 0.87,
    "array line of a plane from memory": 1.9,
    "array opening from memory": 2.1,
    "array run": 4.5,
    "array run from level 3": 3.1,
    "array run from memory": 17.0,
    "level 2 line": 0.7,
    "level 2 line across planes": 0.52,
    "level 2 line from many planes": 4.0,
    "level 2 line in tile": 0.25,
    "level 2 line of a wide cell": 4.7,
    "level 2 right line": 0.99,
    "level 3 line": 1.4,
    "level 3 line across planes": 0.16,
    "level 3 line in tile": 1.3,
    "level 3 weights line": 1.2,
    "scattered level 3 line": 4.3,
    "scattered line": 0.64,
    "shared line": 35.0,
    "shared run": 56.0,
    "strided line": 1.1,
    "unpacked level 3 line": 1.7,
}
