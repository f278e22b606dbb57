"""The QR of a design, and the projection of right sides on it. Q stays a set of reflectors."""

from __future__ import annotations

from dasklinalg._jit.tracing import span
from dasklinalg._lowering.lanes.algorithms.householder import Reflectors, triangularize
from dasklinalg._lowering.lanes.algorithms.norms import (
    largest_part,
    scale_for_squaring,
    squaring_exponent,
)
from dasklinalg._lowering.lanes.algorithms.products import clear_below_diagonal
from dasklinalg._lowering.lanes.algorithms.sums import sum_of_squares
from dasklinalg._lowering.lanes.numbers import exponent_of, normalizer, real, where
from dasklinalg._lowering.lanes.pack import Pack


def scaled_qr(pack: Pack) -> None:
    (a, largest), n = pack.read("a"), pack.sizes["n"]
    scale = scale_for_squaring(a, largest)
    q = triangularize(a, n)
    upper = clear_below_diagonal(a[:n].copy())
    # Near 1, the products of a substitution cannot overflow before its solution does.
    upper.scale(2.0 ** -squaring_exponent())
    vectors = q.form(a.new(*a.shape)) if pack.options["forms_q"] else a
    pack.write(vectors, q.tau, upper, -exponent_of(scale) + squaring_exponent(), fills=False)


def project(pack: Pack) -> None:
    # A lone right side without gaps is screened as it is loaded.
    is_lone = "gaps" not in pack.given and pack.problem.sizes["r"] == 1
    b, largest = pack.read("b") if is_lone else (pack.load("b"), real(0))
    if "gaps" in pack.given:
        gaps = pack.view("gaps")
        for i, j in b.indices():
            b[i, j] = where(gaps[i] == 0, b[i, j], 0)
    factors = pack.view("factors") if "factors" in pack.given else None
    exponent, residuals, residual_exponent = (b.new_real(b.columns) for _ in range(3))
    for j in span(b.columns):
        column, exponent[j] = b[:, j], 0
        largest = largest if is_lone else pack.screen(column)
        if factors is not None:
            scale = normalizer(largest)
            for i in span(column.size):
                column[i] = column[i] * scale * factors[i]
            largest, exponent[j] = largest_part(column), -exponent_of(scale)
        exponent[j] -= exponent_of(scale_for_squaring(column, largest))

    reached = left = b
    if pack.options["has_q"]:
        Reflectors(pack.view("vectors"), pack.view("tau")).apply_adjoint(b)
        reached, left = b[: pack.sizes["n"]], b[pack.sizes["n"] :]
    for j in span(b.columns):
        residuals[j], residual_exponent[j] = sum_of_squares(left[:, j]), exponent[j] * 2
        exponent[j] += squaring_exponent()
    reached.scale(2.0 ** -squaring_exponent())
    pack.write(reached, exponent, residuals, residual_exponent, fills=False)
