"""A correlation, as jobs for the pool.

image -> band,  weights -> panels,  band x panels -> sums -> result
"""

from collections.abc import Callable

from .._machine.compiler import inlined
from .._machine.memory import Floats, Integers
from .._machine.primitives import call, clear
from .job import (
    HELD_BAND,
    HELD_BIAS,
    HELD_BOX,
    STREAMS,
    Block,
    Job,
    block_at,
    carry,
    carry_band,
    carry_weights,
    channel_offset,
    expect,
    has_empty_lanes,
    is_moved,
    locate,
    located_recipe,
    open_job,
    operand,
    panel_count,
    some_panels,
    tile_for,
    tile_groups,
)
from .records import Plan, Task
from .streams import IMAGE, RESULT
from .tile import BIAS, EARLIER, NOTHING


@inlined
def _takes_up(job: Job, held: int, number: int) -> bool:
    """Note what the scratch is about to hold. False if the thread's last job left it there."""
    changed = job.workspace[held] != number + 1
    job.workspace[held] = number + 1
    return changed


@inlined
def _fetch_bias(job: Job, block: Block) -> None:
    """Laid out like a row of each panel of weights, one after the other."""
    plan, bias, row = job.plan, job.task.bias, job.scratch + job.plan.bias_at
    for group in range(block.group, block.group_stop):
        place, source = row + (group - block.group), bias + group * plan.filters
        for filter_ in range(block.filter, block.filter_stop):
            place[0] = source[filter_]
            place += plan.group_lanes


@inlined
def _pack(job: Job, block: Block, panels: Floats) -> None:
    if has_empty_lanes(job.plan, block):
        clear(panels, panel_count(job.plan, block) * job.plan.panel_pitch)
    carry_weights(job, block, panels)


@inlined
def _packed(job: Job, block: Block, index: int) -> Floats:
    plan = job.plan
    if plan.weights.in_place:
        start = block.channel * plan.weight_channel_stride
        return job.task.weights + (start + channel_offset(plan.weights, block.group, block.filter))
    if plan.shared:
        return job.task.shared + index * plan.block_size
    panels, is_held = job.scratch + plan.weights.block_at, 0
    if plan.resident:
        panels += index * plan.block_size
        is_held, job.workspace[plan.resident_at + index] = job.workspace[plan.resident_at + index], 1
    if not is_held:
        _pack(job, block, panels)
    return panels


@inlined
def _multiply_panels(job: Job, block: Block, index: int, start: int) -> None:
    """Those that are packed together. Product by product, so that each one's share of the band stays in cache."""
    plan, task, recipe = job.plan, job.task, located_recipe(job)
    stop = min(start + plan.panels_at_once, panel_count(plan, block))
    panels = _packed(job, some_panels(plan, block, block.group, start, stop), index)
    band = operand(job, plan.image, task.image, block.group, block.channel)
    sums = operand(job, plan.result, task.result, block.group, block.filter)
    base = EARLIER if block.channel else BIAS if task.has_bias else NOTHING
    for step in range(recipe.product_count):
        product = recipe.products[step]
        for panel in range(start, stop):
            tile = tile_for(plan, product, block.filter + panel * plan.filter_lanes)
            weights, out = panels + (panel - start) * plan.panel_pitch, sums + panel * plan.sums_pitch
            bias = job.scratch + (plan.bias_at + panel * plan.panel_width)
            call(tile, product, band, weights, out, base, bias, job.workspace + STREAMS, tile_groups(plan, block.group))
    if block.channel_stop == plan.channels and is_moved(job, plan.result):
        for panel in range(start, stop):
            first_filter = block.filter + panel * plan.filter_lanes
            carry(job, plan.result, task.result, block.group, first_filter, sums + panel * plan.sums_pitch)


@inlined
def _expect_after(job: Job, visit: int, has_new_band: bool) -> None:
    """The next band, and the part of the result that is written next."""
    plan = job.plan
    if has_new_band and plan.image.lines.total:
        box, index = divmod(visit - visit % plan.filter_blocks + plan.filter_blocks, plan.blocks)
        block = block_at(plan, index)
        expect(job, IMAGE, plan.image, job.task.image, box, block.group, block.channel)
    if plan.result.lines.total:  # in place, it is too late to prefetch this job's own lines
        box, index = divmod(visit + plan.result.in_place, plan.blocks)
        block = block_at(plan, index)
        expect(job, RESULT, plan.result, job.task.result, box, block.group, block.filter)


@inlined
def _add_block(job: Job, visit: int) -> None:
    """One visit of a block to a box. Blocks that differ only in their filters share a band."""
    plan = job.plan
    box, index = divmod(visit, plan.blocks)
    block = block_at(plan, index)
    if _takes_up(job, HELD_BOX, box):
        locate(job, plan.image, box)
        locate(job, plan.result, box)
    if job.task.has_bias and block.channel == 0 and _takes_up(job, HELD_BIAS, index):
        _fetch_bias(job, block)
    has_new_band = _takes_up(job, HELD_BAND, visit // plan.filter_blocks)
    _expect_after(job, visit, has_new_band)
    if has_new_band and is_moved(job, plan.image):
        carry_band(job, block, block.group)
    for start in range(0, panel_count(plan, block), plan.panels_at_once):
        _multiply_panels(job, block, index, start)


@inlined
def _tail_number(head: Plan, number: int) -> int:
    """The number of the tail's job that follows this job of the head, or -1: only a row's last box has one."""
    box, block = divmod(number, head.box_jobs)
    rows_done, boxes_done = divmod(box + 1, head.result.window.spans[1].boxes)
    return -1 if boxes_done else (rows_done - 1) * head.box_jobs + block


def build_correlate() -> Callable[..., None]:
    def correlate(task: Task, number: int, workspace: Integers, fresh: int) -> None:
        """One box of the result, for one block's filters, summed over the sections of their channels; then any tail."""
        for is_tail in range(task.plan_count):
            job, plan = open_job(task, workspace, fresh, is_tail), task.plans[is_tail]
            own_number = _tail_number(task.plans[0], number) if is_tail else number
            if own_number < 0:
                return
            row, column = divmod(own_number, plan.filter_blocks)
            for section in range(plan.channel_blocks):
                _add_block(job, (row * plan.channel_blocks + section) * plan.filter_blocks + column)

    return correlate


def build_pack_weights() -> Callable[..., None]:
    def pack_weights(task: Task, number: int, workspace: Integers, fresh: int) -> None:
        """One block of the shared panels, ahead of `correlate`."""
        job = open_job(task, workspace, fresh)
        _pack(job, block_at(job.plan, number), task.shared + number * job.plan.block_size)

    return pack_weights
