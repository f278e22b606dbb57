"""The ``lapack`` back end: SciPy's LAPACK in a compiled loop, for every size and dtype."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager

import scipy

from dasklinalg._codegen.arrays.evaluation import ArraySolver
from dasklinalg._common.errors import BackendError
from dasklinalg._ir.program import Program
from dasklinalg._runtime.backends import REPRODUCIBLE_SIZE, Solver
from dasklinalg._runtime.backends.lapack.bindings import incompatibility
from dasklinalg._runtime.backends.lapack.buffers import BUFFERS
from dasklinalg._runtime.backends.lapack.library import Lapack
from dasklinalg._runtime.backends.lapack.threads import BLAS_THREADS, blas_libraries

SLAB_BYTES: int | None = 1 << 21
TAKES_SOA = False
SLICES_ITSELF = False


def refusal(program: Program) -> str | None:
    return incompatibility()


@contextmanager
def solver(program: Program, count: int) -> Iterator[Solver]:
    # Items also come here unasked for: as the last choice, and as the fallback of simd.
    if reason := incompatibility():
        raise BackendError(f"{program.name} needs LAPACK for these matrices: {reason}")
    size = max(program.operands[0].shape, default=0)
    with BLAS_THREADS.task(may_use_threads=count == 1 and size > REPRODUCIBLE_SIZE):
        try:
            yield ArraySolver(program, Lapack())
        finally:
            BUFFERS.trim()


def describe() -> str:
    if reason := incompatibility():
        raise BackendError(reason)
    loaded = {f"{blas['internal_api']} {blas['version']}" for blas in blas_libraries().info()}
    return ", ".join([f"SciPy {scipy.__version__}", *sorted(loaded)])
