"""The two operations, as jobs for the pool. They make the same journey, with two legs reversed:

    correlate          image -> band,  weights -> panels,  band x panels -> sums -> result
    weight gradient    image -> band,  result -> sums,     band x sums -> panels -> weights

A panel holds the weights of one tile's width of filters; a block is the panels of one job.
"""

from collections.abc import Callable

from .._machine.compiler import inlined
from .._machine.memory import Floats, Integers
from .._machine.primitives import call, clear
from .._machine.vector import add, load, store
from .job import (
    HELD_BAND,
    HELD_BIAS,
    HELD_BOX,
    STREAMS,
    Block,
    Job,
    block_at,
    box_start,
    carry,
    carry_band,
    carry_weights,
    expect_image,
    expect_result,
    locate,
    open_job,
)
from .records import Task


@inlined
def _takes_up(job: Job, held: int, number: int) -> bool:
    """Note what the scratch is about to hold. False if the thread's last job left it there."""
    changed = job.workspace[held] != number + 1
    job.workspace[held] = number + 1
    return changed


@inlined
def _fetch_bias(job: Job, block: Block) -> None:
    """One row per panel, laid out like a row of its weights."""
    plan, bias, row = job.plan, job.task.bias, job.scratch + job.plan.bias_at
    lane_stride = plan.filters if plan.group_lanes > 1 else 1
    for first_filter in range(block.filter, block.filter_stop, plan.filter_lanes):
        first = block.group * plan.filters + first_filter
        lane, lanes = 0, (block.group_stop - block.group) * min(plan.filter_lanes, plan.filters - first_filter)
        while lane < lanes:
            row[lane] = bias[first + lane * lane_stride]
            lane += 1
        row += plan.panel_width


@inlined
def _multiply(job: Job, index: int, band: Floats, right: Floats, out: Floats, bias: Floats) -> None:
    plan = job.plan
    call(plan.multiply, plan.products[index], band, right, out, bias, job.workspace + STREAMS)


@inlined
def _multiply_panels(job: Job, band: Floats, panels: Floats, count: int, sums: Floats) -> None:
    """Slot by slot, so that one slot's share of the band stays in cache for all the panels."""
    plan = job.plan
    for index in range(plan.product_count):
        for panel in range(count):
            weights, bias = panels + panel * plan.panel_pitch, job.scratch + (plan.bias_at + panel * plan.panel_width)
            _multiply(job, index, band, weights, sums + panel * plan.sums_pitch, bias)


@inlined
def _pack_block(job: Job, block: Block, panels: Floats) -> None:
    if block.filter_stop % job.plan.filter_lanes or block.group_stop % job.plan.group_lanes:
        clear(panels, job.plan.block_size)  # some lanes will stay empty
    carry_weights(job, block, panels)


@inlined
def _packed(job: Job, block: Block, index: int) -> Floats:
    plan = job.plan
    if plan.shared:
        return job.task.shared + index * plan.block_size
    place = index if plan.resident > 1 else 0
    panels = job.scratch + (plan.panels_at + place * plan.block_size)
    if _takes_up(job, plan.resident_at + place, index):
        _pack_block(job, block, panels)
    return panels


