"""Square systems and inverses (LAPACK's dget02, dget04 and dget03), powers and products."""

import numpy as np

import dasklinalg as dl
from tests.linalg.accuracy import matrices
from tests.linalg.accuracy.matrices import adjoint
from tests.linalg.accuracy.ratios import Scaled, column_norms, double, everywhere, largest, norm
from tests.linalg.accuracy.running import run


def _right_sides(bench):
    """LAPACK's counts of 1, 2 and 15, spread over the sizes."""
    return (2, 1, 15)[bench.n % 3]


def _excuse_singular(bench, scaled, result, info, may_fail=False):
    """Where a failure or an overflow is right, and the verdicts on that."""
    # The limit for small matrices, as a ratio of singular values. LAPACK's worst type has 10 ulp.
    is_ill = scaled.singular_values[:, -1] < 7 * bench.ulp * scaled.spectral_norm
    is_singular = bench.nearly_singular(scaled) | ((is_ill | may_fail) & (info > 0))
    excused = is_singular & ~everywhere(np.isfinite(result))
    return excused, {
        "only singular matrices have info": (info == 0) | (excused & (info > 0)),
        "a failure is NaN": (info == 0) | everywhere(np.isnan(result)),
    }


def judge_solver(bench, a, function, operand, trans=0, may_fail=False, **options):
    """Run ``function(operand, b)``, which should solve with ``a`` or its transpose."""
    a = (a, a.mT, adjoint(a))[trans]
    if trans:
        options["trans"] = trans
    exact = bench.gaussian(bench.n, _right_sides(bench))
    b = (bench.widen(a) @ exact).astype(bench.dtype)
    x, info = bench.run(function, operand, b, **options)
    scaled = Scaled(a)
    excused, verdicts = _excuse_singular(bench, scaled, x, info, may_fail)

    # Where b is subnormal, its rounding errors are relative to tiny, whatever the size of x.
    size, floor = norm(scaled.values)[:, None], bench.n * scaled.tiny[:, None]
    residual = column_norms(bench.residual(scaled.alike(b), scaled.values, x))
    backward = residual / (scaled.norm[:, None] * column_norms(double(x)) + floor)
    forward = np.abs(double(x) - exact).max(-2) / (np.abs(exact).max(-2) + floor / size)
    return verdicts | {
        "residual": np.where(excused, 0, backward.max(-1) / bench.eps),
        "forward error": np.where(
            excused | bench.nearly_singular(scaled),
            0,
            forward.max(-1) / scaled.condition / bench.eps,
        ),
    }


def solve(bench):
    a = bench.draw(matrices.GENERAL)
    return judge_solver(bench, a, dl.solve, a)


def lu_solve(bench, trans=0):
    a = bench.draw(matrices.GENERAL)
    factors = run(dl.lu_factor, a, backend="lapack")[:2]
    return judge_solver(bench, a, dl.lu_solve, factors, trans)


def cho_solve(bench, lower=True):
    a = bench.draw(matrices.DEFINITE)
    factor, _ = run(dl.cholesky, a, upper=not lower, backend="lapack")
    return judge_solver(bench, a, dl.cho_solve, (bench.only_triangle(factor, lower=lower), lower))


def solve_triangular(bench, trans=0, lower=False, unit_diagonal=False):
    a = bench.draw(matrices.UNIT_TRIANGULAR if unit_diagonal else matrices.UPPER_TRIANGULAR)
    # QR leaves a real diagonal, on which a missing conjugate would not show.
    a = a * np.sign(bench.gaussian(bench.n, 1))
    a = a.mT if lower else a
    given = bench.only_triangle(a, lower=lower)
    if unit_diagonal:
        a = np.where(np.eye(bench.n, dtype=bool), 1, a)
    return judge_solver(
        bench, a, dl.solve_triangular, given, trans, lower=lower, unit_diagonal=unit_diagonal
    )


def inv(bench):
    # The inverse of a subnormal matrix overflows.
    a = bench.draw(matrices.GENERAL.without("subnormal"))
    inverse, info = bench.run(dl.inv, a)
    scaled = Scaled(a)
    excused, verdicts = _excuse_singular(bench, scaled, inverse, info)
    inverse = scaled.alike(inverse, power=-1)
    error = norm(bench.residual(np.eye(bench.n), inverse, scaled.values))
    ratio = error / norm(inverse) / scaled.norm / (bench.n * bench.eps)
    return verdicts | {
        "residual": np.where(excused, 0, ratio),
        "a zero column is reported": bench.reports_zero_column(a, info),
    }


def matrix_power(bench, exponent=5):
    a = bench.draw(matrices.MODERATE)
    power, info = bench.run(dl.matrix_power, a, exponent)
    s = np.linalg.svdvals(double(a))
    if exponent >= 0:
        base, growth, judged = double(a), s[:, 0] ** exponent, True
    else:
        base, growth = np.linalg.pinv(double(a)), s[:, -1] ** exponent * s[:, 0] / s[:, -1]
        judged = s[:, -1] > np.sqrt(bench.ulp) * s[:, 0]
    error = largest(bench.residual(power, np.eye(bench.n), *[base] * abs(exponent)))
    unit = max(abs(exponent), 1) * bench.n * bench.eps
    return {
        "value": np.where(judged, error / (growth + bench.source.tiny) / unit, 0),
        "only singular matrices have info": (info == 0) | np.logical_not(judged),
    }


def matmul(bench):
    a, b = bench.draw(matrices.GENERAL), bench.gaussian(bench.n, _right_sides(bench))
    product, info = bench.run(dl.matmul, a, b)
    scaled = Scaled(a)
    error = np.abs(bench.residual(scaled.alike(product), scaled.values, b))
    bound = np.abs(scaled.values) @ np.abs(b) + scaled.tiny[:, None, None]
    return {"entries": largest(error / bound) / (bench.n * bench.eps), "info is 0": info == 0}
