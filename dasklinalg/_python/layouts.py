"""One form for the things that a place holds on different paths, or in different turns.

A layout takes each of them apart into the same arrays, its *leaves*. Those can be merged, or be the
state of a loop, and the layout then builds one thing of the results.
"""

from __future__ import annotations

import copy
import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

import numpy as np

from dasklinalg._dtypes import is_supported
from dasklinalg._language.aliasing import Rivals
from dasklinalg._language.arranging import full, spread
from dasklinalg._language.constants import WEAK_TYPES, lifted, positions
from dasklinalg._language.elementwise import common_type
from dasklinalg._language.graph import Shape
from dasklinalg._language.integers import INT64, assume
from dasklinalg._language.provenance import Provenance
from dasklinalg._language.ragged import Extent, Ragged, resized
from dasklinalg._language.recording import the_recorder
from dasklinalg._language.refusals import Aliased, Mismatch, Refusal
from dasklinalg._language.values import Array, Run, Value
from dasklinalg._python.places import UNBOUND
from dasklinalg._python.uncertain import Perhaps, Unusable

_BOOL = np.dtype(bool)
_NUMBERS = (*WEAK_TYPES, bool)


class Slot(NamedTuple):
    shape: Shape
    dtype: np.dtype[Any]

    def lifted(self, leaf: Any) -> Any:
        """None stands for a leaf that nothing will use."""
        if leaf is None:
            return full(self.shape, 0, self.dtype)
        return spread(lifted(leaf, self.dtype), self.shape).copy()


class Box(NamedTuple):
    """The contents of a container at one moment."""

    origin: Any
    kind: type
    #: None for a sequence.
    keys: tuple[Any, ...] | None
    items: tuple[Any, ...]


def _unboxed(x: Any) -> Any:
    return x.origin if isinstance(x, Box) else x


def identity(x: Any) -> Any:
    """The user's object, of what may stand for it."""
    x = _unboxed(x)
    origin = x.__dict__.get("origin") if isinstance(x, Value | ListProxy) else None
    return x if origin is None else origin


def is_same(first: Any, second: Any) -> bool:
    first, second = identity(first), identity(second)
    if type(first) is type(second) and isinstance(first, (*_NUMBERS, str, np.number, np.bool_)):
        return repr(first) == repr(second)
    return first is second


class ListProxy:
    """The base of what stands for a list whose only item is a `Run`."""

    origin: list[Any]


def _is_data(x: Any) -> bool:
    is_numpy = type(x) is np.ndarray or isinstance(x, np.generic)
    return type(x) in _NUMBERS or isinstance(x, Array) or (is_numpy and is_supported(x.dtype))


class Layout:
    @property
    def slots(self) -> list[Slot]:
        return []

    def leaves(self, x: Any) -> list[Any]:
        return []

    def built(self, leaves: Iterator[Any]) -> Any:
        raise NotImplementedError


@dataclass(frozen=True, eq=False)
class Same(Layout):
    thing: Any

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Same) and is_same(self.thing, other.thing)

    def built(self, leaves: Iterator[Any]) -> Any:
        return self.thing


@dataclass(frozen=True)
class Clash(Layout):
    refusal: Callable[[], Refusal] = field(compare=False)

    def built(self, leaves: Iterator[Any]) -> Any:
        return Unusable(self.refusal)


@dataclass(frozen=True)
class Leaf(Layout):
    slot: Slot
    #: ``mixed`` is one of Python's numbers on some paths, and one of NumPy's on others.
    form: Literal["python", "mixed", "scalar", "array"]

    @property
    def slots(self) -> list[Slot]:
        return [self.slot] + [Slot((), _BOOL)] * (self.form == "mixed")

    def leaves(self, x: Any) -> list[Any]:
        return [x] + [_is_python(x)] * (self.form == "mixed")

    def built(self, leaves: Iterator[Any]) -> Any:
        x, is_python = next(leaves), next(leaves) if self.form == "mixed" else self.form == "python"
        if not isinstance(x, Value):
            return x
        return x.as_array() if self.form == "array" else x.as_python(is_python)


