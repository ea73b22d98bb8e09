"""Runs the transforms of paired axes: short sums of scaled runs, as a plan's steps list them."""

from collections.abc import Callable

from .._machine.memory import Floats, Integers
from .._machine.vector import broadcast, load, multiply, multiply_add, note_non_finite, scalar, store, sum_lanes
from .records import Port


def build_transform(width: int) -> Callable[..., None]:
    def transform(port: Port, scratch: Floats, block: Floats) -> None:
        """Runs are rounded up to whole vectors: a plan leaves room, and orders its steps, for that."""
        for index in range(port.step_count):
            step = port.steps[index]
            source = block if step.from_block else scratch
            target = (block if step.to_block else scratch) + step.target
            offsets, quarters = step.sources, step.quarters
            sources = source + offsets[0], source + offsets[1], source + offsets[2], source + offsets[3]
            factors = (
                broadcast(scalar(scratch, 0.25 * quarters[0]), width),
                broadcast(scalar(scratch, 0.25 * quarters[1]), width),
                broadcast(scalar(scratch, 0.25 * quarters[2]), width),
                broadcast(scalar(scratch, 0.25 * quarters[3]), width),
            )
            for run in range(step.run_count):
                at, to = run * step.source_pitch, run * step.target_pitch
                end = at + step.length
                while at < end:
                    total = multiply(factors[0], load(sources[0] + at, width))
                    if step.terms > 1:
                        total = multiply_add(factors[1], load(sources[1] + at, width), total)
                    if step.terms > 2:
                        total = multiply_add(factors[2], load(sources[2] + at, width), total)
                    if step.terms > 3:
                        total = multiply_add(factors[3], load(sources[3] + at, width), total)
                    store(target + to, total)
                    at, to = at + width, to + width

    return transform


def build_watch(width: int) -> Callable[..., None]:
    def watch(values: Floats, count: int, non_finite: Integers) -> None:
        """Paired axes turn an infinity into NaN, so the caller must hear of either."""
        noted = broadcast(scalar(values, 0), width)
        for at in range(0, count, width):
            noted = note_non_finite(noted, load(values + at, width))
        if sum_lanes(noted) != 0:
            non_finite[0] = 1

    return watch
