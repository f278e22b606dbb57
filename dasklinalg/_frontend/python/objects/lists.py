"""Lists whose length depends on the data or on a loop, and elements that the data choose."""

from __future__ import annotations

import itertools
import operator
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from dasklinalg._frontend.python.merging.boxes import (
    Box,
    ContainerProxy,
    ListRows,
    containers,
    frozen,
    is_changeable,
)
from dasklinalg._frontend.python.merging.leaves import Leaf
from dasklinalg._frontend.python.merging.listings import link_containers
from dasklinalg._frontend.python.merging.places import ListItems
from dasklinalg._frontend.python.merging.trees import TreeDef
from dasklinalg._frontend.python.merging.uncertain import resolved
from dasklinalg._frontend.python.merging.unifying import item_treedef, listing_of
from dasklinalg._frontend.python.state.function_trace import the_function_trace, the_paths
from dasklinalg._frontend.tracers.aliasing import alias_set, note_copy, spoil, write
from dasklinalg._frontend.tracers.constants import holds_tracer, lifted, positions
from dasklinalg._frontend.tracers.integers import INT64, as_index, bounds_of, stepped, unchecked
from dasklinalg._frontend.tracers.parts import Part
from dasklinalg._frontend.tracers.provenance import note_made
from dasklinalg._frontend.tracers.ragged import Extent, along, levelled, packed, parts, taken
from dasklinalg._frontend.tracers.status import fail_where
from dasklinalg._frontend.tracers.values import Proxy, Value, refuse_unknown
from dasklinalg._ir.graph import Reach


def is_grown(x: Any) -> bool:
    return type(x) is list and len(x) == 1 and type(x[0]) is ListRows


def _rows_of(items: Any) -> ListRows:
    box = resolved(frozen(list(items)))
    return listing_of([box]).rows_of(box)


def grown(items: Any, in_place: bool = False) -> GrownList:
    """A list or a tuple, in the form in which the data can choose among its elements."""
    if isinstance(items, GrownList):
        return items
    if is_grown(items):
        return GrownList(items)
    if not in_place:
        return _new(_rows_of(items))
    the_paths().watch(ListItems, items).set([_rows_of(items)])
    return GrownList(items)


def _new(rows: ListRows) -> GrownList:
    note_made(holder := [rows])
    return GrownList(holder)


