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
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from ._axis import Axis
from ._forking import preparing
from ._plan.problem import Problem, Strides
from ._threads import threads_for_call

if TYPE_CHECKING:
    from ._program import Program

MOST_TAPS = 2**11  # bounds the size of a plan
LONGEST_SUM = 2**14  # bounds the rounding of one float, and the size of a band
SLAB_ELEMENTS = 2**18

Axes = tuple[Axis, ...]
Shape = tuple[int, ...]
_ALL = slice(None)


class Route(NamedTuple):
    program: "Program | None"  # none if the sums are too long for one
    taps: tuple[slice, ...] | None  # the live ones, if any are not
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
        return Route(None, None, writes_all=False, empty=True)
    kept = None if taps == math.prod(weight_shape[3:]) else (_ALL, _ALL, _ALL, *live)
    if taps > MOST_TAPS or (not gradient and channels * math.prod(axis.longest_sum for axis in cropped) > LONGEST_SUM):
        return Route(None, kept, writes_all=True, empty=False)
    shapes = (
        (batch, groups, channels, *(axis.inputs for axis in cropped)),
        weight_shape,
        (batch, groups, filters, *(axis.outputs for axis in axes)),
    )
    image, weights, result = (_strides(side, shape, itemsize) for side, shape in zip(strides, shapes, strict=True))
    problem = Problem(
        gradient, itemsize, groups, channels, filters, (Axis(batch, batch), *cropped), image, weights, result
    ).simplified()
    every_phase = all(axis.fills_gaps or not axis.has_gaps for axis in cropped)
    with preparing:
        from ._program import prepare  # Numba is imported by the first call that needs it

        return Route(prepare(problem, may_pair, threads), kept, kept is None if gradient else every_phase, empty=False)


def find_route(
    gradient: bool, axes: Axes, image: np.ndarray, weights: np.ndarray, result: np.ndarray, may_pair: bool
) -> Route:
    strides = (image.strides, weights.strides, result.strides)
    return _route(gradient, axes, len(image), weights.shape, strides, image.itemsize, may_pair, threads_for_call())


def correlate(
    axes: Axes, image: np.ndarray, weights: np.ndarray, bias: np.ndarray | None, result: np.ndarray, may_pair: bool
) -> None:
    """Fill `result`. A bias is contiguous, with a value per group and filter."""
    program, taps, writes_all, empty = find_route(False, axes, image, weights, result, may_pair)
    if not writes_all:
        result[...] = 0 if bias is None else _along_filters(bias, result)
    if empty:
        return
    if program is None:
        _correlate_in_pieces(axes, image, weights, bias, result, may_pair)
    elif program.paired and _is_masked(weights):
        correlate(axes, image, weights, bias, result, may_pair=False)
    elif program.run(image, weights if taps is None else weights[taps], result, bias):
        _repair(axes, image, weights, bias, result)


def weight_gradient(axes: Axes, image: np.ndarray, result: np.ndarray, weights: np.ndarray, may_pair: bool) -> None:
    """Fill `weights`, given the gradient `result` of the correlation."""
    program, taps, writes_all, empty = find_route(True, axes, image, weights, result, may_pair)
    if not writes_all:
        weights[...] = 0
    if empty:
        return
    if program is None:
        for part_axes, part_image, part_weights in _pieces(axes, image, weights):
            weight_gradient(part_axes, part_image, result, part_weights, may_pair)
    elif _sum_rounds(program, image, weights if taps is None else weights[taps], result):
        direct = np.empty_like(weights)
        weight_gradient(axes, image, result, direct, may_pair=False)
        np.copyto(weights, direct, where=~np.isfinite(weights))


def _sum_rounds(program: "Program", image: np.ndarray, weights: np.ndarray, result: np.ndarray) -> bool:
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


def _along_filters(bias: np.ndarray, result: np.ndarray) -> np.ndarray:
    return bias.reshape(result.shape[1:3] + (1,) * (result.ndim - 3))


def _is_masked(weights: np.ndarray) -> bool:
    """Whether some kernel position is zero in every filter. Paired axes would let rounding through it."""
    if weights[0, 0, 0].all():
        return False
    live = weights[0].any(axis=(0, 1))
    return not live.all() and not weights.any(axis=(0, 1, 2)).all()


