"""One frozen, validated description of a layer, from the shapes and options of a call."""

import dataclasses
import functools
import math

from ._axis import BORDERS, Axis, Shape
from ._options import Options, Pairs


@dataclasses.dataclass(frozen=True, eq=False)
class Layer:
    """A convolution. A transposed one is described by the convolution whose input gradient it is."""

    axes: tuple[Axis, ...]
    padding: Pairs
    mode: str  # as np.pad names it
    plain: bool  # a plain filter has one channel, one filter and one group
    channels_last: bool
    groups: int
    channels: int  # per group
    filters: int
    leading: Shape  # the axes before a sample's, if any
    input_shape: Shape
    weight_shape: Shape
    output_shape: Shape

    @property
    def first_spatial_axis(self) -> int:
        return len(self.leading) + (not self.plain and not self.channels_last)

    @property
    def taps(self) -> int:
        return math.prod(axis.taps for axis in self.axes)


@dataclasses.dataclass(frozen=True)
class _Call:
    """The shapes of a call, read by their ranks and not yet checked against each other."""

    input: Shape
    weight: Shape
    options: Options
    transposed: bool
    input_name: str
    weight_name: str

    @property
    def plain(self) -> bool:
        return len(self.weight) == self.options.rank

    @property
    def last(self) -> bool:
        return bool(self.options.channels_last)

    def split_input(self) -> tuple[Shape, int, Shape]:
        """(leading axes, channels, size)"""
        shape, rank = self.input, self.options.rank
        if self.last:
            return shape[: -rank - 1], shape[-1], shape[-rank - 1 : -1]
        return (
            (shape[:-rank], 1, shape[-rank:]) if self.plain else (shape[: -rank - 1], shape[-rank - 1], shape[-rank:])
        )

    def split_weight(self) -> tuple[int, int, Shape]:
        """(the channel axis that spans all groups, the one that spans one group, kernel)"""
        shape = self.weight
        if self.plain:
            return 1, 1, shape
        return (shape[-1], shape[-2], shape[:-2]) if self.last else (shape[0], shape[1], shape[2:])

    def expected_channels(self) -> int:
        whole, part, _ = self.split_weight()
        return whole if self.transposed else part * self.options.groups

    def weight_form(self) -> str:
        whole, part = ("C", "K/groups") if self.transposed else ("K", "C/groups")
        return f"(*kernel, {part}, {whole})" if self.last else f"({whole}, {part}, *kernel)"

    def layout_hint(self) -> str:
        """Names the other layout, if the channels would fit that way."""
        other = dataclasses.replace(self, options=self.options._replace(channels_last=not self.last))
        if self.plain or other.split_input()[1] not in (other.expected_channels(), self.expected_channels()):
            return ""
        where = "first" if self.last else "last"
        advice = f"pass channels_last={not self.last} and a weight of shape {other.weight_form()}"
        return f"; if the channels come {where}, {advice}"


def _check_ranks(call: _Call) -> None:
    rank, shape = call.options.rank, call.input
    given = f"{call.input_name} has shape {shape}"
    if len(call.weight) not in (rank, rank + 2):
        raise ValueError(
            f"{call.weight_name} has shape {call.weight}, but a {rank}-D convolution takes {rank + 2} axes, "
            f"{call.weight_form()}, or {rank} for a plain filter"
        )
    if not call.plain:
        if len(shape) not in (rank + 1, rank + 2):
            sample = "*size, C" if call.last else "C, *size"
            raise ValueError(
                f"{given}, but a {rank}-D layer takes {rank + 2} axes, (N, {sample}), "
                f"or {rank + 1} without the batch axis"
            )
        return
    if call.options.groups != 1:
        raise ValueError(
            f"groups is {call.options.groups}, but it must be 1 for a plain filter, "
            "which already treats each plane alone"
        )
    if len(shape) < rank:
        raise ValueError(f"{given}, but a {rank}-D filter needs at least {rank} axes")
    if len(shape) > rank and call.options.channels_last is None:
        raise ValueError(
            f"{given}, with more axes than the {rank}-D filter: pass channels_last=False if it is (..., *size), "
            "or channels_last=True if it is (..., *size, C)"
        )


def _check_channels(call: _Call) -> None:
    (whole, part, _), channels, groups = call.split_weight(), call.split_input()[1], call.options.groups
    hint = call.layout_hint()
    if call.last and not call.transposed and channels == part > 1 and (groups == channels or whole == 1):
        regrouped = (*call.weight[:-2], 1, part * whole)
        hint = f"; if it is a Keras depthwise weight, reshape it to {regrouped} and pass groups={channels}"
    weight = f"{call.weight_name} has shape {call.weight}, read as {call.weight_form()}"
    if channels != call.expected_channels():
        raise ValueError(
            f"{call.input_name} has shape {call.input}, with {channels} channels, but {weight}, "
            f"and with groups={groups} that takes {call.expected_channels()}{hint}"
        )
    if whole % groups:
        raise ValueError(f"groups is {groups}, but it must divide {whole}: {weight}{hint}")


