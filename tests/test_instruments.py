"""The benchmark's and the slowdown check's own logic. Nothing here looks at a clock."""

import json

import numpy as np
import pytest

from bench import report
from bench.contenders import CONTENDERS, Work, public_call
from bench.layers import PASSES, layer, parse_layer, read_layers
from bench.turns import check
from ci import perf_check
from ci.rows import ROWS
from fastconv import reference

from .paths import threads

AWKWARD = layer(
    "awkward", (2, 4, 7, 6), (6, 2, 3, 2), stride=(2, 1), padding=[(2, 0), (1, 1)], dilation=(1, 2), groups=2
)


@pytest.mark.parametrize("name", PASSES)
@pytest.mark.parametrize(
    "contender", [entry for entry in CONTENDERS if entry.role != "peer"], ids=lambda entry: entry.name
)
def test_contenders_compute_the_layer(contender, name):
    work = Work(AWKWARD, name, *AWKWARD.operands("float64"), last=True, threads=1)
    with threads(1):  # puts back the count that the contender sets
        entry = contender.prepare(work)
        np.testing.assert_allclose(
            entry.read(entry.call()), public_call(reference, work._replace(last=False)).call(), atol=1e-12
        )


def test_a_wrong_result_is_not_timed():
    with pytest.raises(AssertionError):
        check(np.array([1.0, 2.01]), np.array([1.0, 2.0]))


def test_layers_from_text_and_from_json(tmp_path):
    assert parse_layer("x=2,4,7,6 w=6,2,3,2 stride=2,1 padding=[2,0],[1,1] dilation=1,2 groups=2")[1:] == AWKWARD[1:]
    (tmp_path / "layers.json").write_text(json.dumps([AWKWARD._asdict() | {"source": "ignored"}]))
    assert read_layers(tmp_path / "layers.json") == [AWKWARD]
    assert (AWKWARD.y, AWKWARD.flops) == ((2, 6, 4, 6), 2 * 288 * 12)


def test_the_ratio_is_the_fastest_peers_best_time_over_ours():
    times = [
        ("fastconv", "ours", 3),
        ("fastconv", "ours", 2),
        ("A", "peer", 9),
        ("B", "peer", 8),
        ("B", "peer", 10),
        ("C", "baseline", 1),
    ]
    run = report.summarise([report.Measurement("layer", "forward", *entry, flops=10**9) for entry in times], 1, {})
    assert (run["rows"][0]["peer"], run["summary"]["median"]) == ("B", 4)


@pytest.mark.parametrize(
    ("looks", "fails"), [([1.25, 1.25, 1.25], True), ([1.5, 1.0], False), ([1.5, 1.5, 1.0], False), ([1.05], False)]
)
def test_a_slowdown_must_show_at_every_look(looks, fails):
    row, ratios = next(iter(ROWS)), iter(looks)
    slower = perf_check.slower_rows(lambda names, turns: dict.fromkeys(names, 1.0) | {row: next(ratios)})
    assert list(slower) == [row] * fails
