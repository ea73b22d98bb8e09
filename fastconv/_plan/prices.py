"""What each kind of work costs, in cycles. `python -m bench.fit_prices` fits them to timings.

These start from such fits on an AMD Zen 3 with AVX2; a few were then rounded toward what the work must cost. On
1,261 passes, the plans that they choose are about 3.5% slower than the fastest rival, as a geometric mean.
"""

PRICES = {
    # Multiplying.
    "tile cycle": 0.46,
    "tile load": 0.27,
    "tile": 11.0,
    "tile store": 1.8,
    "lane sum": 8.2,
    # Driving, moving and transforming.
    "call": 35.0,
    "job": 230.0,
    "round": 36000.0,
    "plane": 24.0,
    "run": 1.7,
    "located cell": 3.8,
    "cleared line": 1.7,
    "copied vector": 0.82,
    "copied scalar": 1.2,
    "interleaved scalar": 1.8,
    "transposed vector": 3.8,
    "mixed vector": 1.1,
    "mixed run": 4.8,
    # Cache lines: the part of a fetch that arithmetic does not hide.
    "array line": 0.81,
    "array line between groups": 1.9,
    "array line from level 3": 0.4,
    "array line from memory": 1.0,
    "array opening from memory": 2.6,
    "array run": 3.9,
    "array run from level 3": 2.5,
    "array run from memory": 12.0,
    "level 2 line": 0.85,
    "level 2 line across planes": 0.51,
    "level 2 line from many planes": 3.0,
    "level 2 line in tile": 0.3,
    "level 2 line of a wide cell": 2.6,
    "level 2 right line": 1.1,
    "level 3 line": 1.4,
    "level 3 line across planes": 0.12,
    "level 3 line in tile": 1.8,
    "level 3 weights line": 0.78,
    "scattered level 3 line": 3.9,
    "scattered line": 0.49,
    "shared line": 24.0,
    "shared run": 40.0,
    "strided line": 1.8,
    "unpacked level 3 line": 1.8,
}
