"""Replacing the calls of derived operations by their definitions, down to primitives."""

from __future__ import annotations

import functools
from dataclasses import replace
from typing import Any

import numpy as np

from dasklinalg._errors import IN_DOUBT
from dasklinalg._language.calls import record_call
from dasklinalg._language.constants import lifted
from dasklinalg._language.failure import Verdict
from dasklinalg._language.graph import Graph, Step, pruned
from dasklinalg._language.problem import Pass, Problem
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


def has_two_passes(problem: Problem) -> bool:
    return problem.operation.has_two_passes(problem) and not problem.is_empty


def expanded(program: Program, stage: Pass = "first") -> Program:
    """One pass of the program, in primitives. Its code is `IN_DOUBT` where that of any call is."""
    graph, constants = _expanded_graph(program.graph, len(program.constants), stage)
    return Program(program.name, graph, program.constants + constants, program.is_one_operation)


@functools.lru_cache(maxsize=256)
def _expanded_graph(graph: Graph, constants: int, stage: Pass) -> tuple[Graph, tuple[Any, ...]]:
    """The graph, and the constants that its definitions add to the program's.

    The stage is for the user's own calls. Those that definitions make have theirs already.
    """

    def is_staged(problem: Problem) -> bool:
        return stage != "only" and has_two_passes(problem)

    if not any(problem.definition or is_staged(problem) for problem in graph.problems):
        return graph, ()
    with recording("") as recorder:
        recorder.constants += [np.empty(0)] * constants
        values: list[Any] = []
        first_codes = []
        for step, users in zip(graph.steps, graph.users, strict=True):
            inputs = [values[i] for i in step.inputs]
            if step.kind != "call":
                values.append(_replayed(step, inputs))
            elif not is_staged(step.detail):
                values.append(_defined(step.detail, inputs, [graph.steps[i].detail for i in users]))
            else:
                values.append(_staged(step.detail, inputs, stage))
                first_codes += [values[-1][-1]] if stage == "first" else []
        *outputs, last = (values[number] for number in graph.results)
        for code in first_codes:
            last = last if code is last else np.where(code == IN_DOUBT, code, last)
        graph = pruned(recorder.steps, [result.number for result in (*outputs, last)])
    # A definition may call derived operations in its turn.
    graph, further = _expanded_graph(graph, len(recorder.constants), "only")
    return graph, (*recorder.constants[constants:], *further)


def _replayed(step: Step, inputs: list[Any]) -> Any:
    if step.kind == "pick" and isinstance(inputs[0], list):
        return inputs[0][step.detail]
    detail = _expanded_graph(step.detail, 0, "only")[0] if step.kind == "repeat" else step.detail
    return record(step.kind, inputs, step.shape, step.dtype, detail)


def _defined(problem: Problem, operands: list[Any], picked: list[int]) -> list[Any]:
    if problem.definition is None:
        return record_call(problem, operands)
    wanted = {field.name for i, field in enumerate(problem.outputs) if i in picked}
    verdict, given = Verdict(wanted, problem.stage), dict(zip(problem.given, operands, strict=True))
    return verdict.conclude(problem, problem.definition(verdict, problem.options, **given))


def _staged(problem: Problem, operands: list[Any], stage: Pass) -> list[Any]:
    dtype = problem.dtype if stage == "first" else np.promote_types(problem.dtype, np.float64)
    staged = replace(problem, dtype=dtype, stage=stage)
    *outputs, code = record_call(
        staged, list(map(lifted, operands, map(staged.dtype_of, staged.operands)))
    )
    return [*map(lifted, outputs, map(problem.dtype_of, problem.outputs)), code]
