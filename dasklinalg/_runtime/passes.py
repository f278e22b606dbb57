"""The two passes over a slab: all its items, and then those that the first leaves in doubt."""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager

from dasklinalg._common.devices import Array
from dasklinalg._common.errors import IN_DOUBT
from dasklinalg._frontend.tracers.expansion import expanded, has_two_passes
from dasklinalg._ir.program import Program
from dasklinalg._runtime.backends import Backend, Codes, Solver
from dasklinalg._runtime.backends.redo import redo
from dasklinalg._runtime.chooser import for_second_pass


def solver(backend: Backend, program: Program, count: int) -> AbstractContextManager[Solver]:
    if any(map(has_two_passes, program.graph.problems)):
        return _in_two_passes(backend, program, count)
    return backend.solver(expanded(program), count)


@contextlib.contextmanager
def _in_two_passes(backend: Backend, program: Program, count: int) -> Iterator[Solver]:
    with contextlib.ExitStack() as stack:
        first = stack.enter_context(backend.solver(expanded(program), count))

        @functools.cache
        def second() -> tuple[Program, Solver]:
            careful = expanded(program, "second")
            solver = for_second_pass(backend, careful).solver(careful, count)
            return careful, stack.enter_context(solver)

        def solve(operands: Sequence[Array], outputs: Sequence[Array], info: Array) -> Codes:
            codes = first(operands, outputs, info)
            if codes is None or codes == Codes.ANY:
                codes = Codes.ANY if info.any() else Codes(0)
            if Codes.DOUBT not in codes:
                return codes
            chosen = info == IN_DOUBT
            if not chosen.any():
                return codes
            redone = redo(*second(), chosen, operands, outputs, info)
            return (codes | redone) & ~Codes.DOUBT

        yield solve
