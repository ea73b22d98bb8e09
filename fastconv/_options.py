"""Reads the geometry arguments into one checked, hashable form."""

import marshal
import operator
from collections.abc import Sequence
from typing import Any, NamedTuple, SupportsIndex

import numpy as np

LARGEST = 2**24
MOST_REMEMBERED = 256

PerAxis = SupportsIndex | Sequence[SupportsIndex]
Padding = str | PerAxis | Sequence[Sequence[SupportsIndex]]
Pairs = tuple[tuple[int, int], ...]

PADDING_NAMES = ("valid", "same", "same_lower", "full", "causal")
_NUMPY_MODES = {
    "zeros": "constant",
    "reflect": "reflect",
    "replicate": "edge",
    "circular": "wrap",
    "symmetric": "symmetric",
}
_MODES = _NUMPY_MODES | {name: name for name in _NUMPY_MODES.values()}


class Options(NamedTuple):
    rank: int
    stride: tuple[int, ...]
    padding: str | Pairs
    dilation: tuple[int, ...]
    groups: int
    mode: str  # as np.pad names it
    channels_last: bool | None
    output_padding: tuple[int, ...]


def _is_sequence(value: object) -> bool:
    return isinstance(value, list | tuple | range) or (isinstance(value, np.ndarray) and value.ndim > 0)


def _integer(name: str, given: object, value: Any, least: int, most: float = LARGEST) -> int:
    """`value` is `given`, or an item of it."""
    if type(value) is not int:
        try:
            if isinstance(value, bool | np.bool_):
                raise TypeError
            value = operator.index(value)
        except TypeError:
            raise TypeError(f"{name} is {given!r}, but it takes integers only") from None
    if value < least:
        raise ValueError(f"{name} is {given!r}, but it must be at least {least}")
    if value > most:
        raise ValueError(f"{name} is {given!r}, but it must be at most 2**24")
    return value


def _items(name: str, given: Any, rank: int, hint: str = "") -> list[Any]:
    if len(given) not in (1, rank):
        counts = "1" if rank == 1 else f"1 (for all axes) or {rank}"
        raise ValueError(
            f"{name} is {given!r}, with {len(given)} items, but a {rank}-D convolution takes {counts}{hint}"
        )
    return list(given) * (rank // len(given))


def _per_axis(name: str, given: Any, rank: int, least: int) -> tuple[int, ...]:
    if type(given) is int or not _is_sequence(given):
        return (_integer(name, given, given, least),) * rank
    return tuple([_integer(name, given, item, least) for item in _items(name, given, rank)])


def _pair(given: Any, item: Any) -> tuple[int, int]:
    if type(item) is int or not _is_sequence(item):
        cells = _integer("padding", given, item, -LARGEST)
        if cells < 0:
            raise ValueError(
                f"padding is {given!r}, but it must be at least 0; to crop, "
                f"give (before, after) pairs such as [({cells}, {cells})]"
            )
        return cells, cells
    if len(item) != 2:
        raise ValueError(f"padding is {given!r}, but each axis takes an integer or a (before, after) pair")
    return _integer("padding", given, item[0], -LARGEST), _integer("padding", given, item[1], -LARGEST)


def _padding(given: Any, rank: int) -> str | Pairs:
    if isinstance(given, str):
        if given.lower() not in PADDING_NAMES:
            hint = f"; for that border, pass padding_mode={given!r}" if given.lower() in _MODES else ""
            raise ValueError(f"padding is {given!r}, but its names are {', '.join(map(repr, PADDING_NAMES))}{hint}")
        return given.lower()
    if type(given) is int or not _is_sequence(given):
        return (_pair(given, given),) * rank
    hint = ""
    if len(given) == 2 * rank and not any(map(_is_sequence, given)):
        hint = f"; for unequal sides, write {list(zip(given[::2], given[1::2], strict=True))}"
    return tuple([_pair(given, item) for item in _items("padding", given, rank, hint)])


def _mode(given: object) -> str:
    if isinstance(given, str) and given.lower() in _MODES:
        return _MODES[given.lower()]
    error = ValueError if isinstance(given, str) else TypeError
    raise error(f"padding_mode is {given!r}, but it must be one of {', '.join(map(repr, _MODES))}")


def _read_options(
    rank: int,
    stride: PerAxis,
    padding: Padding,
    dilation: PerAxis,
    groups: SupportsIndex,
    padding_mode: str,
    channels_last: bool | None,
    output_padding: PerAxis = 0,
) -> Options:
    if channels_last is not None and not isinstance(channels_last, bool | np.bool_):
        raise TypeError(f"channels_last is {channels_last!r}, but it must be True, False or None")
    return Options(
        rank,
        _per_axis("stride", stride, rank, 1),
        _padding(padding, rank),
        _per_axis("dilation", dilation, rank, 1),
        _integer("groups", groups, groups, 1, float("inf")),
        _mode(padding_mode),
        channels_last,
        _per_axis("output_padding", output_padding, rank, 0),
    )


_known: dict[bytes, Options] = {}


def _is_plain(value: Any) -> bool:
    return all(map(_is_plain, value)) if type(value) in (tuple, list) else type(value) in (int, str, bool, type(None))


def read_options(*arguments: Any) -> Options:
    """Takes the arguments of `_read_options`, and remembers their types too: (2.0, 2) equals (2, 2), but is wrong."""
    try:
        key = marshal.dumps(arguments, 2)
    except ValueError:
        return _read_options(*arguments)
    if known := _known.get(key):
        return known
    options = _read_options(*arguments)
    if _is_plain(arguments):  # NumPy's scalars are marshalled as mere bytes
        if len(_known) >= MOST_REMEMBERED:
            _known.clear()
        _known[key] = options
    return options


def read_shape(name: str, given: Any) -> tuple[int, ...]:
    if not _is_sequence(given) or any(map(_is_sequence, given)):
        what = f"an array of shape {given.shape}" if isinstance(given, np.ndarray) else repr(given)
        raise TypeError(
            f"{name} is {what}, but it must be a full shape: a sequence of integers, such as an array's .shape"
        )
    return tuple([_integer(name, given, size, 0, float("inf")) for size in given])


def read_needs(given: Any) -> tuple[bool, ...]:
    if not _is_sequence(given) or len(given) != 3 or not all(isinstance(need, int | np.bool_) for need in given):
        raise TypeError(f"needs is {given!r}, but it must be three booleans, for (input, weight, bias)")
    return tuple(map(bool, given))
