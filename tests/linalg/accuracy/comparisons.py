"""Matrices as users bring them, judged entry by entry against LAPACK's own error.

A normwise ratio cannot see a small coefficient or eigenvalue that is all wrong. Here the error of
each entry is divided by the error that SciPy's LAPACK makes in it, in the same precision. As one
call can be lucky, that is the worst over the matrix and a few copies that differ by a rounding.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import scipy.linalg

import dasklinalg as dl
from tests.linalg.accuracy import references
from tests.linalg.accuracy.matrices import adjoint, gaussian, hermitian_from_lower, small_integers
from tests.linalg.accuracy.ratios import diagonal
from tests.linalg.accuracy.running import run

THRESHOLD = 30
_COPIES = 6

#: A tridiagonal form now and then costs a small eigenvalue a few digits. Which matrices it hits
#: depends on the order of the variables, in LAPACK too, so this share may exceed the threshold.
_UNLUCKY_SHARES = {"eigh": 0.03, "eigvalsh": 0.03}


def _units(source, decades):
    """One for each column, in any order."""
    return 10.0 ** source.rng.uniform(-decades, decades, (source.count, 1, source.n))


def _design(source):
    """A constant, times with an offset such as years, and predictors in units of their own."""
    a = gaussian(source) * _units(source, 1.5)
    offsets = np.round(10.0 ** source.rng.uniform(0, 3.5, (source.count, 1)))
    a[:, :, 0], a[:, :, 1] = 1, offsets + np.arange(source.m)
    order = source.rng.random((source.count, 1, source.n)).argsort()
    return np.take_along_axis(a, order, -1)


def _nearly_constant(source):
    levels = source.rng.uniform(0.1, 1, (source.count, 1, source.n))
    spreads = source.rng.choice([1e-3, 1e-2], (source.count, 1, 1))
    return levels * (1 + spreads * gaussian(source) * (np.arange(source.n) > 0))


def _covariance(source):
    samples = gaussian(source.shaped(3 * source.n + 4, source.n)) * _units(source, 2)
    return hermitian_from_lower(adjoint(samples) @ samples)


def _regular_integers(source):
    a = small_integers(source)
    is_regular = np.linalg.matrix_rank(a) == source.k
    return np.where(is_regular[:, None, None], a, np.eye(source.m, source.n))


@dataclass(frozen=True)
class Quantity:
    """One result, from a stack by this package, from a matrix by LAPACK, and nearly exactly."""

    ours: Callable
    lapack: Callable
    exact: Callable
    has_right_side: bool = False


def _first_output(function, **options):
    return lambda *operands, backend: run(function, *operands, backend=backend, **options)[0]


def _with_positive_diagonal(r):
    return r * np.sign(diagonal(r)).conj()[..., None]


def _our_triangular_factor(a, backend):
    return _with_positive_diagonal(run(dl.qr, a, mode="r", backend=backend)[0])


def _by_blas(name, *operands, **options):
    return scipy.linalg.get_blas_funcs(name, operands[-1:])(*operands, **options)


def _lu_solve(a, b):
    return scipy.linalg.lu_solve(scipy.linalg.lu_factor(a), b)


QUANTITIES = {
    "lstsq": Quantity(
        _first_output(dl.lstsq),
        lambda a, b: scipy.linalg.lstsq(a, b)[0],
        references.least_squares,
        has_right_side=True,
    ),
    "solve": Quantity(
        _first_output(dl.solve), _lu_solve, references.least_squares, has_right_side=True
    ),
    "svdvals": Quantity(
        _first_output(dl.svdvals), scipy.linalg.svdvals, references.singular_values
    ),
    "eigvalsh": Quantity(
        _first_output(dl.eigvalsh),
        lambda a: scipy.linalg.eigh(a, eigvals_only=True, driver="evd"),
        references.definite_eigenvalues,
    ),
    "eigh": Quantity(
        _first_output(dl.eigh),
        lambda a: scipy.linalg.eigh(a, driver="evd")[0],
        references.definite_eigenvalues,
    ),
    "cholesky": Quantity(
        _first_output(dl.cholesky),
        lambda a: scipy.linalg.cholesky(a, lower=True),
        references.cholesky,
    ),
    "det": Quantity(
        lambda a, backend: abs(run(dl.det, a, backend=backend)[0]),
        lambda a: abs(diagonal(scipy.linalg.lu_factor(a)[0]).astype(complex).prod()),
        lambda a: diagonal(references.triangular_factor(a)).real.prod(-1),
    ),
    "qr": Quantity(
        _our_triangular_factor,
        lambda a: _with_positive_diagonal(scipy.linalg.qr(a, mode="economic")[1]),
        references.triangular_factor,
    ),
    "matrix_norm": Quantity(
        _first_output(dl.matrix_norm),
        lambda a: _by_blas("nrm2", a.ravel()),
        lambda a: np.sqrt((abs(a) ** 2).reshape(len(a), -1).sum(-1)),
    ),
    "matmul": Quantity(
        lambda a, backend: run(dl.matmul, adjoint(a), a, backend=backend)[0],
        lambda a: _by_blas("gemm", 1, a, a, trans_a=2),
        lambda a: np.ascontiguousarray(adjoint(a)[:, :, None] * a.mT[:, None]).sum(-1),
    ),
}


@dataclass(frozen=True)
class Family:
    draw: Callable
    shapes: tuple
    quantities: tuple
    #: Whether LAPACK itself is accurate only against the largest entry of a result.
    is_normwise: bool = False


FAMILIES = {
    "designs": Family(_design, ((30, 2), (54, 4), (500, 6)), ("lstsq", "svdvals", "qr")),
    "nearly constant": Family(
        _nearly_constant,
        ((700, 5), (8760, 2), (20_000, 3)),
        ("lstsq", "svdvals", "qr", "matrix_norm", "matmul"),
    ),
    "covariances": Family(
        _covariance,
        ((2, 2), (3, 3), (6, 6), (12, 12)),
        ("eigvalsh", "eigh", "svdvals", "cholesky"),
    ),
    "small integers": Family(
        _regular_integers,
        ((2, 2), (3, 3), (4, 4), (8, 8)),
        ("solve", "det", "svdvals", "lstsq"),
        is_normwise=True,
    ),
}


def _operands(family, quantity, source):
    a = family.draw(source)
    if not quantity.has_right_side:
        return [a.astype(source.dtype)]
    signal = a @ gaussian(source.shaped(source.n, 1))
    b = signal + 1e-3 * signal.std() * gaussian(source.shaped(source.m, 1))
    return [a.astype(source.dtype), b.astype(source.dtype)]


def _rounded_anew(x, source):
    return (x * (1 + source.ulp * source.rng.uniform(-1, 1, x.shape))).astype(x.dtype)


def ratios(family_name, quantity_name, source, backend):
    """For each matrix, the worst of its entries' errors over LAPACK's."""
    family, quantity = FAMILIES[family_name], QUANTITIES[quantity_name]
    operands = _operands(family, quantity, source)
    with np.errstate(all="ignore"):
        exact = quantity.exact(*(x.astype(np.result_type(x, np.longdouble)) for x in operands))

    def errors(result):
        return abs(result - exact).reshape(source.count, -1)

    copies = ([_rounded_anew(x, source) for x in operands] for _ in range(_COPIES))
    tries = [errors(np.array(list(map(quantity.lapack, *copy)))) for copy in (operands, *copies)]
    allowed = np.max(tries, 0) + source.ulp * errors(0) + source.tiny
    if family.is_normwise:
        allowed = allowed.max(-1, keepdims=True)
    return (errors(quantity.ours(*operands, backend=backend)) / allowed).max(-1).astype(float)


def passes(quantity_name, ratios):
    unlucky = (ratios >= THRESHOLD).mean()
    return np.isfinite(ratios).all() and unlucky <= _UNLUCKY_SHARES.get(quantity_name, 0)
