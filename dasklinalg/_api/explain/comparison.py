"""The plain loop over the items of a sample: its time, and whether its answers are ours."""

from __future__ import annotations

import itertools
import statistics
import warnings
from collections.abc import Iterator

from dasklinalg._api.explain.agreement import Answer, Finding, Operands, Reference, answer_of
from dasklinalg._api.explain.clock import Clock
from dasklinalg._runtime.plain_loop.iterations import iterating

#: So many items run in a row. Judging each at once would drive the loop out of the caches.
_MOST_IN_A_ROW = 32
#: Until so many items have been judged, the loop may take three times as long.
_FEW_ITEMS = 16

#: The number of an item, its operands, and our answer if the call has run.
Case = tuple[int, Operands, Answer | None]


class Comparison:
    def __init__(self, reference: Reference, clock: Clock) -> None:
        self.reference, self._clock = reference, clock
        self._times: list[float] = []
        #: By the number of the item: what the loop has answered, and how ours compares.
        self.answers: dict[int, Answer] = {}
        self.findings: dict[int, Finding] = {}
        #: The items on which the loop has been stopped, and one that it has not finished judging.
        self.unfinished: list[int] = []
        self.in_doubt: int | None = None

    @property
    def seconds(self) -> float | None:
        # The first item also pays for whatever the function loads.
        return statistics.fmean(self._times[1:] or self._times) if self._times else None

    @property
    def matches(self) -> bool | None:
        found = {finding.agrees for finding in self.findings.values()}
        return False if False in found else (True in found and self.in_doubt is None) or None

    def run(self, cases: Iterator[Case], seconds: float, deadline: float) -> None:
        """For about so many seconds. An item that is still running at the deadline is stopped."""
        now, count = self._clock.now, 1
        start = now()

        def time_left() -> float:
            end = start + seconds * (3 if len(self.answers) < _FEW_ITEMS else 1)
            return min(end, deadline) - now()

        def go_through() -> None:
            nonlocal count
            with iterating():
                while row := list(itertools.islice(cases, count)):
                    for number, operands, _ in row:
                        self.unfinished.append(number)
                        self.answers[number] = answer_of(self._timed, operands)
                        self.unfinished.pop()
                    for case in row:
                        self._judge(*case)
                        if time_left() < 0:
                            return
                    count = min(
                        2 * count, _MOST_IN_A_ROW, int(time_left() / (self.seconds or 1e-9))
                    )

        if time_left() > (self.seconds or 0):
            # What the loop warns of fails no item of the call.
            with warnings.catch_warnings(action="ignore"):
                self._clock.finishes(go_through, deadline)

    def _timed(self, operands: Operands) -> object:
        start = self._clock.now()
        try:
            returned = self.reference.function(operands)
        except Exception:
            self._times.append(self._clock.now() - start)
            raise
        self._times.append(self._clock.now() - start)
        return returned

    def _judge(self, number: int, operands: Operands, ours: Answer | None) -> None:
        if ours is None:
            return
        finding = self.reference.at_first_sight(ours, self.answers[number], operands)
        if not finding.agrees:
            before, self.in_doubt = self.in_doubt, number
            finding = self.reference.on_a_closer_look(ours, self.answers[number], operands)
            self.in_doubt = before
        self.findings[number] = finding
