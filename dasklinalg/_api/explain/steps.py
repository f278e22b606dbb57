"""The steps of a program, each with its line and with how often it runs."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np

from dasklinalg._ir import costs
from dasklinalg._ir.graph import Graph, Line, Step
from dasklinalg._ir.program import Program


class Placed(NamedTuple):
    step: Step
    line: Line | None
    #: For one item, by the cost model.
    work: int


def placed_steps(program: Program, left_out: frozenset[int] = frozenset()) -> Iterator[Placed]:
    def walk(
        graph: Graph, known: dict[int, int], outer: Line | None, times: int
    ) -> Iterator[Placed]:
        """``known`` has the values of the steps that are constant integers."""
        for number, step in enumerate(graph.steps):
            if step.dtype == np.int64 and not step.shape and step.kind in ("literal", "constant"):
                data = step.detail if step.kind == "literal" else program.constants[step.detail]
                known[number] = int(np.frombuffer(data, np.int64)[0])
            if graph is program.graph and number in left_out:
                continue
            line = (graph.lines[number] if graph.lines else None) or outer
            yield Placed(step, line, times * costs.own_work(graph, step))
            if body := step.body:
                # A body's operands end with the step's inputs.
                shift = len(body.operands) - len(step.inputs)
                inner = {i: known[x] for i, x in enumerate(step.inputs, shift) if x in known}
                repeats = _iterations(body, inner) if step.kind == "loop" else 1
                yield from walk(body, inner, line, times * repeats)

    return walk(program.graph, {}, None, 1)


def _iterations(body: Graph, known: Mapping[int, int]) -> int:
    """The limit of the loop's counter, unless a test of the data may end it sooner."""
    limits, may_end, tests = [], False, [body.results[0]]
    for step in (body.steps[number] for number in tests):
        inputs = body.inputs_of(step)
        if step.kind == "less" and 0 in inputs[0].inputs and step.inputs[1] in known:
            limits.append(known[step.inputs[1]])
        # A failure ends the loop by its code in int32, and is taken to be rare.
        elif any(x.dtype not in (bool, np.int32) for x in inputs):
            may_end = True
        tests += (i for i in step.inputs if body.steps[i].dtype == bool and i not in tests)
    return max(1, min(limits + [costs.USUAL_ITERATIONS] * (may_end or not limits)))
