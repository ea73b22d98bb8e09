"""Reads the tile's assembly for vectors that go to the stack: `python -m tests.spills` lists every tile.

Nothing is run, so any x86 target can be checked on any x86 machine, by setting NUMBA_CPU_NAME and
an empty NUMBA_CPU_FEATURES.
"""

import re
import sys

import numba

from fastconv._kernels.tile import build_multiply
from fastconv._machine import compiler, cpu
from fastconv._plan.tiles import Lanes, tiles

_MULTIPLY = re.compile(r"\b(v?fmadd\w*|v?mulp[sd]|fmla)\b")
_VECTOR_ON_STACK = re.compile(r"%[xyz]mm.*\(%rsp\)|\(%rsp\).*%[xyz]mm|\bq\d+\b.*\[sp\b")
_BLOCK = re.compile(r"^(\.?LBB\w+):.*\n((?:(?!\.?LBB\w+:).*\n)*?)\s+(?:j\w+|b\.\w+|cbn?z\s+\w+,)\s+\1\b", re.MULTILINE)


def every_tile(itemsize):
    found = [tile for lanes in Lanes for gradient in (False, True) for tile in tiles(lanes, gradient, itemsize)]
    return list(dict.fromkeys(found))


def spills(tile, dtype):
    """The instructions of the tile's innermost loops that move a vector to or from the stack."""
    function = build_multiply(*tile)
    compiled = numba.cfunc(compiler.signature_of(function, dtype), **compiler.OPTIONS)(function)
    loops = [body for _, body in _BLOCK.findall(compiled._library.get_asm_str()) if _MULTIPLY.search(body)]
    assert loops, f"found no loop that multiplies in {tile}"
    return [line for body in loops for line in body.splitlines() if _VECTOR_ON_STACK.search(line)]


if __name__ == "__main__":
    dtype = sys.argv[1] if len(sys.argv) > 1 else "float32"
    counts = {tile: len(spills(tile, dtype)) for tile in every_tile(int(dtype[-2:]) // 8)}
    for tile, count in counts.items():
        print(f"{cpu.current().name} {dtype} {tile}: {count} spills")
    sys.exit(any(counts.values()))
