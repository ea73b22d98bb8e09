import numpy as np
import pytest

from examples import deblur
from examples import train_digits as digits


@pytest.mark.parametrize(
    ("hidden", "last", "cost"),
    [(digits.RELU, digits.LINEAR, digits.CROSS_ENTROPY), (digits.SIGMOID, digits.SIGMOID, digits.QUADRATIC)],
    ids=["relu and cross-entropy", "sigmoid and quadratic"],
)
def test_the_four_equations_against_finite_differences(hidden, last, cost, rng):
    network = digits.make_network(rng, hidden, last, np.float64)
    images, targets = rng.random((3, 1, 28, 28)), np.eye(10)[[1, 4, 7], :, None, None]
    for layer, gradients in zip(network, digits.backpropagate(network, images, targets, cost), strict=True):
        for parameter, gradient in zip((layer.weight, layer.bias), gradients, strict=True):
            direction, costs = rng.standard_normal(parameter.shape), []
            for shift in (1e-7, -2e-7):
                parameter += shift * direction
                costs.append(cost.value(digits.forward(network, images)[1][-1], targets))
            parameter += 1e-7 * direction
            assert np.vdot(gradient, direction) == pytest.approx((costs[0] - costs[1]) / 2e-7, rel=1e-4)


def test_the_digits_are_learnt():
    assert digits.main() >= 0.94


def test_deblurring_gains_six_decibels(tmp_path):
    before, after = deblur.main(tmp_path / "deblur.png")
    assert after > before + 6
    assert (tmp_path / "deblur.png").read_bytes().startswith(b"\x89PNG")
