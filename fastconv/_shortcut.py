"""Sends a repeated call straight to its kernels. On a small array, checking costs more than computing."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from . import _passes
from ._calls import Kind, Pass
from ._options import MOST_REMEMBERED, Options
from ._results import allocate
from ._threads import threads_for_call


class _Known(NamedTuple):
    program: Any  # None if the call takes more than one program
    shape: tuple[int, ...]
    dtype: np.dtype
    kind: Kind
    taps: slice  # where the flattened weight has one filter's


_known: dict[tuple[Any, ...], _Known] = {}


def _traits(argument: Any) -> Any:
    """All that the checks and the planner look at: true for None, and false for an argument of no simple kind."""
    if type(argument) is np.ndarray:
        return argument.shape, argument.dtype, argument.flags.num  # the flags: contiguous? aligned?
    if type(argument) is tuple:
        return {*map(type, argument)} == {int} and argument
    return argument is None


def run(
    check: Callable[..., Pass], options: Options, first: Any, second: Any, third: Any, out: np.ndarray | None
) -> np.ndarray:
    """Run the pass `check(options, first, second, third)`."""
    key = (check, options, threads_for_call(), _traits(first), _traits(second), _traits(third))
    known = _known.get(key)
    if known and known.program and out is None and (result := _rerun(known, first, second, third)) is not None:
        return result
    work = check(options, first, second, third)
    result = _passes.run(work, out)
    if not known and out is None and all(map(_traits, (first, second, third))):
        if len(_known) >= MOST_REMEMBERED:
            _known.clear()
        layer = work.layer
        arrays = [id(argument) for argument in (first, second, third) if type(argument) is np.ndarray]
        # An array that holds a shape, or a tuple that holds data, would not be told apart by its traits.
        as_given = {id(work.first), id(work.second)} <= set(arrays) and len(arrays) == 2 + (work.bias is not None)
        taps = (
            slice(None, None, layer.channels * layer.groups * layer.filters or 1)
            if layer.channels_last
            else slice(layer.taps)
        )
        _known[key] = _Known(
            _passes.sole_program(work, result) if as_given else None, work.shape, result.dtype, work.kind, taps
        )
    return result


def _rerun(known: _Known, first: Any, second: Any, third: Any) -> np.ndarray | None:
    """A zero tap may be a mask, and a non-finite result may need repair: both are for the long way round."""
    program, shape, dtype, kind, taps = known
    result = allocate(shape, dtype)
    if kind is Kind.WEIGHT:
        return None if program.run(first, result, third, None, 0, program.boxes) else result
    if program.paired and 0 in second.flat[taps].tolist():
        return None
    image, bias = (third, None) if type(first) is tuple else (first, third)
    return None if program.run(image, second, result, bias) else result
