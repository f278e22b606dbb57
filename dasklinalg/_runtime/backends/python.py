"""The ``python`` back end: array code for a graph that is mostly the user's own Python.

That may use all the threads of BLAS, which ``lapack`` would hold back.
"""

from __future__ import annotations

import contextlib

from dasklinalg._codegen.arrays.evaluation import ArraySolver
from dasklinalg._ir.program import Program
from dasklinalg._runtime.backends import Solver
from dasklinalg._runtime.backends.lapack.library import Lapack

#: Each slab costs as much as a hundred items of a quick function.
SLAB_BYTES: int | None = 1 << 23
TAKES_SOA = False
SLICES_ITSELF = False


def refusal(program: Program) -> str | None:
    return None


def solver(program: Program, count: int) -> contextlib.AbstractContextManager[Solver]:
    return contextlib.nullcontext(ArraySolver(program, Lapack()))
