import inspect
import itertools
import subprocess
import sys

import numpy as np
import pytest
from scipy import signal

import fastconv
from fastconv.interop import scipy as ours

from .cases import MODES, small_integers

both = pytest.mark.parametrize("name", ["convolve2d", "correlate2d"])
SHAPES = [((7, 9), (3, 3)), ((7, 9), (4, 2)), ((3, 2), (8, 7)), ((2, 3), (2, 9)), ((1, 1), (4, 5)), ((4, 4), (4, 4))]


@both
def test_signatures(name):
    def described(function):
        return [(parameter.name, parameter.default) for parameter in inspect.signature(function).parameters.values()]

    assert described(getattr(ours, name)) == described(getattr(signal, name))


@both
@pytest.mark.parametrize("dtype", [np.float32, np.complex128, np.int16])
@pytest.mark.parametrize("mode", ["full", "same", "valid"])
def test_values(name, mode, dtype, rng):
    for shapes, (boundary, fill) in itertools.product(SHAPES, [("fill", 0), ("fill", 2.5), ("wrap", 0), ("symm", 7)]):
        arguments = *map(small_integers(rng, dtype), shapes), mode, boundary, fill
        np.testing.assert_array_equal(getattr(ours, name)(*arguments), getattr(signal, name)(*arguments), strict=True)


@both
def test_dtypes(name):
    kinds = ["bool", "uint8", "int8", "int32", "uint64", "int64", "float32", "float64", "complex64"]
    for first, second in itertools.product(kinds, repeat=2):
        arguments = np.ones((3, 3), first), np.ones((2, 2), second)
        if first != "bool" or second != "bool":  # SciPy refuses that pair
            np.testing.assert_array_equal(
                getattr(ours, name)(*arguments), getattr(signal, name)(*arguments), strict=True
            )
    assert getattr(ours, name)(np.uint64([[2**60]]), np.int64([[1]])) == 2.0**60
    arguments = np.ones((3, 3), np.float32), [[1, 2]]
    assert getattr(ours, name)(*arguments).dtype == getattr(signal, name)(*arguments).dtype


@both
@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ((np.full((3, 3), 200, np.uint8), np.ones((2, 2), np.uint8)), OverflowError, "uint8"),
        ((np.ones((3, 3), np.uint8), np.ones((2, 2), np.uint8), "same", "fill", -1), ValueError, "fillvalue is -1"),
        ((np.ones(3), np.ones((2, 2))), ValueError, "2-D"),
        ((np.ones((3, 1)), np.ones((2, 2)), "valid"), ValueError, "at least as large"),
        ((np.ones((3, 3)), np.ones((2, 2)), "causal"), ValueError, "mode is 'causal'"),
        ((np.ones((3, 3)), np.ones((2, 2)), "same", "edge"), ValueError, "boundary is 'edge'"),
        ((np.ones((3, 3)), np.ones((2, 2)), "same", "fill", 1j), ValueError, "fillvalue"),
        ((np.ones((3, 3)), np.ones((2, 2)), "same", "fill", [1, 2]), ValueError, "fillvalue"),
    ],
)
def test_wrong_calls(name, arguments, error, message):
    with pytest.raises(error, match=message):
        getattr(ours, name)(*arguments)


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("dtype", [np.int32, np.float32, np.complex128])
def test_the_linear_operator_has_its_exact_adjoint(mode, dtype, rng):
    draw, geometry = small_integers(rng, dtype), {"stride": (1, 2), "padding": 2, "padding_mode": mode}
    x, w = draw((2, 4, 3)), draw((3, 2, 2, 3))
    operator = ours.linear_operator(w, x.shape, ndim=2, **geometry)
    matrix = operator @ np.eye(x.size)
    np.testing.assert_array_equal(matrix @ x.ravel(), fastconv.conv2d(x, w, **geometry).ravel())
    np.testing.assert_array_equal(operator.H @ np.eye(len(matrix)), matrix.conj().T)


@pytest.mark.parametrize(("size", "ndim", "message"), [((3,), 1.0, "ndim is 1.0"), (3, 1, "input_size is 3")])
def test_wrong_linear_operators(size, ndim, message):
    with pytest.raises((TypeError, ValueError), match=message):
        ours.linear_operator([1.0, 1.0], size, ndim=ndim)


@pytest.mark.parametrize("name", ["scipy", "autograd", "dask"])
def test_a_missing_extra_is_named(name):
    script = f"import sys, fastconv; assert {name!r} not in sys.modules; "
    script += f"sys.modules[{name!r}] = None; import fastconv.interop.{name}"
    assert (
        f'pip install ".[{name}]"'
        in subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stderr
    )
