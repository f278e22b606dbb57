"""Replacing the calls of derived operations by their definitions, down to primitives."""

from __future__ import annotations

import functools
from dataclasses import replace
from typing import Any

import numpy as np

from dasklinalg._errors import NEEDS_DOUBLE
from dasklinalg._language.calls import record_call
from dasklinalg._language.constants import lifted
from dasklinalg._language.failure import Verdict
from dasklinalg._language.graph import Graph, Step, pruned
from dasklinalg._language.problem import Problem
from dasklinalg._language.program import Program
from dasklinalg._language.recording import recording
from dasklinalg._language.values import operand, record


@functools.lru_cache(maxsize=256)
def program_of(problem: Problem) -> Program:
    """The program that is one call."""
    with recording(problem.name) as recorder:
        operands = [
            operand(i, problem.shape_of(field), problem.dtype_of(field))
            for i, field in enumerate(problem.operands)
        ]
        results = [result.number for result in record_call(problem, operands)]
    return Program(problem.name, pruned(recorder.steps, results), is_one_operation=True)


def may_need_double(problem: Problem) -> bool:
    return problem.is_single and problem.operation.options_in_double is not None


def expanded(program: Program, in_double: bool = False) -> Program:
    """The program in primitives. Its code is `NEEDS_DOUBLE` wherever that of any call is.

    With ``in_double``, the calls that could give that code are made in double precision.
    """
    graph, constants = _expanded_graph(program.graph, len(program.constants), in_double)
    return Program(program.name, graph, program.constants + constants, program.is_one_operation)


def _is_derived(problem: Problem) -> bool:
    return problem.operation.definition is not None and not problem.is_empty


@functools.lru_cache(maxsize=256)
def _expanded_graph(graph: Graph, constants: int, in_double: bool) -> tuple[Graph, tuple[Any, ...]]:
    """The graph, and the constants that its definitions add to the program's."""
    if not any(map(_is_derived, graph.problems)):
        return graph, ()
    with recording("") as recorder:
        recorder.constants += [np.empty(0)] * constants
        values: list[Any] = []
        codes_in_single = []
        for step, users in zip(graph.steps, graph.users, strict=True):
            picked = [graph.steps[i].detail for i in users] if step.kind == "call" else []
            values.append(_replayed(step, [values[i] for i in step.inputs], picked, in_double))
            if step.kind == "call" and may_need_double(step.detail) and not in_double:
                codes_in_single.append(values[-1][-1])
        *outputs, last = (values[number] for number in graph.results)
        for code in codes_in_single:
            last = np.where(code == NEEDS_DOUBLE, code, last)
        graph = pruned(recorder.steps, [result.number for result in (*outputs, last)])
    # A definition may call derived operations in its turn.
    graph, further = _expanded_graph(graph, len(recorder.constants), False)
    return graph, (*recorder.constants[constants:], *further)


def _replayed(step: Step, inputs: list[Any], picked: list[int], in_double: bool) -> Any:
    if step.kind == "pick" and isinstance(inputs[0], list):
        return inputs[0][step.detail]
    if step.kind != "call":
        detail = _expanded_graph(step.detail, 0, False)[0] if step.kind == "repeat" else step.detail
        return record(step.kind, inputs, step.shape, step.dtype, detail)
    problem: Problem = step.detail
    if in_double and may_need_double(problem):
        return _call_in_double(problem, inputs)
    if not (problem.operation.definition and _is_derived(problem)):
        return record_call(problem, inputs)
    verdict = Verdict({field.name for i, field in enumerate(problem.outputs) if i in picked})
    operands = dict(zip(problem.given, inputs, strict=True))
    outputs = problem.operation.definition(verdict, problem.options, **operands)
    return verdict.conclude(problem, outputs)


def _call_in_double(problem: Problem, operands: list[Any]) -> list[Any]:
    assert problem.operation.options_in_double
    options = problem.operation.options_in_double(problem.options)
    wide = replace(problem, dtype=np.promote_types(problem.dtype, np.float64), options=options)
    *outputs, code = record_call(
        wide, list(map(lifted, operands, map(wide.dtype_of, wide.operands)))
    )
    return [*map(lifted, outputs, map(problem.dtype_of, problem.outputs)), code]
