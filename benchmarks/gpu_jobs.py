"""Functions with loops, and fits, on a GPU: beside JAX on that device, and beside one core."""

from __future__ import annotations

import importlib
import sys
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks import loops, stacks
from benchmarks.fit_jobs import FITS, Curve
from benchmarks.gpu_calls import HOST_BYTES, nanoseconds
from benchmarks.loop_jobs import JOBS, Job
from benchmarks.markdown import figure, table
from dasklinalg import eager

_DISTINCT_ITEMS, _CHECKED_ITEMS = 2003, 20
_RESIDENT_BYTES, _MOST_ITEMS = 2**28, 2**18
#: One core is timed on no more than this.
_ITEMS_ON_A_CORE = 4096


class _Work(NamedTuple):
    name: str
    call: Callable[..., Any]
    operands: Sequence[Any]
    batched: Sequence[bool]
    #: Takes the operands and the outputs of a few items.
    is_right: Callable[..., bool]
    job: Job | None = None

    def stacked(self, count: int) -> list[Any]:
        pairs = zip(self.operands, self.batched, strict=True)
        return [stacks.repeated(x, count) if is_batched else x for x, is_batched in pairs]

    def items_in(self, size: float) -> int:
        pairs = zip(self.operands, self.batched, strict=True)
        return max(2, min(_MOST_ITEMS, int(size / sum(x[0].nbytes for x, b in pairs if b))))


def _chosen(words: Sequence[str]) -> Iterator[_Work]:
    def is_chosen(name: str) -> bool:
        return any(word in name for word in words)

    for job in (job for job in JOBS if is_chosen(job.name)):
        operands = job.operands(_DISTINCT_ITEMS, np.random.default_rng(0))
        call = eager.vectorize(job.function, signature=job.signature)

        def as_its_loop(operands: Any, found: Any, job: Job = job) -> bool:
            return loops.agree(found, job.loop(operands))

        yield _Work(job.name, call, operands, job.batched(operands), as_its_loop, job)
    for fit in (fit for fit in FITS if isinstance(fit, Curve) and is_chosen(fit.name)):
        operands = fit.operands(_DISTINCT_ITEMS, np.random.default_rng(0))
        call = partial(eager.curve_fit, fit.model, p0=fit.p0, on_error="nan")

        def as_scipy(operands: Any, found: Any, fit: Curve = fit) -> bool:
            return fit.agrees(*operands, found, fit.loop(*operands))

        yield _Work(fit.name, call, operands, (False, True), as_scipy)


def _of_jax(work: _Work, count: int, budget: float) -> float | None:
    peer = importlib.import_module("benchmarks.loop_jobs.jax_peer")
    if not (work.job and peer.has(work.job)):
        return None
    function = peer.on_blocks(work.job, work.batched, on_gpu=True)
    loaded = importlib.import_module("jax").device_put(work.stacked(count))
    return nanoseconds(partial(function, *loaded), count, budget)


def gpu_jobs(words: Sequence[str], with_jax: bool, scale: float, budget: float) -> tuple[str, bool]:
    """The table, and whether all our results were right."""
    cupy, rows, correct = importlib.import_module("cupy"), [], True
    for work in _chosen(words):
        count = max(2, int(scale * work.items_in(_RESIDENT_BYTES)))
        on_device = partial(work.call, *map(cupy.asarray, work.stacked(count)), backend="cuda")
        result, checked = on_device(), min(count, _CHECKED_ITEMS)
        found = [x[:checked].get() for x in (result if isinstance(result, tuple) else [result])]
        is_right = work.is_right(work.stacked(checked), found)
        ours, times = nanoseconds(on_device, count, budget), {}
        in_a_block = min(count, work.items_in(HOST_BYTES))
        for backend, items in ("cuda", in_a_block), ("cpu", min(count, _ITEMS_ON_A_CORE)):
            with threadpool_limits(1):
                call = partial(work.call, *work.stacked(items), backend=backend)
                times[backend] = nanoseconds(call, items, budget)
        jax = _of_jax(work, count, budget) if with_jax else None
        gains = figure(times["cpu"] / ours), figure(times["cpu"] / times["cuda"])
        cell = figure(ours) if is_right else "wrong"
        rows.append([work.name, cell, figure(jax / ours) if jax else "", *gains])
        print(*rows[-1], file=sys.stderr)
        correct &= is_right
    header = ["", "ns", "over JAX", "over one core", "host block, over one core"]
    return table(header, rows), correct
