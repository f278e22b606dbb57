"""The compiled loop that takes one LAPACK or BLAS routine through a batch, without the GIL."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from llvmlite import ir

from dasklinalg._codegen.llvm import compiled
from dasklinalg._codegen.llvm.builder import POINTER, Integer, builder, span
from dasklinalg._codegen.llvm.pauses import pause_if_due, spend

_LEAST_WORK = 1000


def call_for_each(
    address: int, count: int, pointers: Sequence[int], strides: Sequence[int]
) -> None:
    """Call the C function at ``address`` with ``pointers[j] + i * strides[j]``, for i < count.

    Fortran takes every argument by address, so one loop serves all routines of the same arity.
    """
    # The slowest routines take some tens of instructions for each of n**3.
    work = _LEAST_WORK + int(max(strides) ** 1.5) // 8
    _loop(len(pointers))(address, count, work, *pointers, *strides)


@functools.cache
def _loop(arity: int) -> Callable[..., int]:
    def body(arguments: Iterator[Integer]) -> int:
        signature = ir.FunctionType(ir.VoidType(), [POINTER] * arity)
        routine = builder().inttoptr(next(arguments).ir, signature.as_pointer())
        count, work = next(arguments), next(arguments)
        pointers = [next(arguments) for _ in range(arity)]
        strides = [next(arguments) for _ in range(arity)]
        for i in span(count):
            pause_if_due()
            spend(work)
            places = [first + stride * i for first, stride in zip(pointers, strides, strict=True)]
            builder().call(routine, [place.pointer() for place in places])
        return 0

    return compiled(f"lapack {arity}", (Path(__file__),), body)
