"""A wrong call is refused before any kernel runs, with the argument, its value and what would fit."""

import numpy as np
import pytest

import fastconv
from fastconv import _program, reference

X, W, G = np.ones((2, 4, 8, 8)), np.ones((6, 4, 3, 3)), np.ones((2, 6, 6, 6))


class Tracked:
    requires_grad = True


WRONG = [
    ("conv2d(X, W, stride=0)", ValueError, "stride is 0.*at least 1"),
    ("conv2d(X, W, stride=1.5)", TypeError, "stride is 1.5.*integers"),
    ("conv2d(X, W, stride=(1.0, 1))", TypeError, r"stride is \(1.0, 1\)"),
    ("conv2d(X, W, stride=True)", TypeError, "stride is True"),
    ("conv2d(X, W, stride=None)", TypeError, "stride is None"),
    ("conv2d(X, W, stride=(1, 1, 1))", ValueError, "stride.*3 items.*or 2"),
    ("conv2d(X, W, stride=2**55)", ValueError, r"stride is 36028797018963968.*2\*\*24"),
    ("conv2d(X, W, dilation=0)", ValueError, "dilation is 0"),
    ("conv2d(X, W, dilation=3 * 10**9)", ValueError, r"dilation is 3000000000.*2\*\*24"),
    ("conv2d(X, W, dilation=3e9)", TypeError, "dilation is 3000000000.0"),
    ("conv2d(X, W, groups=0)", ValueError, "groups is 0"),
    ("conv2d(X, W, groups=2)", ValueError, "4 channels.*groups=2.*takes 8"),
    ("conv2d(X, W[:5, :2], groups=2)", ValueError, "groups is 2.*divide 5"),
    ("conv2d(X, W, padding=-1)", ValueError, r"padding is -1.*\[\(-1, -1\)\]"),
    ("conv2d(X, W, padding=2**24 + 1)", ValueError, r"padding is 16777217.*2\*\*24"),
    ("conv2d(X, W, padding='sam')", ValueError, "padding is 'sam'.*'same'"),
    ("conv2d(X, W, padding='reflect')", ValueError, "padding_mode='reflect'"),
    ("conv2d(X, W, padding=[(1, 2, 3)])", ValueError, "padding.*pair"),
    ("conv2d(X, W, padding=[(-4, -4)])", ValueError, "does not fit"),
    ("conv1d(X[0], W[..., 0].swapaxes(0, 1), padding=(2, 0))", ValueError, r"write \[\(2, 0\)\]"),
    ("conv2d(X, W, padding=[(-1, 1)], padding_mode='reflect')", ValueError, "only padding_mode='zeros' can crop"),
    ("conv2d(X[:, :, :0], W, padding=2, padding_mode='wrap')", ValueError, "at least one cell"),
    ("conv2d(X, W, padding_mode='mirror')", ValueError, "padding_mode is 'mirror'.*'reflect'"),
    ("conv2d(X, W, padding_mode=None)", TypeError, "padding_mode is None"),
    ("conv2d(X, W, channels_last='yes')", TypeError, "channels_last is 'yes'"),
    ("conv2d(X, W, 'same')", TypeError, "bias is 'same'.*padding='same'"),
    ("conv2d(X, W, np.ones(5))", ValueError, r"bias has shape \(5,\).*\(6\)"),
    ("conv2d(X, W, np.ones(1))", ValueError, r"bias has shape \(1,\)"),
    ("conv2d(X, W, np.ones((2, 3)))", ValueError, r"bias has shape \(2, 3\)"),
    ("conv2d(X, W[0])", ValueError, r"weight has shape \(4, 3, 3\).*4 axes.*2 for a plain filter"),
    ("conv2d(X[0, 0], W)", ValueError, r"input has shape \(8, 8\).*\(N, C, \*size\)"),
    ("conv2d(X[0, 0, 0], W[0, 0])", ValueError, "at least 2 axes"),
    ("conv2d(X, W[..., :0])", ValueError, "at least one tap"),
    ("conv2d(X, W[0, 0], groups=4, channels_last=False)", ValueError, "groups is 4.*plain filter"),
    ("conv2d(np.ones((9, 9, 3)), W[0, 0])", ValueError, "channels_last=False.*channels_last=True"),
    ("conv2d(X.transpose(0, 2, 3, 1), W)", ValueError, "8 channels.*pass channels_last=True"),
    ("conv2d(X.transpose(0, 2, 3, 1), W.T)", ValueError, "pass channels_last=True"),
    ("conv2d(X, W, channels_last=True)", ValueError, "pass channels_last=False"),
    (
        "conv2d(np.ones((1, 8, 8, 4)), np.ones((3, 3, 4, 2)), groups=4, channels_last=True)",
        ValueError,
        r"Keras depthwise.*\(3, 3, 1, 8\)",
    ),
    ("conv1d([1, 2], [1, 1, 1], stride=2)", ValueError, "does not fit.*3 taps"),
    ("conv2d(np.ones((4, 4)), W[0, 0], dilation=2)", ValueError, "does not fit.*span 5"),
    ("conv2d(np.ma.masked_array(X), W)", TypeError, r"input is a masked array.*filled"),
    ("conv1d([np.ma.masked_array([1, 2], [0, 1])], [1], channels_last=False)", TypeError, r"input.*masked array"),
    ("conv1d([1.0, np.ma.masked, 3], [1])", TypeError, "input is a masked array"),
    ("conv2d(X, Tracked())", TypeError, r"weight.detach\(\)"),
    ("conv2d(X.astype(object), W)", TypeError, "input is of dtype object.*convert"),
    ("conv2d(X, W.astype(str))", TypeError, "weight is of dtype <U"),
    ("conv2d(X, None)", TypeError, "weight is None"),
    ("conv2d([[1, 2], [3]], [[1]])", ValueError, "input is a list.*rectangular"),
    ("conv2d_input(X, W, G)", TypeError, r"input_size is an array.*\.shape"),
    ("conv2d_input((8, 8), W, G)", ValueError, r"input_size has shape \(8, 8\)"),
    ("conv2d_input((2, 4, -8, 8), W, G)", ValueError, "input_size.*at least 0"),
    ("conv2d_input((2, 4, 9, 8), W, G)", ValueError, r"grad_output has shape \(2, 6, 6, 6\).*\(2, 6, 7, 6\)"),
    ("conv2d_weight(X, 3, G)", TypeError, "weight_size is 3"),
    ("conv2d_weight(X, (6, 3, 3, 3), G)", ValueError, r"weight_size has shape \(6, 3, 3, 3\)"),
    ("conv2d_backward(X, W, G[0])", ValueError, "grad_output"),
    ("conv2d_backward(X, W, G, needs=True)", TypeError, "needs is True.*three"),
    ("conv_transpose2d(X, W)", ValueError, r"4 channels.*\(C, K/groups, \*kernel\)"),
    ("conv_transpose2d(G, W, stride=2, output_padding=2)", ValueError, "output_padding.*below the stride"),
    ("conv_transpose2d(G, W, stride=2, padding='same', output_padding=1)", ValueError, "output_padding.*must be 0"),
    ("conv_transpose2d(G, W, padding='causal')", ValueError, "padding is 'causal'.*'valid' or 'same'"),
    ("conv_transpose2d(G, W, padding=4)", ValueError, "leaves no output"),
]


