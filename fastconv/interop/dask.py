"""Lazy convolution and its gradients, on Dask arrays chunked along batch and space.

Each chunk of outputs is one call on the window of input that it reads. Dask already runs a task per
core, so those calls keep to one thread each.
"""

import math
from collections.abc import Sequence
from typing import Any, SupportsIndex

import numpy as np

import fastconv

from .. import _calls
from .._calls import Gradients, Pass
from .._geometry import Layer
from .._options import Padding, PerAxis, read_options
from .._ranks import for_each_rank
from .._threads import on_this_thread_alone
from . import _extra

with _extra("dask"):
    import dask
    import dask.array as da

    from . import _halos


def _stand_ins(**operands: Any) -> list[Any]:
    """Arrays that the argument checks can read without computing anything."""
    for name, value in operands.items():
        if isinstance(value, da.Array) and np.ma.isMaskedArray(value._meta):
            raise TypeError(f"{name} is a masked array, whose mask would be ignored; pass da.ma.filled({name}, 0)")
        if isinstance(value, da.Array) and math.isnan(value.size):
            raise ValueError(
                f"{name} has shape {value.shape}, but its sizes must be known; call {name}.compute_chunk_sizes() first"
            )
    return [
        np.broadcast_to(np.zeros((), value.dtype), value.shape) if isinstance(value, da.Array) else value
        for value in operands.values()
    ]


def _working_dtype(work: Pass) -> np.dtype:
    """Chunks add up their shares before float16 rounds them. Integers are left to fastconv to keep exact."""
    return work.numbers.returned if work.numbers.returned.kind == "i" else work.numbers.computed


def _cast(value: Any, dtype: np.dtype) -> Any:
    """Integers keep their own dtype: a uint64 would wrap on its way to int64, before fastconv could refuse it."""
    array = value if isinstance(value, da.Array) else np.array(value)
    return array if dtype.kind == "i" else array.astype(dtype)


def _chunked(layer: Layer, value: Any, like: da.Array | None = None) -> da.Array:
    """With all channels in one chunk, no empty chunk along space, and the batch chunked as in `like`."""
    array, first = da.asarray(value), layer.first_spatial_axis
    chunks = [
        tuple(filter(None, sizes)) or (0,) if first <= axis < first + len(layer.axes) else (sum(sizes),)
        for axis, sizes in enumerate(array.chunks)
    ]
    chunks[: len(layer.leading)] = (array if like is None else like).chunks[: len(layer.leading)]
    return array.rechunk(tuple(chunks))


def _scaled(chunks: tuple[int, ...], factor: float, size: int) -> tuple[int, ...]:
    """Chunks of `size` cells in all, whose bounds are those of `chunks` times `factor`."""
    bounds = np.minimum(np.ceil(np.cumsum(chunks[:-1]) * factor).astype(int), size)
    return tuple(np.diff(np.unique([0, *bounds, size])).tolist()) or (0,)


class _Chunking:
    """The windows of each spatial axis, for outputs with these chunks."""

    def __init__(self, layer: Layer, output_chunks: Sequence[tuple[int, ...]]) -> None:
        self.layer = layer
        self.spans = {
            axis: _halos.windows(geometry, layer.mode, output_chunks[axis])
            for axis, geometry in enumerate(layer.axes, layer.first_spatial_axis)
        }

    def gather(self, image: da.Array) -> da.Array:
        for axis, spans in self.spans.items():
            image = _halos.gather(image, axis, spans, self.layer.mode)
        return image

    def call(self, suffix: str, block_id: tuple[int, ...], *operands: Any) -> np.ndarray:
        layer = self.layer
        stride, dilation = [axis.stride for axis in layer.axes], [axis.dilation for axis in layer.axes]
        padding = [spans[block_id[axis]].padding for axis, spans in self.spans.items()]
        with on_this_thread_alone():
            function = getattr(fastconv, f"conv{len(layer.axes)}d{suffix}")
            return function(*operands, stride, padding, dilation, layer.groups, channels_last=layer.channels_last)


