"""Raw memory for kernels: pointers, and read-only records.

A record is a `NamedTuple` in Python and a row of 64-bit words to a kernel, which reads its
fields by name. Handing a kernel a whole plan thus costs one address.
"""

import operator
from collections.abc import Sequence
from typing import Annotated, Any, get_args, get_origin

import numpy as np
from llvmlite import ir
from numba.core import types
from numba.core.imputils import lower_builtin, lower_getattr_generic
from numba.core.typing.templates import AbstractTemplate, AttributeTemplate, infer_getattr, infer_global
from numba.extending import models, register_model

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


def freeze(record: Sequence[Any]) -> np.ndarray:
    """Lay out a record or a list of them, and all that it refers to, in one array that starts with it."""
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


def invariant(load: Any) -> Any:
    """Mark a load from a plan, which no kernel writes, so that it can leave loops."""
    load.set_metadata("invariant.load", load.module.add_metadata([]))
    return load


@infer_getattr
class _RecordFields(AttributeTemplate):
    key = RecordType

    def generic_resolve(self, owner: RecordType, name: str) -> types.Type:
        return numba_type(owner.record.__annotations__[name], owner.dtype)


@lower_getattr_generic(RecordType)
def _read_field(context: Any, builder: Any, owner: RecordType, words: Any, name: str) -> Any:
    annotation = owner.record.__annotations__[name]
    word = invariant(builder.load(builder.gep(words, [WORD(owner.record._fields.index(name))])))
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
