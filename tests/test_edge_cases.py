"""Small inputs of kinds that convolution libraries have got wrong, with the right answers."""

import numpy as np
import pytest

import fastconv
from fastconv import reference

from .cases import assert_matches_reference, layer, normal, small_integers


def test_columns_of_matrices_and_broadcast_weights(rng):
    x, w = normal(rng)((20, 3))[:, 1], normal(rng)((4, 3))[:, 2]
    np.testing.assert_array_equal(fastconv.conv1d(x, w), fastconv.conv1d(x.copy(), w.copy()))
    x, w = normal(rng)((2, 5, 20)), np.broadcast_to(w, (3, 5, 4))
    np.testing.assert_array_equal(fastconv.conv1d(x, w), fastconv.conv1d(x, w.copy()))


def test_cells_that_are_never_read_get_a_zero_gradient():
    dx = fastconv.conv2d_input((32, 32), np.ones((5, 5)), np.ones((14, 14)), stride=2, out=np.full((32, 32), np.nan))
    assert dx[:-1, :-1].all()
    assert not dx[-1].any()
    assert not dx[:, -1].any()


def test_strided_depthwise_weight_gradient():
    dw = fastconv.conv2d_weight(np.ones((1, 24, 6, 6)), (24, 1, 3, 3), np.ones((1, 24, 3, 3)), 2, 1, groups=24)
    assert (dw == [[4, 6, 6], [6, 9, 9], [6, 9, 9]]).all()


def test_padding_wider_than_the_kernel(rng):
    case, bias = layer((5, 2, 11, 14), (3, 2, 3, 3), padding=4), np.float32([1, 2, 3])
    x, w, g = case.operands(small_integers(rng))
    assert_matches_reference(case, x, w, g, bias)
    assert (case.forward(x, w, bias)[:, :, :2] == bias[:, None, None]).all()


def test_same_padding_is_never_negative():
    assert fastconv.conv1d([1, 1.1, 1.2], [1], stride=3, padding="same").tolist() == [1]


def test_circular_padding_wraps_as_often_as_needed():
    x, w = np.array([[1, 2], [3, 4]]), np.arange(8).reshape(2, 4)
    expected = fastconv.conv2d(np.pad(x, [(0, 1), (1, 2)], "wrap"), w)
    np.testing.assert_array_equal(fastconv.conv2d(x, w, padding="same", padding_mode="circular"), expected)


def test_transposed_with_output_padding_beyond_the_stride(rng):
    case = layer(
        (2, 2, 4, 4), (2, 2, 4, 5), True, groups=2, stride=(3, 2), padding=(1, 2), dilation=4, output_padding=(2, 3)
    )
    x, w, g = case.operands(small_integers(rng))
    assert case.forward(x, w).shape == (2, 4, 22, 22)
    assert_matches_reference(case, x, w, g)


@pytest.mark.parametrize("batch", [4, 16, 32])
def test_nan_does_not_travel_back_in_time(batch):
    x = np.ones((batch, 1, 12), np.float32)
    x[..., -4:] = np.nan
    assert (np.isnan(fastconv.conv1d(x, np.ones((1, 1, 3), np.float32), padding="causal")) == np.isnan(x)).all()


def test_uint8_images_do_not_wrap():
    image = np.full((5, 5), 255, np.uint8)
    np.testing.assert_array_equal(
        fastconv.conv2d(image, np.ones((3, 3), np.float32)), np.full((3, 3), 2295, np.float32), strict=True
    )
    np.testing.assert_array_equal(
        fastconv.conv2d(image, np.full((3, 3), 255, np.uint8)), np.full((3, 3), 585225, np.int64), strict=True
    )


def test_an_empty_batch_has_zero_gradients():
    dx, dw, dbias = fastconv.conv2d_backward(np.ones((0, 2, 5, 5)), np.ones((3, 2, 3, 3)), np.ones((0, 3, 3, 3)))
    assert (dx.shape, dw.tolist(), dbias.tolist()) == ((0, 2, 5, 5), np.zeros((3, 2, 3, 3)).tolist(), [0, 0, 0])


def test_a_huge_dilation_leaves_the_centre_tap(rng):
    x, w = normal(rng)((8, 8)), normal(rng)((3, 3))
    np.testing.assert_array_equal(fastconv.conv2d(x, w, dilation=100_000, padding="same"), x * w[1, 1])
    dw = fastconv.conv2d_weight(np.ones((8, 8)), (3, 3), np.ones((8, 8)), dilation=100_000, padding="same")
    assert dw.tolist() == [[0, 0, 0], [0, 64, 0], [0, 0, 0]]


def test_gradients_keep_counting_past_two_to_the_24():
    ones = np.ones((1, 1, 2**24 + 2**22), np.float32)
    gradients = fastconv.conv1d_backward(ones, ones[..., :1], ones, needs=(False, True, True))
    assert gradients.weight.item() == gradients.bias.item() == ones.size


def test_a_complex_bias_on_zeros():
    assert (fastconv.conv2d(np.zeros((4, 4)), np.ones((3, 3)), 1 + 2j) == 1 + 2j).all()


@pytest.mark.parametrize("module", [fastconv, reference])
def test_transposed_gradients_with_dilation_and_output_padding(module):
    x, w, options = np.ones((1, 4, 1, 1)), np.ones((4, 1, 3, 3)), {"dilation": 2, "output_padding": 1}
    assert module.conv_transpose2d(x, w, **options).shape == (1, 1, 6, 6)
    dx, dw, _ = module.conv_transpose2d_backward(x, w, np.ones((1, 1, 6, 6)), **options)
    assert (dx == 9).all()
    assert (dw == 1).all()
