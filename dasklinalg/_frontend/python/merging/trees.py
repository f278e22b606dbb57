"""One form for the things that a place holds on different paths, or in different iterations.

A tree definition takes each of them apart into the same arrays, its *leaves*. Those can be merged,
or be the state of a loop, and the tree definition then builds one thing of the results.
"""

from __future__ import annotations

import copy
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from dasklinalg._frontend.python.merging.boxes import Box, is_same
from dasklinalg._frontend.python.merging.messages import BLANK, OneOf, Text
from dasklinalg._frontend.python.merging.places import UNBOUND
from dasklinalg._frontend.python.merging.uncertain import (
    ArrayOrNumber,
    PartlyNamed,
    Perhaps,
    Unusable,
)
from dasklinalg._frontend.tracers.arranging import full, spread
from dasklinalg._frontend.tracers.constants import lifted
from dasklinalg._frontend.tracers.integers import INT64, check_fits_a_float
from dasklinalg._frontend.tracers.provenance import note_made
from dasklinalg._frontend.tracers.ragged import taken
from dasklinalg._frontend.tracers.refusals import Mismatch, Refusal
from dasklinalg._frontend.tracers.trace import the_trace
from dasklinalg._frontend.tracers.values import Value
from dasklinalg._ir.graph import Shape


class Slot(NamedTuple):
    shape: Shape
    dtype: np.dtype[Any]

    def lifted(self, leaf: Any, where: Any = None, unless: Sequence[Any] = ()) -> Any:
        """None stands for a leaf that nothing will use. The conditions say who has this one."""
        if leaf is None:
            return full(self.shape, 0, self.dtype)
        if isinstance(leaf, Value) and leaf.dtype.kind in "iu" and self.dtype.kind in "fc":
            for other in unless:
                where = where if other is None else ~other if where is None else where & ~other
            check_fits_a_float(leaf, where)
        return spread(lifted(leaf, self.dtype), self.shape).copy()


FLAG, COUNT = Slot((), np.dtype(bool)), Slot((), INT64)


class TreeDef:
    @property
    def slots(self) -> list[Slot]:
        return []

    def leaves(self, x: Any) -> list[Any]:
        return []

    def built(self, leaves: Iterator[Any]) -> Any:
        raise NotImplementedError

    def stacked(self, columns: Iterator[Any]) -> Any:
        """What NumPy makes of a list of such things, whose leaves are the rows of the columns."""
        the_trace().stop(Mismatch("An array of such a list"))


@dataclass(frozen=True, eq=False)
class Same(TreeDef):
    thing: Any

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Same) and is_same(self.thing, other.thing)

    def built(self, leaves: Iterator[Any]) -> Any:
        return self.thing


@dataclass(frozen=True)
class Clash(TreeDef):
    refusal: Callable[[], Refusal] = field(compare=False)
    #: Strings that differ can still go into a message.
    is_text: bool = False

    def built(self, leaves: Iterator[Any]) -> Any:
        return Text(BLANK, self.refusal) if self.is_text else Unusable(self.refusal)

    def stacked(self, columns: Iterator[Any]) -> Any:
        the_trace().stop(self.refusal())


def clash(what: str, is_text: bool = False) -> Clash:
    way_round = "Give it one kind of thing, of one shape, on every path and in every iteration."
    return Clash(lambda: Mismatch(what, way_round), is_text)


@dataclass(frozen=True)
class Choice(TreeDef):
    """Things of one kind on some paths, and of another on the others."""

    kind: type[Perhaps | ArrayOrNumber]
    first: TreeDef
    second: TreeDef

    @property
    def slots(self) -> list[Slot]:
        return [FLAG, *self.first.slots, *self.second.slots]

    def leaves(self, x: Any) -> list[Any]:
        is_first, first, second = cases_of(x, self.kind, getattr(self.second, "thing", None))
        found = [is_first]
        for treedef, thing, is_unused in (self.first, first, False), (self.second, second, True):
            found += [None] * len(treedef.slots) if is_first is is_unused else treedef.leaves(thing)
        return found

    def built(self, leaves: Iterator[Any]) -> Any:
        is_first, first, second = next(leaves), self.first.built(leaves), self.second.built(leaves)
        if isinstance(is_first, Value):
            return self.kind(is_first, first, second)
        return first if is_first else second


