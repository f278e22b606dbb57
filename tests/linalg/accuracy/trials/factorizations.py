"""LU, Cholesky and QR (LAPACK's dget01, dpot01 and dqrt01), and determinants."""

import numpy as np

import dasklinalg as dl
from tests.linalg.accuracy import matrices
from tests.linalg.accuracy.matrices import adjoint
from tests.linalg.accuracy.ratios import Scaled, diagonal, everywhere, first_place, largest, norm
from tests.linalg.accuracy.running import run


def _row_order(piv, m):
    """The rows of ``a`` in the order that the successive swaps leave them in."""
    order = np.broadcast_to(np.arange(m), (*piv.shape[:-1], m)).copy()
    for step in range(piv.shape[-1]):
        partner = piv[..., step, None]
        displaced = order[..., step, None].copy()
        order[..., step, None] = np.take_along_axis(order, partner, -1)
        np.put_along_axis(order, partner, displaced, -1)
    return order


def _take_rows(a, order):
    return np.take_along_axis(a, order[..., None], -2)


def _judge_lu(bench, a, permuted_lower, upper):
    scaled = Scaled(a)
    error = bench.residual(scaled.values, permuted_lower, scaled.alike(upper))
    return {
        "reconstruction": norm(error) / scaled.norm / (bench.n * bench.eps),
        "U is triangular": everywhere(np.tril(upper, -1) == 0),
        # Complex pivots are chosen by |re| + |im|, which allows multipliers up to sqrt(2).
        "multipliers are bounded": largest(permuted_lower)
        <= (np.sqrt(2) if bench.dtype.kind == "c" else 1) + 8 * bench.ulp,
    }


def _judge_zero_pivot(bench, a, upper, info):
    return {
        "info is the first zero pivot": info == first_place(diagonal(upper) == 0),
        "a zero column is reported": bench.reports_zero_column(a, info),
    }


def lu_factor(bench, pivot=True):
    a = bench.draw(matrices.GENERAL if pivot else matrices.DOMINANT)
    packed, piv, info = bench.run(dl.lu_factor, a, pivot=pivot)
    lower = np.tril(packed[..., : bench.k], -1) + np.eye(bench.m, bench.k)
    upper = np.triu(packed[..., : bench.k, :])
    steps = np.arange(bench.k)
    permuted_lower = _take_rows(lower, np.argsort(_row_order(piv, bench.m)))
    return {
        **_judge_lu(bench, a, permuted_lower, upper),
        **_judge_zero_pivot(bench, a, upper, info),
        "swaps go downwards": (piv >= steps if pivot else piv == steps).all(-1),
    }


def _judge_unpacked(bench, a, *factors):
    *left, upper = factors
    if len(left) == 1:
        return _judge_lu(bench, a, *left, upper)
    p, lower = left
    if p.dtype.kind == "i":
        p = np.eye(bench.m)[p]
    return {
        **_judge_lu(bench, a, p @ lower, upper),
        "P is a permutation": everywhere((p * p == p) & (p @ p.mT == np.eye(bench.m))),
        "L is unit triangular": everywhere(np.triu(lower) == np.eye(bench.m, bench.k)),
    }


def lu(bench, **options):
    a = bench.draw(matrices.GENERAL)
    *factors, info = bench.run(dl.lu, a, **options)
    return _judge_unpacked(bench, a, *factors) | _judge_zero_pivot(bench, a, factors[-1], info)


def lu_unpack(bench):
    a = bench.draw(matrices.GENERAL)
    packed, piv, _ = run(dl.lu_factor, a, backend="lapack")
    *factors, info = bench.run(dl.lu_unpack, packed, piv)
    return _judge_unpacked(bench, a, *factors) | {"info is 0": info == 0}


def cholesky(bench, upper=False, function=dl.cholesky):
    a = bench.draw(matrices.DEFINITE_OR_NOT)
    factor, info = bench.run(function, bench.only_triangle(a, lower=not upper), upper=upper)
    scaled = Scaled(a)
    lower = scaled.alike(adjoint(factor) if upper else factor, power=0.5)
    error = norm(bench.residual(scaled.values, lower, adjoint(lower)))
    failed = info != 0
    roots = diagonal(factor)
    return {
        "reconstruction": np.where(failed, 0, error / scaled.norm / (bench.n * bench.eps)),
        "info is the failing minor": info == first_place(diagonal(a).real <= 0),
        "a failure is NaN": ~failed | everywhere(np.isnan(factor)),
        "the other triangle is zero": failed | everywhere(np.triu(lower, 1) == 0),
        "the diagonal is positive": failed | ((roots.real > 0) & (roots.imag == 0)).all(-1),
    }


