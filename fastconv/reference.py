"""The same functions in plain NumPy: slow, and written to be read.

Each pass follows its recipe literally, so this is an oracle for finite data only: the zeros that
it inserts carry a NaN further than the kernels do. It shares the argument checks with the rest of
the package, and no arithmetic.

Below, activations are `(batch, groups, channels, *size)` and weights `(groups, filters, channels, *kernel)`.
"""

import math
from collections.abc import Sequence
from typing import Any, SupportsIndex

import numpy as np
from numpy.typing import ArrayLike

from . import _calls
from ._calls import Gradients, Kind, Pass
from ._geometry import Layer
from ._options import Padding, PerAxis, read_options
from ._ranks import for_each_rank

SPACE = 3  # the first spatial axis


def interleave_zeros(array: np.ndarray, steps: Sequence[int]) -> np.ndarray:
    """Put `step - 1` zeros after each element, along each of the last axes."""
    leading, size = array.shape[: -len(steps)], array.shape[-len(steps) :]
    spread = np.zeros((*leading, *np.multiply(size, steps)), array.dtype)
    spread[_every(steps, np.zeros_like(steps), size)] = array
    return spread


def pad(array: np.ndarray, widths: Sequence[tuple[int, int]], mode: Any = "constant") -> np.ndarray:
    """Pad the last axes by `(before, after)`. A negative width crops."""
    grown = np.pad(
        array,
        [(0, 0)] * (array.ndim - len(widths)) + [(max(before, 0), max(after, 0)) for before, after in widths],
        mode,
    )
    return grown[..., *(slice(max(-before, 0), after if after < 0 else None) for before, after in widths)]


def flip(weight: np.ndarray) -> np.ndarray:
    """Reverse the kernel along each axis, and swap filters with channels."""
    return np.flip(weight, tuple(range(SPACE, weight.ndim))).swapaxes(1, 2)


def _every(steps: Sequence[int], starts: np.ndarray, counts: Sequence[int]) -> Any:
    """An index into the last axes."""
    return ..., *[
        slice(start, start + count * step, step) for step, start, count in zip(steps, starts, counts, strict=True)
    ]


def correlate(
    image: np.ndarray, weight: np.ndarray, stride: Sequence[int], dilation: Sequence[int], size: Sequence[int]
) -> np.ndarray:
    """Slide `weight` over `image`, for `size` outputs. Python loops over outputs or taps, whichever are fewer."""
    (batch, groups, channels), filters, kernel = image.shape[:SPACE], weight.shape[1], weight.shape[SPACE:]
    result = np.zeros((batch, groups, filters, *size), image.dtype)
    if math.prod(size) < math.prod(kernel):
        rows = weight.reshape(groups, filters, channels * math.prod(kernel))
        for output in np.ndindex(*size):
            window = image[_every(dilation, np.multiply(output, stride), kernel)]
            result[..., *output] = (rows @ window.reshape(batch, groups, rows.shape[-1], 1))[..., 0]
    else:
        for tap in np.ndindex(kernel):
            seen = image[_every(stride, np.multiply(tap, dilation), size)]
            result += (weight[..., *tap].copy() @ seen.reshape(batch, groups, channels, math.prod(size))).reshape(
                result.shape
            )
    return result


def fold(array: np.ndarray, widths: Sequence[tuple[int, int]], mode: str) -> np.ndarray:
    """The adjoint of `pad`: each cell of the border is added to the cell that it was copied from."""
    if mode == "constant":
        return pad(array, [(-before, -after) for before, after in widths])
    for axis, width in enumerate(widths, array.ndim - len(widths)):
        origins = pad(np.arange(array.shape[axis] - sum(width)), [width], mode)
        folded = np.zeros_like(np.moveaxis(array, axis, 0)[: origins.max() + 1])
        np.add.at(folded, origins, np.moveaxis(array, axis, 0))
        array = np.moveaxis(folded, 0, axis)
    return array


def _forward(layer: Layer, image: np.ndarray, weight: np.ndarray) -> np.ndarray:
    _, outputs, _, stride, dilation, *_ = zip(*layer.axes, strict=True)
    return correlate(pad(image, layer.padding, layer.mode), weight, stride, dilation, outputs)


