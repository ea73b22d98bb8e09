"""The arithmetic along one axis: which cells meet which taps, and how their products make outputs.

An axis is cut into tiles. A plain tile makes one output per stride phase. A paired tile makes two,
by Winograd's F(2,3), F(2,2) and F(2,1), which all share the inverse `m0 + m1 + m2`, `m1 - m2 + m3`.
No larger form is used: here each output meets only its own window, and every factor is a power of two.
"""

import functools
import math
from collections import defaultdict
from collections.abc import Iterator
from typing import Any, NamedTuple

from .._axis import Axis

Mix = tuple[tuple[int, float], ...]  # a linear combination, as (index, factor) pairs


class Product(NamedTuple):
    slot: int
    cells: Mix  # by position from the tile's origin
    taps: Mix


class Form(NamedTuple):
    products: tuple[Product, ...]
    slots: int
    outputs: tuple[Mix, ...]  # of slots; the last is the output's own
    positions: tuple[int, ...]  # of those outputs, from the tile's origin
    paired: bool
    spacing: int  # under dilation, this many paired tiles interleave
    input_step: int  # per plain tile
    output_step: int
    tiles: int

    @property
    def members(self) -> list[tuple[int, ...]]:
        """The numbers of each slot's products."""
        found: list[list[int]] = [[] for _ in range(self.slots)]
        for number, product in enumerate(self.products):
            found[product.slot].append(number)
        return list(map(tuple, found))

    def origin(self, tile: Any) -> Any:
        """The plain tile at which a tile starts. Works on arrays too."""
        return tile + tile // self.spacing * self.spacing if self.paired else tile


def spare_planes(forms: list[Form]) -> int:
    """How many products of a tile may wait at once to be gathered. See `products._destinations`."""
    waiting = [max(map(len, form.outputs)) - 1 for form in forms]
    return sum(count * math.prod(len(form.outputs) for form in forms[axis + 1 :]) for axis, count in enumerate(waiting))


# By the number of taps in a piece: (slot, cells, taps), where output 0 reads cells 0, 1, 2 and
# output 1 reads cells 1, 2, 3. Sums of cells are halved so that they cannot overflow: a masked
# loss multiplies them by zero, which must give zero.
PIECES: dict[int, list[tuple[int, dict[int, float], dict[int, float]]]] = {
    3: [
        (1, {1: 0.5, 2: 0.5}, {0: 1, 1: 1, 2: 1}),
        (2, {1: -0.5, 2: 0.5}, {0: 1, 1: -1, 2: 1}),
        (0, {0: 0.5, 2: -0.5}, {0: 2}),
        (3, {1: -0.5, 3: 0.5}, {2: 2}),
    ],
    2: [
        (1, {1: 1}, {0: 1, 1: 1}),
        (0, {0: 0.5, 1: -0.5}, {0: 2}),
        (3, {1: -0.5, 2: 0.5}, {1: 2}),
    ],
    1: [
        (0, {0: 1}, {0: 1}),
        (3, {1: 1}, {0: 1}),
    ],
}
SLOT_ORDER = (1, 2, 0, 3)  # the shared slots come first, so that an output's own slot can gather them
INVERSE: tuple[dict[int, float], ...] = ({1: 1, 2: 1, 0: 1}, {1: 1, 2: -1, 3: 1})

Reads = list[tuple[int, int]]  # (cell, tap), evenly spaced and by ascending cell


def _phases(axis: Axis) -> dict[int, Reads]:
    """What each output of a plain tile reads. A transposed axis has one output per stride phase."""
    if not axis.transposed:
        return {0: [(tap * axis.dilation - axis.before, tap) for tap in range(axis.taps)]}
    phases: dict[int, Reads] = defaultdict(list)
    for tap in reversed(range(axis.taps)):  # the flip
        back, phase = divmod(tap * axis.dilation - axis.before, axis.stride)
        phases[phase].append((-back, tap))
    return dict(sorted(phases.items()))


def _pieces(reads: Reads, chains: int) -> Iterator[Reads]:
    """Cut the taps that the two outputs can share into threes and twos, never filled up with zeros."""
    for chain in (reads[start::chains] for start in range(min(chains, len(reads)))):
        while chain:
            length = 2 if len(chain) == 4 else 3
            yield chain[:length]
            chain = chain[length:]


