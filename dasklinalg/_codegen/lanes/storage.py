"""Memory for the values of a graph. What no value needs any more is used again."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np
from llvmlite import ir

from dasklinalg._codegen.lanes.arrays import LaneArray, Workspace, dense_strides, offset_of
from dasklinalg._codegen.lanes.entries import (
    Computed,
    Entries,
    Entry,
    Index,
    Spare,
    Stored,
    Watcher,
    encoded,
)
from dasklinalg._codegen.lanes.integers import LaneInteger
from dasklinalg._codegen.lanes.numbers import in_every_lane, lanes, using
from dasklinalg._codegen.lanes.sizes import Sizes
from dasklinalg._codegen.llvm.builder import Integer, builder
from dasklinalg._ir.graph import Shape


class Storage:
    def __init__(self, workspace: Workspace, sizes: Sizes) -> None:
        self.workspace, self.sizes = workspace, sizes
        self._in_use: dict[LaneArray, Any] = {}
        #: The state of the loop that this is the body of. It may be written to, but never reused.
        self.lent: set[LaneArray] = set()
        self._free: dict[Any, list[LaneArray]] = {}

    def empty(self, shape: Shape, dtype: np.dtype[Any]) -> Stored:
        form, is_complex, lengths = (
            lanes().holding(dtype),
            dtype.kind == "c",
            self.sizes.loops(shape),
        )
        kind = shape, form.bits, is_complex
        with using(form):
            free = self._free.get(kind)
            array = free.pop() if free else self.workspace.empty(lengths, is_complex)
        self._in_use[array] = kind
        return Stored(shape, dtype, array, buffers=frozenset([array]))

    def keep_only(self, values: Iterable[Entries]) -> None:
        needed = {array for value in values for array in value.buffers} if self._in_use else ()
        for array in [array for array in self._in_use if array not in needed]:
            kind = self._in_use.pop(array)
            # An array that may become registers costs nothing, and reuse could only tie it down.
            if not all(isinstance(length, int) for length in array.shape):
                self._free.setdefault(kind, []).append(array)

    def owns(self, x: Entries) -> bool:
        """Whether ``x`` is a whole allocation, which its last user may write to."""
        is_plain = isinstance(x, Stored) and not x.finish
        return is_plain and (x.array in self._in_use or x.array in self.lent)  # type: ignore

    def spared(self, x: Entries, others: Iterable[Entries]) -> Entries:
        """``x`` for its last user. If it is a whole allocation that no other value needs, that
        is given away for good."""
        if not isinstance(x, Stored) or x.finish or x.array not in self._in_use:
            return x
        if x.dtype.kind not in "fc" or any(x.array in other.buffers for other in others):
            return x
        del self._in_use[x.array]
        return Spare(x.shape, x.dtype, x.array)

    def fill(self, target: Stored, x: Entries, *watchers: Watcher) -> None:
        x.copy_into(replace(target.array, shape=self.sizes.loops(x.shape, x.cost)), *watchers)

    def copy(self, x: Entries, *watchers: Watcher) -> Stored:
        target = self.empty(x.shape, x.dtype)
        self.fill(target, x, *watchers)
        return target

    def stored(self, x: Entries) -> Stored:
        """In memory, as it is."""
        return x if isinstance(x, Stored) and x.finish is None else self.copy(x)

    def whole(self, x: Entries) -> Stored:
        """In an allocation of its own, perhaps still to be finished."""
        is_whole = isinstance(x, Stored) and x.array.is_whole and not x.array.is_shared
        return x if isinstance(x, Stored) and is_whole else self.copy(x)

    def shared(self, address: Integer, shape: Shape, dtype: np.dtype[Any]) -> Entries:
        """A C array in memory, whose entries all lanes have."""
        lengths = tuple(map(self.sizes.exact, shape))
        strides = dense_strides(lengths, dtype.kind == "c")
        if dtype.kind in "fc":
            layout = (self.workspace, address.pointer(), lengths, strides, dtype.kind == "c")
            return Stored(shape, dtype, LaneArray(*layout, is_whole=False, is_shared=True))

        def entry(index: Index) -> Entry:
            place = (address + offset_of(index, strides) * dtype.itemsize).pointer()
            whole = LaneInteger(
                in_every_lane(builder().load(place, typ=ir.IntType(8 * dtype.itemsize)))
            )
            return whole.compared("!=", 0) if dtype.kind == "b" else whole

        return Computed(shape, dtype, entry)

    def lasting(self, shape: Shape, dtype: np.dtype[Any]) -> Stored:
        """Room for a value that all lanes have, kept from one call of the kernel to the next."""
        with using(lanes().holding(dtype)):
            array = self.workspace.shared(tuple(map(self.sizes.exact, shape)), dtype.kind == "c")
        return Stored(shape, dtype, array)


def assign(target: Stored, index: Index, entry: Entry) -> None:
    with using(lanes().holding(target.dtype)):
        target.array[index] = encoded(entry)