def _cut(shape: Shape, most: int, units: Shape | None = None) -> Iterator[tuple[slice, ...]]:
    """Tile `shape` with slices of at most `most` elements: leading axes first, and in whole `units` if they fit."""
    extents: list[int] = []
    for size, unit in reversed(list(zip(shape, units or [1] * len(shape), strict=True))):
        extent = -(-size // -(-size // max(1, min(size, most))))
        extents.insert(0, extent - extent % unit if unit <= extent < size else extent)
        most //= size
    cuts = (
        [slice(start, min(size, start + extent)) for start in range(0, size, extent)]
        for size, extent in zip(shape, extents, strict=True)
    )
    return itertools.product(*cuts)


def _trimmed(axes: Iterable[Axis], image: np.ndarray) -> tuple[Axes, np.ndarray]:
    """Without the inputs that are never read, parts of one correlation look alike, and share a plan."""
    starts, rest = zip(*(axis.inputs_skipped() for axis in axes), strict=True)
    trimmed = tuple(axis._replace(inputs=max(0, axis.inputs_read())) for axis in rest)
    return trimmed, image[
        :, :, :, *(slice(start, start + axis.inputs) for start, axis in zip(starts, trimmed, strict=True))
    ]


def _pieces(axes: Axes, image: np.ndarray, weights: np.ndarray) -> Iterator[tuple[Axes, np.ndarray, np.ndarray]]:
    """Cut the weights, by channels and taps, into pieces that one program can take."""
    for taps in _cut(weights.shape[3:], min(MOST_TAPS, LONGEST_SUM)):
        piece_axes, piece_image = _trimmed(map(Axis.with_taps, axes, taps), image)
        for (channels,) in _cut(weights.shape[:1], LONGEST_SUM // math.prod(axis.longest_sum for axis in piece_axes)):
            yield piece_axes, piece_image[:, :, channels], weights[channels, :, :, *taps]


def _slabs(
    axes: Axes, image: np.ndarray, weights: np.ndarray, bias: np.ndarray | None, result: np.ndarray
) -> Iterator[tuple[Axes, np.ndarray, np.ndarray, np.ndarray | None, np.ndarray]]:
    """Cut a correlation into small ones. A sample is cut alike whatever the batch."""
    phases = (1, *(axis.stride if axis.transposed else 1 for axis in axes), 1, 1)  # so that slabs share plans
    for samples, *space, groups, filters in _cut(
        (len(result), *result.shape[3:], *result.shape[1:3]), SLAB_ELEMENTS, phases
    ):
        slab_axes, slab_image = _trimmed(map(Axis.with_outputs, axes, space), image[samples, groups])
        slab_bias = None if bias is None else bias.reshape(result.shape[1:3])[groups, filters].copy()
        yield (
            slab_axes,
            slab_image,
            weights[:, groups, filters],
            slab_bias,
            result[samples, groups, filters, *space],
        )


def _correlate_in_pieces(
    axes: Axes, image: np.ndarray, weights: np.ndarray, bias: np.ndarray | None, result: np.ndarray, may_pair: bool
) -> None:
    for slab_axes, slab_image, slab_weights, slab_bias, slab in _slabs(axes, image, weights, bias, result):
        total, piece = np.zeros_like(slab, np.float64), np.empty_like(slab)
        with np.errstate(all="ignore"):
            for operands in _pieces(slab_axes, slab_image, slab_weights):
                correlate(*operands, None, piece, may_pair)
                total += piece
            slab[...] = total if slab_bias is None else total + _along_filters(slab_bias, slab)


def _repair(axes: Axes, image: np.ndarray, weights: np.ndarray, bias: np.ndarray | None, result: np.ndarray) -> None:
    """Paired axes turn an infinity into NaN. Sum the non-finite results again directly, and only those."""
    for slab_axes, slab_image, slab_weights, slab_bias, slab in _slabs(axes, image, weights, bias, result):
        if (damaged := ~np.isfinite(slab)).any():
            direct = np.empty_like(slab)
            correlate(slab_axes, slab_image, slab_weights, slab_bias, direct, may_pair=False)
            np.copyto(slab, direct, where=damaged)
