"""What a callback costs beside the plain loop, and what it saves beside ``backend="python"``."""

from __future__ import annotations

import time
from collections.abc import Callable
from typing import Any, NamedTuple

import dask.array as da
import numpy as np
import scipy.special

import dasklinalg as dl
from benchmarks.markdown import marked, table
from benchmarks.timing import once
from dasklinalg import eager

#: The most that a function that is only a callback may take, as a multiple of the plain loop.
MOST_OVERHEAD = 1.1
#: The least that the compiled filter must gain over ``backend="python"``.
LEAST_GAIN = 50
_ITEMS, _FILTER_STEPS = 50_000, 200


def _bessel(x: Any) -> Any:
    return scipy.special.i0e(x @ x) * scipy.special.j0(x[0] - x[1])


def _centred(x: Any) -> Any:
    return x - x.mean()


def _extremes(x: Any) -> Any:
    return x.min(), x.max()


def _solved(a: Any) -> Any:
    return np.linalg.solve(a, a[0] + 1)


def _main_axis(a: Any) -> Any:
    return abs(np.linalg.eigh(a)[1][:, -1])


def _filtered(series: Any) -> Any:
    level, variance = 0.0, 1.0
    for value in series:
        gain = (variance + 0.1) / (variance + 1.1)
        level, variance = level + gain * (value - level), (1 - gain) * (variance + 0.1)
    return scipy.special.i0e(level)


class _Case(NamedTuple):
    name: str
    function: Callable[[Any], Any]
    signature: str
    is_matrix: bool = False


_CASES = [
    _Case("two Bessel functions", _bessel, "(n)->()"),
    _Case("a centred vector", _centred, "(n)->(n)"),
    _Case("two outputs", _extremes, "(n)->(),()"),
    _Case("`solve`, 3 x 3", _solved, "(n,n)->(n)", True),
    _Case("`eigh`, 3 x 3", _main_axis, "(n,n)->(n)", True),
]


def _best_times(runs: list[Callable[[], Any]], budget: float) -> tuple[list[float], list[Any]]:
    """In processor time. The runs alternate, so that a busy machine slows all of them alike."""
    results = [run() for run in runs]
    rounds: list[list[float]] = []
    while len(rounds) < 3 or np.sum(rounds) < budget * len(runs):
        rounds.append([once(run, time.process_time)[0] for run in runs])
    return np.min(rounds, axis=0).tolist(), results


def _overheads(case: _Case, count: int, budget: float) -> tuple[list[str], bool]:
    data = np.random.default_rng(0).random((count, 3, 3) if case.is_matrix else (count, 3))
    data = data @ data.mT + np.eye(3) if case.is_matrix else data
    function, blocks = case.function, da.from_array(data, -1)
    at_once, lazy = (x.vectorize(function, signature=case.signature) for x in (eager, dl))
    outer = eager.vectorize(lambda x: lazy(x, backend="python"), signature=case.signature)
    (plain, *ours), (expected, *results) = _best_times(
        [
            lambda: np.array([function(x) for x in data]),
            lambda: at_once(data, backend="python"),
            lambda: lazy(blocks, backend="python").compute(scheduler="sync"),
            lambda: outer(data),
        ],
        budget,
    )
    arrays = (np.transpose(x) if isinstance(x, tuple) else x for x in results)
    ratios = (marked(x / plain, x > MOST_OVERHEAD * plain) for x in ours)
    is_right = all(np.allclose(x, expected) for x in arrays)
    return [case.name, f"{1e6 * plain / count:.1f} µs", *ratios], is_right


def _gain(count: int, budget: float) -> tuple[list[str], bool]:
    series = np.random.default_rng(0).normal(size=(count, _FILTER_STEPS))
    few = series[: max(1, count // 50)]
    filtered = eager.vectorize(_filtered, signature="(n)->()")
    (loop, compiled), (expected, found) = _best_times(
        [lambda: filtered(few, backend="python"), lambda: filtered(series)], budget
    )
    loop, compiled = loop / len(few), compiled / count
    gain = marked(loop / compiled, loop < LEAST_GAIN * compiled)
    name = f"a filter of {_FILTER_STEPS} steps, then `i0e`"
    row = [name, f"{1e6 * loop:.1f} µs", f"{1e6 * compiled:.2f} µs", gain]
    return row, np.allclose(found[: len(few)], expected)


def callbacks(scale: float, budget: float) -> tuple[str, bool]:
    """Two tables, and whether all results were right."""
    count = max(10, int(scale * _ITEMS))
    rows, checks = zip(*(_overheads(case, count, budget) for case in _CASES), strict=True)
    row, is_right = _gain(count, budget)
    overheads = ["Function", "Plain loop, per item", "Eager", "Lazy", "Inside a compiled function"]
    gains = ["Function", '`backend="python"`, per item', "`auto`, per item", "Gain"]
    return f"{table(overheads, rows)}\n{table(gains, [row])}", is_right and all(checks)
