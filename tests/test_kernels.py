"""The kernels against the reference, exactly, on small integers. CI runs this file for each instruction set."""

import itertools
import subprocess
import sys
from unittest import mock

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from bench.layers import LAYERS
from fastconv import reference
from fastconv._kernels.records import INSIDE
from fastconv._machine import cpu
from fastconv._plan import blocking, in_place, prefetch, repertoire
from fastconv._plan.blocking import Keeping
from fastconv._plan.tiles import Lanes, square_side, tiles

from .cases import assert_matches_reference, layer, normal, small_integers
from .fuzz import check_seed
from .guards import every_kernel_guarded
from .paths import PATHS, Path, at_random, on_path, only_keeping, only_strategies, planner, recorded_plans, threads


def around(*edges):
    return sorted({size for edge in edges for size in (edge - 1, edge, edge + 1) if size > 0})


def check(case, rng, dtype=np.float32):
    assert_matches_reference(case, *case.operands(small_integers(rng, dtype)))


@given(st.integers(0, 2**32))
def test_random_calls_stay_inside_their_arrays_and_match(seed):
    check_seed(seed)


@pytest.mark.skipif(sys.platform == "win32", reason="needs mprotect")
@pytest.mark.parametrize("at_end", [False, True])
def test_guard_pages_catch_a_stray_read(at_end):
    script = f"import ctypes, tests.guards as g; m = g.guarded(100, {at_end}); "
    script += f"ctypes.string_at(m.ctypes.data + {100 if at_end else -1}, 1)"
    assert subprocess.run([sys.executable, "-c", script], capture_output=True).returncode < 0


@pytest.mark.parametrize("row", LAYERS, ids=lambda row: row.name)
def test_benchmark_layers(row, rng):
    case = layer((1, *row.x[1:]), row.w, **row.geometry)
    check(case, rng)
    check(case.channels_last(), rng)


