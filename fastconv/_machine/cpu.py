"""The CPU table: the few facts about the compile target that tiles and bands are sized by."""

import functools
from typing import NamedTuple

import llvmlite.binding as llvm
from numba.core.registry import cpu_target

KB = 1024
LINE_BYTES = 64
# Prefetchers run this far past a strided walk. Any lines of another thread's that they take must then be won back.
PREFETCH_REACH = 3 * KB * KB


class Cpu(NamedTuple):
    name: str
    vector_bytes: int
    registers: int
    fused: bool  # without a fused multiply-add, each product needs a register of its own
    level1_bytes: int  # per core, toward the low end of the CPUs that have this instruction set
    level2_bytes: int
    level3_bytes: int = 24 * KB * KB  # shared by the cores, and typical rather than low

    def lanes(self, itemsize: int) -> int:
        return self.vector_bytes // itemsize


AVX512 = Cpu("AVX-512", 64, 32, True, 40 * KB, 1024 * KB)  # level 1 is 32 KB on some, 48 on others
AVX2 = Cpu("AVX2", 32, 16, True, 32 * KB, 512 * KB)
SSE = Cpu("SSE", 16, 16, False, 32 * KB, 256 * KB)
NEON = Cpu("NEON", 16, 32, True, 64 * KB, 1024 * KB)

_PROBE = """
declare <16 x float> @llvm.fmuladd.v16f32(<16 x float>, <16 x float>, <16 x float>)
define void @probe(<16 x float>* %p) {
  %v = load <16 x float>, <16 x float>* %p
  %r = call <16 x float> @llvm.fmuladd.v16f32(<16 x float> %v, <16 x float> %v, <16 x float> %v)
  store <16 x float> %r, <16 x float>* %p
  ret void
}
"""


def target() -> tuple[str, str, str]:
    """Numba's triple, CPU name and feature string, which need not be the host's."""
    triple, name, features = cpu_target.target_context.codegen().magic_tuple()
    return triple, name, features


@functools.cache
def current() -> Cpu:
    """The table's row for Numba's target.

    A CPU name implies features that the feature string leaves out, so LLVM is asked
    what it makes of one wide multiply-add.
    """
    triple, name, features = target()
    if triple.startswith(("aarch64", "arm64")):
        return NEON
    machine = llvm.Target.from_triple(triple).create_target_machine(cpu=name, features=features)
    assembly = machine.emit_assembly(llvm.parse_assembly(_PROBE))
    if "zmm" in assembly:
        return AVX512
    if "ymm" in assembly:
        return AVX2._replace(fused="vfmadd" in assembly)
    return SSE
