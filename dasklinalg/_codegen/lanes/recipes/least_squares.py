"""The QR of a design, and the projection of right sides on it. Q stays a set of reflectors."""

from __future__ import annotations

import math

from dasklinalg._codegen.lanes.algorithms.householder import Reflectors, triangularize
from dasklinalg._codegen.lanes.algorithms.norms import (
    largest_part,
    scale_for_squaring,
    squaring_exponent,
    sum_of_squares,
)
from dasklinalg._codegen.lanes.algorithms.products import clear_below_diagonal
from dasklinalg._codegen.lanes.numbers import (
    Mask,
    Number,
    Real,
    exponent_of,
    larger_magnitude,
    maximum,
    minimum,
    normalizer,
    real,
    where,
)
from dasklinalg._codegen.lanes.pack import Pack
from dasklinalg._codegen.llvm.builder import Cell, span


def scaled_qr(pack: Pack) -> None:
    (a, largest), n = pack.read("a"), pack.sizes["n"]
    scale = scale_for_squaring(a, largest)
    q = triangularize(a, n)
    upper = clear_below_diagonal(a[:n].copy())
    # Near 1, the products of a substitution cannot overflow before its solution does.
    upper.scale(2.0 ** -squaring_exponent())
    vectors = q.form(a.new(*a.shape)) if pack.options["forms_q"] else a
    pack.write(vectors, q.tau, upper, -exponent_of(scale) + squaring_exponent(), fills=False)


class _Range:
    """Of the entries of one right side."""

    def __init__(self, is_real: bool) -> None:
        self._is_real, self.largest = is_real, Cell(real(0))
        self._lowest, self._highest = Cell(real(math.inf)), Cell(real(-math.inf))

    def include(self, entry: Number, is_used: Mask | None = None) -> None:
        size = entry if is_used is None else where(is_used, entry, 0)
        self.largest.value = larger_magnitude(self.largest.value, size)
        if self._is_real:
            # No comparison with NaN holds, so it moves neither end.
            entry = entry if is_used is None else where(is_used, entry, math.nan)
            self._lowest.value = minimum(entry, self._lowest.value)
            self._highest.value = maximum(entry, self._highest.value)

    def offset_and_spread(self) -> tuple[Real, Real]:
        lowest, highest = self._lowest.value, self._highest.value
        offset = maximum(lowest, 0) + minimum(highest, 0)
        return where(lowest <= highest, offset, 0), highest - lowest


def project(pack: Pack) -> None:
    is_real = pack.problem.dtype.kind == "f"
    # A lone right side without gaps is measured as it is loaded.
    lone = _Range(is_real) if "gaps" not in pack.given and pack.problem.sizes["r"] == 1 else None
    b = pack.load("b", lone.include) if lone else pack.load("b")
    gaps, factors, centres = (
        pack.view(name) if name in pack.given else None for name in ("gaps", "factors", "centres")
    )
    exponent, residuals, residual_exponent, offsets, spreads = (
        b.new_real(b.columns) for _ in range(5)
    )
    for j in span(b.columns):
        column, extent = b[:, j], lone or _Range(is_real)
        for i in () if lone else span(column.size):
            extent.include(column[i], None if gaps is None else gaps[i] == 0)
        largest, (offsets[j], spreads[j]) = extent.largest.value, extent.offset_and_spread()
        scale = where(
            largest < math.inf,
            normalizer(largest, squaring_exponent() if factors is None else 0),
            math.nan,
        )
        exponent[j], residuals[j] = -exponent_of(scale), where(largest < math.inf, 0, math.nan)
        taken = None if centres is None else where(centres[j] == 0, 0, offsets[j])
        for i in span(column.size):
            entry = (column[i] if taken is None else column[i] - taken) * scale
            entry = entry if factors is None else entry * factors[i]
            column[i] = entry if gaps is None else where(gaps[i] == 0, entry, 0)
        if factors is not None:
            exponent[j] -= exponent_of(scale_for_squaring(column, largest_part(column)))

    reached = left = b
    if pack.options["has_q"]:
        Reflectors(pack.view("vectors"), pack.view("tau")).apply_adjoint(b)
        reached, left = b[: pack.sizes["n"]], b[pack.sizes["n"] :]
    for j in span(b.columns):
        residuals[j] += sum_of_squares(left[:, j])
        residual_exponent[j] = exponent[j] * 2
        exponent[j] += squaring_exponent()
    reached.scale(2.0 ** -squaring_exponent())
    pack.write(reached, exponent, residuals, residual_exponent, offsets, spreads, fills=False)
