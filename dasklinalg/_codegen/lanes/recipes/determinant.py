"""Determinants, from the pivots of LU."""

from __future__ import annotations

import math

from dasklinalg._codegen.lanes.functions.real import log
from dasklinalg._codegen.lanes.numbers import (
    Mask,
    Number,
    Real,
    exponent_of,
    lanes,
    ldexp,
    power_of_two,
    real,
    where,
)
from dasklinalg._codegen.lanes.pack import Pack
from dasklinalg._codegen.lanes.recipes.elimination import factor_lu
from dasklinalg._codegen.llvm.builder import Cell, span


def _determinant(pack: Pack) -> tuple[Number, Real]:
    """As mantissa and exponent, so that the running product neither overflows nor underflows."""
    # Within this range, a multiplier that underflows is too small to matter to any pivot.
    smallest = math.sqrt(lanes().safe_minimum)
    has_tiny_entry = Cell(Mask.none())

    def watch(scalar: Real) -> None:
        has_tiny_entry.value |= (abs(scalar) < smallest) & (scalar != 0)

    a, swaps = factor_lu(pack, watch, smallest=smallest)
    # A pivot may also have underflowed all the way to zero.
    pack.fall_back(has_tiny_entry.value & (pack.code > 0))

    mantissa, exponent = Cell(a.number(1)), Cell(real(0))
    for k in span(a.rows):
        product = mantissa.value * where(swaps[k] == k, a[k, k], -a[k, k])
        excess = exponent_of(product.abs1())
        mantissa.value = product * power_of_two(-excess)
        exponent.value += excess
    return where(pack.code > 0, 0, mantissa.value), exponent.value


def det(pack: Pack) -> None:
    pack.write(ldexp(*_determinant(pack)))


def slogdet(pack: Pack) -> None:
    mantissa, exponent = _determinant(pack)
    magnitude = abs(mantissa)
    sign = where(magnitude > 0, mantissa / magnitude, 0)
    pack.write(sign, log(magnitude) + exponent * math.log(2))
