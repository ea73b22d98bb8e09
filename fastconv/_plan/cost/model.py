"""Weighs a plan's time against its memory."""

from typing import Any

import numpy as np

from ..._machine.cpu import LINE_BYTES
from .. import tails
from ..blocking import Blocking
from ..problem import Problem
from ..strategy import Strategy
from . import correlation, gradient, prices
from .sizes import Sizes
from .work import Work, ceil, total

SCRATCH_BYTES = 5 * 2**20  # per thread; with `PREFETCH_REACH` and the spares below, this keeps the promise of 16 MB
SHARED_SPARE_BYTES = 4 * 2**20
SHARED_WEIGHTS = 4
UNAFFORDABLE = 1e30
THRIFT = 0.05 / 2**20  # the gain that must repay each byte of a thread's memory,
FREE_BYTES, FREE_WEIGHTS = 2**19, 2  # beyond so many, and so many times the weights
UNEVEN = 0.15  # of a job: threads start late, and do not end together


class Model:
    def __init__(self, problem: Problem, strategy: Strategy, blocking: Blocking) -> None:
        self.sizes, *self._tails = (Sizes(*draft) for draft in tails.drafts(problem, strategy, blocking))

    def work(self, threads: int) -> Work:
        """That of the thread that finishes last."""
        jobs, work = (gradient if self.sizes.problem.gradient else correlation).count(self.sizes, threads)
        for tail in self._tails:  # the head has just fetched its weights
            work = total((1, work), (1, correlation.count(tail, threads)[1] | {"level 3 weights line": 0}))
        work["round"] = self.sizes.is_shared * threads
        share = (ceil(jobs, threads) + UNEVEN * (threads > 1)) / jobs
        return {kind: count * share for kind, count in work.items()}

    def time(self, threads: int) -> Any:
        return sum(prices.current()[kind] * count for kind, count in self.work(threads).items())

    def cycles(self, threads: int) -> np.ndarray:
        """The time, weighted against memory. A blocking that takes too much costs more than any that does not."""
        sizes, problem = self.sizes, self.sizes.problem
        scratch = sum(each.scratch for each in (sizes, *self._tails)) * LINE_BYTES
        weights, gap = problem.weight_count * problem.itemsize, sizes.blocking.part_gap_bytes
        shared = (sizes.weights * LINE_BYTES + gap) * sizes.blocking.parts * sizes.is_shared
        excess = np.maximum(scratch / SCRATCH_BYTES, shared / (SHARED_SPARE_BYTES + SHARED_WEIGHTS * weights))
        thrift = 1 + THRIFT * np.maximum(scratch + shared / threads - FREE_BYTES - FREE_WEIGHTS * weights, 0)
        return np.where(excess > 1, UNAFFORDABLE * excess, self.time(threads) * thrift)
