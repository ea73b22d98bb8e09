"""Checks a public function's arguments, and says which passes they ask for. Nothing is computed here."""

from enum import Enum
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from ._axis import Shape
from ._borders import most_repeats
from ._dtypes import Numbers, Operand, choose_numbers, read_operand
from ._geometry import Layer, describe
from ._options import Options, read_needs, read_shape


class Gradients(NamedTuple):
    """What the `_backward` functions return. A gradient that `needs` turned off is None."""

    input: Any
    weight: Any
    bias: Any


class Kind(Enum):
    """A pass of a layer, and its two operands."""

    FORWARD = "input, weight"
    INPUT = "output gradient, weight"
    WEIGHT = "input, output gradient"
    BIAS = "one, a gradient with the shape of a result"


class Pass(NamedTuple):
    kind: Kind
    layer: Layer
    first: np.ndarray
    second: np.ndarray
    conjugate: int | None  # which operand, if any
    bias: np.ndarray | None  # one value, or one per channel of the result
    numbers: Numbers
    shape: Shape


def _read_bias(bias: ArrayLike | None, count: int) -> np.ndarray | None:
    if bias is None:
        return None
    if isinstance(bias, str):
        raise TypeError(f"bias is {bias!r}, but it must be numbers or None; did you mean padding={bias!r}?")
    array = read_operand("bias", bias).array
    if array.ndim and (array.size != count or sum(size != 1 for size in array.shape) > 1):
        raise ValueError(
            f"bias has shape {array.shape}, but it must be a scalar, "
            f"or one value per output channel ({count}) along one axis"
        )
    return array.reshape(-1)  # at most one axis is longer than 1, so this is a view


def _read_gradient(grad_output: ArrayLike, shape: Shape) -> Operand:
    gradient = read_operand("grad_output", grad_output)
    if gradient.array.shape != shape:
        raise ValueError(
            f"grad_output has shape {gradient.array.shape}, but it must have the shape of the convolution's result, "
            f"{shape}"
        )
    return gradient


def _forward(layer: Layer, image: Operand, weight: Operand, bias: np.ndarray | None, conjugate: int | None) -> Pass:
    numbers = choose_numbers(image, weight, bias, layer.channels * layer.taps, len(layer.axes))
    return Pass(Kind.FORWARD, layer, image.array, weight.array, conjugate, bias, numbers, layer.output_shape)


def _input(layer: Layer, gradient: Operand, weight: Operand, bias: np.ndarray | None, conjugate: int | None) -> Pass:
    numbers = choose_numbers(gradient, weight, bias, layer.filters * layer.taps * most_repeats(layer), len(layer.axes))
    return Pass(Kind.INPUT, layer, gradient.array, weight.array, conjugate, bias, numbers, layer.input_shape)


def _weight(layer: Layer, image: Operand, gradient: Operand, conjugate: int) -> Pass:
    terms = gradient.array.size // max(1, layer.groups * layer.filters)
    numbers = choose_numbers(image, gradient, None, terms, len(layer.axes))
    return Pass(Kind.WEIGHT, layer, image.array, gradient.array, conjugate, None, numbers, layer.weight_shape)


def _bias(layer: Layer, gradient: Operand, weight: Operand, count: int) -> Pass:
    one = Operand(np.ones((), weight.array.real.dtype if gradient.weak and weight.array.dtype.kind in "fc" else bool))
    numbers = choose_numbers(one, gradient, None, gradient.array.size // max(1, count), 0)
    return Pass(Kind.BIAS, layer, one.array, gradient.array, None, None, numbers, () if layer.plain else (count,))


def convolution(options: Options, input: ArrayLike, weight: ArrayLike, bias: ArrayLike | None) -> Pass:
    image, kernel = read_operand("input", input), read_operand("weight", weight)
    layer = describe(image.array.shape, kernel.array.shape, options)
    return _forward(layer, image, kernel, _read_bias(bias, layer.groups * layer.filters), None)


def input_gradient(options: Options, input_size: Any, weight: ArrayLike, grad_output: ArrayLike) -> Pass:
    kernel = read_operand("weight", weight)
    layer = describe(read_shape("input_size", input_size), kernel.array.shape, options, False, "input_size")
    return _input(layer, _read_gradient(grad_output, layer.output_shape), kernel, None, conjugate=1)


def weight_gradient(options: Options, input: ArrayLike, weight_size: Any, grad_output: ArrayLike) -> Pass:
    image = read_operand("input", input)
    layer = describe(image.array.shape, read_shape("weight_size", weight_size), options, False, "input", "weight_size")
    return _weight(layer, image, _read_gradient(grad_output, layer.output_shape), conjugate=0)


def backward(
    options: Options, input: ArrayLike, weight: ArrayLike, grad_output: ArrayLike, needs: Any
) -> list[Pass | None]:
    image, kernel, wanted = read_operand("input", input), read_operand("weight", weight), read_needs(needs)
    layer = describe(image.array.shape, kernel.array.shape, options)
    gradient = _read_gradient(grad_output, layer.output_shape)
    return [
        _input(layer, gradient, kernel, None, conjugate=1) if wanted[0] else None,
        _weight(layer, image, gradient, conjugate=0) if wanted[1] else None,
        _bias(layer, gradient, kernel, layer.groups * layer.filters) if wanted[2] else None,
    ]


def transposed(options: Options, input: ArrayLike, weight: ArrayLike, bias: ArrayLike | None) -> Pass:
    image, kernel = read_operand("input", input), read_operand("weight", weight)
    layer = describe(image.array.shape, kernel.array.shape, options, True)
    return _input(layer, image, kernel, _read_bias(bias, layer.groups * layer.channels), None)


def transposed_backward(
    options: Options, input: ArrayLike, weight: ArrayLike, grad_output: ArrayLike, needs: Any
) -> list[Pass | None]:
    image, kernel, wanted = read_operand("input", input), read_operand("weight", weight), read_needs(needs)
    layer = describe(image.array.shape, kernel.array.shape, options, True)
    gradient = _read_gradient(grad_output, layer.input_shape)
    return [
        _forward(layer, gradient, kernel, None, conjugate=1) if wanted[0] else None,
        _weight(layer, gradient, image, conjugate=1) if wanted[1] else None,
        _bias(layer, gradient, kernel, layer.groups * layer.channels) if wanted[2] else None,
    ]
