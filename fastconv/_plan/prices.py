"""What each kind of work costs, in cycles. `python -m bench.fit_prices` fits them to timings.

These start from such a fit on an AMD Zen 3 with AVX2. Those of runs and planes were then raised, since that chose
faster plans: on 884 passes, about 3.6% slower than the fastest rival, as a geometric mean.
"""

PRICES = {
    # Multiplying.
    "tile cycle": 0.58,
    "tile load": 0.18,
    "tile": 16.0,
    "tile store": 1.2,
    "lane sum": 2.8,
    # Driving, moving and transforming.
    "call": 39.0,
    "job": 180.0,
    "round": 18000.0,
    "plane": 12.0,
    "run": 2.4,
    "located cell": 1.1,
    "copied vector": 1.2,
    "copied scalar": 0.82,
    "interleaved scalar": 1.2,
    "transposed vector": 3.6,
    "mixed vector": 0.97,
    "mixed run": 4.5,
    # Cache lines: the part of a fetch that arithmetic does not hide.
    "array line": 1.3,
    "array line from level 3": 0.54,
    "array line from memory": 1.9,
    "array run": 3.0,
    "array run from level 3": 1.5,
    "array run from memory": 5.0,
    "level 2 line": 0.84,
    "level 2 line across planes": 0.69,
    "level 2 line in tile": 0.21,
    "level 2 right line": 0.69,
    "level 3 line": 0.6,
    "level 3 line across planes": 0.098,
    "level 3 line in tile": 1.2,
    "level 3 weights line": 0.74,
    "scattered level 3 line": 3.5,
    "scattered line": 0.8,
    "shared line": 15.0,
    "shared run": 30.0,
    "strided line": 1.6,
    "unpacked level 3 line": 1.4,
}
