"""Put millions of matrices through every simd operation, and tabulate the worst test ratios.

Run it with ``make soak``. Each cell gives the worst ratio of the simd back end, then that of the
lapack back end on the same matrices. The exit status is 1 if a ratio of the first reaches its
threshold, or one of its results lacks a required property.
"""

import argparse
import itertools
import multiprocessing
import os
import sys
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass

import dask
import numpy as np
from threadpoolctl import threadpool_limits

from tests.accuracy.matrices import DTYPES, Source
from tests.accuracy.trials import TRIALS, label
from tests.accuracy.trials.bench import Bench

#: Each shape's share of the matrices. It falls about as fast as the cost of judging one rises.
SQUARE_SHARES = {2: 3000, 3: 3000, 4: 2000, 5: 600, 8: 300, 13: 60, 16: 40, 32: 6, 50: 1, 64: 1}
OBLONG_SHARES = {(4, 2): 800, (2, 3): 800, (7, 5): 200, (4, 32): 20, (54, 4): 10, (20, 33): 3}

#: Bounds the memory of one batch, whose residuals take 32 bytes for each complex entry.
ENTRIES_PER_BATCH = 500_000

SIMD_TRIALS = {trial.name: trial for trial in TRIALS if trial.name not in ("eig", "eigvals")}

#: Options that run an algorithm of their own, and so are soaked beside the defaults.
EXTRA_OPTIONS = {
    "svd": [{"full_matrices": True}],
    "eigh": [{"generalized": True}],
    "lstsq": [{"weighted": True, "omit": True}],
}


@dataclass(frozen=True)
class Batch:
    name: str
    options: dict
    dtype: np.dtype
    shape: tuple[int, int]
    count: int
    seed: tuple[int, int]
    backends: tuple[str, str]
    awkward: bool


def plan(arguments):
    calls = [
        (name, options)
        for name in arguments.functions
        for options in [{}, *EXTRA_OPTIONS.get(name, [])]
    ]
    backends, serial = (arguments.backend, "lapack"), itertools.count()
    for (name, options), dtype in itertools.product(calls, DTYPES):
        shares = {(n, n): share for n, share in SQUARE_SHARES.items()}
        if not SIMD_TRIALS[name].square:
            shares |= OBLONG_SHARES
        per_share = arguments.count / (len(calls) * len(DTYPES) * sum(shares.values()))
        for shape, share in shares.items():
            remaining = int(np.ceil(share * per_share))
            while remaining > 0:
                # At least one matrix of each family, and always a partial pack.
                count = max(min(remaining, ENTRIES_PER_BATCH // max(shape) ** 2), 37) | 1
                seed = (arguments.seed, next(serial))
                yield Batch(name, options, dtype, shape, count, seed, backends, arguments.awkward)
                remaining -= count


def judge(batch):
    """The worst ratio of each back end by name, and a line for each fault of the first."""
    trial = SIMD_TRIALS[batch.name]
    source = Source(np.random.default_rng(batch.seed), batch.count, *batch.shape, batch.dtype)
    bench = Bench(source, batch.backends, awkward=batch.awkward)
    worst, faults = {}, []
    for name, verdict in trial.verdicts(bench, batch.options).items():
        if verdict.dtype != bool:
            worst[name] = verdict.max(-1)
        failed = ~trial.passes(verdict[0])
        if failed.any():
            families = ", ".join(np.unique(bench.families[failed]))
            faults.append(
                f"- {label(batch.name, batch.options)}, {batch.dtype}, {batch.shape}: '{name}' "
                f"fails for {failed.sum()} of {batch.count} matrices ({families})"
            )
    return worst, faults


def _start_worker():
    dask.config.set(scheduler="synchronous")
    threadpool_limits(1)


def _print_table(table):
    def print_row(*cells):
        print("|", " | ".join(map(str, cells)), "|")

    print_row("Function", "Ratio", "Threshold", *DTYPES)
    print_row("---", "---", *["---:"] * (1 + len(DTYPES)))
    for heading, cells in table.items():
        print_row(*heading, *("{:.1f} / {:.1f}".format(*cells[dtype]) for dtype in DTYPES))


def _parse_arguments():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--count", type=int, default=10_000_000, help="matrices in all, at least")
    parser.add_argument("--processes", type=int, default=os.cpu_count())
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--backend", default="simd", help="the back end to put beside lapack")
    parser.add_argument("--awkward", action="store_true", help="add the families beyond LAPACK's")
    parser.add_argument(
        "--functions", nargs="+", choices=SIMD_TRIALS, default=list(SIMD_TRIALS), metavar="NAME"
    )
    return parser.parse_args()


def main():
    arguments = _parse_arguments()
    batches = list(plan(arguments))
    table, all_faults = {}, []
    context = multiprocessing.get_context("spawn")
    with ProcessPoolExecutor(arguments.processes, context, _start_worker) as pool:
        for batch, (worst, faults) in zip(batches, pool.map(judge, batches), strict=True):
            all_faults += faults
            for name, ratios in worst.items():
                heading = label(batch.name, batch.options), name, SIMD_TRIALS[batch.name].threshold
                cells = table.setdefault(heading, {})
                cells[batch.dtype] = np.maximum(cells.get(batch.dtype, 0), ratios)

    total = sum(batch.count for batch in batches)
    print(f"Worst ratios over {total:,} matrices, as {arguments.backend} / lapack.\n")
    _print_table(table)
    print("", *(all_faults or ["Every matrix passes."]), sep="\n")
    return 1 if all_faults else 0


if __name__ == "__main__":
    sys.exit(main())
