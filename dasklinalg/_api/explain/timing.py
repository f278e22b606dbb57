"""Our time per item, from runs of the call on samples that grow while the time allows."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Callable
from typing import Any, NamedTuple

from dasklinalg._api.explain.clock import Clock
from dasklinalg._api.explain.sample import Grid, Sample

#: A run of this length outweighs the fixed cost of a call, and the noise of the clock.
_LONG_ENOUGH = 0.015
#: For all runs together, but for the first, which also loads whatever the call needs.
_SECONDS_TO_SPEND = 0.25
_MOST_BYTES, _MOST_ITEMS = 1 << 24, 1 << 20
_GROWTH, _REPEATS = 16, 3


class Run(NamedTuple):
    grid: Grid
    #: The outputs, and then the codes.
    results: Any
    #: As in `Activity`.
    items: Counter[str]
    second_passes: int


class Timing:
    def __init__(self, run: Callable[[Grid], Any], sample: Sample, clock: Clock) -> None:
        self._run, self._sample, self._clock = run, sample, clock
        #: The shortest time by the number of items.
        self._times: dict[int, float] = {}
        #: The largest run that holds no item twice, or else the first.
        self.compared: Run | None = None
        #: The number of items in a run that has not ended in time.
        self.unfinished = 0

    def measure(
        self, first: int, item_bytes: int, deadline: float, has_long_calls: bool = False
    ) -> None:
        """Start with so many items, of so many bytes each.

        If it ``has_long_calls``, the time of a small run says nothing of what more items add.
        """
        most = min(_MOST_ITEMS, max(2, _MOST_BYTES // item_bytes))
        count, distinct, end = min(first, most), self._sample.size, math.inf
        while True:
            grid = self._sample.grid(count)
            is_compared = count <= distinct or self.compared is None
            if (shortest := self._shortest(grid, is_compared, deadline)) is None:
                self.unfinished = grid.size
                return
            now = self._clock.now()
            end = min(end, now + _SECONDS_TO_SPEND)
            # An item that takes far longer than the others must leave time for the plain loop.
            deadline = min(deadline, end + _SECONDS_TO_SPEND)
            each = self._slope() or shortest / count / (_GROWTH**2 if has_long_calls else 1)
            larger = min(_GROWTH * count, count + int((end - now - shortest) / each), most)
            larger = distinct if count < distinct < larger else larger
            if larger <= count or (count >= distinct and self._slope() and shortest > _LONG_ENOUGH):
                return
            count = larger

    @property
    def seconds(self) -> float | None:
        return self._slope() or min(
            (time / count for count, time in self._times.items()), default=None
        )

    @property
    def has_fixed_cost(self) -> bool:
        """Whether no run was large enough to tell the time of its items from that of a call."""
        return self._slope() is None

    def _slope(self) -> float | None:
        if not (times := sorted(self._times.items())):
            return None
        (few, short), (many, long) = times[0], times[-1]
        return (long - short) / (many - few) if long > 1.5 * short else None

    def _shortest(self, grid: Grid, is_compared: bool, deadline: float) -> float | None:
        clock, times = self._clock, list[float]()

        def repeat() -> None:
            while len(times) < _REPEATS and (not times or self._is_worth_repeating(times)):
                clock.activity.items, clock.activity.second_passes = Counter(), 0
                start = clock.now()
                results = self._run(grid)
                times.append(max(clock.now() - start, 1e-9))
                if is_compared:
                    items, second_passes = clock.activity.items, clock.activity.second_passes
                    self.compared = Run(grid, results, items.copy(), second_passes)

        clock.finishes(repeat, deadline)
        if times:
            self._times[grid.size] = min(times)
        return min(times, default=None)

    def _is_worth_repeating(self, times: list[float]) -> bool:
        """The very first run may have spent its time on loading a kernel."""
        is_first = not self._times and len(times) == 1
        return min(times) < (2 * _SECONDS_TO_SPEND if is_first else 3 * _LONG_ENOUGH)
