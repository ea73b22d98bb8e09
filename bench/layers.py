"""The table of layers that feeds the benchmarks, the slowdown check and the tests."""

import json
import math
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

PASSES = ("forward", "input", "weight")


class Layer(NamedTuple):
    """Channels first: `x` is (N, C, *size) and `w` is (K, C/groups, *kernel)."""

    name: str
    x: tuple[int, ...]
    w: tuple[int, ...]
    stride: tuple[int, ...]
    padding: tuple[tuple[int, int], ...]
    dilation: tuple[int, ...]
    groups: int

    @property
    def rank(self) -> int:
        return len(self.stride)

    @property
    def y(self) -> tuple[int, ...]:
        axes = zip(self.x[2:], self.w[2:], self.stride, self.padding, self.dilation, strict=True)
        size = ((n + sum(pad) - dilation * (taps - 1) - 1) // stride + 1 for n, taps, stride, pad, dilation in axes)
        return (self.x[0], self.w[0], *size)

    @property
    def flops(self) -> int:
        """Of any one pass, summed directly. A pass that multiplies less can exceed the machine's limit."""
        return 2 * math.prod(self.y) * math.prod(self.w[1:])

    @property
    def geometry(self) -> dict[str, Any]:
        return {"stride": self.stride, "padding": self.padding, "dilation": self.dilation, "groups": self.groups}

    def with_batch(self, batch: int) -> Layer:
        return self._replace(x=(batch, *self.x[1:]))

    def operands(self, dtype: str) -> list[np.ndarray]:
        """The input, the weight and an output gradient."""
        rng = np.random.default_rng(0)
        return [rng.standard_normal(shape, np.float32).astype(dtype, copy=False) for shape in (self.x, self.w, self.y)]


def layer(name: str, x: Any, w: Any, stride: Any = 1, padding: Any = 0, dilation: Any = 1, groups: int = 1) -> Layer:
    """`padding` is a number, one per axis, or a (before, after) pair per axis."""
    rank = len(w) - 2
    stride, dilation = (tuple(np.broadcast_to(option, rank).tolist()) for option in (stride, dilation))
    pairs = np.broadcast_to(padding if np.ndim(padding) == 2 else np.reshape(padding, (-1, 1)), (rank, 2))
    return Layer(name, tuple(x), tuple(w), stride, tuple(map(tuple, pairs.tolist())), dilation, groups)


def read_layers(path: Path) -> list[Layer]:
    """A JSON list of objects with the arguments of `layer`. Other keys are ignored."""
    rows = json.loads(path.read_text())
    return [layer(**{key: row[key] for key in Layer._fields if key in row}) for row in rows]


def parse_layer(text: str) -> Layer:
    """From text such as `x=8,64,56,56 w=64,64,3,3 stride=2 padding=1`."""
    options = {key: json.loads(f"[{value}]") for key, _, value in (word.partition("=") for word in text.split())}
    return layer(text, groups=options.pop("groups", [1])[0], **options)


def channels_last(array: np.ndarray) -> np.ndarray:
    return np.ascontiguousarray(np.moveaxis(array, 1, -1))


def filters_last(weight: np.ndarray) -> np.ndarray:
    return np.ascontiguousarray(np.moveaxis(weight, (0, 1), (-1, -2)))


LAYERS = [
    layer("downsample 3x3 s2", (16, 32, 64, 64), (64, 32, 3, 3), stride=2, padding=1),
    layer("resnet stem 7x7 s2", (8, 3, 224, 224), (64, 3, 7, 7), stride=2, padding=3),
    layer("resnet 3x3 56", (8, 64, 56, 56), (64, 64, 3, 3), padding=1),
    layer("resnet 3x3 28", (8, 128, 28, 28), (128, 128, 3, 3), padding=1),
    layer("resnet 3x3 14", (8, 256, 14, 14), (256, 256, 3, 3), padding=1),
    layer("resnet 3x3 7", (8, 512, 7, 7), (512, 512, 3, 3), padding=1),
    layer("resnet 3x3 s2", (8, 128, 28, 28), (256, 128, 3, 3), stride=2, padding=1),
    layer("resnet 1x1", (8, 256, 56, 56), (64, 256, 1, 1)),
    layer("resnet 1x1 s2", (8, 256, 28, 28), (512, 256, 1, 1), stride=2),
    layer("lenet c1", (64, 1, 28, 28), (6, 1, 5, 5), padding=2),
    layer("lenet c2", (64, 6, 14, 14), (16, 6, 5, 5)),
    layer("cifar 3x3", (64, 32, 32, 32), (32, 32, 3, 3), padding=1),
    layer("dcgan 4x4 s2", (16, 64, 32, 32), (128, 64, 4, 4), stride=2, padding=1),
    layer("depthwise 3x3", (8, 144, 56, 56), (144, 1, 3, 3), padding=1, groups=144),
    layer("depthwise 7x7", (8, 96, 56, 56), (96, 1, 7, 7), padding=3, groups=96),
    layer("resnext 32 groups", (8, 256, 28, 28), (256, 8, 3, 3), padding=1, groups=32),
    layer("dilated 3x3", (2, 128, 64, 64), (128, 128, 3, 3), padding=2, dilation=2),
    layer("image filter 5x5", (1, 1, 1024, 1024), (1, 1, 5, 5), padding=2),
    layer("single image 3x3", (1, 64, 56, 56), (64, 64, 3, 3), padding=1),
    layer("audio 1d", (8, 64, 4096), (64, 64, 7), padding=3),
    layer("volume 3x3x3", (1, 32, 32, 32, 32), (32, 32, 3, 3, 3), padding=1),
]
