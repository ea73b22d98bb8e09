#!/usr/bin/env bash
# Installs the package as users do, from a wheel and from a git URL, and runs it outside the checkout.
set -euo pipefail
root=$(cd "$(dirname "$0")/.." && pwd)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

"${PYTHON:-python3}" -m build --outdir "$work/dist" "$root" > "$work/build.log" 2>&1 || { cat "$work/build.log"; exit 1; }
"${PYTHON:-python3}" -m venv "$work/venv"
cd "$work"
unset PYTHONPATH
python=$work/venv/bin/python

"$python" -m pip install --quiet "git+file://$root"
"$python" -m fastconv
"$python" -m pip uninstall --quiet --yes fastconv

"$python" -m pip install --quiet "$(echo dist/*.whl)[scipy,autograd,dask,examples]"
"$python" -m fastconv
"$python" -m doctest "$root"/docs/*.md
cp "$root"/examples/{train_digits,deblur}.py .
"$python" train_digits.py
"$python" deblur.py
"$python" -c "import importlib.resources as r; assert r.files('fastconv').joinpath('py.typed').is_file()"
