"""Redoing in double precision the matrices that single precision cannot serve."""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager

from dasklinalg._backends import Backend, Codes, Solver
from dasklinalg._backends.redo import redo
from dasklinalg._devices import Array
from dasklinalg._errors import NEEDS_DOUBLE
from dasklinalg._language.expansion import expanded, may_need_double
from dasklinalg._language.program import Program


def solver(backend: Backend, program: Program, count: int) -> AbstractContextManager[Solver]:
    """The back end's solver, with a second one for what it leaves to double precision."""
    if any(map(may_need_double, program.graph.problems)):
        return _in_both_precisions(backend, program, count)
    return backend.solver(expanded(program), count)


@contextlib.contextmanager
def _in_both_precisions(backend: Backend, program: Program, count: int) -> Iterator[Solver]:
    with contextlib.ExitStack() as stack:
        first = stack.enter_context(backend.solver(expanded(program), count))

        @functools.cache
        def second() -> Solver:
            return stack.enter_context(backend.solver(expanded(program, in_double=True), count))

        def solve(operands: Sequence[Array], outputs: Sequence[Array], info: Array) -> Codes | None:
            codes = first(operands, outputs, info)
            if codes is not None and Codes.DOUBLE not in codes:
                return codes
            chosen = info == NEEDS_DOUBLE
            if chosen.any():
                redo(program, second(), chosen, operands, outputs, info)
            return None

        yield solve
