"""The convolutions as primitives of the `autograd` package: forward and reverse mode, to any order.

`sum(conv(input, weight) * cotangent)` is linear in each of its three operands. A convolution and its
two gradients are that sum with one operand left out, so each one's derivatives are the other two.
"""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple, SupportsIndex

import numpy as np

import fastconv

from .._options import Padding, PerAxis
from .._ranks import for_each_rank
from . import _extra

with _extra("autograd"):
    import autograd.numpy as anp
    from autograd.extend import defjvp, defvjp, primitive
    from autograd.tracer import getval

__all__ = ["conv1d", "conv2d", "conv3d", "conv_transpose1d", "conv_transpose2d", "conv_transpose3d"]

INPUT, WEIGHT, COTANGENT = range(3)


class _Form(NamedTuple):
    name: str
    options: dict[str, Any]
    rank: int


@primitive
def _as_dtype(value: Any, dtype: np.dtype) -> Any:
    return (value if dtype.kind == "c" else np.real(value)).astype(dtype)


def _cast(value: Any, like: Any) -> Any:
    """A gradient has its operand's dtype, if that can hold one."""
    dtype = np.asarray(getval(like)).dtype
    return _as_dtype(value, dtype) if dtype.kind in "fc" and value.dtype != dtype else value


defvjp(_as_dtype, lambda answer, value, dtype: partial(_cast, like=value))
defjvp(_as_dtype, "same")


@primitive
def _contract(input: Any, weight: Any, cotangent: Any, bias: Any, form: _Form, missing: int) -> Any:
    """The operand at `missing` only lends its shape. autograd never conjugates, so fastconv's conjugate is undone."""
    if missing == COTANGENT:
        return getattr(fastconv, form.name)(input, weight, bias, **form.options)
    operands = [
        np.conj(operand) if index != missing and np.iscomplexobj(operand) else operand
        for index, operand in enumerate((input, weight))
    ]
    needs = (missing == INPUT, missing == WEIGHT, False)
    return getattr(fastconv, f"{form.name}_backward")(*operands, cotangent, **form.options, needs=needs)[missing]


def _replaced(operands: tuple[Any, ...], changes: dict[int, Any]) -> list[Any]:
    return [changes.get(index, operand) for index, operand in enumerate(operands)]


def _pull_back(index: int, answer: Any, *arguments: Any) -> Callable[[Any], Any]:
    operands, (_, form, missing) = arguments[:3], arguments[3:]
    own = getval(operands[index])
    return lambda cotangent: _cast(
        _contract(*_replaced(operands, {missing: cotangent, index: own}), None, form, index), own
    )


def _push_forward(index: int, tangent: Any, answer: Any, *arguments: Any) -> Any:
    operands, (_, form, missing) = arguments[:3], arguments[3:]
    return _cast(_contract(*_replaced(operands, {index: tangent}), None, form, missing), answer)


def _channel_axis(answer: Any, form: _Form) -> int:
    return answer.ndim - (1 if form.options["channels_last"] else form.rank + 1)


def _pull_back_bias(
    answer: Any, input: Any, weight: Any, _: None, bias: Any, form: _Form, missing: int
) -> Callable[[Any], Any]:
    summed = tuple(
        axis for axis in range(answer.ndim) if np.size(getval(bias)) == 1 or axis != _channel_axis(answer, form)
    )
    wide = np.result_type(answer.dtype, np.float64)  # NumPy adds one term at a time along an outer axis
    return lambda cotangent: _cast(anp.reshape(anp.sum(_as_dtype(cotangent, wide), summed), anp.shape(bias)), bias)


def _push_forward_bias(
    tangent: Any, answer: Any, input: Any, weight: Any, _: None, bias: Any, form: _Form, missing: int
) -> Any:
    shape = [-1 if axis == _channel_axis(answer, form) else 1 for axis in range(answer.ndim)]
    return _cast(anp.reshape(tangent, shape) + np.zeros(answer.shape, answer.dtype), answer)


defvjp(_contract, *(partial(_pull_back, index) for index in range(3)), _pull_back_bias)
defjvp(_contract, *(partial(_push_forward, index) for index in range(3)), _push_forward_bias)


def _conv(
    rank: int,
    input: Any,
    weight: Any,
    bias: Any = None,
    stride: PerAxis = 1,
    padding: Padding = 0,
    dilation: PerAxis = 1,
    groups: SupportsIndex = 1,
    *,
    padding_mode: str = "zeros",
    channels_last: bool | None = None,
) -> Any:
    """fastconv's function of this name, differentiable in `input`, `weight` and `bias`."""
    options = {
        "stride": stride,
        "padding": padding,
        "dilation": dilation,
        "groups": groups,
        "padding_mode": padding_mode,
        "channels_last": channels_last,
    }
    return _contract(input, weight, None, bias, _Form(f"conv{rank}d", options, rank), COTANGENT)


def _conv_transpose(
    rank: int,
    input: Any,
    weight: Any,
    bias: Any = None,
    stride: PerAxis = 1,
    padding: Padding = 0,
    output_padding: PerAxis = 0,
    groups: SupportsIndex = 1,
    dilation: PerAxis = 1,
    *,
    channels_last: bool | None = None,
) -> Any:
    """fastconv's function of this name, differentiable in `input`, `weight` and `bias`."""
    options = {
        "stride": stride,
        "padding": padding,
        "output_padding": output_padding,
        "groups": groups,
        "dilation": dilation,
        "channels_last": channels_last,
    }
    return _contract(input, weight, None, bias, _Form(f"conv_transpose{rank}d", options, rank), COTANGENT)


conv1d, conv2d, conv3d = for_each_rank(_conv, "conv{}d")
conv_transpose1d, conv_transpose2d, conv_transpose3d = for_each_rank(_conv_transpose, "conv_transpose{}d")
