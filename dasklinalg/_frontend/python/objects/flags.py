"""The ``flags`` of an array. There is no memory here, so not all of them have an answer."""

from __future__ import annotations

import functools
from typing import Any

from dasklinalg._frontend.tracers.aliasing import View, alias_set, is_writeable
from dasklinalg._frontend.tracers.arranging import Reshaped, is_contiguous
from dasklinalg._frontend.tracers.ragged import Ragged, data_of
from dasklinalg._frontend.tracers.trace import the_trace
from dasklinalg._frontend.tracers.values import Array, Proxy, Value, refuse_unknown
from dasklinalg._ir.kinds import KINDS

_SHORT_NAMES = {"c": "c_contiguous", "contiguous": "c_contiguous", "f": "f_contiguous"}
_SHORT_NAMES |= {"fortran": "f_contiguous", "w": "writeable", "a": "aligned"}
#: Beside the elementwise ones: the steps whose results NumPy has in C's order, if their inputs are.
_KEEPING_THE_ORDER = {"operand", "slice", "reshape", "concatenate", "broadcast", "matmul"}


class Flags(Proxy):
    def __init__(self, x: Array) -> None:
        vars(self)["_array"] = x

    def for_numpy(self) -> Any:
        refuse_unknown("The attribute flags, as a whole,")

    def __getattr__(self, name: str) -> Any:
        x, name = self._array, _SHORT_NAMES.get(name, name)
        found = True if name == "aligned" else None
        if name == "writeable":
            found = _may_be_written(x)
        elif name in ("c_contiguous", "f_contiguous") and _has_known_layout(data := data_of(x)):
            found = is_contiguous(data if name == "c_contiguous" else data.T)
            # A selection may be so short that any strides will do, or be a part of each row.
            if isinstance(x, Ragged) and not (found and x.ndim == 1):
                found = None
        return refuse_unknown(f"The attribute flags.{name}") if found is None else found

    def __getitem__(self, name: str) -> Any:
        return getattr(self, name.lower())

    def __setattr__(self, name: str, value: Any) -> None:
        if _SHORT_NAMES.get(name, name) != "writeable":
            refuse_unknown(f"Assignment to flags.{name}")
        set_flags(self._array, value)

    def __setitem__(self, name: str, value: Any) -> None:
        setattr(self, name.lower(), value)


def _may_be_written(x: Array) -> bool | None:
    """None if that is not known."""
    data, locked = data_of(x), the_trace().locked
    if x.is_scalar or id(data) in locked or getattr(data, "is_read_only", False):
        return False
    shares_entries = any(alias_set(data).keys() & alias_set(y).keys() for y in locked.values())
    return True if is_writeable(data) and not shares_entries else None


def set_flags(x: Array, write: Any = None, align: Any = None, uic: Any = None) -> None:
    """A later write to the same entries is refused, through whichever name it comes."""
    trace, data = the_trace(), data_of(x)
    if align is not None or uic is not None or x.is_scalar:
        refuse_unknown("This change of flags")
    if write is None or bool(write) is _may_be_written(x):
        return
    if write or trace.scope is not trace.top or data.made_for is not trace.execution_mask:
        refuse_unknown("Making an array writeable again, or read-only in a branch or a loop,")
    trace.locked[id(data)] = data
    trace.changes.append((None, functools.partial(trace.locked.pop, id(data))))


def _has_known_layout(x: Any) -> bool:
    """NumPy keeps the order of a transposed array through arithmetic, and we do not follow it."""
    while isinstance(x, View) and (x.is_part or isinstance(x, Reshaped)):
        if isinstance(x, Reshaped) and not (isinstance(x.base, Value) and is_contiguous(x.base)):
            return False
        x = x.base
    if isinstance(x, View) or not isinstance(x, Value):
        return False
    nodes, waiting, seen = the_trace().nodes, [x.number], set[int]()
    while waiting:
        seen.add(number := waiting.pop())
        step = nodes[number].step
        if sum(length > 1 for length in step.shape) > 1:
            if step.kind not in _KEEPING_THE_ORDER and KINDS[step.kind].family != "entrywise":
                return False
            waiting += set(step.inputs) - seen
    return True
