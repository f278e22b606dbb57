"""Which integers never equal their fill, which is -1 or the largest of an unsigned dtype.

Unlike `bounds`, this follows the state of loops, and may overlook the fill of an item that has no
result. So it must never decide whether a check can be left out.
"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from dasklinalg._frontend.tracers.trace import the_trace
from dasklinalg._frontend.tracers.values import Value
from dasklinalg._ir.graph import Step
from dasklinalg._ir.kinds import KINDS

#: These give no negative number unless they take one. An item fails where its int64 overflows.
_GROWING = {"add", "multiply", "floor_divide", "sum", "prod", "cumsum", "cumprod"}
_CHOOSING = {"maximum", "minimum", "concatenate", "reshape", "sort", "max", "min", "alike"}
#: The inputs that hold values, where the others are conditions and indices.
_VALUES = {
    "where": slice(1, 3),
    "put": slice(2),
    **dict.fromkeys(("take", "scatter_add", "fill_forward"), slice(1)),
}


def note_avoids_fill(x: Value) -> None:
    the_trace().integers.filled.add(x.number)


def avoids_fill(x: Value) -> bool:
    """For the items that have a result. Indices and counts do."""
    if x.dtype.kind != "u":
        return x.dtype.kind == "i" and _is_never_negative(x)
    facts = the_trace().integers
    return x.number in facts.filled or facts.of(x.number, x.dtype)[1] < np.iinfo(x.dtype).max


def _is_never_negative(x: Value) -> bool:
    """By induction: the state of a loop is not negative if nothing that goes into it is."""
    trace = the_trace()
    facts, waiting, seen = trace.integers, [x.number], set[int]()
    while waiting:
        if (number := waiting.pop()) in seen or number in facts.filled:
            continue
        seen.add(number)
        step = trace.nodes[number].step
        if (bounds := facts.of(number, step.dtype)) is None:
            return False
        if bounds[0] < 0:
            if not (sources := _sources(number, step)):
                return False
            waiting += sources
    return True


def _sources(number: int, step: Step) -> Sequence[int]:
    """The steps of which one must be negative if this one is. Empty if there is no such rule."""
    nodes = the_trace().nodes
    if step.kind == "state":
        loops = (x.step for x in nodes[number:] if x.step.kind == "loop")
        loop = next((x for x in loops if number in x.detail.before), None)
        return (loop.inputs[step.detail], loop.detail.after[step.detail]) if loop else ()
    if step.kind == "pick":
        whole = nodes[step.inputs[0]].step
        return (whole.detail.before[step.detail],) if whole.kind == "loop" else ()
    if step.kind in _GROWING or step.kind == "astype":
        may_wrap = step.dtype != np.int64 or nodes[step.inputs[0]].step.dtype == np.uint64
        return () if may_wrap else step.inputs
    is_view = step.kind in KINDS and KINDS[step.kind].family == "view"
    if is_view or step.kind in _CHOOSING:
        return step.inputs
    return step.inputs[_VALUES.get(step.kind, slice(0))]
