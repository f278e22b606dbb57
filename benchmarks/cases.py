"""One record for each function that is timed: its operands, our call and the check."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

import dasklinalg as dl
from benchmarks import checks, matrices
from benchmarks.matrices import Array, Shape, gaussian

Operands = tuple[Array, ...]
Maker = Callable[[Shape, str], Operands]


@dataclass(frozen=True)
class Case:
    name: str
    operands: Maker
    #: Takes the peers' operands, then the outputs.
    sides: Callable[..., checks.Sides]
    rectangular: bool = False
    #: The shapes of its row in the table, if not the square sizes that were asked for.
    only_shape: tuple[int, int] | None = None
    largest: int | None = None
    #: Our call, if it takes more than the operands in order.
    call: Callable[..., Any] | None = None
    for_peers: Callable[..., Operands] = lambda *operands: operands

    def __call__(self, *operands: Any, **keywords: Any) -> tuple[Any, ...]:
        result = (self.call or getattr(dl, self.name))(*operands, **keywords)
        return tuple(result) if isinstance(result, tuple) else (result,)

    def shapes(self, sizes: list[int]) -> list[tuple[int, int]]:
        if self.only_shape:
            return [self.only_shape]
        return [(n, n) for n in sizes if n <= (self.largest or n)]


def _alone(make: Callable[[Shape, str], Array]) -> Maker:
    return lambda shape, dtype: (make(shape, dtype),)


def _with_one_right_side(make: Callable[[Shape, str], Array]) -> Maker:
    return lambda shape, dtype: (make(shape, dtype), gaussian((*shape[:2], 1), dtype, seed=1))


def _two_factors(shape: Shape, dtype: str) -> Operands:
    return gaussian(shape, dtype), gaussian(shape, dtype, seed=1)


def _shared_design_and_series_with_gaps(shape: Shape, dtype: str) -> Operands:
    series = gaussian((*shape[:2], 1), dtype, seed=1)
    return gaussian((1, *shape[1:]), dtype)[0], matrices.with_gaps(series, 0.2, series.shape)


def _zero_missing_rows(design: Array, series: Array) -> Operands:
    present = ~np.isnan(series)
    return design * present, np.where(present, series, 0)


_GAUSSIAN = _alone(gaussian)
_TRIANGULAR_SYSTEM = _with_one_right_side(matrices.lower_triangular)

CASES = {
    case.name: case
    for case in (
        Case("cholesky", _alone(matrices.positive_definite), checks.cholesky),
        Case("lu_factor", _GAUSSIAN, checks.lu_factor, rectangular=True),
        Case("det", _alone(matrices.shuffled), checks.det),
        Case("solve", _with_one_right_side(matrices.shuffled), checks.solve),
        Case("inv", _alone(matrices.shuffled), checks.inv),
        Case("qr", _GAUSSIAN, checks.qr, rectangular=True),
        Case(
            "svd",
            _GAUSSIAN,
            checks.svd,
            rectangular=True,
            call=lambda a, **keywords: dl.svd(a, full_matrices=False, **keywords),
        ),
        Case("svdvals", _GAUSSIAN, checks.svdvals, rectangular=True),
        Case("matrix_rank", _GAUSSIAN, checks.matrix_rank, rectangular=True),
        Case("eigh", _alone(matrices.hermitian), checks.eig),
        Case("pinv", _GAUSSIAN, checks.pinv, rectangular=True),
        Case(
            "cho_solve",
            _TRIANGULAR_SYSTEM,
            checks.cho_solve,
            call=lambda c, b, **keywords: dl.cho_solve((c, True), b, **keywords),
        ),
        Case(
            "solve_triangular",
            _TRIANGULAR_SYSTEM,
            checks.solve,
            call=lambda a, b, **keywords: dl.solve_triangular(a, b, lower=True, **keywords),
        ),
        Case("eig", _GAUSSIAN, checks.eig),
        Case("eigvals", _GAUSSIAN, checks.eigvals, largest=128),
        Case("expm", _GAUSSIAN, checks.expm, largest=128),
        Case("sqrtmh", _alone(matrices.positive_definite), checks.sqrtmh, largest=128),
        Case("logmh", _alone(matrices.positive_definite), checks.logmh, largest=128),
        Case("polar", _GAUSSIAN, checks.polar, largest=128),
        Case("matmul", _two_factors, checks.matmul, largest=128),
        Case(
            "lstsq",
            _shared_design_and_series_with_gaps,
            checks.lstsq,
            rectangular=True,
            only_shape=(54, 4),
            call=lambda a, b, **keywords: dl.lstsq(a, b, nan_policy="omit", **keywords),
            for_peers=_zero_missing_rows,
        ),
    )
}
