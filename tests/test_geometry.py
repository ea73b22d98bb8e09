"""Shapes, layouts, paddings and border modes, with values worked out by hand or by np.pad."""

import inspect

import numpy as np
import pytest

import fastconv
from fastconv import reference

from .cases import assert_matches_reference, layer, small_integers

both = pytest.mark.parametrize("module", [fastconv, reference])
FUNCTIONS = [name for name in fastconv.__all__ if name.startswith("conv")]


def test_there_are_eighteen_functions():
    assert len(FUNCTIONS) == 18


@pytest.mark.parametrize("name", FUNCTIONS)
def test_signatures(name):
    geometry = "stride=1 padding=0 dilation=1 groups=1 *padding_mode=zeros *channels_last=None"
    if "transpose" in name:
        geometry = "stride=1 padding=0 output_padding=0 groups=1 dilation=1 *channels_last=None"
    expected = {
        "": f"input weight bias=None {geometry} *out=None",
        "_input": f"input_size weight grad_output {geometry} *out=None",
        "_weight": f"input weight_size grad_output {geometry} *out=None",
        "_backward": f"input weight grad_output {geometry} *needs=(True, True, True)",
    }[name.partition("d")[2]]
    for module, text in [(fastconv, expected), (reference, expected.removesuffix(" *out=None"))]:
        function = getattr(module, name)
        parameters = inspect.signature(function).parameters.values()
        assert (
            " ".join(
                "*" * (p.kind is p.KEYWORD_ONLY) + p.name + f"={p.default}" * (p.default is not p.empty)
                for p in parameters
            )
            == text
        )
        assert function.__name__ == name
        assert function.__doc__


@both
@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({}, [21, 32, 43, 54]),
        ({"padding": "valid"}, [21, 32, 43, 54]),
        ({"padding": 1}, [10, 21, 32, 43, 54, 5]),
        ({"padding": "full"}, [10, 21, 32, 43, 54, 5]),
        ({"padding": "SAME"}, [21, 32, 43, 54, 5]),
        ({"padding": "same_lower"}, [10, 21, 32, 43, 54]),
        ({"padding": "same", "stride": 2}, [21, 43, 5]),
        ({"padding": "same_lower", "stride": 2}, [10, 32, 54]),
        ({"padding": "same", "stride": 5}, [21]),
        ({"padding": "Causal", "dilation": 2}, [10, 20, 31, 42, 53]),
        ({"padding": [(2, -1)]}, [0, 10, 21, 32, 43]),
        ({"padding": [(-2, 0)]}, [43, 54]),
        ({"stride": np.int8(3), "dilation": [np.int64(1)], "padding": np.array([[0, 0]])}, [21, 54]),
    ],
    ids=str,
)
def test_padding_forms(module, options, expected):
    assert module.conv1d([1, 2, 3, 4, 5], [1, 10], **options).tolist() == expected


@pytest.mark.parametrize(
    ("padding", "shape"),
    [
        (1, (6, 7)),
        ([1], (6, 7)),
        ((2, 0), (8, 5)),
        ([(2, 0)], (6, 7)),
        ([(0, 1), (2, 3)], (5, 10)),
        ([1, (0, 3)], (6, 8)),
    ],
)
def test_a_flat_sequence_is_per_axis(padding, shape):
    assert fastconv.conv2d(np.ones((6, 7)), np.ones((3, 3)), padding=padding).shape == shape


@both
@pytest.mark.parametrize("size", [1, 2, 5])
@pytest.mark.parametrize(
    ("ours", "numpys"),
    [
        ("zeros", "constant"),
        ("reflect", "reflect"),
        ("replicate", "edge"),
        ("circular", "wrap"),
        ("symmetric", "symmetric"),
    ],
)
def test_border_modes_are_numpys(module, ours, numpys, size, rng):
    x, pads = rng.integers(1, 99, (size, 3)), [(11, 2), (0, 7)]
    for name in (ours, numpys, ours.upper()):
        np.testing.assert_array_equal(module.conv2d(x, [[1]], padding=pads, padding_mode=name), np.pad(x, pads, numpys))


