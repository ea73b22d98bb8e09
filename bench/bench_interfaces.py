"""The other ways in, small and large, each beside what its users would otherwise call."""

import re
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import cv2
import numpy as np
import pytest
import torch
from scipy import ndimage, signal
from torch.nn import functional

import fastconv
from fastconv.interop import scipy as drop_in

from .report import Measurement
from .turns import check, take_turn


class Race(NamedTuple):
    ours: Callable[[], Any]
    peer_name: str
    peer: Callable[[], Any]


def normal(*shape: int, dtype: type = np.float32) -> np.ndarray:
    rng = np.random.default_rng(sum(shape))
    return (rng.standard_normal(shape) + (1j * rng.standard_normal(shape) if dtype is np.complex64 else 0)).astype(
        dtype
    )


def beside_pytorch(name: str, x: np.ndarray, w: np.ndarray, **options: int) -> Race:
    tensors = torch.from_numpy(x), torch.from_numpy(w)
    return Race(
        partial(getattr(fastconv, name), x, w, **options),
        "PyTorch",
        partial(getattr(functional, name), *tensors, **options),
    )


def dense(
    batch: int, channels: int, size: int, taps: int = 3, dtype: type = np.float32
) -> tuple[np.ndarray, np.ndarray]:
    return normal(batch, channels, size, size, dtype=dtype), normal(channels, channels, taps, taps, dtype=dtype)


def backward(*shape: int) -> Race:
    x, w = dense(*shape)
    g = np.flip(x).copy()
    arguments = (*map(torch.from_numpy, (g, x, w)), [len(w)], [1, 1], [1, 1], [1, 1], False, [0, 0], 1, [True] * 3)
    return Race(
        partial(fastconv.conv2d_backward, x, w, g, padding=1),
        "PyTorch",
        partial(torch.ops.aten.convolution_backward.default, *arguments),
    )


def border(*shape: int) -> Race:
    x, w = dense(*shape)
    image, weight = torch.from_numpy(x), torch.from_numpy(w)
    ours = partial(fastconv.conv2d, x, w, padding=1, padding_mode="reflect")
    return Race(ours, "PyTorch", lambda: functional.conv2d(functional.pad(image, [1] * 4, "reflect"), weight))


def strided_view(batch: int, channels: int, size: int) -> Race:
    x, w = dense(batch, channels, 2 * size)
    return beside_pytorch("conv2d", x[..., ::2, ::2], w, padding=1)


def photograph(height: int, width: int, taps: int) -> Race:
    x, w = normal(height, width, 3), normal(taps, taps)
    return Race(
        partial(fastconv.conv2d, x, w, padding="same", padding_mode="reflect", channels_last=True),
        "OpenCV",
        partial(cv2.filter2D, x, -1, w),
    )


def integers(size: int, taps: int) -> Race:
    x, w = (np.abs(normal(size, size)) * 50).astype(np.uint8), (normal(taps, taps) * 3).astype(np.int64)
    return Race(partial(fastconv.conv2d, x, w, padding="same"), "SciPy", partial(signal.correlate2d, x, w, "same"))


def long_signal(size: int, taps: int) -> Race:
    x, w = normal(size), normal(taps)
    return Race(partial(fastconv.conv1d, x, w), "NumPy", partial(np.correlate, x, w))


def volume(size: int) -> Race:
    x, w = normal(size, size, size), normal(3, 3, 3)
    return Race(
        partial(fastconv.conv3d, x, w, padding=1, padding_mode="symmetric"), "SciPy", partial(ndimage.correlate, x, w)
    )


def convolve2d(peer: Callable[..., Any], size: int, taps: int) -> Race:
    arguments = normal(size, size, dtype=np.float64), normal(taps, taps, dtype=np.float64), "same"
    return Race(partial(drop_in.convolve2d, *arguments), f"SciPy's {peer.__name__}", partial(peer, *arguments))


LAYER_SIZES = [(1, 32, 28), (8, 64, 56)]
RACES: dict[str, Callable[[], Race]] = {
    "the 4x4 example": lambda: beside_pytorch("conv2d", normal(1, 1, 4, 4), normal(1, 1, 3, 3), stride=2, padding=1),
    **{f"backward {size}": partial(backward, *size) for size in LAYER_SIZES},
    **{
        f"transposed {size}": lambda size=size: beside_pytorch(
            "conv_transpose2d", *dense(*size, 4), stride=2, padding=1
        )
        for size in LAYER_SIZES
    },
    **{
        f"complex {size}": lambda size=size: beside_pytorch("conv2d", *dense(*size, 3, np.complex64), padding=1)
        for size in LAYER_SIZES
    },
    **{f"reflected border {size}": partial(border, *size) for size in LAYER_SIZES},
    **{f"strided view {size}": partial(strided_view, *size) for size in LAYER_SIZES},
    **{
        f"photograph {width}x{height}, {taps}x{taps}": partial(photograph, height, width, taps)
        for height, width in [(240, 320), (1080, 1920)]
        for taps in (3, 5, 7, 11)
    },
    **{f"uint8 {size}x{size}, {taps}x{taps}": partial(integers, size, taps) for size in (64, 1024) for taps in (3, 7)},
    **{
        f"signal of {size}, {taps} taps": partial(long_signal, size, taps)
        for size in (10**5, 4 * 10**6)
        for taps in (8, 32, 256)
    },
    **{f"volume {size}, 3x3x3": partial(volume, size) for size in (32, 160)},
    **{f"convolve2d {size}x{size}, 5x5": partial(convolve2d, signal.convolve2d, size, 5) for size in (28, 700)},
    **{
        f"against FFT 700x700, {taps}x{taps}": partial(convolve2d, signal.fftconvolve, 700, taps)
        for taps in (15, 25, 35, 45, 63)
    },
}


def pytest_generate_tests(metafunc: pytest.Metafunc) -> None:
    option = metafunc.config.getoption
    names = [name for name in RACES if re.search(option("layers"), name)]
    metafunc.parametrize(
        ("name", "role", "turn"),
        [(name, role, turn) for turn in range(option("turns")) for name in names for role in ("ours", "peer")],
    )


def bench_interface(
    benchmark: Any, request: pytest.FixtureRequest, measurements: list[Measurement], name: str, role: str, turn: int
) -> None:
    for library in (fastconv.set_num_threads, torch.set_num_threads, cv2.setNumThreads):
        library(request.config.getoption("threads"))
    race = RACES[name]()
    if turn == 0 and role == "ours":
        results = [found if isinstance(found, tuple) else (found,) for found in (race.ours(), race.peer())]
        for ours, theirs in zip(*results, strict=True):
            check(ours, np.asarray(theirs))
    contender, call = ("fastconv", race.ours) if role == "ours" else (race.peer_name, race.peer)
    measurements.append(Measurement(name, "call", contender, role, take_turn(benchmark, call), flops=0))
