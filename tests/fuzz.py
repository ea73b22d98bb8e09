"""A random search for faults: `python -m tests.fuzz [FIRST_SEED] [COUNT]`.

Each seed draws a geometry, a layout, a dtype, strides, a thread count and usually a plan, and runs
every pass between guard pages. A seed is printed before it runs, since a stray access is fatal.
"""

import contextlib
import sys

import numpy as np

from .cases import assert_matches_reference, random_case, small_integers
from .guards import every_kernel_guarded
from .paths import at_random, threads

DTYPES = [np.float32] * 6 + [np.float64] * 2 + [np.float16, np.complex64, np.complex128, np.int8]


def restrided(rng, array):
    """The same values, laid out in some other way."""
    kind = rng.integers(8)
    if kind == 0:
        return np.asfortranarray(array)
    if kind == 1:
        return np.flip(np.flip(array).copy())
    return np.repeat(array, 2, axis=-1)[..., ::2] if kind == 2 else array


def check_seed(seed, dtypes=DTYPES):
    rng = np.random.default_rng(seed)
    case, draw = random_case(rng), small_integers(rng, dtypes[rng.integers(len(dtypes))])
    x, w, g = (restrided(rng, operand) for operand in case.operands(draw))
    channels = 1 if len(case.w) == case.rank else g.shape[-1 if case.options["channels_last"] else -case.rank - 1]
    bias = [None, draw(()), draw((channels,))][rng.integers(3)]
    plans = at_random(seed) if rng.random() < 0.8 else contextlib.nullcontext()
    guards = contextlib.nullcontext() if sys.platform == "win32" else every_kernel_guarded(at_end=seed % 2)
    with plans, guards, threads(int(rng.choice([1, 2, 3, 7]))):
        assert_matches_reference(case, x, w, g, bias)


if __name__ == "__main__":
    first, count = map(int, [*sys.argv[1:], *["0", "5000"][len(sys.argv) - 1 :]])
    for seed in range(first, first + count):
        print(f"\rseed {seed}", end="", flush=True)
        check_seed(seed)
    print(f"\n{count} passed, 0 failed")
