"""Writes the transforms of paired axes as steps for the transform kernel, one axis after another."""

import itertools
import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from .._kernels.records import Step
from .pairing import Mix
from .scratch import Scratch

MOST_TERMS = 4
BLOCK = -1  # in place of a scratch offset: the operand's block


class Transform(NamedTuple):
    steps: list[Step]
    staging_at: int


def row_major(shape: Sequence[int], unit: int) -> list[int]:
    """The pitches of a contiguous tensor of elements `unit` long."""
    return [unit * math.prod(shape[axis + 1 :]) for axis in range(len(shape))]


def transposed(matrix: Sequence[Mix]) -> list[Mix]:
    columns: list[list[tuple[int, float]]] = [[] for _ in range(width(matrix))]
    for row, mix in enumerate(matrix):
        for column, factor in mix:
            columns[column].append((row, factor))
    return [tuple(column) for column in columns]


def width(matrix: Sequence[Mix]) -> int:
    return 1 + max(column for mix in matrix for column, _ in mix)


def _kronecker(outer: list[Mix], inner: list[Mix]) -> list[Mix]:
    pitch = width(inner)
    return [
        tuple((i * pitch + j, left * right) for i, left in first for j, right in second)
        for first in outer
        for second in inner
    ]


def _step(mix: Mix, source: int, target: int, offset: int, count: int, length: int, pitches: tuple[int, int]) -> Step:
    """`mix` holds offsets from the buffer `source`, and `offset` is from the buffer `target`."""
    if pitches == (length, length):
        count, length = 1, count * length
    offsets, factors = np.array([*mix, *[mix[0]] * (MOST_TERMS - len(mix))]).T
    sources, quarters = offsets.astype(np.int64) + max(source, 0), (4 * factors).astype(np.int64)
    return Step(
        len(mix), sources, quarters, max(target, 0) + offset, count, length, *pitches, source == BLOCK, target == BLOCK
    )


def mix_planes(
    matrices: list[list[Mix]], inward: bool, count: int, length: int, block_pitch: int, scratch: Scratch
) -> Transform:
    """Apply a matrix to each leading axis of a `(*axes, count, length)` tensor: the weights, or the sums.

    In the block, runs lie `block_pitch` apart; everywhere else they are contiguous.
    """
    if len(matrices) > 1 and math.prod(max(map(len, matrix)) for matrix in matrices[-2:]) <= MOST_TERMS:
        matrices = [*matrices[:-2], _kronecker(*matrices[-2:])]  # one stage saves a round trip through the cache
    sizes = [width(matrix) for matrix in matrices]
    source = staging = scratch.take(math.prod(sizes) * count * length) if inward else BLOCK
    steps = []
    for axis, matrix in enumerate(matrices):
        outer, runs = math.prod(sizes[:axis]), math.prod(sizes[axis + 1 :]) * count
        target = BLOCK if inward and axis == len(matrices) - 1 else scratch.take(outer * len(matrix) * runs * length)
        pitches = (block_pitch if source == BLOCK else length, block_pitch if target == BLOCK else length)
        for index in range(outer):
            for row, mix in enumerate(matrix):
                sources = tuple(((index * sizes[axis] + column) * runs * pitches[0], factor) for column, factor in mix)
                steps.append(
                    _step(
                        sources, source, target, (index * len(matrix) + row) * runs * pitches[1], runs, length, pitches
                    )
                )
        sizes[axis], source = len(matrix), target
    return Transform(steps, staging if inward else source)


def mix_strands(
    shape: list[int], planes: dict[int, tuple[list[Mix], int]], cell_width: int, scratch: Scratch
) -> Transform:
    """Turn a `(*shape, cell_width)` box of the image into `(*planes, *lengths, cell_width)`.

    `planes` gives, for each paired axis, the planes as mixes of starting cells, and their length.
    """
    shape, outer_planes, axes = list(shape), 1, list(planes)
    source = staging = scratch.take(math.prod(shape) * cell_width)
    steps = []
    # The last two axes go in one stage: four loads cost less than a round trip through the cache.
    for stage in [*([axis] for axis in axes[:-2]), axes[-2:]]:
        made = [planes[axis][1] if axis in stage else size for axis, size in enumerate(shape)]
        before, after = (row_major([1, *sizes], cell_width) for sizes in (shape, made))
        mixes = [
            tuple(
                (
                    sum(cell * before[axis + 1] for axis, (cell, _) in zip(stage, cells, strict=True)),
                    math.prod(factor for _, factor in cells),
                )
                for cells in itertools.product(*rows)
            )
            for rows in itertools.product(*(planes[axis][0] for axis in stage))
        ]
        target = BLOCK if stage[-1] == axes[-1] else scratch.take(outer_planes * len(mixes) * after[0])
        # A step is one evenly spaced series of runs, so a stage of two axes takes one per outer index.
        first, last = stage[0], stage[-1]
        outer = first if len(stage) == 2 else 0
        count, pitches = math.prod(made[outer:last]), (before[last], after[last])
        found = []
        for plane, index, row in np.ndindex(outer_planes, math.prod(shape[:outer]), len(mixes)):
            start = plane * before[0] + index * before[outer]
            offset = (plane * len(mixes) + row) * after[0] + index * after[outer]
            sources = tuple((start + cell, factor) for cell, factor in mixes[row])
            found.append(_step(sources, source, target, offset, count, after[last], pitches))
        # A run that ends within a vector spills into the next, which must then be written later.
        steps += sorted(found, key=lambda step: step.target) if after[last] % scratch.line else found
        shape, outer_planes, source = made, outer_planes * len(mixes), target
    return Transform(steps, staging)
