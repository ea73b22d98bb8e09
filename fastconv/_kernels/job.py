"""What every job does: open its thread's workspace, and carry operands through their ports.

A panel holds the weights of one tile's width of filters; a block is the panels that meet one box together.
"""

from typing import NamedTuple

from .._machine.compiler import inlined
from .._machine.memory import Floats, Integers
from .._machine.primitives import call, clear, recast
from .locate import IN_PLACE, ORIGIN, RECIPE, box_origin
from .records import Plan, Port, Product, Recipe, Task
from .streams import aim

# The first words of a workspace say what its scratch still holds from the last job, plus one.
HELD_BOX, HELD_BAND, HELD_BIAS = range(3)
STREAMS = 3  # then come the prefetch streams
STATE_WORDS = 16


class Job(NamedTuple):
    task: Task
    plan: Plan
    workspace: Integers
    scratch: Floats


class Block(NamedTuple):
    """Where a block of weights starts and stops."""

    group: int
    channel: int
    filter: int
    group_stop: int
    channel_stop: int
    filter_stop: int


@inlined
def open_job(task: Task, workspace: Integers, fresh: int, is_tail: int = 0) -> Job:
    plan, workspace = task.plans[is_tail], workspace + is_tail * task.tail_at
    scratch = recast(workspace + plan.integer_words, task.shared)
    if fresh:  # lanes that nothing fills must not hold NaNs, or slow subnormals, from another call
        clear(workspace, plan.integer_words)
        clear(scratch, plan.cleared_size)
    return Job(task, plan, workspace, scratch)


@inlined
def block_at(plan: Plan, index: int) -> Block:
    group = index // (plan.filter_blocks * plan.channel_blocks) * plan.group_span
    channel = index // plan.filter_blocks % plan.channel_blocks * plan.channel_span
    first_filter = index % plan.filter_blocks * plan.filter_span
    return Block(
        group,
        channel,
        first_filter,
        min(group + plan.group_span, plan.groups),
        min(channel + plan.channel_span, plan.channels),
        min(first_filter + plan.filter_span, plan.filters),
    )


@inlined
def panel_count(plan: Plan, block: Block) -> int:
    """Per group."""
    return (block.filter_stop - block.filter + plan.filter_lanes - 1) // plan.filter_lanes


@inlined
def some_panels(plan: Plan, block: Block, group: int, start: int, stop: int) -> Block:
    """Of those in the block that begin with this group. Beyond the block's last, there are no groups."""
    group_stop = min(group + plan.group_lanes, block.group_stop)
    first, last = block.filter + start * plan.filter_lanes, block.filter + stop * plan.filter_lanes
    return Block(group, block.channel, first, group_stop, block.channel_stop, min(last, block.filter_stop))


@inlined
def tile_for(plan: Plan, product: Product, first_filter: int) -> int:
    return product.tile if first_filter + plan.filter_lanes < plan.filters else product.last_tile


@inlined
def tile_groups(plan: Plan, group: int) -> int:
    """How many one call of a tile covers, from this one on."""
    return min(plan.group_lanes, plan.covered_groups - group)


@inlined
def has_empty_lanes(plan: Plan, block: Block) -> bool:
    return block.filter_stop % plan.filter_lanes != 0 or block.group_stop % plan.group_lanes != 0


@inlined
def _header(job: Job, port: Port) -> Integers:
    return job.workspace + port.window.cells_at


@inlined
def locate(job: Job, port: Port, box: int) -> None:
    call(port.locate, port, box, _header(job, port), job.scratch)


@inlined
def channel_offset(port: Port, group: int, channel: int) -> int:
    return port.start + group * port.group_stride + channel * port.window.channel_stride


@inlined
def is_moved(job: Job, port: Port) -> bool:
    """Whether the located box goes through scratch."""
    return not _header(job, port)[IN_PLACE]


@inlined
def located_recipe(job: Job) -> Recipe:
    return job.plan.recipes[_header(job, job.plan.image)[RECIPE]]


@inlined
def operand(job: Job, port: Port, array: Floats, group: int, channel: int) -> Floats:
    """Where the tile finds the located box, from this channel on."""
    if is_moved(job, port):
        return job.scratch + port.block_at
    return array + (_header(job, port)[ORIGIN] + channel_offset(port, group, channel))


@inlined
def expect(job: Job, stream: int, port: Port, array: Floats, box: int, group: int, channel: int) -> None:
    """Have the tiles that run from now on prefetch this part of an array."""
    start = array + (box_origin(port.window, box) + channel_offset(port, group, channel))
    aim(job.workspace + (STREAMS + stream), start, port.lines)


@inlined
def _transform(port: Port, scratch: Floats, block: Floats) -> None:
    for index in range(port.step_count):
        call(port.steps[index].butterfly, port.steps[index], scratch, block)


@inlined
def carry(job: Job, port: Port, array: Floats, group: int, channel: int, block: Floats) -> None:
    """Bring one block's channels of the located box into `block`, or send them out, as the port goes."""
    plan, start = job.plan, array + channel_offset(port, group, channel)
    groups, channels = min(plan.group_lanes, plan.groups - group), min(port.at_once, port.channels - channel)
    planes, lanes = (channels, groups) if port.apart else (1, channels)
    untransformed = job.scratch + port.staging_at if port.step_count else block
    if not port.inward:
        _transform(port, job.scratch, block)
    if port.watch:
        call(port.watch, untransformed, port.staging_size, job.task.non_finite)
    call(port.move, port.window, _header(job, port), start, untransformed, planes, lanes)
    if port.inward:
        _transform(port, job.scratch, block)


@inlined
def carry_band(job: Job, block: Block, group: int) -> None:
    band = job.scratch + job.plan.image.block_at
    for channel in range(block.channel, block.channel_stop, job.plan.image.at_once):
        carry(job, job.plan.image, job.task.image, group, channel, band)
        band += job.plan.move_pitch


@inlined
def carry_weights(job: Job, block: Block, panels: Floats) -> None:
    """Pack a block of weights into panels, or unpack a block of their gradient."""
    plan = job.plan
    for channel in range(block.channel, block.channel_stop, plan.chunk):
        locate(job, plan.weights, channel // plan.chunk)
        panel, panels = panels, panels + plan.chunk_pitch
        for group in range(block.group, block.group_stop, plan.group_lanes):
            for first_filter in range(block.filter, block.filter_stop, plan.filter_lanes):
                carry(job, plan.weights, job.task.weights, group, first_filter, panel)
                panel += plan.panel_pitch
