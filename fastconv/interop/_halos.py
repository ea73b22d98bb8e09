"""Gives each chunk of a Dask array the window that its outputs read, and adds windows back as the adjoint."""

import itertools
from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

import dask.array as da
import numpy as np
from dask.base import tokenize
from dask.highlevelgraph import HighLevelGraph

from .._axis import BORDERS, Axis, repeated_cell

Chunks = tuple[int, ...]
Cells = slice | np.ndarray


class Window(NamedTuple):
    """The input positions that a chunk of outputs reads. Zero padding is left to the convolution."""

    start: int
    stop: int
    padding: tuple[int, int]


class Link(NamedTuple):
    source: int  # chunk numbers
    target: int
    source_cells: Cells
    target_cells: Cells


def windows(axis: Axis, mode: str, output_chunks: Chunks) -> list[Window]:
    found = []
    for first, last in itertools.pairwise([0, *itertools.accumulate(output_chunks)]):
        start = first * axis.stride - axis.before
        stop = (last - 1) * axis.stride - axis.before + (axis.taps - 1) * axis.dilation + 1
        low, high = (max(start, 0), min(stop, axis.inputs)) if mode == "constant" else (start, stop)
        found.append(Window(low, high, (low - start, stop - high)) if low < high else Window(0, 0, (stop - start, 0)))
    return found


def _links(chunks: Chunks, spans: list[Window], mode: str) -> Iterator[Link]:
    """From the input's chunks to the windows: slices inside the array, and lists of cells in its border."""
    bounds = np.cumsum([0, *chunks])
    size = int(bounds[-1])
    for number, (start, stop, _) in enumerate(spans):
        first, beyond = int(bounds.searchsorted(start, "right")) - 1, int(bounds.searchsorted(stop))
        for chunk in range(max(0, first), min(len(chunks), beyond)):
            low, high, origin = max(start, int(bounds[chunk])), min(stop, int(bounds[chunk + 1])), int(bounds[chunk])
            yield Link(chunk, number, slice(low - origin, high - origin), slice(low - start, high - start))
        outside = np.concatenate([np.arange(start, min(stop, 0)), np.arange(max(start, size), stop)])
        cells = repeated_cell(outside, size, BORDERS[mode]) if len(outside) else outside
        owners = bounds.searchsorted(cells, "right") - 1
        for chunk in np.unique(owners).tolist():
            yield Link(chunk, number, cells[owners == chunk] - bounds[chunk], outside[owners == chunk] - start)


def _take(axis: int, cells: Cells, block: np.ndarray) -> np.ndarray:
    return block[*[slice(None)] * axis, cells]


def _add_up(shape: list[int], dtype: np.dtype, axis: int, places: list[Cells], *pieces: np.ndarray) -> np.ndarray:
    block = np.zeros(shape, dtype)
    for cells, piece in zip(places, pieces, strict=True):
        if isinstance(cells, slice):
            _take(axis, cells, block)[...] += piece
        else:
            np.add.at(np.moveaxis(block, axis, 0), cells, np.moveaxis(piece, axis, 0))
    return block


def _relink(array: da.Array, axis: int, links: list[Link], lengths: Chunks) -> da.Array:
    """Pieces are cut where their chunk lies, so only halos travel between workers."""
    name = f"halo-{tokenize(array, axis, links, lengths)}"
    chunks = (*array.chunks[:axis], lengths, *array.chunks[axis + 1 :])
    arriving: list[list[Link]] = [[] for _ in lengths]
    for link in links:
        arriving[link.target].append(link)
    graph: dict[tuple[str | int, ...], tuple[object, ...]] = {}
    for index in np.ndindex(*map(len, chunks)):
        own = arriving[index[axis]]
        keys = [(f"cut-{name}", *index, number) for number in range(len(own))]
        for key, link in zip(keys, own, strict=True):
            graph[key] = (
                partial(_take, axis, link.source_cells),
                (array.name, *index[:axis], link.source, *index[axis + 1 :]),
            )
        shape = [sizes[position] for sizes, position in zip(chunks, index, strict=True)]
        graph[name, *index] = (partial(_add_up, shape, array.dtype, axis, [link.target_cells for link in own]), *keys)
    return da.Array(
        HighLevelGraph.from_collections(name, graph, [array]),
        name,
        chunks,
        meta=np.empty((0,) * array.ndim, array.dtype),
    )


def gather(array: da.Array, axis: int, spans: list[Window], mode: str) -> da.Array:
    """Along `axis`, one chunk per window."""
    return _relink(
        array, axis, list(_links(array.chunks[axis], spans, mode)), tuple(span.stop - span.start for span in spans)
    )


def scatter(array: da.Array, axis: int, spans: list[Window], mode: str, chunks: Chunks) -> da.Array:
    """The adjoint of `gather` from an array with these chunks."""
    links = [
        Link(link.target, link.source, link.target_cells, link.source_cells) for link in _links(chunks, spans, mode)
    ]
    return _relink(array, axis, links, chunks)
