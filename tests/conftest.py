import hypothesis
import numpy as np
import pytest
import threadpoolctl

threadpoolctl.threadpool_limits(1)  # the reference would leave BLAS threads spinning on the other tests' cores
hypothesis.settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=60)
hypothesis.settings.load_profile("seeded")


@pytest.fixture
def rng():
    return np.random.default_rng(0)
