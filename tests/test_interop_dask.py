import os
import threading
from unittest import mock

import dask
import dask.array as da
import distributed
import numpy as np
import pytest

import fastconv
from fastconv._machine import pool
from fastconv.interop import dask as lazy

from .cases import layer, random_case, small_integers
from .paths import threads


def unevenly(rng, array):
    def chunks(size):
        return tuple(np.diff(np.unique([0, size, *rng.integers(0, size + 1, rng.integers(3))])).tolist()) or (0,)

    return da.from_array(array, tuple(map(chunks, array.shape)))


def check(case, rng, dtype=np.float32):
    draw = small_integers(rng, dtype)
    x, w, g = case.operands(draw)
    chunked, bias = (unevenly(rng, x), unevenly(rng, w) if rng.random() < 0.3 else w, unevenly(rng, g)), draw(())
    results = [
        *case.passes(*chunked, bias, module=lazy),
        case.function("_input", lazy)(x.shape, *chunked[1:], **case.options),
        case.function("_weight", lazy)(chunked[0], w.shape, chunked[2], **case.options),
    ]
    expected = case.passes(x, w, g, bias)
    for promised, got, wanted in zip(results, dask.compute(*results), (*expected, *expected[1:3]), strict=True):
        assert (promised.shape, promised.dtype) == (wanted.shape, wanted.dtype)
        np.testing.assert_array_equal(got, wanted, str(case), strict=True)


@pytest.mark.parametrize("seed", range(25))
def test_random_calls_in_uneven_chunks(seed):
    rng = np.random.default_rng(seed)
    while (case := random_case(rng)).transposed:
        continue
    with dask.config.set(scheduler="synchronous"):
        check(case, rng, [np.float32, np.float32, np.complex64, np.int8, np.float16][seed % 5])


def test_the_array_wraps_and_not_each_chunk():
    assert lazy.conv1d(
        da.from_array(np.array([1, 2, 3, 4]), 2), [1, 1, 1], padding="same", padding_mode="circular"
    ).compute().tolist() == [7, 6, 9, 8]


def test_chunks_smaller_than_the_halo():
    assert lazy.conv1d(da.from_array(np.array([1, 2]), 1), [1] * 7, padding="same").compute().tolist() == [3, 3]


def test_nothing_is_computed_early_and_nothing_is_gathered():
    read = []

    def source(block_id=None):
        read.append(block_id)
        return np.ones((100, 100), np.float32)

    x = da.map_blocks(source, chunks=((100,) * 20,) * 2, meta=np.empty((0, 0), np.float32))
    y = lazy.conv2d(x, np.ones((5, 5), np.float32), padding="same", padding_mode="circular")
    dx = lazy.conv2d_backward(x, np.ones((5, 5), np.float32), x, padding="same").input
    assert not read
    assert (y.blocks[0, 7].compute() == 25).all()
    assert sorted(read) == [(row, column) for row in (0, 1, 19) for column in (6, 7, 8)]
    read.clear()
    assert (dx.blocks[3, 3].compute() == 25).all()
    assert len(read) == 9


def test_wrong_calls_are_refused_at_once():
    x = da.ones((10**6, 10**6), chunks=10**5, dtype=np.uint8)
    with pytest.raises(ValueError, match="stride is 0"):
        lazy.conv2d(x, [[1]], stride=0)
    with pytest.raises(ValueError, match="compute_chunk_sizes"):
        lazy.conv1d(x[0][x[0] > 0], [1])
    assert lazy.conv2d(x, [[1, 1]]).shape == (10**6, 10**6 - 1)


def test_masks_and_huge_integers_are_refused():
    with pytest.raises(TypeError, match="masked"):
        lazy.conv1d(da.from_array(np.ma.array([1.0, 999, 3], mask=[0, 1, 0]), 2), [1, 1])
    huge, one = da.from_array(np.uint64([2**64 - 1, 2, 3])), np.uint64([1])
    for result in (lazy.conv1d(huge, one), *lazy.conv1d_backward(huge, one, huge)):
        with pytest.raises(OverflowError):
            result.compute()


BUSY = layer((4, 16, 80, 80), (16, 16, 3, 3), padding=1, padding_mode="reflect")


def test_tasks_use_one_thread_each_and_leave_the_setting_alone(rng):
    x, w, _ = BUSY.operands(small_integers(rng))
    with threads(4), mock.patch.object(pool, "run", wraps=pool.run) as run:
        BUSY.forward(da.from_array(x, (2, 16, 40, 80)), w, module=lazy).compute(scheduler="threads")
        assert {call.args[1] for call in run.call_args_list} == {1}
        BUSY.forward(x, w)
        assert run.call_args.args[1] == fastconv.get_num_threads() == 4


def test_on_a_cluster_of_processes(rng):
    options = {"host": "127.0.0.1", "dashboard_address": None, "env": {"FASTCONV_NUM_THREADS": "4"}}
    with (
        distributed.LocalCluster(n_workers=2, threads_per_worker=1, **options) as cluster,
        distributed.Client(cluster) as client,
    ):
        check(BUSY, rng)
        workers = client.run(lambda: (os.getpid(), [thread.name for thread in threading.enumerate()])).values()
    assert len({pid for pid, _ in workers} - {os.getpid()}) == 2
    assert not any("fastconv" in names for _, names in workers)
