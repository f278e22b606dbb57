"""Time per-item functions with loops and branches beside Numba, JAX and the plain Python loop.

Numba runs each twice: as it is written, and as an expert rewrites it.
"""

from __future__ import annotations

import functools
import importlib
import importlib.util
import math
import os
import statistics
import subprocess
import sys
import tempfile
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import dask
import numpy as np
from threadpoolctl import threadpool_limits

import dasklinalg as dl
from benchmarks import stacks, targets
from benchmarks.compare import Effort, on_each
from benchmarks.loop_jobs import JOBS, Job
from benchmarks.markdown import MISS, at_least, figure, marked, measurements, table
from benchmarks.stacks import Blocks
from benchmarks.timing import best_of, once, wait_until_idle

BY_NAME = {job.name: job for job in JOBS}
PEERS = {"numba": "Numba", "expert": "expert Numba", "jax": "JAX"}
KALMAN_STEPS = (100, 10_000)

_DISTINCT_ITEMS = 10_007
_CHECKED_ITEMS = 50
_FIRST_CALL_ITEMS = 20
_FIRST_CALL_LIMIT_SECONDS = 60

_FIRST_CALL = "from benchmarks.loops import first_call_here; print(first_call_here({!r}, **{!r}))"


class Outcome(NamedTuple):
    job: Job
    items: int
    #: For all items, of "ours", "loop" and each peer. One that refused or was wrong has none.
    seconds: dict[str, float]
    wrong: list[str]
    #: Our message, if we do not take the function.
    refusal: str | None

    def speed_up(self, peer: str) -> float | None:
        is_known = "ours" in self.seconds and peer in self.seconds
        return self.seconds[peer] / self.seconds["ours"] if is_known else None


def _outputs(result: Any) -> tuple[Any, ...]:
    return result if isinstance(result, tuple) else (result,)


def agree(found: Sequence[Any], expected: Sequence[Any]) -> bool:
    """To half the digits of each output's largest value, with NaN in the same places."""
    for ours, theirs in zip(map(np.asarray, found), expected, strict=True):
        if (ours.shape, ours.dtype) != (theirs.shape, theirs.dtype):
            return False
        tolerance = np.finfo(float).eps ** 0.5 * abs(np.nan_to_num(theirs)).max()
        if not np.allclose(ours, theirs, rtol=0, atol=tolerance, equal_nan=True):
            return False
    return True