def _is_python(x: Any) -> Any:
    return type(x) in _NUMBERS or getattr(x, "is_python", False)


@dataclass(frozen=True)
class Selection(Layout):
    """Arrays whose lengths differ."""

    slot: Slot
    #: For each axis: whether a count or a mask says which places count, or all do.
    axes: tuple[Literal["count", "mask"] | None, ...]

    @property
    def slots(self) -> list[Slot]:
        pairs = ((kind, n) for kind, n in zip(self.axes, self.slot.shape, strict=True) if kind)
        return [
            self.slot,
            *(Slot((n,), _BOOL) if kind == "mask" else Slot((), INT64) for kind, n in pairs),
        ]

    def leaves(self, x: Any) -> list[Any]:
        data, extents = _parts(x)
        found, own = [], data
        for axis, (kind, capacity) in enumerate(zip(self.axes, self.slot.shape, strict=True)):
            extent, length = extents[axis], data.shape[axis]
            if kind == "count":
                found.append(extent.length if extent else length)
            elif kind == "mask":
                found.append(
                    resized(extent.valid, 0, capacity) if extent else positions(capacity) < length
                )
            if length < capacity:
                data = resized(lifted(data), axis, capacity)
        if data is not own:
            rivals = the_recorder().part(Rivals)
            rivals.link(data, rivals.family(own).values())
        return [data, *found]

    def built(self, leaves: Iterator[Any]) -> Any:
        data, extents = lifted(next(leaves)), list[Any]()
        for kind, capacity in zip(self.axes, self.slot.shape, strict=True):
            if kind == "count":
                extents.append(
                    Extent.first(assume(lifted(next(leaves), INT64), 0, capacity), capacity)
                )
            else:
                extents.append(kind and Extent(next(leaves).copy()))
        return Ragged(data, extents)


def _parts(x: Any) -> tuple[Any, tuple[Any, ...]]:
    return (x.data, x.extents) if isinstance(x, Ragged) else (x, (None,) * np.ndim(x))


@dataclass(frozen=True)
class Optional(Layout):
    absent: Any
    inner: Layout

    @property
    def slots(self) -> list[Slot]:
        return [Slot((), _BOOL), *self.inner.slots]

    def leaves(self, x: Any) -> list[Any]:
        if x is self.absent:
            return [False, *[None] * len(self.inner.slots)]
        is_present, thing = x.items if _is_perhaps(x, self.absent) else (True, x)
        return [is_present, *self.inner.leaves(thing)]

    def built(self, leaves: Iterator[Any]) -> Any:
        is_present, thing = next(leaves), self.inner.built(leaves)
        if isinstance(is_present, Value):
            return Perhaps(is_present, thing, self.absent)
        return thing if is_present else self.absent


def _is_perhaps(x: Any, absent: Any) -> bool:
    return isinstance(x, Box) and x.kind is Perhaps and x.origin.absent is absent


@dataclass(frozen=True)
class Tree(Layout):
    """A tuple, a list of one length, a dictionary or an object."""

    kind: type
    keys: tuple[Any, ...] | None
    children: tuple[Layout, ...]
    example: Any = field(compare=False)

    @property
    def slots(self) -> list[Slot]:
        return [slot for child in self.children for slot in child.slots]

    def leaves(self, x: Box) -> list[Any]:
        pairs = zip(self.children, _items_for(self.keys, x), strict=True)
        return [leaf for child, item in pairs for leaf in child.leaves(item)]

    def built(self, leaves: Iterator[Any]) -> Any:
        items = [child.built(leaves) for child in self.children]
        if issubclass(self.kind, tuple):
            return tuple.__new__(self.kind, items)
        new = items if self.keys is None else copy.copy(self.example)
        if self.keys is not None:
            contents = new if isinstance(new, dict) else vars(new)
            contents.clear()
            pairs = zip(self.keys, items, strict=True)
            dict.update(contents, (pair for pair in pairs if pair[1] is not UNBOUND))
        the_recorder().part(Provenance).note_made(new)
        return new


