"""The ``cuda`` back end: our own kernels and cuSOLVER, on the worker's current device."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager, suppress

from dasklinalg._common.errors import BackendError
from dasklinalg._common.forks import delaying_forks
from dasklinalg._frontend.tracers.passes import with_routines_written
from dasklinalg._ir.program import Program
from dasklinalg._runtime.backends import Objection, Solver
from dasklinalg._runtime.backends.cuda import device, offload, thresholds

#: Large enough to hold a usual block whole, where that has to be copied.
SLAB_BYTES: int | None = 1 << 28
TAKES_SOA = False
SLICES_ITSELF = True

_NOT_WORTH_IT = Objection("the block would not repay the transfer")


def refusal(program: Program) -> str | None:
    return device.absence() or device.loss()


def for_kernel(program: Program) -> Program:
    """With its routines written out if one kernel holds them. Array code calls them back."""
    if not (program.graph.callbacks and thresholds.fits_a_frame(program.graph)):
        return program
    own = with_routines_written(program, lambda routine: True)
    return own if thresholds.has_kernel(own.graph) else program


def objection(
    program: Program, count: int, is_resident: bool, shared: frozenset[int]
) -> Objection | None:
    """Why "auto" does not take this block to the GPU. One that is resident there mostly stays.

    But a callback runs on the host, so each of its calls would cost two transfers and a wait.
    """
    program = for_kernel(program)
    if program.graph.callbacks:
        steps = enumerate(program.graph.every_step())
        place, step = next((i, x) for i, x in steps if x.kind == "callback")
        return Objection(f"the callback {step.detail.name} runs on the CPU", place)
    # The data decide how long a loop or a fit takes. Our estimate can be off a hundredfold, and
    # most such blocks gain less over one core than a few cores would.
    if program.graph.has_loop and not is_resident:
        return Objection("the time of a loop cannot be foreseen")
    # The estimate comes first, since most blocks need not start CUDA.
    if not (is_resident or offload.repays_transfer(program, count, shared, True)):
        return _NOT_WORTH_IT
    if reason := refusal(program):
        return Objection(reason)
    # After an error, the solver meets the same fault, which is then logged as any other.
    with suppress(BackendError):
        if not (is_resident or device.takes_our_kernels()):
            return None if offload.repays_transfer(program, count, shared, False) else _NOT_WORTH_IT
        is_stepwise = program.graph.has_loop and not _is_one_launch(program)
        if is_stepwise and not offload.repays_launches(program, count, shared):
            return Objection("no kernel holds its loops, and a launch for each step takes longer")
    return None


def _has_kernel(program: Program) -> bool:
    if not (thresholds.has_kernel(program.graph) and device.takes_our_kernels()):
        return False
    # Nothing bounds the time of a kernel with a loop. Array code launches each iteration anew.
    return not (program.graph.has_loop and device.has_watchdog())


def _is_one_launch(program: Program) -> bool:
    """It loads the kernel, since only the driver knows whether the frame fits."""
    with delaying_forks():
        from dasklinalg._runtime.backends.cuda import kernel

    return _has_kernel(program) and kernel.loaded(program).function is not None


@contextmanager
def solver(program: Program, count: int) -> Iterator[Solver]:
    # Every call under "auto" imports this module, and most processes need no more of it.
    with delaying_forks():
        from dasklinalg._runtime.backends.cuda import routes

    own = for_kernel(program)
    yield routes.by_kernel(own) if _has_kernel(own) else routes.by_vendor(program)


def describe() -> str:
    absence = device.absence() or device.loss()
    if absence is not None:
        raise BackendError(absence)
    return device.description()
