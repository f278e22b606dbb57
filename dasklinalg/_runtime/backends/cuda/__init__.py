"""The ``cuda`` back end: our own kernels and cuSOLVER, on the worker's current device."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager

from dasklinalg._common.errors import BackendError
from dasklinalg._common.forks import delaying_forks
from dasklinalg._ir.program import Program
from dasklinalg._runtime.backends import Solver
from dasklinalg._runtime.backends.cuda import device, offload, thresholds

#: Large enough to hold a usual block whole, where that has to be copied.
SLAB_BYTES: int | None = 1 << 28
TAKES_SOA = False
SLICES_ITSELF = True


def refusal(program: Program) -> str | None:
    return device.absence() or device.loss()


def preferred(program: Program, count: int, resident: bool, shared: frozenset[int]) -> bool:
    """Whether "auto" takes this block to the GPU. One that is ``resident`` there stays."""
    if resident:
        return refusal(program) is None
    # The estimate comes first, since most blocks need not start CUDA.
    if not offload.repays_transfer(program, count, shared, True) or refusal(program):
        return False
    try:
        return device.takes_our_kernels() or offload.repays_transfer(program, count, shared, False)
    except BackendError:
        return True  # The solver meets the same fault, which is then logged as any other.


@contextmanager
def solver(program: Program, count: int) -> Iterator[Solver]:
    # Every call under "auto" imports this module, and most processes need no more of it.
    with delaying_forks():
        from dasklinalg._runtime.backends.cuda import routes

    has_kernel = thresholds.has_kernel(program.graph) and device.takes_our_kernels()
    # Nothing bounds the time of a kernel with a loop. Array code launches each iteration anew.
    may_be_killed = program.graph.has_loop and device.has_watchdog()
    yield (routes.by_kernel if has_kernel and not may_be_killed else routes.by_vendor)(program)


def describe() -> str:
    absence = device.absence() or device.loss()
    if absence is not None:
        raise BackendError(absence)
    return device.description()
