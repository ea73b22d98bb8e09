"""A 4x4 input, a 3x3 filter, stride 2 and padding 1, entry by entry."""

import numpy as np
import pytest

import fastconv
from fastconv import reference

pytestmark = [
    pytest.mark.parametrize("module", [fastconv, reference]),
    pytest.mark.parametrize("dtype", [np.float32, np.float64]),
]

# Distinct primes, so that no wrong product can pass for a right one. Indices count from 1.
PRIMES = [n for n in range(2, 114) if all(n % factor for factor in range(2, n))]
X, W = np.reshape(PRIMES[:16], (4, 4)), np.reshape(PRIMES[16:25], (3, 3))
x, w = ({10 * row + column + 11: array[row, column] for row, column in np.ndindex(array.shape)} for array in (X, W))
p, q, r, s = PRIMES[25:29]
DZ = np.array([[p, q], [r, s]])


def test_output(module, dtype):
    expected = [
        [
            x[11] * w[22] + x[12] * w[23] + x[21] * w[32] + x[22] * w[33],
            x[12] * w[21] + x[13] * w[22] + x[14] * w[23] + x[22] * w[31] + x[23] * w[32] + x[24] * w[33],
        ],
        [
            x[21] * w[12] + x[22] * w[13] + x[31] * w[22] + x[32] * w[23] + x[41] * w[32] + x[42] * w[33],
            (X[1:, 1:] * W).sum(),
        ],
    ]
    got = module.conv2d(X.astype(dtype), W.astype(dtype), stride=2, padding=1)
    np.testing.assert_array_equal(got, np.array(expected, dtype), strict=True)


def test_input_gradient(module, dtype):
    expected = [
        [p * w[22], p * w[23] + q * w[21], q * w[22], q * w[23]],
        [
            p * w[32] + r * w[12],
            p * w[33] + q * w[31] + r * w[13] + s * w[11],
            q * w[32] + s * w[12],
            q * w[33] + s * w[13],
        ],
        [r * w[22], r * w[23] + s * w[21], s * w[22], s * w[23]],
        [r * w[32], r * w[33] + s * w[31], s * w[32], s * w[33]],
    ]
    got = module.conv2d_input((4, 4), W.astype(dtype), DZ.astype(dtype), stride=2, padding=1)
    np.testing.assert_array_equal(got, np.array(expected, dtype), strict=True)


def test_weight_gradient(module, dtype):
    expected = [
        [s * x[22], r * x[21] + s * x[23], r * x[22] + s * x[24]],
        [
            q * x[12] + s * x[32],
            p * x[11] + q * x[13] + r * x[31] + s * x[33],
            p * x[12] + q * x[14] + r * x[32] + s * x[34],
        ],
        [
            q * x[22] + s * x[42],
            p * x[21] + q * x[23] + r * x[41] + s * x[43],
            p * x[22] + q * x[24] + r * x[42] + s * x[44],
        ],
    ]
    got = module.conv2d_weight(X.astype(dtype), (3, 3), DZ.astype(dtype), stride=2, padding=1)
    np.testing.assert_array_equal(got, np.array(expected, dtype), strict=True)
