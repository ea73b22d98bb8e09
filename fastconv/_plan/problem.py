"""What there is to plan: one of the two operations, on operands with known strides."""

import math
from typing import NamedTuple

import numpy as np

from .._axis import Axis

_LENGTHS = ("inputs", "outputs", "dilation", "before", "unit")  # of an axis, in cells
EXACT_SIZES = 256
LEVEL1_WAY_BYTES = 4096  # lines that lie this far apart compete for one set
LONGEST_FOLD = 32  # an untouched axis this short is too poor a loop to leave on its own


class Strides(NamedTuple):
    """In elements. The weights' `channel` steps between filters, and their first axis between channels."""

    group: int
    channel: int
    axes: tuple[int, ...]
    start: int = 0  # the offset of the first element in use


def _rounded(size: int) -> int:
    """Up to three significant bits, but exact where a few cells matter to the tile."""
    unit = 1 << size.bit_length() - 3 if size > EXACT_SIZES else 1
    return -(-size // unit) * unit


def _nominal_axis(axis: Axis) -> Axis:
    """With a round number of outputs, and the same padding."""
    outputs, stride = _rounded(axis.outputs), axis.stride
    more = -axis.outputs // stride - -outputs // stride if axis.transposed else (outputs - axis.outputs) * stride
    return axis._replace(inputs=axis.inputs + more, outputs=outputs)


def _contiguous(strides: Strides, groups: int, channels: int, sizes: list[int]) -> np.ndarray:
    """Strides in the same order, with the batch outermost whatever it was. Listed as in `Strides`."""
    old, shape = [strides.group, strides.channel, *strides.axes[1:]], [groups, channels, *sizes[1:]]
    new, pitch = [0] * len(old), 1
    for index in sorted(np.flatnonzero(old), key=old.__getitem__):
        new[index], pitch = pitch, pitch * shape[index]
    return np.insert(new, 2, pitch)


class Problem(NamedTuple):
    gradient: bool  # whether the weights are written, rather than the result
    itemsize: int
    groups: int
    channels: int  # per group
    filters: int
    axes: tuple[Axis, ...]  # the batch, then space
    image: Strides
    weights: Strides
    result: Strides

    @property
    def dtype(self) -> str:
        return f"float{8 * self.itemsize}"

    @property
    def taps(self) -> int:
        return math.prod(axis.taps for axis in self.axes)

    @property
    def weight_count(self) -> int:
        return self.groups * self.filters * self.channels * self.taps

    @property
    def footprint(self) -> int:
        """The bytes of the image and the result."""
        inputs, outputs = math.prod(axis.inputs for axis in self.axes), math.prod(axis.outputs for axis in self.axes)
        return self.groups * (self.channels * inputs + self.filters * outputs) * self.itemsize

    def crowds(self, pitch: int, sets: int) -> bool:
        """Whether elements that lie `pitch` apart all fall in at most so many of level 1's sets."""
        return pitch * self.itemsize % (LEVEL1_WAY_BYTES // sets) == 0

    def nominal(self, batch: int) -> Problem:
        """A like problem with this batch, round sizes and packed strides, which stands for many real ones."""
        axes = (Axis(_rounded(batch), _rounded(batch)), *map(_nominal_axis, self.axes[1:]))
        image = self._like(
            self.image, self.channels, [axis.inputs for axis in self.axes], [axis.inputs for axis in axes]
        )
        result = self._like(
            self.result, self.filters, [axis.outputs for axis in self.axes], [axis.outputs for axis in axes]
        )
        return self._replace(axes=axes, image=image, result=result)

    def _like(self, strides: Strides, channels: int, sizes: list[int], rounded: list[int]) -> Strides:
        """Packed for the rounded sizes. Round strides would crowd the cache, so each keeps its real power of two."""
        real, like = (_contiguous(strides, self.groups, channels, shape) for shape in (sizes, rounded))
        factors = np.gcd(real, LEVEL1_WAY_BYTES // self.itemsize)
        group, channel, *axes = np.where(real == like, like, factors * (like // factors | 1)).tolist()
        return Strides(group, channel, tuple(axes))

    def simplified(self) -> Problem:
        """The same work on fewer and longer spatial axes: a 1x1 layer, say, has only one."""
        problem = self
        for index in range(len(self.axes) - 1, 0, -1):
            axis, outer = problem.axes[index], problem.axes[index - 1]
            if axis.inputs == axis.outputs == axis.taps == 1 and axis.before == 0:
                problem = problem._without(index, outer, keep_strides=True)
            elif index > 1 and problem._folds(index):
                size = axis.inputs
                merged = outer._replace(**{field: getattr(outer, field) * size for field in _LENGTHS})
                problem = problem._without(index, merged, keep_strides=False)
        return problem

    def _folds(self, index: int) -> bool:
        axis, outer = self.axes[index], self.axes[index - 1]
        adjacent = all(side.axes[index - 1] == side.axes[index] * axis.inputs for side in (self.image, self.result))
        return adjacent and axis.is_identity and outer.stride == 1 and (outer.taps == 1 or axis.inputs < LONGEST_FOLD)

    def _without(self, index: int, outer: Axis, keep_strides: bool) -> Problem:
        """Drop an axis. The one before it becomes `outer`, with its own strides or with the dropped one's."""

        def drop(strides: Strides, position: int) -> Strides:
            return strides._replace(axes=strides.axes[:position] + strides.axes[position + 1 :])

        position = index if keep_strides else index - 1
        return self._replace(
            axes=(*self.axes[: index - 1], outer, *self.axes[index + 1 :]),
            image=drop(self.image, position),
            weights=drop(self.weights, index),
            result=drop(self.result, position),
        )
