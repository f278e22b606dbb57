"""The tree definition of lists whose lengths differ: a column for each leaf of an element."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from dasklinalg._frontend.python.merging.boxes import (
    PYTHON_NUMBERS,
    Box,
    ListRows,
    containers,
    frozen,
    is_changeable,
)
from dasklinalg._frontend.python.merging.leaves import Leaf
from dasklinalg._frontend.python.merging.trees import COUNT, Same, Slot, TreeDef
from dasklinalg._frontend.tracers.aliasing import alias_set, link_aliases, note_copy
from dasklinalg._frontend.tracers.constants import lifted
from dasklinalg._frontend.tracers.integers import assume
from dasklinalg._frontend.tracers.provenance import note_made
from dasklinalg._frontend.tracers.ragged import resized
from dasklinalg._frontend.tracers.values import Value

ANY_LENGTH = Leaf(COUNT, "python")


@dataclass(frozen=True)
class Listing(TreeDef):
    item: TreeDef
    length: TreeDef
    capacity: int
    #: No list that has this tree definition is longer.
    most: int
    #: Some elements, from which the tree definition of the elements follows.
    examples: tuple[Any, ...] = field(compare=False)

    @property
    def slots(self) -> list[Slot]:
        return [*self.length.slots, *self._column_slots]

    @property
    def _column_slots(self) -> list[Slot]:
        return [Slot((self.capacity, *shape), dtype) for shape, dtype in self.item.slots]

    def leaves(self, x: Box) -> list[Any]:
        return [*self.length.leaves(x.length), *self._columns(x)]

    def built(self, leaves: Iterator[Any]) -> Any:
        length = self.length.built(leaves)
        if isinstance(length, Value):
            assume(length, 0, self.most)
        new = [self._rows(length, leaves)]
        note_made(new)
        return new

    def stacked(self, columns: Iterator[Any]) -> Any:
        if not isinstance(self.length, Same):
            return super().stacked(columns)
        inner = (column.swapaxes(0, 1)[: self.length.thing] for column in columns)
        return np.moveaxis(self.item.stacked(inner), 1, 0)

    def rows_of(self, x: Box) -> ListRows:
        return self._rows(x.length, iter(self._columns(x)))

    def _rows(self, length: Any, leaves: Iterator[Any]) -> ListRows:
        columns = tuple(_as_column(next(leaves), slot) for slot in self._column_slots)
        return ListRows(self, length, columns)

    def _columns(self, x: Box) -> list[Any]:
        items = x.items
        if x.rows:
            own: Listing = x.rows.listing
            if [slot.shape for slot in own.item.slots] == [slot.shape for slot in self.item.slots]:
                return list(map(self._padded, x.rows.columns))
            rows = ((column[i] for column in x.rows.columns) for i in range(own.most))
            items = tuple(frozen(own.item.built(row)) for row in rows) if self.item.slots else ()
        if not items:
            return [None] * len(self.item.slots)
        leaves = zip(*map(self.item.leaves, items), strict=True)
        columns = list(map(self._column, leaves, self.item.slots))
        for item in items:
            link_containers(item, columns)
        return columns

    def _column(self, leaves: Sequence[Any], slot: Slot) -> Any:
        if all(type(leaf) in PYTHON_NUMBERS for leaf in leaves) and not slot.shape:
            return self._padded(lifted(np.array(leaves, slot.dtype)))
        column = self._padded(np.stack(list(map(slot.lifted, leaves))))
        for leaf in filter(is_changeable, leaves):
            note_copy(column, leaf)
        return column

    def _padded(self, column: Any) -> Any:
        padded = resized(column, 0, self.capacity)
        if padded is not column:
            link_aliases(padded, [x for x in alias_set(column).values() if x is not column])
        return padded


def link_containers(item: Any, columns: Iterable[Any]) -> None:
    """For a frozen element, whose lists and objects the columns hold copies of."""
    for container in containers(item):
        for column in columns:
            note_copy(column, container)


def _as_column(leaf: Any, slot: Slot) -> Any:
    if type(leaf) is Value and (leaf.shape, leaf.dtype) == slot:
        return leaf
    column = slot.lifted(leaf)
    if leaf is not None:
        note_copy(column, leaf)
    return column
