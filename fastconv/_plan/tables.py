"""Assembles a plan: the three ports, the tile's products, and the map of the workspace."""

import math

import numpy as np

from .._kernels.records import ALWAYS, Plan, Recipe
from . import prefetch
from .blocking import Blocking, Keeping
from .layouts import Layout, Layouts
from .lines import with_lines
from .ports import build_port
from .problem import Problem
from .products import build_recipes
from .scratch import Scratch
from .strategy import CHANNEL_UNIT, Strategy, largest_divisor
from .tiles import Lanes

CHUNK_CELLS = 256  # weights packed at once: enough to pay for the call, few enough for the level 1 cache


def _chunk(problem: Problem, channel_span: int) -> int:
    """Whole units of channels. It must divide a span that has successors; equal chunks also share a list of cells."""
    most = max(1, CHUNK_CELLS // (CHANNEL_UNIT * problem.taps))
    units = -(-channel_span // CHANNEL_UNIT)
    even = largest_divisor(units, most)
    return min(channel_span, CHANNEL_UNIT * (even if channel_span < problem.channels else max(even, most // 4)))


def _recipes(
    layouts: Layouts, image: Layout, weights: Layout, result: Layout, band_pitch: int, chunk: int
) -> list[Recipe]:
    """For each kind of box in the band, then for each in place."""
    problem, strategy, recipes = layouts.problem, layouts.strategy, []
    channels = np.arange(0, layouts.channel_span, strategy.term_channels)
    in_panel = channels // chunk * weights.chunk_pitch + channels % chunk * strategy.panel_width
    if weights.side.in_place:
        in_panel = channels * problem.weights.axes[0]
    if image.side.in_place != ALWAYS:
        blocks, lanes = np.divmod(channels, strategy.channel_lanes)
        offsets = np.stack([blocks * band_pitch + lanes, in_panel], axis=1)
        recipes += build_recipes(layouts, image, weights, result, offsets)
    if image.side.in_place:
        offsets = np.stack([channels * problem.image.channel, in_panel], axis=1)
        recipes += build_recipes(layouts, layouts.unmoved_image(image.side), weights, result, offsets)
    return recipes


def build(problem: Problem, strategy: Strategy, blocking: Blocking) -> Plan:
    scratch, tile = Scratch(problem.itemsize), strategy.tile
    layouts = Layouts(problem, strategy, blocking, scratch)
    chunk = _chunk(problem, blocking.channel_span)
    image = layouts.image()
    unpacked = layouts.weights_in_place
    weights = (
        layouts.unpacked_weights() if unpacked else layouts.weights(chunk, -(-blocking.channel_span // chunk) * chunk)
    )
    result = layouts.result(image)

    band_pitch, sums_pitch, panel_pitch = (scratch.pitch(layout.size) for layout in (image, result, weights))
    move_pitch = image.side.at_once // strategy.channel_lanes * band_pitch
    band_size = -(-blocking.channel_span // image.side.at_once) * move_pitch
    panels = blocking.filter_span // strategy.filter_lanes
    block_size = blocking.group_span // strategy.group_lanes * panels * panel_pitch
    channel_blocks = -(-problem.channels // blocking.channel_span)
    filter_blocks = -(-problem.filters // blocking.filter_span)
    block_count = -(-problem.groups // blocking.group_span) * channel_blocks * filter_blocks
    boxes = math.prod(span.boxes for span in result.side.spans)
    kept = int(blocking.kept(problem, panel_pitch, block_size, block_count, boxes))
    resident = blocking.is_resident(boxes)
    sums_at = scratch.take(sums_pitch * (1 if problem.gradient else panels))
    bias_at = scratch.take(panels * strategy.panel_width)
    band_at, panels_at = scratch.take(band_size), scratch.take(kept)
    resident_at = scratch.take_integers(resident * block_count)

    recipes = _recipes(layouts, image, weights, result, band_pitch, chunk)
    image_port = build_port(problem, strategy, image.side, scratch, range(band_at, band_at + band_size))
    weights_port = build_port(problem, strategy, weights.side, scratch, range(panels_at, panels_at))  # never padded
    result_port = build_port(problem, strategy, result.side, scratch, range(sums_at, sums_at + result.size))
    groups, products = min(strategy.group_lanes, problem.groups), recipes[len(recipes) // 2].products
    tiles = max(1, strategy.repeats * panels * sum(math.ceil(product.row_count / tile.rows) for product in products))
    if prefetch.pays_for_image(problem, strategy):
        band_tiles = tiles if problem.gradient or channel_blocks > 1 else tiles * filter_blocks
        image_port = with_lines(image_port, groups, blocking.channel_span, problem.itemsize, band_tiles)
    if prefetch.pays_for_result(problem, strategy):
        filters = min(blocking.filter_span, problem.filters)
        result_port = with_lines(result_port, groups, filters, problem.itemsize, tiles)
    return Plan(
        image=image_port,
        weights=weights_port,
        result=result_port,
        recipes=recipes,
        weight_channel_stride=problem.weights.axes[0],
        groups=problem.groups,
        channels=problem.channels,
        filters=problem.filters,
        group_lanes=strategy.group_lanes,
        filter_lanes=strategy.filter_lanes,
        covered_groups=problem.groups + (not layouts.lanes_step_back) * (-problem.groups % tile.lanes),
        group_span=blocking.group_span,
        channel_span=blocking.channel_span,
        filter_span=blocking.filter_span,
        channel_blocks=channel_blocks,
        filter_blocks=filter_blocks,
        blocks=block_count,
        boxes=boxes,
        box_jobs=block_count // channel_blocks,
        chunk=chunk,
        chunk_pitch=weights.chunk_pitch,
        chunk_overhangs=bool(blocking.channel_span % chunk or chunk * strategy.panel_width % scratch.line),
        trims=strategy.trims,
        parts=blocking.parts,
        shared=blocking.keeping == Keeping.SHARED,
        resident=resident,
        panels_at_once=1 if blocking.keeping == Keeping.CURRENT else panels,
        integer_words=scratch.integer_words,
        scratch_size=scratch.size,
        cleared_size=band_at if strategy.lanes is Lanes.FILTERS and not problem.gradient else panels_at,
        resident_at=resident_at,
        move_pitch=move_pitch,
        sums_pitch=strategy.filter_lanes * problem.result.channel if layouts.result_in_place else sums_pitch,
        bias_at=bias_at,
        panel_width=strategy.panel_width,
        panel_pitch=strategy.filter_lanes * problem.weights.channel if unpacked else panel_pitch,
        block_size=block_size,
        part_pitch=block_count * block_size + blocking.part_gap_bytes // problem.itemsize,
    )
