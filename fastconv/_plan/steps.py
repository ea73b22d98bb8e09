"""Writes the transforms of paired axes as steps. Each applies one butterfly, along one axis or two, to a box."""

import functools
import itertools
import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from .._kernels.records import Step
from .._kernels.transform import build_butterfly
from .._machine import cpu
from .._machine.compiler import kernel
from .pairing import Mix
from .scratch import Scratch

WIDEST = 4  # rows and columns of a butterfly: two such, crossed, just fit in sixteen registers
BLOCK = -1  # in place of a scratch offset: the operand's block


class Transform(NamedTuple):
    steps: list[Step]
    staging_at: int


class Leg(NamedTuple):
    """One axis of a transform. Each row of its matrix makes a plane of `length` cells; a plain axis has one."""

    size: int  # of the source, in cells
    pitch: int
    length: int
    target_pitch: int
    matrix: Sequence[Mix] | None = None  # its columns are the cells at which the terms start
    plane_pitch: int = 0


class _Butterfly(NamedTuple):
    matrix: tuple[Mix, ...]
    sources: tuple[int, ...]  # the offset of each column
    targets: tuple[int, ...]  # and of each row


_IDENTITY = _Butterfly((((0, 1.0),),), (0,), (0,))


def row_major(shape: Sequence[int], unit: int) -> list[int]:
    """The pitches of a contiguous tensor of elements `unit` long."""
    return [unit * math.prod(shape[axis + 1 :]) for axis in range(len(shape))]


def outer_sum(offsets: Sequence[np.ndarray]) -> np.ndarray:
    """Every sum of one offset per axis, the last axis fastest."""
    return functools.reduce(np.add.outer, offsets).ravel()


def transposed(matrix: Sequence[Mix]) -> list[Mix]:
    width = 1 + max(column for mix in matrix for column, _ in mix)
    columns: list[list[tuple[int, float]]] = [[] for _ in range(width)]
    for row, mix in enumerate(matrix):
        for column, factor in mix:
            columns[column].append((row, factor))
    return [tuple(column) for column in columns]


def _butterflies(leg: Leg) -> list[_Butterfly]:
    """Gather rows that share columns. Columns are numbered as they come, so few butterflies ever differ."""
    groups: list[tuple[dict[int, int], dict[int, Mix]]] = []  # the numbers of its columns, and its rows
    latest: dict[int, int] = {}  # by column: the group that used it last
    for row, mix in enumerate(leg.matrix or ()):
        used = {column for column, _ in mix}
        index = max((latest[column] for column in used if column in latest), default=len(groups))
        if index == len(groups) or max(len(used | groups[index][0].keys()), len(groups[index][1]) + 1) > WIDEST:
            index = len(groups)
            groups.append(({}, {}))
        columns, rows = groups[index]
        rows[row] = tuple((columns.setdefault(column, len(columns)), float(factor)) for column, factor in mix)
        latest |= dict.fromkeys(used, index)
    return [
        _Butterfly(
            tuple(rows.values()),
            tuple(column * leg.pitch for column in columns),
            tuple(row * leg.plane_pitch for row in rows),
        )
        for columns, rows in groups
    ]


def _runs(legs: list[Leg], length: int) -> tuple[np.ndarray, int]:
    """The (source, target) offsets of the longest runs that are contiguous on both sides, and their length."""
    loops = [leg for leg in legs if leg.length > 1]
    while loops and loops[-1].pitch == loops[-1].target_pitch == length:
        length *= loops.pop().length
    sources = outer_sum([np.zeros(1, np.int64), *(np.arange(leg.length) * leg.pitch for leg in loops)])
    targets = outer_sum([np.zeros(1, np.int64), *(np.arange(leg.length) * leg.target_pitch for leg in loops)])
    return np.stack([sources, targets], axis=1), length


def _stage(legs: list[Leg], unit: int, source: int, target: int, scratch: Scratch) -> list[Step]:
    runs, length = _runs(legs, unit)
    dtype, width = f"float{8 * scratch.itemsize}", cpu.current().lanes(scratch.itemsize)
    steps = []
    for pair in itertools.product(*[[_IDENTITY], *(_butterflies(leg) for leg in legs if leg.matrix)][-2:]):
        outer, inner = sorted(pair, key=lambda butterfly: (len(butterfly.matrix), butterfly.matrix))
        steps.append(
            Step(
                kernel(build_butterfly, dtype, width, repr((outer.matrix, inner.matrix))).address,
                np.array([*np.add(outer.sources, max(source, 0)), *inner.sources]),
                np.array([*np.add(outer.targets, max(target, 0)), *inner.targets]),
                *(runs, len(runs), length, source == BLOCK, target == BLOCK),
            )
        )
    return steps


def transform(legs: list[Leg], unit: int, source: int, target: int, scratch: Scratch) -> list[Step]:
    """Cells are `unit` long. Runs are rounded up to whole vectors, so each plane must be followed by some room."""
    paired = [leg for leg in legs if leg.matrix]
    if len(paired) <= 2:
        return _stage(legs, unit, source, target, scratch)
    # A third axis goes first, on its own, into planes that are then one more plain axis.
    first = paired[0]
    lengths = [leg.length if leg is first else leg.size for leg in legs]
    pitches = row_major(lengths, unit)
    pitches[0] = scratch.pitch(pitches[0])  # these may be channels, and no run may read on into the next
    plane_pitch = scratch.pitch(lengths[0] * pitches[0])
    planes = len(first.matrix or ())
    middle = scratch.take(planes * plane_pitch)
    before, after = [], [Leg(planes, plane_pitch, planes, first.plane_pitch)]
    for leg, length, pitch in zip(legs, lengths, pitches, strict=True):
        before.append(Leg(leg.size, leg.pitch, length, pitch, leg.matrix if leg is first else None, plane_pitch))
        after.append(leg._replace(size=length, pitch=pitch, matrix=None if leg is first else leg.matrix))
    return _stage(before, unit, source, middle, scratch) + _stage(after, unit, middle, target, scratch)
