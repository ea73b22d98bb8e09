"""Raw memory for kernels: pointers, read-only records, atomics and calls by address.

A record is a `NamedTuple` in Python and a row of 64-bit words to a kernel, which reads its
fields by name. Handing a kernel a whole plan thus costs one address.
"""

import operator
from collections.abc import Sequence
from typing import Annotated, Any, get_args, get_origin

import numpy as np
from llvmlite import ir
from numba.core import cgutils, types
from numba.core.imputils import lower_builtin, lower_getattr_generic
from numba.core.typing.templates import AbstractTemplate, AttributeTemplate, infer_getattr, infer_global
from numba.extending import intrinsic, models, register_model

# Annotations for kernel arguments and record fields; `int`, records and `list[record]` serve too.
Integers = Annotated[Any, "pointer to int64"]
Floats = Annotated[Any, "pointer to the kernel's dtype"]
ArrayData = Annotated[Any, "an ndarray's id(), read as the Floats that it holds"]

WORD = ir.IntType(64)
WORD_BYTES = 8
# NumPy's ABI puts the data pointer right after the object header.
_ARRAY_DATA_WORD = object.__basicsize__ // WORD_BYTES


class PointerType(types.CPointer):
    """A C pointer to which an element count can be added."""

    def __init__(self, dtype: types.Type) -> None:
        super().__init__(dtype)
        self.name = f"Pointer({dtype})"


class RecordType(types.Type):
    def __init__(self, record: Any, dtype: types.Type) -> None:
        self.record, self.dtype = record, dtype
        super().__init__(f"{record.__name__}({dtype})")


register_model(PointerType)(models.PointerModel)


@register_model(RecordType)
class _RecordModel(models.PrimitiveModel):
    def __init__(self, manager: Any, record: RecordType) -> None:
        super().__init__(manager, record, WORD.as_pointer())


def numba_type(annotation: Any, dtype: types.Type) -> types.Type:
    """What an annotation means in a kernel compiled for `dtype`."""
    if annotation is int:
        return types.int64
    if annotation == Integers:
        return PointerType(types.int64)
    if annotation in (Floats, ArrayData):
        return PointerType(dtype)
    if get_origin(annotation) is list:
        return PointerType(numba_type(get_args(annotation)[0], dtype))
    return RecordType(annotation, dtype)


def freeze(record: tuple[Any, ...]) -> np.ndarray:
    """Lay out a record, and all that it refers to, in one array that starts with the record."""
    chunks: list[np.ndarray] = []
    links: list[int] = []  # the words that hold addresses
    placed: dict[int, int] = {}  # a table that is referred to twice is stored once
    size = 0

    def place(fields: Sequence[Any] | np.ndarray) -> int:
        nonlocal size
        if isinstance(fields, np.ndarray):
            if id(fields) not in placed:
                placed[id(fields)], size = size, size + fields.size
                chunks.append(fields)
            return placed[id(fields)]
        words = np.empty(len(fields), np.int64)
        start = place(words)
        for index, field in enumerate(fields):
            if isinstance(field, tuple | list | np.ndarray):
                links.append(start + index)
                words[index] = place(field) * WORD_BYTES
            else:
                words[index] = field
        return start

    place(record)
    frozen = np.concatenate(chunks, axis=None, dtype=np.int64)
    frozen[links] += frozen.ctypes.data
    return frozen


@infer_getattr
class _RecordFields(AttributeTemplate):
    key = RecordType

    def generic_resolve(self, owner: RecordType, name: str) -> types.Type:
        return numba_type(owner.record.__annotations__[name], owner.dtype)


@lower_getattr_generic(RecordType)
def _read_field(context: Any, builder: Any, owner: RecordType, words: Any, name: str) -> Any:
    annotation = owner.record.__annotations__[name]
    word = builder.load(builder.gep(words, [WORD(owner.record._fields.index(name))]))
    word.set_metadata("invariant.load", builder.module.add_metadata([]))  # lets it leave loops
    if annotation is int:
        return word
    if annotation == ArrayData:
        header = builder.inttoptr(word, WORD.as_pointer())
        word = builder.load(builder.gep(header, [WORD(_ARRAY_DATA_WORD)]))
    return builder.inttoptr(word, context.get_value_type(numba_type(annotation, owner.dtype)))


class _PointerSum(AbstractTemplate):
    def generic(self, arguments: Any, keywords: Any) -> Any:
        pointer, count = arguments
        if isinstance(pointer, PointerType) and isinstance(count, types.Integer):
            return pointer(pointer, types.int64)
        return None


def _advance(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    return builder.gep(arguments[0], [arguments[1]])


for _operator in (operator.add, operator.iadd):
    infer_global(_operator)(_PointerSum)
    lower_builtin(_operator, PointerType, types.int64)(_advance)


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
