"""The process-wide thread count."""

import contextlib
import operator
import os
from collections.abc import Iterator
from contextvars import ContextVar

MOST_THREADS = 1024

_count: int | None = None
_alone = ContextVar("alone", default=False)


def set_num_threads(n: int) -> None:
    """Let later calls, from any thread of this process, use up to `n` threads. Results do not change."""
    global _count
    if isinstance(n, bool) or not hasattr(n, "__index__"):
        raise TypeError(f"n is {n!r}, but a thread count is an integer")
    if not 1 <= operator.index(n) <= MOST_THREADS:
        raise ValueError(f"n is {n!r}, but a thread count is from 1 to {MOST_THREADS}")
    _count = operator.index(n)


def get_num_threads() -> int:
    """The most threads that a call uses, the calling one included.

    That is the last `set_num_threads`, else `FASTCONV_NUM_THREADS`, else `OMP_NUM_THREADS`, else the
    number of CPUs that this process may use. The last three are read once, when first needed.
    """
    global _count
    if _count is None:
        _count = min(_default(), MOST_THREADS)
    return _count


def threads_for_call() -> int:
    return 1 if _alone.get() else _count or get_num_threads()


@contextlib.contextmanager
def on_this_thread_alone() -> Iterator[None]:
    """For calls from a scheduler that already keeps every core busy."""
    token = _alone.set(True)
    try:
        yield
    finally:
        _alone.reset(token)


def _default() -> int:
    if own := os.environ.get("FASTCONV_NUM_THREADS", "").strip():
        if not own.isdecimal() or int(own) < 1:
            raise ValueError(f"FASTCONV_NUM_THREADS is {own!r}, but a thread count is an integer of at least 1")
        return int(own)
    # OpenMP takes a count per level of nesting, and ignores what it cannot read.
    outermost = os.environ.get("OMP_NUM_THREADS", "").partition(",")[0].strip()
    if outermost.isdecimal() and int(outermost) > 0:
        return int(outermost)
    return os.process_cpu_count() or 1
