"""Sends a repeated call straight to its kernels. On a small array, checking costs more than computing."""

from collections.abc import Callable
from typing import Any

import numpy as np

from . import _passes
from ._calls import Kind, Pass
from ._options import MOST_REMEMBERED, Options
from ._results import allocator
from ._threads import threads_for_call

Rerun = Callable[[Any, Any, Any], np.ndarray | None]

_known: dict[tuple[Any, ...], Rerun | None] = {}  # None if the call takes more than one run of one program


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
    key = (check, options, threads_for_call(), _traits(first), _traits(second), third is None or _traits(third))
    if out is None and (rerun := _known.get(key)) and (result := rerun(first, second, third)) is not None:
        return result
    work = check(options, first, second, third)
    result = _passes.run(work, out)
    if out is None and all(key[-3:]) and key not in _known:
        if len(_known) >= MOST_REMEMBERED:
            _known.clear()
        arrays = [id(argument) for argument in (first, second, third) if type(argument) is np.ndarray]
        # An array that holds a shape, or a tuple that holds data, would not be told apart by its traits.
        as_given = {id(work.first), id(work.second)} <= set(arrays) and len(arrays) == 2 + (work.bias is not None)
        _known[key] = _rerun(work, result) if as_given else None
    return result


def _rerun(work: Pass, result: np.ndarray) -> Rerun | None:
    """A zero tap may be a mask, and a non-finite result may need repair: both are for the long way round."""
    if (sole := _passes.sole_program(work, result)) is None:
        return None
    program, writes_all = sole
    layer, shape, dtype, launch, paired = work.layer, work.shape, result.dtype, program.run, program.paired
    make: Callable[..., np.ndarray] = allocator(shape) if writes_all else np.zeros
    filter_pitch = layer.channels * layer.groups * layer.filters
    one_filter = slice(None, None, filter_pitch) if layer.channels_last else slice(layer.taps)

    def weight_gradient(image: Any, _: Any, gradient: Any) -> np.ndarray | None:
        result = make(shape, dtype)
        return None if launch(image, result, gradient, None, 0, program.boxes) else result

    def correlation(first: Any, weights: Any, third: Any) -> np.ndarray | None:
        if paired and 0 in weights.ravel()[one_filter].tolist():
            return None
        result = make(shape, dtype)
        failed = launch(third, weights, result, None) if type(first) is tuple else launch(first, weights, result, third)
        return None if failed else result

    return weight_gradient if work.kind is Kind.WEIGHT else correlation
