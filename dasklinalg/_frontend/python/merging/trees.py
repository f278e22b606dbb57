"""One form for the things that a place holds on different paths, or in different iterations.

A tree definition takes each of them apart into the same arrays, its *leaves*. Those can be merged,
or be the state of a loop, and the tree definition then builds one thing of the results.
"""

from __future__ import annotations

import copy
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

import numpy as np

from dasklinalg._frontend.python.merging.boxes import PYTHON_NUMBERS, Box, is_same, presence
from dasklinalg._frontend.python.merging.places import UNBOUND
from dasklinalg._frontend.python.merging.uncertain import ArrayOrNumber, Perhaps, Unusable
from dasklinalg._frontend.tracers.aliasing import note_copy
from dasklinalg._frontend.tracers.arranging import full, spread
from dasklinalg._frontend.tracers.constants import any_length, known_array, lifted, positions
from dasklinalg._frontend.tracers.gap_rules import Gapped
from dasklinalg._frontend.tracers.integers import INT64, assume, check_fits_a_float
from dasklinalg._frontend.tracers.labelled import ObjectLabels, with_labels
from dasklinalg._frontend.tracers.long_integers import Long, pieces_of
from dasklinalg._frontend.tracers.masked import GAPS
from dasklinalg._frontend.tracers.provenance import note_made
from dasklinalg._frontend.tracers.ragged import Extent, Ragged, resized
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

    def built(self, leaves: Iterator[Any]) -> Any:
        return Unusable(self.refusal)

    def stacked(self, columns: Iterator[Any]) -> Any:
        the_trace().stop(self.refusal())


@dataclass(frozen=True)
class Leaf(TreeDef):
    slot: Slot
    #: ``mixed`` is one of Python's numbers on some paths, and one of NumPy's on others.
    form: Literal["python", "mixed", "scalar", "array"]
    other_dtypes: frozenset[np.dtype[Any]] = field(default=frozenset(), compare=False, kw_only=True)

    @property
    def slots(self) -> list[Slot]:
        return [self.slot, FLAG] if self.form == "mixed" else [self.slot]

    def leaves(self, x: Any) -> list[Any]:
        return [x, is_python(x)] if self.form == "mixed" else [x]

    def built(self, leaves: Iterator[Any]) -> Any:
        x = next(leaves)
        where_python = next(leaves) if self.form == "mixed" else self.form == "python"
        if not isinstance(x, Value):
            return x
        x = x.as_array() if self.form == "array" else x.as_python(where_python)
        x.other_dtypes = self.other_dtypes
        return x

    def stacked(self, columns: Iterator[Any]) -> Any:
        return next(columns)


def is_python(x: Any) -> Any:
    """A bool, or a value if the data decide."""
    return type(x) in PYTHON_NUMBERS or getattr(x, "is_python", False)


@dataclass(frozen=True)
class Selection(TreeDef):
    """Arrays whose lengths differ."""

    slot: Slot
    #: For each axis: whether a count or a mask says which places count, or all do.
    axes: tuple[Literal["count", "mask"] | None, ...]

    @property
    def slots(self) -> list[Slot]:
        pairs = zip(self.axes, self.slot.shape, strict=True)
        extents = (Slot((n,), FLAG.dtype) if kind == "mask" else COUNT for kind, n in pairs if kind)
        return [self.slot, *extents]

    def leaves(self, x: Any) -> list[Any]:
        data, extents = data_and_extents(x)
        found, padded = [], data
        for axis, (kind, capacity) in enumerate(zip(self.axes, self.slot.shape, strict=True)):
            extent, length = extents[axis], data.shape[axis]
            if kind == "count":
                found.append(extent.length if extent else length)
            elif kind == "mask" and extent:
                found.append(resized(extent.valid, 0, capacity))
            elif kind == "mask":
                found.append(positions(capacity) < length)
            if length < capacity:
                padded = resized(lifted(padded), axis, capacity)
        if padded is not data:
            note_copy(padded, data)
        return [padded, *found]

    def built(self, leaves: Iterator[Any]) -> Any:
        data, extents = lifted(next(leaves)), list[Extent | None]()
        for kind, capacity in zip(self.axes, self.slot.shape, strict=True):
            if kind == "count":
                count = assume(lifted(next(leaves), INT64), 0, capacity)
                extents.append(Extent.first(count, capacity))
            else:
                extents.append(Extent(next(leaves).copy()) if kind else None)
        return Ragged(data, extents)


def data_and_extents(x: Any) -> tuple[Any, tuple[Extent | None, ...]]:
    """NumPy's arrays stay as they are."""
    return (x.data, x.extents) if isinstance(x, Ragged) else (x, (None,) * np.ndim(x))