def _convolve_block(
    image: np.ndarray, weight: np.ndarray, bias: Any, chunking: _Chunking, block_id: Any = None
) -> np.ndarray:
    return chunking.call("", block_id, image, weight, bias)


def _input_block(gradient: np.ndarray, weight: np.ndarray, chunking: _Chunking, block_info: Any = None) -> np.ndarray:
    return chunking.call(
        "_input", block_info[None]["chunk-location"], block_info[None]["chunk-shape"], weight, gradient
    )


def _weight_block(image: np.ndarray, gradient: np.ndarray, chunking: _Chunking, block_id: Any = None) -> np.ndarray:
    return chunking.call("_weight", block_id, image, chunking.layer.weight_shape, gradient)[(None,) * image.ndim]


def _whole(value: Any, dtype: np.dtype) -> Any:
    """A small operand, as one value in the graph that every task shares."""
    if value is None:
        return None
    return dask.delayed(_cast(value, dtype), pure=True)


def _map(function: Any, *arguments: Any, dtype: np.dtype, chunks: Any, **keywords: Any) -> da.Array:
    return da.map_blocks(
        function, *arguments, chunks=tuple(chunks), meta=np.empty((0,) * len(chunks), dtype), **keywords
    )


def _total(parts: da.Array, axes: tuple[int, ...], dtype: np.dtype) -> da.Array:
    """However many chunks there are, floats are added in double precision and integers never wrap."""
    wide = np.dtype(object) if dtype.kind == "i" else np.result_type(dtype, np.float64)
    return parts.astype(wide).sum(axes, wide, keepdims=True).astype(dtype).squeeze(axes)


def _forward(work: Pass, image: Any, weight: Any, bias: Any) -> da.Array:
    layer, dtype, image = work.layer, _working_dtype(work), _chunked(work.layer, image)
    chunks = [*image.chunks[: len(layer.leading)], *((size,) for size in work.shape[len(layer.leading) :])]
    for axis, geometry in enumerate(layer.axes, layer.first_spatial_axis):
        chunks[axis] = _scaled(image.chunks[axis], 1 / geometry.stride, geometry.outputs)
    chunking = _Chunking(layer, chunks)
    operands = _cast(chunking.gather(image), dtype), _whole(weight, dtype), _whole(bias, dtype)
    return _map(_convolve_block, *operands, chunking, dtype=dtype, chunks=chunks).astype(work.numbers.returned)


def _input(work: Pass, weight: Any, gradient: Any, like: Any = None) -> da.Array:
    layer, dtype = work.layer, _working_dtype(work)
    gradient = _cast(_chunked(layer, gradient), dtype)
    chunking = _Chunking(layer, gradient.chunks)
    chunks = [*gradient.chunks[: len(layer.leading)], *((size,) for size in work.shape[len(layer.leading) :])]
    for axis, spans in chunking.spans.items():
        chunks[axis] = tuple(span.stop - span.start for span in spans)
    result = _map(_input_block, gradient, _whole(weight, dtype), chunking, dtype=dtype, chunks=chunks)
    for geometry, (axis, spans) in zip(layer.axes, chunking.spans.items(), strict=True):
        own = (
            like.chunks[axis]
            if isinstance(like, da.Array)
            else _scaled(gradient.chunks[axis], geometry.stride, geometry.inputs)
        )
        result = _halos.scatter(result, axis, spans, layer.mode, own)
    return result.astype(work.numbers.returned)


def _weight(work: Pass, image: Any, gradient: Any) -> da.Array:
    layer, dtype = work.layer, _working_dtype(work)
    gradient = _cast(_chunked(layer, gradient), dtype)
    chunking, rank = _Chunking(layer, gradient.chunks), gradient.ndim
    image = _cast(chunking.gather(_chunked(layer, image, like=gradient)), dtype)
    chunks = [*((1,) * count for count in gradient.numblocks), *((size,) for size in work.shape)]
    parts = _map(
        _weight_block, image, gradient, chunking, dtype=dtype, chunks=chunks, new_axis=list(range(rank, len(chunks)))
    )
    return _total(parts, tuple(range(rank)), work.numbers.returned)