@inlined
def _band(job: Job, number: int, block: Block) -> Floats:
    """The job's box of the image. The blocks of one group's filters follow each other, and share it."""
    plan = job.plan
    if _takes_up(job, HELD_BAND, number // plan.filter_blocks):
        if not plan.image.in_place:
            carry_band(job, block, block.group)
        following = number - number % plan.filter_blocks + plan.filter_blocks
        expect_image(job, following // plan.blocks, block_at(plan, following % plan.blocks).group, 0)
    if plan.image.in_place:
        return box_start(plan.image, job.task.image, number // plan.blocks, block.group, 0)
    return job.scratch + plan.band_at


@inlined
def _sums(job: Job, number: int, block: Block) -> Floats:
    plan = job.plan
    expected = number + plan.result.in_place  # in place, it is too late to prefetch this job's own lines
    expected_block = block_at(plan, expected % plan.blocks)
    expect_result(job, expected // plan.blocks, expected_block.group, expected_block.filter)
    if plan.result.in_place:
        return box_start(plan.result, job.task.result, number // plan.blocks, block.group, block.filter)
    return job.scratch + plan.sums_at


def build_correlate() -> Callable[..., None]:
    def correlate(task: Task, number: int, workspace: Integers, fresh: int) -> None:
        """One box of the result, for one block of filters."""
        job, plan = open_job(task, workspace, fresh), task.plan
        box, index = number // plan.blocks, number % plan.blocks
        block = block_at(plan, index)
        if _takes_up(job, HELD_BOX, box):
            locate(job, plan.image, box)
            locate(job, plan.result, box)
        if task.has_bias and _takes_up(job, HELD_BIAS, index):
            _fetch_bias(job, block)
        count = (block.filter_stop - block.filter + plan.filter_lanes - 1) // plan.filter_lanes
        sums = _sums(job, number, block)
        _multiply_panels(job, _band(job, number, block), _packed(job, block, index), count, sums)
        for panel in range(0 if plan.result.in_place else count):
            first_filter = block.filter + panel * plan.filter_lanes
            carry(job, plan.result, task.result, block.group, first_filter, sums + panel * plan.sums_pitch)

    return correlate


def build_pack_weights() -> Callable[..., None]:
    def pack_weights(task: Task, number: int, workspace: Integers, fresh: int) -> None:
        """One block of the shared panels, ahead of `correlate`."""
        job = open_job(task, workspace, fresh)
        _pack_block(job, block_at(job.plan, number), task.shared + number * job.plan.block_size)

    return pack_weights


@inlined
def _add_box(job: Job, box: int, block: Block, panels: Floats) -> None:
    """Add a box's share of the weight gradient to a block of panels."""
    plan, sums = job.plan, job.scratch + job.plan.sums_at
    locate(job, plan.image, box)
    locate(job, plan.result, box)
    for group in range(block.group, block.group_stop, plan.group_lanes):
        carry_band(job, block, group)
        following = (
            (box, group + plan.group_lanes) if group + plan.group_lanes < block.group_stop else (box + 1, block.group)
        )
        expect_image(job, following[0], following[1], block.channel)
        expect_result(job, following[0], following[1], block.filter)
        for first_filter in range(block.filter, block.filter_stop, plan.filter_lanes):
            carry(job, plan.result, job.task.result, group, first_filter, sums)
            for index in range(plan.product_count):
                _multiply(job, index, job.scratch + plan.band_at, sums, panels, sums)
            panels += plan.panel_pitch


def build_weight_gradient() -> Callable[..., None]:
    def weight_gradient(task: Task, number: int, workspace: Integers, fresh: int) -> None:
        """One block of the gradient, summed over one part of the boxes."""
        job = open_job(task, workspace, fresh)
        plan = job.plan
        part, block = number // plan.blocks, block_at(plan, number % plan.blocks)
        panels = task.shared + number * plan.block_size if plan.shared else job.scratch + plan.panels_at
        clear(panels, plan.block_size)
        first, boxes = task.first_box, task.stop_box - task.first_box
        for box in range(first + boxes * part // plan.parts, first + boxes * (part + 1) // plan.parts):
            _add_box(job, box, block, panels)
        if not plan.shared:
            carry_weights(job, block, panels)

    return weight_gradient


def build_add_parts(width: int) -> Callable[..., None]:
    def add_parts(task: Task, number: int, workspace: Integers, fresh: int) -> None:
        """One block of the gradient, after `weight_gradient`: its parts, always in the same order."""
        job = open_job(task, workspace, fresh)
        plan = job.plan
        panels = task.shared + number * plan.block_size
        for part in range(1, plan.parts):
            addends = panels + part * plan.blocks * plan.block_size
            for at in range(0, plan.block_size, width):
                store(panels + at, add(load(panels + at, width), load(addends + at, width)))
        carry_weights(job, block_at(plan, number), panels)

    return add_parts
