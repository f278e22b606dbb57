"""The compiled loop that takes one LAPACK or BLAS routine through a batch, without the GIL."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from llvmlite import ir

from dasklinalg._jit import compiled
from dasklinalg._jit.tracing import POINTER, Integer, builder, span


def call_for_each(
    address: int, count: int, pointers: Sequence[int], strides: Sequence[int]
) -> None:
    """Call the C function at ``address`` with ``pointers[j] + i * strides[j]``, for i < count.

    Fortran takes every argument by address, so one loop serves all routines of the same arity.
    """
    _loop(len(pointers))(address, count, *pointers, *strides)


@functools.cache
def _loop(arity: int) -> Callable[..., int]:
    def body(arguments: Iterator[Integer]) -> int:
        signature = ir.FunctionType(ir.VoidType(), [POINTER] * arity)
        routine = builder().inttoptr(next(arguments).ir, signature.as_pointer())
        count = next(arguments)
        pointers = [next(arguments) for _ in range(arity)]
        strides = [next(arguments) for _ in range(arity)]
        for i in span(count):
            places = [first + stride * i for first, stride in zip(pointers, strides, strict=True)]
            builder().call(routine, [place.pointer() for place in places])
        return 0

    return compiled(f"lapack {arity}", (Path(__file__),), body)
