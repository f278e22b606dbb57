"""Our side of an explanation: the call on a sample, on the back end that its real blocks get."""

from __future__ import annotations

import abc
import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from dasklinalg._api.explain.agreement import is_blank
from dasklinalg._api.explain.clock import Clock
from dasklinalg._api.explain.plan import Plan, eager_plan, lazy_plan
from dasklinalg._api.explain.reference import Answer
from dasklinalg._api.explain.sample import Grid, Index, Sample
from dasklinalg._api.explain.subjects import FunctionSubject, Subject
from dasklinalg._api.explain.timing import Timing
from dasklinalg._api.results import unpacked
from dasklinalg._common.devices import to_host
from dasklinalg._common.errors import NON_FINITE, BackendError
from dasklinalg._inputs.dask_arrays import meta_module
from dasklinalg._ir import costs
from dasklinalg._ir.graph import bytes_of
from dasklinalg._runtime import BlockTask
from dasklinalg._runtime.executable import Executable
from dasklinalg._runtime.feeds import LEAST_SOA_LENGTH

#: By the cost model, which errs low for array code. For a longer item, the first run has no other.
_LONG_NANOSECONDS = 1e7


class Results(NamedTuple):
    """Of a grid, on the host."""

    outputs: Sequence[np.ndarray]
    codes: np.ndarray
    has_failed: np.ndarray
    cause_of: Callable[[int], str]

    def answer(self, place: Index) -> Answer:
        if self.has_failed[place]:
            return Answer(None, self.cause_of(int(self.codes[place])))
        return Answer([np.asarray(x[place]) for x in self.outputs])

    def is_missing(self, place: Index) -> bool:
        return bool(self.codes[place] == NON_FINITE)


class Trial(abc.ABC):
    timing: Timing | None = None
    #: Of the items that are compared.
    results: Results | None = None

    def __init__(self, subject: Subject, sample: Sample | None, clock: Clock) -> None:
        self.subject, self._sample, self._clock = subject, sample, clock

    @abc.abstractmethod
    def run(self, deadline: float) -> None: ...

    @abc.abstractmethod
    def plan(self) -> Plan | None: ...


class PlainTrial(Trial):
    """Of ``backend="python"``. A lazy call would first try the function on several items."""

    subject: FunctionSubject

    def run(self, deadline: float) -> None:
        if self._sample is None:
            return
        subject = self.subject.for_trials()
        self.timing = Timing(
            lambda grid: subject.in_plain_loop(grid.arrays), self._sample, self._clock
        )
        self.timing.measure(1, self._sample.item_bytes, deadline)
        if run := self.timing.compared:
            *outputs, codes = map(to_host, unpacked(run.results))
            has_failed = (codes > 0) & is_blank(outputs, len(run.grid.batch))
            self.results = Results(outputs, codes, has_failed, run.results.causes.__getitem__)

    def plan(self) -> Plan | None:
        subject = self.subject
        if subject.is_eager:
            return eager_plan(subject.batch)
        if self.results is None:
            return None
        outputs = [x[(0,) * self.results.codes.ndim] for x in self.results.outputs]
        return lazy_plan(subject.returning(outputs).task(), subject.operands, subject.batch)


