"""Things as they are at one moment, with the contents of their containers."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from types import FunctionType
from typing import Any, NamedTuple

import numpy as np

from dasklinalg._frontend.python.merging.places import declared
from dasklinalg._frontend.python.merging.uncertain import (
    Alternatives,
    PartlyNamed,
    Unusable,
    as_outputs,
)
from dasklinalg._frontend.tracers.aliasing import is_spoiled
from dasklinalg._frontend.tracers.constants import WEAK_TYPES
from dasklinalg._frontend.tracers.provenance import birth_of
from dasklinalg._frontend.tracers.ragged import Extent, Ragged
from dasklinalg._frontend.tracers.refusals import Aliased
from dasklinalg._frontend.tracers.values import Array, Run, Value

PYTHON_NUMBERS = (*WEAK_TYPES, bool)
#: Objects may refer to each other in a circle.
_DEEPEST = 8

#: Gives the elements of a list or a dictionary, or the attributes of an object, at some moment.
Contents = Callable[[Any], Any]


class ContainerProxy:
    """The base of what stands for a container that Python's own operations would misread."""

    origin: Any

    @property
    def length(self) -> Any:
        return len(self)  # type: ignore[arg-type]


@dataclass(frozen=True, eq=False)
class ListRows(Run):
    """The elements of a list, as a row of each column for each leaf of an element."""

    #: The tree definition of the list.
    listing: Any
    length: Any
    columns: tuple[Any, ...]

    def filled(self, column: Any) -> Any:
        """The part of a column that holds elements."""
        if isinstance(self.length, int):
            return column[: self.length]
        return Ragged(column, [Extent.first(self.length, len(column)), *[None] * (column.ndim - 1)])

    def stacked(self) -> Any:
        return self.listing.item.stacked(map(self.filled, self.columns)).copy()


class Box(NamedTuple):
    """The contents of a container."""

    origin: Any
    kind: type
    #: None for a sequence.
    keys: tuple[Any, ...] | None
    items: tuple[Any, ...]

    @property
    def rows(self) -> ListRows | None:
        """If it is a list that has taken this form."""
        return self.items[0] if len(self.items) == 1 and type(self.items[0]) is ListRows else None

    @property
    def length(self) -> Any:
        return self.rows.length if self.rows else len(self.items)

    @property
    def most_items(self) -> int:
        return self.rows.listing.most if self.rows else len(self.items)


def identity(x: Any) -> Any:
    """The user's object, of what may stand for it."""
    if isinstance(x, Box | ContainerProxy | Value) and x.origin is not None:
        return x.origin
    return x


def is_same(first: Any, second: Any) -> bool:
    first, second = identity(first), identity(second)
    if type(first) is type(second) and isinstance(first, (*PYTHON_NUMBERS, str, np.generic)):
        return repr(first) == repr(second)
    return first is second


def is_changeable(x: Any) -> bool:
    """Whether it is an array that can be written to."""
    return isinstance(x, np.ndarray) or (isinstance(x, Value) and not x.is_scalar)


def is_object(x: Any) -> bool:
    """Whether its attributes are all that it holds, as they are not for a function."""
    is_routine = callable(x) and type(declared(type(x), "__call__")) is not FunctionType
    return hasattr(x, "__dict__") and not is_routine and not isinstance(x, list | type)


def _present_contents(holder: Any) -> Any:
    return holder if isinstance(holder, list | dict) else vars(holder)


def frozen(x: Any, contents: Contents = _present_contents, depth: int = 0) -> Any:
    """The thing with all its containers as boxes."""
    x = x.origin if isinstance(x, ContainerProxy) else x
    arrays = x.columns if isinstance(x, ListRows) else [x.data if isinstance(x, Ragged) else x]
    if any(map(is_spoiled, arrays)):
        return Unusable(Aliased)
    if depth > _DEEPEST or (opened := _opened(x, contents)) is None:
        return x
    keys, own = opened
    items = tuple(frozen(item, contents, depth + 1) for item in own)
    if own and isinstance(own[0], ListRows) and isinstance(items[0], Unusable):
        return items[0]
    return Box(x, type(x), keys, items)


def _opened(x: Any, contents: Contents) -> tuple[Any, list[Any]] | None:
    """The keys and the elements of a container."""
    if isinstance(x, Alternatives):
        return None, list(x.cases)
    if isinstance(x, PartlyNamed):
        return None, [as_outputs(x)]
    if isinstance(x, Array | Unusable | ListRows):
        return None
    if isinstance(x, tuple):
        # SciPy's results keep further fields as attributes.
        own = contents(x) if hasattr(x, "__dict__") else {}
        return (*range(len(x)), *own) if own else None, [*x, *own.values()]
    if type(x) is list:
        return None, list(contents(x))
    if isinstance(x, dict) or (is_object(x) and birth_of(x)):
        own = contents(x)
        return tuple(own), list(own.values())
    return None


def changeables(x: Any) -> Iterator[Any]:
    """The arrays and containers in a frozen thing."""
    if isinstance(x, Box):
        if x.keys is not None or not issubclass(x.kind, tuple | Alternatives | PartlyNamed):
            yield x.origin
        for item in x.items:
            yield from changeables(item)
    elif isinstance(x, ListRows):
        yield from x.columns
    elif is_changeable(x := x.data if isinstance(x, Ragged) else x):
        yield x


def containers(x: Any) -> list[Any]:
    """Those in a frozen thing that can be changed."""
    return [each for each in changeables(x) if not isinstance(each, Value | np.ndarray)]
