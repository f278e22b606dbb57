"""Replacing the calls of derived operations by their definitions, down to primitives."""

from __future__ import annotations

import functools
from collections.abc import Collection, Hashable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from dasklinalg._frontend.tracers.calls import emit_call
from dasklinalg._frontend.tracers.constants import lifted
from dasklinalg._frontend.tracers.execution_masks import only_where
from dasklinalg._frontend.tracers.failure import Verdict
from dasklinalg._frontend.tracers.loops import Loop
from dasklinalg._frontend.tracers.nesting import graph_of, replaying
from dasklinalg._frontend.tracers.trace import tracing
from dasklinalg._frontend.tracers.values import emit, operand
from dasklinalg._ir.graph import Graph
from dasklinalg._ir.operations import Pass, Problem
from dasklinalg._ir.program import Program


@functools.lru_cache(maxsize=256)
def program_of(problem: Problem) -> Program:
    """The program that is one call."""
    with tracing(problem.name) as trace:
        operands = [
            operand(i, problem.shape_of(field), problem.dtype_of(field))
            for i, field in enumerate(problem.operands)
        ]
        results = [result.number for result in emit_call(problem, operands)]
    return Program(problem.name, graph_of(trace, results))


def has_two_passes(problem: Problem) -> bool:
    return problem.operation.has_two_passes(problem) and not problem.is_empty


def expanded(program: Program, stage: Pass = "first") -> Program:
    """One pass of the program, in primitives."""
    # Graphs that differ in their lines alone are equal, so the cache must be told of those.
    lines = tuple(own.lines for own in program.graph.every_graph())
    graph, constants = _expanded_graph(program.graph, lines, len(program.constants), stage)
    return program.expanded_to(graph, constants)


@functools.lru_cache(maxsize=256)
def _expanded_graph(
    graph: Graph, lines: Hashable, constants: int, stage: Pass
) -> tuple[Graph, tuple[Any, ...]]:
    """The graph, and the constants that its definitions add to the program's.

    The stage is for the user's own calls. Those that definitions make have theirs already.
    """
    if not any(problem.definition or _is_staged(problem, stage) for problem in graph.problems):
        return graph, ()
    with tracing("") as trace:
        trace.constants += [np.empty(0)] * constants
        operands = [operand(step.detail, step.shape, step.dtype) for step in graph.operands]
        results = _replayed(graph, operands, stage)
        graph = graph_of(trace, [result.number for result in results])
    # A definition may call derived operations in its turn.
    graph, further = _expanded_graph(graph, (lines, stage), len(trace.constants), "only")
    return graph, (*trace.constants[constants:], *further)


def _replayed(graph: Graph, operands: Sequence[Any], stage: Pass) -> list[Any]:
    values: list[Any] = []
    for step, users in replaying(graph):
        inputs = [values[i] for i in step.inputs]
        match step.kind:
            case "operand":
                value = operands[step.detail]
            case "pick":
                value = inputs[0][step.detail]
            case "call" if _is_staged(step.detail, stage):
                value = _staged(step.detail, inputs, stage)
            case "call":
                value = defined(step.detail, inputs, [graph.steps[i].detail for i in users])
            case "branch":
                with only_where(inputs[0]):
                    value = [x.copy() for x in _replayed(step.detail, inputs[1:], stage)]
            case "loop":
                value = _replayed_loop(step.detail, inputs, stage)
            case _:
                value = emit(step.kind, inputs, step.shape, step.dtype, step.detail)
        values.append(value)
    return [values[number] for number in graph.results]


def _replayed_loop(body: Graph, inputs: Sequence[Any], stage: Pass) -> list[Any]:
    loop, count = Loop(inputs[0]), len(body.results)
    state = [loop.going, *map(loop.carry, inputs[1:count])]
    going, *ends = _replayed(body, [loop.iteration, *state, *inputs[count:]], stage)
    return [None, *loop.close(going, ends)]


def _is_staged(problem: Problem, stage: Pass) -> bool:
    return stage != "only" and problem.stage != "settled" and has_two_passes(problem)


def defined(problem: Problem, operands: Sequence[Any], picked: Collection[int]) -> list[Any]:
    """The outputs and the code. Those that are not picked may be anything."""
    if problem.definition is None:
        return emit_call(problem, operands)
    wanted = {field.name for i, field in enumerate(problem.outputs) if i in picked}
    verdict, given = Verdict(wanted, problem.stage), dict(zip(problem.given, operands, strict=True))
    return verdict.conclude(problem, problem.definition(verdict, problem.options, **given))


def _staged(problem: Problem, operands: list[Any], stage: Pass) -> list[Any]:
    dtype = problem.dtype if stage == "first" else np.promote_types(problem.dtype, np.float64)
    staged = replace(problem, dtype=dtype, stage=stage)
    *outputs, code = emit_call(
        staged, list(map(lifted, operands, map(staged.dtype_of, staged.operands)))
    )
    return [*map(lifted, outputs, map(problem.dtype_of, problem.outputs)), code]
