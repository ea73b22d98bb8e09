"""`python -m fastconv`: shows a small example, then checks and times a real layer on this machine."""

import sys
import timeit
from functools import partial
from types import ModuleType

import numpy as np

import fastconv
from fastconv import reference
from fastconv._machine import cpu

TOLERANCE = 2e-6


def _passes(
    module: ModuleType, x: np.ndarray, w: np.ndarray, dz: np.ndarray, **geometry: int
) -> dict[str, partial[np.ndarray]]:
    return {
        "conv2d": partial(module.conv2d, x, w, **geometry),
        "conv2d_input": partial(module.conv2d_input, x.shape, w, dz, **geometry),
        "conv2d_weight": partial(module.conv2d_weight, x, w.shape, dz, **geometry),
    }


def _show_example() -> None:
    x, w, dz = (np.arange(1, side * side + 1, dtype=np.float32).reshape(side, side) for side in (4, 3, 2))
    print(
        f"With stride 2 and padding 1 (a first run compiles for a few seconds):\nx =\n{x}\nw =\n{w}\ndz =\n{dz}",
        flush=True,
    )
    for name, call in _passes(fastconv, x, w, dz, stride=2, padding=1).items():
        print(f"{name} =\n{call()}", flush=True)


def _check_layer() -> bool:
    rng, shape = np.random.default_rng(0), (4, 64, 56, 56)
    x, w, dz = (rng.standard_normal(size, np.float32) for size in (shape, (64, 64, 3, 3), shape))
    print(f"\nA float32 layer, x {x.shape} and w {w.shape}, against the reference:")
    ours, flops = _passes(fastconv, x, w, dz, padding=1), 2 * dz.size * w[0].size
    # All timing comes first: the reference leaves NumPy's matrix threads spinning.
    seconds = {name: min(timeit.repeat(call, number=1, repeat=100)) for name, call in ours.items()}
    errors = []
    for name, call in _passes(reference, x, w, dz, padding=1).items():
        expected = call()
        errors.append(np.abs(ours[name]() - expected).max() / np.abs(expected).max())
        verdict = "ok" if errors[-1] <= TOLERANCE else "WRONG"
        speed = f"{seconds[name] * 1e3:6.2f} ms {flops / seconds[name] / 1e9:6.0f} GFLOP/s"
        print(f"  {name:14} {speed}   error {errors[-1]:.1e} {verdict}")
    return all(error <= TOLERANCE for error in errors)


def main() -> int:
    machine = cpu.current()
    vectors = f"{8 * machine.vector_bytes}-bit vectors ({machine.name})"
    print(f"fastconv {fastconv.__version__}: {vectors}, {fastconv.get_num_threads()} threads\n")
    _show_example()
    return 0 if _check_layer() else 1


if __name__ == "__main__":
    sys.exit(main())
