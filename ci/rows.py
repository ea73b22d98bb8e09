"""What the slowdown check times: every family of kernels in all three passes, a tiny call, and start-up."""

import subprocess
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from types import ModuleType
from typing import Any, NamedTuple

import numpy as np

from bench.contenders import Work, public_call
from bench.layers import LAYERS, PASSES, Layer, parse_layer

TURN_SECONDS = 0.01
FIRST_STEP = """
import numpy as np, fastconv
x, w = np.ones((2, 16, 16, 16), np.float32), np.ones((16, 16, 3, 3), np.float32)
fastconv.conv2d_backward(x, w, fastconv.conv2d(x, w))
"""

# (layer, batch, channels last, dtype). Calls of about a millisecond fit into the quiet moments of a noisy machine.
FAMILIES = {
    "paired": ("resnet 3x3 56", 1, False, "float32"),
    "paired, channels last": ("cifar 3x3", 8, True, "float32"),
    "paired, float64": ("cifar 3x3", 4, False, "float64"),
    "large weights": ("resnet 3x3 14", 1, False, "float32"),
    "strided": ("downsample 3x3 s2", 4, False, "float32"),
    "pointwise": ("resnet 1x1", 1, False, "float32"),
    "thin": ("resnet stem 7x7 s2", 1, False, "float32"),
    "small groups": ("resnext 32 groups", 2, False, "float32"),
    "depthwise": ("depthwise 7x7", 2, False, "float32"),
    "depthwise, channels last": ("depthwise 3x3", 2, True, "float32"),
    "plane": ("image filter 5x5", 1, False, "float32"),
    "signal": ("audio 1d", 1, False, "float32"),
    "tail": ("1x1 on 7x7", 2, False, "float32"),
    "sliding along a signal": ("long filter", 1, False, "float32"),
    "volume": ("volume 3x3x3", 1, False, "float32"),
}


class Row(NamedTuple):
    prepare: Callable[[ModuleType], Callable[[], Any]]
    least_calls: int = 3
    share: int = 1  # it is timed in one turn out of this many


def _layer_call(layer: Layer, name: str, last: bool, dtype: str, package: ModuleType) -> Callable[[], Any]:
    return public_call(package, Work(layer, name, *layer.operands(dtype), last, package.get_num_threads())).call


def _tiny_calls(package: ModuleType) -> Callable[[], Any]:
    x, w = np.ones((4, 4), np.float32), np.ones((3, 3), np.float32)
    return lambda: [package.conv2d(x, w, stride=2, padding=1) for _ in range(30)]


def _start_up(package: ModuleType) -> Callable[[], Any]:
    return partial(
        subprocess.run, [sys.executable, "-c", FIRST_STEP], cwd=Path(package.__file__).parent.parent, check=True
    )


_BY_NAME = {layer.name: layer for layer in LAYERS} | {
    "1x1 on 7x7": parse_layer("x=1,1024,7,7 w=512,1024,1,1"),
    "long filter": parse_layer("x=1,1,500000 w=1,1,101"),
}
ROWS = {
    f"{layer} ({family}), {name}": Row(partial(_layer_call, _BY_NAME[layer].with_batch(batch), name, last, dtype))
    for family, (layer, batch, last, dtype) in FAMILIES.items()
    for name in PASSES
} | {"the 4x4 example, forward": Row(_tiny_calls), "warm start-up": Row(_start_up, least_calls=1, share=4)}
