"""The public functions: signatures and docstrings, over one rank-generic implementation."""

from collections.abc import Sequence
from typing import Any, SupportsIndex

from numpy.typing import ArrayLike, NDArray

from . import _calls
from ._calls import Gradients
from ._options import Padding, PerAxis, read_options
from ._passes import run_all
from ._shortcut import run

Array = NDArray[Any]
Size = Sequence[SupportsIndex]


def conv1d(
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
    out: Array | None = None,
) -> Array:
    """Cross-correlate signals with a layer of filters, or with one plain filter.

    `input` is `(N, C, L)`, and `weight` is `(K, C/groups, kL)` or a plain `(kL,)`.
    The other arguments are those of `conv2d`.

    >>> conv1d([1, 2, 3, 4], [1, 1], padding="causal")
    array([1, 3, 5, 7])
    """
    options = read_options(1, stride, padding, dilation, groups, padding_mode, channels_last)
    return run(_calls.convolution, options, input, weight, bias, out)


def conv1d_input(
    input_size: Size,
    weight: ArrayLike,
    grad_output: ArrayLike,
    stride: PerAxis = 1,
    padding: Padding = 0,
    dilation: PerAxis = 1,
    groups: SupportsIndex = 1,
    *,
    padding_mode: str = "zeros",
    channels_last: bool | None = None,
    out: Array | None = None,
) -> Array:
    """The gradient of `conv1d` with respect to its input, whose full shape is `input_size`."""
    options = read_options(1, stride, padding, dilation, groups, padding_mode, channels_last)
    return run(_calls.input_gradient, options, input_size, weight, grad_output, out)


def conv1d_weight(
    input: ArrayLike,
    weight_size: Size,
    grad_output: ArrayLike,
    stride: PerAxis = 1,
    padding: Padding = 0,
    dilation: PerAxis = 1,
    groups: SupportsIndex = 1,
    *,
    padding_mode: str = "zeros",
    channels_last: bool | None = None,
    out: Array | None = None,
) -> Array:
    """The gradient of `conv1d` with respect to its weight, whose full shape is `weight_size`."""
    options = read_options(1, stride, padding, dilation, groups, padding_mode, channels_last)
    return run(_calls.weight_gradient, options, input, weight_size, grad_output, out)


