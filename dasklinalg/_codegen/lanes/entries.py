"""The value of a step in a kernel: an array in memory, or a formula for each entry.

A formula is written out wherever an entry is asked for. That fuses chains of elementwise steps into
the loop of the step that takes them.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from dasklinalg._codegen.lanes.arrays import LaneArray
from dasklinalg._codegen.lanes.integers import LaneInteger, resized
from dasklinalg._codegen.lanes.numbers import Mask, Real, bits_of, from_bits, lanes, using, where
from dasklinalg._codegen.llvm.builder import Size
from dasklinalg._ir.graph import Shape

Index = tuple[Size, ...]
#: A `Real`, `Complex`, `LaneInteger` or `Mask`, as the dtype says.
Entry = Any
#: Sees each real scalar that is copied, some of them twice, while it is still in a register.
Watcher = Callable[[Real], None]
#: Has the last word on each real scalar that is read.
Finish = Callable[[Real], Real]


def blanking(failed: Mask) -> Finish:
    # Adding zero clears the sign of a zero, which the idle iterations of a lane can change.
    return lambda value: where(failed, math.nan, value + 0.0)


def encoded(entry: Entry) -> Any:
    """As an array holds it: integers and truth values lend their bits to reals."""
    if isinstance(entry, LaneInteger | Mask):
        return from_bits(resized(entry.ir, lanes().bits))
    return entry


def decoded(number: Any, dtype: np.dtype[Any]) -> Entry:
    if dtype.kind == "b":
        return LaneInteger(bits_of(number)).compared("!=", 0)
    return (
        LaneInteger(resized(bits_of(number), 8 * dtype.itemsize)) if dtype.kind in "iu" else number
    )


@dataclass(frozen=True, eq=False)
class Entries:
    shape: Shape
    dtype: np.dtype[Any]
    #: About how many instructions an entry takes, beyond loads.
    cost: int = field(default=0, kw_only=True)
    #: The allocations that must outlive this value.
    buffers: frozenset[LaneArray] = field(default=frozenset(), kw_only=True)

    def at(self, index: Index) -> Entry:
        with using(lanes().holding(self.dtype)):
            return self._entry(index)

    def _entry(self, index: Index) -> Entry:
        raise NotImplementedError

    def copy_into(self, array: LaneArray, *watchers: Watcher) -> None:
        with using(lanes().holding(self.dtype)):
            for index in array.indices():
                array[index] = number = encoded(self._entry(index))
                for watch in watchers:
                    for part in number.parts:
                        watch(Real(part))


@dataclass(frozen=True, eq=False)
class Computed(Entries):
    formula: Callable[[Index], Entry]

    def _entry(self, index: Index) -> Entry:
        return self.formula(index)


@dataclass(frozen=True, eq=False)
class Stored(Entries):
    array: LaneArray
    finish: Finish | None = None

    def _entry(self, index: Index) -> Entry:
        number = self.array[index]
        if self.finish:
            return type(number).from_parts([self.finish(Real(part)).ir for part in number.parts])
        return decoded(number, self.dtype)


@dataclass(frozen=True, eq=False)
class Spare(Stored):
    """An allocation that nothing needs after the primitive that takes it, which may work in it."""


@dataclass(frozen=True, eq=False)
class Unread(Entries):
    """An operand in the caller's memory, which only the target knows how to load."""

    load: Callable[..., None]

    def copy_into(self, array: LaneArray, *watchers: Watcher) -> None:
        with using(lanes().holding(self.dtype)):
            self.load(array, *watchers)


def held(entry: Entry, dtype: np.dtype[Any]) -> Computed:
    """A value without axes, which stays in registers."""
    return Computed((), dtype, lambda index: entry)
