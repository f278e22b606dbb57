"""One number per matrix: determinant, rank, norm and condition number."""

from __future__ import annotations

import math
from typing import Any

from dasklinalg._backends.jit.tracing import Cell, span
from dasklinalg._backends.simd.algorithms.norms import fold, largest_part, scale_for_squaring
from dasklinalg._backends.simd.algorithms.sums import sum_of_squares, total
from dasklinalg._backends.simd.arrays import Array
from dasklinalg._backends.simd.lanes import (
    Mask,
    Number,
    Real,
    elementwise,
    exponent_of,
    is_nan,
    lanes,
    ldexp,
    maximum,
    minimum,
    power_of_two,
    real,
    sqrt,
    where,
)
from dasklinalg._backends.simd.pack import Pack
from dasklinalg._backends.simd.programs.elimination import factor_lu, invert
from dasklinalg._backends.simd.programs.orthogonal import (
    decompose,
    read_and_decompose,
    read_tolerance,
)


def _determinant(pack: Pack) -> tuple[Number, Real]:
    """As mantissa and exponent, so that the running product neither overflows nor underflows."""
    # Within this range, a multiplier that underflows is too small to matter to any pivot.
    smallest = math.sqrt(lanes().safe_minimum)
    has_tiny_entry = Cell(Mask.none())

    def watch(scalar: Real) -> None:
        has_tiny_entry.value |= (abs(scalar) < smallest) & (scalar != 0)

    a, swaps = factor_lu(pack, watch, smallest=smallest)
    # A pivot may also have underflowed all the way to zero.
    pack.leave_to_lapack(has_tiny_entry.value & (pack.code > 0))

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
    pack.write(sign, elementwise("log", magnitude) + exponent * math.log(2))


def matrix_rank(pack: Pack) -> None:
    svd = read_and_decompose(pack, vectors=False)
    absolute = read_tolerance(pack, "tol") * svd.scale
    relative = read_tolerance(pack, "rtol") * svd.values[0]
    cutoff = maximum(relative, absolute)
    pack.write(total(svd.values, lambda value: where(value > cutoff, 1, 0)))


def _norm(pack: Pack, a: Array, order: Any) -> Real:
    """``a`` is lost."""
    if order == "fro":
        scale = scale_for_squaring(a, largest_part(a))
        return sqrt(sum_of_squares(a)) / scale
    if order in ("nuc", 2, -2):
        svd = decompose(pack, a, largest_part(a), vectors=False)
        s = svd.values
        return (total(s) if order == "nuc" else s[0 if order == 2 else s.size - 1]) / svd.scale
    lines = a.T if abs(order) == 1 else a
    sums = (total(lines[i], abs) for i in span(lines.rows))
    return fold(maximum, real(0), sums) if order > 0 else fold(minimum, real(math.inf), sums)


def matrix_norm(pack: Pack) -> None:
    a, _ = pack.read("a")
    pack.write(_norm(pack, a, pack.options["ord"]))


def cond(pack: Pack) -> None:
    order = pack.options["p"]
    if order in (2, -2):
        s = read_and_decompose(pack, vectors=False).values
        ratio = s[0] / s[s.size - 1] if order == 2 else s[s.size - 1] / s[0]
        pack.write(where(is_nan(ratio), math.inf, ratio))
        return
    norm = _norm(pack, pack.load("a"), order)
    inverse = invert(pack)
    is_singular = pack.code > 0
    pack.leave_to_lapack(~(largest_part(inverse) < 1 / lanes().safe_minimum) & ~is_singular)
    pack.write(where(is_singular, math.inf, norm * _norm(pack, inverse, order)))
