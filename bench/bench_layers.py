"""All three passes of each layer, through the public functions, beside every installed contender."""

import functools
import re
from typing import Any

import numpy as np
import pytest

from fastconv import reference

from .baselines import im2col
from .contenders import CONTENDERS, Contender, Entry, Work, public_call
from .layers import LAYERS, PASSES, Layer, parse_layer, read_layers
from .report import Measurement
from .turns import check, take_turn


def pytest_generate_tests(metafunc: pytest.Metafunc) -> None:
    """A row's contenders follow each other. Its turns lie far apart, so that no slow spell covers them all."""
    option = metafunc.config.getoption
    layers = read_layers(option("layers_file")) if option("layers_file") else LAYERS
    layers = (
        [parse_layer(option("layer"))]
        if option("layer")
        else [layer for layer in layers if re.search(option("layers"), layer.name)]
    )
    turns = [
        pytest.param(layer, name, contender, id=f"{layer.name}-{name}-{contender.name}-{turn}")
        for turn in range(option("turns"))
        for layer in layers
        for name in PASSES
        for contender in CONTENDERS
        if contender.installed
        and contender.takes(layer, name, option("dtype"), option("layout") == "last")
        and (contender.role != "baseline" or (turn == 0 and not option("no_baselines")))
    ]
    metafunc.parametrize(("layer", "name", "contender"), turns)


@functools.lru_cache(maxsize=3)
def _operands(layer: Layer, dtype: str) -> list[np.ndarray]:
    return layer.operands(dtype)


@functools.lru_cache(maxsize=3)
def _expected(layer: Layer, name: str, dtype: str) -> np.ndarray:
    if max(layer.stride) > 1:  # the reference multiplies by the zeros that it inserts: 1024 times the work at stride 32
        return im2col(layer, name, *_operands(layer, dtype))
    return public_call(reference, Work(layer, name, *_operands(layer, dtype), last=False, threads=1)).call()


_checked: set[tuple[Layer, str, str]] = set()


def bench_layer(
    benchmark: Any,
    request: pytest.FixtureRequest,
    measurements: list[Measurement],
    layer: Layer,
    name: str,
    contender: Contender,
) -> None:
    option, timed = request.config.getoption, contender.shrink(layer)
    work = Work(timed, name, *_operands(timed, option("dtype")), option("layout") == "last", option("threads"))
    entry: Entry = contender.prepare(work)
    got = entry.call()
    if (layer, name, contender.name) not in _checked:
        check(entry.read(got), _expected(timed, name, option("dtype")))
        _checked.add((layer, name, contender.name))
    del got
    measurements.append(
        Measurement(layer.name, name, contender.name, contender.role, take_turn(benchmark, entry.call), timed.flops)
    )
