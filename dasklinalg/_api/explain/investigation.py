"""The steps of `explain`: take a sample, and run it our way and in the plain loop."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from dasklinalg._api.explain.agreement import Answer, is_blank
from dasklinalg._api.explain.clock import Clock
from dasklinalg._api.explain.comparison import Case, Comparison
from dasklinalg._api.explain.plan import plan_of, weightless
from dasklinalg._api.explain.sample import Sample, sample_of
from dasklinalg._api.explain.subject import Subject
from dasklinalg._api.explain.timing import Timing
from dasklinalg._api.results import unpacked
from dasklinalg._common.devices import to_host
from dasklinalg._common.errors import NON_FINITE, BackendError
from dasklinalg._ir import costs
from dasklinalg._ir.graph import Graph, bytes_of
from dasklinalg._runtime import BlockTask
from dasklinalg._runtime.executable import Executable
from dasklinalg._runtime.feeds import LEAST_SOA_LENGTH

#: By the clock, when our runs and the plain loop must have ended. Either has time for an item that
#: takes a second.
_OUR_DEADLINE, _LOOP_DEADLINE = 1.25, 1.7
#: For the plain loop, and for its items of each cause of failure.
_SECONDS_TO_SPEND, _SECONDS_PER_CAUSE = 0.3, 0.15
#: By the cost model. A longer item is alone in the first run.
_LONG_NANOSECONDS = 1e7


class Investigation:
    def __init__(self, subject: Subject) -> None:
        self.subject, self._clock = subject, Clock()
        #: What the largest block runs, if the call is compiled; or why the call cannot run.
        self.executable: Executable | None = None
        self.obstacle: Exception | None = None
        self.plan, self.trace_seconds, self.compile_seconds = "", 0.0, 0.0
        self.timing = Timing(self._clock, _OUR_DEADLINE)
        #: Our answers for the first items of the sample, and by their cause those that have failed.
        self._outputs: Sequence[np.ndarray] = ()
        self._codes = np.zeros(0, int)
        self.failed: dict[str, list[int]] = {}
        self.comparison: Comparison | None = None
        with self._clock.stopped():
            found = 0 not in subject.batch and sample_of(
                subject.operands, subject.mask, subject.batch
            )
        self.sample = found if found and found.size else None
        try:
            if subject.policy.backend == "python":
                self._run_in_python()
            else:
                self._run_compiled()
        except BackendError as error:
            self.executable, self.obstacle, self.plan = None, error, ""
        if self.sample:
            self._compare(self.sample)

    @property
    def graph(self) -> Graph | None:
        return self.executable.program.graph if self.executable else None

    @property
    def count(self) -> int:
        """Of the items that have our answer."""
        return min(len(self._codes), self.sample.size if self.sample else 0)

    def prepared(self, pick: Callable[[Any], int], backend: str) -> Executable:
        """For a block whose length along each axis is picked from the planned ones."""
        # Of blocks whose size is unknown, only the sample's has been seen.
        seen = self.sample.part.batch if self.sample else [1] * len(self._chunks)
        batch = [
            own if math.isnan(lengths[0]) else pick([n for n in lengths if n] or [0])
            for lengths, own in zip(self._chunks, seen, strict=True)
        ]
        blocks = (
            weightless(x.array, (*np.where(layout.spans, batch, 1).astype(int), *x.core))
            for x, layout in zip(self.subject.every_operand, self._task.operands, strict=True)
        )
        return replace(self._task, backend=backend).prepared(*blocks)

    def _run_in_python(self) -> None:
        subject = self.subject
        subject.spare_the_function()
        if self.sample:
            self.timing.measure(subject.in_python, self.sample, 1)
        if result := self.timing.results:
            self._note(unpacked(result), result.info > 0, result.causes.__getitem__)
            task = subject.task_returning([x[0] for x in self._outputs])
            _, self.plan = plan_of(task, subject.every_operand, subject.is_eager)

    def _run_compiled(self) -> None:
        subject = self.subject
        with self._clock.stopped() as seconds:
            try:
                self._task = subject.task()
            except Exception as error:
                if subject.is_operation:
                    raise
                self.obstacle = error
                return
            self._chunks, self.plan = plan_of(self._task, subject.every_operand, subject.is_eager)
            self.executable = self.prepared(max, self._task.backend)
        self.trace_seconds = seconds()
        while self.sample:
            try:
                return self._run_sample(self.sample, self.executable)
            except BackendError as error:
                # The sample has its back end forced, so it has not fallen back as a block would.
                cause: Any = error.__context__ or error
                self.executable = self.executable.falling_back(cause)

    def _run_sample(self, sample: Sample, executable: Executable) -> None:
        subject, graph, backend = self.subject, executable.program.graph, executable.choice.backend
        # A shorter run would compile a kernel that the real blocks do not use.
        first = LEAST_SOA_LENGTH if any(sample.is_soa) and backend == "simd" else 2
        first = 1 if graph.calls_python or costs.nanoseconds(graph) > _LONG_NANOSECONDS else first
        # Array code spends about as long on an iteration for many items as for one.
        has_long_calls = graph.has_loop and backend != "simd" and first > 1
        task, policy = _for_sample(self._task, sample, backend), subject.policy
        size = bytes_of(graph.outputs)
        self.timing.measure(lambda blocks: task(None, *blocks), sample, first, size, has_long_calls)
        self.compile_seconds = self._clock.activity.compile_seconds

        def note(results: Sequence[Any]) -> None:
            is_sure = subject.is_operation or task.failures.writes_blames
            self._note(results, task.failures.failed(results[-1]), task.failures.cause_of, is_sure)

        if self.timing.results is None:
            return
        note(self.timing.results)
        has_codes = policy.raises or policy.return_info or subject.is_operation
        if not has_codes and task.failures.blames and is_blank(self._outputs, 1).any():
            with self._clock.stopped():
                with_codes = subject.task(policy=policy._replace(return_info=True))
            task, blocks = _for_sample(with_codes, sample, backend), sample.blocks(self.count)
            self._clock.finishes(lambda: note(task(None, *blocks)), _OUR_DEADLINE)

    def _note(
        self,
        results: Sequence[Any],
        failed: Any,
        cause_of: Callable[[int], str],
        is_sure: bool = False,
    ) -> None:
        """Unless it ``is_sure``, a code may tell of a step that has done no harm, as in ``det``."""
        *self._outputs, self._codes = map(to_host, results)
        has_failed = to_host(failed) & (is_sure or is_blank(self._outputs, 1))
        for number in np.flatnonzero(has_failed[: self.count]).tolist():
            self.failed.setdefault(cause_of(int(self._codes[number])), []).append(number)

    def _compare(self, sample: Sample) -> None:
        subject, graph, clock = self.subject, self.graph, self._clock
        arrays = [*self._outputs, *(graph.every_step() if graph else ())]
        arrays += [] if subject.is_operation else sample.item(0)
        eps = max(
            [np.finfo(float).eps, *(np.finfo(x.dtype).eps for x in arrays if x.dtype.kind in "fc")]
        )
        # Only a function that was traced to its end is known to change nothing outside itself.
        if not subject.is_operation and (graph is None or graph.calls_python):
            subject.spare_the_function()
        self.comparison = comparison = Comparison(subject.reference(float(eps), graph), clock)
        # These take about as long in the plain loop as they have taken here.
        is_alike = not self.obstacle and (graph is None or subject.is_operation)
        if is_alike and clock.now() + (self.timing.seconds or math.inf) > _LOOP_DEADLINE:
            return
        failed = {number for numbers in self.failed.values() for number in numbers}
        sound = (x for x in range(self.count or sample.size) if x not in failed)
        comparison.run(self._cases(sample, sound), _SECONDS_TO_SPEND, _LOOP_DEADLINE)
        for cause, numbers in self.failed.items():
            # These may never end. Before any item has, a slow one cannot be told from them.
            each = comparison.seconds
            deadline = clock.now() + _SECONDS_PER_CAUSE + (math.inf if each is None else 2 * each)
            cases = self._cases(sample, numbers, cause)
            comparison.run(cases, _SECONDS_PER_CAUSE / 4, min(deadline, _LOOP_DEADLINE))

    def _cases(self, sample: Sample, numbers: Iterable[int], cause: str = "") -> Iterator[Case]:
        for number in numbers:
            operands = self.subject.item(sample.item(number))
            ours: Answer | None = cause or [np.asarray(x[number]) for x in self._outputs] or None
            # What a namesake makes of missing data is not defined, and for Inf it may never end.
            if ours and self.subject.is_operation and self._codes[number] == NON_FINITE:
                continue
            if (
                ours
                and not cause
                and is_blank(ours)
                and any(np.isinf(x).any() for x in operands.values())
            ):
                continue
            yield number, operands, ours


def _for_sample(task: BlockTask, sample: Sample, backend: str) -> BlockTask:
    """It has one batch axis and no mask, and gives the codes in place of raising."""
    pairs = zip(task.operands, sample.varies, strict=False)
    operands = tuple(x._replace(spans=(varies,)) for x, varies in pairs)
    failures = replace(task.failures, raises=False)
    return replace(task, operands=operands, failures=failures, return_info=True, backend=backend)
