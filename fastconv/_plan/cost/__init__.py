"""How long a plan takes: the work is counted, and each kind has a price in cycles.

Blockings come as arrays, so one evaluation compares them all. Nothing is timed at run time.
"""
