"""One warning for all that a call's operands say about their numbers, and its results do not."""

from __future__ import annotations

import functools
import warnings
from collections.abc import Callable
from contextvars import ContextVar
from typing import Any, TypeVar, cast

_Function = TypeVar("_Function", bound=Callable[..., Any])

#: For the call in progress: each message, with the details that go in its braces.
_LOSSES: ContextVar[dict[str, list[str]]] = ContextVar("losses")


def note_loss(message: str, detail: str) -> None:
    """Have the call in progress warn. An operand may be looked at often, and is named once."""
    details = _LOSSES.get().setdefault(message, [])
    if detail not in details:
        details.append(detail)


def call_and_warn(name: str, function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    """Warn of what was noted while the function ran, at the line that called our caller."""
    if _LOSSES.get(None) is not None:
        return function(*args, **kwargs)  # Only the outermost call is the user's.
    losses: dict[str, list[str]] = {}
    token = _LOSSES.set(losses)
    try:
        result = function(*args, **kwargs)
    finally:
        _LOSSES.reset(token)
    if losses:
        sentences = (message.format(", ".join(details)) for message, details in losses.items())
        warnings.warn(f"{name}: {'; '.join(sentences)}", stacklevel=3)
    return result


def warning_of_losses(function: _Function) -> _Function:
    @functools.wraps(function)
    def warning(*args: Any, **kwargs: Any) -> Any:
        return call_and_warn(function.__name__, function, *args, **kwargs)

    return cast(_Function, warning)
