"""Single instructions that Numba does not offer: calls by address, atomics, clearing and prefetching."""

from typing import Any

from llvmlite import ir
from numba.core import cgutils, types
from numba.extending import intrinsic

from .memory import WORD, WORD_BYTES


@intrinsic
def recast(typer: Any, pointer: Any, like: Any) -> Any:
    """`pointer`, with the element type of `like`."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.bitcast(arguments[0], arguments[1].type)

    return like(pointer, like), emit


@intrinsic
def call(typer: Any, address: Any, *operands: Any) -> Any:
    """Call the kernel at `address`. Kernels that meet this way compile apart, and only once."""
    packed = types.StarArgTuple.from_types([types.unliteral(operand) for operand in operands])

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        values = cgutils.unpack_tuple(builder, arguments[1])
        prototype = ir.FunctionType(ir.VoidType(), [value.type for value in values])
        builder.call(builder.inttoptr(arguments[0], prototype.as_pointer()), values)

    return types.void(types.int64, packed), emit


def _atomic(operation: str) -> Any:
    @intrinsic
    def update(typer: Any, word: Any, value: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            return builder.atomic_rmw(operation, *arguments, "seq_cst")

        return types.int64(word, types.int64), emit

    return update


# Each returns what the word held before.
atomic_add = _atomic("add")
atomic_swap = _atomic("xchg")


@intrinsic
def atomic_read(typer: Any, word: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load_atomic(arguments[0], "seq_cst", WORD_BYTES)

    return types.int64(word), emit


@intrinsic
def clear(typer: Any, pointer: Any, count: Any) -> Any:
    """Set `count` elements to zero."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        cgutils.memset(builder, arguments[0], builder.mul(arguments[1], WORD(pointer.dtype.bitwidth // 8)), 0)

    return types.void(pointer, types.int64), emit


@intrinsic
def prefetch(typer: Any, address: Any) -> Any:
    """Ask for a line to be brought into the level 2 cache. Any address is safe."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        flag = ir.IntType(32)
        prototype = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, flag, flag, flag])
        function = cgutils.get_or_insert_function(builder.module, prototype, "llvm.prefetch.p0")
        builder.call(function, [builder.inttoptr(arguments[0], cgutils.voidptr_t), flag(0), flag(2), flag(1)])

    return types.void(types.int64), emit


@intrinsic
def address_of(typer: Any, pointer: Any) -> Any:
    return types.int64(pointer), lambda context, builder, signature, arguments: builder.ptrtoint(arguments[0], WORD)


@intrinsic
def word_at(typer: Any, address: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(builder.inttoptr(arguments[0], WORD.as_pointer()))

    return types.int64(types.int64), emit
