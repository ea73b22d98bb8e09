"""A planned problem, ready to run on the pool."""

import struct
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from ._kernels import correlation, gradient
from ._kernels.records import Plan, Task
from ._machine import pool
from ._machine.compiler import kernel
from ._machine.cpu import LINE_BYTES, PREFETCH_REACH
from ._machine.memory import WORD_BYTES, freeze
from ._plan import pairing, tables, tails
from ._plan.choose import Choice, choose
from ._plan.problem import Problem

CYCLES_PER_ROUND = 3e8  # between returns to Python, where Ctrl-C is noticed
KEPT_BYTES_PER_THREAD = 15 * 2**20

# An arena starts with a flag, a task, a round and the round's counters, each on lines of its own.
_NON_FINITE_AT, _TASK_AT, _ROUND_AT, _CLAIMED_AT = (lines * LINE_BYTES for lines in (0, 2, 4, 6))
_CALL_WORDS = Task._fields.index("plans")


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


def _stages(problem: Problem, plan: Plan) -> tuple[Stage, list[Stage]]:
    """The stage that multiplies, and all of them in order."""

    def stage(build: Callable[..., Any], jobs: int, *variant: int) -> Stage:
        return Stage(kernel(build, problem.dtype, *variant).address, jobs)

    if not problem.gradient:
        main = stage(correlation.build_correlate, plan.boxes * plan.box_jobs)
        return main, [stage(correlation.build_pack_weights, plan.blocks), main] if plan.shared else [main]
    main = stage(gradient.build_weight_gradient, plan.parts * plan.blocks)
    panels, line = plan.blocks * plan.block_size // plan.panel_pitch, LINE_BYTES // problem.itemsize
    return main, [main, stage(gradient.build_add_parts, panels, line)] if plan.shared else [main]


class Program:
    def __init__(self, problem: Problem, choice: Choice) -> None:
        plans = [tables.build(*draft) for draft in tails.drafts(problem, choice.strategy, choice.blocking)]
        self.choice, self.paired = choice, any(choice.strategy.paired)
        self.boxes = plans[0].boxes
        self._plans = freeze(plans)
        self._remembered: tuple[int, list[bytes]] = 0, []
        main, stages = _stages(problem, plans[0])
        self._threads = min(choice.threads, main.jobs)
        self._rounds = []
        for code, jobs in stages:
            most = self._threads * max(1, int(CYCLES_PER_ROUND / choice.cycles * jobs))
            self._rounds += [(code, start, min(jobs, start + most)) for start in range(0, jobs, most)]
        self._share_out(plans, problem.itemsize)

    def _share_out(self, plans: list[Plan], itemsize: int) -> None:
        """The arena's bytes. A gap follows whatever a thread writes."""
        head, gap = plans[0], PREFETCH_REACH * (self._threads > 1)
        workspaces = [plan.integer_words * WORD_BYTES + plan.scratch_size * itemsize for plan in plans]
        self._planned = self._plans.ctypes.data, len(plans), workspaces[0] // WORD_BYTES
        self._header_bytes = _CLAIMED_AT + self._threads * pool.SEAT_WORDS * WORD_BYTES
        self._shared_bytes = head.shared * (head.parts * head.part_pitch * itemsize + gap)
        self._workspace_bytes = sum(workspaces) + gap
        self._write_header = struct.Struct(
            f"{_CALL_WORDS}q{self._header_bytes - _TASK_AT - _CALL_WORDS * WORD_BYTES}s"
        ).pack_into
        self._bytes = self._header_bytes + self._shared_bytes + self._threads * self._workspace_bytes
        self._keeps_arena = self._bytes <= self._threads * KEPT_BYTES_PER_THREAD

    def _headers(self, address: int) -> list[bytes]:
        """Per round, the part of the header that is the same for every call on the arena at `address`."""
        shared, headers = address + self._header_bytes, []
        words = np.zeros((self._header_bytes - _TASK_AT) // WORD_BYTES, np.int64)
        words[_CALL_WORDS : len(Task._fields)] = *self._planned, shared, address + _NON_FINITE_AT
        memory = self._threads, shared + self._shared_bytes, self._workspace_bytes
        for code, start, stop in self._rounds:
            posted = pool.Round(code, address + _TASK_AT, address + _CLAIMED_AT, start, stop, *memory)
            words[(_ROUND_AT - _TASK_AT) // WORD_BYTES :][: len(posted)] = posted
            headers.append(words[_CALL_WORDS:].tobytes())
        self._remembered = address, headers
        return headers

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
        address, memory, has_bias = arena.address, arena.bytes, bias is not None
        memory[_NON_FINITE_AT] = 0
        known_address, headers = self._remembered
        for rest in headers if known_address == address else self._headers(address):
            self._write_header(
                memory, _TASK_AT, id(image), id(weights), id(result), id(bias), has_bias, first_box, stop_box, rest
            )
            pool.run(address + _ROUND_AT, self._threads)
        non_finite = memory[_NON_FINITE_AT] != 0
        if self._keeps_arena:
            _spare_arenas.append(arena)
        return non_finite


def prepare(problem: Problem, may_pair: bool, threads: int) -> Program:
    try:
        return Program(problem, choose(problem, may_pair, threads))
    finally:
        pairing.forget()