def conv1d_backward(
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
    """The `(input, weight, bias)` gradients of `conv1d`. Those that `needs` turns off are None."""
    options = read_options(1, stride, padding, dilation, groups, padding_mode, channels_last)
    return run_all(_calls.backward(options, input, weight, grad_output, needs))


def conv_transpose1d(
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
    out: Array | None = None,
) -> Array:
    """The transpose of `conv1d`, which upsamples by `stride`.

    `weight` is `(C, K/groups, kL)`, or `(kL, K/groups, C)` with `channels_last`.
    `padding` crops the result ("same" leaves `size * stride`), and `output_padding` extends its end.
    """
    options = read_options(1, stride, padding, dilation, groups, "zeros", channels_last, output_padding)
    return run(_calls.transposed, options, input, weight, bias, out)


def conv_transpose1d_backward(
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
    """The `(input, weight, bias)` gradients of `conv_transpose1d`, as far as `needs` asks."""
    options = read_options(1, stride, padding, dilation, groups, "zeros", channels_last, output_padding)
    return run_all(_calls.transposed_backward(options, input, weight, grad_output, needs))


def conv2d(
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
    out: Array | None = None,
) -> Array:
    """Cross-correlate images with a layer of filters, or with one plain filter.

    Args:
        input: `(N, C, H, W)`, or `(N, H, W, C)` with `channels_last`. N may be left out.
        weight: `(K, C/groups, kH, kW)`, or `(kH, kW, C/groups, K)` with `channels_last`.
            A plain `(kH, kW)` filter is applied to each plane alone.
        bias: A scalar, or K values.
        stride: An integer, or one per axis.
        padding: An integer, one per axis, `(before, after)` pairs, or "valid", "same",
            "same_lower", "full" or "causal".
        dilation: The distance between taps: an integer, or one per axis.
        groups: Channels and filters are split into this many separate layers.
        padding_mode: "zeros", "reflect", "replicate", "circular" or "symmetric".
        channels_last: Where the channels are. A plain filter on a stack of planes needs it said.
        out: An array of the result's shape and dtype, to be filled and returned.

    Returns:
        `(N, K, H', W')`, or `(N, H', W', K)` with `channels_last`.

    >>> conv2d([[1, 2, 3], [4, 5, 6]], [[1, 0], [0, 1]])
    array([[6, 8]])
    """
    options = read_options(2, stride, padding, dilation, groups, padding_mode, channels_last)
    return run(_calls.convolution, options, input, weight, bias, out)


def conv2d_input(
    input_size: Size,
    weight: ArrayLike,
    grad_output: ArrayLike,
    stride: PerAxis = 1,
    padding: Padding = 0,
    dilation: PerAxis = 1,
    groups: SupportsIndex = 1,
    *,
    padding_mode: str = "zeros",
    channels_last: bool | None = None,
    out: Array | None = None,
) -> Array:
    """The gradient of `conv2d` with respect to its input, whose full shape is `input_size`."""
    options = read_options(2, stride, padding, dilation, groups, padding_mode, channels_last)
    return run(_calls.input_gradient, options, input_size, weight, grad_output, out)


def conv2d_weight(
    input: ArrayLike,
    weight_size: Size,
    grad_output: ArrayLike,
    stride: PerAxis = 1,
    padding: Padding = 0,
    dilation: PerAxis = 1,
    groups: SupportsIndex = 1,
    *,
    padding_mode: str = "zeros",
    channels_last: bool | None = None,
    out: Array | None = None,
) -> Array:
    """The gradient of `conv2d` with respect to its weight, whose full shape is `weight_size`."""
    options = read_options(2, stride, padding, dilation, groups, padding_mode, channels_last)
    return run(_calls.weight_gradient, options, input, weight_size, grad_output, out)


def conv2d_backward(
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
    """The `(input, weight, bias)` gradients of `conv2d`. Those that `needs` turns off are None."""
    options = read_options(2, stride, padding, dilation, groups, padding_mode, channels_last)
    return run_all(_calls.backward(options, input, weight, grad_output, needs))


def conv_transpose2d(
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
    out: Array | None = None,
) -> Array:
    """The transpose of `conv2d`, which upsamples by `stride`.

    `weight` is `(C, K/groups, kH, kW)`, or `(kH, kW, K/groups, C)` with `channels_last`.
    `padding` crops the result ("same" leaves `size * stride`), and `output_padding` extends its end.
    """
    options = read_options(2, stride, padding, dilation, groups, "zeros", channels_last, output_padding)
    return run(_calls.transposed, options, input, weight, bias, out)


def conv_transpose2d_backward(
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
    """The `(input, weight, bias)` gradients of `conv_transpose2d`, as far as `needs` asks."""
    options = read_options(2, stride, padding, dilation, groups, "zeros", channels_last, output_padding)
    return run_all(_calls.transposed_backward(options, input, weight, grad_output, needs))


def conv3d(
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
    out: Array | None = None,
) -> Array:
    """Cross-correlate volumes with a layer of filters, or with one plain filter.

    `input` is `(N, C, D, H, W)`, and `weight` is `(K, C/groups, kD, kH, kW)` or a plain `(kD, kH, kW)`.
    The other arguments are those of `conv2d`.

    >>> import numpy as np
    >>> conv3d(np.ones((2, 3, 8, 8, 8)), np.ones((5, 3, 3, 3, 3)), stride=2, padding=1).shape
    (2, 5, 4, 4, 4)
    """
    options = read_options(3, stride, padding, dilation, groups, padding_mode, channels_last)
    return run(_calls.convolution, options, input, weight, bias, out)


def conv3d_input(
    input_size: Size,
    weight: ArrayLike,
    grad_output: ArrayLike,
    stride: PerAxis = 1,
    padding: Padding = 0,
    dilation: PerAxis = 1,
    groups: SupportsIndex = 1,
    *,
    padding_mode: str = "zeros",
    channels_last: bool | None = None,
    out: Array | None = None,
) -> Array:
    """The gradient of `conv3d` with respect to its input, whose full shape is `input_size`."""
    options = read_options(3, stride, padding, dilation, groups, padding_mode, channels_last)
    return run(_calls.input_gradient, options, input_size, weight, grad_output, out)


def conv3d_weight(
    input: ArrayLike,
    weight_size: Size,
    grad_output: ArrayLike,
    stride: PerAxis = 1,
    padding: Padding = 0,
    dilation: PerAxis = 1,
    groups: SupportsIndex = 1,
    *,
    padding_mode: str = "zeros",
    channels_last: bool | None = None,
    out: Array | None = None,
) -> Array:
    """The gradient of `conv3d` with respect to its weight, whose full shape is `weight_size`."""
    options = read_options(3, stride, padding, dilation, groups, padding_mode, channels_last)
    return run(_calls.weight_gradient, options, input, weight_size, grad_output, out)


def conv3d_backward(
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
    """The `(input, weight, bias)` gradients of `conv3d`. Those that `needs` turns off are None."""
    options = read_options(3, stride, padding, dilation, groups, padding_mode, channels_last)
    return run_all(_calls.backward(options, input, weight, grad_output, needs))


def conv_transpose3d(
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
    out: Array | None = None,
) -> Array:
    """The transpose of `conv3d`, which upsamples by `stride`.

    `weight` is `(C, K/groups, kD, kH, kW)`, or `(kD, kH, kW, K/groups, C)` with `channels_last`.
    `padding` crops the result ("same" leaves `size * stride`), and `output_padding` extends its end.
    """
    options = read_options(3, stride, padding, dilation, groups, "zeros", channels_last, output_padding)
    return run(_calls.transposed, options, input, weight, bias, out)


def conv_transpose3d_backward(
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
    """The `(input, weight, bias)` gradients of `conv_transpose3d`, as far as `needs` asks."""
    options = read_options(3, stride, padding, dilation, groups, "zeros", channels_last, output_padding)
    return run_all(_calls.transposed_backward(options, input, weight, grad_output, needs))
