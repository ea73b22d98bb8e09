"""A weight gradient, as jobs for the pool: a correlation's journey, with two legs reversed.

image -> band,  result -> sums,  band x sums -> panels -> weights
"""

from collections.abc import Callable

from .._machine.compiler import inlined
from .._machine.memory import Floats, Integers
from .._machine.primitives import call, clear
from .._machine.vector import add, load, store
from .job import (
    STREAMS,
    Block,
    Job,
    block_at,
    carry,
    carry_band,
    carry_weights,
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
from .records import Task
from .streams import IMAGE, RESULT
from .tile import EARLIER, NOTHING


@inlined
def _add_panel(job: Job, band: Floats, group: int, first_filter: int, panel: Floats, base: int) -> None:
    plan, recipe = job.plan, located_recipe(job)
    sums = operand(job, plan.result, job.task.result, group, first_filter)
    if is_moved(job, plan.result):
        carry(job, plan.result, job.task.result, group, first_filter, sums)
    for index in range(recipe.product_count):
        product = recipe.products[index]
        tile = tile_for(plan, product, first_filter)
        call(tile, product, band, sums, panel, base, sums, job.workspace + STREAMS, tile_groups(plan, group))


@inlined
def _add_box(job: Job, box: int, block: Block, panels: Floats, base: int) -> None:
    """Add a box's share of the weight gradient to a block of panels."""
    plan = job.plan
    locate(job, plan.image, box)
    locate(job, plan.result, box)
    for group in range(block.group, block.group_stop, plan.group_lanes):
        if is_moved(job, plan.image):
            carry_band(job, block, group)
        if plan.image.lines.total or plan.result.lines.total:
            is_last = group + plan.group_lanes >= block.group_stop
            next_box, next_group = (box + 1, block.group) if is_last else (box, group + plan.group_lanes)
            expect(job, IMAGE, plan.image, job.task.image, next_box, next_group, block.channel)
            expect(job, RESULT, plan.result, job.task.result, next_box, next_group, block.filter)
        band = operand(job, plan.image, job.task.image, group, block.channel)
        for first_filter in range(block.filter, block.filter_stop, plan.filter_lanes):
            _add_panel(job, band, group, first_filter, panels, base)
            panels += plan.panel_pitch


def build_weight_gradient() -> Callable[..., None]:
    def weight_gradient(task: Task, number: int, workspace: Integers, fresh: int) -> None:
        """One block of the gradient, summed over one part of the boxes."""
        job = open_job(task, workspace, fresh)
        plan = job.plan
        part, index = divmod(number, plan.blocks)
        block, shared = block_at(plan, index), task.shared + (part * plan.part_pitch + index * plan.block_size)
        panels = shared if plan.shared else job.scratch + plan.weights.block_at
        boxes = task.stop_box - task.first_box
        first, stop = boxes * part // plan.parts, boxes * (part + 1) // plan.parts
        if first == stop or plan.trims or plan.chunk_overhangs or has_empty_lanes(plan, block):
            clear(panels, plan.block_size)
        for box in range(first, stop):
            # Adding to zero would lose the sign of a zero, so the choice must not depend on the block.
            _add_box(job, task.first_box + box, block, panels, EARLIER if box > first or plan.trims else NOTHING)
        if not plan.shared:
            carry_weights(job, block, panels)

    return weight_gradient


def build_add_parts(width: int) -> Callable[..., None]:
    def add_parts(task: Task, number: int, workspace: Integers, fresh: int) -> None:
        """One panel of the gradient, after `weight_gradient`: its parts, always in the same order."""
        job = open_job(task, workspace, fresh)
        plan = job.plan
        index, place = divmod(number, plan.block_size // plan.panel_pitch)
        block, panel = block_at(plan, index), task.shared + number * plan.panel_pitch
        row, column = divmod(place, panel_count(plan, block))
        for part in range(1, plan.parts):
            addends = panel + part * plan.part_pitch
            for at in range(0, plan.panel_pitch, width):
                store(panel + at, add(load(panel + at, width), load(addends + at, width)))
        carry_weights(job, some_panels(plan, block, block.group + row * plan.group_lanes, column, column + 1), panel)

    return add_parts
