"""Functions of matrices, and the polar decomposition."""

import numpy as np

import dasklinalg as dl
from tests.linalg.accuracy import matrices, references
from tests.linalg.accuracy.matrices import adjoint
from tests.linalg.accuracy.ratios import Scaled, double, eigenvalues_of, everywhere, norm


def expm(bench):
    """The unit allows for the condition of the problem, which is at least the norm."""
    a = bench.draw(matrices.MODERATE.without("Wilkinson"))
    a = (a / np.maximum(norm(a) / 8, 1)[:, None, None]).astype(a.dtype)
    exponential, info = bench.run(dl.expm, a)
    exact = references.exponential(bench.widen(a))
    error = norm(double(exponential - exact)) / norm(double(exact))
    return {"value": error / (1 + norm(double(a))) / bench.ulp, "info is 0": info == 0}


def _is_hermitian(x):
    return everywhere(x == adjoint(x))


def sqrtmh(bench):
    a = bench.draw(matrices.DEFINITE)
    root, info = bench.run(dl.sqrtmh, bench.only_triangle(a, lower=True))
    scaled, unit = Scaled(a), bench.n * bench.ulp
    root = scaled.alike(root, power=0.5)
    return {
        "square": norm(bench.residual(scaled.values, root, root)) / scaled.norm / unit,
        "semidefinite": -eigenvalues_of(np.nan_to_num(root))[..., 0] / norm(root) / unit,
        "Hermitian": _is_hermitian(root),
        "info is 0": info == 0,
    }


def _of_spectrum(bench, function, of_values, *operands):
    """Against the same function of LAPACK's eigenvalues in double precision."""
    a = bench.draw(matrices.DEFINITE.without("nearly singular", "graded", "subnormal"))
    result, info = bench.run(function, bench.only_triangle(a, lower=True), *operands)
    scaled = Scaled(a)
    values, vectors = np.linalg.eigh(scaled.values)
    images = of_values(np.ldexp(values, scaled.exponent[:, None]))
    exact = vectors * images[:, None] @ adjoint(vectors)
    size = abs(images).max(-1) + (function is dl.logmh)
    condition = values[:, -1] / values[:, 0]
    return {
        "value": norm(result - exact) / size / condition / (bench.n * bench.ulp),
        "Hermitian": _is_hermitian(result),
        "info is 0": info == 0,
    }


def logmh(bench):
    return _of_spectrum(bench, dl.logmh, np.log)


def powmh(bench):
    t = bench.rng.uniform(-0.7, 0.7, bench.count).astype(bench.real_dtype)
    return _of_spectrum(bench, dl.powmh, lambda values: values ** double(t)[:, None], t)


def polar(bench, side="right"):
    a = bench.draw(matrices.GENERAL)
    u, p, info = bench.run(dl.polar, a, side)
    scaled, unit = Scaled(a), max(bench.m, bench.n) * bench.ulp
    p = scaled.alike(p)
    factors = (u, p) if side == "right" else (p, u)
    return {
        "reconstruction": norm(bench.residual(scaled.values, *factors)) / scaled.norm / unit,
        "orthogonality": bench.orthogonality(u if bench.m >= bench.n else adjoint(u)),
        "semidefinite": -eigenvalues_of(np.nan_to_num(p))[..., 0] / scaled.norm / unit,
        "Hermitian": _is_hermitian(p),
        "info is 0": info == 0,
    }
