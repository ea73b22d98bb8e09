"""A good guest: each test is a process of its own."""

import os
import shutil
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

import fastconv

posix = pytest.mark.skipif(sys.platform == "win32", reason="needs fork, signals or file modes")

PRELUDE = """
import os, sys, threading, time
import numpy as np
import fastconv

x, w = np.ones((4, 16, 40, 40), np.float32), np.ones((16, 16, 3, 3), np.float32)

def check(scale=1):
    assert (fastconv.conv2d(x * scale, w) == 144 * scale).all()

def check_in_child():
    if (child := os.fork()) == 0:
        import signal
        signal.alarm(100)
        check()
        os._exit(0 if threading.active_count() > 1 else 1)  # it has workers of its own
    assert os.waitpid(child, 0)[1] == 0
"""
TINY = "assert fastconv.conv1d(np.float32([1, 2, 3]), np.float32([1, 1])).tolist() == [3, 5]"


@pytest.fixture
def start(tmp_path):
    def start(script, package=Path(fastconv.__file__).parent, **variables):
        path = tmp_path / f"script{len(list(tmp_path.iterdir()))}.py"
        path.write_text(PRELUDE + textwrap.dedent(script))
        variables = os.environ | {"FASTCONV_NUM_THREADS": "3", "PYTHONPATH": str(package.parent)} | variables
        variables = {name: str(value) for name, value in variables.items() if value is not None}
        return subprocess.Popen(
            [sys.executable, path], env=variables, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True
        )

    return start


def finish(process):
    try:
        output, errors = process.communicate(timeout=200)
    finally:
        process.kill()
    assert process.returncode == 0, errors
    assert "Traceback" not in errors
    return output


@pytest.fixture
def run(start):
    return lambda *arguments, **variables: finish(start(*arguments, **variables))


def test_sixteen_calling_threads(run):
    run("""
        from concurrent.futures import ThreadPoolExecutor
        with ThreadPoolExecutor(16) as pool:
            list(pool.map(check, range(400)))
    """)


@posix
def test_fork_before_and_after_first_use(run):
    run("check_in_child(); check(); check_in_child(); check()")


@posix
def test_fork_while_another_thread_compiles_and_computes(run, tmp_path):
    script = """
        def keep_calling():
            while True:
                check()
        threading.Thread(target=keep_calling, daemon=True).start()
        for pause in (0, 0.3, 0.5, 0.1, 0.1):
            time.sleep(pause)
            check_in_child()
    """
    run(script, NUMBA_CACHE_DIR=tmp_path / "cold")


@posix
def test_fork_while_another_thread_imports_numba(run):
    """The fork waits for the import, and would run only the second half of any fork handler that it registers."""
    run("""
        from fastconv._forking import preparing
        holding, forking = threading.Event(), threading.Event()
        def first_call():
            with preparing:
                holding.set()
                forking.wait()
                check()
        os.register_at_fork(before=forking.set)
        threading.Thread(target=first_call).start()
        holding.wait()
        check_in_child()
    """)


def test_spawn(run):
    run("""
        import multiprocessing
        if __name__ == "__main__":
            with multiprocessing.get_context("spawn").Pool(2) as pool:
                pool.map(check, range(4))
                assert pool.apply(fastconv.conv1d, ([1, 2, 3], [1, 1])).tolist() == [3, 5]
    """)


@pytest.mark.parametrize("before", ["", "check()"], ids=["first use", "later use"])
def test_atexit(run, before):
    assert run(f"import atexit; atexit.register(lambda: (check(), print('done'))); {before}") == "done\n"


@posix
def test_ctrl_c_stops_a_long_call_and_its_workers(run):
    """The call would take minutes. Where it is stopped is counted in work done, and not by a clock."""
    run("""
        import signal
        signal.signal(signal.SIGINT, signal.default_int_handler)  # a background shell job inherits it as ignored
        image, taps = np.ones((1, 64, 2**18), np.float32), np.ones((64, 64, 255), np.float32)
        out = np.zeros((1, 64, 2**18 - 254), np.float32)

        def interrupt():
            while not out[0, 0, 0]:
                time.sleep(0.001)
            os.kill(os.getpid(), signal.SIGINT)

        threading.Thread(target=interrupt).start()
        try:
            fastconv.conv1d(image, taps, out=out)
        except KeyboardInterrupt:
            written = np.count_nonzero(out)
        time.sleep(0.3)
        assert 0 < written == np.count_nonzero(out) < out.size / 4
        check()
    """)


def test_importing_starts_no_thread_and_changes_no_setting():
    code = """if True:
        import os, signal, sys, threading, numpy as np, numba
        def settings():
            python = dict(os.environ), signal.getsignal(signal.SIGINT), sys.getswitchinterval()
            return python, np.geterr(), repr(vars(numba.config))
        before = settings()
        import fastconv
        assert threading.active_count() == 1
        fastconv.conv2d(np.ones((4, 16, 40, 40), np.float32), np.ones((16, 16, 3, 3), np.float32))
        assert settings() == before
    """
    subprocess.run([sys.executable, "-c", code], check=True)


