"""Time whole jobs beside batched NumPy and ``jax.jit``, on the same blocks and the same cores."""

from __future__ import annotations

import functools
import importlib.util
import os
import statistics
import sys
import tempfile
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple
from unittest import mock

import dask
import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks import stacks, targets
from benchmarks.compare import Effort, on_each, plain_copies
from benchmarks.jobs import Job
from benchmarks.markdown import figure, marked, table
from benchmarks.stacks import Blocks
from benchmarks.timing import best_of, once, wait_until_idle

_DISTINCT_MATRICES = 1009


class Outcome(NamedTuple):
    job: Job
    correct: bool
    #: Of the first call, which compiles.
    first_call: float
    matrices: int
    seconds: float
    copy_seconds: float
    peers: dict[str, float]

    @property
    def speed_up(self) -> float:
        return min(self.peers.values()) / self.seconds

    @property
    def missed(self) -> bool:
        is_at_the_limit = self.seconds <= targets.COPIES * self.copy_seconds
        is_small = self.job.order <= targets.SMALL_JOB_ORDER and not is_at_the_limit
        return self.speed_up < (targets.SMALL_JOB_SPEED_UP if is_small else targets.JOB_SPEED_UP)


def _outputs(result: Any) -> list[Any]:
    return list(result) if isinstance(result, tuple) else [result]


def _blocks(job: Job, effort: Effort) -> Blocks:
    pool = job.operands(np.random.default_rng(0), _DISTINCT_MATRICES)
    length = max(2, int(effort.block_bytes // sum(operand[0].nbytes for operand in pool)))
    return [tuple(stacks.repeated(x, length) for x in pool) for _ in range(effort.blocks)]


def _agree(found: Sequence[Any], expected: Sequence[Any]) -> bool:
    """To half the digits. Of integers, a near tie may tip one in a hundred."""
    for ours, theirs in zip(found, expected, strict=True):
        if (ours.shape, ours.dtype) != (theirs.shape, theirs.dtype):
            return False
        if ours.dtype.kind == "i":
            if np.mean(ours != theirs) > 0.01:
                return False
        elif not abs(ours - theirs).max() <= np.finfo(ours.dtype).eps ** 0.5 * abs(theirs).max():
            return False
    return True


def _time_peers(
    job: Job, blocks: Blocks, budget: float, libraries: Sequence[str]
) -> dict[str, float]:
    with threadpool_limits(1, "blas"):
        run = on_each(functools.partial(job.batched, np), blocks, dask_threads=True)
        peers = {"NumPy": best_of(run, budget)[0].seconds}
    if "jax" in libraries and importlib.util.find_spec("jax"):
        jax = importlib.import_module("jax")
        jax.config.update("jax_enable_x64", True)
        compiled = jax.jit(functools.partial(job.batched, jax.numpy))
        loaded = [jax.device_put(block) for block in blocks]
        # It has threads of its own, and deadlocks if two of dask's call it.
        run = on_each(lambda *block: jax.block_until_ready(compiled(*block)), loaded, False)
        run()
        peers["JAX"] = best_of(run, budget)[0].seconds
    wait_until_idle()
    return peers


def measure(job: Job, effort: Effort, libraries: Sequence[str]) -> Outcome:
    blocks = _blocks(job, effort)
    operands = stacks.as_dask(blocks, shares_matrices=False)

    def persisting(function: Callable[..., Any]) -> Callable[[], Any]:
        return lambda: dask.persist(*_outputs(function(*operands)))

    sample = [operand[:_DISTINCT_MATRICES] for operand in blocks[0]]
    with (
        tempfile.TemporaryDirectory() as cache,
        mock.patch.dict(os.environ, DASKLINALG_CACHE_DIR=cache),
    ):
        first_call, _ = once(lambda: dask.compute(job.ours(*sample)))
    ours, outputs = best_of(persisting(job.ours), effort.budget)
    found = dask.compute(*(output[: len(sample[0])] for output in outputs))
    del outputs
    return Outcome(
        job,
        _agree(found, _outputs(job.batched(np, *sample))),
        first_call,
        len(operands[0]),
        ours.seconds,
        best_of(persisting(lambda *arrays: tuple(plain_copies(*arrays))), effort.budget)[0].seconds,
        _time_peers(job, blocks, effort.budget, libraries),
    )


def whole_jobs(jobs: Sequence[Job], effort: Effort, libraries: Sequence[str]) -> tuple[str, bool]:
    """The table, and whether all our results were right."""
    outcomes, rows = [], []
    for job in jobs:
        outcomes.append(outcome := measure(job, effort, libraries))
        times = (
            figure(1e9 * s / outcome.matrices) for s in (outcome.seconds, *outcome.peers.values())
        )
        row = [
            job.name,
            marked(outcome.speed_up, outcome.missed) if outcome.correct else "WRONG",
            *times,
            figure(outcome.seconds / outcome.copy_seconds),
            marked(outcome.first_call, outcome.first_call > targets.JOB_FIRST_CALL_SECONDS),
        ]
        rows.append(row)
        print(*row, sep="  ", file=sys.stderr)
    peers = (f"{name}, ns" for name in outcomes[0].peers)
    header = ["Job", "speed-up", "ours, ns", *peers, "copies", "first call, s"]
    mean = statistics.geometric_mean(outcome.speed_up for outcome in outcomes)
    summary = f"Geometric mean: {marked(mean, mean < targets.JOBS_GEOMETRIC_MEAN)}"
    return f"{table(header, rows)}\n{summary}", all(outcome.correct for outcome in outcomes)
