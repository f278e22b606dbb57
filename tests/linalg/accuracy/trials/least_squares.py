"""Least squares (LAPACK's dqrt16, dqrt17 and dqrt14), with weights and missing rows."""

import numpy as np

import dasklinalg as dl
from tests.linalg.accuracy import matrices
from tests.linalg.accuracy.matrices import adjoint
from tests.linalg.accuracy.ratios import (
    Scaled,
    column_norms,
    double,
    everywhere,
    norm,
    times_power_of_two,
)
from tests.linalg.accuracy.trials.singular_values import judge_singular_values


def _some_rows(bench):
    """A fifth of the rows, but never the middle one, so that every matrix keeps some data."""
    rows = bench.rng.random((bench.count, bench.m)) < 0.2
    rows[:, bench.m // 2] = False
    return rows


def _put_nan_in_rows(bench, rows, operands):
    """Copies of the operands, with one NaN in one of them for each of the rows."""
    carriers = bench.rng.integers(len(operands), size=rows.shape)
    copies = [operand.copy() for operand in operands]
    for index, copy in enumerate(copies):
        table = copy.reshape(bench.count, bench.m, -1)
        matrix, row = np.nonzero(rows & (carriers == index))
        table[matrix, row, bench.rng.integers(table.shape[-1], size=len(row))] = np.nan
    return copies


def lstsq(bench, weighted=False, omit=False):
    a = bench.draw(matrices.LEAST_SQUARES)
    weights = np.ones((bench.count, bench.m), bench.real_dtype)
    if weighted:
        weights[:] = bench.rng.uniform(0.5, 2, weights.shape) * ~_some_rows(bench)
    missing = _some_rows(bench) & omit
    roots = np.sqrt(double(weights) * ~missing)[..., None]
    unweighted, scaled = Scaled(a), Scaled(double(a) * roots, bench.dtype)

    # The first right side is consistent, with a solution of minimum norm. Both have the root of
    # the scale of a, which keeps the solution and the squared residual in range.
    solution = adjoint(scaled.values) @ bench.gaussian(bench.m, 1)
    consistent = double(bench.widen(unweighted.values) @ solution)
    b = np.concatenate([consistent, bench.gaussian(bench.m, 1)], -1)
    b = unweighted.alike(b, power=-0.5).astype(bench.dtype)
    operands = _put_nan_in_rows(bench, missing, [a, b, weights] if weighted else [a, b])

    rcond = np.sqrt(bench.ulp) / 4
    x, residuals, rank, s, info = bench.run(
        dl.lstsq,
        *operands[:2],
        rcond,
        weights=operands[2] if weighted else None,
        nan_policy="omit" if omit else "propagate",
    )

    a, b = unweighted.values * roots, unweighted.alike(b, power=0.5) * roots
    x = unweighted.alike(x, power=-0.5)
    residuals = times_power_of_two(residuals, -unweighted.exponent[:, None])
    return {
        **judge_singular_values(bench, scaled, s),
        **_judge_solution(bench, a, b, x, residuals, rank, rcond, unweighted.tiny),
        "finite": everywhere(np.isfinite(x)),
        "info is 0": info == 0,
    }


def _judge_solution(bench, a, b, x, residuals, rank, rcond, tiny):
    u, s, _ = np.linalg.svd(a, full_matrices=False)
    s = s / (s[:, :1] + bench.source.tiny)
    kept = s > rcond
    # The ratios presume that what is cut off is noise, and that nothing lies near the cut-off.
    clear = ((s < 4 * bench.ulp) | (s > 2 * rcond)).all(-1)
    # LAPACK's matrices have a condition number of 2; errors grow in proportion beyond it.
    condition = np.maximum(0.5 / np.where(kept, s, 1).min(-1), 1)
    unit = max(bench.m, bench.n, 2) * bench.eps

    def ratio(error, *sizes):
        for size in sizes:
            error = error / (size + bench.source.tiny)
        return np.where(clear, error / unit, 0)

    r = bench.residual(b, a, x)
    # LAPACK stops iterating at up to 100 eps, so its own Vh is too rough a basis to measure with.
    row_space = adjoint(np.linalg.qr(adjoint(a) @ u).Q) * kept[..., None]
    outside = bench.residual(x, adjoint(row_space), row_space, x)
    squares = np.abs(residuals - (np.abs(r) ** 2).sum(-2)).max(-1)
    return {
        "consistent residual": ratio(column_norms(r)[..., 0], norm(a), column_norms(x)[..., 0]),
        "orthogonal residual": ratio(norm(adjoint(r) @ a), norm(a), norm(b), condition),
        "minimum norm": ratio(norm(outside), norm(x), condition),
        "sum of squares": ratio(squares, (np.abs(b) ** 2).sum(-2).max(-1) + tiny, condition),
        "rank": ~clear | (rank == kept.sum(-1)),
    }
