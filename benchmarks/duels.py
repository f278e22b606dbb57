"""Single calls against what a user would write in their place, on one core and NumPy arrays."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import dask
import numpy as np
import scipy.linalg
import scipy.special
from threadpoolctl import threadpool_limits

import dasklinalg as dl
from benchmarks import checks, matrices
from benchmarks.markdown import figure, marked, table
from benchmarks.matrices import Array, gaussian
from benchmarks.timing import best_of


class Duel(NamedTuple):
    name: str
    rival: str
    #: The least speed-up.
    target: float
    #: Each gives one array to compare; ours as a lazy one, perhaps beside other outputs.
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
        lambda: dl.regress(a, series.T),
        lambda: _masked_normal_equations(a, series),
        field=3,
    )


def _subset(entries: int) -> Iterator[Duel]:
    a = matrices.hermitian((entries // 900 + 1, 30, 30), "float64")
    yield Duel(
        "eigh 30 x 30, one vector",
        "our full eigh",
        1.5,
        lambda: dl.eigh(a, subset_by_index=(29, 29)),
        lambda: dl.eigh(a).compute().eigenvectors[..., 29:],
        field=1,
    )


_FAMILIES = (_fits, _subset)


def duels(words: Sequence[str], block_bytes: float, budget: float) -> tuple[str, bool]:
    """The table, and whether all our results were right. Operands take two blocks."""
    rows, all_correct = [], True
    every_duel = (duel for family in _FAMILIES for duel in family(int(block_bytes) // 4))
    with threadpool_limits(1), dask.config.set(scheduler="sync"):
        for duel in (duel for duel in every_duel if any(word in duel.name for word in words)):
            duel.ours().compute(), duel.theirs()  # Either may compile.
            ours, found = best_of(lambda duel=duel: duel.ours().compute(), budget)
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
