"""Where a function keeps things: variables, attributes, lists and dictionaries.

Each path has its own contents of these. Arrays need none, since writes to them are masked.
"""

from __future__ import annotations

import contextlib
import operator
from types import CellType, FunctionType
from typing import Any


class _Unbound:
    def __repr__(self) -> str:
        return "<unbound>"


UNBOUND: Any = _Unbound()


def declared(kind: type, name: str) -> Any:
    """What a class or its bases have under that name, unbound. None if they have nothing."""
    for base in kind.__mro__:
        if name in (own := base.__dict__):
            return own[name]
    return None


def built_in(kind: type, name: str) -> Any:
    """The special method of that name which lies beneath any that are written in Python."""
    found = (base.__dict__.get(name) for base in kind.__mro__)
    return next(x for x in found if x is not None and type(x) is not FunctionType)


class Place:
    #: The trace's clock when its holder was made, or -1 if that is not known.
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
        """None of the user's methods may run for this."""
        kind = type(self.holder)
        descriptor = type(declared(kind, self.name))
        if hasattr(descriptor, "__get__") and not hasattr(descriptor, "__set__"):
            return getattr(self.holder, "__dict__", {}).get(self.name, UNBOUND)
        try:
            return built_in(kind, "__getattribute__")(self.holder, self.name)
        except AttributeError:
            return UNBOUND

    def set(self, value: Any) -> None:
        if value is UNBOUND:
            with contextlib.suppress(AttributeError):
                built_in(type(self.holder), "__delattr__")(self.holder, self.name)
        else:
            built_in(type(self.holder), "__setattr__")(self.holder, self.name, value)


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
        kind = type(self.holder)
        built_in(kind, "clear")(self.holder)
        for key, item in value.items():
            built_in(kind, "__setitem__")(self.holder, key, item)

    def as_contents(self, merged: Any) -> Any:
        return merged if isinstance(merged, dict) else merged.resolved()

    def holds_the_same(self, first: Any, second: Any) -> bool:
        return list(first) == list(second) and all(first[key] is second[key] for key in first)


#: What the places hold on one path. One that is absent holds its original.
Bindings = dict[Place, Any]
