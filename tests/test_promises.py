"""Accurate, Local and Reproducible, on every path through the kernels and on the planner's own choice."""

import contextlib
import functools
import itertools

import numpy as np
import pytest

import fastconv
from fastconv import reference
from fastconv._plan.tiles import Lanes

from .cases import layer, normal
from .paths import PATHS, on_path, only_strategies, threads

LAYERS = {
    "3x3": layer((2, 30, 13, 12), (20, 15, 3, 3), padding=1, groups=2),
    "strided": layer((2, 8, 15, 18), (12, 4, 5, 4), stride=2, padding=2, groups=2),
    "dilated": layer((2, 8, 41), (8, 4, 7), dilation=2, padding="same", groups=2),
    "volume": layer((2, 8, 6, 5, 8), (8, 4, 3, 3, 3), padding=1, groups=2),
    "depthwise": layer((2, 4, 17, 18), (4, 1, 3, 5), padding="same", groups=4),
    "signal": layer((2, 4, 300), (4, 1, 37), padding="same", groups=4),
    "tail": layer((2, 256, 7, 7), (20, 128, 1, 1), groups=2),
    "pointwise": layer((2, 64, 5, 9), (24, 32, 1, 1), groups=2),
}
every_layer = pytest.mark.parametrize("case", LAYERS.values(), ids=LAYERS)


@pytest.fixture(params=[None, *PATHS], ids=str, autouse=True)
def path(request):
    with on_path(request.param) if request.param else contextlib.nullcontext() as used:
        yield request.param and (request.param, used)


@pytest.mark.parametrize("name", ["3x3", "strided", "volume"])
def test_these_layers_do_take_each_path(name, path, rng):
    """Lanes run along channels only where the weights do: here, in the forward pass of a pointwise layer."""
    case, passes = (LAYERS["pointwise"], 1) if path and path[0].lanes is Lanes.CHANNELS else (LAYERS[name], 3)
    case.passes(*case.operands(normal(rng)))
    assert path is None or len([way for way in path[1] if path[0].admits(way)]) >= passes


LONG_SUMS = {  # and which of (y, dx, dw, dbias) are the long ones
    "channels": (layer((1, 3600, 6, 6), (16, 1800, 3, 3), groups=2), np.float32, [0]),
    "sections": (layer((1, 3584, 6, 6), (16, 1792, 3, 3), groups=2), np.float32, [0]),
    "volume": (layer((1, 1200, 4, 6, 6), (8, 600, 3, 3, 3), groups=2), np.float32, [0]),
    "pointwise": (layer((1, 32_000, 3, 6), (24, 16_000, 1, 1), groups=2), np.float32, [0]),
    "sliding": (layer((1, 32, 140, 140), (1, 32, 13, 16), stride=2), np.float32, [0]),
    "filters": (layer((1, 2, 8, 8), (8000, 1, 3, 3), groups=2), np.float32, [1]),
    "taps": (layer((1, 2, 100_060), (2, 1, 100_000), groups=2), np.float32, [0]),
    "pixels": (layer((40, 4, 128, 128), (4, 2, 3, 3), groups=2), np.float32, [2, 3]),
    "float64": (layer((2, 1000, 24, 24), (4, 500, 3, 3), groups=2), np.float64, [0, 2]),
}


def chosen_passes(case, operands, which, module):
    x, w, g = operands
    return [
        case.backward(x, w, g, module, needs=np.arange(1, 4) == index)[index - 1]
        if index
        else case.forward(x, w, module=module)
        for index in which
    ]


@functools.cache
def long_sum(name, distribution):
    case, dtype, which = LONG_SUMS[name]
    operands = case.operands(functools.partial(getattr(np.random.default_rng(0), distribution), dtype=dtype))
    return operands, chosen_passes(case, [operand.astype(np.float64) for operand in operands], which, reference)


@pytest.mark.parametrize("distribution", ["standard_normal", "random"])
@pytest.mark.parametrize("name", LONG_SUMS)
def test_long_sums_are_accurate(name, distribution):
    (case, dtype, which), (operands, exact) = LONG_SUMS[name], long_sum(name, distribution)
    for got, expected in zip(chosen_passes(case, operands, which, fastconv), exact, strict=True):
        assert np.abs(got - expected).max() <= (2e-6 if dtype is np.float32 else 1e-13) * np.abs(expected).max()


