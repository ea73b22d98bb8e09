"""Assembles a plan: the three ports, the tile's offset tables, and the map of the workspace."""

import functools
import itertools
import math
from collections.abc import Sequence

import numpy as np

from .._kernels.records import Plan, Slot
from .._kernels.tile import build_multiply
from .._machine.compiler import kernel
from .blocking import Blocking
from .pairing import Form
from .ports import Layout, Ports, padded_in_place
from .problem import Problem
from .scratch import Scratch
from .strategy import Lanes, Strategy

CHUNK_CELLS = 160  # weights packed at once: enough to pay for the call, few enough for the level 1 cache


def _outer_sum(offsets: Sequence[np.ndarray]) -> np.ndarray:
    return functools.reduce(np.add.outer, offsets).ravel()


def _pixels(
    strategy: Strategy, box: tuple[int, ...], band_pitches: list[int], scratch: Scratch
) -> tuple[np.ndarray, list[int], int]:
    """The (band, sums) offsets of a box's tiles, or vectors of tiles; the sums' pitches; and one slot's size."""
    shape, unit = list(box), strategy.panel_width
    starts = [np.arange(extent) for extent in box]
    if strategy.lanes is Lanes.PIXELS:
        lanes, unit = strategy.tile.lanes, 1
        shape[-1] = -(-box[-1] // lanes) * lanes
        starts[-1] = starts[-1][::lanes]
        if len(box) > 1 and band_pitches[-2] < shape[-1]:  # narrow rows: run on through the halo into the next
            shape[-1] = band_pitches[-2]
            starts[-2:] = [np.arange(1), np.arange(0, (box[-2] - 1) * shape[-1] + box[-1], lanes)]
            shape[-2] = -(-len(starts[-1]) * lanes // shape[-1])
    pitches = [unit * math.prod(shape[axis + 1 :]) for axis in range(len(shape))]
    table = [
        _outer_sum([start * pitch for start, pitch in zip(starts, side, strict=True)])
        for side in (band_pitches, pitches)
    ]
    return np.stack(table, axis=1), pitches, math.prod(shape) * strategy.panel_width


def _carries_bias(form: Form) -> list[bool]:
    """Per slot: whether it feeds one output only."""
    feeds = np.bincount([slot for mix in form.outputs for slot, _ in mix])
    return [count == 1 for count in feeds]


def _slots(
    forms: list[Form], image: Layout, weights: Layout, result: Layout, channels: np.ndarray, channels_outermost: bool
) -> list[Slot]:
    """Each slot's terms: its products, times `channels`, a table of (band, panel) offsets."""
    members = []
    for form in forms:
        owners = np.array([product.slot for product in form.products])
        members.append(np.split(np.argsort(owners, kind="stable"), np.cumsum(np.bincount(owners))[:-1]))
    biased = [_carries_bias(form) for form in forms]
    slots = []
    for index in itertools.product(*(range(form.slots) for form in forms)):
        chosen = [members[axis][slot] for axis, slot in enumerate(index)]
        sides = [
            _outer_sum([places[which] for places, which in zip(side.places, chosen, strict=True)])
            for side in (image, weights)
        ]
        products = np.stack(sides, axis=1)
        taps = (channels[:, None] + products if channels_outermost else products[:, None] + channels).reshape(-1, 2)
        sums_at = sum(int(places[slot]) for places, slot in zip(result.places, index, strict=True))
        slots.append(Slot(taps, len(taps), sums_at, all(biased[axis][slot] for axis, slot in enumerate(index))))
    return slots


def _chunk(problem: Problem, channel_span: int, line: int) -> int:
    """Whole cache lines of channels, unless there is only one chunk. It divides a span that has successors."""
    lines = max(1, CHUNK_CELLS // (line * math.prod(axis.taps for axis in problem.axes)))
    if channel_span < problem.channels:
        lines = max(divisor for divisor in range(1, lines + 1) if channel_span // line % divisor == 0)
    return min(lines * line, channel_span)


def build(problem: Problem, strategy: Strategy, blocking: Blocking) -> Plan:
    scratch = Scratch(problem.itemsize)
    ports = Ports(problem, strategy, blocking.box, scratch)
    chunk = _chunk(problem, blocking.channel_span, 16)
    image = ports.image()
    weights = ports.weights(chunk, -(-blocking.channel_span // chunk) * chunk)
    pixels, sums_pitches, slot_size = _pixels(strategy, blocking.box, image.pitches, scratch)
    result = ports.result(sums_pitches, slot_size)

    band_pitch, sums_pitch, panel_pitch = (scratch.pitch(layout.size) for layout in (image, result, weights))
    band_size = -(-blocking.channel_span // strategy.channel_lanes) * band_pitch
    panels = blocking.filter_span // strategy.filter_lanes
    block_size = blocking.group_span // strategy.group_lanes * panels * panel_pitch
    band_at, sums_at = scratch.take(band_size), scratch.take(sums_pitch * (1 if problem.gradient else panels))
    bias_at, zeros_at = scratch.take(panels * strategy.panel_width), scratch.take(strategy.panel_width)
    panels_at = 0 if blocking.shared else scratch.take(block_size)

    blocks, lanes = np.divmod(np.arange(blocking.channel_span), strategy.channel_lanes)
    channels = np.stack([blocks * band_pitch + lanes, np.arange(blocking.channel_span) * strategy.panel_width], axis=1)
    slots = _slots(ports.forms, image, weights, result, channels, strategy.channel_lanes == 1)
    channel_blocks, filter_blocks = (
        -(-problem.channels // blocking.channel_span),
        -(-problem.filters // blocking.filter_span),
    )
    return Plan(
        image=padded_in_place(image.port, band_at, band_size),
        weights=weights.port,
        result=padded_in_place(result.port, sums_at, result.size),
        multiply=kernel(build_multiply, problem.dtype, *strategy.tile).address,
        slots=slots,
        slot_count=len(slots),
        pixels=pixels,
        pixel_count=len(pixels),
        column_pitch=result.port.window.lane_pitch,
        groups=problem.groups,
        channels=problem.channels,
        filters=problem.filters,
        group_lanes=strategy.group_lanes,
        filter_lanes=strategy.filter_lanes,
        group_span=blocking.group_span,
        channel_span=blocking.channel_span,
        filter_span=blocking.filter_span,
        channel_blocks=channel_blocks,
        filter_blocks=filter_blocks,
        blocks=-(-problem.groups // blocking.group_span) * channel_blocks * filter_blocks,
        chunk=chunk,
        parts=blocking.parts,
        shared=blocking.shared,
        integer_words=scratch.integer_words,
        scratch_size=scratch.size,
        band_at=band_at,
        band_pitch=band_pitch,
        sums_at=sums_at,
        sums_pitch=sums_pitch,
        bias_at=bias_at,
        zeros_at=zeros_at,
        panels_at=panels_at,
        panel_width=strategy.panel_width,
        panel_pitch=panel_pitch,
        block_size=block_size,
    )
