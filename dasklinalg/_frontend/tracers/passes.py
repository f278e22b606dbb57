"""A pass traces a graph anew, with other steps in the place of some."""

from __future__ import annotations

import functools
from collections.abc import Callable, Collection, Hashable, Sequence
from typing import Any

import numpy as np

from dasklinalg._frontend.tracers.callbacks import emit_callback
from dasklinalg._frontend.tracers.calls import emit_call
from dasklinalg._frontend.tracers.constants import literal
from dasklinalg._frontend.tracers.execution_masks import only_where
from dasklinalg._frontend.tracers.loops import Loop
from dasklinalg._frontend.tracers.nesting import graph_of, replaying
from dasklinalg._frontend.tracers.trace import the_trace, tracing
from dasklinalg._frontend.tracers.values import emit, operand
from dasklinalg._ir.callbacks import Callback, Routine
from dasklinalg._ir.graph import Graph, Step
from dasklinalg._ir.program import Program

#: ``rule(step, inputs, picked)`` gives what takes the place of a step, or None to keep it. For a
#: step with several results that is a list, of which only those that are ``picked`` are used.
Rule = Callable[[Step, Sequence[Any], Collection[int]], Any]


def lines_of(graph: Graph) -> Hashable:
    """For the key of a cache, since graphs that differ in their lines alone are equal."""
    return tuple(own.lines for own in graph.every_graph())


def rewritten(graph: Graph, rule: Rule, constants: int = 0) -> tuple[Graph, tuple[Any, ...]]:
    """The new graph, and the constants that it has after so many of the old one's."""
    with tracing("") as trace:
        trace.constants += [np.empty(0)] * constants
        operands = [operand(step.detail, step.shape, step.dtype) for step in graph.operands]
        results = [result.number for result in _replayed(graph, operands, rule)]
        return graph_of(trace, results), tuple(trace.constants[constants:])


def _replayed(graph: Graph, operands: Sequence[Any], rule: Rule) -> list[Any]:
    values: list[Any] = []
    for step, users in replaying(graph):
        inputs = [values[i] for i in step.inputs]
        match step.kind:
            case "operand":
                value = operands[step.detail]
            case "pick":
                value = inputs[0][step.detail]
            case "branch":
                with only_where(inputs[0]):
                    value = [x.copy() for x in _replayed(step.detail, inputs[1:], rule)]
            case "loop":
                value = _replayed_loop(step.detail, inputs, rule)
            case _:
                picked = [graph.steps[i].detail for i in users] if step.kind == "call" else ()
                if (value := rule(step, inputs, picked)) is None:
                    value = _again(step, inputs)
        values.append(value)
    return [values[number] for number in graph.results]


def _replayed_loop(body: Graph, inputs: Sequence[Any], rule: Rule) -> list[Any]:
    loop, count = Loop(inputs[0]), len(body.results)
    state = [loop.going, *map(loop.carry, inputs[1:count])]
    going, *ends = _replayed(body, [loop.iteration, *state, *inputs[count:]], rule)
    return [None, *loop.close(going, ends)]


def _again(step: Step, inputs: Sequence[Any]) -> Any:
    if step.kind == "call":
        return emit_call(step.detail, inputs)
    if step.kind == "callback":
        return emit_callback(step.detail, inputs[0], inputs[1:])
    return emit(step.kind, inputs, step.shape, step.dtype, step.detail)


def with_routines_written(program: Program, is_chosen: Callable[[Routine], bool]) -> Program:
    """The program with the steps of the chosen routines in the place of their callbacks."""
    routines = [x if isinstance(x, Routine) and is_chosen(x) else None for x in program.callbacks]
    if not any(routines):
        return program
    lines, count = lines_of(program.graph), len(program.constants)
    return program.expanded_to(*_with_routines(program.graph, lines, count, tuple(routines)))


@functools.lru_cache(maxsize=64)
def _with_routines(
    graph: Graph, lines: Hashable, constants: int, routines: tuple[Routine | None, ...]
) -> tuple[Graph, tuple[Any, ...]]:
    def written(step: Step, inputs: Sequence[Any], picked: Collection[int]) -> Any:
        routine = step.kind == "callback" and routines[step.detail.number]
        return routine.written(*inputs[1:]) if routine else None

    return rewritten(graph, written, constants)


Choice = Callable[[Step, Sequence[Step]], bool]


def with_callbacks(graph: Graph, first: int, is_chosen: Choice) -> tuple[Graph, list[Graph]]:
    """The graph with a callback for each chosen step, numbered from ``first``, and their graphs."""
    return _with_callbacks(graph, lines_of(graph), first, is_chosen)


@functools.lru_cache(maxsize=64)
def _with_callbacks(
    graph: Graph, lines: Hashable, first: int, is_chosen: Choice
) -> tuple[Graph, list[Graph]]:
    taken_out: list[Graph] = []

    def called_back(step: Step, inputs: Sequence[Any], picked: Collection[int]) -> Any:
        if not is_chosen(step, [the_trace().nodes[x.number].step for x in inputs]):
            return None
        taken_out.append(own := _alone(step, inputs))
        outputs = tuple((own.steps[i].shape, own.steps[i].dtype) for i in own.results)
        name = step.detail.name if step.kind == "call" else step.kind
        callback = Callback(name, "library", first + len(taken_out) - 1, outputs)
        results = emit_callback(callback, literal(True, bool), inputs)
        return results if step.kind == "call" else results[0]

    return rewritten(graph, called_back)[0], taken_out


def _alone(step: Step, inputs: Sequence[Any]) -> Graph:
    """The graph of one step, with a code as its last result."""
    with tracing("") as trace:
        found = _again(step, [operand(i, x.shape, x.dtype) for i, x in enumerate(inputs)])
        results = found if step.kind == "call" else [found, literal(0, np.int32)]
        return graph_of(trace, [x.number for x in results])
