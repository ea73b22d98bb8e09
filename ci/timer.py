"""One side of the slowdown check: `python -m ci.timer TREE` times the fastconv in that folder.

It reads a row's name from each line of its input, and answers with that row's best time.
"""

import sys

if __name__ == "__main__":
    sys.path.insert(0, sys.argv[1])  # before anything imports fastconv

    import fastconv
    from bench.timing import best_time, settle
    from ci.rows import ROWS, TURN_SECONDS

    assert fastconv.__file__.startswith(sys.argv[1]), fastconv.__file__
    calls = {}
    for line in sys.stdin:
        name = line.strip()
        if name not in calls:
            calls[name] = ROWS[name].prepare(fastconv)
            calls[name]()
        seconds = best_time(calls[name], TURN_SECONDS, ROWS[name].least_calls)
        settle(poll_seconds=0.002)  # so that our threads are asleep in the other side's turn
        print(seconds, flush=True)
