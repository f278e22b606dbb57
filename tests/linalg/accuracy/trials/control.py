"""Lyapunov and Riccati equations, by their residuals, as LAPACK's dget35 judges Sylvester's."""

import numpy as np

import dasklinalg as dl
from tests.linalg.accuracy import matrices
from tests.linalg.accuracy.matrices import adjoint
from tests.linalg.accuracy.ratios import double, everywhere, norm


def _systems(bench):
    """Near unit scale. A third is stable in continuous time, and a third in discrete time."""
    a = double(bench.draw(matrices.MODERATE))
    a /= np.maximum(np.linalg.norm(a, 2, axis=(1, 2), keepdims=True), bench.ulp)
    shifted = a - 1.25 * np.eye(bench.n)
    return np.choose(np.arange(bench.count)[:, None, None] % 3, [shifted, a * 0.9, a * 1.7])


def _lyapunov(bench, function, is_discrete):
    a, q = _systems(bench).astype(bench.dtype), bench.gaussian(bench.n, bench.n)
    x, info = bench.run(function, a, q)
    poles, wide, size = np.linalg.eigvals(double(a)), bench.widen(a), norm(double(a))
    if is_discrete:
        gaps = poles[:, :, None] * poles.conj()[:, None] - 1
        residual, size = wide @ x @ adjoint(wide) - x + q, size * norm(double(a.mT)) + 1
    else:
        gaps = poles[:, :, None] + poles.conj()[:, None]
        residual, size = wide @ x + x @ adjoint(wide) - q, 2 * size
    # Rounding moves a defective eigenvalue far.
    is_excused = (info == 1) & (abs(gaps).min((1, 2)) < bench.ulp ** (1 / max(bench.n, 2)))
    # The solution for a long Jordan block is beyond the range of single precision.
    if bench.dtype.char in "fF" and np.isinf(x).any():
        rounded = bench.run(function, double(a), double(q))[0].astype(bench.dtype)
        is_excused |= ~everywhere(~np.isinf(x)) & everywhere(np.isinf(x) == np.isinf(rounded))
    return {
        "residual": np.where(is_excused, 0, norm(residual) / size / norm(double(x)) / bench.ulp),
        "only singular equations have info": (info == 0) | is_excused,
    }


def solve_continuous_lyapunov(bench):
    return _lyapunov(bench, dl.solve_continuous_lyapunov, is_discrete=False)


def solve_discrete_lyapunov(bench):
    return _lyapunov(bench, dl.solve_discrete_lyapunov, is_discrete=True)


def _riccati(bench, function, is_discrete):
    """The inputs reach every state, and the cost is definite, so there is a solution.

    Equations of odd order have ``e`` and ``s``.
    """
    generalized = bench.n % 2 == 1
    n, a = bench.n, _systems(bench).astype(bench.dtype)
    b, weights = bench.gaussian(n, n + 1), bench.gaussian(2 * n + 1, 3 * n + 2)
    cost = matrices.hermitian_from_lower(weights @ adjoint(weights) / n).astype(bench.dtype)
    q, s, r = cost[:, :n, :n], cost[:, :n, n:] * generalized, cost[:, n:, n:]
    e = np.eye(n, dtype=bench.dtype) + bench.gaussian(n, n) / (8 * n) * generalized
    x, info = bench.run(function, a, b, q, r, *(e, s) * generalized)
    given, (a, b, q, r, e, s, x) = x, map(double, (a, b, q, r, e, s, np.nan_to_num(x)))
    weight = r + adjoint(b) @ x @ b if is_discrete else r
    gain = np.linalg.solve(weight, adjoint(b) @ x @ (a if is_discrete else e) + adjoint(s))
    # In this form the error of the gain counts only by its square.
    closed, k = bench.widen(a) - bench.widen(b) @ gain, bench.widen(gain)
    if is_discrete:
        terms = [(adjoint(closed), x, closed), (-adjoint(e), x, e)]
    else:
        terms = [(adjoint(closed), x, e), (adjoint(e), x, closed)]
    terms += [(adjoint(k), r, k), (-s, np.eye(n + 1), k), (-adjoint(k), np.eye(n + 1), adjoint(s))]
    residual = q + sum(bench.widen(left) @ middle @ right for left, middle, right in terms)
    size = norm(q) + sum(norm(abs(u) @ abs(v) @ abs(w)) for u, v, w in terms)
    poles = np.linalg.eigvals(np.linalg.solve(e, double(closed)))
    return {
        "residual": double(norm(residual) / size / bench.ulp),
        "stabilizing": (abs(poles) < 1 if is_discrete else poles.real < 0).all(-1),
        "Hermitian": everywhere(given == adjoint(given)),
        "info is 0": info == 0,
    }


def solve_continuous_are(bench):
    return _riccati(bench, dl.solve_continuous_are, is_discrete=False)


def solve_discrete_are(bench):
    return _riccati(bench, dl.solve_discrete_are, is_discrete=True)
