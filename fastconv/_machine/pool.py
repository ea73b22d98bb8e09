"""A private pool of threads that share out jobs through atomic counters.

The caller posts a round of jobs, works on it too, and closes it, all in one compiled call. So no
worker is writing while Python, and with it a signal handler, runs in the calling thread. Workers
are only ever a help: a round that none of them joins is finished by its caller.
"""

import contextlib
import ctypes
import functools
import os
import sys
import threading
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from .compiler import inlined, kernel
from .memory import Integers
from .primitives import atomic_add, atomic_read, atomic_swap, call

# How often an idle worker looks for a round before it sleeps: about a millisecond, which bridges
# the gap between two layers of a network.
PATIENCE = 2000

# The words of the board that the threads share.
OWNED, POSTED, SERIAL, WORK, GIVE_WAY, BUSY, BOARD_WORDS = 0, 1, 2, 3, 4, 8, 16

SEAT_WORDS = 16  # between the threads' counters: two lines, since some CPUs fetch lines in pairs
BACK = 32  # a counter holds the jobs claimed from the front of a share, and from this bit on, those from its back


class Round(NamedTuple):
    """Jobs to be run as `kernel(argument, job, workspace, is_first_job_of_thread)`."""

    kernel: int
    argument: int
    claimed: Integers  # a counter per thread, at zero
    start: int
    stop: int
    threads: int
    workspaces: int  # the address of the first of `threads`
    workspace_bytes: int


@inlined
def _claim(posted: Round, owner: int, steals: bool) -> tuple[int, int]:
    """The next jobs of a thread's share; none once it is spent. Runs get shorter, so that threads end together."""
    jobs, counter = posted.stop - posted.start, posted.claimed + owner * SEAT_WORDS
    start, stop = jobs * owner // posted.threads, jobs * (owner + 1) // posted.threads
    back, front = divmod(atomic_read(counter), 1 << BACK)
    left = stop - start - front - back
    if left <= 0:
        return 0, 0
    count = 1 + left // (2 * posted.threads if steals else 4)
    # Another thread may have got in between. The counter then overshoots, and the claim is cut to what was left.
    back, front = divmod(atomic_add(counter, count << BACK if steals else count), 1 << BACK)
    start, stop = posted.start + start + front, posted.start + stop - back
    return (max(start, stop - count), stop) if steals else (start, min(stop, start + count))


def _work() -> Callable[..., None]:
    def work(posted: Round, seat: int) -> None:
        """Its own share, then the ends of the others'. So threads seldom pack the same data or touch the same page."""
        if seat >= posted.threads:
            return
        workspace, fresh = posted.workspaces + seat * posted.workspace_bytes, 1
        for turn in range(posted.threads):
            owner, steals = (seat + turn) % posted.threads, turn > 0
            first, stop = _claim(posted, owner, steals)
            while first < stop:
                for job in range(stop - 1, first - 1, -1) if steals else range(first, stop, 1):
                    call(posted.kernel, posted.argument, job, workspace, fresh)
                    fresh = 0
                first, stop = _claim(posted, owner, steals)

    return work


def _lead() -> Callable[..., None]:
    def lead(board: Integers, posted: int) -> None:
        work, give_way = board[WORK], board[GIVE_WAY]
        if atomic_swap(board + OWNED, 1):  # another caller has the workers
            call(work, posted, 0)
            return
        atomic_swap(board + POSTED, posted)
        atomic_add(board + SERIAL, 1)
        call(work, posted, 0)
        atomic_swap(board + POSTED, 0)
        while atomic_read(board + BUSY):
            call(give_way)
        atomic_swap(board + OWNED, 0)

    return lead


def _serve() -> Callable[..., None]:
    def serve(board: Integers, seat: int) -> None:
        work, give_way, served, idle = board[WORK], board[GIVE_WAY], -1, 0
        while idle < PATIENCE:
            serial = atomic_read(board + SERIAL)
            if serial == served:
                idle += 1
                call(give_way)
                continue
            served, idle = serial, 0
            atomic_add(board + BUSY, 1)  # first, so that the leader cannot leave with the round in use
            posted = atomic_read(board + POSTED)
            if posted:
                call(work, posted, seat)
            atomic_add(board + BUSY, -1)

    return serve


@functools.cache
def _entry(build: Callable[[], Callable[..., None]]) -> Any:
    """A kernel as a Python callable that takes two words and releases the GIL."""
    word = ctypes.c_void_p  # ctypes converts to this faster than to any integer type
    return ctypes.CFUNCTYPE(None, word, word)(kernel(build, "int64").address)


def _give_way() -> int:
    """The address of the system call that lets another thread have this core."""
    if sys.platform == "win32":
        give_way = ctypes.windll.kernel32.SwitchToThread
    else:
        give_way = ctypes.CDLL(None).sched_yield
    return ctypes.c_void_p.from_buffer(give_way).value or 0


class _Pool:
    def __init__(self) -> None:
        self.reset()

    def reset(self) -> None:
        self._board = np.zeros(BOARD_WORDS, np.int64)
        self._board_address = self._board.ctypes.data
        self._bells: list[threading.Lock] = []  # a worker sleeps until its bell is released
        self._hiring = threading.RLock()

    def run(self, posted: int, threads: int) -> None:
        """Finish the `Round` at the address `posted`."""
        if threads == 1:
            _entry(_work)(posted, 0)
            return
        if len(self._bells) < threads - 1:
            self._hire(threads - 1)
        for bell in self._bells[: threads - 1]:
            if bell.locked():
                with contextlib.suppress(RuntimeError):  # another caller rang first
                    bell.release()
        _entry(_lead)(self._board_address, posted)

    def _hire(self, workers: int) -> None:
        serve = _entry(_serve)
        self._board[[WORK, GIVE_WAY]] = kernel(_work, "int64").address, _give_way()
        # RuntimeError: no thread can start, as while the interpreter exits.
        with self._hiring, contextlib.suppress(RuntimeError):
            while len(self._bells) < workers:
                bell = threading.Lock()
                self._bells.append(bell)  # before the start, so that an interrupt cannot seat two workers alike
                arguments = (bell, serve, self._board, len(self._bells))
                threading.Thread(target=_worker, args=arguments, name="fastconv", daemon=True).start()


def _worker(bell: threading.Lock, serve: Any, board: np.ndarray, seat: int) -> None:
    address = board.ctypes.data
    while bell.acquire():
        serve(address, seat)


_pool = _Pool()
run = _pool.run
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_pool.reset)
