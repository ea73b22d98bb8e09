"""Sends a repeated forward call straight to its kernels. On a tiny array, checking costs more than computing."""

from typing import Any

import numpy as np

from . import _calls, _passes
from ._options import MOST_REMEMBERED, Options
from ._results import allocate
from ._threads import threads_for_call

# A program, if one is all it takes; the result's shape; and where the flattened weight has its first filter's taps.
_known: dict[tuple[Any, ...], tuple[Any, tuple[int, ...], slice]] = {}
_UNKNOWN = None, (), slice(0)


def convolve(options: Options, input: Any, weight: Any, bias: Any, out: np.ndarray | None) -> np.ndarray:
    if (
        out is not None
        or not type(input) is type(weight) is np.ndarray
        or not (bias is None or type(bias) is np.ndarray)
    ):
        return _passes.run(_calls.convolution(options, input, weight, bias), out)
    # All that the checks and the planner look at; the flags say whether an array is contiguous and aligned.
    key = (
        options,
        threads_for_call(),
        input.shape,
        input.dtype,
        input.flags.num,
        weight.shape,
        weight.dtype,
        weight.flags.num,
        bias is None or (bias.shape, bias.dtype, bias.flags.num),
    )
    program, shape, taps = _known.get(key, _UNKNOWN)
    # A zero tap may be a mask, and a non-finite result may need repair: both are for the long way round.
    if program and not (program.paired and 0 in weight.flat[taps].tolist()):
        result = allocate(shape, input.dtype)
        if not program.run(input, weight, result, bias):
            return result
        del result
    work = _calls.convolution(options, input, weight, bias)
    result = _passes.run(work)
    if not shape:
        if len(_known) >= MOST_REMEMBERED:
            _known.clear()
        taps = (
            slice(None, None, weight.size // work.layer.taps or 1)
            if work.layer.channels_last
            else slice(work.layer.taps)
        )
        _known[key] = _passes.sole_program(work, result), work.shape, taps
    return result
