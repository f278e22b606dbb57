"""Looking inside a graph: for whoever works on the language or on a pass."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

import numpy as np

from dasklinalg._ir.graph import Graph, Step
from dasklinalg._ir.kinds import KINDS


def verify(graph: Graph) -> None:
    """Raise `AssertionError` for the first step that breaks the rules of its kind."""
    for number, step in enumerate(graph.steps):
        if not all(0 <= i < number for i in step.inputs) or not _is_sound(number, step, graph):
            raise AssertionError(f"step {number} is not sound:\n{printed(graph)}")
        if step.body:
            verify(step.body)


def _types(steps: Sequence[Step]) -> list[object]:
    return [(step.shape, step.dtype) for step in steps]


def _is_sound(number: int, step: Step, graph: Graph) -> bool:
    inputs, kind, body = graph.inputs_of(step), KINDS[step.kind], step.body
    if step.kind == "operand":
        return bool(step.detail == number)
    if step.kind == "pick" and (body := inputs[0].body):
        return _types([step]) == _types([body.steps[body.results[step.detail]]])
    if step.kind == "pick" and inputs[0].kind == "callback":
        return _types([step]) == [inputs[0].detail.outputs[step.detail]]
    if step.kind == "callback":
        return _types(inputs[:1]) == [((), np.dtype(bool))]
    if body is None:
        return (kind.family == "source") == (not inputs) and kind.fits(step, inputs)
    if _types(inputs[:1]) != [((), np.dtype(bool))]:
        return False
    if step.kind == "branch":
        return _types(inputs[1:]) == _types(body.operands)
    state = [body.steps[i] for i in body.results]
    is_closed = _types(state) == _types(inputs[: len(state)])
    return is_closed and _types(inputs) == _types(body.operands[1:])


def printed(graph: Graph) -> str:
    return "\n".join(_rows(graph))


def _rows(graph: Graph) -> Iterator[str]:
    for number, step in enumerate(graph.steps):
        arguments = [f"%{i}" for i in step.inputs]
        if step.kind == "literal":
            arguments.append(str(np.frombuffer(step.detail, step.dtype)[0]))
        elif step.detail is not None and not step.body:
            arguments.append(getattr(step.detail, "name", str(step.detail)))
        line = graph.lines[number] if graph.lines else None
        origin = f"  # line {line.number}" if line else ""
        call = f"{step.kind}({', '.join(arguments)})"
        yield f"%{number}: {step.dtype}{list(step.shape)} = {call}{origin}"
        if step.body:
            yield from (f"    {row}" for row in _rows(step.body))
    yield "return " + ", ".join(f"%{i}" for i in graph.results)
