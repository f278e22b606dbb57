"""What someone with a NumPy array waits for: a large call, a tiny one, and the very first."""

from __future__ import annotations

import functools
import os
import subprocess
import sys
import tempfile

import numpy as np

import dasklinalg as dl
from benchmarks import checks, targets
from benchmarks.jobs import JOBS
from benchmarks.markdown import at_least, at_most, figure, marked, measurements, table, untargeted
from benchmarks.matrices import gaussian, positive_definite
from benchmarks.timing import best_of

_FIRST_RESULT = """
import time
start = time.perf_counter()
import numpy, dasklinalg
dasklinalg.svd(numpy.random.default_rng(0).random((10, 3, 3))).compute()
print(time.perf_counter() - start)
"""


def latency(scale: float, budget: float) -> str:
    a = gaussian((max(10, int(1e6 * scale)), 3, 3), "float64")
    dl.svd(a[:10]).compute()
    ours, factors = best_of(lambda: dl.svd(a).compute(), 4 * budget)
    if not checks.agree(checks.svd(a, *factors), "float64"):
        raise SystemExit("The SVD is wrong.")
    call, _ = best_of(lambda: dl.svd(a), budget)
    numpy, _ = best_of(lambda: np.linalg.svd(a), 4 * budget)
    ten, _ = best_of(lambda: dl.svd(a[:10]).compute(), budget)
    rows = [
        untargeted(f"SVD of {len(a):,} matrices of 3 x 3 from memory, ms", 1e3 * ours.seconds),
        untargeted("of which the call, with its copy of the operand, ms", 1e3 * call.seconds),
        untargeted("the same by numpy.linalg.svd, ms", 1e3 * numpy.seconds),
        at_least("speed-up", numpy.seconds / ours.seconds, targets.FROM_MEMORY_SPEED_UP),
        at_most("SVD of ten matrices, ms", 1e3 * ten.seconds, targets.TEN_MATRICES_MS),
    ]
    with tempfile.TemporaryDirectory() as cache:
        for state, target in targets.FIRST_RESULT_SECONDS.items():
            label = f"first result in a new process, {state} compile cache, s"
            rows.append(at_most(label, _first_result_seconds(cache), target))
    return measurements(rows)


def eager_latency(budget: float) -> str:
    """Of each function that takes one 3 x 3 matrix, or two, and of the small whole jobs."""
    a = positive_definite((1000, 3, 3), "float64")
    rows = []
    for name in sorted(set(dl.eager.__all__).intersection(dir(np.linalg)) - {"lstsq"}):
        operands = {"solve": (a, a), "matmul": (a, a), "matrix_power": (a, 3)}.get(name, (a,))
        ten = [x[:10] if x is a else x for x in operands]
        ours, numpys = getattr(dl.eager, name), getattr(np.linalg, name)
        ours(*operands)
        few, many, theirs = (
            1e6 * best_of(functools.partial(function, *arguments), budget)[0].seconds
            for function, arguments in ((ours, ten), (ours, operands), (numpys, operands))
        )
        is_slow = theirs / many < targets.EAGER_THOUSAND_MATRICES_SPEED_UP
        ten_cell = marked(few, few > targets.EAGER_TEN_MATRICES_MICROSECONDS)
        rows.append([name, ten_cell, figure(many), marked(theirs / many, is_slow)])
    return table(["", "ten, µs", "1,000, µs", "speed-up over NumPy"], rows + _eager_jobs(budget))


def _eager_jobs(budget: float) -> list[list[str]]:
    rows = []
    for job in (job for job in JOBS if job.order <= targets.SMALL_JOB_ORDER):
        ours = dl.eager.vectorize(job.ours.__wrapped__, signature=job.ours.signature)
        operands = job.operands(np.random.default_rng(0), 1000)
        calls = [
            functools.partial(ours, *(x[:10] for x in operands)),
            functools.partial(ours, *operands),
            functools.partial(job.batched, np, *operands),
        ]
        calls[0](), calls[1]()  # Either may compile.
        few, many, theirs = (1e6 * best_of(call, budget)[0].seconds for call in calls)
        ten_cell = marked(few, few > targets.EAGER_JOB_MICROSECONDS)
        rows.append([job.name, ten_cell, figure(many), figure(theirs / many)])
    return rows


def _first_result_seconds(cache: str) -> float:
    environment = os.environ | {"DASKLINALG_CACHE_DIR": cache}
    return float(subprocess.check_output([sys.executable, "-c", _FIRST_RESULT], env=environment))
