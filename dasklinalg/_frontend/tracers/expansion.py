"""Replacing the calls of derived operations by their definitions, down to primitives."""

from __future__ import annotations

import functools
from collections.abc import Collection, Hashable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from dasklinalg._frontend.tracers.calls import emit_call
from dasklinalg._frontend.tracers.constants import lifted
from dasklinalg._frontend.tracers.failure import Verdict
from dasklinalg._frontend.tracers.nesting import graph_of
from dasklinalg._frontend.tracers.passes import lines_of, rewritten
from dasklinalg._frontend.tracers.trace import tracing
from dasklinalg._frontend.tracers.values import operand
from dasklinalg._ir.graph import Graph, Step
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
    lines = lines_of(program.graph)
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

    def in_primitives(step: Step, inputs: Sequence[Any], picked: Collection[int]) -> Any:
        if step.kind != "call":
            return None
        if _is_staged(step.detail, stage):
            return _staged(step.detail, inputs, stage)
        return defined(step.detail, inputs, picked)

    graph, added = rewritten(graph, in_primitives, constants)
    # A definition may call derived operations in its turn.
    graph, further = _expanded_graph(graph, (lines, stage), constants + len(added), "only")
    return graph, (*added, *further)


def _is_staged(problem: Problem, stage: Pass) -> bool:
    return stage != "only" and problem.stage != "settled" and has_two_passes(problem)


def defined(problem: Problem, operands: Sequence[Any], picked: Collection[int]) -> list[Any]:
    """The outputs and the code. Those that are not picked may be anything."""
    if problem.definition is None:
        return emit_call(problem, operands)
    wanted = {field.name for i, field in enumerate(problem.outputs) if i in picked}
    verdict, given = Verdict(wanted, problem.stage), dict(zip(problem.given, operands, strict=True))
    return verdict.conclude(problem, problem.definition(verdict, problem.options, **given))


def _staged(problem: Problem, operands: Sequence[Any], stage: Pass) -> list[Any]:
    dtype = problem.dtype if stage == "first" else np.promote_types(problem.dtype, np.float64)
    staged = replace(problem, dtype=dtype, stage=stage)
    *outputs, code = emit_call(
        staged, list(map(lifted, operands, map(staged.dtype_of, staged.operands)))
    )
    return [*map(lifted, outputs, map(problem.dtype_of, problem.outputs)), code]
