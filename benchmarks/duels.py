"""Eager calls against what a user would write in their place, on one core and NumPy arrays."""

from __future__ import annotations

import importlib.util
import itertools
import sys
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import scipy.linalg
import scipy.special
from threadpoolctl import threadpool_limits

from benchmarks import checks, matrices
from benchmarks.markdown import figure, marked, table
from benchmarks.matrices import Array, gaussian
from benchmarks.timing import best_of
from dasklinalg import eager


class Duel(NamedTuple):
    name: str
    rival: str
    #: The least speed-up.
    target: float
    #: Each gives one array to compare; ours perhaps beside other outputs.
    ours: Callable[[], Any]
    theirs: Callable[[], Array]
    field: int | None = None


def _normal(*shape: int, seed: int = 0) -> Array:
    return gaussian(shape, "float64", seed)  # type: ignore[arg-type]


def _masked_normal_equations(a: Array, series: Array) -> Array:
    """With time as the first axis. All of `regress` is worked out, and the p-values returned."""
    (m, n), used = a.shape, ~np.isnan(series)
    y, count = np.where(used, series, 0), used.sum(axis=0)
    products = (a[:, :, None] * a[:, None]).reshape(m, n * n)
    inverse = np.linalg.inv((used.T.astype(a.dtype) @ products).reshape(-1, n, n))
    moments = y.T @ a
    params = np.einsum("bij,bj->bi", inverse, moments)
    squares = np.einsum("tb,tb->b", y, y)
    left = squares - np.einsum("bi,bi->b", params, moments)
    bse = np.sqrt(np.linalg.diagonal(inverse) * (left / (count - n))[:, None])
    _rsquared = 1 - left / (squares - y.sum(axis=0) ** 2 / count)
    return 2 * scipy.special.stdtr(count[:, None] - n, -abs(params / bse))


def _fits(entries: int) -> Iterator[Duel]:
    a = matrices.with_powers_of_years(_normal(54, 4), 0)
    series = matrices.with_gaps(_normal(54, entries // 54, seed=1), 0.2, (54, entries // 54))
    yield Duel(
        "regress 54 x 4, 20 % gaps, time first",
        "masked normal equations",
        2,
        lambda: eager.regress(a, series.T),
        lambda: _masked_normal_equations(a, series),
        field=3,
    )


def _subset(entries: int) -> Iterator[Duel]:
    a = matrices.hermitian((entries // 900 + 1, 30, 30), "float64")
    yield Duel(
        "eigh 30 x 30, one vector",
        "our full eigh",
        1.5,
        lambda: eager.eigh(a, subset_by_index=(29, 29)),
        lambda: eager.eigh(a).eigenvectors[..., 29:],
        field=1,
    )


def _shared_matrix(entries: int) -> Iterator[Duel]:
    for n in 6, 16, 40, 64, 100, 300, 1000:
        a, b = matrices.positive_definite((1, n, n), "float64")[0], _normal(entries // n + 1, n)
        c = np.linalg.cholesky(a)
        for name, ours, theirs in (
            ("solve", partial(eager.solve, a), partial(np.linalg.solve, a)),
            ("cho_solve", partial(eager.cho_solve, (c, True)), partial(_cho_solve, (c, True))),
            ("solve_triangular", partial(eager.solve_triangular, c.T), partial(_triangular, c.T)),
        ):
            yield Duel(
                f"{name}, shared {n} x {n}",
                "the vectors as columns",
                1,
                partial(ours, b, vector=True),
                lambda theirs=theirs, b=b: theirs(b.T).T,
            )
    for n in 6, 100:
        a, b = matrices.shuffled((8, n, n), "float64"), _normal(entries // (8 * n) + 1, 8, n)
        yield Duel(
            f"solve, 8 of {n} x {n}, shared along the first axis",
            "the vectors as columns",
            1,
            partial(eager.solve, a, b, vector=True),
            lambda a=a, b=b: np.linalg.solve(a, b.transpose(1, 2, 0)).transpose(2, 0, 1),
        )


def _shared_design(entries: int) -> Iterator[Duel]:
    for (m, n), time in itertools.product([(54, 4), (3650, 4), (100, 40)], ["last", "first"]):
        a, b = _normal(m, n), _normal(entries // m + 1, m, seed=1)
        b = np.asfortranarray(b) if time == "first" else b
        yield Duel(
            f"lstsq, shared {m} x {n}, time {time}",
            "b @ pinv(a).T",
            0.4,
            partial(eager.lstsq, a, b, vector=True),
            lambda a=a, b=b: b @ np.linalg.pinv(a).T,
            field=0,
        )


def _polynomials(entries: int) -> Iterator[Duel]:
    if not importlib.util.find_spec("xarray"):
        return
    for m in 54, 3650:
        time, series = np.linspace(-1, 1, m), _normal(m, entries // m + 1)
        data = importlib.import_module("xarray").DataArray(series, {"t": time}, ("t", "site"))
        yield Duel(
            f"lstsq, a cubic through {m} times",
            "xarray's polyfit",
            1,
            partial(eager.lstsq, np.vander(time, 4), series.T, vector=True),
            lambda data=data: data.polyfit("t", 3).polyfit_coefficients.values.T,
            field=0,
        )


def _products(entries: int) -> Iterator[Duel]:
    squares = [(n, n, n) for n in (8, 12, 16, 24, 32, 64, 128)]
    for m, k, n in *squares, (3, 214, 3), (20, 50, 20), (64, 64, 1):
        count = entries // (m * k + k * n) + 1
        a, b = _normal(count, m, k), _normal(count, k, n, seed=1)
        name = f"matmul {m} x {k} by {k} x {n}"
        yield Duel(name, "numpy.matmul", 1, partial(eager.matmul, a, b), partial(np.matmul, a, b))


_cho_solve = partial(scipy.linalg.cho_solve, check_finite=False)
_triangular = partial(scipy.linalg.solve_triangular, check_finite=False)
_FAMILIES = (_fits, _subset, _shared_matrix, _shared_design, _polynomials, _products)


def duels(words: Sequence[str], block_bytes: float, budget: float) -> tuple[str, bool]:
    """The table, and whether all our results were right. Operands take four blocks."""
    rows, all_correct = [], True
    every_duel = (duel for family in _FAMILIES for duel in family(int(block_bytes) // 2))
    with threadpool_limits(1):
        for duel in (duel for duel in every_duel if any(word in duel.name for word in words)):
            duel.ours(), duel.theirs()  # Either may compile.
            ours, found = best_of(duel.ours, budget)
            theirs, expected = best_of(duel.theirs, budget)
            found = found if duel.field is None else found[duel.field]
            correct = checks.agree((found[None], expected[None]), "float64")
            all_correct &= correct
            ratio = theirs.seconds / ours.seconds
            cell = marked(ratio, ratio < duel.target) if correct else "WRONG"
            rows.append(
                [duel.name, duel.rival, cell, figure(duel.target), figure(1e3 * ours.seconds)]
            )
            print(*rows[-1], sep="  ", file=sys.stderr)
    return table(["Call", "Against", "speed-up", "target", "ours, ms"], rows), all_correct
