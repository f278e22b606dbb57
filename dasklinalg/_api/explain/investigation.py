"""The steps of `explain`: take a sample, run it our way and in the plain loop, and report."""

from __future__ import annotations

import functools
import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from dasklinalg._api import modes
from dasklinalg._api.explain.agreement import has_gaps, is_blank
from dasklinalg._api.explain.clock import Clock
from dasklinalg._api.explain.comparison import Case, Comparison
from dasklinalg._api.explain.explanation import Explanation
from dasklinalg._api.explain.reference import Reference
from dasklinalg._api.explain.sample import Grid, Item, Sample
from dasklinalg._api.explain.subjects import FunctionSubject, OperationSubject, Subject, subject_of
from dasklinalg._api.explain.trial import CompiledTrial, PlainTrial, Results, Trial
from dasklinalg._api.explain.wording import Facts, explanation_of
from dasklinalg._common.errors import BackendError
from dasklinalg._frontend.tracers.refusals import users_line

#: By the clock, when our runs and the plain loop must have ended. Either has time for an item that
#: takes a second.
_OUR_DEADLINE, _LOOP_DEADLINE = 1.25, 1.7
_ITEMS_WITHOUT_A_RUN = 256


def investigated(
    function: Any, operands: Sequence[Any], keywords: Mapping[str, Any]
) -> Explanation:
    clock, subject = Clock(), subject_of(function, operands, keywords)
    if subject.is_eager:
        modes.check_in_memory(subject.name, subject.operands)
    facts = Facts(subject, users_line(), is_configured=keywords.get("backend") is None)
    facts.has_dataset = any(hasattr(type(x), "data_vars") for x in (*operands, *keywords.values()))
    with clock.stopped():
        if 0 not in subject.batch:
            sample = Sample.of(subject.operands, subject.has_mask, subject.batch)
            facts.sample = sample if sample.size else None
    try:
        facts.trial = _trial(facts, clock)
        if facts.trial:
            facts.trial.run(_OUR_DEADLINE)
    except BackendError as error:
        facts.trial, facts.obstacle = None, error
    facts.compile_seconds = clock.activity.compile_seconds
    if facts.sample:
        _compare(facts, facts.sample, clock)
    return explanation_of(facts)


def _trial(facts: Facts, clock: Clock) -> Trial | None:
    """None if the function does not compile."""
    subject = facts.subject
    if subject.policy.backend == "python":
        return PlainTrial(subject, facts.sample, clock)
    with clock.stopped() as tracing:
        try:
            task = subject.task()
        except Exception as error:
            if isinstance(subject, OperationSubject):
                raise
            facts.obstacle = error
            return None
        trial = CompiledTrial(subject, facts.sample, clock, task)
    facts.trace_seconds = tracing()
    return trial


def _compare(facts: Facts, sample: Sample, clock: Clock) -> None:
    trial = facts.trial
    results = trial.results if trial else None
    run = trial.timing.compared if trial and trial.timing else None
    grid = run.grid if run else sample.grid(min(sample.size, _ITEMS_WITHOUT_A_RUN))
    facts.items, sound = sample.items(grid), list[Item]()
    for item in facts.items:
        if results and results.has_failed[item.place]:
            facts.failed.setdefault(int(results.codes[item.place]), []).append(item)
        else:
            sound.append(item)
    eps = _eps(grid, trial)
    with clock.stopped():
        reference = _reference(facts, eps)
    # These take about as long in the plain loop as they have taken here.
    is_alike = isinstance(trial, PlainTrial) or isinstance(facts.subject, OperationSubject)
    guess = (facts.seconds or math.inf) if trial and is_alike else 0
    facts.comparison = Comparison(reference, eps, clock, guess)
    cases = functools.partial(_cases, facts.subject, sample, grid, results)
    facts.comparison.run(cases(sound), list(map(cases, facts.failed.values())), _LOOP_DEADLINE)


def _reference(facts: Facts, eps: float) -> Reference:
    subject = facts.subject
    graph = facts.compiled.executable.program.graph if facts.compiled else None
    # Only a function that was traced to its end is known to change nothing outside itself.
    if isinstance(subject, FunctionSubject) and (graph is None or graph.calls_python):
        subject = subject.for_trials()
    reference = subject.reference()
    if reference.is_users and graph and graph.problems:
        # The condition of a matrix that the function makes, or closes over, shows in no operand.
        return replace(reference, tolerance=10 * math.sqrt(eps))
    return reference


def _cases(
    subject: Subject, sample: Sample, grid: Grid, results: Results | None, items: Iterable[Item]
) -> Iterator[Case]:
    operands_at = sample.operands_at(grid)
    for place, name in items:
        operands, ours = subject.item(operands_at(place)), results and results.answer(place)
        if results and ours and has_gaps(operands.values()):
            # What a namesake makes of missing data is not defined, and for Inf it may never end.
            is_undefined = isinstance(subject, OperationSubject) and results.is_missing(place)
            has_inf = any(np.ma.filled(np.isinf(x), False).any() for x in operands.values())
            if is_undefined or (has_inf and ours.outputs and is_blank(ours.outputs)):
                continue
        yield Case(name, operands, ours)


def _eps(grid: Grid, trial: Trial | None) -> float:
    """The rounding error of the coarsest floats on the way."""
    arrays: list[Any] = [*(trial.results.outputs if trial and trial.results else ())]
    if isinstance(trial, CompiledTrial):
        arrays += trial.executable.program.graph.every_step()
    if not (trial and isinstance(trial.subject, OperationSubject)):
        arrays += grid.arrays
    dtypes: set[Any] = {np.dtype(float), *(x.dtype for x in arrays if x.dtype.kind in "fc")}
    return max(float(np.finfo(dtype).eps) for dtype in dtypes)
