"""Optional bridges to other libraries. Each module is an extra, and is imported only on request."""

import contextlib
from collections.abc import Iterator


@contextlib.contextmanager
def _extra(name: str) -> Iterator[None]:
    """Around a module's imports: say which extra is missing."""
    try:
        yield
    except ImportError as error:
        advice = f'run `pip install ".[{name}]"` in a clone of fastconv'
        raise ImportError(f"fastconv.interop.{name} needs the {name} extra: {advice}") from error