def _bias(work: Pass, gradient: Any) -> da.Array:
    layer, gradient = work.layer, da.asarray(gradient)
    channel_axis = None if layer.plain else gradient.ndim - 1 if layer.channels_last else len(layer.leading)
    return _total(gradient, tuple(axis for axis in range(gradient.ndim) if axis != channel_axis), work.numbers.returned)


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
) -> da.Array:
    """fastconv's function of this name, as a Dask array whose chunks follow those of `input`."""
    options = read_options(rank, stride, padding, dilation, groups, padding_mode, channels_last)
    work = _calls.convolution(options, *_stand_ins(input=input, weight=weight, bias=bias))
    return _forward(work, input, weight, bias)


def _conv_input(
    rank: int,
    input_size: Sequence[SupportsIndex],
    weight: Any,
    grad_output: Any,
    stride: PerAxis = 1,
    padding: Padding = 0,
    dilation: PerAxis = 1,
    groups: SupportsIndex = 1,
    *,
    padding_mode: str = "zeros",
    channels_last: bool | None = None,
) -> da.Array:
    """fastconv's function of this name, as a Dask array whose chunks follow those of `grad_output`."""
    options = read_options(rank, stride, padding, dilation, groups, padding_mode, channels_last)
    work = _calls.input_gradient(options, input_size, *_stand_ins(weight=weight, grad_output=grad_output))
    return _input(work, weight, grad_output)


def _conv_weight(
    rank: int,
    input: Any,
    weight_size: Sequence[SupportsIndex],
    grad_output: Any,
    stride: PerAxis = 1,
    padding: Padding = 0,
    dilation: PerAxis = 1,
    groups: SupportsIndex = 1,
    *,
    padding_mode: str = "zeros",
    channels_last: bool | None = None,
) -> da.Array:
    """fastconv's function of this name, as a lazy sum over the chunks of `grad_output`."""
    options = read_options(rank, stride, padding, dilation, groups, padding_mode, channels_last)
    image, gradient = _stand_ins(input=input, grad_output=grad_output)
    return _weight(_calls.weight_gradient(options, image, weight_size, gradient), input, grad_output)


def _conv_backward(
    rank: int,
    input: Any,
    weight: Any,
    grad_output: Any,
    stride: PerAxis = 1,
    padding: Padding = 0,
    dilation: PerAxis = 1,
    groups: SupportsIndex = 1,
    *,
    padding_mode: str = "zeros",
    channels_last: bool | None = None,
    needs: Sequence[bool] = (True, True, True),
) -> Gradients:
    """fastconv's function of this name, as Dask arrays. Compute them together, to read the data once."""
    options = read_options(rank, stride, padding, dilation, groups, padding_mode, channels_last)
    image, kernel, gradient = _stand_ins(input=input, weight=weight, grad_output=grad_output)
    for_input, for_weight, for_bias = _calls.backward(options, image, kernel, gradient, needs)
    return Gradients(
        for_input and _input(for_input, weight, grad_output, like=input),
        for_weight and _weight(for_weight, input, grad_output),
        for_bias and _bias(for_bias, grad_output),
    )


conv1d, conv2d, conv3d = for_each_rank(_conv, "conv{}d")
conv1d_input, conv2d_input, conv3d_input = for_each_rank(_conv_input, "conv{}d_input")
conv1d_weight, conv2d_weight, conv3d_weight = for_each_rank(_conv_weight, "conv{}d_weight")
conv1d_backward, conv2d_backward, conv3d_backward = for_each_rank(_conv_backward, "conv{}d_backward")
