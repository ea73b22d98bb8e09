"""Steers the planner onto a chosen path, so that small cases reach code that it keeps for large ones."""

import contextlib
from typing import NamedTuple
from unittest import mock

import numpy as np

import fastconv
from fastconv import _cutting, _operations, _program, _shortcut
from fastconv._plan import blocking, choose, in_place, prefetch, repertoire
from fastconv._plan.cost.model import Model
from fastconv._plan.tiles import Lanes


class Path(NamedTuple):
    lanes: Lanes
    paired: bool
    planar: bool

    def __str__(self):
        return f"{self.lanes.name.lower()}{'-paired' * self.paired}{'-planar' * self.planar}"

    def admits(self, way):
        return (way.lanes, any(way.paired), way.planar) == self


PATHS = [
    *(Path(Lanes.FILTERS, paired, planar) for paired in (False, True) for planar in (False, True)),
    *(Path(Lanes.PIXELS, paired, True) for paired in (False, True)),
    Path(Lanes.GROUPS, False, False),
    Path(Lanes.CHANNELS, False, False),
]


def forget_plans():
    _operations._route.cache_clear()
    choose._finalists.cache_clear()
    _shortcut._known.clear()


@contextlib.contextmanager
def planner(*patches):
    with contextlib.ExitStack() as stack:
        for patch in patches:
            stack.enter_context(patch)
        stack.callback(forget_plans)
        forget_plans()
        yield


@contextlib.contextmanager
def on_path(path):
    """Wherever `path` can serve, it does, with as many axes paired as can be. Yields the strategies used."""
    offer, pick, used = repertoire.candidates, _program.choose, []

    def candidates(problem, may_pair):
        ways = list(offer(problem, may_pair))
        ways = [way for way in ways if path.admits(way)] or [way for way in ways if not any(way.paired)]
        return [way for way in ways if sum(way.paired) == max(sum(way.paired) for way in ways)]

    def recorded(*arguments):
        choice = pick(*arguments)
        used.append(choice.strategy)
        return choice

    with planner(
        mock.patch.object(repertoire, "candidates", candidates),
        mock.patch.object(_program, "choose", recorded),
        mock.patch.object(choose, "CYCLES_PER_THREAD", 1),
        mock.patch.object(repertoire, "FEWEST_VECTORS", 1),
    ):
        yield used


def only_strategies(admits):
    """Wherever some are admitted. Enter it before `on_path`."""
    offer = repertoire.candidates

    def candidates(problem, may_pair):
        ways = list(offer(problem, may_pair))
        return list(filter(admits, ways)) or ways

    return planner(mock.patch.object(repertoire, "candidates", candidates))


def only_keeping(keeping):
    """Wherever a correlation can keep its weights so."""
    offer = blocking.candidates

    def candidates(problem, way):
        options = offer(problem, way)
        can = not problem.gradient and keeping in options.keeping
        return options._replace(keeping=np.array(keeping)) if can else options

    return planner(mock.patch.object(blocking, "candidates", candidates))


@contextlib.contextmanager
def recorded_plans():
    plans, freeze = [], _program.freeze
    with planner(mock.patch.object(_program, "freeze", lambda parts: plans.extend(parts) or freeze(parts))):
        yield plans


def assert_no_negative_work(model, threads):
    assert not [kind for kind, count in model.work(threads).items() if not np.min(count) >= 0]


def at_random(seed):
    """Any strategy and any blocking that fits in memory, however slow."""
    rng, offer, cycles = np.random.default_rng(seed), repertoire.candidates, Model.cycles

    def family(way):
        return f"{Path(way.lanes, any(way.paired), way.planar)} {way.tile.slide > 1} {way.has_tail}"

    def candidates(problem, may_pair):
        ways = list(offer(problem, may_pair))
        chosen = rng.choice(sorted(set(map(family, ways))))
        ways = [way for way in ways if family(way) == chosen]
        return [ways[rng.integers(len(ways))]]

    def any_axis(problem, lanes, usual=repertoire._slide_axis):
        return len(problem.axes) - 1 if seed % 3 == 0 and lanes is not Lanes.PIXELS else usual(problem, lanes)

    def shuffled(model, threads):
        real = cycles(model, threads)
        assert_no_negative_work(model, threads)
        return np.where(real < 1e30, rng.random(real.shape), real)

    return planner(
        mock.patch.object(repertoire, "candidates", candidates),
        mock.patch.object(Model, "cycles", shuffled),
        mock.patch.object(choose, "CYCLES_PER_THREAD", 1),
        mock.patch.multiple(
            repertoire, FEWEST_VECTORS=1, _slide_axis=any_axis, DEPTHS=(int(rng.choice([16, 128])), 256)
        ),
        mock.patch.multiple(in_place, LEAST_INSIDE=0.01, LONG_ROW=1),
        mock.patch.object(prefetch, "LEVEL3_SHARE", int(rng.integers(2))),
        mock.patch.object(choose, "ADDITIONS_PER_PART", int(rng.choice([2, 128]))),
        mock.patch.object(_cutting, "LONGEST_SUM", int(rng.choice([50, 2**14], p=[0.05, 0.95]))),
    )


@contextlib.contextmanager
def threads(count):
    before = fastconv.get_num_threads()
    fastconv.set_num_threads(count)
    try:
        yield
    finally:
        fastconv.set_num_threads(before)
