"""Who is timed on a layer, and how each is called at its best."""

import importlib.util
from collections.abc import Callable
from functools import partial
from types import ModuleType
from typing import Any, NamedTuple

import numpy as np
import threadpoolctl

import fastconv
from fastconv import reference

from . import baselines
from .layers import Layer, channels_last, filters_last


class Work(NamedTuple):
    """One pass of one layer. The arrays are channels first, whichever layout is timed."""

    layer: Layer
    name: str  # of the pass
    x: np.ndarray
    w: np.ndarray
    g: np.ndarray
    last: bool
    threads: int


class Entry(NamedTuple):
    call: Callable[[], Any]  # what is timed
    read: Callable[[Any], np.ndarray] = np.asarray  # its result, channels first


class Contender(NamedTuple):
    name: str
    role: str  # "ours", "peer", or "baseline" for those too slow to take turns
    prepare: Callable[[Work], Entry]
    needs: str = "numpy"
    takes: Callable[[Layer, str, str, bool], bool] = lambda layer, name, dtype, last: True
    shrink: Callable[[Layer], Layer] = lambda layer: layer

    @property
    def installed(self) -> bool:
        return importlib.util.find_spec(self.needs) is not None


def public_call(module: ModuleType, work: Work) -> Entry:
    x, w, g = (channels_last(work.x), filters_last(work.w), channels_last(work.g)) if work.last else work[2:5]
    suffix, operands = {
        "forward": ("", (x, w)),
        "input": ("_input", (x.shape, w, g)),
        "weight": ("_weight", (x, w.shape, g)),
    }[work.name]
    function = getattr(module, f"conv{work.layer.rank}d{suffix}")
    call = partial(function, *operands, **work.layer.geometry, channels_last=work.last)
    if not work.last:
        return Entry(call)
    return Entry(
        call, lambda got: np.moveaxis(got, (-1, -2), (0, 1)) if work.name == "weight" else np.moveaxis(got, -1, 1)
    )


def _ours(work: Work) -> Entry:
    fastconv.set_num_threads(work.threads)
    return public_call(fastconv, work)


def _pytorch(work: Work, last: bool) -> Entry:
    import torch

    torch.set_num_threads(work.threads)
    layer = work.layer
    # PyTorch pads both sides alike. It gets the rest of an uneven padding for nothing.
    padding = [min(pair) for pair in layer.padding]
    extra = [
        (0, 0),
        (0, 0),
        *((before - both, after - both) for (before, after), both in zip(layer.padding, padding, strict=True)),
    ]
    x, w, g = (torch.from_numpy(array) for array in (np.pad(work.x, extra), work.w, work.g))
    stride, dilation = list(layer.stride), list(layer.dilation)
    if last and layer.rank == 1:  # it has no such format in one dimension
        (x, w, g), stride, padding, dilation = (
            (t.unsqueeze(2) for t in (x, w, g)),
            [1, *stride],
            [0, *padding],
            [1, *dilation],
        )
    if last:
        x, w, g = (
            t.contiguous(memory_format=torch.channels_last if t.ndim == 4 else torch.channels_last_3d)
            for t in (x, w, g)
        )

    def read(got: Any) -> np.ndarray:
        array = (got if work.name == "forward" else got[work.name == "weight"]).numpy()
        array = array[:, :, 0] if array.ndim > layer.rank + 2 else array
        return reference.pad(array, -np.array(extra)) if work.name == "input" else array

    if work.name == "forward":
        return Entry(
            partial(getattr(torch, f"conv{len(stride)}d"), x, w, None, stride, padding, dilation, layer.groups), read
        )
    mask = [work.name == "input", work.name == "weight", False]
    arguments = (g, x, w, None, stride, padding, dilation, False, [0] * len(stride), layer.groups, mask)
    return Entry(partial(torch.ops.aten.convolution_backward.default, *arguments), read)


