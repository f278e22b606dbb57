"""A function that is recorded once, inside another, to be replayed at any number of points."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from dasklinalg._frontend.tracers.nesting import graph_in
from dasklinalg._frontend.tracers.scopes import Scope
from dasklinalg._frontend.tracers.trace import Source, the_recorder
from dasklinalg._frontend.tracers.values import Value, stored_dtype, value_of
from dasklinalg._ir.graph import Graph, Step


class Subgraph(NamedTuple):
    graph: Graph
    #: What it takes after its arguments: whatever does not depend on those.
    captured: list[Any]


def subgraph_of(function: Callable[..., Sequence[Value]], examples: Sequence[Value]) -> Subgraph:
    """For arguments with the shapes and dtypes of the examples."""
    recorder = the_recorder()
    guard, outer = recorder.guard, recorder.scope
    recorder.scope = scope = Scope(guard, outer, guard, outer.depth + 1)
    try:
        steps = [Step("parameter", (), x.shape, stored_dtype(x.dtype)) for x in examples]
        parameters = [recorder.append(step, scope, guard, Source.EACH_MATRIX) for step in steps]
        results = [x.number for x in function(*map(value_of, parameters))]
    finally:
        scope.is_open = False
        recorder.scope, recorder.guard = outer, guard
    graph, captured = graph_in(recorder, scope, parameters, results)
    return Subgraph(graph, list(map(value_of, captured)))
