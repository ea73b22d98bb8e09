import autograd
import autograd.numpy as anp
import numpy as np
import pytest
from autograd.test_util import check_grads

from fastconv.interop import autograd as primitives

from .cases import Case, layer

CASES = {
    "1-D": layer((2, 2, 7), (4, 1, 3), stride=2, padding="causal", groups=2),
    "2-D": layer((1, 2, 4, 5), (3, 2, 2, 3), padding=2, padding_mode="reflect").channels_last(),
    "3-D unbatched": layer((1, 3, 3, 3), (2, 1, 2, 2, 2), dilation=2),
    "plain": Case((2, 4, 4), (3, 3), {"channels_last": False}),
    "transposed 1-D": layer((2, 2, 4), (2, 3, 3), True, stride=2, output_padding=1),
    "transposed 2-D": layer((1, 2, 3, 3), (2, 1, 2, 2), True, stride=2, padding="same").channels_last(),
    "transposed 3-D": layer((1, 1, 2, 2, 2), (1, 2, 2, 2, 2), True),
}


@pytest.mark.parametrize("kinds", ["rrr", "ccc", "rcr", "crr", "rrc"])
@pytest.mark.parametrize("case", CASES.values(), ids=CASES)
def test_to_second_order_in_both_modes(case, kinds, rng):
    np.random.seed(0)  # check_grads draws its directions from here
    channels = (
        ()
        if len(case.w) == case.rank
        else case.output_shape()[-1 if case.options.get("channels_last") else -case.rank - 1]
    )
    shapes = case.x, case.w, channels
    operands = tuple(
        rng.standard_normal(shape) + (1j * rng.standard_normal(shape) if kind == "c" else 0)
        for shape, kind in zip(shapes, kinds, strict=True)
    )
    check_grads(lambda operands: case.forward(*operands, module=primitives) ** 2, modes=["fwd", "rev"], order=2)(
        operands
    )


@pytest.mark.parametrize(("dtype", "size"), [(np.float32, 10**6), (np.float16, 5000)])
def test_a_long_bias_gradient_is_accurate(dtype, size):
    x, w = np.ones((1, size, 1), dtype), np.ones((1, 1, 2), dtype)
    pull_back, y = autograd.make_vjp(lambda bias: primitives.conv1d(x, w, bias, channels_last=True))(np.zeros(2, dtype))
    np.testing.assert_allclose(pull_back(np.full_like(y, 0.1)), size / 10, rtol=2 * np.finfo(dtype).eps)


def test_third_order_and_float32():
    x, w = np.float32([1, 2, 3]), np.float32([2, 1])

    def loss(scale):
        return anp.sum(primitives.conv1d(x * scale, w * scale) ** 2)  # 65 * scale**4

    assert autograd.grad(autograd.grad(autograd.grad(loss)))(1.0) == 65 * 24
    assert autograd.grad(lambda x: anp.sum(primitives.conv1d(x, w.astype(float))))(x).dtype == np.float32
