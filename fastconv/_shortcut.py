"""Sends a repeated forward call straight to its kernels. On a tiny array, checking costs more than computing."""

from typing import Any

import numpy as np

from . import _calls, _passes
from ._options import Options
from ._threads import threads_for_call

MOST_REMEMBERED = 256

_known: dict[
    tuple[Any, ...], tuple[Any, tuple[int, ...]]
] = {}  # a program, if one is all it takes, and the result's shape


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
    program, shape = _known.get(key, (None, ()))
    if program:
        result = np.empty(shape, input.dtype)
        program.run(input, weight, result, bias)
        return result
    work = _calls.convolution(options, input, weight, bias)
    result = _passes.run(work)
    if not shape:
        if len(_known) >= MOST_REMEMBERED:
            _known.clear()
        _known[key] = _passes.sole_program(work, result), work.shape
    return result
