"""Every size on each CPU back end: where they cross, and whether ``auto`` follows."""

from __future__ import annotations

import math
import sys
import time
from collections.abc import Iterator
from functools import partial

import dask
import scipy.linalg  # noqa: F401  (Its BLAS must be loaded before its threads can be limited.)
from threadpoolctl import threadpool_limits

import dasklinalg as dl
from benchmarks import stacks, targets
from benchmarks.cases import Case
from benchmarks.markdown import figure, shape_label, table
from benchmarks.timing import Run, time_sample

SIZES = [*range(1, 65), 72, 80, 96, 112, 128]
RECTANGLES = [(64, 3), (54, 4), (200, 8), (1000, 4), (128, 32), (4, 32), (3, 64), (16, 128)]

# Whole packs at any vector width, so that no lane idles.
_LENGTH_STEP = 32
_MOST_BYTES = 2**23

#: Seconds per matrix by back end; infinite where it refuses.
Rates = dict[str, float]


def sweep(
    cases: list[Case], sizes: list[int], dtypes: list[str], least: float, details: bool
) -> str:
    crossovers, off, times = [], [], []
    for case in cases:
        crossovers.append([case.name])
        for dtype in dtypes:
            print(f"{case.name} {dtype}", file=sys.stderr)
            with threadpool_limits(1):  # As when every core has a block.
                rates = {
                    shape: _confirmed(case, shape, dtype, least) for shape in _shapes(case, sizes)
                }
            crossovers[-1].append(str(crossover({n: r for (m, n), r in rates.items() if m == n})))
            for shape, rate in rates.items():
                row = [f"{case.name} {shape_label(*shape)} {dtype}"]
                row += [figure(1e9 * s) if s < math.inf else "refused" for s in rate.values()]
                row.append(figure(_regret(rate)))
                times.append(row)
                if _regret(rate) > targets.AUTO_OVER_BEST_BACKEND:
                    off.append(row)
    header = ["ns per matrix", "auto", "simd", "lapack", "auto / best"]
    parts = [
        "The size up to which simd is the better choice:\n",
        table(["", *dtypes], crossovers),
        f"auto takes over {targets.AUTO_OVER_BEST_BACKEND} times the better back end"
        f" in {len(off)} of {len(times)} cells.\n",
    ]
    if listed := times if details else off:
        parts.append(table(header, listed))
    return "\n".join(parts)


def crossover(rates: dict[int, Rates]) -> int:
    """The limit for simd that loses least over all sizes, so one noisy size cannot move it far."""
    loss, losses = 0.0, {0: 0.0}
    for n, rate in sorted(rates.items()):
        loss += math.log(rate["simd"] / rate["lapack"])
        losses[n] = loss
    return min(losses, key=losses.__getitem__)


def _shapes(case: Case, sizes: list[int]) -> Iterator[tuple[int, int]]:
    yield from ((n, n) for n in sizes)
    if case.rectangular:
        yield from (shape for shape in RECTANGLES if min(shape) <= max(sizes))


def _regret(rates: Rates) -> float:
    return rates["auto"] / min(rates["simd"], rates["lapack"])


def _confirmed(case: Case, shape: tuple[int, int], dtype: str, least: float) -> Rates:
    """Short runs are noisy, so a cell that looks off gets longer ones before it is reported."""
    limit = max(_LENGTH_STEP, stacks.matrices_in(_MOST_BYTES, shape, dtype))
    blocks = stacks.make_blocks(stacks.make_pool(case, shape, dtype), 1, limit)
    start = _LENGTH_STEP * max(1, 512 // math.prod(shape))

    def run_on(backend: str, length: int) -> Run:
        with dask.config.set({"dasklinalg.backend": backend}):
            outputs = case(*stacks.as_dask(stacks.shorten(blocks, length)))
        # Optimized once and for all, or dask would take a good part of so short a run.
        graph = dict(dask.optimize(*outputs)[0].dask)
        return partial(dask.get, graph, [output.__dask_keys__() for output in outputs])

    def rate(backend: str, seconds: float) -> float:
        try:
            run_on(backend, 1)()
        except dl.BackendError:
            return math.inf
        # The block runs in this thread, whose own clock does not see other work on the machine.
        sample = time_sample(partial(run_on, backend), start, limit, seconds, time.thread_time)
        return sample.seconds_per_item

    rates = {backend: rate(backend, least) for backend in ("auto", "simd", "lapack")}
    if _regret(rates) > targets.AUTO_OVER_BEST_BACKEND:
        rates = {backend: rate(backend, 4 * least) for backend in rates}
    return rates