class CompiledTrial(Trial):
    """``task`` is that of the subject."""

    def __init__(
        self, subject: Subject, sample: Sample | None, clock: Clock, task: BlockTask
    ) -> None:
        super().__init__(subject, sample, clock)
        batch = subject.batch
        self._task = task
        self._plan = (
            eager_plan(batch) if subject.is_eager else lazy_plan(task, subject.operands, batch)
        )
        #: What the largest block runs. It raises if a forced back end cannot serve.
        self.executable = self.prepared(max)

    def plan(self) -> Plan:
        return self._plan

    def prepared(self, pick: Callable[[Any], int], backend: str | None = None) -> Executable:
        """For a block whose length along each axis is picked from the planned ones."""
        # Of blocks whose size is unknown, only the sample's has been seen.
        seen = self._sample.part.batch if self._sample else (1,) * len(self._plan.chunks)
        batch = [
            own if math.isnan(lengths[0]) else pick([n for n in lengths if n] or [0])
            for lengths, own in zip(self._plan.chunks, seen or (), strict=False)
        ]
        blocks = []
        for x, layout in zip(self.subject.operands, self._task.operands, strict=True):
            xp, lengths = meta_module(x.array), zip(batch, layout.spans, strict=True)
            shape = *(n if spans else 1 for n, spans in lengths), *x.core
            blocks.append(xp.broadcast_to(xp.zeros((), x.array.dtype), shape))
        return replace(self._task, backend=backend or self._task.backend).prepared(*blocks)

    def run(self, deadline: float) -> None:
        while self._sample is not None:
            try:
                return self._run(self._sample, deadline)
            except BackendError as error:
                # The sample has its back end forced, so it has not fallen back as a block would.
                cause: Any = error.__context__ or error
                self.executable = self.executable.falling_back(cause)

    def _run(self, sample: Sample, deadline: float) -> None:
        task, graph = self._for_grids(self._task), self.executable.program.graph
        # A shorter run would compile a kernel that the real blocks do not use.
        first = LEAST_SOA_LENGTH if sample.is_soa and task.backend == "simd" else 2
        if graph.calls_python or costs.nanoseconds(graph) > _LONG_NANOSECONDS:
            first = 1
        # Array code spends about as long on an iteration for many items as for one.
        has_long_calls = graph.has_loop and task.backend != "simd" and first > 1
        self.timing = Timing(lambda grid: task(None, *grid.arrays), sample, self._clock)
        item_bytes = sample.item_bytes + bytes_of(graph.outputs)
        self.timing.measure(first, item_bytes, deadline, has_long_calls)
        if run := self.timing.compared:
            self.results = _results_of(task, run.grid, run.results)
            if self._may_hide_failures(run.grid, self.results):
                self._find_causes(run.grid, deadline)

    def _for_grids(self, task: BlockTask) -> BlockTask:
        """It gives the codes in place of raising. A grid has a batch axis, if the call has none."""
        return replace(
            task,
            operands=tuple(x._replace(spans=x.spans or (True,)) for x in task.operands),
            failures=replace(task.failures, raises=False),
            return_info=True,
            backend=self.executable.choice.backend,
        )

    def _may_hide_failures(self, grid: Grid, results: Results) -> bool:
        """With ``on_error="nan"`` alone, the kernel of a vectorized function writes no codes."""
        policy, failures = self.subject.policy, self._task.failures
        if policy.raises or policy.return_info or not failures.has_steps or not failures.blames:
            return False
        is_suspect = is_blank(results.outputs, len(grid.batch)) & grid.chosen
        for array in map(to_host, grid.arrays):
            core = tuple(range(len(grid.batch), array.ndim))
            is_suspect &= np.ma.filled(np.isfinite(array), False).any(axis=core)
        return bool(is_suspect.any())

    def _find_causes(self, grid: Grid, deadline: float) -> None:
        subject = self.subject
        with self._clock.stopped():
            arrays, policy = [x.array for x in subject.operands], subject.policy
            task = self._for_grids(subject.on(arrays, policy._replace(return_info=True)).task())

        def run() -> None:
            self.results = _results_of(task, grid, task(None, *grid.arrays))

        self._clock.finishes(run, deadline)


def _results_of(task: BlockTask, grid: Grid, arrays: Sequence[Any]) -> Results:
    *outputs, codes = map(to_host, arrays)
    has_failed = task.failures.failed(codes)
    if task.failures.has_steps and not task.failures.writes_blames:
        # An info code may also tell of a step that has done no harm, as a determinant of zero.
        has_failed &= is_blank(outputs, len(grid.batch))
    return Results(outputs, codes, has_failed, task.failures.cause_of)
