"""The LU factorization, packed and unpacked, and the determinants from its pivots."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from dasklinalg._codegen.arrays.arithmetic import (
    diagonal,
    divide,
    first_place,
    identity_like,
    larger_part,
    magnitude,
)
from dasklinalg._codegen.arrays.scaling import (
    Balance,
    Shift,
    balance,
    frexp_exponent,
    ordinary_exponent,
    scale_down,
    scale_up,
)
from dasklinalg._codegen.arrays.slab import Screened, Slab
from dasklinalg._codegen.doubts import joins_pivots, small_pivot
from dasklinalg._common.devices import Array

#: The product of this many mantissas stays normal even in single precision.
_MANTISSAS_PER_PRODUCT = 64


class Factors(NamedTuple):
    """The LU factors of a matrix after its rows and columns were shifted."""

    lu: Array
    swaps: Array
    balance: Balance


def report_zero_pivot(slab: Slab, pivots: Array) -> None:
    zero = pivots == 0
    if zero.any():
        slab.report(first_place(zero))


def _are_in_doubt(slab: Slab, largest: Array, pivots: Array) -> Array:
    sizes = larger_part(pivots)
    if joins_pivots(slab.problem) and sizes.shape[1] > 1:
        next_least = slab.xp.sort(sizes, axis=1)[:, 1]
        sizes = sizes * slab.xp.where(next_least < largest, next_least / largest, 1)[:, None]
    ratio = small_pivot(slab.problem) * pivots.shape[1]
    return (sizes < (largest * ratio)[:, None]).any(axis=1)


def _are_ordinary(slab: Slab, largest: Array, pivots: Array) -> bool:
    """One test in place of those for range, doubts and zeros, each of which makes a GPU wait."""
    sizes, limit = larger_part(pivots), 2.0 ** ordinary_exponent(pivots)
    is_clear = (largest < limit) & (largest > 1 / limit) & ~_are_in_doubt(slab, largest, pivots)
    return bool(((sizes > 1 / limit) & (sizes < limit) & is_clear[:, None]).all())


def factorize(slab: Slab, a: Screened, *, pivot: bool = True, is_result: bool = False) -> Factors:
    """Factorize as is, which the pivots nearly always justify, and else again after balancing."""
    lu, swaps = slab.library.lu(a.values, pivot, is_result)
    pivots = diagonal(lu)
    if _are_ordinary(slab, a.largest, pivots):
        return Factors(lu, swaps, Balance())
    shifts = balance(a.values, a.largest, pivots, rows=not is_result)
    if shifts.chosen is not None:
        a = slab.measure(scale_down(a.values, shifts.rows, shifts.columns))
        lu, swaps = slab.library.lu(a.values, pivot, is_result)
        pivots = diagonal(lu)
    if slab.problem.is_first_pass:
        slab.doubt(_are_in_doubt(slab, a.largest, pivots))
    report_zero_pivot(slab, pivots)
    return Factors(lu, swaps, shifts)


def upper_shift(slab: Slab, lu: Array, columns: Shift) -> Shift:
    """A shift of the columns of U, for the packed factors."""
    if columns is None:
        return None
    return columns * (slab.xp.arange(lu.shape[1])[:, None] <= slab.xp.arange(lu.shape[2]))


def _packed_factors(slab: Slab, pivot: bool) -> tuple[Array, Array]:
    lu, swaps, shifts = factorize(slab, slab.read("a"), pivot=pivot, is_result=True)
    return scale_up(lu, upper_shift(slab, lu, shifts.columns)), swaps


def _unpack(slab: Slab, lu: Array, swaps: Array) -> None:
    xp, (_, m, n) = slab.xp, lu.shape
    k = min(m, n)
    lower = slab.triangle(lu[:, :, :k], lower=True, diagonal="none")
    lower += identity_like(lower)
    upper = slab.triangle(lu[:, :k], lower=False)
    # Row i of L belongs to row order[i] of the matrix, and P is the inverse of that.
    indices = slab.library.permutation(swaps, m).argsort(axis=1)
    if slab.options["permute_l"]:
        slab.store(lower[xp.arange(len(lower))[:, None], indices], upper)
    elif slab.options["p_indices"]:
        slab.store(indices, lower, upper)
    else:
        slab.store(indices[:, :, None] == xp.arange(m), lower, upper)


def lu_factor(slab: Slab) -> None:
    slab.store(*_packed_factors(slab, slab.options["pivot"]))


def lu(slab: Slab) -> None:
    _unpack(slab, *_packed_factors(slab, pivot=True))


def lu_unpack(slab: Slab) -> None:
    _unpack(slab, slab.read("lu").values, slab.operands["piv"])


def _mantissa_and_exponent(slab: Slab) -> tuple[Array, Array]:
    """Of the determinant. They are kept apart so that nothing overflows."""
    xp = slab.xp
    lu, swaps, shifts = factorize(slab, slab.read("a"))
    pivots = diagonal(lu)
    exponents = frexp_exponent(pivots)
    mantissas = scale_down(pivots, exponents)
    exponent = exponents.sum(axis=1)
    for shift in (shifts.rows, shifts.columns):
        if shift is not None:
            exponent += shift.sum(axis=(1, 2))
    odd = (swaps != xp.arange(swaps.shape[1])).sum(axis=1) % 2
    mantissa = (1 - 2 * odd).astype(lu.dtype)
    for start in range(0, swaps.shape[1], _MANTISSAS_PER_PRODUCT):
        group = mantissas[:, start : start + _MANTISSAS_PER_PRODUCT]
        product = xp.concatenate([mantissa[:, None], group], axis=1).prod(axis=1)
        carry = frexp_exponent(product)
        mantissa = scale_down(product, carry)
        exponent += carry
    # Adding zero clears the sign of a singular matrix's determinant.
    return mantissa + 0, exponent


def det(slab: Slab) -> None:
    slab.store(scale_up(*_mantissa_and_exponent(slab)))


def slogdet(slab: Slab) -> None:
    mantissa, exponent = _mantissa_and_exponent(slab)
    size = magnitude(mantissa)
    # With the mantissa doubled, a determinant of 1 has a logarithm of exactly 0.
    logarithm = slab.xp.log(2 * size.astype(np.float64)) + (exponent - 1) * math.log(2)
    slab.store(slab.xp.where(size > 0, divide(mantissa, size), 0), logarithm)