@pytest.mark.parametrize("path", PATHS, ids=str)
def test_sizes_around_each_tile_edge(path, rng):
    shapes = tiles(path.lanes, False, 4)
    groups = 2 if path.lanes is Lanes.GROUPS else 1
    rows = around(
        *{
            height * (tile.lanes if path.lanes is Lanes.PIXELS else 1)
            for tile in shapes
            for height in (tile.short_rows, tile.rows)
        }
    )
    columns = around(*{tile.columns * (1 if path.lanes is Lanes.PIXELS else tile.lanes) for tile in shapes})
    channels = around(square_side(4), cpu.LINE_BYTES // 4, *([] if groups > 1 else [repertoire.DEPTHS[1]]))
    with on_path(path) as used:
        for count in rows:
            check(layer((1, 2 * groups, 4, count + 2), (2 * groups, 2, 3, 3), groups=groups), rng)
        for count in columns:
            many = count if groups > 1 else 1
            check(layer((1, 3 * many, 6, 6), (count, 3, 3, 3), groups=many), rng)
            check(layer((1, 3 * many, 6, 6), (count, 3, 3, 3), groups=many).channels_last(), rng)
        for count in channels:
            check(layer((1, count * groups, 6, 5), (2 * groups, count, 3, 1), groups=groups), rng)
    assert any(map(path.admits, used))


@pytest.mark.parametrize("path", PATHS, ids=str)
def test_sizes_around_each_band_edge(path, rng):
    """With bands held to a few rows of the tile, these sizes take one, two and several, whole or cut short."""
    with on_path(path), planner(mock.patch.object(blocking, "MOST_ROWS_PER_BOX", 4)):
        for height, width in zip(around(4, 8, 16), around(4, 8, 64), strict=True):
            check(layer((2, 6, height, width), (4, 3, 3, 3), padding=1, groups=2), rng)


@pytest.mark.parametrize("channels", [3, 90], ids=["one stretch", "several"])
@pytest.mark.parametrize("padding", [0, 1])
@pytest.mark.parametrize("height", [(), (4,)], ids=["signal", "image"])
def test_rows_that_end_within_a_vector(channels, padding, height, rng):
    """With each tile in turn, so that the two vectors that overlap fall on both sides of a tile's edge."""
    for tile in (tile for tile in tiles(Lanes.PIXELS, False, 4) if tile.slide == 1):
        only_this = only_strategies(lambda way, tile=tile: way.tile == tile)
        whole_rows = mock.patch.object(
            blocking, "_even_cuts", lambda total, unit, *_: np.array([total + -total % unit])
        )
        with only_this, on_path(Path(Lanes.PIXELS, False, True)) as used, planner(whole_rows):
            for vectors in range(2, 10):
                size = *height, vectors * tile.lanes + 1 - 2 * padding
                case = layer((1, channels, *size), (tile.columns, channels, *[3] * len(size)), padding=padding)
                x, w, _ = case.operands(small_integers(rng))
                np.testing.assert_array_equal(case.forward(x, w), case.forward(x, w, module=reference))
        assert {way.tile for way in used} == {tile}


@pytest.mark.parametrize(
    "path", [path for path in PATHS if not path.paired and path.lanes is not Lanes.GROUPS], ids=str
)
def test_weights_that_are_read_in_place(path, rng):
    with on_path(path) as used, only_keeping(Keeping.IN_PLACE), recorded_plans() as plans:
        for channels, taps in ((192, 1), (192, 3), (8, 3)):
            case = layer((2, channels, 5, 6), (192, channels, taps, taps), padding="same")
            check(case, rng)
            check(case.channels_last(), rng)
    assert any(path.admits(way) and plan.weights.in_place for way, plan in zip(used, plans, strict=True))


DENSE_PATHS = [
    path for path in PATHS if path.lanes is Lanes.PIXELS or (path.lanes, path.planar) == (Lanes.FILTERS, False)
]


@pytest.mark.parametrize("keeping", Keeping, ids=lambda keeping: keeping.name.lower())
@pytest.mark.parametrize("path", DENSE_PATHS, ids=str)
def test_channels_summed_in_sections(path, keeping, rng):
    """The bias is added once. With 70 filters the last panel is short; with 64, results can be summed in place."""
    in_sections = only_strategies(lambda way: way.sections > 1 and path.admits(way))
    with in_sections, on_path(path) as used, only_keeping(keeping), every_kernel_guarded(at_end=True):
        for filters, channels, taps, padding in ((70, 384, 3, 1), (64, 384, 3, 0), (64, 400, 1, 0)):
            case = layer((3, 2 * channels, 6, 8), (2 * filters, channels, taps, taps), padding=padding, groups=2)
            for each in (case, case.channels_last()):
                x, w, _ = each.operands(small_integers(rng))
                bias = np.arange(2 * filters)
                np.testing.assert_array_equal(each.forward(x, w, bias), each.forward(x, w, bias, reference))
    assert sum(way.sections > 1 and path.admits(way) for way in used) >= 4


@pytest.mark.parametrize("lanes", [Lanes.FILTERS, Lanes.PIXELS], ids=["filters", "pixels"])
def test_a_few_channels_with_long_kernels_are_summed_in_sections(lanes, rng):
    in_sections = only_strategies(lambda way: way.sections > 1 and way.lanes is lanes and way.planar)
    with in_sections, recorded_plans() as plans, every_kernel_guarded(at_end=True):
        for channels, padding in itertools.product((3, 6), (0, 2)):
            case = layer((2, channels, 48, 36), (20, channels, 12, 12), stride=12, padding=padding)
            for each in (case, case.channels_last()):
                x, w, _ = each.operands(small_integers(rng))
                bias = np.arange(20)
                np.testing.assert_array_equal(each.forward(x, w, bias), each.forward(x, w, bias, reference))
    assert all(plan.channel_blocks > 1 for plan in plans)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("seed", range(12))
def test_rows_with_a_tail(seed, dtype):
    """Under any blocking, each job of the tail must follow one of the head, on whichever thread that is."""
    rng, lanes = np.random.default_rng(seed), cpu.current().lanes(np.dtype(dtype).itemsize)
    batch, groups, channels, filters = map(rng.choice, [(1, 2, 5), (1, 3), (56, 64, 272), (3, 16, 43)])
    pixels = lanes * rng.integers(1, 12) + rng.integers(1, repertoire.longest_tail(lanes) + 1)
    case = layer((batch, groups * channels, pixels), (groups * filters, channels, 1), groups=int(groups))
    x, w, _ = case.operands(small_integers(rng, dtype))
    bias, with_tail = np.arange(groups * filters), only_strategies(lambda way: way.has_tail)
    with with_tail, at_random(seed), threads(1 + seed % 3), recorded_plans() as plans, every_kernel_guarded(seed % 2):
        np.testing.assert_array_equal(case.forward(x, w, bias), case.forward(x, w, bias, reference))
    assert len(plans) == 2


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_transposed_runs_of_every_length(dtype, rng):
    """A run is cut into wide squares, narrow ones and single cells, and the last two may overlap."""
    with on_path(Path(Lanes.GROUPS, False, False)), every_kernel_guarded(at_end=True):
        for length in range(1, 2 * cpu.current().lanes(4) + 2):
            check(layer((1, 27, length), (27, 1, 1), groups=27), rng, dtype)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize(("channels", "filters"), [(4, 4), (8, 12), (12, 6), (24, 8)])
def test_small_groups_with_channels_last(channels, filters, dtype, rng):
    with on_path(Path(Lanes.GROUPS, False, False)):
        for groups in (3, 16, 21):
            case = layer((2, groups * channels, 5, 6), (groups * filters, channels, 3, 3), padding=1, groups=groups)
            check(case.channels_last(), rng, dtype)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("groups", [45, 64, 144])
def test_many_groups_side_by_side(groups, dtype, rng):
    wide = only_strategies(lambda way: way.repeats > 1)
    with wide, on_path(Path(Lanes.GROUPS, False, False)) as used, every_kernel_guarded(at_end=True):
        for stride, padding in itertools.product((1, 2), (0, 1)):
            case = layer((2, groups, 17, 11), (groups, 1, 3, 3), stride=stride, padding=padding, groups=groups)
            case = case.channels_last()
            assert_matches_reference(case, *case.operands(small_integers(rng, dtype)), np.arange(groups))
    assert sum(way.repeats > 1 for way in used) >= 12


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("paired", [False, True])
@pytest.mark.parametrize(("channels", "filters"), [(4, 6), (7, 4), (8, 16), (19, 9), (48, 5)])
def test_channels_that_come_last_are_dealt_out_to_planes(channels, filters, paired, dtype, rng):
    with on_path(Path(Lanes.PIXELS, paired, True)), every_kernel_guarded(at_end=channels % 2):
        for size, stride in ((6, 3), 1), ((6, 5), 1), ((4, 11), 1), ((5, 37), 1), ((9, 41), 2), ((4, 4, 18), 1):
            case = layer((2, channels, *size), (filters, channels, *[3] * len(size)), stride=stride, padding=1)
            case = case.channels_last()
            assert_matches_reference(case, *case.operands(small_integers(rng, dtype)), np.arange(filters))


def test_cells_from_memory_are_prefetched_at_the_pace_of_the_tiles(rng):
    case = layer((2, 64, 32, 32), (64, 1, 3, 3), padding=1, groups=64).channels_last()
    x, w, _ = case.operands(small_integers(rng))
    from_memory = planner(mock.patch.object(prefetch, "LEVEL3_SHARE", 0))
    with from_memory, only_strategies(lambda way: way.tile.may_repeat), recorded_plans() as plans:
        np.testing.assert_array_equal(case.forward(x, w), case.forward(x, w, module=reference))
    assert plans[0].group_lanes == 64
    assert 0 < plans[0].image.lines.rate <= 16  # a tile of eight rows reads about as many new lines
    assert not plans[0].result.lines.total


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("seed", range(8))
def test_a_last_vector_of_groups_steps_back_only_where_nothing_is_added_to(seed, dtype):
    rng, lanes = np.random.default_rng(seed), cpu.current().lanes(np.dtype(dtype).itemsize)
    groups, taps = int(lanes * rng.choice([1, 4]) + rng.integers(1, lanes)), (3, 301)[seed % 2]
    case = layer((2, groups, 20 * taps), (groups, 1, taps), stride=(1, 20)[seed % 2], groups=groups).channels_last()
    in_one_block = only_strategies(lambda way: way.tile.lanes == lanes < groups <= way.group_lanes)
    with in_one_block, at_random(seed), recorded_plans() as plans, every_kernel_guarded(at_end=True):
        assert_matches_reference(case, *case.operands(small_integers(rng, dtype)), np.arange(groups))
    assert (plans[0].covered_groups == groups) == (taps == 3)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("channels", [5, 300], ids=["one stretch", "several"])
def test_a_last_vector_of_filters_steps_back(channels, dtype, rng):
    """With one vector in its panel, it would overlap another tile's, and so the arrays are copied."""
    lanes = cpu.current().lanes(np.dtype(dtype).itemsize)
    for filters in lanes + 1, 3 * lanes - 1, 4 * lanes - 1:
        case = layer((2, 2 * channels, 300), (2 * filters, channels, 1), groups=2).channels_last()
        two_columns = only_strategies(lambda way: way.lanes is Lanes.FILTERS and way.tile.columns == 2)
        with two_columns, only_keeping(Keeping.IN_PLACE), recorded_plans() as plans, every_kernel_guarded(True):
            assert_matches_reference(case, *case.operands(small_integers(rng, dtype)), np.arange(2 * filters))
        assert plans[0].weights.in_place == plans[0].result.in_place == (filters != 3 * lanes - 1)


@pytest.mark.parametrize(
    ("lanes", "last"),
    [(Lanes.FILTERS, False), (Lanes.PIXELS, False), (Lanes.FILTERS, True)],
    ids=["filters", "pixels", "channels last"],
)
@pytest.mark.parametrize(
    ("channels", "pixels", "unmoved"),
    [(32, 96, True), (40, 96, False), (32, 100, False)],
    ids=["whole", "a short last block", "a short last box"],
)
def test_a_weight_gradient_reads_in_place_only_what_divides_evenly(lanes, last, channels, pixels, unmoved, rng):
    """Else it would read past the array, or count a pixel twice."""
    offer = blocking.candidates
    fixed = mock.patch.object(
        blocking, "candidates", lambda *problem: offer(*problem)._replace(box=(1, 48), channel_span=16)
    )
    case = layer((2, channels, pixels), (12, channels, 1))
    case = case.channels_last() if last else case
    operands = case.operands(small_integers(rng))
    with on_path(Path(lanes, False, not last)), planner(fixed), recorded_plans() as plans, every_kernel_guarded(True):
        got = case.backward(*operands, needs=(False, True, False)).weight
    np.testing.assert_array_equal(got, case.backward(*operands, reference).weight)
    assert plans[0].image.in_place == unmoved


def test_one_vector_of_channels_that_are_planes(rng):
    with on_path(Path(Lanes.CHANNELS, False, False)) as used:
        check(layer((2, cpu.current().lanes(8), 48), (8, cpu.current().lanes(8), 1)), rng, np.float64)
    assert any(way.lanes is Lanes.CHANNELS for way in used)


@pytest.mark.parametrize("mode", ["zeros", "reflect"])
@pytest.mark.parametrize("stride", [1, 2])
@pytest.mark.parametrize("lanes", [Lanes.FILTERS, Lanes.PIXELS, Lanes.GROUPS], ids=["filters", "pixels", "groups"])
def test_inner_boxes_are_read_in_place_and_give_the_same_bits(lanes, stride, mode, rng):
    channels, filters, groups = {Lanes.FILTERS: (3, 4, 1), Lanes.PIXELS: (3, 2, 1), Lanes.GROUPS: (1, 48, 48)}[lanes]
    path, strides = Path(lanes, False, lanes is Lanes.PIXELS), (stride, 1 if lanes is Lanes.PIXELS else stride)
    size, options = (64 * strides[0], 96 * strides[1] - 1), {"stride": strides, "groups": groups, "padding_mode": mode}
    case = layer((2, groups * channels, *size), (filters, channels, 3, 3), padding=1, **options)
    case = case if lanes is Lanes.PIXELS else case.channels_last()
    x, w, _ = case.operands(normal(rng))
    one_box = mock.patch.object(blocking, "_boxes", lambda *_: np.array([[1, 8, 16]]))
    one_tile = only_strategies(
        lambda way: way.tile.rows == 8 and (way.tile.slide > 1) == (lanes is Lanes.GROUPS) and not way.trims
    )
    short_rows = mock.patch.object(in_place, "LONG_ROW", 1)
    with one_tile, on_path(path), planner(one_box, short_rows), every_kernel_guarded(at_end=stride == 1):
        with recorded_plans() as plans:
            inside = case.forward(x, w)
            whole = case.operands(small_integers(rng))
            gradients = case.backward(*whole, needs=(True, True, False))
        with planner(mock.patch.object(in_place, "LEAST_INSIDE", 1)):
            moved = case.forward(x, w)
    assert plans[0].image.in_place == INSIDE
    assert inside.tobytes() == moved.tobytes()
    np.testing.assert_allclose(inside, case.forward(x, w, module=reference), atol=1e-4)
    np.testing.assert_equal(gradients[:2], case.backward(*whole, module=reference)[:2])


def boxes_of(extent):
    """So many tiles each way, or for a sliding tile, whole columns."""

    def boxes(problem, way):
        extents = [extent + -extent % way.tile.rows * (axis == way.slide_axis) for axis in range(1, len(problem.axes))]
        return np.array([[1, *extents]])

    return planner(mock.patch.object(blocking, "_boxes", boxes))


TRIMMING = {
    "filters": (lambda way: way.lanes is Lanes.FILTERS and not way.planar, 20, 12, 1),
    "planes": (lambda way: way.lanes is Lanes.FILTERS and way.planar, 3, 12, 1),
    "groups": (lambda way: way.lanes is Lanes.GROUPS and way.tile.slide == 1, 2, 32, 16),
    "sliding": (lambda way: way.lanes is Lanes.GROUPS and way.tile.slide > 1, 1, 32, 32),
    "sliding filters": (lambda way: way.lanes is Lanes.FILTERS and way.tile.slide > 1, 4, 4, 1),
}


@pytest.mark.parametrize("stride", [1, 2])
@pytest.mark.parametrize("name", TRIMMING)
def test_trimmed_boxes_of_every_kind(name, stride, rng):
    """Some outputs lie wholly in the padding, and at the far end boxes overhang the result."""
    admits, channels, filters, groups = TRIMMING[name]
    trimming = only_strategies(lambda way: way.trims and admits(way))
    with trimming, recorded_plans() as plans, every_kernel_guarded(at_end=stride == 1):
        for extent, size, padding in itertools.product((2, 24), [(3, 2), (35, 9)], [1, [(2, 0), (1, 4)]]):
            case = layer(
                (2, groups * channels, *size), (filters, channels, 3, 3), stride=stride, padding=padding, groups=groups
            )
            with boxes_of(extent):
                for each in (case, case.channels_last()):
                    assert_matches_reference(each, *each.operands(small_integers(rng)), np.arange(filters))
    assert max(len(plan.recipes) for plan in plans) >= 9


@pytest.mark.parametrize("extent", [1, 3, 24])
@pytest.mark.parametrize(("name", "groups"), [("filters", 1), ("groups", 32)])
def test_a_trimmed_result_that_ends_between_stride_phases_is_written_in_place(name, groups, extent, rng):
    for stride, taps, padding in ((2, 3, 1), (2, 3, 0), (3, 5, 2)):
        case = layer((2, 32, 13, 7), (32, 32 // groups, taps, taps), stride=stride, padding=padding, groups=groups)
        case = case.channels_last()
        operands = case.operands(small_integers(rng))
        trimming = only_strategies(lambda way: way.trims and TRIMMING[name][0](way))
        with trimming, boxes_of(extent), recorded_plans() as plans, every_kernel_guarded(at_end=True):
            got = case.backward(*operands, needs=(True, False, False)).input
        np.testing.assert_array_equal(got, case.backward(*operands, reference).input)
        assert plans[0].result.in_place


@pytest.mark.parametrize("name", TRIMMING)
def test_trimmed_bits_do_not_depend_on_the_boxes(name, rng):
    """Nor does an infinite weight meet padding in one box and not in another."""
    admits, channels, filters, groups = TRIMMING[name]
    case = layer((2, groups * channels, 19, 9), (filters, channels, 3, 3), padding=1, groups=groups).channels_last()
    (x, w, _), results = case.operands(normal(rng)), []
    w[0, 0, 0, 0] = np.inf
    for extent in (1, 4, 32):
        with only_strategies(lambda way: way.trims and admits(way)), boxes_of(extent):
            results.append(case.forward(x, w))
    assert np.isfinite(results[0][:, 0]).all()
    assert len({result.tobytes() for result in results}) == 1


def test_a_last_panel_with_fewer_columns_is_used_in_place(rng):
    tile = max((tile for tile in tiles(Lanes.FILTERS, False, 4) if tile.rows > 1), key=lambda tile: tile.columns)
    case = layer((2, 24, 12), ((tile.columns + 1) * tile.lanes, 24, 1)).channels_last()
    with only_strategies(lambda way: way.tile == tile), recorded_plans() as plans, every_kernel_guarded(at_end=True):
        check(case, rng)
    product = plans[0].recipes[0].products[0]
    assert plans[0].result.in_place
    assert product.last_tile != product.tile


@pytest.mark.parametrize("sections", [1, 5])
@pytest.mark.parametrize("paired", [False, True])
def test_strategies_with_the_same_arithmetic_give_the_same_bits(paired, sections, rng):
    """The planner relies on it, when it fits a tile to the batch."""
    case = layer((3, 160, 50), (16, 80, 3), padding=1, groups=2)
    x, w, bias, results = *case.operands(normal(rng))[:2], normal(rng)(16), []
    paths = DENSE_PATHS + [Path(Lanes.GROUPS, False, False)] * (sections == 1)
    for path in (path for path in paths if path.paired == paired):
        alike = only_strategies(lambda way: (way.trims, way.sections, way.tile.slide) == (False, sections, 1))
        cuts = mock.patch.multiple(repertoire, DEPTHS=(70, 70), _sections=lambda *_: sections)
        with alike, on_path(path) as used, planner(cuts):
            results.append(case.forward(x, w, bias).tobytes())
        assert path.admits(used[0])
        assert (used[0].sections, used[0].tile.slide) == (sections, 1)
    assert len(results) > len(set(results)) == 1


@pytest.mark.parametrize(
    ("case", "admits"),
    [
        (layer((5, 320, 49), (20, 320, 1)), lambda way: way.has_tail),
        (layer((5, 3, 700), (2, 3, 101)), lambda way: way.tile.slide == 3 and way.tap_spacing > 1),
    ],
    ids=["tail", "single taps"],
)
def test_tails_and_single_taps_give_the_same_bits_under_any_tile_and_batch(case, admits, rng):
    (x, w, _), results = case.operands(normal(rng)), set()
    for tile, batch in itertools.product(tiles(Lanes.PIXELS, False, 4), (1, 5)):
        only_this = only_strategies(lambda way, tile=tile: admits(way) and way.tile == tile and way.sections == 1)
        with only_this, on_path(Path(Lanes.PIXELS, False, True)) as used:
            first = case.forward(x[:batch], w)[0]
        if used[0].tile == tile and admits(used[0]) and used[0].sections == 1:
            results.add((tile, first.tobytes()))
    assert len(results) > len({bits for _, bits in results}) == 1


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("taps", range(2, 15))
def test_filters_of_every_height(taps, dtype, rng):
    case = layer((1, 2, 41, 37), (2, 1, taps, 3), padding=2, groups=2)
    check(case, rng, dtype)
    for height in (7, 16):
        with on_path(Path(Lanes.GROUPS, False, False)):
            check(layer((2, 16, height, 5), (16, 1, taps, 3), padding="same", groups=16).channels_last(), rng, dtype)


@pytest.mark.parametrize("lanes", [Lanes.PIXELS, Lanes.GROUPS], ids=["pixels", "groups"])
@pytest.mark.parametrize("kernel", [(32,), (47,), (301,), (1, 31), (17, 2), (1, 1, 37)], ids=str)
def test_sliding_along_a_row_and_with_single_taps_left_over(kernel, lanes, rng):
    sliding = only_strategies(lambda way: way.tile.slide > 1 and way.lanes is lanes)
    with sliding, recorded_plans() as plans, every_kernel_guarded(at_end=True):
        for width, padding, channels in ((0, 0, 1), (255, 0, 1), (150, "same", 9)):
            size = *(taps + 9 for taps in kernel[:-1]), kernel[-1] + width
            case = layer((2, 2 * channels, *size), (4, channels, *kernel), padding=padding, groups=2)
            check(case, rng)
            check(case.channels_last(), rng)
    products = [product for plan in plans for product in plan.recipes[0].products]
    assert any(product.row_pitch and bool(product.single_count) == (kernel != (32,)) for product in products)


@pytest.mark.parametrize("lanes", [Lanes.PIXELS, Lanes.GROUPS], ids=["pixels", "groups"])
@pytest.mark.parametrize("taps", [3, 4, 5])
def test_sliding_at_a_stride(lanes, taps, rng):
    sliding = only_strategies(lambda way: way.tile.stride == 2)
    with sliding, on_path(Path(lanes, False, lanes is Lanes.PIXELS)) as used:
        for height, padding in itertools.product((13, 16, 31, 58), (0, 2)):
            case = layer((2, 16, height, 35), (16, 1, taps, 3), stride=2, padding=padding, groups=16)
            check(case, rng)
            check(case.channels_last(), rng)
    assert sum(way.tile.stride == 2 and way.lanes is lanes for way in used) >= 16


SLIDING = [(Lanes.PIXELS, False), *itertools.product((Lanes.GROUPS, Lanes.FILTERS), (False, True))]


@pytest.mark.parametrize(("lanes", "trims"), SLIDING)
@pytest.mark.parametrize(("taps", "stride"), [(3, 2), (4, 2), (5, 2), (7, 3)])
def test_each_stride_phase_of_a_transposed_axis_slides_over_its_own_taps(taps, stride, lanes, trims, rng):
    groups, longest = 1 if lanes is Lanes.FILTERS else 16, -(-taps // stride)
    sliding = only_strategies(lambda way: (way.tile.slide, way.lanes, way.trims) == (longest, lanes, trims))
    with sliding, recorded_plans() as plans, every_kernel_guarded(at_end=taps % 2):
        for height, padding, extra in ((9, 0, 0), (9, 1, 1), (20, 2, 0), (20, taps, 1)):
            options = {"stride": stride, "padding": (padding, 1), "output_padding": extra, "groups": groups}
            case = layer((2, 16, height, 19), (16, 4 // groups or 1, taps, 3), True, **options)
            for each in (case, case.channels_last()):
                x, w, _ = each.operands(small_integers(rng))
                np.testing.assert_array_equal(each.forward(x, w, 1), each.forward(x, w, 1, reference))
    assert sum(bool(plan.recipes[0].products[0].row_pitch) and plan.trims == trims for plan in plans) >= 6


@pytest.mark.parametrize(("lanes", "trims"), SLIDING[1:])
@pytest.mark.parametrize(("taps", "stride"), [(3, 1), (3, 2), (5, 1)])
def test_a_tile_slides_along_rows_that_would_crowd_the_cache(taps, stride, lanes, trims, rng):
    groups = 4 if lanes is Lanes.FILTERS else 16
    case = layer((2, 16, 11, 64), (16, 16 // groups, 3, taps), stride=stride, padding=(1, 3), groups=groups)
    sliding = only_strategies(lambda way: (way.tile.slide, way.lanes, way.trims) == (taps, lanes, trims))
    with sliding, on_path(Path(lanes, False, False)) as used, every_kernel_guarded(at_end=stride == 1):
        assert_matches_reference(case.channels_last(), *case.channels_last().operands(small_integers(rng)))
    assert used[0].slide_axis == 2


@pytest.mark.parametrize(("lanes", "trims"), SLIDING)
@pytest.mark.parametrize(("width", "stride"), [(1, 2), (2, 3)])
def test_sliding_down_an_image_too_narrow_for_some_stride_phases(width, stride, lanes, trims, rng):
    groups = 4 if lanes is Lanes.FILTERS else 16
    case = layer((2, 16, 20, width), (16, 16 // groups, 3, 1), stride=(1, stride), padding=(1, 0), groups=groups)
    sliding = only_strategies(lambda way: (way.tile.slide, way.lanes, way.trims) == (3, lanes, trims))
    with sliding, every_kernel_guarded(at_end=True):
        for each in (case, case.channels_last()):
            assert_matches_reference(each, *each.operands(small_integers(rng)))


@pytest.mark.parametrize(("taps", "stride"), [(129, 2), (97, 3), (190, 4)])
def test_upsampling_a_signal_slides(taps, stride, rng):
    case = layer((2, 3, 300), (3, 2, taps), True, stride=stride, padding=5)
    x, w, _ = case.operands(small_integers(rng))
    with only_strategies(lambda way: way.tap_spacing > 1), recorded_plans() as plans, every_kernel_guarded(at_end=True):
        np.testing.assert_array_equal(case.forward(x, w), case.forward(x, w, module=reference))
    assert plans[0].recipes[0].products[0].row_pitch


@pytest.mark.parametrize("stride", [1, 2])
@pytest.mark.parametrize(("lanes", "trims"), [(Lanes.PIXELS, False), (Lanes.GROUPS, False), (Lanes.GROUPS, True)])
@pytest.mark.parametrize(("channels", "steps_back"), [(1, True), (32, False)], ids=["one stretch", "several"])
def test_a_sliding_tile_steps_back_only_where_nothing_is_added_to(channels, steps_back, lanes, trims, stride, rng):
    whole_image = mock.patch.object(blocking, "_even_cuts", lambda total, unit, *_: np.array([total + -total % unit]))
    case = layer((1, 16 * channels, 19 * stride, 21), (16, channels, 3, 3), stride=(stride, 1), padding=1, groups=16)
    sliding = only_strategies(
        lambda way: way.tile.slide == 3 and (way.lanes, way.trims, way.sections) == (lanes, trims, 1)
    )
    with sliding, planner(whole_image), recorded_plans() as plans, every_kernel_guarded(at_end=stride == 1):
        for each in (case, case.channels_last()):
            x, w, _ = each.operands(small_integers(rng))
            np.testing.assert_array_equal(each.forward(x, w), each.forward(x, w, module=reference))
    assert [plan.result.window.spans[1].advance == 19 for plan in plans] == [steps_back] * 2


@pytest.mark.parametrize(("channels", "overlaps"), [(3, True), (40, False)], ids=["one stretch", "several"])
@pytest.mark.parametrize("lanes", [Lanes.FILTERS, Lanes.PIXELS], ids=["filters", "pixels"])
def test_boxes_that_do_not_divide_the_result(lanes, channels, overlaps, rng):
    """In place, the last box overlaps the one before. Two threads may both store there, but must not both add."""
    case = layer((1, channels, 11, 37), (192, channels, 3, 3), padding=1)
    case = case if lanes is Lanes.PIXELS else case.channels_last()
    x, w, _ = case.operands(small_integers(rng))
    one_box = mock.patch.object(blocking, "_boxes", lambda _, way: np.array([[1, 8, 2 * way.tile.lanes]]))
    untrimmed = only_strategies(lambda way: not way.trims)
    with untrimmed, on_path(Path(lanes, False, lanes is Lanes.PIXELS)), planner(one_box), recorded_plans() as plans:
        np.testing.assert_array_equal(case.forward(x, w), case.forward(x, w, module=reference))
    assert plans[-1].result.in_place == overlaps


@pytest.mark.parametrize(
    "case",
    [
        layer((1, 1900, 4, 4), (3, 1900, 3, 3), padding=1),
        layer((1, 1, 16510), (2, 1, 16500), stride=2),
        layer((1, 12, 3, 3), (12, 1, 38, 38), True, stride=2),
    ],
    ids=["channels", "taps", "transposed"],
)
def test_sums_too_long_for_one_program(case, rng):
    x, w, g = case.operands(small_integers(rng))
    assert_matches_reference(case, x, w, g, np.arange(g.shape[1]))
