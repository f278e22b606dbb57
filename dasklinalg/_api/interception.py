"""Getting hold of a call once its arguments are checked, before anything of it runs.

Every form of a function, lazy, eager or labelled, ends in the same description of its call. So
whoever wants that description calls the function, and need not know its arguments.
"""

from __future__ import annotations

from collections.abc import Callable
from contextvars import ContextVar
from typing import Any

_is_intercepting = ContextVar("is_intercepting", default=False)
is_intercepting = _is_intercepting.get


class Intercepted(BaseException):
    """Carries the description out of the function, past any handler on the way."""


def intercepted(call: Callable[[], object]) -> tuple[Any, ...] | None:
    """The arguments of the first `Intercepted` that the call raises."""
    token = _is_intercepting.set(True)
    try:
        call()
    except Intercepted as caught:
        return caught.args
    finally:
        _is_intercepting.reset(token)
    return None