@pytest.mark.parametrize("name", ["sections", "pointwise", "sliding"])
def test_sections_are_accurate(name):
    """Each adds to the sums of the last. The bound is halved, since a larger result would hold larger errors."""
    (x, w, _), (exact,) = long_sum(name, "random")
    with only_strategies(lambda way: way.sections > 1 and (way.tile.slide > 1) == (name == "sliding")):
        assert np.abs(LONG_SUMS[name][0].forward(x, w) - exact).max() <= 1e-6 * np.abs(exact).max()


@pytest.mark.parametrize(("dtype", "limit"), [(np.float32, 2**24), (np.float64, 2**53)])
@pytest.mark.parametrize("rank", [1, 2, 3])
def test_whole_numbers_are_exact_up_to_the_bound(rank, dtype, limit, rng):
    case = layer((1, 4, *[5] * rank), (4, 2, *[3] * rank), groups=2)
    largest = int((limit / 8**rank / (2 * 3**rank)) ** 0.5)
    integers = case.operands(lambda shape: rng.choice([-largest, 1 - largest, largest - 1, largest], shape))
    for got, expected in zip(
        case.passes(*(operand.astype(dtype) for operand in integers)),
        case.passes(*integers, module=reference),
        strict=True,
    ):
        np.testing.assert_array_equal(got.astype(np.int64), expected)


