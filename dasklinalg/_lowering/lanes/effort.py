"""Estimates of how much code a graph becomes, in instructions of traced code."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Hashable

from dasklinalg._language.graph import Graph, Step
from dasklinalg._lowering.lanes.sizes import ITERATIVE, unrolled_axes

_ENTRY_COSTS = {
    **dict.fromkeys(("exp", "expm1", "log", "log2", "log1p", "tanh"), 60),
    **dict.fromkeys(("sin", "cos", "tan", "arcsin", "arccos", "arctan", "arctan2"), 80),
    **dict.fromkeys(("log10", "power"), 150),
    **dict.fromkeys(("hypot", "ldexp", "remainder", "floor_divide"), 35),
    **dict.fromkeys(("sqrt", "divide", "unscale", "exponent", "maximum", "minimum", "sign"), 4),
}
_COMPLEX_ENTRY_COSTS = {"multiply": 6, "divide": 25, "absolute": 35, "sqrt": 50, "sign": 60}
#: Long chains of small steps take LLVM longer than their instructions would say.
_STEP_COST = 8
#: A step that comes again is compiled once if that saves this many instructions.
_WORTH_A_SUBROUTINE = 3000


def entry_cost(step: Step, is_complex: bool) -> int:
    cost = _ENTRY_COSTS.get(step.kind, 1)
    return (
        _COMPLEX_ENTRY_COSTS.get(step.kind, 3 * cost if cost > 4 else 2 * cost)
        if is_complex
        else cost
    )


def _step_cost(graph: Graph, step: Step) -> int:
    inputs = [graph.steps[i] for i in step.inputs]
    is_complex = any(x.dtype.kind == "c" for x in (step, *inputs))
    if step.kind == "call":
        problem = step.detail
        unrolled = max((problem.sizes[axis] for axis in unrolled_axes(problem)), default=0)
        looped = 2000 if len(unrolled_axes(problem)) < len(problem.sizes) else 0
        return (
            (300 + looped + 25 * unrolled**3)
            * (3 if problem.name in ITERATIVE else 1)
            * (1 + is_complex)
        )
    if step.kind == "repeat":
        return instructions(step.detail) + 100 * len(step.inputs)
    if step.kind == "matmul":
        return 6 * min(math.prod(step.shape[-2:]) * inputs[0].shape[-1], 200) * (1 + 2 * is_complex)
    if step.kind in ("literal", "constant", "pick", "slice", "transpose", "broadcast", "diagonal"):
        return 2
    largest = max((step, *inputs), key=lambda x: x.size)
    entries = min(math.prod(length for length in largest.shape if length <= 9), 81)
    cost = 60 if step.kind == "sort" else entry_cost(step, is_complex)
    return min(entries * (cost + 6), max(cost, 1000)) + (40 if entries < largest.size else 0)


def signature(graph: Graph, step: Step) -> Hashable:
    return step.kind, step.detail, step.dtype, *(graph.steps[i].shape for i in step.inputs)


def _repeated(graph: Graph) -> dict[Hashable, tuple[int, int]]:
    """How often each large step comes, and its cost."""
    large = [step for step in graph.steps if step.kind in ("call", "matmul")]
    counts = Counter(signature(graph, step) for step in large)
    examples = {signature(graph, step): step for step in large}
    return {key: (count, _step_cost(graph, examples[key])) for key, count in counts.items()}


def subroutines(graph: Graph) -> set[Hashable]:
    """The signatures of the steps that are compiled once and called."""
    repeated = _repeated(graph).items()
    return {
        key for key, (count, cost) in repeated if (count - 1) * (cost - 300) > _WORTH_A_SUBROUTINE
    }


def instructions(graph: Graph, with_subroutines: bool = True) -> int:
    repeated, outlined = _repeated(graph), subroutines(graph) if with_subroutines else ()
    saved = sum((repeated[key][0] - 1) * (repeated[key][1] - 300) for key in outlined)
    return sum(_STEP_COST + _step_cost(graph, step) for step in graph.steps) - saved
