"""The SVD (LAPACK's dbdt01 and dort01), its gradient, and the numbers that follow from it."""

import numpy as np

import dasklinalg as dl
from tests.linalg.accuracy import matrices
from tests.linalg.accuracy.matrices import adjoint
from tests.linalg.accuracy.ratios import Scaled, diagonal, double, everywhere, largest, norm
from tests.linalg.accuracy.running import run


def judge_singular_values(bench, scaled, s):
    error = np.abs(scaled.alike(s, core=1) - scaled.singular_values).max(-1)
    return {
        "singular values": error / scaled.spectral_norm / (bench.k * bench.ulp),
        "values descend": (s[..., :-1] >= s[..., 1:]).all(-1),
        "no value is negative": (s >= 0).all(-1),
    }


def svd(bench, full_matrices=False, hermitian=False):
    a, given = bench.draw_any(hermitian)
    u, s, vh, info = bench.run(dl.svd, given, full_matrices=full_matrices, hermitian=hermitian)
    scaled, k = Scaled(a), bench.k
    us = bench.widen(u[..., :k]) * scaled.alike(s, core=1)[..., None, :]
    error = norm(bench.residual(scaled.values, us, vh[..., :k, :]))
    return {
        "reconstruction": error / scaled.norm / (bench.n * bench.ulp),
        "orthogonality of U": bench.orthogonality(u),
        "orthogonality of V": bench.orthogonality(adjoint(vh)),
        **judge_singular_values(bench, scaled, s),
        "U is canonical": bench.is_canonical(u),
        "extra rows of Vh are canonical": bench.is_canonical(vh[..., k:, :].mT),
        "info is 0": info == 0,
    }


def svdvals(bench, hermitian=False):
    a, given = bench.draw_any(hermitian)
    if hermitian:
        s, info = bench.run(dl.svd, given, compute_uv=False, hermitian=True)
    else:
        s, info = bench.run(dl.svdvals, given)
    return judge_singular_values(bench, Scaled(a), s) | {"info is 0": info == 0}


def svd_vjp(bench, full_matrices=False):
    """The loss Re<g, U S Vh> has the gradient g, by way of all three cotangents."""
    a, g = bench.draw(matrices.SEPARATED), bench.gaussian(bench.m, bench.n)
    u, s, vh, _ = run(dl.svd, a, full_matrices=full_matrices, backend="lapack")
    k = bench.k
    gv, uhg = double(g) @ adjoint(vh[:, :k]), adjoint(u[..., :k]) @ double(g)
    du, dvh = np.zeros_like(u), np.zeros_like(vh)
    du[..., :k], dvh[:, :k] = gv * s[:, None, :], uhg * s[:, :, None]
    ds = diagonal(uhg @ adjoint(vh[:, :k])).real.astype(s.dtype)
    gradient, info = bench.run(dl.svd_vjp, u, s, vh, du, ds, dvh)
    # The gaps between the singular values are 1 / k of the largest.
    unit = (k + max(bench.m, bench.n)) * bench.ulp
    return {"gradient": norm(gradient - g) / norm(g) / unit, "info is 0": info == 0}


def matrix_rank(bench, hermitian=False):
    """A singular value may be miscounted only within its own error of the cut-off."""
    a, given = bench.draw_any(hermitian)
    scaled = Scaled(a)
    s = scaled.singular_values
    fraction, rtol = bench.ulp ** bench.rng.random((2, bench.count))
    tol = scaled.alike(fraction * s[:, 0], power=-1, core=0).astype(bench.real_dtype)
    rtol = rtol.astype(bench.real_dtype)
    rank, info = bench.run(dl.matrix_rank, given, tol, hermitian, rtol=rtol)
    cutoff = np.maximum(scaled.alike(tol, core=0), rtol * s[:, 0])[:, None]
    miscounted = (s > cutoff) != (np.arange(bench.k) < rank[..., None])
    distance = (np.abs(s - cutoff) * miscounted).max(-1)
    return {
        "miscounted value": distance / scaled.spectral_norm / (bench.k * bench.ulp),
        "the rank is in range": (rank >= 0) & (rank <= np.where(s[:, 0] > 0, bench.k, 0)),
        "info is 0": info == 0,
    }


def pinv(bench, hermitian=False):
    # The inverse of a subnormal matrix overflows.
    catalogue = matrices.HERMITIAN if hermitian else matrices.GENERAL
    a = bench.draw(catalogue.without("subnormal"))
    rtol = np.sqrt(bench.ulp) / 16
    given = bench.only_triangle(a, lower=True) if hermitian else a
    inverse, info = bench.run(dl.pinv, given, hermitian=hermitian, rtol=rtol)

    scaled = Scaled(a)
    s = scaled.singular_values / scaled.spectral_norm[:, None]
    gap = np.where(s > rtol, s, 1).min(-1) - np.where(s > rtol, 0, s).max(-1)
    undecided = (np.abs(s - rtol) < 30 * bench.ulp).any(-1)
    exact = np.linalg.pinv(scaled.values, rtol=rtol)
    error = norm(scaled.alike(inverse, power=-1) - exact) / (norm(exact) + bench.source.tiny)
    return {
        "value": np.where(undecided, 0, error * gap / (max(bench.m, bench.n) * bench.ulp)),
        "finite": everywhere(np.isfinite(inverse)),
        "info is 0": info == 0,
    }


def matrix_norm(bench, ord="fro"):
    a = bench.draw(matrices.GENERAL)
    value, info = bench.run(dl.matrix_norm, a, ord=ord)
    scaled = Scaled(a)
    exact = np.linalg.matrix_norm(scaled.values, ord=ord)
    size = scaled.spectral_norm if ord == -2 else exact + scaled.tiny
    error = np.abs(scaled.alike(value, core=0) - exact)
    return {"value": error / size / (max(bench.m, bench.n) * bench.ulp), "info is 0": info == 0}


def cond(bench, p=2):
    a = bench.draw(matrices.GENERAL)
    value, info = bench.run(dl.cond, a, p)
    scaled = Scaled(a)
    s, zero = scaled.singular_values, largest(a) == 0
    # NumPy would take the SVD of an inverse that is NaN, and raise.
    exact = s.sum(-1) * (1 / s).sum(-1) if p == "nuc" else np.linalg.cond(scaled.values, p)
    verdicts = {"no NaN": ~np.isnan(value), "a zero matrix gives inf": ~zero | (value == np.inf)}
    if p in (2, -2):
        # It is the smallest value over the largest that has a small absolute error.
        error = np.abs(1 / double(value) - 1 / exact if p == 2 else value - exact)
        return verdicts | {
            "value": np.where(zero, 0, error / (bench.k * bench.ulp)),
            "info is 0": info == 0,
        }
    unit = bench.n * scaled.condition * bench.ulp
    size = np.maximum(exact, scaled.condition)
    return verdicts | {
        "value": np.where(unit < 0.01, np.abs(value - exact) / size / unit, 0),
        "a zero column is reported": bench.reports_zero_column(a, info),
        "a zero pivot gives inf": (info == 0) | (value == np.inf),
    }
