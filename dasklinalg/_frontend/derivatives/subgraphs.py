"""A function that is traced once, inside another, to be replayed at any number of points."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from dasklinalg._frontend.tracers.nesting import graph_in
from dasklinalg._frontend.tracers.scopes import Scope
from dasklinalg._frontend.tracers.trace import Dependence, the_trace
from dasklinalg._frontend.tracers.values import Value, stored_dtype, value_of
from dasklinalg._ir.graph import Graph, Step


class Subgraph(NamedTuple):
    graph: Graph
    #: What it takes after its arguments: whatever does not depend on those.
    captured: list[Any]


def subgraph_of(function: Callable[..., Sequence[Value]], examples: Sequence[Value]) -> Subgraph:
    """For arguments with the shapes and dtypes of the examples."""
    trace = the_trace()
    execution_mask, outer = trace.execution_mask, trace.scope
    trace.scope = scope = Scope(execution_mask, outer, execution_mask, outer.depth + 1)
    try:
        steps = [Step("parameter", (), x.shape, stored_dtype(x.dtype)) for x in examples]
        parameters = [
            trace.append(step, scope, execution_mask, Dependence.EACH_ITEM) for step in steps
        ]
        results = [x.number for x in function(*map(value_of, parameters))]
    finally:
        scope.is_open = False
        trace.scope, trace.execution_mask = outer, execution_mask
    graph, captured = graph_in(trace, scope, parameters, results)
    return Subgraph(graph, list(map(value_of, captured)))
