"""A planned problem, ready to run on the pool."""

import math
import struct
from typing import NamedTuple

import numpy as np

from ._kernels import drivers
from ._kernels.records import Task
from ._machine import pool
from ._machine.compiler import kernel
from ._machine.cpu import LINE_BYTES
from ._machine.memory import WORD_BYTES, freeze
from ._plan import pairing, tables
from ._plan.choose import Choice, choose
from ._plan.problem import Problem

CYCLES_PER_ROUND = 3e8  # between returns to Python, where Ctrl-C is noticed
KEPT_BYTES_PER_THREAD = 12 * 2**20

# An arena starts with a task, a round and a job counter, each on lines of its own, and then a flag.
_TASK, _ROUND = (
    f"{len(record._fields)}q{2 * LINE_BYTES - WORD_BYTES * len(record._fields)}x" for record in (Task, pool.Round)
)
_HEADER = struct.Struct(f"{_TASK}{_ROUND}q")
_ROUND_AT, _NEXT_JOB_AT, _NON_FINITE_AT, _HEADER_BYTES = (lines * LINE_BYTES for lines in (2, 4, 6, 8))


class Arena:
    """The memory of one call: a header, the shared panels, then a workspace per thread."""

    def __init__(self, size: int) -> None:
        memory = np.empty(size + LINE_BYTES, np.uint8)
        skip = -memory.ctypes.data % LINE_BYTES
        self.size, self.address, self.bytes = size, memory.ctypes.data + skip, memory[skip:].data


_spare_arenas: list[Arena] = []  # fresh pages cost more than a small layer does


class Stage(NamedTuple):
    kernel: int
    jobs: int
    grain: int


class Program:
    def __init__(self, problem: Problem, choice: Choice) -> None:
        plan = tables.build(problem, choice.strategy, choice.blocking)
        self.choice, self.paired = choice, any(choice.strategy.paired)
        self.boxes = math.prod(span.boxes for span in plan.result.window.spans)
        self._plan = freeze(plan)
        self._plan_address = self._plan.ctypes.data
        if problem.gradient:
            main = Stage(kernel(drivers.build_weight_gradient, problem.dtype).address, plan.parts * plan.blocks, 1)
            stages = [main]
            if plan.shared:
                stages.append(
                    Stage(
                        kernel(drivers.build_add_parts, problem.dtype, LINE_BYTES // problem.itemsize).address,
                        plan.blocks,
                        1,
                    )
                )
        else:
            main = Stage(
                kernel(drivers.build_correlate, problem.dtype).address, self.boxes * plan.blocks, plan.filter_blocks
            )
            stages = [main]
            if plan.shared:
                stages.insert(0, Stage(kernel(drivers.build_pack_weights, problem.dtype).address, plan.blocks, 1))
        self._threads = min(choice.threads, main.jobs)
        jobs = self._threads * max(1, int(CYCLES_PER_ROUND / choice.cycles * main.jobs))
        self._rounds = [
            (stage.kernel, start, min(stage.jobs, start + jobs), stage.grain)
            for stage in stages
            for start in range(0, stage.jobs, jobs)
        ]
        self._shared_bytes = plan.shared * plan.parts * plan.blocks * plan.block_size * problem.itemsize
        self._workspace_bytes = plan.integer_words * WORD_BYTES + plan.scratch_size * problem.itemsize
        self._bytes = _HEADER_BYTES + self._shared_bytes + self._threads * self._workspace_bytes

    def run(
        self,
        image: np.ndarray,
        weights: np.ndarray,
        result: np.ndarray,
        bias: np.ndarray | None,
        first_box: int = 0,
        stop_box: int = 0,
    ) -> bool:
        """Returns whether a paired axis gave a NaN or an infinity, which direct sums might not have."""
        try:
            arena = _spare_arenas.pop()
        except IndexError:
            arena = Arena(self._bytes)
        if arena.size < self._bytes:
            del arena
            arena = Arena(self._bytes)
        address, memory, threads = arena.address, arena.bytes, self._threads
        shared, bias_id = address + _HEADER_BYTES, 0 if bias is None else id(bias)
        memory[_NON_FINITE_AT] = 0
        for code, start, stop, grain in self._rounds:
            # fmt: off
            _HEADER.pack_into(
                memory, 0,
                self._plan_address, id(image), id(weights), id(result), bias_id, bias is not None,
                shared, first_box, stop_box, address + _NON_FINITE_AT,
                code, address, address + _NEXT_JOB_AT, stop, grain,
                threads, shared + self._shared_bytes, self._workspace_bytes,
                start,
            )
            # fmt: on
            pool.run(address + _ROUND_AT, threads)
        non_finite = bool(memory[_NON_FINITE_AT])
        if self._bytes <= threads * KEPT_BYTES_PER_THREAD:
            _spare_arenas.append(arena)
        return non_finite


def prepare(problem: Problem, may_pair: bool, threads: int) -> Program:
    try:
        return Program(problem, choose(problem, may_pair, threads))
    finally:
        pairing.forget()
