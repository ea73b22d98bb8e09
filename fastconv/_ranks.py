"""Makes the 1-D, 2-D and 3-D functions out of one that takes the rank first."""

import functools
import inspect
from collections.abc import Callable
from typing import Any, Concatenate


def for_each_rank[**Parameters, Result](
    generic: Callable[Concatenate[int, Parameters], Result], name: str
) -> list[Callable[Parameters, Result]]:
    """`name` has `{}` where the rank goes."""

    def of_rank(rank: int) -> Any:
        @functools.wraps(generic)
        def function(*arguments: Any, **keywords: Any) -> Result:
            return generic(rank, *arguments, **keywords)

        function.__name__ = function.__qualname__ = name.format(rank)
        vars(function)["__signature__"] = inspect.signature(functools.partial(generic, rank))
        return function

    return [of_rank(rank) for rank in (1, 2, 3)]
