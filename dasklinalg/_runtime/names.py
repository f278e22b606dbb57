"""The outputs of a user's function: the names that it gives them, and their shapes."""

from __future__ import annotations

import collections
import dataclasses
import functools
from collections.abc import Hashable, Iterable, Mapping, Sequence
from typing import Any


class GivenName(str):
    """As a string, this is fit for the name of a task, and is never ``info``."""

    #: What the user wrote.
    given: Any


class FieldName(GivenName):
    """Of a named tuple or a dataclass."""


class KeyName(GivenName):
    """Of a dictionary."""


def output_names(count: int) -> tuple[str, ...]:
    """For outputs that the function does not name."""
    return tuple(f"out{number}" for number in range(count))


def named_outputs(returned: Any, count: int = 0) -> tuple[tuple[str, ...], list[Any]]:
    """The names and values in what a function returned. The names also say what held them.

    ``count`` is the number of outputs in the signature.
    """
    if isinstance(returned, Mapping):
        return _names(KeyName, returned), list(returned.values())
    if isinstance(returned, tuple) and hasattr(returned, "_fields"):
        # SciPy's results have further fields that do not unpack, such as the df of a t-test.
        further = getattr(returned, "_extra_fields", ())[: max(0, count - len(returned))]
        values = [*returned, *(getattr(returned, name) for name in further)]
        return _names(FieldName, [*returned._fields, *further]), values
    if dataclasses.is_dataclass(kind := type(returned)) and not hasattr(kind, "__array__"):
        fields = [x.name for x in dataclasses.fields(returned) if not x.name.startswith("_")]
        return _names(FieldName, fields), [getattr(returned, name) for name in fields]
    values = list(returned) if isinstance(returned, tuple) else [returned]
    return output_names(len(values)), values


def under_names(names: Sequence[str], values: Sequence[Any]) -> Any:
    """What `named_outputs` takes apart into these names and values."""
    given = tuple(name.given for name in names if isinstance(name, GivenName))
    if isinstance(names[0], KeyName):
        return dict(zip(given, values, strict=True))
    return _tuple_with(given)(*values) if given else tuple(values)


@functools.cache
def _tuple_with(fields: tuple[str, ...]) -> Any:
    return collections.namedtuple("Outputs", fields, rename=True)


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
