"""Where the work of a graph comes from, by the cost model."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator

from dasklinalg._ir import costs
from dasklinalg._ir.graph import Graph, Line, Step


def work_by_line(graph: Graph, shared: frozenset[int]) -> Counter[Line | None]:
    """Of one item. What depends only on the ``shared`` operands is done once, and is left out."""
    work = Counter[Line | None]()
    for own, step, line, times in placed_steps(graph, graph.steps_on(shared)):
        work[line] += times * costs.own_work(own, step)
    return +work


def placed_steps(
    graph: Graph, left_out: frozenset[int] = frozenset(), outer: Line | None = None, times: int = 1
) -> Iterator[tuple[Graph, Step, Line | None, int]]:
    """Each step with its graph, its line, and how often it is taken to run."""
    for number, step in enumerate(graph.steps):
        if number in left_out:
            continue
        line = (graph.lines[number] if graph.lines else None) or outer
        yield graph, step, line, times
        if step.body:
            repeats = costs.USUAL_ITERATIONS if step.kind == "loop" else 1
            yield from placed_steps(step.body, frozenset(), line, times * repeats)