@pytest.fixture(autouse=True)
def no_kernel_runs(monkeypatch):
    fastconv.conv2d(X, W, stride=(1, 1))  # what is remembered of a right call must not excuse a wrong one
    fastconv.conv2d(X, W, stride=1)
    monkeypatch.setattr(_program.Program, "run", lambda *_: pytest.fail("a kernel ran"))


@pytest.mark.parametrize("module", [fastconv, reference])
@pytest.mark.parametrize(("call", "error", "message"), WRONG, ids=[row[0] for row in WRONG])
def test_wrong_calls(module, call, error, message):
    with pytest.raises(error, match=message):
        eval(call, globals() | vars(module))


@pytest.mark.skipif(np.finfo(np.longdouble).bits == 64, reason="long double is double here")
def test_long_double_is_refused():
    with pytest.raises(TypeError, match="float64"):
        fastconv.conv2d(X.astype(np.longdouble), W)


@pytest.mark.parametrize(
    ("out", "options", "error", "message"),
    [
        (np.zeros((2, 6, 6, 7)), {}, ValueError, r"out has shape \(2, 6, 6, 7\).*\(2, 6, 6, 6\)"),
        (np.zeros(G.shape, np.float32), {}, TypeError, "out has dtype float32.*float64"),
        (np.broadcast_to(0.0, G.shape), {}, ValueError, "out is read-only"),
        (np.ma.zeros(G.shape), {}, TypeError, "out is a MaskedArray"),
        (np.zeros(G.shape).tolist(), {}, TypeError, "out is a list"),
        (np.zeros(G.shape), {"bias": np.ones(2)}, ValueError, "bias"),
    ],
)
def test_a_refused_call_leaves_out_untouched(out, options, error, message):
    with pytest.raises(error, match=message):
        fastconv.conv2d(X, W, out=out, **options)
    assert not np.any(out)


@pytest.mark.parametrize("options", [{"padding": 2**24}, {"padding": 2**24, "padding_mode": "wrap"}])
def test_a_result_too_large_to_allocate_fails_at_once(options):
    with pytest.raises((MemoryError, ValueError)):
        fastconv.conv2d(X, W, **options)


@pytest.mark.parametrize(
    ("count", "error"), [(0, ValueError), (-1, ValueError), (10**6, ValueError), (1.5, TypeError), (True, TypeError)]
)
def test_wrong_thread_counts(count, error):
    with pytest.raises(error, match=f"n is {count}"):
        fastconv.set_num_threads(count)
