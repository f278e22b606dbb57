"""Matrix functions and matrix equations beside SciPy's loop and its batched form, on one core."""

from __future__ import annotations

import functools
import math
import os
import tempfile
import time
from collections.abc import Callable, Sequence
from typing import Any
from unittest import mock

import dask.array as da
import numpy as np
import scipy.linalg

import dasklinalg as dl
from benchmarks.markdown import figure, marked, table
from benchmarks.timing import best_of, once

SIZES = (2, 3, 4, 6, 8)
_OVER_LOOP, _OVER_BATCHED, _LONGEST_FIRST_CALL = 20, 3, 8
#: SciPy is timed on so many items, and we on at most so many.
_SAMPLE, _MOST_ITEMS = 24, 20_000
_MOST_ERROR = 1e-7
_HEADER = [
    *("", "n", "µs an item", "over SciPy's loop", "over batched SciPy"),
    *("lazy, over the loop", "xarray, over the loop", "first call, s"),
]

#: The operands of each function, as `_draw` names them.
FUNCTIONS = {
    "sqrtm": ["exponential"],
    "logm": ["exponential"],
    "solve_sylvester": ["stable", "other stable", "side"],
    "solve_continuous_lyapunov": ["stable", "cost"],
    "solve_discrete_lyapunov": ["contraction", "cost"],
    "solve_continuous_are": ["general", "inputs", "cost", "cost of inputs"],
    "solve_discrete_are": ["general", "inputs", "cost", "cost of inputs"],
}
_DIMS = {"other stable": "u u_2", "cost of inputs": "u u_2", "side": "i u", "inputs": "i u"}


@functools.lru_cache(maxsize=1)
def _draw(n: int, count: int) -> dict[str, np.ndarray]:
    """The margins of stability span two decades, so that the lanes need unlike iterations."""
    rng, m = np.random.default_rng(0), (n + 1) // 2
    a, c, side = rng.normal(size=(3, count, n, n)) / math.sqrt(n)
    d, margins = rng.normal(size=(count, m, m)), 10 ** rng.uniform(-2, 0, (count, 1, 1))
    poles = np.linalg.eigvals(a)[:, None]
    stable = a - (poles.real.max(-1, keepdims=True) + margins) * np.eye(n)
    radius = abs(poles).max(-1, keepdims=True)
    return {
        "general": a,
        "exponential": dl.eager.expm(a / np.maximum(radius / 3, 1), backend="lapack"),
        "stable": stable,
        "other stable": np.roll(stable, 1, axis=0),
        "contraction": a / (radius * (1 + margins)),
        "side": side,
        "inputs": rng.normal(size=(count, n, m)),
        "cost": c @ c.mT,
        "cost of inputs": d @ d.mT + np.eye(m) / 10,
    }


def _lazy_calls(name: str, operands: Sequence[np.ndarray]) -> list[Callable[[], Any]]:
    """On dask arrays, and on DataArrays that hold those."""
    import xarray as xr

    import dasklinalg.xarray as dlx

    blocks = [da.from_array(x, -1, name=False).persist(scheduler="sync") for x in operands]
    dims = [["item", *_DIMS.get(kind, "i j").split()] for kind in FUNCTIONS[name]]
    labelled = [xr.DataArray(x, dims=own) for x, own in zip(blocks, dims, strict=True)]
    keywords = {"rhs_dim": "u"} if len(operands) > 2 else {}
    return [
        lambda: getattr(dl, name)(*blocks).compute(scheduler="sync"),
        lambda: getattr(dlx, name)(*labelled, dims=("i", "j"), **keywords).compute(
            scheduler="sync"
        ),
    ]


def _row(name: str, n: int, block_bytes: float, budget: float) -> tuple[list[str], bool]:
    def timed(run: Callable[[], Any], seconds: float) -> tuple[float, np.ndarray]:
        run()  # Another layout of the operands may need another kernel.
        timing, x = best_of(run, seconds, time.thread_time)
        return timing.seconds / len(x), np.asarray(x)

    drawn = _draw(n, min(_MOST_ITEMS, max(2, int(block_bytes) // (64 * n * n))))
    operands, theirs = [drawn[kind] for kind in FUNCTIONS[name]], getattr(scipy.linalg, name)
    eager, few = (
        functools.partial(getattr(dl.eager, name), *operands),
        [x[:_SAMPLE] for x in operands],
    )
    with (
        tempfile.TemporaryDirectory() as cache,
        mock.patch.dict(os.environ, DASKLINALG_CACHE_DIR=cache),
    ):
        first, _ = once(eager)
    ours, lazy, labelled = (timed(run, budget) for run in (eager, *_lazy_calls(name, operands)))
    loop, expected = timed(lambda: np.stack(list(map(theirs, *few))), 0)
    over_batched = ""
    if np.lib.NumpyVersion(scipy.__version__) >= "1.16.0":
        ratio = timed(lambda: theirs(*few), 0)[0] / ours[0]
        over_batched = marked(ratio, ratio < _OVER_BATCHED)
    errors = (abs(x[:_SAMPLE] - expected).max((1, 2)) for _, x in (ours, lazy, labelled))
    is_right = all((error < _MOST_ERROR * abs(expected).max((1, 2))).all() for error in errors)
    over_loop = [marked(loop / t, loop / t < _OVER_LOOP) for t, _ in (ours, lazy, labelled)]
    cells = [figure(1e6 * ours[0]) if is_right else "WRONG", over_loop[0], over_batched]
    return [
        name,
        str(n),
        *cells,
        *over_loop[1:],
        marked(first, first > _LONGEST_FIRST_CALL),
    ], is_right


def equations(
    words: Sequence[str], sizes: Sequence[int], block_bytes: float, budget: float
) -> tuple[str, bool]:
    """The table for the functions with one of the words, and whether all results were right.

    Where sizes share a kernel, only the first of them waits for it to compile.
    """
    names = [name for name in FUNCTIONS if any(word in name for word in words)]
    rows = {(name, n): _row(name, n, block_bytes, budget) for n in sizes for name in names}
    cells = [rows[name, n][0] for name in names for n in sizes]
    return table(_HEADER, cells), all(is_right for _, is_right in rows.values())