def _blocks(job: Job, effort: Effort, scale: float) -> Blocks:
    """Equal blocks, as many for each core, of about `job.count` items in all."""
    count = max(2 * effort.blocks, int(scale * job.count))
    pool = job.operands(min(count, _DISTINCT_ITEMS), np.random.default_rng(0))
    pairs = list(zip(pool, job.batched(pool), strict=True))
    size = count * sum(x[0].nbytes for x, batched in pairs if batched)
    number = effort.blocks * math.ceil(size / effort.block_bytes / effort.blocks)
    length = max(2, count // number)
    return [
        tuple(stacks.repeated(np.roll(x, -k * length, 0), length) if b else x for x, b in pairs)
        for k in range(number)
    ]


def _as_dask(blocks: Blocks, batched: Sequence[bool]) -> list[Any]:
    """Shared operands stay NumPy arrays."""
    parts = [tuple(x for x, b in zip(block, batched, strict=True) if b) for block in blocks]
    lazy = iter(stacks.as_dask(parts, shares_matrices=False))
    return [next(lazy) if b else x for x, b in zip(blocks[0], batched, strict=True)]


def measure(job: Job, effort: Effort, libraries: Sequence[str], scale: float) -> Outcome:
    blocks = _blocks(job, effort, scale)
    batched = job.batched(blocks[0])
    items, checked = len(blocks) * len(blocks[0][0]), min(_CHECKED_ITEMS, len(blocks[0][0]))
    sample = [x[:checked] if b else x for x, b in zip(blocks[0], batched, strict=True)]
    with threadpool_limits(1, "blas"):
        loop, expected = best_of(lambda: job.loop(sample), effort.budget)
    seconds, wrong, refusal = {"loop": loop.seconds * items / checked}, [], None

    def enter(name: str, first_outputs: Any, run: Any) -> None:
        if agree([np.asarray(y[:checked]) for y in _outputs(first_outputs)], expected):
            seconds[name] = best_of(run, effort.budget)[0].seconds
        else:
            wrong.append(name)
        wait_until_idle()

    operands = _as_dask(blocks, batched)
    try:
        ours = dl.vectorize(job.function, signature=job.signature)
        outputs = dask.persist(*_outputs(ours(*operands)))
    except TypeError as error:
        refusal = str(error).partition("\n")[0]
    else:
        heads = dask.compute(*(y[:checked] for y in outputs))
        del outputs
        enter("ours", heads, lambda: dask.persist(*_outputs(ours(*operands))))
    if "numba" in libraries:
        function = _peer("numba").on_blocks(job, batched, expected)
        with threadpool_limits(1, "blas"), warnings.catch_warnings():
            warnings.filterwarnings("ignore", "(?s).*is faster on contiguous arrays")
            enter("numba", function(*sample), on_each(function, blocks, dask_threads=True))
    if "expert" in libraries:
        function = _peer("expert").on_blocks(job, sample, expected)
        enter("expert", function(*sample), on_each(function, blocks, dask_threads=True))
    if "jax" in libraries and _peer("jax").has(job):
        function = _peer("jax").on_blocks(job, batched)
        loaded = importlib.import_module("jax").device_put(blocks)
        # It has threads of its own, and deadlocks if two of dask's call it.
        enter("jax", function(*loaded[0]), on_each(function, loaded, dask_threads=False))
    return Outcome(job, items, seconds, wrong, refusal)


def _peer(library: str) -> Any:
    return importlib.import_module(f"benchmarks.loop_jobs.{library}_peer")


def _is_installed(peer: str) -> bool:
    return importlib.util.find_spec("numba" if peer == "expert" else peer) is not None


def first_call_here(name: str, **sizes: int) -> float:
    """The seconds from the function to a result on a few items, or NaN if we refuse it."""
    job = BY_NAME[name]
    operands = job.operands(_FIRST_CALL_ITEMS, np.random.default_rng(0), **sizes)
    vectorize = functools.partial(dl.vectorize, signature=job.signature)
    try:
        return once(lambda: dask.compute(vectorize(job.function)(*operands)))[0]
    except TypeError:
        return math.nan


def _first_call_cell(name: str, **sizes: int) -> str:
    return first_call_cell(_FIRST_CALL.format(name, sizes), targets.LOOP_FIRST_CALL_SECONDS)


def first_call_cell(program: str, target: float) -> str:
    """The seconds that the program prints in a new process, on an empty compile cache."""
    backend = dask.config.get("dasklinalg.backend", "auto")
    with tempfile.TemporaryDirectory() as cache:
        try:
            printed = subprocess.check_output(
                [sys.executable, "-c", program],
                cwd=Path(__file__).parents[1],
                env=os.environ
                | {"DASKLINALG_CACHE_DIR": cache, "DASK_DASKLINALG__BACKEND": backend},
                timeout=_FIRST_CALL_LIMIT_SECONDS,
            )
        except subprocess.TimeoutExpired:
            return f"> {_FIRST_CALL_LIMIT_SECONDS} {MISS}"
    seconds = float(printed)
    if math.isnan(seconds):
        return f"refused {MISS}"
    return marked(seconds, seconds > target)


def _row(outcome: Outcome, libraries: Sequence[str]) -> list[str]:
    def time(name: str) -> str:
        if name in outcome.seconds:
            return figure(1e9 * outcome.seconds[name] / outcome.items)
        if name in outcome.wrong:
            return "WRONG"
        return f"refused {MISS}" if name == "ours" else ""

    def speed_up(peer: str) -> str:
        ratio = outcome.speed_up(peer)
        return "" if ratio is None else marked(ratio, ratio < targets.LOOP_SPEED_UP[peer])

    job = outcome.job
    return [
        f"{job.name} *" if job.changed_for_numba and "numba" in libraries else job.name,
        f"{outcome.items:,}",
        *map(speed_up, libraries),
        *map(time, ["ours", *libraries, "loop"]),
        _first_call_cell(job.name) if outcome.refusal is None else "",
    ]


def _summary(outcomes: Sequence[Outcome], libraries: Sequence[str]) -> list[list[str]]:
    right = sum("ours" in outcome.seconds for outcome in outcomes)
    count = f"{right} {MISS}" if right < len(outcomes) else str(right)
    rows = [["jobs that we run as written", count, str(len(outcomes))]]
    for peer in libraries:
        if ratios := [ratio for outcome in outcomes if (ratio := outcome.speed_up(peer))]:
            label = f"over {PEERS[peer]}, geometric mean of {len(ratios)}"
            mean = statistics.geometric_mean(ratios)
            rows.append(at_least(label, mean, targets.LOOPS_GEOMETRIC_MEAN[peer]))
            rows.append(
                at_least(f"over {PEERS[peer]}, least", min(ratios), targets.LOOP_SPEED_UP[peer])
            )
    if any(outcome.job.name == "kalman" for outcome in outcomes):
        for steps in KALMAN_STEPS:
            label = f"first call of kalman at {steps:,} steps, s"
            cell = _first_call_cell("kalman", steps=steps)
            rows.append([label, cell, f"≤ {targets.LOOP_FIRST_CALL_SECONDS}"])
    return rows


def loops(
    jobs: Sequence[Job], effort: Effort, libraries: Sequence[str], scale: float
) -> tuple[str, bool]:
    """The tables, and whether all results were right. A refusal is only a missed target."""
    libraries = [name for name in PEERS if name in libraries and _is_installed(name)]
    outcomes, rows = [], []
    for job in jobs:
        outcomes.append(measure(job, effort, libraries, scale))
        rows.append(_row(outcomes[-1], libraries))
        print(*rows[-1], sep="  ", file=sys.stderr)
    peers = [PEERS[name] for name in libraries]
    times = (f"{name}, ns" for name in ["ours", *peers, "plain loop"])
    header = ["Job", "items", *(f"over {name}" for name in peers), *times, "first call, s"]
    parts = [table(header, rows), measurements(_summary(outcomes, libraries))]
    if "numba" in libraries and any(job.changed_for_numba for job in jobs):
        parts.insert(1, "\\* Numba needs the function changed.\n")
    parts += [f"- {x.job.name} is refused: {x.refusal}" for x in outcomes if x.refusal is not None]
    return "\n".join(parts), not any(outcome.wrong for outcome in outcomes)
