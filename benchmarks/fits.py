"""Time curve_fit, nnls and robust_regress beside what a user would run in their place.

We and Numba fit all series, on the same blocks and dask threads. The others are timed on a sample,
and scaled. Optimistix has threads of its own. The loops over SciPy and statsmodels, and xarray's
`curvefit`, hold the GIL, so they run on one core and their time is divided by the number of cores:
they are credited with a pool of processes that scales perfectly and costs nothing.
"""

from __future__ import annotations

import importlib
import importlib.util
import sys
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import dask
import numpy as np
from dask.system import CPU_COUNT
from threadpoolctl import threadpool_limits

from benchmarks import stacks, targets
from benchmarks.compare import Effort, on_each
from benchmarks.fit_jobs import FITS, Curve, Fit
from benchmarks.loops import first_call_cell
from benchmarks.markdown import figure, marked, table
from benchmarks.stacks import Blocks
from benchmarks.timing import Run, best_in_turns, best_of, once, wait_until_idle

BY_NAME = {fit.name: fit for fit in FITS}
#: Those of curve_fit. The reference's loop always runs, since it checks the others.
PEERS = {"xarray": "xarray", "numba": "Numba", "optimistix": "Optimistix"}

_DISTINCT_SERIES = 10_007
_CHECKED_SERIES = 128
#: Long enough that the cost of a call does not count.
_PEER_SAMPLE = 1024
_FIRST_CALL_SERIES = 20
_FIRST_CALL = "from benchmarks.fits import first_call_here; print(first_call_here({!r}))"

_DIRTY_SHARE = 0.01
_DIRTY_SCALE = 0.5
_NOISE = "pure noise"
_SPOILERS: dict[str, Callable[[Any, np.random.Generator], Any]] = {
    "flat": lambda y, rng: np.ones_like(y),
    "all NaN": lambda y, rng: np.full_like(y, np.nan),
    "too short": lambda y, rng: np.where(np.arange(y.shape[1]) < 1, y, np.nan),
    "times 1e200": lambda y, rng: 1e200 * y,
    _NOISE: lambda y, rng: rng.normal(size=y.shape),
}


class Outcome(NamedTuple):
    fit: Fit
    series: int
    #: For each series, of "ours", "loop" and each peer. One that was wrong has none.
    seconds: dict[str, float]
    wrong: list[str]


def _blocks(fit: Fit, a: Any, b: Any, effort: Effort, scale: float) -> Blocks:
    size = b[0].nbytes + (0 if fit.shared else a[0].nbytes)
    length = max(2, int(scale * min(effort.block_bytes / size, fit.most_series)))

    def block(pool: Any, k: int) -> Any:
        return stacks.repeated(np.roll(pool, -k * length, 0), length)

    return [(a if fit.shared else block(a, k), block(b, k)) for k in range(effort.blocks)]


def _persisting(fit: Fit, blocks: Blocks) -> Run:
    """A shared operand stays a NumPy array."""
    shared = blocks[0][: fit.shared]
    lazy = stacks.as_dask([block[fit.shared :] for block in blocks], shares_matrices=False)
    return lambda: dask.persist(*fit.ours(*shared, *lazy))


def measure(fit: Fit, effort: Effort, libraries: Sequence[str], scale: float) -> Outcome:
    operands = fit.operands(min(_DISTINCT_SERIES, fit.most_series), np.random.default_rng(0))
    blocks = _blocks(fit, *operands, effort, scale)
    a, b = blocks[0]
    series, checked = len(blocks) * len(b), min(_CHECKED_SERIES, len(b))
    sample = a if fit.shared else a[:checked], b[:checked]
    seconds: dict[str, float] = {}
    wrong: list[str] = []

    def enter(name: str, run: Run, count: int, warm_up: Callable[[], Any]) -> None:
        heads = dask.compute(*(y[:checked] for y in warm_up()))
        if fit.agrees(*sample, [np.asarray(y) for y in heads], expected):
            seconds[name] = best_of(run, effort.budget)[0].seconds / count
        else:
            wrong.append(name)
        wait_until_idle()

    def enter_peer(name: str) -> None:
        function = importlib.import_module(f"benchmarks.fit_jobs.{name}_peer").on_block(fit)
        if name == "numba":
            run = on_each(function, blocks, dask_threads=True)
            enter(name, run, series, lambda: function(*sample))
        else:
            ys = b[:_PEER_SAMPLE]
            count = len(ys) * (CPU_COUNT if name == "xarray" else 1)
            enter(name, lambda: function(a, ys), count, lambda: function(a, ys))

    with threadpool_limits(1, "blas"):
        expected = fit.loop(*sample)
        loop, _ = best_of(lambda: fit.loop(*sample), effort.budget)
        seconds["loop"] = loop.seconds / checked / CPU_COUNT
        for name in libraries:
            enter_peer(name)
    ours = _persisting(fit, blocks)
    enter("ours", ours, series, ours)
    return Outcome(fit, series, seconds, wrong)


