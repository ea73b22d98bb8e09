"""What a plan tells the kernels. Every size and offset counts elements, never bytes."""

from typing import NamedTuple

from .._machine.memory import ArrayData, Floats, Integers

NEVER, ALWAYS, INSIDE = range(3)  # the last is for boxes that do not overhang the array


class Span(NamedTuple):
    """One axis of a window: the runs of cells that a box touches, and their places in scratch."""

    size: int
    stride: int
    boxes: int
    advance: int  # cells from one box's origin to the next
    last: int  # no box starts beyond this
    first_boxes: Integers  # of each kind; a kind is a run of boxes that share a recipe
    kinds: int
    runs: Integers  # (position from the origin, offset in scratch, length) triples
    run_count: int
    step: int  # between the cells of a run; only a planar window's last axis has runs of several
    low: int  # the positions touched lie in range(low, high)
    high: int
    border: int  # as in `Axis`
    unit: int
    most: int  # runs that a box can have, once a border has split them


class Window(NamedTuple):
    """How a box of an array maps onto one block of scratch."""

    spans: list[Span]
    rank: int
    planar: int  # whether scratch keeps each channel's plane apart
    lane_stride: int  # in the array, between the channels or groups that lie side by side in scratch
    channel_stride: int  # the weights' "channels" are their filters
    plane_pitch: int  # in scratch, between the channels that do not lie side by side
    cells_at: int  # where the workspace keeps the list of located cells
    padded_at: int  # the scratch that must read as zero where a box overhangs the array
    padded_size: int


class Step(NamedTuple):
    """One butterfly of a transform, and the runs of elements to which it is applied."""

    butterfly: int  # the address of its kernel
    sources: Integers  # offsets along the outer axis, then along the inner
    targets: Integers
    runs: Integers  # (source offset, target offset) pairs
    run_count: int
    length: int
    from_block: int  # offsets are from the operand's block if set, else from the start of scratch
    to_block: int


class Lines(NamedTuple):
    """Cache lines to prefetch."""

    offsets: Integers  # in bytes
    total: int
    rate: int  # per tile


class Port(NamedTuple):
    """An operand's way between its array and the tile: a window, and a transform if an axis is paired."""

    inward: int
    in_place: int  # NEVER, ALWAYS or INSIDE: when the tile addresses the array itself, and nothing is moved
    window: Window
    start: int  # in the array: past taps that meet only padding, or pixels that another plan makes
    group_stride: int
    channels: int
    at_once: int  # how many of them one call moves
    apart: int  # whether they are planes, and not lanes
    locate: int  # the addresses of three kernels
    move: int
    watch: int  # zero, unless this port sends out what paired axes have summed
    steps: list[Step]
    step_count: int
    block_at: int  # in scratch: the band, the sums or the panels
    staging_at: int  # what one call moves, untransformed
    staging_size: int
    lines: Lines  # those that a job moves


class Product(NamedTuple):
    """One of the matrix products that make a box: a slot's, or a stretch of its terms. It is summed in registers."""

    tile: int  # the address of its kernel
    last_tile: int  # and of the one for a group's last filters, which may be narrower
    rows: Integers  # (left offset, out offset) pairs
    row_count: int  # whole tiles
    tall_count: int  # of those rows, how many go to tiles of full height
    terms: Integers  # (left offset, right offset) pairs
    term_count: int
    single_count: int  # the terms after those: taps that a sliding tile takes one by one
    left_at: int  # slots that differ only by these two offsets share their tables
    right_at: int
    out_at: int
    addends: Integers  # (offset, sign) of each earlier product that this one gathers
    addend_count: int
    takes_base: int  # whether it is the one that adds the bias, or what earlier channels or boxes have summed
    settles_nans: int  # whether it makes all NaNs alike, so that their bits too are reproducible
    right_pitch: int  # between columns that are not adjacent vectors, or else to a last one that steps back
    out_pitch: int  # likewise
    row_pitch: int  # for a sliding tile: between its rows in the band,
    phase_pitch: int  # between the phases of a stride there,
    tap_pitch: int  # and between its taps in the panel


class Recipe(NamedTuple):
    """The products that make one kind of box."""

    products: list[Product]
    product_count: int


class Plan(NamedTuple):
    """A whole pass, as visits of each block of the weights to each box of the image."""

    image: Port
    weights: Port
    result: Port
    recipes: list[Recipe]  # by the kind of the image's box; if it is used INSIDE, then again for unmoved boxes
    weight_channel_stride: int  # to their port, the "channels" are filters

    groups: int
    channels: int  # per group
    filters: int
    group_lanes: int  # of each, how many a panel has
    filter_lanes: int
    covered_groups: int  # by tiles: all of them, or up to a whole vector
    group_span: int  # of each, how many a block has
    channel_span: int
    filter_span: int
    channel_blocks: int  # a correlation's sections
    filter_blocks: int
    blocks: int
    boxes: int  # of the whole result
    box_jobs: int  # of a correlation: each takes all the sections of some filters
    chunk: int  # channels of a panel that are packed at once
    chunk_pitch: int
    chunk_overhangs: int  # whether a chunk reaches, in channels or in whole vectors, past what the tile writes
    trims: int  # then a gradient's products each cover only some of the taps
    parts: int  # into which a weight gradient splits its boxes
    shared: int  # whether blocks lie in `Task.shared`, and not in each thread's scratch
    resident: int  # whether a thread keeps each block that it has packed
    panels_at_once: int  # that are packed and then multiplied

    integer_words: int  # a workspace is this many integers, then `scratch_size` floats
    scratch_size: int
    cleared_size: int  # the rest is always written before it is read
    resident_at: int  # the words that say which blocks are held
    move_pitch: int  # in the band, from the channels that one call moves to the next
    sums_pitch: int
    bias_at: int
    panel_width: int
    panel_pitch: int
    block_size: int
    part_pitch: int


class Task(NamedTuple):
    """A plan and the arrays of one call."""

    image: ArrayData
    weights: ArrayData
    result: ArrayData
    bias: ArrayData  # read only if `has_bias`
    has_bias: int
    first_box: int  # the boxes that a weight gradient sums
    stop_box: int
    plans: list[Plan]  # from here on, the same for every call
    plan_count: int  # a correlation's second plan makes the tail of each row of the first's boxes
    tail_at: int  # the words of a workspace that come before the second plan's
    shared: Floats
    non_finite: Integers  # set if a NaN or an infinity was written