@dataclass(frozen=True)
class Widened(TreeDef):
    """Arrays of which some have a narrower kind of dtype, and would cast what is assigned."""

    inner: TreeDef

    @property
    def slots(self) -> list[Slot]:
        return self.inner.slots

    def leaves(self, x: Any) -> list[Any]:
        return self.inner.leaves(x)

    def built(self, leaves: Iterator[Any]) -> Any:
        x = self.inner.built(leaves)
        if isinstance(data := data_and_extents(x)[0], Value):
            the_trace().widened[id(data)] = data
        return x


@dataclass(frozen=True)
class WithLabels(TreeDef):
    """Arrays of which some stand for objects of pandas or xarray."""

    inner: TreeDef
    labels: ObjectLabels = field(compare=False)
    #: Whether the labels are certain, and whether they are known.
    standing: tuple[bool, bool]

    @property
    def slots(self) -> list[Slot]:
        return self.inner.slots

    def leaves(self, x: Any) -> list[Any]:
        return self.inner.leaves(known_array(x))

    def built(self, leaves: Iterator[Any]) -> Any:
        return with_labels(any_length(self.inner.built(leaves)), self.labels)

    def stacked(self, columns: Iterator[Any]) -> Any:
        return self.inner.stacked(columns)


@dataclass(frozen=True)
class Optional(TreeDef):
    #: None, or `UNBOUND`.
    absent: Any
    inner: TreeDef

    @property
    def slots(self) -> list[Slot]:
        return [FLAG, *self.inner.slots]

    def leaves(self, x: Any) -> list[Any]:
        if x is self.absent:
            return [False, *[None] * len(self.inner.slots)]
        is_present, thing = presence(x, self.absent)
        return [is_present, *self.inner.leaves(thing)]

    def built(self, leaves: Iterator[Any]) -> Any:
        is_present, thing = next(leaves), self.inner.built(leaves)
        if isinstance(is_present, Value):
            return Perhaps(is_present, thing, self.absent)
        return thing if is_present else self.absent


@dataclass(frozen=True)
class Uneven(TreeDef):
    """Arrays on some paths, and numbers on others."""

    arrays: TreeDef
    numbers: TreeDef

    @property
    def slots(self) -> list[Slot]:
        return [FLAG, *self.arrays.slots, *self.numbers.slots]

    def leaves(self, x: Any) -> list[Any]:
        if isinstance(x, Box):
            is_array, array, number = x.items
            return [is_array, *self.arrays.leaves(array), *self.numbers.leaves(number)]
        if np.ndim(x):
            return [True, *self.arrays.leaves(x), *[None] * len(self.numbers.slots)]
        return [False, *[None] * len(self.arrays.slots), *self.numbers.leaves(x)]

    def built(self, leaves: Iterator[Any]) -> Any:
        is_array, array, number = (
            next(leaves),
            self.arrays.built(leaves),
            self.numbers.built(leaves),
        )
        if isinstance(is_array, Value):
            return ArrayOrNumber(is_array, array, number)
        return array if is_array else number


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
            return tuple.__new__(self.kind, new)
        if self.keys is not None:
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


def items_for(keys: tuple[Any, ...] | None, x: Box) -> Sequence[Any]:
    if keys is None or x.keys is None:
        return x.items
    own = dict(zip(x.keys, x.items, strict=True))
    return [own.get(key, UNBOUND) for key in keys]


@dataclass(frozen=True)
class LongLeaf(Leaf):
    """One of Python's integers, which may be beyond int64."""

    @property
    def slots(self) -> list[Slot]:
        return [self.slot, Slot((), np.dtype(np.float64))]

    def leaves(self, x: Any) -> list[Any]:
        return list(pieces_of(x))

    def built(self, leaves: Iterator[Any]) -> Any:
        return Long(lifted(next(leaves), self.slot.dtype), lifted(next(leaves), np.float64))


@dataclass(frozen=True)
class GappedLeaf(Leaf):
    """A variable of a loop that comes of a masked operand in some iterations."""

    has_mask: bool

    def built(self, leaves: Iterator[Any]) -> Any:
        GAPS.note(x := super().built(leaves), Gapped(self.has_mask))
        return x


@dataclass(frozen=True)
class WholeLeaf(Leaf):
    """An integer on some paths, and NaN or Inf on the others."""

    def built(self, leaves: Iterator[Any]) -> Any:
        if isinstance(x := super().built(leaves), Value):
            the_trace().integers.whole_or_not_finite.add(x.number)
        return x
