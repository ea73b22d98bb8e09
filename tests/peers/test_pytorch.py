"""Random calls over the whole signature, against PyTorch's values and its autograd."""

import subprocess
import sys

import numpy as np
import pytest
import torch
from torch.nn import functional

import fastconv
from examples import resnet18

from ..cases import random_case

NUMPY_MODES = {"reflect": "reflect", "replicate": "edge", "circular": "wrap", "symmetric": "symmetric"}


def pairs(case, size, kernel):
    """The padding, worked out apart from the package."""
    found, padding = [], case.options["padding"]
    for axis, (n, taps, stride, dilation) in enumerate(
        zip(size, kernel, case.options["stride"], case.options["dilation"], strict=True)
    ):
        reach = dilation * (taps - 1)
        n *= stride if case.transposed else 1
        total = max(0, reach - (n - 1) % stride)
        named = {
            "valid": (0, 0),
            "full": (reach, reach),
            "causal": (reach, 0),
            "same": (total // 2, (total + 1) // 2),
            "same_lower": ((total + 1) // 2, total // 2),
        }
        found.append(named[padding] if isinstance(padding, str) else np.broadcast_to(padding[axis], 2).tolist())
    return found


def layer_in_pytorch(case, x, w):
    """Batched, channels first, without bias. PyTorch pads nothing itself: it takes neither pairs nor wide borders."""
    options, padding = case.options, pairs(case, x.shape[2:], w.shape[2:])
    geometry = {name: options[name] for name in ("stride", "dilation", "groups")}
    if case.transposed:
        y = getattr(functional, f"conv_transpose{case.rank}d")(
            x, w, output_padding=options["output_padding"], **geometry
        )
        if options["padding"] == "same":
            padding = [
                (before, y.shape[2 + axis] - before - x.shape[2 + axis] * options["stride"][axis])
                for axis, (before, _) in enumerate(padding)
            ]
        y = functional.pad(y, [max(0, -side) for pair in padding[::-1] for side in pair])
        return functional.pad(y, [min(0, -side) for pair in padding[::-1] for side in pair])
    if (mode := options.get("padding_mode", "zeros")) == "zeros":
        x = functional.pad(x, [max(0, side) for pair in padding[::-1] for side in pair])
        x = functional.pad(x, [min(0, side) for pair in padding[::-1] for side in pair])
    else:
        for axis, pair in enumerate(padding, 2):
            x = x.index_select(axis, torch.from_numpy(np.pad(np.arange(x.shape[axis]), pair, NUMPY_MODES[mode])))
    return getattr(functional, f"conv{case.rank}d")(x, w, **geometry)


def in_pytorch(case, x, w, bias):
    last, plain, rank = case.options["channels_last"], w.ndim == case.rank, case.rank
    x = x.movedim(-1, -rank - 1) if last else x
    w = w[None, None] if plain else w.movedim((-1, -2), (0, 1)) if last else w
    leading = x.shape[: -rank - (not plain)]
    y = layer_in_pytorch(
        case, x.reshape(-1, 1 if plain else x.shape[-rank - 1], *x.shape[-rank:]).contiguous(), w.contiguous()
    ) + bias.reshape(-1, *[1] * rank)
    y = y.reshape(*leading, *y.shape[1 + plain :])
    return y.movedim(-rank - 1, -1) if last else y


@pytest.mark.parametrize("seed", range(400))
def test_random_calls(seed):
    rng = np.random.default_rng(seed)
    case, dtype = random_case(rng), [np.float32, np.float64, np.complex64, np.complex128][seed % 4]

    def draw(shape):
        return np.asarray(rng.standard_normal(shape) + (1j * rng.standard_normal(shape) if seed % 4 > 1 else 0), dtype)

    x, w, g = case.operands(draw)
    bias = draw(() if w.ndim == case.rank else g.shape[-1 if case.options["channels_last"] else -case.rank - 1])
    leaves = [torch.tensor(array.astype(np.result_type(dtype, float)), requires_grad=True) for array in (x, w, bias)]
    y = in_pytorch(case, *leaves)
    expected = [y.detach(), *torch.autograd.grad(y, leaves, torch.from_numpy(g).to(y.dtype))]
    for got, wanted in zip(
        case.passes(x, w, g, bias), (tensor.resolve_conj().numpy() for tensor in expected), strict=True
    ):
        assert (got.shape, got.dtype) == (wanted.shape, dtype), case
        np.testing.assert_allclose(
            got,
            wanted,
            0,
            30 * np.finfo(dtype).eps * max(np.abs(wanted).max(), np.sqrt(g.size / got.size)),
            err_msg=str(case),
        )


def test_positional_arguments_mean_the_same():
    x, w, g = torch.rand(2, 4, 9, 9).double(), torch.rand(6, 2, 3, 3).double(), torch.rand(2, 6, 4, 4).double()
    for ours, theirs, arguments in [
        (fastconv.conv2d, functional.conv2d, (x, w, torch.rand(6).double(), 2, 1, 2, 2)),
        (fastconv.conv2d, functional.conv2d, (x, w[..., :2], None, 1, "same", 1, 2)),
        (fastconv.conv2d_input, torch.nn.grad.conv2d_input, (x.shape, w, g, 2, 1, 2, 2)),
        (fastconv.conv2d_weight, torch.nn.grad.conv2d_weight, (x, w.shape, g, 2, 1, 2, 2)),
        (fastconv.conv_transpose2d, functional.conv_transpose2d, (g, w, None, 3, 1, 2, 2, 4)),
    ]:
        np.testing.assert_allclose(ours(*arguments), theirs(*arguments).numpy(), 1e-12)


def test_tensors_that_require_grad_are_refused():
    with pytest.raises(TypeError, match=r"weight.detach\(\)"):
        fastconv.conv1d(torch.ones(3), torch.ones(2, requires_grad=True))


@pytest.mark.parametrize("imports", ["torch, fastconv", "fastconv, torch"])
def test_beside_pytorch(imports):
    script = f"""if True:
        import {imports}
        torch.set_num_threads(3), fastconv.set_num_threads(2)
        x, w = torch.ones(4, 16, 40, 40), torch.ones(16, 16, 3, 3)
        for _ in range(20):
            assert (fastconv.conv2d(x, w) == torch.conv2d(x, w).numpy()).all()
        assert (torch.get_num_threads(), fastconv.get_num_threads()) == (3, 2)
    """
    subprocess.run([sys.executable, "-c", script], check=True)


def test_resnet18_sees_a_cat_with_the_logits_of_pytorch():
    scores = resnet18.main(compare=True)
    assert scores["fastconv"].argmax() in resnet18.CATS
    np.testing.assert_allclose(scores["fastconv"], scores["PyTorch"], atol=1e-4)