def _items_for(keys: tuple[Any, ...] | None, x: Box) -> Sequence[Any]:
    if keys is None or x.keys is None:
        return x.items
    own = dict(zip(x.keys, x.items, strict=True))
    return [own.get(key, UNBOUND) for key in keys]


@dataclass(frozen=True, eq=False)
class Rows(Run):
    """The items of a list, as a row of each column for each leaf of an item."""

    listing: Listing
    length: Any
    columns: tuple[Any, ...]

    def column(self, number: int) -> Any:
        """As far as it is filled."""
        column = self.columns[number]
        if isinstance(self.length, int):
            return column[: self.length]
        return Ragged(column, [Extent.first(self.length, len(column)), *[None] * (column.ndim - 1)])

    def stacked(self) -> Any:
        columns = (self.column(number) for number in range(len(self.columns)))
        return _stacked(self.listing.item, columns).copy()


def _stacked(item: Layout, columns: Iterator[Any]) -> Any:
    if isinstance(item, Leaf):
        return next(columns)
    if isinstance(item, Tree) and item.keys is None:
        return np.stack([_stacked(child, columns) for child in item.children], 1)
    if isinstance(item, Listing) and isinstance(item.length, Same):
        inner = (column.swapaxes(0, 1)[: item.length.thing] for column in columns)
        return np.moveaxis(_stacked(item.item, inner), 1, 0)
    reason = item.refusal() if isinstance(item, Clash) else Mismatch("An array of such a list")
    the_recorder().stop(reason)


@dataclass(frozen=True)
class Listing(Layout):
    """Lists whose lengths differ."""

    item: Layout
    length: Layout
    capacity: int
    #: No list that has this layout is longer.
    most: int
    #: Some items, from which that of the items follows.
    examples: tuple[Any, ...] = field(compare=False)

    @classmethod
    def of(cls, lists: Sequence[Box]) -> Listing:
        runs = [x.items[0] for x in lists if _is_run(x)]
        items = [item for x in lists if not _is_run(x) for item in x.items]
        items += [example for run in runs for example in run.listing.examples]
        examples = tuple({repr(item_layout([item])): item for item in items}.values())
        lengths = [x.items[0].length if _is_run(x) else len(x.items) for x in lists]
        is_one = all(isinstance(n, int) and n == lengths[0] for n in lengths)
        length = Same(lengths[0]) if is_one else Leaf(Slot((), INT64), "python")
        most = max(map(most_items, lists))
        capacity = max(1, most, *(run.listing.capacity for run in runs))
        return cls(item_layout(examples), length, capacity, most, examples)

    @property
    def slots(self) -> list[Slot]:
        columns = (Slot((self.capacity, *shape), dtype) for shape, dtype in self.item.slots)
        return [*self.length.slots, *columns]

    def leaves(self, x: Box) -> list[Any]:
        length, items = len(x.items), x.items
        if _is_run(x):
            run: Rows = x.items[0]
            length, own = run.length, run.listing.item
            if [slot.shape for slot in own.slots] == [slot.shape for slot in self.item.slots]:
                return [*self.length.leaves(length), *map(self._padded, run.columns)]
            rows = ((column[i] for column in run.columns) for i in range(run.listing.most))
            items = tuple(frozen(own.built(row)) for row in rows) if self.item.slots else ()
        found = zip(*map(self.item.leaves, items), strict=True) if items else itertools.repeat(())
        columns = (
            self._column(leaves, slot) for leaves, slot in zip(found, self.item.slots, strict=False)
        )
        return [*self.length.leaves(length), *columns]

    def _column(self, leaves: Sequence[Any], slot: Slot) -> Any:
        if not leaves:
            return None
        if all(type(leaf) in _NUMBERS for leaf in leaves) and not slot.shape:
            return self._padded(lifted(np.array(leaves, slot.dtype)))
        column, rivals = (
            self._padded(np.stack(list(map(slot.lifted, leaves)))),
            the_recorder().part(Rivals),
        )
        for leaf in filter(is_changeable, leaves):
            rivals.link(column, rivals.family(leaf).values())
        return column

    def _padded(self, column: Any) -> Any:
        padded, rivals = resized(column, 0, self.capacity), the_recorder().part(Rivals)
        if padded is not column:
            rivals.link(padded, [x for x in rivals.family(column).values() if x is not column])
        return padded

    def built(self, leaves: Iterator[Any]) -> Any:
        length = self.length.built(leaves)
        if isinstance(length, Value):
            assume(length, 0, self.most)
        new = [Rows(self, length, self.columns_of(leaves))]
        the_recorder().part(Provenance).note_made(new)
        return new

    def columns_of(self, leaves: Iterator[Any]) -> tuple[Any, ...]:
        return tuple(
            _as_column(next(leaves), slot) for slot in self.slots[len(self.length.slots) :]
        )


