"""``print``, warnings and logging, which act while a function is traced and change no result."""

from __future__ import annotations

import io
import logging
import pprint
import sys
import warnings
from collections.abc import Mapping, Sequence
from typing import Any

from dasklinalg._frontend.python.control.branches import raise_
from dasklinalg._frontend.python.control.reach import holds_data
from dasklinalg._frontend.python.control.text import by_operator
from dasklinalg._frontend.python.merging.messages import Text
from dasklinalg._frontend.python.state.function_trace import the_function_trace
from dasklinalg._frontend.tracers.trace import the_trace

_LEVELS = "debug", "info", "warning", "error", "exception", "critical", "log"
_FUNCTIONS = (print, pprint.pprint, warnings.warn, *(getattr(logging, name) for name in _LEVELS))


def is_report(function: Any, keywords: Mapping[str, Any]) -> bool:
    """What is printed to memory can be read again."""
    owner, file = getattr(function, "__self__", None), keywords.get("file")
    if isinstance(file, io.StringIO) and file not in (sys.stdout, sys.stderr):
        return False
    is_stream = owner is sys.stdout or owner is sys.stderr
    is_logger = isinstance(owner, logging.Logger | logging.LoggerAdapter)
    is_logged = is_logger and function.__name__ in _LEVELS
    return is_stream or is_logged or any(function is x for x in _FUNCTIONS)


def report(function: Any, arguments: Sequence[Any], keywords: Mapping[str, Any]) -> Any:
    if function is warnings.warn:
        warning = _warning(*arguments, **keywords)
        if the_function_trace().error_settings.of_warning(warning):
            raise_(warning)
    if the_trace().is_conditional:
        return None
    if (name := function.__name__) in _LEVELS and holds_data(*arguments):
        # Logging would fill in the values, which a format such as %.2f cannot take.
        *level, message = arguments[: 1 + (name == "log")]
        arguments = [*level, by_operator("mod", str(message), tuple(arguments))]
    return function(*(str(x) if isinstance(x, Text) else x for x in arguments), **keywords)


def _warning(message: Any, category: Any = None, *others: Any, **options: Any) -> Any:
    return message if isinstance(message, Warning) else (category or UserWarning)(message)