def _onnx_runtime(work: Work) -> Entry:
    """The weight is a constant of the graph, so it is packed once, before the clock starts."""
    import onnxruntime
    from onnx import TensorProto, helper, numpy_helper

    onnxruntime.disable_telemetry_events()
    layer, x = work.layer, channels_last(work.x) if work.last else work.x
    order = [0, layer.rank + 1, *range(1, layer.rank + 1)]
    geometry = {
        "strides": layer.stride,
        "dilations": layer.dilation,
        "group": layer.groups,
        "pads": np.ravel(layer.padding, "F").tolist(),
    }
    nodes = [helper.make_node("Conv", ["x", "w"], ["y"], **geometry)]
    if work.last:
        nodes = [
            helper.make_node("Transpose", ["x"], ["planes"], perm=order),
            helper.make_node("Conv", ["planes", "w"], ["sums"], **geometry),
            helper.make_node("Transpose", ["sums"], ["y"], perm=np.argsort(order).tolist()),
        ]
    ends = [
        [helper.make_tensor_value_info(name, TensorProto.FLOAT, shape)] for name, shape in (("x", x.shape), ("y", None))
    ]
    graph = helper.make_graph(nodes, "layer", *ends, [numpy_helper.from_array(work.w, "w")])
    model = helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 17)])
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = work.threads
    session = onnxruntime.InferenceSession(model.SerializeToString(), options, ["CPUExecutionProvider"])
    return Entry(partial(session.run, None, {"x": x}), lambda got: np.moveaxis(got[0], -1, 1) if work.last else got[0])


def _filters_a_plane(layer: Layer, name: str, dtype: str, last: bool) -> bool:
    """Whether this pass is a same-size filter on a single plane."""
    centred = all(
        2 * before + 1 == 2 * after + 1 == taps
        for (before, after), taps in zip(layer.padding, layer.w[2:], strict=True)
    )
    return name != "weight" and centred and (*layer.x[:2], layer.w[0], *layer.stride, *layer.dilation) == (1,) * 7


def _plane_and_kernel(work: Work) -> tuple[np.ndarray, np.ndarray]:
    return (work.x[0, 0], work.w[0, 0]) if work.name == "forward" else (work.g[0, 0], np.flip(work.w[0, 0]).copy())


def _opencv(work: Work) -> Entry:
    import cv2

    cv2.setNumThreads(work.threads)
    plane, kernel = _plane_and_kernel(work)
    return Entry(partial(cv2.filter2D, plane, -1, kernel, borderType=cv2.BORDER_CONSTANT), lambda got: got[None, None])


def _scipy(work: Work) -> Entry:
    from scipy import ndimage

    return Entry(partial(ndimage.correlate, *_plane_and_kernel(work), mode="constant"), lambda got: got[None, None])


def _baseline(function: Callable[..., np.ndarray]) -> Callable[[Work], Entry]:
    def prepare(work: Work) -> Entry:
        threadpoolctl.threadpool_limits(work.threads, "blas")
        return Entry(partial(function, work.layer, work.name, work.x, work.w, work.g))

    return prepare


def _one_sample(layer: Layer) -> Layer:
    return layer.with_batch(1)


def _tiny(layer: Layer) -> Layer:
    size = [dilation * (taps - 1) + 4 for dilation, taps in zip(layer.dilation, layer.w[2:], strict=True)]
    channels, filters = min(layer.w[1], 3), min(layer.w[0] // layer.groups, 3)
    return layer._replace(x=(1, channels, *size), w=(filters, channels, *layer.w[2:]), groups=1)


CONTENDERS = [
    Contender("fastconv", "ours", _ours),
    Contender("PyTorch", "peer", partial(_pytorch, last=False), "torch"),
    Contender(
        "PyTorch, channels last", "peer", partial(_pytorch, last=True), "torch", lambda layer, name, dtype, last: last
    ),
    Contender(
        "ONNX Runtime",
        "peer",
        _onnx_runtime,
        "onnxruntime",
        lambda layer, name, dtype, last: (name, dtype) == ("forward", "float32"),
    ),
    Contender("OpenCV", "peer", _opencv, "cv2", _filters_a_plane),
    Contender("SciPy", "peer", _scipy, "scipy", _filters_a_plane),
    Contender("im2col and matmul", "baseline", _baseline(baselines.im2col)),
    Contender("reference (one sample)", "baseline", partial(public_call, reference), shrink=_one_sample),
    Contender("@njit loops (one sample)", "baseline", _baseline(baselines.compiled_loops), shrink=_one_sample),
    Contender("Python loops (tiny layer)", "baseline", _baseline(baselines.python_loops), shrink=_tiny),
]
