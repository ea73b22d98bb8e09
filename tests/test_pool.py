"""The pool, on jobs that only count how often they are run."""

import numpy as np
import pytest

from fastconv._machine import pool
from fastconv._machine.compiler import kernel
from fastconv._machine.memory import Integers
from fastconv._machine.primitives import atomic_add


def build_count():
    def count(counts: Integers, job: int, workspace: Integers, fresh: int) -> None:
        atomic_add(counts + job, 1)
        workspace[0] += fresh

    return count


@pytest.mark.parametrize("threads", [1, 2, 3, 7, 64])
@pytest.mark.parametrize("jobs", [1, 2, 5, 64, 1000, 100_003])
def test_each_job_runs_once_and_each_thread_starts_once(jobs, threads):
    for _ in range(5):
        counts, starts = np.zeros(jobs + 6, np.int64), np.zeros(threads, np.int64)
        claimed = np.zeros(threads * pool.SEAT_WORDS, np.int64)
        code, seats = kernel(build_count, "int64").address, (threads, starts.ctypes.data, starts.itemsize)
        posted = np.array(pool.Round(code, counts.ctypes.data, claimed.ctypes.data, 3, 3 + jobs, *seats))
        pool.run(posted.ctypes.data, threads)
        np.testing.assert_array_equal(counts, np.pad(np.ones(jobs), 3))
        assert starts.max() == 1