def test_the_reference_needs_no_numba(run):
    run("""
        from fastconv import reference
        assert reference.conv1d([1, 2, 3], [1, 1]).tolist() == [3, 5]
        assert "numba" not in sys.modules
    """)


@pytest.mark.parametrize(
    ("own", "openmp", "expected"), [("5", "3", 5), (None, "3", 3), ("", "4,2", 4), (None, "many", 1), (None, None, 1)]
)
@pytest.mark.skipif(not hasattr(os, "sched_setaffinity"), reason="needs CPU affinity")
def test_where_the_thread_count_comes_from(run, own, openmp, expected):
    script = """
        os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
        print(fastconv.get_num_threads())
        setter = threading.Thread(target=fastconv.set_num_threads, args=[7])
        setter.start(), setter.join()
        print(fastconv.get_num_threads())
    """
    assert run(script, FASTCONV_NUM_THREADS=own, OMP_NUM_THREADS=openmp).split() == [str(expected), "7"]


def test_one_thread_means_no_worker(run):
    run("check(); assert threading.active_count() == 1", FASTCONV_NUM_THREADS=1)


def test_a_missing_shared_and_then_truncated_cache(start, run, tmp_path):
    cache = tmp_path / "not" / "yet"
    for process in [start(TINY, NUMBA_CACHE_DIR=cache) for _ in range(2)]:
        finish(process)
    assert "data saved" not in run(TINY, NUMBA_CACHE_DIR=cache, NUMBA_DEBUG_CACHE=1)
    for number, index in enumerate(sorted(cache.rglob("*.nbi"))):
        victim = index if number % 2 else next(index.parent.glob(f"{index.stem}*.nbc"))
        victim.write_bytes(victim.read_bytes()[: 100 * (number % 3)])
    run(TINY, NUMBA_CACHE_DIR=cache)
    assert "data saved" not in run(TINY, NUMBA_CACHE_DIR=cache, NUMBA_DEBUG_CACHE=1)  # it has healed


@pytest.fixture
def copy(tmp_path):
    return shutil.copytree(
        Path(fastconv.__file__).parent, tmp_path / "site" / "fastconv", ignore=shutil.ignore_patterns("__pycache__")
    )


@posix
def test_no_writeable_cache_folder(run, copy):
    """A file where each folder would go stops even root, which file modes do not."""
    for folder in (copy / "_kernels", copy / "_machine"):
        (blocked := folder / "__pycache__").touch()
    run(TINY, copy, NUMBA_CACHE_DIR=blocked, HOME=blocked, XDG_CACHE_HOME=blocked)


def test_an_edit_to_any_kernel_source_is_noticed(run, copy):
    script = "print(fastconv.conv1d(np.float32([1, 2, 3]), np.float32([1, 1])).tolist())"
    assert run(script, copy, NUMBA_CACHE_DIR=None) == "[3.0, 5.0]\n"
    source = copy / "_machine" / "vector.py"  # not the file that defines any kernel
    source.write_text(source.read_text().replace("[left, right, addend]", "[left, left, addend]"))
    assert run(script, copy, NUMBA_CACHE_DIR=None) == "[5.0, 13.0]\n"


@posix
def test_more_than_two_to_the_31_elements(run):
    """The input is a mapping that is never written but at a few cells, so it takes no memory."""
    run("""
        import mmap
        size = 2**31 + 2**20
        signal = np.frombuffer(mmap.mmap(-1, 4 * size, mmap.MAP_PRIVATE), np.float32)
        signal[-2**20:][:3] = 1, 2, 3
        taps = np.float32([1, 10, 100])
        for x, w in [(signal, taps), (signal.reshape(1, -1, 2**20), np.tile(taps, (1, 2049, 1)))]:
            y = fastconv.conv1d(x, w, stride=2**20)
            assert y.sum() == y.flat[-1] == 321
            assert fastconv.conv1d_weight(x, w.shape, np.ones_like(y), stride=2**20).ravel()[-3:].tolist() == [1, 2, 3]
    """)


@pytest.mark.skipif(sys.platform != "linux", reason="needs an enforced RLIMIT_AS")
def test_absurd_sizes_under_a_cap_on_memory(run):
    run("""
        import resource, pytest
        check()
        resource.setrlimit(resource.RLIMIT_AS, (4 * 2**30, 4 * 2**30))
        for options in [{"padding": 10**5}, {"dilation": 3 * 10**9}, {"stride": 2**55}]:
            pytest.raises((MemoryError, ValueError), fastconv.conv2d, x, w, **options)
        pytest.raises(MemoryError, fastconv.conv_transpose2d, x, w, stride=10**4)
        assert fastconv.conv2d(x, w, stride=2**24, padding=2**24).shape == (4, 16, 3, 3)
        check()
    """)


def test_the_command_line(run):
    output = run("import runpy; runpy.run_module('fastconv', run_name='__main__')")
    for expected in ("bit vectors", "3 threads", "[[111. 217.]\n [363. 573.]]", "conv2d_weight =", "GFLOP/s"):
        assert expected in output
    assert output.count(" ok\n") == 3
