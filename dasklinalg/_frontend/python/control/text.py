"""The operations that make text of the data."""

from __future__ import annotations

import re
from collections.abc import Callable
from typing import Any

from dasklinalg._frontend.python.control.reach import holds_data
from dasklinalg._frontend.python.merging.messages import BLANK, EDITS, OneOf, Text, text_of_data
from dasklinalg._frontend.tracers.values import Array

_CONVERSIONS: dict[int, Callable[[Any], Any]] = {ord("s"): str, ord("r"): repr, ord("a"): ascii}
_PLACEHOLDER = re.compile(r"%(\(\w*\))?[-#0 +*.\d]*[a-zA-Z]")

MAKE_TEXT = frozenset({str, repr, ascii, format, bin, oct, hex, chr})


def _shown(x: Any) -> str:
    if isinstance(x, Text | str | BaseException):
        return str(x)
    return BLANK if holds_data(x) else str(x)


def formatted(x: Any, conversion: int, specification: Any) -> Any:
    """A field of an f-string."""
    if holds_data(x, specification):
        return x if type(x) is Text else text_of_data(_shown(x), isinstance(x, Array))
    return format(_CONVERSIONS[conversion](x) if conversion in _CONVERSIONS else x, specification)


def joined(*parts: Any) -> Any:
    whole = "".join(map(str, parts))
    is_filled = any(x.is_filled if type(x) is Text else x for x in parts)
    return text_of_data(whole, is_filled) if Text in map(type, parts) else whole


def by_operator(name: str, left: Any, right: Any) -> Any:
    """None if this operation makes no text of the data."""
    left, right = (text_of_data(BLANK) if type(x) is OneOf else x for x in (left, right))
    kinds = {type(left), type(right)}
    if name == "add" and Text in kinds and kinds <= {Text, str}:
        return joined(left, right)
    if name in ("eq", "ne") and kinds == {Text, str}:
        own, other = (left, right) if type(left) is Text else (right, left)
        return name == "ne" if own.is_filled and not other else None
    if name == "mod" and type(left) in (str, Text) and holds_data(left, right):
        return text_of_data(_PLACEHOLDER.sub(BLANK, str(left)))
    if name == "mul" and kinds & {str, Text} and holds_data(left, right):
        return text_of_data(BLANK)
    return None


def by_call(function: Any, owner: Any, arguments: Any, keywords: Any) -> Any:
    """For a call that meets data. None if it makes no text."""
    if type(owner) is str and function.__name__ in EDITS:
        is_template = function.__name__.startswith("format")
        return text_of_data(re.sub(r"\{[^{}]*\}", BLANK, owner) if is_template else BLANK)
    if isinstance(function, type | type(repr)) and function in MAKE_TEXT and arguments:
        return arguments[0] if type(arguments[0]) is Text else text_of_data(_shown(arguments[0]))
    return None