def _input_gradient(layer: Layer, gradient: np.ndarray, weight: np.ndarray) -> np.ndarray:
    inputs, _, taps, stride, dilation, *_ = map(np.array, zip(*layer.axes, strict=True))
    # With zero padding, only the input's own cells are wanted. A border's are needed to fold it back.
    border = np.array(layer.padding) * (layer.mode != "constant")
    size, reach = inputs + border.sum(axis=1), dilation * (taps - 1)
    spread = interleave_zeros(gradient, stride.tolist())
    before = reach - np.array(layer.padding)[:, 0] + border[:, 0]
    padded = pad(spread, list(zip(before, size + reach - before - spread.shape[SPACE:], strict=True)))
    result = correlate(padded, flip(weight), [1] * len(size), dilation.tolist(), size)
    return fold(result, border.tolist(), layer.mode)


def _weight_gradient(layer: Layer, image: np.ndarray, gradient: np.ndarray) -> np.ndarray:
    _, _, taps, stride, dilation, *_ = zip(*layer.axes, strict=True)
    spread = interleave_zeros(gradient, stride)
    # The zeros after the last element need cells to lie on too.
    padded = pad(pad(image, layer.padding, layer.mode), [(0, step - 1) for step in stride])
    # Samples take the place of channels, so that the correlation sums over them.
    result = correlate(padded.swapaxes(0, 2), np.moveaxis(spread, 0, 2), dilation, [1] * len(taps), taps)
    return np.moveaxis(result, 0, 2)


def _standard(layer: Layer, array: np.ndarray) -> np.ndarray:
    """Activations in any layout, as `(batch, groups, channels, *size)`."""
    rank = len(layer.axes)
    if layer.channels_last:
        array = np.moveaxis(array, -1, -rank - 1)
    if layer.plain:
        return array.reshape(math.prod(array.shape[:-rank]), 1, 1, *array.shape[-rank:])
    return array.reshape(
        math.prod(layer.leading), layer.groups, array.shape[-rank - 1] // layer.groups, *array.shape[-rank:]
    )


