"""Runs the transforms of paired axes: short sums of scaled runs, as a plan's steps list them."""

from collections.abc import Callable

from .._machine.memory import Floats, Integers
from .._machine.vector import broadcast, load, multiply, multiply_add, note_non_finite, scalar, store, sum_lanes
from .records import Port


def build_transform(inward: bool, width: int) -> Callable[..., None]:
    def transform(port: Port, scratch: Floats, block: Floats, non_finite: Integers) -> None:
        """Runs are rounded up to whole vectors: a plan leaves room, and orders its steps, for that."""
        noted = broadcast(scalar(scratch, 0), width)
        for index in range(port.step_count):
            step = port.steps[index]
            source = block if step.from_block else scratch
            target = (block if step.to_block else scratch) + step.target
            first, second, third = source + step.sources[0], source + step.sources[1], source + step.sources[2]
            first_factor = broadcast(scalar(scratch, 0.5 * step.halves[0]), width)
            second_factor = broadcast(scalar(scratch, 0.5 * step.halves[1]), width)
            third_factor = broadcast(scalar(scratch, 0.5 * step.halves[2]), width)
            for run in range(step.count):
                at, to = run * step.source_pitch, run * step.target_pitch
                end = at + step.length
                while at < end:
                    total = multiply(first_factor, load(first + at, width))
                    if step.terms > 1:
                        total = multiply_add(second_factor, load(second + at, width), total)
                    if step.terms > 2:
                        total = multiply_add(third_factor, load(third + at, width), total)
                    if not inward:
                        noted = note_non_finite(noted, total)
                    store(target + to, total)
                    at, to = at + width, to + width
        if sum_lanes(noted) != 0:
            non_finite[0] = 1

    return transform
