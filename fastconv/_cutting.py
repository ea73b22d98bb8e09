"""Cuts a correlation into smaller ones: its sums into pieces, and its result into slabs."""

import itertools
import math
from collections.abc import Iterable, Iterator

import numpy as np

from ._axis import Axes, Axis, Shape

MOST_TAPS = 2**11  # bounds the size of a plan
LONGEST_SUM = 2**14  # bounds the rounding of one float, and the size of a band
SLAB_ELEMENTS = 2**18


def fits_one_program(channels: int, axes: Iterable[Axis]) -> bool:
    taps, longest = zip(*((axis.taps, axis.longest_sum) for axis in axes), strict=True)
    return math.prod(taps) <= MOST_TAPS and channels * math.prod(longest) <= LONGEST_SUM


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


def pieces(axes: Axes, image: np.ndarray, weights: np.ndarray) -> Iterator[tuple[Axes, np.ndarray, np.ndarray]]:
    """Cut the weights, by channels and taps, into pieces that one program can take."""
    for taps in _cut(weights.shape[3:], min(MOST_TAPS, LONGEST_SUM)):
        piece_axes, piece_image = _trimmed(map(Axis.with_taps, axes, taps, strict=True), image)
        for (channels,) in _cut(weights.shape[:1], LONGEST_SUM // math.prod(axis.longest_sum for axis in piece_axes)):
            yield piece_axes, piece_image[:, :, channels], weights[channels, :, :, *taps]


def slabs(
    axes: Axes, image: np.ndarray, weights: np.ndarray, bias: np.ndarray | None, result: np.ndarray
) -> Iterator[tuple[Axes, np.ndarray, np.ndarray, np.ndarray | None, np.ndarray]]:
    """Cut a correlation into small ones. A sample is cut alike whatever the batch."""
    phases = (1, *(axis.stride if axis.transposed else 1 for axis in axes), 1, 1)  # so that slabs share plans
    for samples, *space, groups, filters in _cut(
        (len(result), *result.shape[3:], *result.shape[1:3]), SLAB_ELEMENTS, phases
    ):
        slab_axes, slab_image = _trimmed(map(Axis.with_outputs, axes, space, strict=True), image[samples, groups])
        slab_bias = None if bias is None else bias.reshape(result.shape[1:3])[groups, filters].copy()
        yield (
            slab_axes,
            slab_image,
            weights[:, groups, filters],
            slab_bias,
            result[samples, groups, filters, *space],
        )
