"""One spatial axis of a correlation, and the ways in which it can be cut."""

import math
from typing import Any, NamedTuple

WIDEST_FILLED_STRIDE = 4


ZEROS, EDGE, WRAP, REFLECT, SYMMETRIC = range(5)
BORDERS = {
    "constant": ZEROS,
    "edge": EDGE,
    "wrap": WRAP,
    "reflect": REFLECT,
    "symmetric": SYMMETRIC,
}


def repeated_cell(position: Any, size: int, border: int) -> Any:
    """The cell that a border repeats at any position. Only arithmetic, so that it serves arrays and kernels alike."""
    if border == EDGE:
        return position * (position > 0) - (position - size + 1) * (position >= size)
    period = size if border == WRAP else max(1, 2 * size - 2 * (border == REFLECT))
    position = position % period
    return position + (position >= size) * (period - 2 * position - (border == SYMMETRIC))


class Axis(NamedTuple):
    """Output `o` reads input `o * stride + tap * dilation - before`; cells outside come from the border.

    A transposed axis is the adjoint: there, input `i` feeds output `i * stride + tap * dilation - before`.
    """

    inputs: int
    outputs: int
    taps: int = 1
    stride: int = 1
    dilation: int = 1
    before: int = 0
    transposed: bool = False
    border: int = ZEROS  # a transposed axis has zeros only
    unit: int = 1  # the border repeats blocks of this many cells

    def adjoint(self) -> Axis:
        return self._replace(inputs=self.outputs, outputs=self.inputs, transposed=not self.transposed)

    def with_outputs(self, part: slice) -> Axis:
        shift = part.start if self.transposed else -part.start * self.stride
        return self._replace(outputs=part.stop - part.start, before=self.before + shift)

    def with_taps(self, part: slice) -> Axis:
        return self._replace(taps=part.stop - part.start, before=self.before - part.start * self.dilation)

    def live_taps(self) -> slice:
        """The taps left once those at either end that see only zeros are dropped."""
        if self.border:
            return slice(0, self.taps)
        wide, narrow = (self.outputs, self.inputs) if self.transposed else (self.inputs, self.outputs)
        start = max(0, -(((narrow - 1) * self.stride - self.before) // self.dilation))
        stop = min(self.taps, (wide - 1 + self.before) // self.dilation + 1)
        return slice(start, max(start, stop))

    def inputs_skipped(self) -> tuple[int, Axis]:
        """How many inputs lie before the first that is read, and the axis without them."""
        unread = (self.before - (self.taps - 1) * self.dilation) // self.stride if self.transposed else -self.before
        count = 0 if self.border else min(max(0, unread), self.inputs)
        return count, self._replace(
            inputs=self.inputs - count, before=self.before + (-count * self.stride if self.transposed else count)
        )

    def inputs_read(self) -> int:
        """How far into the input any output reaches."""
        if self.transposed:
            last = (self.outputs - 1 + self.before) // self.stride
        else:
            last = (self.outputs - 1) * self.stride + (self.taps - 1) * self.dilation - self.before
        return self.inputs if self.border else min(self.inputs, last + 1)

    @property
    def longest_sum(self) -> int:
        """The most taps that one output meets."""
        phases = self.stride // math.gcd(self.stride, self.dilation) if self.transposed else 1
        return -(-self.taps // phases)

    @property
    def has_gaps(self) -> bool:
        """Whether there is a stride phase of the outputs that no tap reaches."""
        return self.transposed and (self.taps < self.stride or math.gcd(self.stride, self.dilation) > 1)

    @property
    def fills_gaps(self) -> bool:
        """Whether the kernels write those outputs. Wide gaps are left to the caller."""
        return self.has_gaps and self.stride <= WIDEST_FILLED_STRIDE

    @property
    def is_identity(self) -> bool:
        return self.taps == self.stride == 1 and self.before == 0 and self.inputs == self.outputs


Axes = tuple[Axis, ...]
Shape = tuple[int, ...]
