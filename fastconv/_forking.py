"""Keeps `fork` out of the moments when another thread holds a lock that the child would wait on for ever."""

import contextlib
import logging  # noqa: F401
import os
import sys
import threading
from typing import Any

# Numba comes with the first call, and brings `logging` and, through SciPy, thread pools. Imported while a fork waits,
# either would release a lock that it never took. And thread pools cannot be imported once the interpreter is exiting.
with contextlib.suppress(RuntimeError):
    import concurrent.futures.thread  # noqa: F401

# Held while Numba is imported and while a plan is made: both take locks of their own along the way.
preparing = threading.RLock()
_held: list[Any] = []


def _before_fork() -> None:
    preparing.acquire()
    if compiler := sys.modules.get("numba.core.compiler_lock"):
        compiler.global_compiler_lock.acquire()
        _held.append(compiler.global_compiler_lock)


def _after_fork() -> None:
    while _held:
        _held.pop().release()
    preparing.release()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_before_fork, after_in_parent=_after_fork, after_in_child=_after_fork)