def _paired_products(reads: Reads, chains: int, shift: int) -> Iterator[Product]:
    for piece in _pieces(reads, chains):
        for slot, cells, taps in PIECES[len(piece)]:
            yield Product(
                slot,
                tuple((piece[0][0] + index * shift, factor) for index, factor in cells.items()),
                tuple((piece[index][1], factor) for index, factor in taps.items()),
            )


@functools.cache
def form(axis: Axis, paired: bool) -> Form:
    input_step, output_step = (1, axis.stride) if axis.transposed else (axis.stride, 1)
    common = math.gcd(axis.stride, axis.dilation)
    spacing = axis.dilation // common if paired else 1
    products: list[Product] = []
    outputs: list[tuple[int, Mix]] = []
    slots = 0
    for position, reads in _phases(axis).items():
        if paired:
            found = list(_paired_products(reads, 1 if axis.transposed else axis.stride // common, spacing * input_step))
        else:
            found = [Product(0, ((cell, 1),), ((tap, 1),)) for cell, tap in reads]
        used = sorted({product.slot for product in found}, key=SLOT_ORDER.index)
        numbers = {slot: slots + rank for rank, slot in enumerate(used)}
        products += [product._replace(slot=numbers[product.slot]) for product in found]
        for index, row in enumerate(INVERSE[: 1 + paired]):
            mix = tuple((numbers[slot], factor) for slot, factor in row.items() if slot in numbers)
            outputs.append((position + index * spacing * output_step, mix))
        slots += len(numbers)
    if axis.fills_gaps:  # an output that no tap reaches gets a slot with no products, which writes the bias
        for position in sorted(set(range(axis.stride)) - set(_phases(axis))):
            for index in range(1 + paired):
                outputs.append((position + index * spacing * output_step, ((slots, 1),)))
                slots += 1
    plain_tiles = -(-axis.outputs // output_step)
    tiles = -(-plain_tiles // (2 * spacing)) * spacing if paired else plain_tiles
    positions, mixes = zip(*outputs, strict=True)
    return Form(tuple(products), slots, mixes, positions, paired, spacing, input_step, output_step, tiles)


class Sharing(NamedTuple):
    """How a form's products share data between neighbouring tiles.

    A *strand* is one cell of every tile. A *plane* is a mix of shifted strands, and each product
    reads one plane at some shift. On a plain axis the planes are the strands themselves.
    """

    strands: tuple[int, ...]  # the position of each one's first cell
    overhangs: tuple[int, ...]  # its cells beyond one per tile
    planes: tuple[tuple[tuple[int, int, float], ...], ...]  # (strand, shift, factor)
    reads: tuple[tuple[int, int], ...]  # per product: (plane, shift)
    halo: int  # a plane's cells beyond one per tile
    reach: int  # the most that a strand is read beyond one cell per tile

    def mixes(self, strand_length: int) -> list[Mix]:
        """The planes, as mixes of starting cells, where strands of this length lie end to end."""
        return [
            tuple((strand * strand_length + shift, factor) for strand, shift, factor in plane) for plane in self.planes
        ]


@functools.cache
def sharing(axis: Axis, paired: bool, shared: bool = True) -> Sharing:
    """Without `shared`, each cell gets a strand of its own: smaller, once dilation exceeds the box."""
    this = form(axis, paired)
    period = this.origin(this.spacing) * this.input_step
    strands: dict[int, int] = {}  # by residue: the first cell
    for cell in sorted({cell for product in this.products for cell, _ in product.cells}):
        strands.setdefault(cell % period if shared else cell, cell)
    numbers = {residue: number for number, residue in enumerate(strands)}
    overhangs = [0] * len(strands)
    planes: dict[tuple[tuple[int, int, float], ...], int] = {}
    reads = []
    for product in this.products:
        terms = []
        for cell, factor in product.cells:
            residue = cell % period if shared else cell
            strand, shift = numbers[residue], (cell - strands[residue]) // period * this.spacing
            overhangs[strand] = max(overhangs[strand], shift)
            terms.append((strand, shift, factor))
        least = min(shift for _, shift, _ in terms)
        plane = tuple((strand, shift - least, factor) for strand, shift, factor in terms)
        reads.append((planes.setdefault(plane, len(planes)) if paired else terms[0][0], least))
    halo = max(shift for _, shift in reads)
    reach = halo + max((shift for plane in planes for _, shift, _ in plane), default=0)
    return Sharing(tuple(strands.values()), tuple(overhangs), tuple(planes), tuple(reads), halo, reach)


def forget() -> None:
    """Forms are remembered for one plan only: those of long kernels are large."""
    form.cache_clear()
    sharing.cache_clear()
