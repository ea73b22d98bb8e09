"""Runs a checked pass on the kernels: as one of the two operations, with any conversions around it."""

from typing import TYPE_CHECKING

import numpy as np

from . import _borders, _complex, _operations
from ._axis import Axes, Axis
from ._calls import Gradients, Kind, Pass
from ._geometry import Layer
from ._results import allocate, can_fill, check_out
from ._views import bias_gradient_view, views

if TYPE_CHECKING:
    from ._program import Program


def _is_native(array: np.ndarray, dtype: np.dtype) -> bool:
    flags = array.flags
    return array.dtype == dtype and flags.c_contiguous and flags.aligned


def _native(array: np.ndarray, dtype: np.dtype) -> np.ndarray:
    """Contiguous copies also make the bits of a result independent of how its operands were strided."""
    if _is_native(array, dtype):
        return array
    converted = np.empty(array.shape, dtype)
    _convert(array, converted)
    return converted


def _convert(source: np.ndarray, target: np.ndarray) -> None:
    if target.dtype.kind == "i" or source.dtype.kind not in "fc":
        target[...] = source
    else:
        with np.errstate(over="ignore"):  # the kernels too overflow to infinity without a word
            target[...] = source


def _with_imaginary_bias(
    axes: Axes, image: np.ndarray, weights: np.ndarray, bias: np.ndarray, result: np.ndarray
) -> None:
    """Real operands have no imaginary zeros for an infinity to meet."""
    _operations.correlate(axes, image.real, weights.real, bias.real.copy(), result.real, may_pair=True)
    result.imag = _operations.along_filters(bias.imag, result)


def _correlate(work: Pass, axes: Axes, image: np.ndarray, weights: np.ndarray, result: np.ndarray) -> None:
    bias = work.bias
    if bias is not None:
        count = result.shape[1] * result.shape[2]
        bias = _native(bias if len(bias) == count else bias.repeat(count), result.dtype)
        if result.dtype.kind == "c" and "c" not in (work.first.dtype.kind, work.second.dtype.kind):
            _with_imaginary_bias(axes, image, weights, bias, result)
            return
    if result.dtype.kind == "c":
        _complex.correlate(axes, image, weights, bias, result, conjugate_weights=work.conjugate == 1)
    else:
        _operations.correlate(axes, image, weights, bias, result, work.numbers.may_pair)


def _operands(work: Pass, layer: Layer, result: np.ndarray) -> tuple[Axes, np.ndarray, np.ndarray, np.ndarray]:
    """A pass's arrays as the image, the weights and the result of one of the two operations."""
    view, first, second = views(layer), _native(work.first, result.dtype), _native(work.second, result.dtype)
    if work.kind is Kind.FORWARD:
        return view.axes, view.input.of(first), view.weights.of(second), view.output.of(result)
    if work.kind is Kind.INPUT:
        return view.adjoint_axes, view.output.of(first), view.adjoint_weights.of(second), view.input.of(result)
    return view.axes, view.input.of(first), view.weights.of(result), view.output.of(second)


def _forward(work: Pass, result: np.ndarray) -> None:
    _correlate(work, *_operands(work, work.layer, result))


def _input(work: Pass, result: np.ndarray) -> None:
    if work.layer.mode == "constant":
        _correlate(work, *_operands(work, work.layer, result))
        return
    layer = _borders.on_padded_input(work.layer)
    padded = allocate(layer.input_shape, result.dtype)
    _correlate(work, *_operands(work, layer, padded))
    result[...] = _borders.fold(work.layer, padded)


def _weight(work: Pass, result: np.ndarray) -> None:
    axes, image, weights, gradient = _operands(work, work.layer, result)
    if result.dtype.kind == "c":
        _complex.weight_gradient(axes, image, gradient, weights, conjugate_image=work.conjugate == 0)
    else:
        _operations.weight_gradient(axes, image, gradient, weights, work.numbers.may_pair)


def _bias(work: Pass, result: np.ndarray) -> None:
    """A bias is the weight of a channel of ones, so it gets the same threads and the same accuracy."""
    gradient = bias_gradient_view(work.layer, work.second.shape, result.size).of(_native(work.second, result.dtype))
    batch, _, channels, pixels = gradient.shape
    real = result.real.dtype
    ones = np.ndarray((batch, 1, 1, pixels), real, np.ones(1, real), strides=(0, 0, 0, 0))
    for part, total in (
        ((gradient.real, result.real), (gradient.imag, result.imag)) if result.dtype != real else ((gradient, result),)
    ):
        _operations.weight_gradient(
            (Axis(pixels, pixels),), ones, part, total.reshape(1, 1, channels, 1), may_pair=False
        )


_FILL = {Kind.FORWARD: _forward, Kind.INPUT: _input, Kind.WEIGHT: _weight, Kind.BIAS: _bias}


def run(work: Pass, out: np.ndarray | None = None) -> np.ndarray:
    computed, returned, _ = work.numbers
    if out is not None:
        check_out(out, work)
        if can_fill(out, work):
            _FILL[work.kind](work, np.asarray(out))
            return out
    result = allocate(work.shape, computed)
    _FILL[work.kind](work, result)
    if out is None and returned is computed:
        return result
    out = np.empty(work.shape, returned) if out is None else out
    _convert(result, out)
    return out


def sole_program(work: Pass, result: np.ndarray) -> tuple[Program, bool] | None:
    """The program that a pass comes down to, if one run of it, on the arrays as they are, does it all.

    With it comes whether it writes the whole result. The rest is zeros.
    """
    arrays = [work.first, work.second, *([] if work.bias is None else [work.bias])]
    if result.dtype.kind != "f" or not all(_is_native(array, work.numbers.computed) for array in arrays):
        return None
    if work.kind is Kind.INPUT and work.layer.mode != "constant":
        return None
    axes, image, weights, written = _operands(work, work.layer, result)
    if work.bias is not None and len(work.bias) != written.shape[1] * written.shape[2]:
        return None
    program, writes_all, _ = _operations.find_route(
        work.kind is Kind.WEIGHT, axes, image, weights, written, may_pair=True
    )
    if program is None or (work.kind is Kind.WEIGHT and program.boxes > program.choice.round_boxes):
        return None
    return (program, writes_all) if writes_all or work.bias is None else None


def run_all(passes: list[Pass | None]) -> Gradients:
    return Gradients(*(None if work is None else run(work) for work in passes))