def _laid_out(layer: Layer, array: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """The inverse of `_standard`."""
    if not layer.channels_last:
        return array.reshape(shape)
    return np.moveaxis(array.reshape(*layer.leading, shape[-1], *array.shape[SPACE:]), len(layer.leading), -1)


def _evaluate(work: Pass) -> np.ndarray:
    layer, returned = work.layer, work.numbers.returned
    precise = returned if returned.kind == "i" else np.result_type(returned, np.float64)
    first, second = (
        np.conj(operand.astype(precise)) if index == work.conjugate else operand.astype(precise)
        for index, operand in enumerate((work.first, work.second))
    )
    weight_last = layer.channels_last and not layer.plain
    if work.kind is Kind.BIAS:
        result = _standard(layer, second).sum(axis=(0, *range(SPACE, SPACE + len(layer.axes)))).reshape(work.shape)
    elif work.kind is Kind.WEIGHT:
        result = _weight_gradient(layer, _standard(layer, first), _standard(layer, second))
        result = result.reshape(layer.groups * layer.filters, *result.shape[2:])
        result = np.moveaxis(result, (0, 1), (-1, -2)) if weight_last else result.reshape(work.shape)
    else:
        weight = np.moveaxis(second, (-1, -2), (0, 1)) if weight_last else second
        weight = weight.reshape(layer.groups, layer.filters, layer.channels, *(axis.taps for axis in layer.axes))
        result = (_forward if work.kind is Kind.FORWARD else _input_gradient)(layer, _standard(layer, first), weight)
        if work.bias is not None:
            per_channel = np.broadcast_to(work.bias.astype(precise), math.prod(result.shape[1:3]))
            result = result + per_channel.reshape(*result.shape[1:3], *[1] * len(layer.axes))
        result = _laid_out(layer, result, work.shape)
    return result.astype(returned, order="C")


def _evaluate_all(passes: list[Pass | None]) -> Gradients:
    return Gradients(*(None if work is None else _evaluate(work) for work in passes))


def _conv(
    rank: int,
    input: ArrayLike,
    weight: ArrayLike,
    bias: ArrayLike | None = None,
    stride: PerAxis = 1,
    padding: Padding = 0,
    dilation: PerAxis = 1,
    groups: SupportsIndex = 1,
    *,
    padding_mode: str = "zeros",
    channels_last: bool | None = None,
) -> np.ndarray:
    """Pad, then correlate."""
    options = read_options(rank, stride, padding, dilation, groups, padding_mode, channels_last)
    return _evaluate(_calls.convolution(options, input, weight, bias))


def _conv_input(
    rank: int,
    input_size: Sequence[SupportsIndex],
    weight: ArrayLike,
    grad_output: ArrayLike,
    stride: PerAxis = 1,
    padding: Padding = 0,
    dilation: PerAxis = 1,
    groups: SupportsIndex = 1,
    *,
    padding_mode: str = "zeros",
    channels_last: bool | None = None,
) -> np.ndarray:
    """Interleave `grad_output` with zeros, pad it, and correlate it with the flipped weight."""
    options = read_options(rank, stride, padding, dilation, groups, padding_mode, channels_last)
    return _evaluate(_calls.input_gradient(options, input_size, weight, grad_output))


def _conv_weight(
    rank: int,
    input: ArrayLike,
    weight_size: Sequence[SupportsIndex],
    grad_output: ArrayLike,
    stride: PerAxis = 1,
    padding: Padding = 0,
    dilation: PerAxis = 1,
    groups: SupportsIndex = 1,
    *,
    padding_mode: str = "zeros",
    channels_last: bool | None = None,
) -> np.ndarray:
    """Correlate the padded input with `grad_output`, interleaved with zeros."""
    options = read_options(rank, stride, padding, dilation, groups, padding_mode, channels_last)
    return _evaluate(_calls.weight_gradient(options, input, weight_size, grad_output))


def _conv_backward(
    rank: int,
    input: ArrayLike,
    weight: ArrayLike,
    grad_output: ArrayLike,
    stride: PerAxis = 1,
    padding: Padding = 0,
    dilation: PerAxis = 1,
    groups: SupportsIndex = 1,
    *,
    padding_mode: str = "zeros",
    channels_last: bool | None = None,
    needs: Sequence[bool] = (True, True, True),
) -> Gradients:
    """The `(input, weight, bias)` gradients of a convolution."""
    options = read_options(rank, stride, padding, dilation, groups, padding_mode, channels_last)
    return _evaluate_all(_calls.backward(options, input, weight, grad_output, needs))


def _conv_transpose(
    rank: int,
    input: ArrayLike,
    weight: ArrayLike,
    bias: ArrayLike | None = None,
    stride: PerAxis = 1,
    padding: Padding = 0,
    output_padding: PerAxis = 0,
    groups: SupportsIndex = 1,
    dilation: PerAxis = 1,
    *,
    channels_last: bool | None = None,
) -> np.ndarray:
    """The recipe of the input gradient, used as a layer."""
    options = read_options(rank, stride, padding, dilation, groups, "zeros", channels_last, output_padding)
    return _evaluate(_calls.transposed(options, input, weight, bias))


def _conv_transpose_backward(
    rank: int,
    input: ArrayLike,
    weight: ArrayLike,
    grad_output: ArrayLike,
    stride: PerAxis = 1,
    padding: Padding = 0,
    output_padding: PerAxis = 0,
    groups: SupportsIndex = 1,
    dilation: PerAxis = 1,
    *,
    channels_last: bool | None = None,
    needs: Sequence[bool] = (True, True, True),
) -> Gradients:
    """The `(input, weight, bias)` gradients of a transposed convolution."""
    options = read_options(rank, stride, padding, dilation, groups, "zeros", channels_last, output_padding)
    return _evaluate_all(_calls.transposed_backward(options, input, weight, grad_output, needs))


conv1d, conv2d, conv3d = for_each_rank(_conv, "conv{}d")
conv1d_input, conv2d_input, conv3d_input = for_each_rank(_conv_input, "conv{}d_input")
conv1d_weight, conv2d_weight, conv3d_weight = for_each_rank(_conv_weight, "conv{}d_weight")
conv1d_backward, conv2d_backward, conv3d_backward = for_each_rank(_conv_backward, "conv{}d_backward")
conv_transpose1d, conv_transpose2d, conv_transpose3d = for_each_rank(_conv_transpose, "conv_transpose{}d")
conv_transpose1d_backward, conv_transpose2d_backward, conv_transpose3d_backward = for_each_rank(
    _conv_transpose_backward, "conv_transpose{}d_backward"
)
