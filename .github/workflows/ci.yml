name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  make:
    runs-on: ubuntu-latest
    strategy:
      fail-fast: false
      matrix:
        target: [test, lint, test-cpus, test-wheel, test-peers, test-newest, perf-check]
    env:
      TORCH_FLAGS: --index-url https://download.pytorch.org/whl/cpu
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0 # perf-check needs the base commit
      - uses: actions/setup-python@v5
        with:
          python-version: |
            3.15
            3.14
      - run: make ${{ matrix.target }}
