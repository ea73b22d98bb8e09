import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import fastconv
from fastconv import _program, reference

from .cases import MODES, layer, normal, random_case, small_integers


@given(st.integers(0, 2**32), st.sampled_from([np.float64, np.complex128]))
def test_adjoint_identity(seed, dtype):
    rng = np.random.default_rng(seed)
    case = random_case(rng)
    x, w, g = case.operands(small_integers(rng, dtype))
    y, dx, dw, dbias = case.passes(x, w, g)
    assert np.vdot(y, g) == np.vdot(x, dx) == np.vdot(w, dw)
    assert dbias.sum() == g.sum()


@pytest.mark.parametrize("module", [fastconv, reference])
@pytest.mark.parametrize(
    "case",
    [
        *(
            layer((2, 2, 4, 3), (2, 1, 3, 2), stride=(2, 1), padding=[(1, 2), (4, 0)], groups=2, padding_mode=mode)
            for mode in MODES
        ),
        layer((1, 2, 9), (3, 2, 3), dilation=2, padding="causal"),
        layer((1, 1, 3, 3, 3), (2, 1, 2, 2, 2), stride=2, padding=1).channels_last(),
        layer((1, 2, 3, 2), (2, 2, 3, 2), True, stride=2, padding=1, output_padding=1),
    ],
    ids=repr,
)
def test_finite_differences(case, module, rng):
    x, w, g = case.operands(normal(rng, np.float64))
    bias = rng.standard_normal(g.shape[-1 if case.options.get("channels_last") else 1])
    for operand, gradient in zip((x, w, bias), case.backward(x, w, g, module), strict=True):
        for index in np.ndindex(operand.shape):
            losses = []
            for shift in (1e-3, -2e-3):
                operand[index] += shift
                losses.append(np.vdot(case.forward(x, w, bias, module), g))
            operand[index] += 1e-3
            assert gradient[index] == pytest.approx((losses[0] - losses[1]) / 2e-3, abs=1e-9)


@pytest.mark.parametrize("module", [fastconv, reference])
@pytest.mark.parametrize("rank", [1, 2, 3])
def test_backward_gives_what_the_separate_functions_do(rank, module, rng):
    case = layer((2, 4, *[6] * rank), (6, 2, *[3] * rank), stride=2, padding=1, groups=2)
    x, w, g = case.operands(normal(rng))
    gradients = case.backward(x, w, g, module)
    assert gradients._fields == ("input", "weight", "bias")
    np.testing.assert_array_equal(gradients.input, case.function("_input", module)(x.shape, w, g, 2, 1, 1, 2))
    np.testing.assert_array_equal(gradients.weight, case.function("_weight", module)(x, w.shape, g, 2, 1, 1, 2))


@pytest.mark.parametrize("transposed", [False, True])
@pytest.mark.parametrize("needs", list(np.ndindex(2, 2, 2)))
def test_what_needs_turns_off_is_none_and_is_not_computed(needs, transposed, rng, monkeypatch):
    case = layer((1, 2, 5), (2, 2, 3), transposed)
    runs, run = [], _program.Program.run
    monkeypatch.setattr(_program.Program, "run", lambda *arguments: runs.append(run(*arguments)))
    gradients = case.backward(*case.operands(normal(rng)), needs=tuple(map(bool, needs)))
    assert [gradient is not None for gradient in gradients] == list(needs)
    assert len(runs) == sum(needs)
