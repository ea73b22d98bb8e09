"""Writes the transforms of paired axes as steps for the transform kernel, one axis after another."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from .._kernels.records import Step
from .pairing import Mix
from .scratch import Scratch

BLOCK = -1  # in place of a scratch offset: the operand's block


class Transform(NamedTuple):
    steps: list[Step]
    staging_at: int


def transposed(matrix: Sequence[Mix]) -> list[Mix]:
    columns: list[list[tuple[int, float]]] = [[] for _ in range(width(matrix))]
    for row, mix in enumerate(matrix):
        for column, factor in mix:
            columns[column].append((row, factor))
    return [tuple(column) for column in columns]


def width(matrix: Sequence[Mix]) -> int:
    return 1 + max(column for mix in matrix for column, _ in mix)


def _step(mix: Mix, source: int, target: int, offset: int, count: int, length: int, pitches: tuple[int, int]) -> Step:
    """`mix` holds offsets from the buffer `source`, and `offset` is from the buffer `target`."""
    if pitches == (length, length):
        count, length = 1, count * length
    padded = [*mix, mix[0], mix[0]][:3]
    sources = np.array([max(source, 0) + at for at, _ in padded])
    halves = np.array([int(2 * factor) for _, factor in padded])
    return Step(
        len(mix), sources, halves, max(target, 0) + offset, count, length, *pitches, source == BLOCK, target == BLOCK
    )


def mix_planes(
    matrices: list[list[Mix]], inward: bool, count: int, length: int, block_pitch: int, scratch: Scratch
) -> Transform:
    """Apply a matrix to each leading axis of a `(*axes, count, length)` tensor: the weights, or the sums.

    In the block, runs lie `block_pitch` apart; everywhere else they are contiguous.
    """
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
    shape, outer_planes = list(shape), 1
    source = staging = scratch.take(math.prod(shape) * cell_width)
    steps = []
    for axis, (mixes, length) in planes.items():
        count, inner = math.prod(shape[:axis]), math.prod(shape[axis + 1 :]) * cell_width
        pitches = (shape[axis] * inner, length * inner)
        target = BLOCK if axis == max(planes) else scratch.take(outer_planes * len(mixes) * count * pitches[1])
        for plane in range(outer_planes):
            for row, mix in enumerate(mixes):
                sources = tuple((plane * count * pitches[0] + cell * inner, factor) for cell, factor in mix)
                offset = (plane * len(mixes) + row) * count * pitches[1]
                steps.append(_step(sources, source, target, offset, count, length * inner, pitches))
        shape[axis], outer_planes, source = length, outer_planes * len(mixes), target
    return Transform(steps, staging)
