"""Whether a function is one formula of its argument, or is put together from pieces."""

from __future__ import annotations

import enum
from collections.abc import Sequence

from dasklinalg._ir.graph import Graph

_KINKS = ("maximum", "minimum", "max", "min", "largest", "sort", "ranked", "absolute", "hypot")
#: Any step that makes a truth or an integer is a decision too.
_DECISIONS = ("copysign", "sign", "floor", "rint", "floor_divide", "remainder")


class Roughness(enum.IntEnum):
    SMOOTH = 0
    #: Its pieces join, so derivatives are right for one side at least.
    KINKED = 1
    #: Its pieces may be single points, or as small as the last step of a bisection.
    DECIDING = 2


def _roughness(graph: Graph, operands: Sequence[bool]) -> Roughness:
    """In the marked operands."""
    moves: list[bool] = []
    found = Roughness.SMOOTH
    for step in graph.steps:
        inputs, is_float = [moves[i] for i in step.inputs], step.dtype.kind in "fc"
        moves.append(operands[step.detail] if step.kind == "operand" else any(inputs))
        is_formula = step.kind == "callback" and step.detail.is_pure
        if not moves[-1] or is_formula or step.kind in ("operand", "call"):
            continue
        if step.body:
            # Each float of a loop's state may come to depend on any input.
            state = [False, *(x.dtype.kind in "fc" for x in graph.inputs_of(step))]
            found = max(found, _roughness(step.body, state if step.kind == "loop" else inputs[1:]))
        elif step.kind == "pick":
            moves[-1] = is_float
        elif step.kind in _DECISIONS or not is_float:
            return Roughness.DECIDING
        elif step.kind in _KINKS:
            found = max(found, Roughness.KINKED)
    return found


def roughness_of(graph: Graph) -> Roughness:
    """In its first operand, at worst."""
    return _roughness(graph, [place == 0 for place in range(len(graph.operands))])
