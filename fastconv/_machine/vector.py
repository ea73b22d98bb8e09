"""A SIMD vector as a Numba value. LLVM maps it onto whatever registers the target has."""

import itertools
from collections.abc import Iterable
from typing import Any

from llvmlite import ir
from numba.core import cgutils, types
from numba.extending import intrinsic, models, register_model

from . import cpu
from .memory import WORD

INDEX = ir.IntType(32)


class VectorType(types.Type):
    def __init__(self, dtype: types.Type, lanes: int) -> None:
        self.dtype, self.lanes = dtype, lanes
        super().__init__(f"Vector({lanes} x {dtype})")


@register_model(VectorType)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: VectorType) -> None:
        element = manager.lookup(vector.dtype).get_value_type()
        super().__init__(manager, vector, ir.VectorType(element, vector.lanes))


class Emitter:
    """Writes the LLVM instructions for vectors of one type."""

    def __init__(self, context: Any, builder: Any, dtype: types.Type, lanes: int) -> None:
        self.builder, self.lanes, self.bits = builder, lanes, dtype.bitwidth
        self.element = context.get_value_type(dtype)
        self.type = ir.VectorType(self.element, lanes)

    def at(self, pointer: Any, offset: Any) -> Any:
        return self.builder.gep(pointer, [WORD(offset) if isinstance(offset, int) else offset])

    def load(self, pointer: Any) -> Any:
        return self.builder.load(self.builder.bitcast(pointer, self.type.as_pointer()), align=1)

    def store(self, pointer: Any, value: Any) -> None:
        self.builder.store(value, self.builder.bitcast(pointer, value.type.as_pointer()), align=1)

    def shuffle(self, first: Any, second: Any, order: Iterable[int]) -> Any:
        lanes = list(order)
        return self.builder.shuffle_vector(first, second, ir.Constant(ir.VectorType(INDEX, len(lanes)), lanes))

    def broadcast(self, scalar: Any) -> Any:
        single = self.builder.insert_element(ir.Constant(self.type, None), scalar, INDEX(0))
        return self.shuffle(single, single, [0] * self.lanes)

    def multiply_add(self, left: Any, right: Any, addend: Any) -> Any:
        # Unlike llvm.fma, this does not become a library call where the hardware cannot fuse.
        name = f"llvm.fmuladd.v{self.lanes}f{self.bits}"
        function = cgutils.get_or_insert_function(
            self.builder.module, ir.FunctionType(self.type, [self.type] * 3), name
        )
        return self.builder.call(function, [left, right, addend])

    def pinned(self, value: Any, *kept: Any) -> Any:
        """`value`, one register wide, and computed before any later load, into no register of `kept`. Emits nothing."""
        register = "w" if cpu.current() is cpu.NEON else "v"
        prototype = ir.FunctionType(self.type, [self.type] * (1 + len(kept)))
        operands = f"={register},0,{f'{register},' * len(kept)}~{{memory}}"
        return self.builder.asm(prototype, "", operands, [value, *kept], side_effect=True)

    def opaque(self, pointer: Any) -> Any:
        """`pointer`, with its origin hidden, so that LLVM cannot work out what follows from it ahead. Emits nothing."""
        return self.builder.asm(ir.FunctionType(pointer.type, [pointer.type]), "", "=r,0", [pointer], side_effect=False)

    def one_nan(self, value: Any) -> Any:
        """`value`, with every bit of a NaN set."""
        builder, bits = self.builder, ir.VectorType(ir.IntType(self.bits), self.lanes)
        is_nan = builder.sext(builder.fcmp_unordered("uno", value, value), bits)
        return builder.bitcast(builder.or_(builder.bitcast(value, bits), is_nan), self.type)

    def joined(self, parts: list[Any]) -> Any:
        """One vector of them all, filled up to a power of two with undefined lanes."""
        while len(parts) > 1:
            pairs = itertools.zip_longest(parts[::2], parts[1::2], fillvalue=ir.Constant(parts[0].type, ir.Undefined))
            parts = [self.shuffle(low, high, range(2 * low.type.count)) for low, high in pairs]
        return parts[0]

    def lane_sums(self, values: list[Any]) -> Any:
        """A vector with the sum of each value's lanes. Adding halves, values soon share their registers."""
        sums, half = self.joined(values), self.lanes
        while half := half // 2:
            low = [lane for lane in range(sums.type.count) if not lane & half]
            sums = self.builder.fadd(*(self.shuffle(sums, sums, [lane + up for lane in low]) for up in (0, half)))
        return self.shuffle(sums, sums, range(len(values)))


def _operation(result: Any, operands: tuple[Any, ...], vector: VectorType, write: Any) -> Any:
    """An intrinsic's signature and body, where `write(emitter, *values)` gives the result."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return write(Emitter(context, builder, vector.dtype, vector.lanes), *values)

    return result(*operands), emit


@intrinsic(prefer_literal=True)
def load(typer: Any, pointer: Any, lanes: Any) -> Any:
    """The `lanes` elements at `pointer`, which need not be aligned. `lanes` is a constant."""
    vector = VectorType(pointer.dtype, lanes.literal_value)
    return _operation(vector, (pointer, lanes), vector, lambda emitter, at, _: emitter.load(at))


@intrinsic(prefer_literal=True)
def broadcast(typer: Any, scalar: Any, lanes: Any) -> Any:
    vector = VectorType(scalar, lanes.literal_value)
    return _operation(vector, (scalar, lanes), vector, lambda emitter, value, _: emitter.broadcast(value))


@intrinsic
def store(typer: Any, pointer: Any, vector: Any) -> Any:
    return _operation(types.void, (pointer, vector), vector, Emitter.store)


@intrinsic
def add(typer: Any, left: Any, right: Any) -> Any:
    return _operation(left, (left, right), left, lambda emitter, *values: emitter.builder.fadd(*values))


@intrinsic
def multiply_add(typer: Any, left: Any, right: Any, addend: Any) -> Any:
    return _operation(left, (left, right, addend), left, Emitter.multiply_add)


@intrinsic
def sum_lanes(typer: Any, vector: Any) -> Any:
    def write(emitter: Emitter, value: Any) -> Any:
        return emitter.builder.extract_element(emitter.lane_sums([value]), INDEX(0))

    return _operation(vector.dtype, (vector,), vector, write)


@intrinsic
def scalar(typer: Any, like: Any, number: Any) -> Any:
    """`number`, as the element type of the pointer `like`."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return context.cast(builder, values[1], number, like.dtype)

    return like.dtype(like, number), emit


@intrinsic
def note_non_finite(typer: Any, noted: Any, vector: Any) -> Any:
    """`noted`, with NaN in the lanes where `vector` is NaN or infinite. An `or` keeps the chain short."""

    def write(emitter: Emitter, noted: Any, value: Any) -> Any:
        builder, bits = emitter.builder, ir.VectorType(ir.IntType(emitter.bits), emitter.lanes)
        zero_or_nan = builder.bitcast(builder.fsub(value, value), bits)
        return builder.bitcast(builder.or_(builder.bitcast(noted, bits), zero_or_nan), emitter.type)

    return _operation(vector, (noted, vector), vector, write)