class GrownList(Proxy, ContainerProxy):
    def __init__(self, origin: list[Any]) -> None:
        self.origin = origin

    @property
    def _rows(self) -> ListRows:
        return resolved(self.origin[0])

    @property
    def length(self) -> Any:
        return self._rows.length

    @property
    def is_surely_empty(self) -> bool:
        return isinstance(self.length, int) and not self.length

    @property
    def item_treedef(self) -> TreeDef:
        return self._rows.listing.item

    @property
    def columns(self) -> list[Any]:
        """An array for each leaf of an element."""
        return list(map(self._rows.filled, self._rows.columns))

    def for_numpy(self) -> Any:
        return self._rows.stacked()

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or not hasattr(list, name):
            raise AttributeError(f"'list' object has no attribute {name!r}")
        refuse_unknown(f"The method {name} of a list that a branch or a long loop has made")

    def __len__(self) -> int:
        return operator.index(self.length)

    def __iter__(self) -> Iterator[Any]:
        return (self[i] for i in range(len(self)))

    def __format__(self, specification: str) -> str:
        return "..."

    def _place(self, index: Any) -> Any:
        index, length = as_index(resolved(index), TypeError), self.length
        index = index if isinstance(index, Value) else operator.index(index)
        (least, most), shortest = bounds_of(index), bounds_of(length)[0]
        if most >= shortest or least < -shortest:
            is_outside = np.logical_or(index >= length, index < -length)
            fail_where(is_outside, IndexError, "list index out of range")
        if least >= 0:
            return index
        if isinstance(index, int) and isinstance(length, int):
            return index + length
        wrapped = unchecked("add", index, length)
        return wrapped if most < 0 else np.where(index < 0, wrapped, index)

    @staticmethod
    def _row(column: Value, place: Any) -> Part:
        is_plain = isinstance(place, int)
        reaches = [
            Reach(place if is_plain else 0),
            *(Reach(0, 1, i) for i in range(column.ndim - 1)),
        ]
        indices = [None if is_plain else lifted(place, INT64), *[None] * (column.ndim - 1)]
        return Part(column.shape[1:], tuple(reaches), tuple(indices))

    def __getitem__(self, key: Any) -> Any:
        if isinstance(key, slice):
            return self._sliced(key)
        rows, place = self._rows, self._place(key)
        leaves = [self._row(column, place).taken_from(column) for column in rows.columns]
        for leaf, column in zip(leaves, rows.columns, strict=True):
            if leaf.shape:
                note_copy(leaf, column)
        item = rows.listing.item.built(iter(leaves))
        for container, column in itertools.product(containers(frozen(item)), rows.columns):
            note_copy(container, column)
        return item

    def _sliced(self, key: slice) -> GrownList:
        rows = self._rows
        numbers = rows.filled(positions(rows.listing.capacity, INT64))
        chosen = packed(numbers[key], 0)
        places, length = parts(chosen)[0], chosen.shape[0]
        if isinstance(key.start, int) and key.start < 0 and key.step is None:
            # So a loop that keeps the last few elements needs no more room in each iteration.
            places = places[: -key.start]
        if not len(places):
            return _new(replace(rows, length=0, columns=self._copies(rows.columns)))
        listing = replace(
            rows.listing, capacity=len(places), most=min(rows.listing.most, len(places))
        )
        columns = self._copies([taken(column, places, 0) for column in rows.columns])
        return _new(ListRows(listing, length, columns))

    def _copies(self, arrays: Any) -> tuple[Any, ...]:
        """New columns with these entries, whose elements are still those of this list."""
        copies = tuple(x.copy() for x in arrays)
        for copy, column in zip(copies, self._rows.columns, strict=True):
            if column.ndim > 1 or not isinstance(self.item_treedef, Leaf):
                note_copy(copy, column)
        return copies

    def _replace(self, rows: ListRows) -> None:
        the_paths().watch(ListItems, self.origin).set([rows])

    def _with_room_for(self, item: Any, more: int) -> ListRows:
        rows = self._rows
        listing = rows.listing
        if (
            item_treedef([*listing.examples, item]) != listing.item
            or listing.most + more > listing.capacity
        ):
            own = Box(self.origin, list, None, (rows,))
            wider = listing_of([own, own._replace(items=(item,))])
            capacity = max(listing.capacity, listing.most + more)
            listing = replace(wider, length=listing.length, capacity=capacity, most=listing.most)
            rows = listing.rows_of(own)
        return rows

    def _store(self, rows: ListRows, place: Any, item: Any) -> None:
        treedef = rows.listing.item
        for column, slot, leaf in zip(
            rows.columns, treedef.slots, treedef.leaves(item), strict=True
        ):
            write(column, self._row(column, place), slot.lifted(leaf), spoils=False)
            if is_changeable(leaf):
                note_copy(column, leaf)
        link_containers(item, rows.columns)

    def __setitem__(self, index: Any, item: Any) -> None:
        if isinstance(index, slice):
            refuse_unknown("Assignment to a slice of a list that a branch or a long loop has made")
        rows = self._with_room_for(item := frozen(item), 0)
        self._store(rows, self._place(index), item)
        if rows is not self._rows:
            self._replace(rows)

    def changed_in_place(self, index: Any, change: Any) -> None:
        """``self[index] += x``, which other names of an array see too."""
        item = self[index]
        if is_changeable(item):
            item, (column,) = item.copy(), self._rows.columns
            for other in alias_set(column).values():
                if other is not column:
                    spoil(other)
        self[index] = change(item)

    def _resize(self, rows: ListRows, change: int) -> None:
        most, length = max(rows.listing.most + change, 0), stepped(rows.length, 1, change)
        self._replace(ListRows(replace(rows.listing, most=most), length, rows.columns))

    def append(self, item: Any) -> None:
        rows = self._with_room_for(item := frozen(item), 1)
        self._store(rows, rows.length, item)
        self._resize(rows, 1)

    def _shift(self, rows: ListRows, place: Any, by: int) -> None:
        """Move the elements from this place on."""
        if rows.listing.capacity < 2:
            return
        for column in rows.columns:
            rest, others = column[1:] if by < 0 else column[:-1], range(1, column.ndim)
            places = positions(len(rest), INT64)
            moving = Extent((places >= place) & (places < rows.length))
            part = Part.of(rest.shape, [Reach(max(by, 0), 1, 0), *(Reach(0, 1, i) for i in others)])
            values = levelled(rest, [moving, *(None for _ in others)])
            write(column, part, values, along(moving.valid, 0, column.ndim), spoils=False)

    def insert(self, index: Any, item: Any) -> None:
        rows = self._with_room_for(item := frozen(item), 1)
        place = np.clip(np.where(index < 0, index + rows.length, index), 0, rows.length)
        place = place if isinstance(place, Value) else int(place)
        self._shift(rows, place, 1)
        self._store(rows, place, item)
        self._resize(rows, 1)

    def pop(self, index: Any = -1) -> Any:
        item = self[index]
        if holds_tracer(index) or index != -1:
            self._shift(self._rows, self._place(index), -1)
        self._resize(self._rows, -1)
        return item

    def extend(self, items: Any) -> None:
        for_ = the_function_trace().interpreter.for_
        for_(items.copy() if isinstance(items, GrownList) else items, self.append, None)

    def copy(self) -> GrownList:
        return _new(replace(self._rows, columns=self._copies(self._rows.columns)))

    def reverse(self) -> None:
        self._replace(self[::-1]._rows)

    def clear(self) -> None:
        self._replace(replace(self._rows, length=0, listing=replace(self._rows.listing, most=0)))

    def __add__(self, other: Any) -> GrownList:
        if not isinstance(other, list | GrownList):
            return NotImplemented
        (joined := self.copy()).extend(other)
        return joined

    def __radd__(self, other: Any) -> GrownList:
        return grown(other) + self if isinstance(other, list) else NotImplemented

    def __iadd__(self, other: Any) -> GrownList:
        self.extend(other)
        return self

    def __eq__(self, other: object) -> Any:
        if isinstance(other, list) and not other:
            return self.length == 0
        refuse_unknown("Comparing a list that a branch or a long loop has made")
