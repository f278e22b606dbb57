"""Whole jobs, each written twice: for one matrix, and in batched array code for NumPy and JAX.

Both forms take the same steps. The batched one is arranged as a skilled user would arrange it.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

import dasklinalg as dl

Array = Any
Rng = np.random.Generator


@dataclass(frozen=True)
class Job:
    name: str
    #: The shorter side of the largest matrix that it factorizes.
    order: int
    #: ``operands(rng, count)`` makes stacks.
    operands: Callable[[Rng, int], tuple[Array, ...]]
    ours: Callable[..., Any]
    #: ``batched(xp, *operands)``, where ``xp`` is NumPy or JAX's NumPy.
    batched: Callable[..., Any]


def _complex_normal(rng: Rng, *shape: int) -> Array:
    return rng.normal(size=shape) + 1j * rng.normal(size=shape)


def _scatter(samples: Array) -> Array:
    return samples @ samples.conj().mT / samples.shape[-1]


def _solve_vectors(xp: Any, a: Array, b: Array) -> Array:
    return xp.linalg.solve(a, b[..., None])[..., 0]


def _diffusion_design() -> Array:
    """One image without weighting, and 64 directions."""
    directions = np.random.default_rng(0).normal(size=(3, 64))
    x, y, z = directions / np.linalg.norm(directions, axis=0)
    weighted = -np.stack([x * x, y * y, z * z, 2 * x * y, 2 * x * z, 2 * y * z], axis=1)
    return np.column_stack([np.vstack([np.zeros(6), weighted]), np.ones(65)])


_DESIGN = _diffusion_design()
_DESIGN_PRODUCTS = (_DESIGN[:, :, None] * _DESIGN[:, None, :]).reshape(65, 49)
_TENSOR = np.array([[0, 3, 4], [3, 1, 5], [4, 5, 2]])


def _signals(rng: Rng, count: int) -> tuple[Array, ...]:
    terms = rng.normal([1, 0.7, 0.4, 0, 0, 0, 5], 0.1, (count, 7))
    return (np.exp(terms @ _DESIGN.T + rng.normal(0, 0.05, (count, 65))),)


def _anisotropy(xp: Any, values: Array) -> Array:
    deviations = values - values.mean(axis=-1, keepdims=True)
    return xp.sqrt(1.5 * (deviations**2).sum(axis=-1) / (values**2).sum(axis=-1))


@dl.vectorize(signature="(m)->()")
def diffusion_tensor(signal: Array) -> Array:
    weighted = _DESIGN.T * signal**2
    terms = np.linalg.solve(weighted @ _DESIGN, weighted @ np.log(signal))
    return _anisotropy(np, np.linalg.eigvalsh(terms[_TENSOR]))


@dl.vectorize(signature="(m)->(7)")
def weighted_lstsq(signal: Array) -> Array:
    return np.linalg.lstsq(_DESIGN * signal[:, None], signal * np.log(signal))[0]


def _batched_terms(xp: Any, signal: Array) -> Array:
    """NumPy's lstsq takes no stacks. Normal equations are fast, but square the condition number."""
    weights = signal**2
    gram = (weights @ _DESIGN_PRODUCTS).reshape(-1, 7, 7)
    return _solve_vectors(xp, gram, (weights * xp.log(signal)) @ _DESIGN)


def _batched_diffusion_tensor(xp: Any, signal: Array) -> Array:
    return _anisotropy(xp, xp.linalg.eigvalsh(_batched_terms(xp, signal)[:, _TENSOR]))


def _bands(rng: Rng, count: int) -> tuple[Array, ...]:
    t = _scatter(_complex_normal(rng, count, 3, 12) * [[2], [1], [0.5]])
    above = t[:, 0, 1], t[:, 0, 2], t[:, 1, 2]
    parts = [*(t[:, i, i].real for i in range(3)), *(x for z in above for x in (z.real, z.imag))]
    return tuple(part.astype(np.float32) for part in parts)


def _coherency(xp: Any, t11: Array, t22: Array, t33: Array, *parts: Array) -> Array:
    t12, t13, t23 = (real + 1j * imag for real, imag in zip(parts[::2], parts[1::2], strict=True))
    rows = [t11, t12, t13], [t12.conj(), t22, t23], [t13.conj(), t23.conj(), t33]
    return xp.stack([xp.stack(row, axis=-1) for row in rows], axis=-2)


