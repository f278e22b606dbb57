"""Hermitian, generalized and general eigenproblems (LAPACK's dsyt21, dsgt01 and dget22)."""

import numpy as np

import dasklinalg as dl
from tests.linalg.accuracy import matrices
from tests.linalg.accuracy.matrices import adjoint
from tests.linalg.accuracy.ratios import Scaled, double, eigenvalues_of, norm


class _Pencil:
    """Hermitian matrices ``a`` and, if generalized, well-conditioned ``b`` of many scales."""

    def __init__(self, bench, generalized):
        self.bench, self.generalized = bench, generalized
        self.a = bench.draw(matrices.HERMITIAN.without("subnormal" if generalized else None))
        self.scaled = Scaled(self.a)
        self.root_of_scale = (
            2.0 ** bench.rng.integers(-4, 5, (bench.count, 1)) if generalized else 1
        )
        self.b = matrices.definite(bench.source).astype(bench.dtype) if generalized else None

    def run(self, function, uplo):
        a, b = self.bench.only_triangle(self.a, lower=uplo == "L"), None
        if self.generalized:
            b = (self.b * self.root_of_scale[..., None] ** 2).astype(self.a.dtype)
            b = self.bench.only_triangle(b, lower=uplo == "L")
        values, *vectors, info = self.bench.run(function, a, uplo, b=b)
        values = self.scaled.alike(values, core=1) * self.root_of_scale**2
        return values, *(z * np.asarray(self.root_of_scale)[..., None] for z in vectors), info

    def judge_values(self, values, info):
        reduced = self.scaled.values
        if self.generalized:
            inverse = np.linalg.inv(np.linalg.cholesky(double(self.b)))
            reduced = inverse @ reduced @ adjoint(inverse)
        exact = eigenvalues_of(reduced)
        size = np.abs(exact).max(-1) + self.scaled.tiny
        return {
            "eigenvalues": np.abs(values - exact).max(-1) / size / self.bench.ulp,
            "values ascend": (values[..., :-1] <= values[..., 1:]).all(-1),
            "info is 0": info == 0,
        }


def eigvalsh(bench, UPLO="L", generalized=False):
    pencil = _Pencil(bench, generalized)
    return pencil.judge_values(*pencil.run(dl.eigvalsh, UPLO))


def eigh(bench, UPLO="L", generalized=False):
    pencil = _Pencil(bench, generalized)
    values, z, info = pencil.run(dl.eigh, UPLO)
    scaled, unit = pencil.scaled, bench.n * bench.ulp
    bz = bench.widen(pencil.b) @ z if generalized else bench.widen(z)
    error = norm(bench.residual(scaled.values, bz * values[..., None, :], adjoint(bz)))
    return pencil.judge_values(values, info) | {
        "reconstruction": error / scaled.norm / unit,
        "orthogonality": norm(bench.residual(np.eye(bench.n), adjoint(z), bz)) / unit,
        "vectors are canonical": bench.is_canonical(z),
    }


def eig(bench):
    a = bench.draw(matrices.BALANCED)
    values, z, info = bench.run(dl.eig, a)
    scaled, unit = Scaled(a), bench.n * bench.ulp
    stretched = bench.widen(z) * scaled.alike(values, core=1)[..., None, :]
    error = norm(bench.residual(stretched, scaled.values, z))
    return {
        "residual": error / norm(z) / scaled.norm / unit,
        "unit length": np.abs(np.linalg.norm(double(z), axis=-2) - 1).max(-1) / unit,
        "vectors are canonical": bench.is_canonical(z),
        "info is 0": info == 0,
    }


def eigvals(bench):
    """Each value is exact for a nearby matrix, and the trace shows one that is missing."""
    a = bench.draw(matrices.BALANCED)
    values, info = bench.run(dl.eigvals, a)
    scaled, unit = Scaled(a), bench.n * bench.ulp
    values = scaled.alike(values, core=1)
    shifted = scaled.values[:, None] - np.nan_to_num(values)[..., None, None] * np.eye(bench.n)
    distance = np.linalg.svdvals(shifted)[..., -1].max(-1)
    return {
        "backward error": distance / scaled.norm / unit,
        "trace": np.abs(values.sum(-1) - np.linalg.trace(scaled.values)) / scaled.norm / unit,
        "info is 0": info == 0,
    }
