"""Band and Toeplitz systems (LAPACK's dgbt02, dpbt02 and dget04), on parts of dense matrices."""

import functools

import numpy as np

import dasklinalg as dl
from tests.linalg.accuracy import matrices
from tests.linalg.accuracy.ratios import Scaled
from tests.linalg.accuracy.trials.systems import judge_solver


def _offsets(n):
    """Row less column."""
    return np.subtract.outer(range(n), range(n))


def stored(a, below, above):
    """The diagonals as LAPACK stores them, with NaN in the corners."""
    n = a.shape[-1]
    rows = np.arange(n) + np.arange(-above, below + 1)[:, None]
    return np.where((rows >= 0) & (rows < n), a[..., rows.clip(0, n - 1), np.arange(n)], np.nan)


def solve_banded(bench, below=1, above=1):
    offsets = _offsets(bench.n)
    a = np.where((offsets <= below) & (offsets >= -above), bench.draw(matrices.GENERAL), 0)
    solve = functools.partial(dl.solve_banded, (below, above))
    return judge_solver(bench, a, solve, stored(a, below, above))


def solveh_banded(bench, width=2, lower=False):
    # Bartlett's window is positive definite, and so is its product with such a matrix.
    window = np.maximum(1 - abs(_offsets(bench.n)) / (width + 1), 0)
    a = matrices.hermitian_from_lower(bench.draw(matrices.DEFINITE)) * window
    a = a.astype(bench.dtype)
    ab = stored(a, width, 0) if lower else stored(a, 0, width)
    return judge_solver(bench, a, dl.solveh_banded, ab, lower=lower)


def solve_toeplitz(bench, hermitian=False):
    drawn, offsets = bench.draw(matrices.GENERAL), _offsets(bench.n)
    c, r = drawn[:, :, 0], drawn[:, :, 0].conj() if hermitian else drawn[:, 0]
    a = np.where(offsets >= 0, c[:, abs(offsets)], r[:, abs(offsets)])
    scaled = Scaled(a)
    least = [np.linalg.svdvals(scaled.values[:, :k, :k])[:, -1] for k in range(1, bench.n + 1)]
    # The recursion loses the square of a leading block's condition number.
    may_fail = np.min(least, axis=0) < np.sqrt(bench.n * bench.ulp) * scaled.spectral_norm
    return judge_solver(bench, a, dl.solve_toeplitz, c if hermitian else (c, r), may_fail=may_fail)
