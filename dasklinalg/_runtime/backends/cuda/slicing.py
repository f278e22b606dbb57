"""Takes a slab through the GPU in slices that the device and the batched routines can hold."""

from __future__ import annotations

import sys
from collections.abc import Sequence

import numpy as np

from dasklinalg._common.devices import Array, on_device
from dasklinalg._common.errors import BackendError, PivotError
from dasklinalg._common.interrupts import stop_if_abandoned
from dasklinalg._ir import costs
from dasklinalg._ir.program import Program
from dasklinalg._runtime.backends import Codes, Solver
from dasklinalg._runtime.backends.cuda import device

#: Some batched routines index the whole batch with 32 bits, and go wrong from 2^29 entries on.
_MOST_BYTES = 1 << 29
#: Room for the recipes' temporaries, as a multiple of operands plus outputs.
_TEMPORARIES = 8
#: syevjBatched has been seen to ask for about this much workspace per matrix, however small.
_WORKSPACE_ENTRIES = 1100
#: A watchdog allows a launch about 2 s. Under one, a slice is what one CPU core does in this time.
_WATCHED_NANOSECONDS = 250_000_000
_NO_ROOM = (
    "the GPU is out of memory even for one matrix at a time; free some, or pass backend='cpu'"
)
_NO_SECOND_TRY = (
    "the GPU is out of memory, and a shorter slice would call back to Python a second time for "
    "some items; free some, or pass backend='cpu'"
)


def slice_length(program: Program, free_bytes: int, in_one_launch: bool = False) -> int:
    """Half of the memory is left to the other threads of the worker."""
    if in_one_launch:
        return max(1, free_bytes // 2 // (program.item_bytes + 4))
    own = costs.slab_bytes(program.graph)
    if not program.graph.problems:
        return max(1, free_bytes // 2 // (_TEMPORARIES * own))
    itemsize = max(step.dtype.itemsize for step in program.graph.steps)
    needed = _TEMPORARIES * own + _WORKSPACE_ENTRIES * itemsize
    return max(1, min(_MOST_BYTES // own, free_bytes // 2 // needed))


def _longest_slice(program: Program) -> int:
    if not device.has_watchdog():
        return sys.maxsize
    # Each thread repeats the work on a shared operand.
    each = costs.nanoseconds(program.graph)
    return max(1, int(_WATCHED_NANOSECONDS / max(each, 1)))


def _uploaded(stack: np.ndarray) -> Array:
    """``asarray`` would first copy all of it to pinned memory, which takes half as long again."""
    copy = device.cupy().empty(stack.shape, stack.dtype)
    copy.set(stack)
    return copy


class SlicingSolver:
    """Wraps a solver of device arrays into one that takes host arrays too, of any length."""

    def __init__(self, program: Program, solve_on_device: Solver, in_one_launch: bool) -> None:
        self._program, self._in_one_launch = program, in_one_launch
        self._solve_on_device = solve_on_device
        self._length = 0
        self._lone: dict[int, tuple[Array, Array]] = {}

    def __call__(self, operands: Sequence[Array], outputs: Sequence[Array], info: Array) -> Codes:
        start, codes = 0, Codes(0)
        while start < len(info):
            stop_if_abandoned()
            rows = slice(start, start)
            try:
                self._length = self._length or self._first_length(on_device(info))
                rows = slice(start, min(start + self._length, len(info)))
                if rows == slice(0, len(info)) and on_device(info):
                    found = self._solve_on_device(operands, outputs, info)
                    return Codes.ANY if found is None else found
                codes |= self._solve_rows(
                    operands, [result[rows] for result in (*outputs, info)], rows
                )
                start = rows.stop
                continue
            except (BackendError, PivotError):
                raise
            # A missing library or compiler shows as almost any type, and "auto" must survive it.
            except Exception as error:
                if not device.is_out_of_memory(error):
                    device.check_context(error)
                    raise BackendError(
                        f"the GPU failed with {type(error).__name__}: {error}"
                    ) from error
            # Only outside the handler has the traceback let go of the slice's arrays.
            self._halve(rows.stop - start)
        return codes

    def _first_length(self, is_resident: bool) -> int:
        longest = _longest_slice(self._program)
        if self._in_one_launch and is_resident:
            return longest  # It needs no more memory.
        return min(longest, slice_length(self._program, device.free_bytes(), self._in_one_launch))

    def _halve(self, length: int) -> None:
        device.cupy().get_default_memory_pool().free_all_blocks()
        if length <= 1:
            raise BackendError(_NO_ROOM)
        if self._program.graph.calls_python:
            raise BackendError(_NO_SECOND_TRY)
        self._length = length // 2

    def _solve_rows(
        self, operands: Sequence[Array], results: Sequence[Array], rows: slice
    ) -> Codes:
        cupy = device.cupy()
        # What is shared goes first, so that no slice takes its room.
        order = sorted(range(len(operands)), key=lambda i: len(operands[i]))
        sent = {i: self._on_device(i, operands[i], rows) for i in order}
        sliced = [sent[i] for i in range(len(operands))]
        on_host = isinstance(results[0], np.ndarray)
        targets = [cupy.empty(r.shape, r.dtype) for r in results] if on_host else results
        codes = self._solve_on_device(sliced, targets[:-1], targets[-1])
        if on_host:
            for result, target in zip(results, targets, strict=True):
                target.get(out=result)
        return Codes.ANY if codes is None else codes

    def _on_device(self, number: int, operand: Array, rows: slice) -> Array:
        if len(operand) > 1:
            return operand[rows] if on_device(operand) else _uploaded(operand[rows])
        # A shared operand is sent once, and stays the same object so that it is factorized once.
        if number not in self._lone or self._lone[number][0] is not operand:
            self._lone.pop(number, None)
            try:
                self._lone[number] = operand, device.cupy().asarray(operand)
            except MemoryError as error:
                # A shorter slice would not make it smaller.
                raise BackendError(_NO_ROOM) from error
        return self._lone[number][1]
