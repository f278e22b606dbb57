"""All that rewritten code calls: what this module defines, and the functions that it imports."""

# ruff: noqa: F401
# mypy: implicit-reexport

from __future__ import annotations

import functools
import operator
from typing import Any, NoReturn

from dasklinalg._frontend.python.calls import routing
from dasklinalg._frontend.python.calls.builtins import consumed, listed
from dasklinalg._frontend.python.calls.routing import where
from dasklinalg._frontend.python.control import special
from dasklinalg._frontend.python.control.branches import (
    and_,
    either,
    function,
    if_,
    not_,
    or_,
    raise_,
    return_,
    truth,
    try_,
)
from dasklinalg._frontend.python.control.text import formatted, joined
from dasklinalg._frontend.python.loops.looping import break_, continue_, for_, while_
from dasklinalg._frontend.python.objects import attributes, items, operators, sequences
from dasklinalg._frontend.python.objects.contexts import with_
from dasklinalg._frontend.python.objects.examples import called, raising_like
from dasklinalg._frontend.python.objects.items import bind, current, made, outer
from dasklinalg._frontend.python.objects.operators import chain
from dasklinalg._frontend.python.rewriting.patterns import pattern_names
from dasklinalg._frontend.tracers.trace import refuse


def _plain(name: str, *operands: Any) -> Any:
    if name in ("in", "not in"):
        return operator.contains(*operands[::-1])
    return getattr(operator, f"__{name}__")(*operands)


call = raising_like(called, routing.call)
unary = raising_like(_plain, operators.unary)
binary = raising_like(_plain, operators.binary)
augmented = raising_like(lambda name, *operands: _plain(f"i{name}", *operands), operators.augmented)
item = raising_like(operator.getitem, items.item)
attribute = raising_like(getattr, attributes.attribute)
iterable = raising_like(iter, lambda x: iter(special.iterable(x)))
_item_to_update = raising_like(operator.getitem, operators.item_to_update)
_attribute_to_update = raising_like(getattr, operators.attribute_to_update)


class Items:
    """Takes the place of ``x`` in ``x[key] = value``."""

    _set = staticmethod(raising_like(operator.setitem, items.set_item))
    _delete = staticmethod(raising_like(operator.delitem, items.delete_item))

    def __init__(self, holder: Any) -> None:
        self._holder = holder

    def __setitem__(self, key: Any, value: Any) -> None:
        self._set(self._holder, key, value)

    def __delitem__(self, key: Any) -> None:
        self._delete(self._holder, key)


class Attributes:
    """Takes the place of ``x`` in ``x.name = value``."""

    _set = staticmethod(raising_like(setattr, attributes.set_attribute))
    _delete = staticmethod(raising_like(delattr, attributes.set_attribute))

    def __init__(self, holder: Any) -> None:
        vars(self)["holder"] = holder

    def __setattr__(self, name: str, value: Any) -> None:
        self._set(vars(self)["holder"], name, value)

    def __delattr__(self, name: str) -> None:
        self._delete(vars(self)["holder"], name)


def _updating(find: Any, holder: Any, key: Any) -> Any:
    """Python reads the old value before it evaluates the right side."""
    update = find(holder, key)
    return lambda operate, name, value: update(lambda old: operate(name, old, value))


item_to_update = functools.partial(_updating, _item_to_update)
attribute_to_update = functools.partial(_updating, _attribute_to_update)


def unpacked(x: Any) -> Any:
    """The right side of ``a, b = x``, which is no place for an array that data has changed."""
    return x if type(x) is tuple else iterable(x)


def unknown(syntax: str) -> NoReturn:
    refuse(syntax, "Write it with the statements that the manual lists for vectorize.")


def combined(combiner: Any, *arguments: Any, **keywords: Any) -> Any:
    """A call of ``zip``, ``enumerate`` or ``reversed`` that a ``for`` runs over."""
    iterables = arguments[:1] if combiner is enumerate else arguments
    parts: list[Any] = list(map(sequences.iterations_of, iterables))
    if combiner in (zip, enumerate, reversed) and parts and None not in parts:
        return sequences.combined(combiner, parts, *arguments[len(parts) :], **keywords)
    return call(combiner, *map(sequences.one_by_one, arguments), **keywords)
