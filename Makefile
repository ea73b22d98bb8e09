# Every target sets up what it needs in .venv.
# scikit-image, ONNX Runtime and PyTorch 2.13 have no builds for the newest Python, which only test-newest uses.
PYTHON ?= python$(shell cat .python-version)
NEWEST_PYTHON ?= python3.15
BIN := .venv/bin
# For PyTorch without its CUDA libraries, pass TORCH_FLAGS="--index-url https://download.pytorch.org/whl/cpu".
TORCH_FLAGS ?=

.PHONY: demo test lint test-cpus test-peers test-wheel test-newest fuzz peers bench bench-interfaces perf-check

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/%.installed: pyproject.toml | $(BIN)/python
	$(if $(filter peers,$*),$(BIN)/python -m pip install --quiet $(TORCH_FLAGS) torch==2.13.0)
	$(BIN)/python -m pip install --quiet --editable ".[$*]"
	touch $@

demo: .venv/examples.installed
	$(BIN)/python examples/train_digits.py

test: .venv/dev.installed
	$(BIN)/python -m pytest -q -n auto --dist worksteal $(ARGS)

lint: .venv/dev.installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

# On an x86 machine with AVX2. AVX-512 need not be there for its plans to be run and its assembly read.
test-cpus: export NUMBA_CPU_FEATURES =
test-cpus: .venv/dev.installed
	for cpu in haswell generic; do NUMBA_CPU_NAME=$$cpu $(BIN)/python -m pytest -q -n auto tests/test_kernels.py || exit; done
	NUMBA_CPU_NAME=haswell $(BIN)/python -m pytest -q -n auto tests/test_kernels.py --wide-tiles
	for cpu in skylake-avx512 haswell generic; do NUMBA_CPU_NAME=$$cpu $(BIN)/python -m tests.spills || exit; done

peers: .venv/dev.installed .venv/peers.installed

test-peers: peers
	$(BIN)/python -m pytest -q -n auto tests/peers $(ARGS)

test-wheel: .venv/dev.installed
	PYTHON=$(BIN)/python bash ci/installed.sh

test-newest:
	$(NEWEST_PYTHON) -m venv build/newest
	build/newest/bin/python -m pip install --quiet --editable ".[test]"
	build/newest/bin/python -m pytest -q -n auto --dist worksteal --ignore=tests/test_examples.py $(ARGS)

fuzz: .venv/dev.installed
	$(BIN)/python -X faulthandler -m tests.fuzz $(ARGS)

bench: .venv/dev.installed
	$(BIN)/python -m pytest bench/bench_layers.py $(ARGS)

bench-interfaces: peers
	$(BIN)/python -m pytest bench/bench_interfaces.py --save build/interfaces $(ARGS)

perf-check: .venv/dev.installed
	$(BIN)/python -m ci.perf_check $(BASE)
