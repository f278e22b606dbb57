"""The names that a user's function gives its outputs."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Mapping
from typing import Any


class GivenName(str):
    """As a string, this is fit for the name of a task, and is never ``info``."""

    #: What the user wrote.
    given: Any


class FieldName(GivenName):
    """Of a named tuple."""


class KeyName(GivenName):
    """Of a dictionary."""


def output_names(count: int) -> tuple[str, ...]:
    """For outputs that the function does not name."""
    return tuple(f"out{number}" for number in range(count))


def named_outputs(returned: Any) -> tuple[tuple[str, ...], list[Any]]:
    """The names and values in what a function returned. The names also say what held them."""
    if isinstance(returned, Mapping):
        return _names(KeyName, returned), list(returned.values())
    if isinstance(returned, tuple) and hasattr(returned, "_fields"):
        return _names(FieldName, returned._fields), list(returned)
    values = list(returned) if isinstance(returned, tuple) else [returned]
    return output_names(len(values)), values


def _names(kind: type[GivenName], keys: Iterable[Hashable]) -> tuple[str, ...]:
    names = []
    for number, key in enumerate(keys):
        is_fit = isinstance(key, str) and key.isidentifier() and key != "info"
        name = kind(key if is_fit else number)
        name.given = key
        names.append(name)
    return tuple(names)
