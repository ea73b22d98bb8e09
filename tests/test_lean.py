import contextlib
import gc
import tracemalloc
from unittest import mock

import numpy as np
import pytest

import fastconv
from fastconv import _program
from fastconv._machine import compiler, cpu
from fastconv._plan.cost import prices

from .cases import layer
from .paths import PATHS, forget_plans, on_path, only_strategies, planner, threads

MB = 2**20


def extra_memory(call):
    """The peak beyond the result, planning included, once compiled."""
    call()
    forget_plans()
    _program._spare_arenas.clear()
    gc.collect()
    tracemalloc.start()
    try:
        result = call()
        return tracemalloc.get_traced_memory()[1] - result.nbytes
    finally:
        tracemalloc.stop()


def assert_lean(case, y_shape, fill=1.0):
    x, w, g = np.full(case.x, fill, np.float32), np.ones(case.w, np.float32), np.full(y_shape, fill, np.float32)
    calls = [
        lambda: case.forward(x, w),
        lambda: case.function("_input")(x.shape, w, g, **case.options),
        lambda: case.function("_weight")(x, w.shape, g, **case.options),
    ]
    with threads(1):
        for call in calls:
            assert extra_memory(call) <= 16 * MB + 8 * w.nbytes


@pytest.mark.parametrize("path", [None, *PATHS], ids=str)
@pytest.mark.parametrize(
    ("case", "y_shape"),
    [
        (layer((1, 32, 560, 560), (32, 16, 3, 3), padding=1, groups=2), (1, 32, 560, 560)),
        (layer((1, 8, 900, 900), (8, 4, 3, 3), dilation=400, padding="same", groups=2), (1, 8, 900, 900)),
        (layer((1, 4, 8, 8), (4, 2, 3, 3), dilation=100_000, padding="same", groups=2), (1, 4, 8, 8)),
        (layer((1, 64, 400, 400), (24, 32, 1, 1), groups=2), (1, 24, 400, 400)),
    ],
    ids=["large image", "wide dilation", "huge dilation", "pointwise"],
)
def test_scratch_is_bounded_on_every_path(case, y_shape, path):
    with on_path(path) if path else contextlib.nullcontext():
        assert_lean(case, y_shape)


@pytest.mark.parametrize(
    ("case", "y_shape"),
    [
        (layer((6000, 8, 12, 12), (8, 8, 3, 3)), (6000, 8, 10, 10)),
        (layer((1, 1, 2**23), (1, 1, 9)), (1, 1, 2**23 - 8)),
        (layer((1, 1, 12_000), (1, 1, 5000)), (1, 1, 7001)),
        (layer((1, 2, 8), (2, 2, 3), stride=2**22, padding=2**24), (1, 2, 9)),
        (layer((1, 1, 8, 8), (1, 1, 3, 3), padding=1400), (1, 1, 2806, 2806)),
        (layer((1, 1, 1280, 1280), (2, 1, 128, 128), stride=128), (1, 2, 10, 10)),
        (layer((4, 1024, 7, 7), (1024, 1024, 3, 3), padding=1), (4, 1024, 7, 7)),
        (layer((1, 4096, 32, 32), (1, 4096, 1, 1)), (1, 1, 32, 32)),
    ],
    ids=["batch", "signal", "taps", "stride", "padding", "patches", "weights", "channels"],
)
def test_scratch_is_bounded_whatever_the_geometry(case, y_shape):
    assert_lean(case, y_shape)


@pytest.mark.parametrize("count", [2, 5])
def test_the_gaps_between_threads_fit_the_promise(count):
    x, w = np.ones((8, 128, 60, 300), np.float32), np.ones((128, 128, 3, 3), np.float32)
    g = np.ones((8, 128, 58, 298), np.float32)
    with threads(count):
        for call in (lambda: fastconv.conv2d(x, w), lambda: fastconv.conv2d_weight(x, w.shape, g)):
            assert count * cpu.PREFETCH_REACH < extra_memory(call) <= count * 16 * MB + 8 * w.nbytes


def test_planning_a_long_trimmed_signal_is_lean():
    with only_strategies(lambda way: way.trims):
        assert_lean(layer((1, 1, 2**22), (1, 1, 3), padding=1), (1, 1, 2**22))


def test_a_tail_is_lean_though_it_holds_all_channels_at_once():
    """Left to itself, the head would put as many samples as it can in a box."""
    x, w = np.ones((150, 16384, cpu.current().lanes(8) + 1)), np.ones((2, 16384, 1))
    large_boxes = mock.patch.dict(prices.current(), job=1e9)
    with only_strategies(lambda way: way.has_tail and way.sections > 1), planner(large_boxes), threads(1):
        assert extra_memory(lambda: fastconv.conv1d(x, w)) <= 16 * MB + 8 * w.nbytes


def test_repairing_non_finite_results_is_lean():
    assert_lean(layer((1, 32, 480, 480), (32, 32, 3, 3), padding=1), (1, 32, 480, 480), fill=np.inf)


def test_folding_a_wide_border_takes_one_padded_copy():
    w, g = np.ones(3, np.float32), np.ones(8, np.float32)
    with threads(1):
        assert (
            extra_memory(lambda: fastconv.conv1d_input((8,), w, g, 1, "same", 2**21, padding_mode="wrap"))
            < (16 + 16) * MB
        )


def test_out_and_memory_maps_are_used_in_place(tmp_path):
    x, out = (np.memmap(tmp_path / name, np.float32, "w+", shape=(3000, 3000)) for name in ("x", "out"))
    with threads(1):
        assert extra_memory(lambda: fastconv.conv2d(x, np.ones((3, 3), np.float32), padding=1, out=out)[:0]) < 16 * MB


def test_ever_new_shapes_neither_compile_nor_grow():
    def run(sizes):
        for size in sizes:
            fastconv.conv1d(np.ones((1, 2, size), np.float32), np.ones((3, 2, 3), np.float32))
        gc.collect()
        return len(compiler._kernels), len(gc.get_objects())

    kernels, objects = run(range(3, 700))
    later_kernels, later_objects = run(range(700, 1700))
    assert later_kernels <= kernels + 3
    assert later_objects < objects + 2000  # a plan that was kept would be dozens


def test_ever_new_heights_do_not_compile_a_trimmed_tile_each():
    def run(heights):
        for height in heights:
            x, w = np.ones((1, height, 9, 32), np.float32), np.ones((3, 3, 1, 32), np.float32)
            fastconv.conv2d(x, w, padding=1, groups=32, channels_last=True)
        return len(compiler._kernels)

    kernels = run(range(7, 25))
    assert run(range(25, 70)) <= kernels + 4
