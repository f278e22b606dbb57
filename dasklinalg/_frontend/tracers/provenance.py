"""Where the arrays, lists and objects come from that a user's function may change."""

from __future__ import annotations

import weakref
from typing import Any, NamedTuple

import numpy as np

from dasklinalg._frontend.tracers.scopes import ExecutionMask, Scope
from dasklinalg._frontend.tracers.trace import the_trace
from dasklinalg._inputs.ownership import lenders


def memory_owner(array: np.ndarray[Any, Any]) -> Any:
    return [x for x in lenders(array) if isinstance(x, np.ndarray)][-1]


class Birth(NamedTuple):
    execution_mask: ExecutionMask
    scope: Scope
    clock: int
    #: Keeps the object's identity from passing to another.
    anchor: Any


def _holder(x: Any) -> Any:
    return memory_owner(x) if isinstance(x, np.ndarray) else x


class Provenance:
    def __init__(self) -> None:
        self._outer: dict[int, Any] = {}
        self._births: dict[int, Birth] = {}

    def note_outer(self, x: Any) -> None:
        """It was there before the call, so all items of a plain loop would share it."""
        if id(x := _holder(x)) not in self._births:
            self._outer[id(x)] = x

    def is_outer(self, x: Any) -> bool:
        return id(_holder(x)) in self._outer

    def note_made(self, x: Any) -> None:
        key = id(x := _holder(x))
        if key in self._births or key in self._outer:
            return
        trace, births, anchor = the_trace(), self._births, x
        if isinstance(x, np.ndarray):
            anchor = weakref.ref(x, lambda _: births.pop(key, None))
        births[key] = Birth(trace.execution_mask, trace.scope, trace.clock, anchor)

    def birth(self, x: Any) -> Birth | None:
        return self._births.get(id(_holder(x)))

    def made_at(self, x: Any) -> int:
        birth = self.birth(x)
        return -1 if birth is None else birth.clock

    def changes_alike(self, x: Any) -> bool:
        """Whether a change that is made now is made once, for every item that can see it."""
        trace, birth = the_trace(), self.birth(x)
        if birth is None:
            return not trace.is_conditional
        return birth.execution_mask is trace.execution_mask and birth.scope is trace.scope
