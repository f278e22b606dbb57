"""The ``cuda`` back end: cuSOLVER and cuBLAS through CuPy, on the worker's current device."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager

from dasklinalg._backends import Solver
from dasklinalg._backends.cuda import device, thresholds
from dasklinalg._errors import BackendError
from dasklinalg._forks import delaying_forks
from dasklinalg._language.program import Program

#: Large enough to hold a usual block whole. The solver slices further as the device requires.
SLAB_BYTES: int | None = 1 << 28
TAKES_PLANES = False


def refusal(program: Program) -> str | None:
    return device.absence()


def preferred(program: Program, count: int, resident: bool) -> bool:
    """Whether "auto" takes this block to the GPU. One that is ``resident`` there stays."""
    return (resident or thresholds.repays_transfer(program, count)) and device.absence() is None


@contextmanager
def solver(program: Program, count: int) -> Iterator[Solver]:
    # Every call under "auto" imports this module, and most processes need no more of it.
    with delaying_forks():
        from dasklinalg._backends.cuda.library import Cusolver
        from dasklinalg._backends.cuda.slicing import SlicingSolver
        from dasklinalg._lowering.arrays import array_solver

    yield SlicingSolver(program, array_solver(program, Cusolver()))


def describe() -> str:
    absence = device.absence()
    if absence is not None:
        raise BackendError(absence)
    return device.description()
