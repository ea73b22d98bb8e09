"""The two operations that every pass comes down to, on real floating arrays of any rank:

    image    (batch, groups, channels, *inputs)
    weights  (channels, groups, filters, *taps)
    result   (batch, groups, filters, *outputs)

The kernels sum a bounded number of terms, and may pair axes. Here are the rare, slower ways round
that keep the promises when that will not do: longer sums, masked kernels and non-finite data.
"""

import functools
import itertools
import math
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from ._axis import Axes, Axis, Shape
from ._cutting import fits_one_program, pieces, slabs
from ._forking import preparing
from ._plan.problem import Problem, Strides
from ._threads import threads_for_call

if TYPE_CHECKING:
    from ._program import Program


class Route(NamedTuple):
    program: Program | None  # none if the sums are too long for one
    writes_all: bool
    empty: bool


def _strides(strides: Shape, shape: Shape, itemsize: int) -> Strides:
    first, group, channel, *space = (
        stride // itemsize * (size > 1) for stride, size in zip(strides, shape, strict=True)
    )
    return Strides(group, channel, (first, *space))


@functools.lru_cache(maxsize=512)
def _route(
    gradient: bool,
    axes: Axes,
    batch: int,
    weight_shape: Shape,
    strides: tuple[Shape, Shape, Shape],
    itemsize: int,
    may_pair: bool,
    threads: int,
) -> Route:
    channels, groups, filters = weight_shape[:3]
    live = tuple(axis.live_taps() for axis in axes)
    cropped = [axis.with_taps(taps) for axis, taps in zip(axes, live, strict=True)]
    cropped = [axis._replace(inputs=axis.inputs_read()) for axis in cropped]
    taps = math.prod(axis.taps for axis in cropped)
    if min(batch, channels, groups, filters, taps, *(min(axis.inputs, axis.outputs) for axis in cropped)) <= 0:
        return Route(None, writes_all=False, empty=True)
    if not fits_one_program(0 if gradient else channels, cropped):  # a gradient does not sum over channels
        return Route(None, writes_all=True, empty=False)
    shapes = (
        (batch, groups, channels, *(axis.inputs for axis in cropped)),
        weight_shape,
        (batch, groups, filters, *(axis.outputs for axis in axes)),
    )
    image, weights, result = (_strides(side, shape, itemsize) for side, shape in zip(strides, shapes, strict=True))
    weights = weights._replace(start=sum(part.start * step for part, step in zip(live, weights.axes[1:], strict=True)))
    all_axes = Axis(batch, batch), *cropped
    problem = Problem(gradient, itemsize, groups, channels, filters, all_axes, image, weights, result).simplified()
    if gradient:
        writes_all = taps == math.prod(weight_shape[3:])
    else:
        writes_all = all(axis.fills_gaps or not axis.has_gaps for axis in cropped)
    with preparing:
        from ._program import prepare  # Numba is imported by the first call that needs it

        return Route(prepare(problem, may_pair, threads), writes_all, empty=False)


def find_route(
    gradient: bool, axes: Axes, image: np.ndarray, weights: np.ndarray, result: np.ndarray, may_pair: bool
) -> Route:
    strides = (image.strides, weights.strides, result.strides)
    return _route(gradient, axes, len(image), weights.shape, strides, image.itemsize, may_pair, threads_for_call())


def correlate(
    axes: Axes, image: np.ndarray, weights: np.ndarray, bias: np.ndarray | None, result: np.ndarray, may_pair: bool
) -> None:
    """Fill `result`. A bias is contiguous, with a value per group and filter."""
    program, writes_all, empty = find_route(False, axes, image, weights, result, may_pair)
    if not writes_all:
        result[...] = 0 if bias is None else along_filters(bias, result)
    if empty:
        return
    if program is None:
        _correlate_in_pieces(axes, image, weights, bias, result, may_pair)
    elif program.paired and _is_masked(weights):
        correlate(axes, image, weights, bias, result, may_pair=False)
    elif program.run(image, weights, result, bias):
        _repair(axes, image, weights, bias, result)


def weight_gradient(axes: Axes, image: np.ndarray, result: np.ndarray, weights: np.ndarray, may_pair: bool) -> None:
    """Fill `weights`, given the gradient `result` of the correlation."""
    program, writes_all, empty = find_route(True, axes, image, weights, result, may_pair)
    if not writes_all:
        weights[...] = 0
    if empty:
        return
    if program is None:
        for part_axes, part_image, part_weights in pieces(axes, image, weights):
            weight_gradient(part_axes, part_image, result, part_weights, may_pair)
    elif _sum_rounds(program, image, weights, result):
        direct = np.empty_like(weights)
        weight_gradient(axes, image, result, direct, may_pair=False)
        np.copyto(weights, direct, where=~np.isfinite(weights))


def _sum_rounds(program: Program, image: np.ndarray, weights: np.ndarray, result: np.ndarray) -> bool:
    """However many boxes there are, few are summed in the operands' precision."""
    rounds = -(-program.boxes // program.choice.round_boxes)
    if rounds == 1:
        return program.run(image, weights, result, None, 0, program.boxes)
    total, non_finite = np.zeros_like(weights, np.float64), False
    with np.errstate(all="ignore"):
        for first, stop in itertools.pairwise(program.boxes * index // rounds for index in range(rounds + 1)):
            non_finite |= program.run(image, weights, result, None, first, stop)
            total += weights
        weights[...] = total
    return non_finite


def along_filters(bias: np.ndarray, result: np.ndarray) -> np.ndarray:
    return bias.reshape(result.shape[1:3] + (1,) * (result.ndim - 3))


def _is_masked(weights: np.ndarray) -> bool:
    """Whether some kernel position is zero in every filter. Paired axes would let rounding through it."""
    if weights[0, 0, 0].all():
        return False
    live = weights[0].any(axis=(0, 1))
    return not live.all() and not weights.any(axis=(0, 1, 2)).all()


def _correlate_in_pieces(
    axes: Axes, image: np.ndarray, weights: np.ndarray, bias: np.ndarray | None, result: np.ndarray, may_pair: bool
) -> None:
    for slab_axes, slab_image, slab_weights, slab_bias, slab in slabs(axes, image, weights, bias, result):
        total, piece = np.zeros_like(slab, np.float64), np.empty_like(slab)
        with np.errstate(all="ignore"):
            for operands in pieces(slab_axes, slab_image, slab_weights):
                correlate(*operands, None, piece, may_pair)
                total += piece
            slab[...] = total if slab_bias is None else total + along_filters(slab_bias, slab)


def _repair(axes: Axes, image: np.ndarray, weights: np.ndarray, bias: np.ndarray | None, result: np.ndarray) -> None:
    """Paired axes turn an infinity into NaN. Sum the non-finite results again directly, and only those."""
    for slab_axes, slab_image, slab_weights, slab_bias, slab in slabs(axes, image, weights, bias, result):
        if (damaged := ~np.isfinite(slab)).any():
            direct = np.empty_like(slab)
            correlate(slab_axes, slab_image, slab_weights, slab_bias, direct, may_pair=False)
            np.copyto(slab, direct, where=damaged)