@dataclass(frozen=True)
class Options(TreeDef):
    """Those of a `OneOf`. The leaf is the place among them."""

    options: tuple[Same, ...]

    @property
    def slots(self) -> list[Slot]:
        return [COUNT]

    def leaves(self, x: Any) -> list[Any]:
        if type(x) is not OneOf:
            return [self.options.index(Same(x))]
        places = [self.options.index(Same(option)) for option in x.options]
        if places == list(range(len(places))):
            return [x.place]
        return [taken(lifted(np.array(places)), x.place.reshape(1), 0)[0]]

    def built(self, leaves: Iterator[Any]) -> Any:
        options, place = tuple(x.thing for x in self.options), next(leaves)
        return OneOf(options, place) if isinstance(place, Value) else options[place]


def cases_of(x: Any, kind: type, absent: Any = None) -> tuple[Any, ...]:
    """Those of a frozen thing, as an `Alternatives` of this kind would have them."""
    if isinstance(x, Box) and x.kind is kind and (kind is ArrayOrNumber or x.items[2] is absent):
        return x.items
    return (x is not absent if kind is Perhaps else bool(np.ndim(x))), x, x


@dataclass(frozen=True)
class Tree(TreeDef):
    """A tuple, a list of one length, a dictionary or an object."""

    kind: type
    keys: tuple[Any, ...] | None
    children: tuple[TreeDef, ...]
    example: Any = field(compare=False)

    @property
    def slots(self) -> list[Slot]:
        return [slot for child in self.children for slot in child.slots]

    def leaves(self, x: Box) -> list[Any]:
        pairs = zip(self.children, items_for(self.keys, x), strict=True)
        return [leaf for child, item in pairs for leaf in child.leaves(item)]

    def built(self, leaves: Iterator[Any]) -> Any:
        new: Any = [child.built(leaves) for child in self.children]
        if issubclass(self.kind, tuple):
            if self.keys is None:
                return tuple.__new__(self.kind, new)
            fields = dict(zip(self.keys, new, strict=True))
            new = tuple.__new__(self.kind, [fields.pop(i) for i in self.keys if type(i) is int])
            vars(new).update({name: x for name, x in fields.items() if x is not UNBOUND})
        elif self.keys is not None:
            pairs, new = zip(self.keys, new, strict=True), copy.copy(self.example)
            contents = new if isinstance(new, dict) else vars(new)
            contents.clear()
            for key, item in pairs:
                if item is not UNBOUND:
                    contents[key] = item
        note_made(new)
        return new

    def stacked(self, columns: Iterator[Any]) -> Any:
        if self.keys is not None:
            return super().stacked(columns)
        return np.stack([child.stacked(columns) for child in self.children], 1)


@dataclass(frozen=True)
class Tuples(TreeDef):
    """Those of a `PartlyNamed`."""

    named: TreeDef
    clash: Clash

    @property
    def slots(self) -> list[Slot]:
        return self.named.slots

    def leaves(self, x: Box) -> list[Any]:
        return self.named.leaves(tuple_in(x))

    def built(self, leaves: Iterator[Any]) -> Any:
        return PartlyNamed(self.named.built(leaves), self.clash.refusal)

    def stacked(self, columns: Iterator[Any]) -> Any:
        return self.clash.stacked(columns)


def tuple_in(x: Any) -> Any:
    return x.items[0] if isinstance(x, Box) and x.kind is PartlyNamed else x


def items_for(keys: tuple[Any, ...] | None, x: Box) -> Sequence[Any]:
    if keys is None:
        return x.items
    own = dict(zip(x.keys or range(len(x.items)), x.items, strict=True))
    return [own.get(key, UNBOUND) for key in keys]
