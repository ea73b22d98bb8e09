"""Plans for layers that are too large to run in a test. Nothing is compiled."""

import math
from unittest import mock

import numpy as np
from hypothesis import example, given
from hypothesis import strategies as st

from fastconv import _program
from fastconv._plan import blocking, repertoire
from fastconv._plan.cost.model import UNAFFORDABLE, Model

from .cases import layer
from .paths import assert_no_negative_work, planner


@st.composite
def large_layers(draw):
    def pick(*choices):
        return draw(st.sampled_from(choices))

    rank, groups = pick(1, 2, 2, 3), pick(1, 1, 1, 4, 32, 240)
    widths = (1, 3, 16, 40, 64, 256, 1024) if groups < 8 else (1, 1, 4, 16)
    channels, filters, taps, dilation = pick(*widths), pick(*widths), pick(1, 2, 3, 3, 5, 7, 13), pick(1, 1, 2, 12)
    size = pick(*[(40, 1000, 16_000), (1, 7, 14, 37, 112), (4, 9, 24)][rank - 1])
    x, w = (
        (pick(1, 3, 8), groups * channels, *[size] * rank),
        (groups * filters, channels, *[min(taps, 21 // rank)] * rank),
    )
    case = layer(x, w, stride=pick(1, 1, 2, 3), dilation=dilation, padding=pick("same", "causal"), groups=groups)
    return case.channels_last() if pick(False, True) else case


def planned(case):
    """The (problem, choice) of each pass."""
    x, w = np.empty(case.x, np.float32), np.empty(case.w, np.float32)
    with mock.patch.object(_program, "Program") as program, planner():
        program.return_value.configure_mock(
            paired=False, boxes=1, **{"run.return_value": False, "choice.round_boxes": 1}
        )
        case.backward(x, w, case.forward(x, w), needs=(True, True, False))
    return [call.args for call in program.call_args_list]


@given(large_layers().filter(lambda case: math.prod(case.w) < 2**23 and math.prod(case.x) < 2**24))
@example(layer((1, 256, 14, 14), (1024, 256, 3, 3), padding=12, dilation=12))
@example(layer((1, 32, 512, 512), (1, 32, 13, 13), stride=2))
def test_every_plan_is_affordable_and_its_work_is_counted(case):
    for problem, choice in planned(case):
        way = choice.strategy
        assert 0 < Model(problem, way, choice.blocking).cycles(choice.threads) < UNAFFORDABLE
        assert_no_negative_work(Model(problem, way, blocking.candidates(problem, way)), choice.threads)
        assert way.stretches(repertoire.DEPTHS[1] + 1) > 1
