"""Steps that are too large for the lanes become callbacks to LAPACK, so that loops stay compiled.

Without a loop there is nothing to gain: array code then takes each step once for a whole slab.
"""

from __future__ import annotations

import functools
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from dasklinalg._common.forks import delaying_forks
from dasklinalg._frontend.tracers.passes import with_callbacks
from dasklinalg._ir.graph import Graph
from dasklinalg._ir.program import Program
from dasklinalg._runtime.backends import Objection
from dasklinalg._runtime.backends.simd import tuning


def for_lanes(program: Program) -> Program:
    """The program that a kernel runs for this one."""
    graph = program.graph
    if program.as_traced.sole_call or not graph.has_loop or not _has_large_steps(graph):
        return program
    graph, taken_out = with_callbacks(graph, len(program.callbacks), tuning.is_too_large)
    functions = (_ByLapack(Program(program.name, own)) for own in taken_out)
    return replace(program, graph=graph, callbacks=(*program.callbacks, *functions))


@functools.lru_cache(maxsize=256)
def _has_large_steps(graph: Graph) -> bool:
    return any(
        tuning.is_too_large(step, own.inputs_of(step))
        for own in graph.every_graph()
        for step in own.steps
    )


def loss_by_sharing(program: Program, shared: frozenset[int]) -> Objection | None:
    """Array code keeps the factors of a shared matrix, and a callback would not."""
    graph = program.graph
    common = graph.steps_on(shared)
    for number in sorted(common):
        is_large = min((*graph.steps[number].shape[-2:], 0)[:2]) > tuning.largest_order()
        if is_large and not common.issuperset(graph.users[number]):
            return Objection("LAPACK is faster on a large matrix that all items share", number)
    return None


@dataclass(frozen=True)
class _ByLapack:
    #: Of the one step. Its last result is a code, as that of any program.
    program: Program

    def __call__(self, inputs: Sequence[np.ndarray], outputs: Sequence[np.ndarray]) -> None:
        with delaying_forks():
            from dasklinalg._runtime.backends import lapack

        with lapack.solver(self.program, len(outputs[-1])) as solve:
            solve(inputs, outputs[:-1], outputs[-1])
