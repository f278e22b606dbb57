"""Stopwatches that spend their repeats where repeats are cheap."""

from __future__ import annotations

import time
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

Run = Callable[[], object]
Clock = Callable[[], float]

_LEAST_ROUNDS = 8


class Timing(NamedTuple):
    seconds: float
    #: How many runs it is the best of. Zero marks an estimate from a sample.
    runs: int


def once(run: Run, clock: Clock = time.perf_counter) -> tuple[float, Any]:
    start, wall_start = clock(), time.perf_counter()
    result = run()
    # The processor clocks of Windows tick every 16 ms, so a short run may read as none.
    return clock() - start or time.perf_counter() - wall_start, result


def best_of(run: Run, budget: float, clock: Clock = time.perf_counter) -> tuple[Timing, Any]:
    """The best time and the last result.

    Repeats for ``budget`` seconds, and at least twice unless one run takes four times that.
    """
    times: list[float] = []
    while True:
        seconds, result = once(run, clock)
        times.append(seconds)
        if sum(times) >= (budget if len(times) > 1 else max(4 * budget, 0.1)):
            return Timing(min(times), len(times)), result
        del result  # So that every run finds the same memory free.


def best_in_turns(runs: Sequence[Run], budget: float) -> list[float]:
    """The best time of each. They take turns, so that a slow spell of the machine falls on all."""
    rounds: list[list[float]] = []
    while len(rounds) < _LEAST_ROUNDS or sum(map(sum, rounds)) < len(runs) * budget:
        rounds.append([once(run)[0] for run in runs])
    return list(map(min, zip(*rounds, strict=True)))


def wait_until_idle() -> None:
    """BLAS and OpenMP threads spin for a while after their work, which would slow the next run."""
    for _ in range(30):
        before = time.process_time()
        time.sleep(0.01)
        if time.process_time() - before < 0.002:
            return


class Sample(NamedTuple):
    seconds_per_item: float
    length: int
    result: Any


def time_sample(
    run_on: Callable[[int], Run],
    start: int,
    limit: int,
    least: float,
    clock: Clock = time.perf_counter,
) -> Sample:
    """Lengthen a sample, in multiples of ``start``, until a run takes ``least`` seconds."""
    length = min(start, limit)
    while True:
        (seconds, _), result = best_of(run_on(length), 0, clock)
        if seconds >= least or length == limit:
            return Sample(seconds / length, length, result)
        length = min(limit, start * int(length / start * 1.3 * least / seconds + 1))
