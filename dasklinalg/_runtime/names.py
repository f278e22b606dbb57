"""The outputs of a user's function: the names that it gives them, and their shapes."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Mapping, Sequence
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


def check_count(function: str, returned: Sequence[Any], outputs: Sequence[Any]) -> None:
    if len(returned) != len(outputs):
        raise ValueError(
            f"{function} returned {len(returned)} outputs, but its signature has {len(outputs)}"
        )


def measured(
    function: str,
    arrays: Sequence[Any],
    outputs: Sequence[tuple[str, ...]],
    known: Mapping[str, int],
) -> dict[str, int]:
    """The lengths of the axes, with those that only outputs have. Raises if they do not fit."""
    sizes = dict(known)
    for number, (array, axes) in enumerate(zip(arrays, outputs, strict=True), 1):
        promised = [f"{a}={sizes[a]}" if a in sizes and not a.isdecimal() else a for a in axes]
        lengths = zip(axes, array.shape, strict=True)
        if len(axes) != array.ndim or any(sizes.setdefault(a, n) != n for a, n in lengths):
            raise ValueError(
                f"{function}: output {number} has shape {array.shape}, but the signature "
                f"promises ({', '.join(promised)})"
            )
    return sizes
