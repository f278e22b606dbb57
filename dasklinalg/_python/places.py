"""Where a function keeps things: variables, attributes, lists and dictionaries.

Each path has its own contents of these. Arrays need none, since writes to them are masked.
"""

from __future__ import annotations

import contextlib
import operator
from types import CellType
from typing import Any


class _Unbound:
    def __repr__(self) -> str:
        return "<unbound>"


UNBOUND: Any = _Unbound()


class Place:
    #: The recorder's clock when its holder was made, or -1 if that is not known.
    made_at = -1
    #: Whether it outlasts the call.
    is_outer = False
    gives_a_copy = False

    def __init__(self, holder: Any, name: str | None = None) -> None:
        self.holder, self.name = holder, name
        #: What it held before it was first changed.
        self.original = self.get()

    def get(self) -> Any:
        raise NotImplementedError

    def set(self, value: Any) -> None:
        raise NotImplementedError

    def holds_the_same(self, first: Any, second: Any) -> bool:
        return first is second

    def as_contents(self, merged: Any) -> Any:
        """What `set` takes, for a thing that may be unusable."""
        return merged


class Variable(Place):
    holder: CellType

    def get(self) -> Any:
        try:
            return self.holder.cell_contents
        except ValueError:
            return UNBOUND

    def set(self, value: Any) -> None:
        if value is UNBOUND:
            del self.holder.cell_contents
        else:
            self.holder.cell_contents = value


class Global(Place):
    def get(self) -> Any:
        return self.holder.get(self.name, UNBOUND)

    def set(self, value: Any) -> None:
        if value is UNBOUND:
            self.holder.pop(self.name, None)
        else:
            self.holder[self.name] = value


class Attribute(Place):
    name: str

    def get(self) -> Any:
        return getattr(self.holder, self.name, UNBOUND)

    def set(self, value: Any) -> None:
        if value is UNBOUND:
            with contextlib.suppress(AttributeError):
                delattr(self.holder, self.name)
        else:
            setattr(self.holder, self.name, value)


class ListItems(Place):
    gives_a_copy = True

    def get(self) -> Any:
        return list(self.holder)

    def set(self, value: Any) -> None:
        self.holder[:] = value

    def as_contents(self, merged: Any) -> Any:
        return merged if isinstance(merged, list) else [merged]

    def holds_the_same(self, first: Any, second: Any) -> bool:
        return len(first) == len(second) and all(map(operator.is_, first, second))


class DictItems(Place):
    gives_a_copy = True

    def get(self) -> Any:
        return dict(self.holder)

    def set(self, value: Any) -> None:
        self.holder.clear()
        dict.update(self.holder, value)

    def as_contents(self, merged: Any) -> Any:
        return merged if isinstance(merged, dict) else merged.resolved()

    def holds_the_same(self, first: Any, second: Any) -> bool:
        return list(first) == list(second) and all(first[key] is second[key] for key in first)


#: What the places hold on one path. One that is absent holds its original.
Bindings = dict[Place, Any]