def _as_column(leaf: Any, slot: Slot) -> Any:
    if type(leaf) is Value and (leaf.shape, leaf.dtype) == slot:
        return leaf
    column, rivals = slot.lifted(leaf), the_recorder().part(Rivals)
    rivals.link(column, rivals.family(leaf).values() if leaf is not None else ())
    return column


def _is_run(x: Box) -> bool:
    return len(x.items) == 1 and isinstance(x.items[0], Rows)


def most_items(x: Box) -> int:
    return x.items[0].listing.most if _is_run(x) else len(x.items)


def is_changeable(x: Any) -> bool:
    return isinstance(x, np.ndarray) or (isinstance(x, Value) and not x.is_scalar)


def item_layout(items: Sequence[Any]) -> Layout:
    if not items:
        return _clash("An item of an empty list")
    return layout_of(items, "item")


def _clash(what: str) -> Clash:
    way_round = "Give it the same kind of thing, of one shape, on every path and in every turn."
    return Clash(lambda: Mismatch(what, way_round))


#: Where the things meet. In a ``loop``, the first is from before it, and the others may be gone by
#: the time that the layout is used. Of the ``turns`` of a loop, and of an ``item``, all may be.
Meeting = Literal["branch", "loop", "turns", "item"]


def layout_of(things: Sequence[Any], meeting: Meeting = "branch") -> Layout:
    """For things that are `frozen`."""
    first = things[0]
    if unusable := [x for x in things if isinstance(x, Unusable)]:
        return Clash(unusable[0].refusal)
    is_opened = meeting in ("turns", "item") and (isinstance(first, Box) or _is_data(first))
    if not is_opened and all(is_same(first, x) for x in things):
        return Same(identity(first))
    for absent in (UNBOUND, None):
        if any(x is absent or _is_perhaps(x, absent) for x in things):
            present = [
                x.items[1] if _is_perhaps(x, absent) else x for x in things if x is not absent
            ]
            return Optional(absent, layout_of(present, "turns" if meeting == "loop" else meeting))
    if all(map(_is_data, things)):
        return _array_layout(things, meeting)
    if not all(isinstance(x, Box) and x.kind is first.kind for x in things):
        kinds = dict.fromkeys(
            "array" if _is_data(x) else type(_unboxed(x)).__name__ for x in things
        )
        return _clash(f"A variable that the data make one of several things ({', '.join(kinds)})")
    if first.keys is None and (
        any(map(_is_run, things)) or len({len(x.items) for x in things}) > 1
    ):
        return Listing.of(things) if first.kind is list else _clash("A tuple whose length varies")
    keys = (
        first.keys
        if first.keys is None
        else tuple(dict.fromkeys(k for x in things for k in x.keys))
    )
    columns = zip(*(_items_for(keys, x) for x in things), strict=True)
    return Tree(first.kind, keys, tuple(layout_of(x, meeting) for x in columns), first.origin)


