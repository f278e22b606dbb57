"""Our time per item, from runs on samples that grow while the time allows."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from dasklinalg._api.explain.clock import Clock
from dasklinalg._api.explain.sample import Sample
from dasklinalg._common.metering import Activity

#: For all runs after the first.
_SECONDS_TO_SPEND = 0.25
#: A run of this length outweighs the fixed cost of a call, and the noise of the clock.
_LONG_ENOUGH = 0.015
_MOST_BYTES, _MOST_ITEMS = 1 << 24, 1 << 20
_GROWTH, _REPEATS = 16, 3


class Timing:
    def __init__(self, clock: Clock, deadline: float) -> None:
        self._clock, self._deadline = clock, deadline
        #: The shortest time, by the number of items.
        self._times: dict[int, float] = {}
        #: Of the largest run that holds no item twice: its results, and what the back ends did.
        self.results: Any = None
        self.activity = Activity()
        #: The number of items in a run that has been stopped.
        self.unfinished = 0

    @property
    def slope(self) -> float | None:
        """The time that one more item adds, if the runs have differed enough to tell."""
        times = sorted(self._times.items()) or [(0, 0.0)]
        (few, short), (many, long) = times[0], times[-1]
        return (long - short) / (many - few) if long > 1.5 * short else None

    @property
    def seconds(self) -> float | None:
        return self.slope or min((x / count for count, x in self._times.items()), default=None)

    def measure(
        self,
        run: Callable[[Any], Any],
        sample: Sample,
        count: int,
        output_bytes: int = 0,
        has_long_calls: bool = False,
    ) -> None:
        """From ``count`` items up. If it ``has_long_calls``, a small run is mostly fixed cost."""
        clock, deadline, end = self._clock, self._deadline, math.inf
        most = min(_MOST_ITEMS, 2 + _MOST_BYTES // (1 + sample.item_bytes + output_bytes))
        while clock.finishes(lambda: self._repeat(run, sample, count), deadline):  # noqa: B023
            seconds, end = self._times[count], min(end, clock.now() + _SECONDS_TO_SPEND)
            # An item that takes far longer than the others must leave time for the plain loop.
            deadline = min(deadline, end + _SECONDS_TO_SPEND)
            each = self.slope or seconds / count / (_GROWTH**2 if has_long_calls else 1)
            affordable = count + int((end - clock.now() - seconds) / each)
            larger = min(_GROWTH * count, affordable, most)
            if larger <= count or (count >= sample.size and self.slope and seconds > _LONG_ENOUGH):
                break
            count = sample.size if count < sample.size < larger else larger
        self.unfinished = count * (count not in self._times)

    def _repeat(self, run: Callable[[Any], Any], sample: Sample, count: int) -> None:
        clock, blocks = self._clock, sample.blocks(count)
        for _ in range(_REPEATS):
            # The very first run may spend its time on loading a kernel.
            limit = 3 * _LONG_ENOUGH if self._times else 2 * _SECONDS_TO_SPEND
            clock.activity.items, clock.activity.second_passes = Counter(), 0
            start, results = clock.now(), run(blocks)
            seconds = max(clock.now() - start, 1e-9)
            self._times[count] = min(seconds, self._times.get(count, seconds))
            if self.results is None or count <= sample.size:
                self.results, self.activity = results, replace(clock.activity)
            if seconds > limit:
                return
