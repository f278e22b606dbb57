"""Where the arrays, lists and objects come from that a user's function may change."""

from __future__ import annotations

import weakref
from typing import Any

import numpy as np

from dasklinalg._frontend.tracers.state import Birth
from dasklinalg._frontend.tracers.trace import the_trace
from dasklinalg._inputs.ownership import lenders


def memory_owner(array: np.ndarray[Any, Any]) -> Any:
    return [x for x in lenders(array) if isinstance(x, np.ndarray)][-1]


def _holder(x: Any) -> Any:
    return memory_owner(x) if isinstance(x, np.ndarray) else x


def note_outer(x: Any) -> None:
    """It was there before the call, so all items of a plain loop would share it."""
    if id(x := _holder(x)) not in (trace := the_trace()).births:
        trace.outer[id(x)] = x


def is_outer(x: Any) -> bool:
    return id(_holder(x)) in the_trace().outer


def note_made(x: Any) -> None:
    trace, key = the_trace(), id(anchor := _holder(x))
    if key in (births := trace.births) or key in trace.outer:
        return
    if isinstance(anchor, np.ndarray):
        anchor = weakref.ref(anchor, lambda _: births.pop(key, None))
    births[key] = Birth(trace.execution_mask, trace.scope, trace.clock, anchor)
    if isinstance(x, tuple) and hasattr(x, "__dict__"):
        note_made(vars(x))  # SciPy's results write their further fields straight to it.


def birth_of(x: Any) -> Birth | None:
    return the_trace().births.get(id(_holder(x)))


def made_at(x: Any) -> int:
    return birth.clock if (birth := birth_of(x)) else -1


def changes_alike(x: Any) -> bool:
    """Whether a change that is made now is made once, for every item that can see it."""
    trace, birth = the_trace(), birth_of(x)
    if birth is None:
        return not trace.is_conditional
    return birth.execution_mask is trace.execution_mask and birth.scope is trace.scope
