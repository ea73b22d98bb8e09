"""Fits the cost model's prices to this machine: `python -m bench.fit_prices [LAYERS.json ...]`.

Each pass of each layer is timed under some plans that the model thinks good. Only the choice between
them is fitted, since clocks drift from one layer to the next. Use a hundred layers or more.
"""

import itertools
import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple
from unittest import mock

import numpy as np
from scipy.optimize import minimize

import fastconv
from fastconv import _program
from fastconv._plan import blocking, repertoire
from fastconv._plan.choose import Choice
from fastconv._plan.cost import prices
from fastconv._plan.cost.model import Model
from fastconv._plan.problem import Problem
from tests.paths import planner

from .contenders import Work, public_call
from .layers import LAYERS, PASSES, Layer, read_layers
from .timing import best_time

PRICES = prices.current()
STRATEGIES, BLOCKINGS = 9, 3  # tried on each pass
SLOWEST = 1.5  # of a strategy's blockings, beside its best
WARM_SECONDS = 0.01  # large arrays take many calls to settle in level 3
INERTIA = 4e-4  # holds a price that the timings say little about near its present value
SHARPNESS = 50  # plans whose estimates lie within one part in so many are about equally likely to be chosen


class Trial(NamedTuple):
    """The plans of one pass."""

    work: np.ndarray  # by plan and kind
    seconds: np.ndarray


def _planned(layer: Layer, name: str, last: bool) -> tuple[Problem, Choice, tuple[Any, ...]]:
    """The problem that a public call comes down to, the planner's choice, and the program's arrays."""
    program = _program.Program
    with (
        planner(),
        mock.patch.object(program, "__init__", autospec=True, side_effect=program.__init__) as made,
        mock.patch.object(program, "run", autospec=True, side_effect=program.run) as run,
    ):
        public_call(fastconv, Work(layer, name, *layer.operands("float32"), last, 0)).call()
    return made.call_args.args[1], made.call_args.args[2], run.call_args.args[1:5]


def _rivals(problem: Problem, choice: Choice, rng: np.random.Generator) -> Iterator[Choice]:
    priced = [
        (Model(problem, way, options).cycles(choice.threads), way, options)
        for way in repertoire.candidates(problem, may_pair=True)
        for options in [blocking.candidates(problem, way)]
    ]
    for cycles, way, options in sorted(priced, key=lambda entry: entry[0].min())[:STRATEGIES]:
        good = np.argsort(cycles, axis=None)[: np.count_nonzero(cycles < SLOWEST * cycles.min())]
        for rank in {0, *(len(good) * rng.random(BLOCKINGS - 1) ** 2).astype(int)}:
            yield choice._replace(strategy=way, blocking=options.pick(cycles.shape, good[rank]))


def counted(problem: Problem, choices: list[Choice]) -> np.ndarray:
    works = [Model(problem, choice.strategy, choice.blocking).work(choice.threads) for choice in choices]
    return np.array([[work.get(kind, 0) for kind in PRICES] for work in works], float)


def _trial(layer: Layer, name: str, rng: np.random.Generator) -> Trial:
    problem, choice, arrays = _planned(layer, name, last=rng.random() < 0.25)
    choices = list(_rivals(problem, choice, rng))
    programs = [_program.Program(problem, choice) for choice in choices]
    calls = [partial(program.run, *arrays, 0, program.boxes) for program in programs]
    best_time(calls[0], WARM_SECONDS)
    seconds = np.min([[best_time(call, 0.001, least_calls=2) for call in calls] for _ in range(3)], axis=0)
    return Trial(counted(problem, choices), seconds)


def fit(trials: list[Trial], present: np.ndarray) -> np.ndarray:
    """Prices under which the likely choices are fast. Their scale is kept, since it sets thread counts."""
    work, starts = np.concatenate([trial.work for trial in trials]), np.cumsum([0, *(len(t.work) for t in trials[:-1])])
    lost = np.concatenate([np.log(trial.seconds / trial.seconds.min()) for trial in trials])
    usual = np.concatenate([np.full(len(trial.work), (trial.work @ present).min()) for trial in trials])

    def loss(changes: np.ndarray) -> float:
        odds = (work @ (present * np.exp(changes)) / usual) ** -SHARPNESS
        expected = np.add.reduceat(odds * (lost + 2 * lost**2), starts) / np.add.reduceat(odds, starts)
        return expected.mean() + INERTIA * changes @ changes

    fitted = present * np.exp(minimize(loss, np.zeros(len(present)), method="L-BFGS-B").x)
    return fitted * np.median(work @ present / (work @ fitted))


def regret(trials: list[Trial], column: np.ndarray) -> float:
    """The time of the plan that these prices choose, over that of the fastest, as a geometric mean."""
    chosen = [trial.seconds[np.argmin(trial.work @ column)] / trial.seconds.min() for trial in trials]
    return float(np.exp(np.mean(np.log(chosen))))


if __name__ == "__main__":
    layers = [*LAYERS, *(layer for path in sys.argv[1:] for layer in read_layers(Path(path)))]
    generator, present = np.random.default_rng(0), np.array(list(PRICES.values()))
    trials = [_trial(layer, name, generator) for layer, name in itertools.product(layers, PASSES)]
    fitted = fit(trials, present)
    for kind, old, new in zip(PRICES, present, fitted, strict=True):
        print(f"{kind:30} {old:8.2g} -> {new:.2g}")
    print(f"Chosen plans over the fastest: {regret(trials, present):.3f} -> {regret(trials, fitted):.3f}")
