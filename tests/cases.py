"""Layers to test with. A case prints as the Python that rebuilds it."""

from typing import NamedTuple

import numpy as np

import fastconv
from fastconv import reference

MODES = ["zeros", "reflect", "replicate", "circular", "symmetric"]
NAMES = ["valid", "same", "same_lower", "full", "causal"]


class Case(NamedTuple):
    x: tuple
    w: tuple
    options: dict
    rank: int = 2
    transposed: bool = False

    def function(self, suffix="", module=fastconv):
        return getattr(module, f"conv{'_transpose' * self.transposed}{self.rank}d{suffix}")

    def forward(self, x, w, bias=None, module=fastconv, **more):
        return self.function("", module)(x, w, bias, **self.options, **more)

    def backward(self, x, w, g, module=fastconv, **more):
        return self.function("_backward", module)(x, w, g, **self.options, **more)

    def passes(self, x, w, g, bias=None, module=fastconv):
        """(y, dx, dw, dbias)"""
        return (self.forward(x, w, bias, module), *self.backward(x, w, g, module))

    def output_shape(self):
        return self.forward(np.zeros(self.x, np.float32), np.zeros(self.w, np.float32), module=reference).shape

    def operands(self, draw):
        """(x, w, g), each from `draw(shape)`."""
        return draw(self.x), draw(self.w), draw(self.output_shape())

    def channels_last(self):
        return self._replace(
            x=(self.x[0], *self.x[2:], self.x[1]),
            w=(*self.w[2:], self.w[1], self.w[0]),
            options=self.options | {"channels_last": True},
        )


def layer(x, w, transposed=False, **options):
    return Case(x, w, options, len(w) - 2, transposed)


def small_integers(rng, dtype=np.float32):
    def draw(shape):
        values = rng.integers(-3, 4, shape)
        return np.asarray(values + 1j * rng.integers(-3, 4, shape) if np.dtype(dtype).kind == "c" else values).astype(
            dtype
        )

    return draw


def normal(rng, dtype=np.float32):
    return lambda shape: rng.standard_normal(shape).astype(dtype)


def assert_matches_reference(case, x, w, g, bias=None):
    for name, got, expected in zip(
        ("y", "dx", "dw", "dbias"), case.passes(x, w, g, bias), case.passes(x, w, g, bias, reference), strict=True
    ):
        np.testing.assert_array_equal(got, expected, f"{name} of {case}", strict=True)


def _draw(rng):
    def pick(*choices):
        return choices[rng.integers(len(choices))]

    def each(*choices):
        return tuple(pick(*choices) for _ in range(rank))

    rank, transposed, plain, last = pick(1, 2, 2, 3), rng.random() < 0.25, rng.random() < 0.15, pick(False, True)
    size = tuple(int(rng.integers(1, pick(5, [0, 90, 22, 9][rank]))) for _ in range(rank))
    kernel = each(*[1, 1, 2, 3, 3, 3, 4, 5, 7, 11][: 12 - 2 * rank])
    if rng.random() < 0.1:  # a long kernel of one row
        size, kernel = (*size[:-1], int(rng.integers(40, 400))), (*[1] * (rank - 1), int(rng.integers(12, 70)))
    groups = 1 if plain else pick(1, 1, 1, 2, 3, 9, 17, 33)
    widths = (
        (1, 1, 2, 3, 4, 8)
        if groups > 3
        else (1, 2, 3, 5, 7, 8, 9, 15, 16, 17, 24, 32, 33, 40, 48, 65)[: 20 - 2 * rank - groups]
    )
    channels, filters, batch = pick(*widths), pick(*widths), pick((), (1,), (2,), (3,), (5,))
    options = {
        "stride": each(1, 1, 1, 2, 2, 3, 5),
        "dilation": each(1, 1, 1, 1, 2, 3, 6),
        "groups": groups,
        "channels_last": last,
    }
    pairs = [tuple(pick(-1, 0, 0, 1, 1, 2, 3, 8) for _ in range(2)) for _ in range(rank)]
    options["padding"] = pick(pairs, pairs, each(0, 1, 2), pick(*NAMES))
    if transposed:
        options["output_padding"] = each(0, 0, 0, 1, 2)
    elif rng.random() < 0.45:
        options["padding_mode"] = pick(*MODES)
    x = (*batch, *size, groups * channels) if last else (*batch, groups * channels, *size)
    whole, part = (groups * channels, filters) if transposed else (groups * filters, channels)
    w = kernel if plain else (*kernel, part, whole) if last else (whole, part, *kernel)
    return Case(x, w, options, rank, transposed)


def random_case(rng):
    """Any valid call, small enough for the reference."""
    while True:
        case = _draw(rng)
        try:
            if np.prod(case.x) < 20_000 and np.prod(case.output_shape()) < 40_000:
                return case
        except ValueError:  # the kernel does not fit, say
            continue
