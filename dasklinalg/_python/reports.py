"""``print``, warnings and logging, which act while a function is recorded and change no result."""

from __future__ import annotations

import io
import logging
import sys
import warnings
from collections.abc import Mapping, Sequence
from typing import Any

from dasklinalg._language.recording import the_recorder
from dasklinalg._python.control import raise_
from dasklinalg._python.float_errors import the_settings
from dasklinalg._python.text import Text

_FUNCTIONS = (print, warnings.warn, logging.debug, logging.info, logging.warning, logging.error)


def is_report(function: Any, keywords: Mapping[str, Any]) -> bool:
    """What is printed to memory can be read again."""
    owner, file = getattr(function, "__self__", None), keywords.get("file")
    if isinstance(file, io.StringIO) and file not in (sys.stdout, sys.stderr):
        return False
    is_stream = owner is sys.stdout or owner is sys.stderr
    is_logged = isinstance(owner, logging.Logger | logging.LoggerAdapter)
    return is_stream or is_logged or any(function is x for x in _FUNCTIONS)


def report(function: Any, arguments: Sequence[Any], keywords: Mapping[str, Any]) -> Any:
    if function is warnings.warn:
        warning = _warning(*arguments, **keywords)
        if the_settings().of_warning(warning):
            raise_(warning)
    if the_recorder().is_conditional:
        return None
    return function(*(str(x) if isinstance(x, Text) else x for x in arguments), **keywords)


def _warning(message: Any, category: Any = None, *others: Any, **options: Any) -> Any:
    return message if isinstance(message, Warning) else (category or UserWarning)(message)
