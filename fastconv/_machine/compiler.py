"""Compiles kernels on demand, and keeps them in Numba's disk cache."""

import contextlib
import functools
import hashlib
from collections.abc import Callable
from pathlib import Path
from typing import Any, cast

import numba
from numba.core.caching import FunctionCache
from numba.core.compiler_lock import global_compiler_lock

from . import cpu
from .memory import numba_type

# No reference counts and no exceptions: kernels see raw memory only. No fastmath: it drops NaNs.
OPTIONS: dict[str, Any] = {"error_model": "numpy", "_nrt": False}

_kernels: dict[tuple[Any, ...], Any] = {}  # never emptied: plans hold these kernels' addresses


def inlined[Function: Callable[..., Any]](function: Function) -> Function:
    """Mark a piece of a kernel. It must differ between variants by its argument types alone."""
    options = {"forceinline": True, "no_cpython_wrapper": True, "no_cfunc_wrapper": True, **OPTIONS}
    return cast(Function, numba.njit(**options)(function))


def kernel(build: Callable[..., Callable[..., None]], dtype: str, *variant: int | str) -> Any:
    """Compile the function `build(*variant)` to a C callback, with the signature that it is annotated with.

    The function may close over plain values only: anything else would defeat the cache.
    """
    key = (build, dtype, variant)
    if key not in _kernels:
        with global_compiler_lock:
            if key not in _kernels:
                _kernels[key] = _compile(build(*variant), dtype, variant)
    return _kernels[key]


def signature_of(function: Callable[..., None], dtype: str) -> Any:
    annotations = [annotation for name, annotation in function.__annotations__.items() if name != "return"]
    return numba.void(*(numba_type(annotation, getattr(numba, dtype)) for annotation in annotations))


def _compile(function: Callable[..., None], dtype: str, variant: tuple[int | str, ...]) -> Any:
    # Numba keys its cache and its symbols by name, and watches the defining file only.
    digest = hashlib.sha256(f"{variant} {_fingerprint()}".encode()).hexdigest()[:24]
    function.__qualname__ = f"{function.__name__}_{dtype}_{digest}"
    signature = signature_of(function, dtype)
    for _ in range(2):
        # A damaged or unwritable cache can raise nearly anything. A real error comes again below.
        with contextlib.suppress(Exception):
            return numba.cfunc(signature, cache=True, **OPTIONS)(function)
        with contextlib.suppress(OSError, RuntimeError):
            FunctionCache(function).flush()
    return numba.cfunc(signature, **OPTIONS)(function)


@functools.cache
def _fingerprint() -> str:
    """A digest of the target and of every source file that compiled code comes from."""
    package = Path(__file__).parent.parent
    digest = hashlib.sha256(repr((cpu.target(), numba.__version__)).encode())
    for source in sorted([package / "_axis.py", *package.glob("_kernels/*.py"), *package.glob("_machine/*.py")]):
        digest.update(source.read_bytes())
    return digest.hexdigest()[:16]
