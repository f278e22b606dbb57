"""The zeros and ones of a small matrix, which a product in a loop need not multiply by.

The matrices of filters and state-space models are mostly such. Their places become part of the
graph, so other places need another kernel. The other entries stay constants or data.
"""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from dasklinalg._frontend.tracers.trace import the_trace
from dasklinalg._frontend.tracers.values import Value

#: A product is written out for each entry of such a matrix.
_MOST_ENTRIES = 256


def _known_entries(number: int, known: dict[int, Any]) -> Any:
    """Of a step, with NaN for those that the data decide."""
    trace = the_trace()
    step = trace.nodes[number].step
    if number in known:
        return known[number]
    entries = np.full(step.shape, math.nan)

    def of(place: int) -> Any:
        return _known_entries(step.inputs[place], known)

    # The bound keeps a long chain of writes from exhausting the stack.
    known[number] = entries
    match step.kind if step.dtype.kind != "c" and len(known) < _MOST_ENTRIES else None:
        # A pass does not see the values of the program's constants.
        case "constant" if trace.constants[step.detail].size:
            entries[...] = trace.constants[step.detail]
        case "literal":
            entries[...] = np.frombuffer(step.detail, step.dtype)[0]
        case "astype" | "broadcast" if step.dtype.kind == "f":
            entries[...] = of(0)
        case "reshape":
            entries[...] = of(0).reshape(step.shape)
        case "transpose":
            entries[...] = of(0).transpose(step.detail)
        case "concatenate":
            entries[...] = np.concatenate([of(i) for i in range(len(step.inputs))], step.detail)
        case "put" if not any(reach.is_indexed for reach in step.detail):
            part = np.indices(trace.nodes[step.inputs[1]].step.shape)
            places = (
                x.start + (0 if x.axis is None else x.step * part[x.axis]) for x in step.detail
            )
            entries[...] = of(0)
            entries[tuple(places)] = math.nan
    return entries


def sparsity(a: Value, b: Value) -> tuple[int, tuple[str, ...]] | None:
    """The detail of their product: the sparser factor, and its lines along the summed axis."""
    if not the_trace().scope.depth or a.ndim > 2 or a.dtype.kind != "f":
        return None
    # Each line of the other factor is tested for NaN and Inf instead.
    found, most_saved = None, 0
    for side, (x, other_lines) in enumerate([(a, b.shape[1]), (b, a.shape[0])]):
        if x.size > _MOST_ENTRIES:
            continue
        entries = _known_entries(x.number, {})
        saved = ((entries == 0).sum() - x.size // 4 - a.shape[1] + 1) * other_lines
        if saved > most_saved:
            marks = np.where(entries == 0, "0", np.where(entries == 1, "1", "x"))
            found, most_saved = (side, tuple(map("".join, marks.T if side else marks))), saved
    return found