def cho_factor(bench):
    return cholesky(bench, True, lambda a, upper, **policy: dl.cho_factor(a, **policy))


def qr(bench, mode="reduced", pivoting=False):
    a = bench.draw(matrices.GENERAL)
    *rest, info = bench.run(dl.qr, a, mode=mode, pivoting=pivoting)
    order = rest.pop() if pivoting else None
    scaled = Scaled(a)
    a, r = scaled.values, scaled.alike(rest.pop())
    unit = bench.m * bench.eps
    verdicts = {"R is triangular": everywhere(np.tril(r, -1) == 0), "info is 0": info == 0}
    if pivoting:
        # LAPACK updates the lengths that it chooses by, which leaves them half their digits.
        pivots = abs(r.diagonal(0, -2, -1))
        rises = pivots[..., 1:] - pivots[..., :-1] * (1 + 4 * np.sqrt(bench.ulp))
        verdicts["descent"] = rises.max(-1, initial=0) / scaled.norm / unit
        verdicts["P is a permutation"] = (np.sort(order) == np.arange(bench.n)).all(-1)
        r = np.take_along_axis(r, np.argsort(order)[..., None, :], -1)
    if mode == "r":
        error = norm(bench.residual(adjoint(bench.widen(a)) @ a, adjoint(r), r))
        return verdicts | {"Gram matrix": error / (norm(a.mT) + scaled.tiny) / scaled.norm / unit}
    (q,) = rest
    return verdicts | {
        "reconstruction": norm(bench.residual(a, q, r)) / scaled.norm / unit,
        "projection": norm(bench.residual(r, adjoint(q), a)) / scaled.norm / unit,
        "orthogonality": 2 * bench.orthogonality(q),
    }


class _Determinant:
    """The reference. LAPACK has no ratio here; a backward error moves it by n * condition."""

    def __init__(self, bench):
        self.bench, self.a = bench, bench.draw(matrices.GENERAL)
        self.scaled = Scaled(self.a)
        self.sign, log = np.linalg.slogdet(self.scaled.values)
        self.log = log + bench.n * self.scaled.exponent * np.log(2)
        self.unit = (bench.n * self.scaled.condition + np.abs(self.log)) * bench.eps
        self.meaningful = self.unit < 0.01

    def judge(self, sign, log, info, where):
        error = np.maximum(np.abs(sign - self.sign), np.abs(log - self.log))
        return {
            "value": np.where(where, error / self.unit, 0),
            "a zero column is reported": self.bench.reports_zero_column(self.a, info),
            "only singular matrices have info": (info == 0)
            | self.bench.nearly_singular(self.scaled),
        }


def slogdet(bench):
    exact = _Determinant(bench)
    sign, log, info = bench.run(dl.slogdet, exact.a)
    return exact.judge(sign, log, info, exact.meaningful) | {
        "modulus of the sign": np.abs(np.abs(sign) - (info == 0)) / (bench.n * bench.eps),
        "the log is finite unless a pivot is zero": np.where(
            info == 0, np.isfinite(log), log == -np.inf
        ),
    }


def det(bench):
    exact = _Determinant(bench)
    value, info = bench.run(dl.det, exact.a)
    size = np.abs(bench.widen(value))
    above = exact.log - np.log(bench.source.huge)
    below = np.log(bench.source.tiny) - exact.log
    in_range = exact.meaningful & (above < -1) & (below < -1)
    return exact.judge(value / size, np.log(size), info, in_range) | {
        "overflow is infinite": ~(exact.meaningful & (above > 1)) | np.isinf(value),
        "underflow is tiny": ~(exact.meaningful & (below > 1)) | (size < bench.source.tiny),
        "a zero pivot gives 0": (info == 0) | (value == 0),
        "no NaN": ~np.isnan(value),
    }
