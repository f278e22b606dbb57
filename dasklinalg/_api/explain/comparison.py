"""The plain loop over the items of a sample: its time, and whether its answers are ours."""

from __future__ import annotations

import functools
import itertools
import math
import statistics
import warnings
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from dasklinalg._api.explain.agreement import Finding, Judge, Verdict
from dasklinalg._api.explain.clock import Clock
from dasklinalg._api.explain.reference import Answer, Operands, Reference, answer_of, own_copies
from dasklinalg._runtime.plain_loop.iterations import iterating

#: For running the loop and judging its answers, unless one item takes longer.
_SECONDS_TO_SPEND = 0.3
#: Until so many items have been judged, it may take three times as long.
_FEW_ITEMS = 16
#: For the items that have failed here by one cause, which may be a loop without end.
_SECONDS_PER_CAUSE = 0.15
#: So many items run in a row. Judging each at once would drive the loop out of the caches.
_MOST_IN_A_ROW = 32


class Case(NamedTuple):
    #: The item's index, in words.
    name: str
    operands: Operands
    #: None if the call has not run.
    ours: Answer | None


class Comparison:
    def __init__(self, reference: Reference, eps: float, clock: Clock, guess: float) -> None:
        """The loop starts only if there is time for an item that takes ``guess`` seconds."""
        self._guess = guess
        self.reference, self._judge, self._clock = reference, Judge(reference, eps), clock
        self._times: list[float] = []
        #: By the name of the item: what the loop has answered, and how ours compares.
        self.answers: dict[str, Answer] = {}
        self.findings: dict[str, Finding] = {}
        #: The items on which the loop has been stopped.
        self.unfinished: list[str] = []
        #: An item whose answers differ, for which there was no time to find out why.
        self.in_doubt: str | None = None
        self._running: str | None = None

    @property
    def seconds(self) -> float | None:
        # The first item also pays for whatever the function loads.
        return statistics.fmean(self._times[1:] or self._times) if self._times else None

    @property
    def matches(self) -> bool | None:
        verdicts = {finding.verdict for finding in self.findings.values()} - {Verdict.UNKNOWN}
        if Verdict.DIFFERENT in verdicts:
            return False
        return True if verdicts and self.in_doubt is None else None

    def run(self, cases: Iterable[Case], failed: Sequence[Iterable[Case]], deadline: float) -> None:
        """``failed`` has the cases of each cause of failure, which come last."""
        # What the loop warns of fails no item of the call.
        with warnings.catch_warnings(action="ignore"):
            self._within(cases, _SECONDS_TO_SPEND, deadline)
            for group in failed:
                # Before any item has ended, a slow one cannot be told from an endless one.
                patience = _SECONDS_PER_CAUSE + 2 * self._expected if self._times else math.inf
                soon = min(self._clock.now() + patience, deadline)
                self._within(group, _SECONDS_PER_CAUSE / 6, soon)

    @property
    def _expected(self) -> float:
        return self.seconds or self._guess

    def _within(self, cases: Iterable[Case], seconds: float, deadline: float) -> None:
        work = functools.partial(self._go_through, iter(cases), seconds, deadline)
        if self._clock.now() + self._expected >= deadline:
            return
        if not self._clock.finishes(work, deadline) and self._running is not None:
            self.unfinished.append(self._running)
        self._running = None

    def _go_through(self, cases: Iterator[Case], seconds: float, deadline: float) -> None:
        start, count, judged = self._clock.now(), 1, 0

        def time_left() -> float:
            end = start + seconds * (3 if judged < _FEW_ITEMS else 1)
            return min(end, deadline) - self._clock.now()

        with iterating():
            while row := list(itertools.islice(cases, count)):
                for case in row:
                    self._run(case)
                for case in row:
                    self._compare(case)
                    judged += 1
                    if time_left() < 0:
                        return
                count = min(2 * count, _MOST_IN_A_ROW, int(time_left() / (self._expected or 1e-9)))

    def _run(self, case: Case) -> None:
        function, operands, now = (
            self.reference.function,
            own_copies(case.operands),
            self._clock.now,
        )

        def timed() -> object:
            start = now()
            try:
                return function(operands)
            finally:
                times.append(now() - start)

        self._running, times = case.name, list[float]()
        self.answers[case.name] = answer_of(timed)
        self._running = None
        self._times += times

    def _compare(self, case: Case) -> None:
        if case.ours is None:
            return
        answer = self.answers[case.name]
        finding = self._judge.at_first_sight(case.operands, case.ours, answer)
        if finding.verdict is Verdict.DIFFERENT:
            before, self.in_doubt = self.in_doubt, case.name
            finding = self._judge.on_a_closer_look(case.operands, case.ours, answer, finding)
            self.in_doubt = before
        self.findings[case.name] = finding
