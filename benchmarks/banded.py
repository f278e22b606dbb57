"""The banded solvers beside SciPy and an expert's Numba, on one core."""

from __future__ import annotations

import functools
import importlib.util
import itertools
import math
import time
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import dask.array as da
import numpy as np
import scipy.linalg

import dasklinalg as dl
from benchmarks.markdown import figure, marked, table
from benchmarks.timing import best_of

LENGTHS = (30, 100, 1000, 10_000)
_LENGTH_FOR_LOOP, _OVER_LOOP, _OVER_EXPERT = 100, 10, 2
#: SciPy is timed on so many items.
_SAMPLE = 64
_MOST_ERROR = 1e-12
_HEADER = ["", "n", "ns a row", "over SciPy's loop", "over batched SciPy", "over expert Numba"]


class Case(NamedTuple):
    is_symmetric: bool
    width: int
    is_shared: bool
    mode: str = "eager"

    @property
    def name(self) -> str:
        words = ["solveh_banded" if self.is_symmetric else "solve_banded"]
        words += ["tridiagonal" if self.width == 1 else "pentadiagonal"]
        return ", ".join([*words, "shared" if self.is_shared else "per item", self.mode])

    def of(self, module: Any) -> Callable[..., Any]:
        if self.is_symmetric:
            return module.solveh_banded
        return functools.partial(module.solve_banded, (self.width, self.width))

    def operands(self, n: int, block_bytes: float) -> tuple[np.ndarray, np.ndarray]:
        """With a dominant diagonal, since the expert does not pivot."""
        rng, rows = np.random.default_rng(0), self.width * (2 - self.is_symmetric) + 1
        count = max(2, int(block_bytes) // (8 * n * (rows + 1)))
        ab = rng.uniform(-1, 1, (1 if self.is_shared else count, rows, n))
        ab[:, self.width] += 2 * self.width + 2
        return ab, rng.normal(size=(count, n))


CASES = [Case(*x) for x in itertools.product((False, True), (1, 2), (False, True))]
CASES += [Case(False, 1, False, "lazy"), Case(False, 1, False, "xarray")]


def _in_one_block(*arrays: np.ndarray) -> list[da.Array]:
    return [da.from_array(x, -1, name=False).persist(scheduler="sync") for x in arrays]


def _runner(case: Case, ab: np.ndarray, b: np.ndarray, expert: Any = None) -> Callable[[], Any]:
    """Of ours, or of the expert's function by the same way through dask or xarray."""
    if case.mode == "eager":
        solve = expert or functools.partial(case.of(dl.eager), vector=True)
        return lambda: solve(ab, b)
    operands: Any = _in_one_block(ab, b)
    if case.mode == "lazy":
        solve = functools.partial(case.of(dl), vector=True)
        if expert:
            solve = da.gufunc(expert, signature="(m,n),(n)->(n)", output_dtypes=float)
        return lambda: solve(*operands).compute(scheduler="sync")
    import xarray as xr

    import dasklinalg.xarray as dlx

    cores = [("band", "z"), ("z",)]
    pairs = zip(operands, cores, strict=True)
    operands = [xr.DataArray(x, dims=("item", *core)) for x, core in pairs]
    solve = functools.partial(case.of(dlx), dims=cores[0])
    if expert:
        solve = functools.partial(
            xr.apply_ufunc,
            expert,
            input_core_dims=cores,
            output_core_dims=cores[1:],
            dask="parallelized",
            output_dtypes=[float],
        )
    return lambda: solve(*operands).compute(scheduler="sync").values


def _row(case: Case, n: int, block_bytes: float, budget: float) -> tuple[list[str], bool]:
    def timed(run: Callable[[], Any], seconds: float = budget) -> tuple[float, Any]:
        run()
        timing, x = best_of(run, seconds, time.thread_time)
        return timing.seconds / x.size, x

    (ab, b), theirs = case.operands(n, block_bytes), case.of(scipy.linalg)
    few, sides = ab[:_SAMPLE], b[:_SAMPLE]
    ours, x = timed(_runner(case, ab, b))
    loop, expected = timed(lambda: np.stack(list(map(theirs, itertools.cycle(few), sides))), 0)
    batched = expert = math.nan
    if case.is_shared:  # SciPy is at its best if the items are the columns of one right side.
        batched, _ = timed(lambda: theirs(ab[0], b.T), 0)
    elif np.lib.NumpyVersion(scipy.__version__) >= "1.16.0":
        batched, _ = timed(lambda: theirs(few, sides[..., None]), 0)
    is_right = np.abs(x[:_SAMPLE] - expected).max() < _MOST_ERROR
    if importlib.util.find_spec("numba"):
        from benchmarks.banded_expert import solver

        expert, found = timed(_runner(case, ab, b, solver(n, *case[:3])))
        is_right &= np.abs(x - found).max() < _MOST_ERROR
    cells = [
        figure(1e9 * ours) if is_right else "WRONG",
        marked(loop / ours, n == _LENGTH_FOR_LOOP and loop / ours < _OVER_LOOP),
        "" if math.isnan(batched) else figure(batched / ours),
        "" if math.isnan(expert) else marked(expert / ours, expert / ours < _OVER_EXPERT),
    ]
    return [case.name, f"{n:,}", *cells], bool(is_right)


def banded(
    words: Sequence[str], lengths: Sequence[int], block_bytes: float, budget: float
) -> tuple[str, bool]:
    """The table for the cases with one of the words, and whether all results were right."""
    cases = [case for case in CASES if any(word in case.name for word in words)]
    rows = [_row(case, n, block_bytes, budget) for case in cases for n in lengths]
    return table(_HEADER, [cells for cells, _ in rows]), all(is_right for _, is_right in rows)
