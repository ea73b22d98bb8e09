"""What each kind of work costs, in cycles. `python -m bench.fit_prices` fits them to timings.

These start from such a fit on an AMD Zen 3 with AVX2. Those of runs and planes were then raised, since that chose
faster plans: on 884 passes, about 3.6% slower than the fastest rival, as a geometric mean.
"""

PRICES = {
    # Multiplying.
    "tile cycle": 0.46,
    "tile load": 0.23,
    "tile": 14.0,
    "tile store": 1.4,
    "lane sum": 7.5,
    # Driving, moving and transforming.
    "call": 37.0,
    "job": 240.0,
    "round": 38000.0,
    "plane": 22.0,
    "run": 1.5,
    "located cell": 4.2,
    "cleared line": 1.5,
    "copied vector": 1.0,
    "copied scalar": 1.2,
    "interleaved scalar": 1.7,
    "transposed vector": 3.6,
    "mixed vector": 0.9,
    "mixed run": 4.8,
    # Cache lines: the part of a fetch that arithmetic does not hide.
    "array line": 0.77,
    "array line between groups": 1.8,
    "array line from level 3": 0.41,
    "array line from memory": 1.0,
    "array opening from memory": 2.6,
    "array run": 3.9,
    "array run from level 3": 2.3,
    "array run from memory": 10.0,
    "level 2 line": 0.86,
    "level 2 line across planes": 0.48,
    "level 2 line in tile": 0.26,
    "level 2 line of a wide cell": 2.5,
    "level 2 right line": 0.97,
    "level 3 line": 0.97,
    "level 3 line across planes": 0.11,
    "level 3 line in tile": 1.8,
    "level 3 weights line": 0.81,
    "scattered level 3 line": 3.8,
    "scattered line": 0.52,
    "shared line": 22.0,
    "shared run": 38.0,
    "strided line": 1.8,
    "unpacked level 3 line": 1.9,
}
