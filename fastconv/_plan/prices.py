"""What each kind of work costs, in cycles. `python -m bench.fit_prices` fits them to timings.

These are from an AMD Zen 3 with AVX2. Fitted again on a Zen 5 with AVX-512, they chose plans under 1% faster.
"""

PRICES = {
    # Multiplying.
    "tile cycle": 0.58,
    "tile load": 0.18,
    "tile": 16.0,
    "tile store": 1.2,
    "lane sum": 2.6,
    # Driving, moving and transforming.
    "call": 43.0,
    "job": 180.0,
    "round": 18000.0,
    "plane": 5.9,
    "run": 2.5,
    "located cell": 1.3,
    "copied vector": 1.4,
    "copied scalar": 0.82,
    "interleaved scalar": 1.2,
    "transposed vector": 3.9,
    "mixed vector": 0.98,
    "mixed run": 4.3,
    # Cache lines: the part of a fetch that arithmetic does not hide.
    "array line": 0.97,
    "array line from level 3": 0.62,
    "array line from memory": 2.3,
    "array run": 1.7,
    "array run from level 3": 2.0,
    "array run from memory": 2.4,
    "level 2 line": 0.86,
    "level 2 line across planes": 0.73,
    "level 2 line in tile": 0.25,
    "level 2 right line": 0.75,
    "level 3 line": 0.21,
    "level 3 line across planes": 0.18,
    "level 3 line in tile": 1.3,
    "level 3 weights line": 0.83,
    "scattered level 3 line": 2.1,
    "scattered line": 0.96,
    "shared line": 15.0,
    "strided line": 1.6,
    "unpacked level 3 line": 1.4,
}