def _named_padding(name: str, size: int, reach: int, stride: int) -> tuple[int, int]:
    """`reach` is from the first tap to the last."""
    total = max(0, (-(-size // stride) - 1) * stride + reach + 1 - size)
    return {
        "valid": (0, 0),
        "same": (total // 2, total - total // 2),
        "same_lower": (total - total // 2, total // 2),
        "full": (reach, reach),
        "causal": (reach, 0),
    }[name]


def _forward_axis(call: _Call, index: int, size: int, taps: int) -> tuple[Axis, int]:
    """An axis, and the padding after it."""
    options = call.options
    stride, dilation, padding = options.stride[index], options.dilation[index], options.padding
    reach = dilation * (taps - 1)
    before, after = _named_padding(padding, size, reach, stride) if isinstance(padding, str) else padding[index]
    if options.mode != "constant" and min(before, after) < 0:
        raise ValueError(
            f"padding is {list(padding)}, but only padding_mode='zeros' can crop; other modes take at least 0"
        )
    if options.mode != "constant" and size == 0:
        raise ValueError(
            f"{call.input_name} has shape {call.input}, but a padding_mode other than 'zeros' needs at least one cell "
            "to repeat"
        )
    if before + size + after <= reach:
        raise ValueError(
            f"the kernel does not fit along spatial axis {index}: {call.weight_name} has {taps} taps, "
            f"which span {reach + 1} cells at dilation {dilation}, "
            f"but {call.input_name} of shape {call.input} has {size} there, "
            f"and {before + size + after} with padding {(before, after)}{call.layout_hint()}"
        )
    outputs, border = (before + size + after - reach - 1) // stride + 1, options.mode if before or after else "constant"
    return Axis(size, outputs, taps, stride, dilation, before, border=BORDERS[border]), after


def _transposed_axis(call: _Call, index: int, size: int, taps: int) -> tuple[Axis, int]:
    options = call.options
    stride, dilation, padding, extra = (
        options.stride[index],
        options.dilation[index],
        options.padding,
        options.output_padding[index],
    )
    reach = dilation * (taps - 1)
    if isinstance(padding, str) and padding not in ("valid", "same"):
        raise ValueError(f"padding is {padding!r}, but a transposed convolution takes numbers, 'valid' or 'same'")
    if isinstance(padding, str) and extra:
        raise ValueError(f"output_padding is {options.output_padding}, but it must be 0 with padding={padding!r}")
    if extra >= max(stride, dilation):
        raise ValueError(
            f"output_padding is {options.output_padding}, but it must be below the stride {options.stride} or the "
            f"dilation {options.dilation}"
        )
    before, after = (
        _named_padding(padding, size * stride, reach, stride) if isinstance(padding, str) else padding[index]
    )
    outputs = size * stride if padding == "same" else (size - 1) * stride + reach + 1 + extra - before - after
    if outputs < 1:
        raise ValueError(
            f"padding {(before, after)} leaves no output along spatial axis {index}: "
            f"{call.input_name} of shape {call.input} gives only {outputs + before + after} cells there"
        )
    return Axis(outputs, size, taps, stride, dilation, before), after


@functools.lru_cache(maxsize=512)
def describe(
    input_shape: Shape,
    weight_shape: Shape,
    options: Options,
    transposed: bool = False,
    input_name: str = "input",
    weight_name: str = "weight",
) -> Layer:
    """Raises ValueError, in the caller's terms, for anything that does not fit."""
    if len(input_shape) == len(weight_shape) == options.rank:  # a lone plane has no channels to place
        options = options._replace(channels_last=False)
    call = _Call(input_shape, weight_shape, options, transposed, input_name, weight_name)
    _check_ranks(call)
    if not call.plain:
        _check_channels(call)
    (leading, planes, size), (whole, part, kernel) = call.split_input(), call.split_weight()
    if 0 in kernel:
        raise ValueError(f"{weight_name} has shape {weight_shape}, but a kernel needs at least one tap along each axis")
    make_axis = _transposed_axis if transposed else _forward_axis
    axes, afters = zip(
        *(make_axis(call, index, size[index], kernel[index]) for index in range(options.rank)), strict=True
    )

    made = tuple(axis.inputs if transposed else axis.outputs for axis in axes)
    made_channels = planes if call.plain else part * options.groups if transposed else whole
    if call.last:
        made_shape = (*leading, *made, made_channels)
    else:
        made_shape = (*leading, *made) if call.plain else (*leading, made_channels, *made)
    shapes = (made_shape, weight_shape, input_shape) if transposed else (input_shape, weight_shape, made_shape)
    padding = tuple((axis.before, after) for axis, after in zip(axes, afters, strict=True))
    mode = options.mode if any(map(any, padding)) else "constant"
    return Layer(
        axes, padding, mode, call.plain, call.last, options.groups, part, whole // options.groups, leading, *shapes
    )
