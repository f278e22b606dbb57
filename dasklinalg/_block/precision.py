"""Redoing in double precision the matrices that single precision cannot serve."""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from dasklinalg._backends import Array, Backend, Solver
from dasklinalg._backends.redo import Converter, Redo
from dasklinalg._errors import NEEDS_DOUBLE
from dasklinalg._operations import Field
from dasklinalg._problem import Problem

_SMALLEST, _LARGEST = float(np.finfo(np.float32).tiny), float(np.finfo(np.float32).max)


def fed_dtype(problem: Problem, field: Field, given: np.dtype[Any]) -> np.dtype[Any]:
    """The dtype in which `solver` takes an operand. Weights may have more range than the data."""
    is_wide = field.name == "weights" and given.char == "d"
    return np.dtype(np.float64) if is_wide else problem.dtype_of(field)


@contextlib.contextmanager
def solver(backend: Backend, problem: Problem, count: int) -> Iterator[Solver]:
    """The back end's solver, with a second one for what it leaves to double precision."""
    with contextlib.ExitStack() as stack:
        first = stack.enter_context(backend.solver(problem, count))
        if not (problem.is_single and problem.operation.options_in_double):
            yield first
            return
        narrowed = Converter(problem)

        @functools.cache
        def redo() -> Redo:
            wide = _in_double(problem)
            return Redo(wide, stack.enter_context(backend.solver(wide, count)))

        def solve(operands: Mapping[str, Array], outputs: Sequence[Array], info: Array) -> None:
            first(narrowed(operands), outputs, info)
            chosen = (info == NEEDS_DOUBLE) | _has_extreme_weight(operands.get("weights"))
            if chosen.any():
                redo()(chosen, operands, outputs, info)

        yield solve


def _in_double(problem: Problem) -> Problem:
    assert problem.operation.options_in_double
    options = problem.operation.options_in_double(problem.options)
    return replace(problem, dtype=np.promote_types(problem.dtype, np.float64), options=options)


def _has_extreme_weight(weights: Array | None) -> Array | bool:
    if weights is None or weights.dtype != np.float64 or not weights.size:
        return False
    if weights.min() >= _SMALLEST and weights.max() <= _LARGEST:
        return False
    sizes = abs(weights)
    return ((sizes > _LARGEST) | (sizes < _SMALLEST) & (sizes > 0)).any(axis=1)