@both
def test_a_plain_filter_treats_each_plane_alone(module, rng):
    planes, w = rng.integers(0, 9, (2, 3, 6, 7)), rng.integers(0, 9, (3, 2))
    expected = np.array([[module.conv2d(plane, w, 5) for plane in stack] for stack in planes])
    np.testing.assert_array_equal(module.conv2d(planes, w, 5, channels_last=False), expected)
    np.testing.assert_array_equal(
        module.conv2d(np.moveaxis(planes, 1, -1), w, 5, channels_last=True), np.moveaxis(expected, 1, -1)
    )
    assert module.conv2d(planes[0, 0], w, channels_last=True).shape == (4, 6)
    assert module.conv2d_backward(planes, w, expected, channels_last=False).bias.shape == ()


@both
@pytest.mark.parametrize("transposed", [False, True])
def test_layouts_and_unbatched_input_agree(module, transposed, rng):
    case = layer((2, 4, 5, 6), (4, 3, 3, 2) if transposed else (6, 2, 3, 2), transposed, groups=2, stride=2)
    x, w, g = case.operands(small_integers(rng))
    y, dx, dw, dbias = case.passes(x, w, g, np.arange(6), module)
    last = case.channels_last().passes(
        np.moveaxis(x, 1, -1), w.transpose(2, 3, 1, 0), np.moveaxis(g, 1, -1), np.arange(6), module
    )
    for got, expected in zip(
        last, (np.moveaxis(y, 1, -1), np.moveaxis(dx, 1, -1), dw.transpose(2, 3, 1, 0), dbias), strict=True
    ):
        np.testing.assert_array_equal(got, expected)
    np.testing.assert_array_equal(case.forward(x[1], w, np.arange(6), module), y[1])


@both
@pytest.mark.parametrize("shape", [(), (3,), (3, 1, 1), (1, 3, 1, 1), (1, 1, 3)])
def test_bias_shapes(module, shape):
    bias = np.arange(1.0, 4).reshape(shape) if shape else 7.0
    got = module.conv2d(np.zeros((2, 1, 3, 3)), np.ones((3, 1, 1, 1)), bias)
    np.testing.assert_array_equal(got, np.broadcast_to(np.reshape(bias, (-1, 1, 1)), got.shape))


@both
@pytest.mark.parametrize("taps", [1, 2, 3, 4, 5])
@pytest.mark.parametrize("stride", [1, 2, 3])
def test_transposed_same_is_the_adjoint_of_same(module, taps, stride, rng):
    x, w = rng.integers(0, 9, (1, 2, 5)), rng.integers(0, 9, (2, 3, taps))
    expected = module.conv1d_input((1, 3, 5 * stride), w, x, stride, "same")
    np.testing.assert_array_equal(module.conv_transpose1d(x, w, stride=stride, padding="same"), expected)
    assert module.conv_transpose1d(x, w, stride=stride, padding="valid").shape[-1] == 4 * stride + taps


@pytest.mark.parametrize("dtype", [np.float32, np.complex64, np.int16])
@pytest.mark.parametrize("last", [False, True])
@pytest.mark.parametrize(
    "case",
    [
        layer((0, 2, 5, 5), (3, 2, 3, 3)),
        layer((0, 2, 5, 5), (3, 2, 3, 3), padding=1, padding_mode="reflect"),
        layer((2, 0, 5, 5), (3, 0, 3, 3)),
        layer((2, 2, 5, 5), (0, 2, 3, 3)),
        layer((2, 2, 0, 5), (3, 2, 3, 3), padding=2),
        layer((0, 2, 5, 5), (2, 3, 3, 3), True, stride=2),
        layer((2, 0, 5, 5), (0, 3, 3, 3), True, stride=2),
        layer((2, 2, 2, 2), (3, 2, 1, 1), stride=9, padding=3),
    ],
    ids=repr,
)
def test_sums_with_no_terms_give_the_bias(case, last, dtype, rng):
    case = case.channels_last() if last else case
    x, w, g = case.operands(small_integers(rng, dtype))
    assert_matches_reference(case, x, w, g, 5)
    assert (case.forward(x, w, 5) == 5).all()
    assert not case.backward(x, w, g).weight.any()