def _array_layout(things: Sequence[Any], meeting: Meeting) -> Layout:
    dtype = common_type(*things)
    if dtype.kind in "iu" and any(
        _is_python(x) is not False and np.result_type(getattr(x, "dtype", x)).kind == "i"
        for x in things
    ):
        dtype = INT64
    # As a start for a sum or for an extreme, a number means the same in every entry.
    arrays = [x for x in things if np.ndim(x) or not _is_neutral(x)] or things
    if len({np.ndim(x) for x in arrays}) > 1:
        return _clash("A variable whose number of dimensions depends on the data")
    found = list(map(_parts, arrays))
    shapes = [np.shape(data) for data, _ in found]
    slot = Slot(tuple(map(max, zip(*shapes, strict=True))), dtype)
    if len(set(shapes)) > 1 or any(isinstance(x, Ragged) for x in arrays):
        if len(arrays) < len(things):
            return _clash("A variable whose number of dimensions depends on the data")
        axes = (
            _axis_kind([own[axis] for _, own in found], {shape[axis] for shape in shapes})
            for axis in range(len(slot.shape))
        )
        return Selection(slot, tuple(axes))
    if slot.shape or all(map(is_changeable, things)):
        return Leaf(slot, "array")
    flags = list(map(_is_python, things))
    if all(flag is True for flag in flags):
        return Leaf(slot, "python")
    is_mixed = meeting != "item" and any(flag is not False for flag in flags)
    return Leaf(slot, "mixed" if is_mixed else "scalar")


def _is_neutral(x: Any) -> bool:
    return isinstance(x, int | float) and (x == 0 or not math.isfinite(x))


def _axis_kind(extents: Sequence[Extent | None], lengths: set[int]) -> Any:
    if not any(extents) and len(lengths) == 1:
        return None
    return "count" if all(extent is None or extent.is_packed for extent in extents) else "mask"


def frozen(x: Any, contents: Callable[..., Any] | None = None, depth: int = 0) -> Any:
    """The thing with all its containers as boxes.

    ``contents(holder, name, present)`` gives what a place held, if that is not what it holds now.
    """
    x = x.origin if isinstance(x, ListProxy) else x
    recorder = the_recorder()
    arrays = x.columns if isinstance(x, Rows) else [x.data if isinstance(x, Ragged) else x]
    if any(map(recorder.part(Rivals).is_spoiled, arrays)):
        return Unusable(Aliased)
    read = contents or (lambda holder, name, present: present)
    keys: Any = None
    if isinstance(x, Perhaps):
        items = [x.is_present, x.thing]
    elif isinstance(x, Array | Unusable | Rows) or depth > 8:
        return x
    elif isinstance(x, tuple) or type(x) is list:
        items = read(x, None, x)
    elif isinstance(x, dict):
        keys, items = tuple(own := read(x, None, x)), own.values()
    elif hasattr(x, "__dict__") and not callable(x) and recorder.part(Provenance).birth(x):
        keys, items = tuple(vars(x)), [read(x, name, item) for name, item in vars(x).items()]
    else:
        return x
    found = tuple(frozen(item, contents, depth + 1) for item in items)
    if (
        isinstance(x, list)
        and len(x) == 1
        and isinstance(x[0], Rows)
        and isinstance(found[0] if found else None, Unusable)
    ):
        return found[0]
    return Box(x, type(x), keys, found)


def changeables(x: Any) -> Iterator[Any]:
    """The arrays and containers in a frozen thing."""
    if isinstance(x, Box):
        if not issubclass(x.kind, tuple | Perhaps):
            yield x.origin
        for item in x.items:
            yield from changeables(item)
    elif isinstance(x, Rows):
        yield from x.columns
    elif is_changeable(x := x.data if isinstance(x, Ragged) else x):
        yield x