def _batched_radar(xp: Any, *bands: Array) -> tuple[Array, ...]:
    values, vectors = xp.linalg.eigh(_coherency(xp, *bands))
    p = values / values.sum(axis=-1, keepdims=True)
    entropy = -(p * xp.log(p)).sum(axis=-1) / float(np.log(3))
    alpha = (p * xp.arccos(xp.minimum(abs(vectors[..., 0, :]), 1))).sum(axis=-1)
    return entropy, (p[..., 1] - p[..., 0]) / (p[..., 1] + p[..., 0]), alpha


_NINE_BANDS = ",".join(["()"] * 9)


@dl.vectorize(signature=f"{_NINE_BANDS}->(),(),()")
def polarimetric_radar(*bands: Array) -> tuple[Array, ...]:
    return _batched_radar(np, *bands)


_CENTRES = _scatter(_complex_normal(np.random.default_rng(0), 8, 3, 9)).astype(np.complex64)
_INVERSES, _LOG_DETS = np.linalg.inv(_CENTRES), np.linalg.slogdet(_CENTRES).logabsdet


@dl.vectorize(signature=f"{_NINE_BANDS}->(),()")
def wishart_classes(*bands: Array) -> tuple[Array, ...]:
    distances = _LOG_DETS + np.einsum("kij,ji->k", _INVERSES, _coherency(np, *bands)).real
    return distances.min(), distances.argmin()


def _batched_wishart(xp: Any, *bands: Array) -> tuple[Array, ...]:
    traces = _coherency(xp, *bands).reshape(-1, 9) @ _INVERSES.mT.reshape(8, 9).T
    distances = _LOG_DETS + traces.real
    return distances.min(axis=-1), distances.argmin(axis=-1)


@dl.vectorize(signature="(n,n),(n)->()")
def gaussian_density(covariance: Array, x: Array) -> Array:
    factor = np.linalg.cholesky(covariance)
    z = dl.solve_triangular(factor, x, lower=True)
    return -(z @ z + len(x) * np.log(2 * np.pi)) / 2 - np.log(np.diagonal(factor)).sum()


def _batched_density(xp: Any, covariance: Array, x: Array) -> Array:
    """NumPy has no triangular solver, and substituting row by row beats its general one."""
    factor, z = xp.linalg.cholesky(covariance), []
    for i in range(x.shape[1]):
        z.append((x[:, i] - sum(factor[:, i, j] * z[j] for j in range(i))) / factor[:, i, i])
    half_log_det = xp.log(xp.diagonal(factor, 0, 1, 2)).sum(axis=1)
    return -(sum(entry * entry for entry in z) + x.shape[1] * np.log(2 * np.pi)) / 2 - half_log_det


def _point_sets(points: int) -> Callable[[Rng, int], tuple[Array, ...]]:
    def make(rng: Rng, count: int) -> tuple[Array, ...]:
        p = rng.normal(size=(count, points, 3))
        turns = np.linalg.qr(rng.normal(size=(count, 3, 3))).Q
        return p, p @ turns + rng.normal(3, 0.1, p.shape)

    return make


@dl.vectorize(signature="(n,3),(n,3)->()")
def kabsch(p: Array, q: Array) -> Array:
    p, q = p - p.mean(axis=0), q - q.mean(axis=0)
    u, _, vh = np.linalg.svd(p.T @ q)
    signs = np.where(np.arange(3) < 2, 1, np.sign(np.linalg.det(u @ vh)))
    return np.sqrt(((p @ (u * signs @ vh) - q) ** 2).sum() / len(p))


def _batched_kabsch(xp: Any, p: Array, q: Array) -> Array:
    p, q = (x - xp.einsum("bni->bi", x)[:, None] / x.shape[1] for x in (p, q))
    u, _, vh = xp.linalg.svd(p.mT @ q)
    signs = xp.where(np.arange(3) < 2, 1, xp.sign(xp.linalg.det(u @ vh))[:, None, None])
    misfit = p @ (u * signs @ vh) - q
    return xp.sqrt(xp.einsum("bni,bni->b", misfit, misfit) / p.shape[1])


