"""Options, progress and the report, around pytest-benchmark."""

import sys
from pathlib import Path

import pytest

import fastconv

from . import report
from .limit import multiply_add_limit

MEASUREMENTS = pytest.StashKey[list[report.Measurement]]()
LIMITS = pytest.StashKey[list[float]]()


def pytest_addoption(parser: pytest.Parser) -> None:
    option = parser.getgroup("fastconv").addoption
    option("--layers", default="", help="only layers whose name matches this regular expression")
    option("--layer", help='time a layer of your own, such as "x=8,64,56,56 w=64,64,3,3 stride=2 padding=1"')
    option("--layers-file", type=Path, help="time the layers of a JSON file")
    option("--dtype", choices=["float32", "float64"], default="float32")
    option("--layout", choices=["first", "last"], default="first", help="where the channels are")
    option("--threads", type=int, default=fastconv.get_num_threads())
    option("--turns", type=int, default=4, help="how often each contender is timed")
    option("--no-baselines", action="store_true", help="leave out loops, im2col and the reference")
    option("--save", type=Path, default=Path("build/bench"), help="the results' path, less .json and .png")


def pytest_configure(config: pytest.Config) -> None:
    config.stash[MEASUREMENTS], config.stash[LIMITS] = [], []


@pytest.fixture(autouse=True)
def _track_limit(request: pytest.FixtureRequest) -> None:
    """Clocks drift, so the limit is measured all through the run, and the best reading counts."""
    config = request.config
    if len(config.stash[MEASUREMENTS]) % 50 == 0:
        config.stash[LIMITS].append(multiply_add_limit(config.getoption("dtype"), config.getoption("threads")))


@pytest.fixture
def measurements(request: pytest.FixtureRequest) -> list[report.Measurement]:
    return request.config.stash[MEASUREMENTS]


def pytest_terminal_summary(config: pytest.Config) -> None:
    if config.stash[MEASUREMENTS]:
        settings = {name: config.getoption(name) for name in ("dtype", "layout", "threads")}
        run = report.summarise(config.stash[MEASUREMENTS], max(config.stash[LIMITS]), settings)
        report.write(run, sys.stdout)
        print("Saved", *report.save(run, config.getoption("save")))
