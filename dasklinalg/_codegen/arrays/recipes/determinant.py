"""Determinants from the LU pivots, with the exponent kept apart so that nothing overflows."""

from __future__ import annotations

import math

import numpy as np

from dasklinalg._codegen.arrays.arithmetic import diagonal, divide_where, magnitude
from dasklinalg._codegen.arrays.recipes.lu import factorize
from dasklinalg._codegen.arrays.scaling import frexp_exponent, scale_down, scale_up
from dasklinalg._codegen.arrays.slab import Slab
from dasklinalg._common.devices import Array

#: The product of this many mantissas stays normal even in single precision.
_MANTISSAS_PER_PRODUCT = 64


def _mantissa_and_exponent(slab: Slab) -> tuple[Array, Array]:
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
    slab.store(divide_where(size > 0, mantissa, size), logarithm)