def first_call_here(name: str) -> float:
    """The seconds from the call to a result on a few series."""
    fit = BY_NAME[name]
    operands = fit.operands(_FIRST_CALL_SERIES, np.random.default_rng(0))
    return once(lambda: dask.compute(*fit.ours(*operands)))[0]


def _cells(outcome: Outcome, libraries: Sequence[str]) -> dict[str, str]:
    fit, seconds = outcome.fit, outcome.seconds

    def speed_up(peers: Sequence[str], target: float) -> str:
        times = [seconds[name] for name in peers if name in seconds]
        if not times or "ours" not in seconds:
            return ""
        ratio = min(times) / seconds["ours"]
        return marked(ratio, ratio < target)

    cells = {
        fit.function: fit.label,
        "series": f"{outcome.series:,}",
        "target": f"≥ {figure(fit.target).removesuffix('.0')}",
        f"over {fit.reference}": speed_up(["loop"], fit.target),
    }
    if "xarray" in libraries:
        cells["over xarray"] = speed_up(["xarray"], fit.target)
    if compiled := [name for name in libraries if name != "xarray"]:
        target = targets.CURVE_FIT_OVER_COMPILED
        cells[f"over compiled (≥ {target})"] = speed_up(compiled, target)
    names = {"ours": "ours", "loop": fit.reference} | {name: PEERS[name] for name in libraries}
    for name, heading in names.items():
        cells[f"{heading}, ns"] = figure(1e9 * seconds[name]) if name in seconds else "WRONG"
    limit = targets.FIT_FIRST_CALL_SECONDS
    cells[f"first call, s (≤ {limit})"] = first_call_cell(_FIRST_CALL.format(fit.name), limit)
    return cells


def _dirty_row(fit: Curve, effort: Effort, scale: float) -> list[str]:
    rng = np.random.default_rng(0)
    x, clean = fit.operands(_DISTINCT_SERIES, rng)
    is_dirty = rng.random((len(clean), 1)) < _DIRTY_SHARE
    pools = [clean, *(np.where(is_dirty, spoil(clean, rng), clean) for spoil in _SPOILERS.values())]
    runs = [_persisting(fit, _blocks(fit, x, y, effort, _DIRTY_SCALE * scale)) for y in pools]
    clean_time, *times = best_in_turns(runs, effort.budget)
    limits = (
        targets.NOISE_OVER_CLEAN if x == _NOISE else targets.DIRTY_OVER_CLEAN for x in _SPOILERS
    )
    ratios = zip(np.divide(times, clean_time), limits, strict=True)
    return [fit.label, *(marked(ratio, ratio > limit) for ratio, limit in ratios)]


def fits(
    names: Sequence[str], effort: Effort, libraries: Sequence[str], scale: float
) -> tuple[str, bool]:
    """The tables, and whether all results were right."""
    installed = [name for name in PEERS if name in libraries and importlib.util.find_spec(name)]
    tables: dict[str, list[dict[str, str]]] = {}
    dirty, correct = [], True
    for fit in (BY_NAME[name] for name in names):
        peers = installed if isinstance(fit, Curve) else []
        outcome = measure(fit, effort, peers, scale)
        correct &= not outcome.wrong
        cells = _cells(outcome, peers)
        tables.setdefault(fit.function, []).append(cells)
        print(fit.function, *cells.values(), sep="  ", file=sys.stderr)
        if isinstance(fit, Curve):
            dirty.append(_dirty_row(fit, effort, scale))
    parts = [table(list(rows[0]), [list(row.values()) for row in rows]) for rows in tables.values()]
    parts.append(
        f"Times are per series, on {CPU_COUNT} cores. Those of SciPy, statsmodels and xarray are"
        f" one core's, divided by {CPU_COUNT}.\n"
    )
    if dirty:
        parts.append(
            f"### Time with {100 * _DIRTY_SHARE:g} % of the series spoiled, over clean time"
            f" (at most {targets.DIRTY_OVER_CLEAN}, and {targets.NOISE_OVER_CLEAN} for noise)\n"
        )
        parts.append(table(["curve_fit", *_SPOILERS], dirty))
    return "\n".join(parts), correct
