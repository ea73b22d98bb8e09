"""What each kind of work costs, in cycles. `python -m bench.fit_prices` fits them to timings.

These are from an AMD Zen 3 with AVX2. Fitted again on a Zen 5 with AVX-512, they chose plans under 1% faster.
"""

PRICES = {
    # Multiplying.
    "tile cycle": 0.58,
    "tile load": 0.24,
    "tile load in place": 0.02,
    "slid load": 0.05,
    "tile": 15.0,
    "tile store": 1.3,
    "lane sum": 2.6,
    # Driving, moving and transforming.
    "call": 54.0,
    "job": 160.0,
    "round": 12000.0,
    "plane": 7.0,
    "run": 2.0,
    "located cell": 1.7,
    "copied vector": 1.3,
    "copied scalar": 1.1,  # between the two machines' fits
    "transposed vector": 3.0,
    "mixed vector": 1.2,
    "mixed run": 3.9,
    # Cache lines: the part of a fetch that arithmetic does not hide.
    "array line": 0.53,
    "array line from level 3": 0.67,
    "array line from memory": 2.1,
    "array run": 0.88,
    "array run from level 3": 2.4,
    "array run from memory": 3.4,
    "read line in place": 0.3,
    "read run in place": 0.5,
    "written line in place": 0.5,
    "written run in place": 1.0,
    "level 2 line": 0.92,
    "level 2 line across planes": 0.35,
    "level 2 line in tile": 0.25,
    "level 2 right line": 0.6,
    "level 3 line": 0.51,
    "level 3 line across planes": 0.3,
    "level 3 line in tile": 1.6,
    "level 3 weights line": 1.6,
    "scattered level 3 line": 0.79,
    "scattered line": 0.92,
    "shared line": 14.0,
    "strided line": 1.9,
}
