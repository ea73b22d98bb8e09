"""A pretrained ResNet-18 looks at a cat, in NumPy and fastconv alone. With `--compare`, PyTorch runs it too.

The weights are timm/resnet18.a1_in1k, by Ross Wightman, from huggingface.co (47 MB, downloaded once).
"""

import sys
import time
import timeit
from collections.abc import Callable

import numpy as np
from huggingface_hub import hf_hub_download
from safetensors.numpy import load_file
from skimage import data, transform

import fastconv

Weights = dict[str, np.ndarray]

CATS = {281: "tabby cat", 282: "tiger cat", 283: "Persian cat", 284: "Siamese cat", 285: "Egyptian cat"}  # ImageNet's
BLOCKS = [(f"layer{stage}.{block}", 2 if stage > 1 and block == 0 else 1) for stage in (1, 2, 3, 4) for block in (0, 1)]
NORM = ("running_mean", "running_var", "weight", "bias")


def load_cat() -> np.ndarray:
    """The central square, as a normalised (1, 3, 224, 224) batch."""
    square = transform.resize(data.chelsea()[:, 75:375], (224, 224), order=3)
    normalised = (square - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]
    return np.ascontiguousarray(normalised.transpose(2, 0, 1)[None], np.float32)


def norm_of(convolution: str) -> str:
    return convolution.replace("conv", "bn").replace("downsample.0", "downsample.1")


def fold_batch_norm(weights: Weights) -> dict[str, tuple[np.ndarray, np.ndarray]]:
    """Each convolution's weight and bias, with the normalisation that follows it multiplied in."""
    layers = {"fc": (weights["fc.weight"][..., None, None], weights["fc.bias"])}
    for name in (key.removesuffix(".weight") for key, value in weights.items() if value.ndim == 4):
        mean, variance, gain, shift = (weights[f"{norm_of(name)}.{part}"] for part in NORM)
        scale = gain / np.sqrt(variance + 1e-5)
        layers[name] = weights[f"{name}.weight"] * scale[:, None, None, None], shift - mean * scale
    return layers


def max_pool(x: np.ndarray) -> np.ndarray:
    """3x3, stride 2, padding 1, on even sizes: along each axis, the largest of three slices."""
    for _ in range(2):
        pooled = np.maximum(x[:, :, 0::2], x[:, :, 1::2])
        np.maximum(pooled[:, :, 1:], x[:, :, 1:-1:2], out=pooled[:, :, 1:])
        x = pooled.swapaxes(2, 3)
    return x


def logits(layers: dict[str, tuple[np.ndarray, np.ndarray]], x: np.ndarray) -> np.ndarray:
    def conv(name: str, x: np.ndarray, stride: int = 1) -> np.ndarray:
        weight, bias = layers[name]
        return fastconv.conv2d(x, weight, bias, stride, padding=weight.shape[-1] // 2)

    x = np.maximum(max_pool(conv("conv1", x, 2)), 0)
    for block, stride in BLOCKS:
        shortcut = conv(f"{block}.downsample.0", x, stride) if stride > 1 else x
        inner = np.maximum(conv(f"{block}.conv1", x, stride), 0)
        x = np.maximum(conv(f"{block}.conv2", inner) + shortcut, 0)
    return conv("fc", x.mean(axis=(2, 3), keepdims=True))[:, :, 0, 0]


def pytorch_logits(weights: Weights, image: np.ndarray) -> np.ndarray:
    """The network as it was trained, with nothing folded."""
    import torch
    from torch.nn import functional

    def conv(name: str, x: torch.Tensor, stride: int = 1) -> torch.Tensor:
        weight = torch.from_numpy(weights[f"{name}.weight"])
        x = functional.conv2d(x, weight, None, stride, weight.shape[-1] // 2)
        return functional.batch_norm(x, *(torch.from_numpy(weights[f"{norm_of(name)}.{part}"]) for part in NORM))

    x = functional.max_pool2d(conv("conv1", torch.from_numpy(image), 2).relu(), 3, 2, 1)
    for block, stride in BLOCKS:
        shortcut = conv(f"{block}.downsample.0", x, stride) if stride > 1 else x
        x = (conv(f"{block}.conv2", conv(f"{block}.conv1", x, stride).relu()) + shortcut).relu()
    return functional.linear(x.mean((2, 3)), *(torch.from_numpy(weights[f"fc.{part}"]) for part in NORM[2:])).numpy()


def main(compare: bool = False) -> dict[str, np.ndarray]:
    weights, image = load_file(hf_hub_download("timm/resnet18.a1_in1k", "model.safetensors")), load_cat()
    layers = fold_batch_norm(weights)
    networks: dict[str, Callable[[], np.ndarray]] = {"fastconv": lambda: logits(layers, image)}
    if compare:
        networks["PyTorch"] = lambda: pytorch_logits(weights, image)
    scores = {name: network()[0] for name, network in networks.items()}
    chances = np.exp(scores["fastconv"] - np.logaddexp.reduce(scores["fastconv"]))
    for label in np.argsort(-chances)[:3]:
        print(f"{chances[label]:6.1%}  {CATS.get(label, f'ImageNet class {label}')}")

    seconds = dict.fromkeys(networks, np.inf)
    for name in list(networks) * 4:
        time.sleep(0.1)  # the other's threads stop spinning
        seconds[name] = min(seconds[name], *timeit.repeat(networks[name], number=1, repeat=5))
    for name, best in seconds.items():
        print(f"{name}: {best * 1e3:.1f} ms an image")
    if compare:
        print(f"The logits differ by at most {np.abs(scores['fastconv'] - scores['PyTorch']).max():.1e}")
    return scores


if __name__ == "__main__":
    main(compare="--compare" in sys.argv)