def _ensembles(rng: Rng, count: int) -> tuple[Array, ...]:
    """The members' deviations at the observations, the innovations, and their precisions."""
    y = rng.normal(size=(count, 50, 20))
    innovations, precisions = rng.normal(size=(count, 50)), rng.uniform(0.1, 1, (count, 50))
    return y - y.mean(axis=2, keepdims=True), innovations, precisions


def _batched_kalman(xp: Any, y: Array, innovations: Array, precisions: Array) -> Array:
    members, weighted = y.shape[-1], y.mT * precisions[..., None, :]
    values, vectors = xp.linalg.eigh(weighted @ y + (members - 1) * np.eye(members))
    mean = vectors @ (vectors.mT @ (weighted @ innovations[..., None]) / values[..., None])
    return (vectors * xp.sqrt((members - 1) / values)[..., None, :]) @ vectors.mT + mean


@dl.vectorize(signature="(p,k),(p),(p)->(k,k)")
def kalman_transform(y: Array, innovations: Array, precisions: Array) -> Array:
    return _batched_kalman(np, y, innovations, precisions)


_TIMES = np.linspace(0, 4, 32)


def _decays(rng: Rng, count: int) -> tuple[Array, ...]:
    height, rate, floor = rng.uniform([1.5, 0.8, 0], [2.5, 1.3, 0.5], (count, 3)).T[..., None]
    return (height * np.exp(-rate * _TIMES) + floor + rng.normal(0, 0.02, (count, 32)),)


@dl.vectorize(signature="(m)->(3)")
def gauss_newton(y: Array) -> Array:
    p = np.stack([y[0] - y[-1], 1.0, y[-1]])
    for _ in range(10):
        decay = np.exp(-p[1] * _TIMES)
        jacobian = np.stack([decay, -p[0] * _TIMES * decay, np.ones_like(decay)])
        p = p + np.linalg.solve(jacobian @ jacobian.T, jacobian @ (y - p[0] * decay - p[2]))
    return p


def _batched_gauss_newton(xp: Any, y: Array) -> Array:
    p = xp.stack([y[:, 0] - y[:, -1], xp.ones(len(y)), y[:, -1]], axis=1)
    for _ in range(10):
        decay = xp.exp(-p[:, 1:2] * _TIMES)
        jacobian = xp.stack([decay, -p[:, :1] * _TIMES * decay, xp.ones_like(decay)], axis=1)
        gradient = xp.einsum("bim,bm->bi", jacobian, y - p[:, :1] * decay - p[:, 2:])
        p = p + _solve_vectors(xp, jacobian @ jacobian.mT, gradient)
    return p


def _array_snapshots(rng: Rng, count: int) -> tuple[Array, ...]:
    steering = np.exp(1j * rng.uniform(0, np.pi, (count, 1)) * np.arange(16))
    return _scatter(_complex_normal(rng, count, 16, 48)), steering


@dl.vectorize(signature="(n,n),(n)->()")
def beamformer(covariance: Array, steering: Array) -> Array:
    return 1 / np.vecdot(steering, np.linalg.solve(covariance, steering)).real


def _batched_beamformer(xp: Any, covariance: Array, steering: Array) -> Array:
    return 1 / xp.vecdot(steering, _solve_vectors(xp, covariance, steering)).real


def _samples(rng: Rng, count: int) -> tuple[Array, ...]:
    return _scatter(rng.normal(size=(count, 6, 18))), rng.normal(size=(count, 6))


JOBS = (
    Job("diffusion tensor", 7, _signals, diffusion_tensor, _batched_diffusion_tensor),
    Job("weighted lstsq", 7, _signals, weighted_lstsq, _batched_terms),
    Job("polarimetric radar", 3, _bands, polarimetric_radar, _batched_radar),
    Job("Wishart classes", 3, _bands, wishart_classes, _batched_wishart),
    Job("Gaussian density", 6, _samples, gaussian_density, _batched_density),
    Job("Kabsch, 12 points", 3, _point_sets(12), kabsch, _batched_kabsch),
    Job("Kabsch, 214 points", 3, _point_sets(214), kabsch, _batched_kabsch),
    Job("ensemble Kalman transform", 20, _ensembles, kalman_transform, _batched_kalman),
    Job("Gauss-Newton", 3, _decays, gauss_newton, _batched_gauss_newton),
    Job("beamformer", 16, _array_snapshots, beamformer, _batched_beamformer),
)
