"""The two ways through a GPU, for slabs on the device: our own kernel, or the vendor's routines."""

from __future__ import annotations

import functools
from collections.abc import Sequence

import numpy as np

from dasklinalg._codegen.arrays.evaluation import ArraySolver
from dasklinalg._codegen.lanes.fallback import UNFINISHED
from dasklinalg._common.devices import Array, to_host
from dasklinalg._common.forks import delaying_forks
from dasklinalg._common.metering import metered
from dasklinalg._ir.program import Program
from dasklinalg._runtime.backends import Codes, Solver
from dasklinalg._runtime.backends.cuda.device import cupy
from dasklinalg._runtime.backends.cuda.kernel import Kernel
from dasklinalg._runtime.backends.cuda.library import Cusolver
from dasklinalg._runtime.backends.cuda.self_checks import has_geev
from dasklinalg._runtime.backends.cuda.slicing import SlicingSolver
from dasklinalg._runtime.backends.redo import redo


def by_vendor(program: Program) -> Solver:
    """Array code around cuSOLVER. What it lacks, or CuPy's flushing may spoil, goes to the CPU."""
    on_device = ArraySolver(program, Cusolver())
    needs_geev = any(problem.name in ("eig", "eigvals") for problem in program.graph.problems)
    # An item that flushing has spoilt is run again, which a user's function could notice.
    may_repeat = program.graph.calls_python and any(
        step.dtype.char in "fF" for step in program.graph.every_step()
    )

    def on_host(operands: Sequence[Array], outputs: Sequence[Array], info: Array) -> None:
        with delaying_forks():
            from dasklinalg._runtime.backends import lapack

        results = [np.empty(result.shape, result.dtype) for result in (*outputs, info)]
        with metered("lapack", len(info)), lapack.solver(program, len(info)) as solve:
            solve(list(map(to_host, operands)), results[:-1], results[-1])
        for destination, result in zip((*outputs, info), results, strict=True):
            destination[...] = cupy().asarray(result)

    def solve(operands: Sequence[Array], outputs: Sequence[Array], info: Array) -> None:
        program.check_pivots(operands)
        if may_repeat or (needs_geev and not has_geev()):
            on_host(operands, outputs, info)
            return
        on_device(operands, outputs, info)
        if on_device.flushed is not None and on_device.flushed.any():
            chosen = cupy().broadcast_to(on_device.flushed, info.shape)
            redo(program, on_host, chosen, operands, outputs, info)

    return SlicingSolver(program, solve, in_one_launch=False)


def by_kernel(program: Program) -> Solver:
    """One launch, after which the vendor's routines redo what is unfinished."""
    # Made at first use, which is where faults are looked for.
    kernel = functools.cache(lambda: Kernel(program))
    vendor = functools.cache(lambda: by_vendor(program))

    def solve(operands: Sequence[Array], outputs: Sequence[Array], info: Array) -> Codes:
        found = kernel().run(operands, [*outputs, info])
        if found is None:
            vendor()(operands, outputs, info)
            return Codes.ANY
        codes, any_unfinished = found
        if not any_unfinished:
            return codes
        redo(program, vendor(), info == UNFINISHED, operands, outputs, info)
        return Codes.ANY

    return SlicingSolver(program, solve, in_one_launch=True)