def plantings(shape):
    """Two corners and the inside."""
    return [(0,) * len(shape), tuple(size - 1 for size in shape), tuple(size // 2 for size in shape)]


def planted(array, place, value):
    array = array.copy()
    array[place] = value
    return array


@every_layer
@pytest.mark.parametrize("value", [np.nan, np.inf, -np.inf, 1e30])
def test_a_value_reaches_only_the_windows_that_hold_it(case, value, rng):
    x, w, g = case.operands(normal(rng))
    passes = [
        (x, lambda x, module=fastconv: case.forward(x, w, module=module)),
        (g, lambda g, module=fastconv: case.backward(x, w, g, module, needs=(True, False, False)).input),
    ]
    for operand, run in passes:
        clean = run(operand)
        for place in plantings(operand.shape):
            weights = run(planted(np.zeros_like(operand), place, 1), reference)  # what the value is multiplied by
            got, reached = run(planted(operand, place, value)), weights != 0
            np.testing.assert_array_equal(got[~reached], clean[~reached])
            np.testing.assert_allclose(got[reached], weights[reached] * np.float32(value), rtol=1e-5, atol=1e25)


@every_layer
def test_what_direct_sums_keep_finite_stays_finite(case, rng):
    x, w = np.full(case.x, 3e38, np.float32), rng.uniform(-1e-3, 1e-3, case.w).astype(np.float32)
    for operands in [(x, w), (np.full_like(x, 1e-6), np.full_like(w, 3e38))]:
        expected = case.forward(*operands, module=reference)
        np.testing.assert_allclose(case.forward(*operands), expected, atol=1e-4 * np.abs(expected).max())


@every_layer
def test_a_masked_kernel_position_lets_nothing_through(case, rng):
    x, w, g = case.operands(normal(rng))
    w[..., -1] = 0
    for operand, run in [
        (x, lambda x, m=fastconv: case.forward(x, w, module=m)),
        (g, lambda g, m=fastconv: case.backward(x, w, g, m).input),
    ]:
        place = plantings(operand.shape)[-1]
        unreached = run(planted(np.zeros_like(operand), place, 1), reference) == 0
        np.testing.assert_array_equal(run(planted(operand, place, 1e30))[unreached], run(operand)[unreached])


@every_layer
@pytest.mark.parametrize("value", [np.nan, np.inf, 1e30])
def test_a_value_changes_only_its_own_channels_filters(case, value, rng):
    x, w, g = case.operands(normal(rng))
    clean = case.backward(x, w, g).weight
    per_group, filters = w.shape[1], len(w) // case.options["groups"]
    for place in plantings(x.shape):
        group, channel = divmod(place[1], per_group)
        others = planted(np.ones(w.shape, bool), (slice(group * filters, (group + 1) * filters), channel), False)
        np.testing.assert_array_equal(case.backward(planted(x, place, value), w, g).weight[others], clean[others])
    for place in plantings(g.shape):
        others = np.arange(len(w)) != place[1]
        np.testing.assert_array_equal(case.backward(x, w, planted(g, place, value)).weight[others], clean[others])


@pytest.mark.parametrize("size", [(8, 8, 20), (8, 20)], ids=["volume", "image"])
def test_planes_that_are_transformed_together_stay_apart(size, rng):
    case = layer((2, 8, *size), (4, 8, *[3] * len(size))).channels_last()
    x, w, g = case.operands(normal(rng))
    clean, spoiled = (case.backward(image, w, g).weight for image in (x, planted(x, (..., 3), np.nan)))
    np.testing.assert_array_equal(np.delete(spoiled, 3, axis=-2), np.delete(clean, 3, axis=-2))


@every_layer
@pytest.mark.parametrize("fill", [1e30, np.finfo(np.float32).max])
def test_inputs_under_a_masked_loss_change_nothing(case, fill, rng):
    x, w, g = case.operands(normal(rng))
    g[..., 3:] = 0
    unseen = case.backward(x, np.ones_like(w), np.abs(g), reference).input == 0
    assert unseen.any()
    np.testing.assert_array_equal(
        case.backward(np.where(unseen, np.float32(fill), x), w, g).weight, case.backward(x, w, g).weight
    )


BATCHED = {name: case._replace(x=(11, *case.x[1:])) for name, case in LAYERS.items()} | {
    "channels last": layer((11, 64, 20, 20), (48, 32, 3, 3), padding=1, groups=2).channels_last(),
    "wide cells": layer((11, 48, 20, 20), (48, 1, 3, 3), padding=1, groups=48).channels_last(),
    "one pixel": layer((11, 640, 1, 1), (48, 320, 1, 1), groups=2),
    "few filters": layer((11, 600, 7, 7), (24, 600, 1, 1)),
    "many channels": layer((11, 1024, 4, 4), (80, 1024, 3, 3), padding=1),
}


@pytest.mark.parametrize("case", BATCHED.values(), ids=BATCHED)
def test_bits_depend_on_neither_threads_nor_batch(case, rng):
    x, w, g = case.operands(normal(rng))
    x[5].flat[7] = np.inf  # a neighbour's repair must not touch the other samples
    expected = case.passes(x, w, g)
    for count in (1, 2, 7, 7):
        with threads(count):
            assert [array.tobytes() for array in case.passes(x, w, g)] == [array.tobytes() for array in expected]
    for samples in (0, 5, slice(10, 11), slice(3, 6)):
        for got, whole in zip(case.passes(x[samples], w, g[samples])[:2], expected, strict=False):
            assert got.tobytes() == whole[samples].tobytes()


@pytest.mark.parametrize("name", ["channels last", "wide cells", "few filters"])
def test_bits_do_not_depend_on_a_batch_that_sets_the_strides(name, rng):
    """In Fortran order, every stride is a multiple of the batch."""
    case = BATCHED[name]
    x, w, _ = case._replace(x=(16, *case.x[1:])).operands(normal(rng))
    assert len({case.forward(np.asfortranarray(x[:batch]), w)[0].tobytes() for batch in (1, 3, 16)}) == 1


@pytest.mark.parametrize(("channels", "filters"), [(64, 100), (100, 64), (72, 200)])
def test_a_gradient_that_underflows_keeps_its_sign_on_any_threads(channels, filters):
    x, g = np.full((2, 7, 7, channels), 1e-30, np.float32), np.full((2, 7, 7, filters), -1e-30, np.float32)
    results = set()
    for count in (1, 2, 3, 8):
        with threads(count):
            results.add(fastconv.conv2d_weight(x, (1, 1, channels, filters), g, channels_last=True).tobytes())
    assert len(results) == 1


@pytest.mark.parametrize("path", PATHS, ids=str)
def test_every_nan_has_the_same_bits(path, rng):
    """A NaN that is given and one that `inf - inf` makes differ in sign. Neither may get through."""
    case = LAYERS["pointwise" if path.lanes is Lanes.CHANNELS else "3x3"]
    x, w, g = case.operands(normal(rng))
    for array, value in itertools.product((x, g), (np.nan, np.inf)):
        array[rng.random(array.shape) < 0.01] = value
    with on_path(path) as used:
        nans = np.concatenate([result[np.isnan(result)] for result in case.passes(x, w, g)[:3]])
    assert path.admits(used[0])
    assert len(nans) > len(set(nans.view(np.uint32).tolist())) == 1
