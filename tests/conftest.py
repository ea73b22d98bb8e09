import hypothesis
import numpy as np
import pytest
import threadpoolctl

from fastconv._machine import cpu, vector

threadpoolctl.threadpool_limits(1)  # the reference would leave BLAS threads spinning on the other tests' cores
hypothesis.settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=60)
hypothesis.settings.load_profile("seeded")


def pytest_addoption(parser):
    parser.addoption("--wide-tiles", action="store_true", help="plan as for AVX-512, on a CPU that may lack it")


def pytest_configure(config):
    """LLVM splits the wide vectors into the registers that there are: slow, but it runs the same plans and tiles."""
    if config.getoption("wide_tiles"):
        cpu.current = lambda: cpu.AVX512
        vector.Emitter.pinned = lambda self, value, *_: value  # that asks for a register of the full width


@pytest.fixture
def rng():
    return np.random.default_rng(0)
