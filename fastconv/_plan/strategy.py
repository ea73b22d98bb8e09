"""A way to put a problem on the tile."""

from typing import Any, NamedTuple

import numpy as np

from .._axis import Axis
from .._kernels.tile import Tile
from .pairing import Form, form
from .problem import Problem
from .tiles import Lanes

WIDE_ROW = 3  # vectors. Such rows gain more by being aligned than by running on into each other
CHANNEL_UNIT = 16  # a span of channels is whole cache lines and whole vectors


def largest_divisor(number: int, most: int) -> int:
    return max(count for count in range(1, most + 1) if number % count == 0)


class Strategy(NamedTuple):
    lanes: Lanes
    tile: Tile
    paired: tuple[bool, ...]
    channel_lanes: int  # channels that lie side by side in the band
    planar: bool  # whether the band keeps each channel's plane apart
    depth: int = 0  # multiplies summed in a register: bounds both rounding and a panel's footprint in the cache
    repeats: int = 1  # of a tile along groups, side by side
    trims: bool = False  # whether taps that meet padding are left out
    sections: int = 1  # equal spans of a correlation's channels, each moved and summed before the next
    has_tail: bool = False  # see `tails`
    slide_axis: int = -1  # counted from the batch; -1 unless the tile slides
    tap_spacing: int = 1  # in a term of a sliding tile. Along a row of pixels, its rows lie a vector apart

    @property
    def arithmetic(self) -> tuple[object, ...]:
        """With `depth`, all that orders a correlation's sums. Strategies that agree on it give the same bits."""
        term = self.tile.slide, self.slide_axis, self.tap_spacing, self.term_channels
        return term, self.paired, self.trims, self.sections, self.has_tail

    @property
    def term_channels(self) -> int:
        return self.tile.lanes if self.lanes is Lanes.CHANNELS else 1

    @property
    def row_pixels(self) -> int:
        """That one row of a correlation's tile covers, or one term of a gradient's."""
        return self.tile.lanes if self.lanes is Lanes.PIXELS else 1

    @property
    def group_lanes(self) -> int:
        return self.tile.lanes * self.repeats if self.lanes is Lanes.GROUPS else 1

    @property
    def column_filters(self) -> int:
        return self.tile.lanes if self.lanes is Lanes.FILTERS else 1

    @property
    def filter_lanes(self) -> int:
        return self.tile.columns * self.column_filters

    @property
    def panel_width(self) -> int:
        return self.group_lanes * self.filter_lanes

    @property
    def cell_width(self) -> int:
        """With a vector's gap where a round width would crowd the cells into a few of the cache's sets."""
        return self.group_lanes * self.channel_lanes + self.tile.lanes * (self.repeats % 4 == 0)

    @property
    def trims_boxes(self) -> bool:
        """Whether the last box stops where the result does. A sliding tile cannot be cut short."""
        return self.trims and self.tile.slide == 1

    def last_tile(self, filters: int) -> Tile:
        """The last panel needs only the columns that hold filters."""
        return self.tile._replace(columns=(filters - 1) % self.filter_lanes // self.column_filters + 1)

    def fills_lanes(self, problem: Problem) -> bool:
        """Whether every lane of every tile can have a filter, if need be by a last vector that steps back.

        Its overlap is safe within one tile, which loads before it stores, or where nothing is added to.
        """
        if self.lanes is not Lanes.GROUPS:
            return problem.filters % self.column_filters == 0 or self.last_tile(problem.filters).columns > 1
        has_room = (problem.groups - 1) % self.group_lanes >= self.tile.lanes
        return problem.groups % self.tile.lanes == 0 or (has_room and self.may_overlap(problem))

    def may_overlap(self, problem: Problem) -> bool:
        """An output of one stretch is stored and never added to, so two tiles, or two threads, may both compute it."""
        terms = problem.channels * problem.taps / self.term_channels
        return not problem.gradient and self.sections == self.stretches(terms) == 1

    def row_padding(self, tiles: Any, length: Any) -> Any:
        """The cells that align a row of the band, so many tiles wide. Works on arrays too."""
        aligns = self.lanes is Lanes.PIXELS and not any(self.paired)
        return aligns * (length > tiles) * (tiles >= WIDE_ROW * self.tile.lanes) * (-length % self.tile.lanes)

    def stretches(self, terms: Any) -> Any:
        """Into how many a sum of so many multiplies is cut. Works on arrays too."""
        return np.maximum(np.ceil(terms / self.depth), 1)  # an empty sum is written too

    def head(self, problem: Problem) -> Problem:
        """What is left without the tail."""
        pixels = problem.axes[-1].outputs // self.tile.lanes * self.tile.lanes
        return problem._replace(axes=(problem.axes[0], Axis(pixels, pixels))) if self.has_tail else problem

    def forms(self, problem: Problem) -> list[Form]:
        return [form(axis, paired) for axis, paired in zip(problem.axes, self.paired, strict=True)]
