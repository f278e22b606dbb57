"""Put millions of matrices through every simd operation, and tabulate the worst test ratios.

Run it with ``make soak``. Each cell gives the worst ratio of the simd back end, then that of the
lapack back end on the same matrices. A second table holds users' families against LAPACK's own
error. The exit status is 1 if a ratio of the first back end reaches its threshold, or one of its
results lacks a required property.
"""

import argparse
import contextlib
import itertools
import multiprocessing
import os
import sys
from collections import Counter, defaultdict
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from unittest import mock

import dask
import numpy as np
from threadpoolctl import threadpool_limits

from dasklinalg._runtime.backends import simd
from tests.linalg.accuracy import comparisons
from tests.linalg.accuracy.matrices import DTYPES, Source
from tests.linalg.accuracy.trials import TRIALS, label
from tests.linalg.accuracy.trials.bench import Bench

#: Each shape's share of the matrices. It falls about as fast as the cost of judging one rises.
SQUARE_SHARES = {2: 3000, 3: 3000, 4: 2000, 5: 600, 8: 300, 13: 60, 16: 40, 32: 6, 50: 1, 64: 1}
OBLONG_SHARES = {(4, 2): 800, (2, 3): 800, (7, 5): 200, (4, 32): 20, (54, 4): 10, (20, 33): 3}

#: Bounds the memory of one batch, whose residuals take 32 bytes for each complex entry.
ENTRIES_PER_BATCH = 500_000

#: The entries in all the matrices of one comparison, for each million of the soak's count.
COMPARED_ENTRIES = 20_000

SIMD_TRIALS = {trial.name: trial for trial in TRIALS}

#: Options that run an algorithm of their own, and so are soaked beside the defaults.
EXTRA_OPTIONS = {
    "svd": [{"full_matrices": True}],
    "schur": [{"sort": "lhp"}],
    "eigh": [{"generalized": True}],
    "solve_banded": [{"below": 3, "above": 2}],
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


@contextlib.contextmanager
def counting_matrices():
    """Of the matrices that go through kernels, how many they take and how many fall back."""
    counts, run_kernel = Counter(), simd.Kernel.run

    def counting(kernel, operands, outputs, info):
        any_unfinished = run_kernel(kernel, operands, outputs, info)
        counts.update(taken=len(info), fell_back=int((info == simd.UNFINISHED).sum()))
        return any_unfinished

    with mock.patch.object(simd.Kernel, "run", counting):
        yield counts


def judge(batch):
    """The worst ratio of each back end by name, the faults of the first, and its counts."""
    trial = SIMD_TRIALS[batch.name]
    source = Source(np.random.default_rng(batch.seed), batch.count, *batch.shape, batch.dtype)
    bench = Bench(source, batch.backends, awkward=batch.awkward)
    worst, faults = {}, []
    with counting_matrices() as counts:
        verdicts = trial.verdicts(bench, batch.options)
    for name, verdict in verdicts.items():
        if verdict.dtype != bool:
            worst[name] = verdict.max(-1)
        failed = ~trial.passes(verdict[0])
        if failed.any():
            families = ", ".join(np.unique(bench.families[failed]))
            faults.append(
                f"- {label(batch.name, batch.options)}, {batch.dtype}, {batch.shape}: '{name}' "
                f"fails for {failed.sum()} of {batch.count} matrices ({families})"
            )
    return worst, faults, counts


def plan_comparisons(arguments):
    for name, family in comparisons.FAMILIES.items():
        quantities = [quantity for quantity in family.quantities if quantity in arguments.functions]
        for quantity, shape, dtype in itertools.product(quantities, family.shapes, DTYPES):
            entries = COMPARED_ENTRIES * arguments.count // 1_000_000
            count = max(min(entries // (shape[0] * shape[1]), arguments.count // 10_000), 11)
            source = Source(np.random.default_rng(arguments.seed), count, *shape, dtype)
            yield name, quantity, source, arguments.backend


def _start_worker():
    dask.config.set(scheduler="synchronous")
    threadpool_limits(1)


def _print_table(headings, rows):
    rule = ["---", "---", *["---:"] * (len(headings) - 2)]
    for cells in (headings, rule, *rows):
        print("|", " | ".join(map(str, cells)), "|")


def _soak_test_types(pool, arguments):
    batches = list(plan(arguments))
    table, counts, all_faults = {}, defaultdict(Counter), []
    for batch, (worst, faults, seen) in zip(batches, pool.map(judge, batches), strict=True):
        all_faults += faults
        function = label(batch.name, batch.options)
        counts[function].update(seen)
        for name, ratios in worst.items():
            cells = table.setdefault((function, name, SIMD_TRIALS[batch.name].threshold), {})
            cells[batch.dtype] = np.maximum(cells.get(batch.dtype, 0), ratios)

    def row(heading, cells):
        share = counts[heading[0]]["fell_back"] / max(counts[heading[0]]["taken"], 1)
        return *heading, *("{:.1f} / {:.1f}".format(*cells[t]) for t in DTYPES), f"{share:.1%}"

    total = sum(batch.count for batch in batches)
    print(f"Worst ratios over {total:,} matrices, as {arguments.backend} / lapack.\n")
    headings = ["Function", "Ratio", "Threshold", *DTYPES, "Fell back"]
    _print_table(headings, itertools.starmap(row, table.items()))
    return all_faults


def _soak_users_families(pool, arguments):
    cases, table = list(plan_comparisons(arguments)), defaultdict(list)
    for case, ratios in zip(cases, pool.map(_compare, cases), strict=True):
        table[case[:2]] += list(ratios)

    def row(heading, ratios):
        figures = (f"{figure:.1f}" for figure in np.quantile(ratios, [0.5, 0.99, 1]))
        return *heading, f"{len(ratios):,}", *figures

    print(f"\nErrors of {arguments.backend} over LAPACK's, in the worst entry of each matrix.\n")
    headings = ["Family", "Function", "Matrices", "Median", "99 %", "Worst"]
    _print_table(headings, itertools.starmap(row, table.items()))
    return [
        f"- {quantity} of {family}: errors reach {comparisons.THRESHOLD} times LAPACK's"
        for (family, quantity), ratios in table.items()
        if not comparisons.passes(quantity, np.array(ratios))
    ]


def _compare(case):
    return comparisons.ratios(*case)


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
    context = multiprocessing.get_context("spawn")
    with ProcessPoolExecutor(arguments.processes, context, _start_worker) as pool:
        faults = _soak_test_types(pool, arguments) + _soak_users_families(pool, arguments)
    print("", *(faults or ["Everything passes."]), sep="\n")
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main())
