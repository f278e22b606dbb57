"""Steps that are too large for the lanes become callbacks, so that the rest stays compiled.

Those are long sorts, for NumPy, and large matrices, for LAPACK. A matrix gains nothing by it
without a loop: array code then takes each step once for a whole slab.
"""

from __future__ import annotations

import functools
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from dasklinalg._codegen.arrays import sorting
from dasklinalg._codegen.lanes import spans
from dasklinalg._codegen.lanes.sorting import is_padded
from dasklinalg._codegen.llvm.cpu import host
from dasklinalg._common.forks import delaying_forks
from dasklinalg._frontend.tracers.passes import Choice, with_callbacks, with_routines_written
from dasklinalg._ir.callbacks import Function
from dasklinalg._ir.graph import Graph, Step
from dasklinalg._ir.program import Program
from dasklinalg._runtime.backends import Objection
from dasklinalg._runtime.backends.simd import objections

#: The longest line of doubles on which a network beats NumPy, with vectors of 256 bits or more. Its
#: time grows faster than NumPy's, and a comparison costs more with places or with 64-bit integers.
_LONGEST_SORT, _LONGEST_COSTLY_SORT = 4096, 1024
#: The lanes leave out the padding of a selection, which a callback would have to copy twice.
_LONGEST_PADDED_SORT = 1 << 17
#: More would take too long to compile, so they all stay callbacks.
_MOST_ROUTINES = 12


def for_lanes(program: Program) -> Program:
    """The program that a kernel runs for this one."""
    if 0 < len(program.graph.callbacks) <= _MOST_ROUTINES:
        program = with_routines_written(program, lambda routine: routine.suits_lanes)
    graph = program.graph
    if program.as_traced.sole_call or not _has_large_steps(graph):
        return program
    graph, taken_out = with_callbacks(graph, len(program.callbacks), _Choice.of(graph))
    functions = (_function_of(Program(program.name, own)) for own in taken_out)
    return replace(program, graph=graph, callbacks=(*program.callbacks, *functions))


def _is_long_sort(step: Step, inputs: Sequence[Step]) -> bool:
    if step.kind not in ("sort", "argsort"):
        return False
    dtype = inputs[0].dtype
    is_costly = step.kind == "argsort" or dtype.kind == "c" or dtype in (np.int64, np.uint64)
    longest = (_LONGEST_COSTLY_SORT if is_costly else _LONGEST_SORT) * (1 + (dtype.itemsize <= 4))
    if is_padded(step, inputs) and not is_costly and host().vector_bytes > 16:
        longest = _LONGEST_PADDED_SORT
    # A partition has NumPy's order, which no network would give.
    return bool(step.detail) or step.shape[-1] > longest // (1 if host().vector_bytes > 16 else 4)


@dataclass(frozen=True)
class _Choice:
    """Of the steps that are called back."""

    has_loop: bool
    may_have_spans: bool

    @classmethod
    def of(cls, graph: Graph) -> _Choice:
        loops = [step.detail for step in graph.every_step() if step.kind == "loop"]
        return cls(bool(loops), any(map(spans.may_be_in, loops)))

    def __call__(self, step: Step, inputs: Sequence[Step]) -> bool:
        if not _is_long_sort(step, inputs):
            return self.has_loop and objections.is_too_large(step, inputs)
        # The lanes would sort no more than the span of a slice from data, and NumPy all of it.
        return bool(step.detail) or not (self.may_have_spans and inputs[0].kind == "where")


def _first_place(graph: Graph, is_chosen: Choice) -> int | None:
    steps = ((step, own.inputs_of(step)) for own in graph.every_graph() for step in own.steps)
    return next((place for place, found in enumerate(steps) if is_chosen(*found)), None)


@functools.lru_cache(maxsize=256)
def _has_large_steps(graph: Graph) -> bool:
    return _first_place(graph, _Choice.of(graph)) is not None


@functools.lru_cache(maxsize=256)
def loss_by_sorting(graph: Graph) -> Objection | None:
    """Of a graph whose kernel does not pay with callbacks."""
    place = _first_place(graph, _is_long_sort)
    return None if place is None else Objection("NumPy is faster on so long a sort", place)


def loss_by_sharing(program: Program, shared: frozenset[int]) -> Objection | None:
    """Array code keeps the factors of a shared matrix, and a callback would not."""
    graph = program.graph
    common = graph.steps_on(shared)
    for number in sorted(common):
        is_large = min((*graph.steps[number].shape[-2:], 0)[:2]) > objections.largest_order()
        if is_large and not common.issuperset(graph.users[number]):
            return Objection("LAPACK is faster on a large matrix that all items share", number)
    return None


def _function_of(program: Program) -> Function:
    step = program.graph.steps[program.graph.results[0]]
    return _ByNumPy(step) if step.kind in ("sort", "argsort") else _ByLapack(program)


@dataclass(frozen=True)
class _ByNumPy:
    step: Step

    def __call__(self, inputs: Sequence[np.ndarray], outputs: Sequence[np.ndarray]) -> None:
        if self.step.kind == "sort":
            sorting.sort_into(self.step, inputs[0], outputs[0])
        else:
            outputs[0][...] = sorting.ordered(np, self.step, inputs[0])


@dataclass(frozen=True)
class _ByLapack:
    #: Of the one step. Its last result is a code, as that of any program.
    program: Program

    def __call__(self, inputs: Sequence[np.ndarray], outputs: Sequence[np.ndarray]) -> None:
        with delaying_forks():
            from dasklinalg._runtime.backends import lapack

        with lapack.solver(self.program, len(outputs[-1])) as solve:
            solve(inputs, outputs[:-1], outputs[-1])
