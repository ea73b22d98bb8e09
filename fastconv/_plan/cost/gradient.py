"""Counts the work of a weight gradient."""

from typing import Any

import numpy as np

from ..tiles import Lanes
from .multiplies import multiplies
from .sizes import Sizes
from .work import Work, ceil, spill, total


def _band(sizes: Sizes) -> Work:
    """The lines that are lost while one band meets all its panels."""
    band, sums, panels, traffic = sizes.band, sizes.sums, sizes.panels, sizes.traffic
    moved = band * (1 - traffic.image_in_place) + panels * sums * (1 - traffic.result_in_place)
    band_lost = spill(band + sums + sizes.panel + sizes.next_band, sizes.level2)
    across = sizes.strategy.planar and sizes.strategy.lanes is Lanes.FILTERS  # each row of a tile starts on a new plane
    return {
        "job": 1,
        "level 2 line": moved * spill(band + sums, sizes.level1),
        "level 2 line in tile": panels * band * spill((band + sums) / sizes.slots, sizes.level1),
        "level 3 line": moved * band_lost,
        "level 3 line in tile": panels * band * band_lost,
        "level 3 line across planes": panels * band * band_lost * across,
        "level 3 weights line": panels * sizes.panel * spill(band + sums + sizes.block, sizes.level2),
    }


def count(sizes: Sizes, threads: int) -> tuple[Any, Work]:
    """The jobs, and all their work."""
    blocking, traffic = sizes.blocking, sizes.traffic
    jobs = blocking.parts * sizes.blocks
    visits = ceil(sizes.boxes, blocking.parts) * jobs
    bands, panels = visits * sizes.group_panels, sizes.blocks * sizes.panels * sizes.group_panels
    splits_rows = (threads > 1) & (blocking.channel_span < sizes.problem.channels)  # prefetchers then steal lines
    idle = np.where(sizes.is_shared, np.maximum(1, threads / panels), 1)  # few panels are added up on few threads
    summed = {"shared line": sizes.is_shared * idle, "level 3 line": spill(sizes.block, sizes.level2)}
    return jobs, total(
        (np.minimum(jobs, threads), {"level 3 line": sizes.scratch}),
        (visits, traffic.locate()),
        (bands * sizes.band_blocks, traffic.image()),
        (bands * sizes.panels, traffic.result()),
        (bands * sizes.panels * sizes.slots, multiplies(traffic, sizes.taps * blocking.channel_span)),
        (bands, _band(sizes)),
        (jobs * sizes.block, summed),
        (sizes.blocks * idle, traffic.weights()),
        (sizes.blocks * splits_rows, {"shared run": blocking.filter_span}),
    )
