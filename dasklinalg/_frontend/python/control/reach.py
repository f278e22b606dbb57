"""What code can get at through the objects that it is given."""

from __future__ import annotations

import gc
from collections.abc import Iterable, Iterator
from contextvars import Context
from types import CodeType, FrameType, FunctionType, ModuleType, TracebackType
from typing import Any

import numpy as np

from dasklinalg._frontend.python.state.function_trace import the_paths
from dasklinalg._frontend.tracers.aliasing import current
from dasklinalg._frontend.tracers.provenance import is_outer
from dasklinalg._frontend.tracers.trace import Trace
from dasklinalg._inputs.forms import Tracer

_ATOMS = frozenset({int, float, complex, bool, str, bytes, range, type(None), np.float64, np.ufunc})
_OF_THE_INTERPRETER = type, ModuleType, CodeType, FrameType, TracebackType, Context
_CLOSED = *_OF_THE_INTERPRETER, np.generic, np.dtype, Trace


def reachable(things: Iterable[Any]) -> Iterator[Any]:
    """These, and what they hold. What is from outside the function is not looked into."""
    waiting, seen = [x for x in things if type(x) not in _ATOMS], set[int]()
    if not waiting:
        return
    is_outside_changed = the_paths().last_outer_change
    while waiting:
        x = waiting.pop()
        if type(x) in _ATOMS or id(x) in seen or issubclass(type(x), _CLOSED):
            continue
        seen.add(id(x))
        yield x
        if issubclass(type(x), Tracer | np.ndarray):
            continue
        if type(x) is FunctionType:
            waiting += (x.__closure__, x.__defaults__, x.__kwdefaults__)
        elif is_outside_changed or not is_outer(x):
            waiting += gc.get_referents(x)


def holds_data(*things: Any) -> bool:
    return any(issubclass(type(current(x)), Tracer) for x in reachable(things))
