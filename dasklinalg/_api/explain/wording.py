"""What an investigation has found, in sentences."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from dasklinalg._api.explain.agreement import Finding, Verdict
from dasklinalg._api.explain.comparison import Comparison
from dasklinalg._api.explain.explanation import (
    Explanation,
    Share,
    Topic,
    counted,
    duration,
    figure,
    place_of,
    source_of,
)
from dasklinalg._api.explain.sample import Item, Sample
from dasklinalg._api.explain.shares import placed_steps, work_by_line
from dasklinalg._api.explain.subjects import OperationSubject, Subject
from dasklinalg._api.explain.trial import CompiledTrial, Trial
from dasklinalg._api.report import current_client
from dasklinalg._common.errors import BackendError
from dasklinalg._frontend.tracers.refusals import quoted
from dasklinalg._ir.graph import Graph, Line
from dasklinalg._ir.sites import raised_at
from dasklinalg._runtime.backends.simd.large_steps import for_lanes

_MOST_LINES, _MOST_NAMED, _MOST_CAUSES = 12, 3, 5
_FIRST_VARIABLE = " Each variable of a Dataset is a call of its own, and this is the first."
_ROLES = {
    "ufunc": "runs in its own loop, as a ufunc",
    "python": "runs in Python, item by item",
    "library": "is too large for the lanes, and runs in LAPACK",
}


@dataclass
class Facts:
    subject: Subject
    #: Where `explain` was called. The steps that are ours, and none of the function's, have this.
    line: Line | None
    #: Whether the back end that is asked for comes from dask's configuration.
    is_configured: bool
    has_dataset: bool = False
    #: None if the call has no items, or none was found.
    sample: Sample | None = None
    #: None if the call cannot run, because of the obstacle.
    trial: Trial | None = None
    obstacle: Exception | None = None
    trace_seconds: float = 0.0
    compile_seconds: float = 0.0
    #: Those of the sample that could be compared, and by their code those that have failed.
    items: Sequence[Item] = ()
    failed: dict[int, list[Item]] = field(default_factory=dict)
    comparison: Comparison | None = None

    @property
    def compiled(self) -> CompiledTrial | None:
        return self.trial if isinstance(self.trial, CompiledTrial) else None

    @property
    def backend(self) -> str | None:
        if self.compiled:
            return self.compiled.executable.choice.backend
        return "python" if self.trial else None

    @property
    def seconds(self) -> float | None:
        return self.trial.timing.seconds if self.trial and self.trial.timing else None

    @property
    def loop_seconds(self) -> float | None:
        seconds = self.comparison.seconds if self.comparison else None
        # If there was time for only one of them, backend="python" has been the plain loop.
        return self.seconds if seconds is None and self.backend == "python" else seconds

    @property
    def matches(self) -> bool | None:
        return self.comparison.matches if self.comparison else None


def explanation_of(facts: Facts) -> Explanation:
    work = _work(facts)
    reason = _reason(facts, work)
    plan = facts.trial.plan() if facts.trial else None
    topics = {
        "Back end" if facts.trial else "Obstacle": [reason, *_on_the_choice(facts)],
        "Time": _times(facts),
        "Compiling": _compiling(facts),
        "Agreement": _agreement(facts),
        "Failures": _failures(facts),
        "Callbacks": _callbacks(facts.compiled) if facts.compiled else (),
        "Plan": [plan.text + _FIRST_VARIABLE * facts.has_dataset] if plan else (),
    }
    texts = {label: "\n".join(paragraphs) for label, paragraphs in topics.items()}
    return Explanation(
        *(facts.backend, reason, facts.seconds, facts.loop_seconds, facts.matches),
        _headline(facts),
        [Topic(label, text) for label, text in texts.items() if text],
        list(_shares(work)),
    )


def _headline(facts: Facts) -> str:
    name, seconds, loop_seconds = f"{facts.subject.name}()", facts.seconds, facts.loop_seconds
    if facts.trial is None:
        cannot_run = isinstance(facts.obstacle, BackendError)
        return f"{name} {'cannot run on this back end' if cannot_run else 'did not compile'}."
    how = {"simd": "compiled", "lapack": "runs as array code", "python": "runs in Python"}
    clauses = [how.get(str(facts.backend), "runs on the GPU")]
    if facts.matches is not None:
        clauses.append(f"{'agrees' if facts.matches else 'DISAGREES'} with the plain loop")
    if seconds and loop_seconds and facts.backend != "python":
        ratio = loop_seconds / seconds
        clauses.append(
            f"is {figure(ratio)} times as fast"
            if ratio >= 1
            else f"takes {figure(1 / ratio)} times as long"
        )
        clauses[-1] += " as the plain loop" * (facts.matches is None)
    failed = sum(map(len, facts.failed.values()))
    failures = f" Of {counted(len(facts.items), 'item')} in the sample, {failed:,} failed."
    return f"{name} {_listed(clauses)}." + failures * bool(failed)


def _reason(facts: Facts, work: Counter[Line | None]) -> str:
    if facts.obstacle is not None:
        error, site = facts.obstacle, raised_at(facts.obstacle)
        # A refusal quotes its line, and an error of the function's own has it in its traceback.
        own = f"Tracing it raised {type(error).__name__}: {error}"
        return own + quoted(site.line) if site else str(error)
    requested = facts.subject.policy.backend
    configured = f" Dask's configuration sets dasklinalg.backend to {requested!r}."
    configured *= facts.is_configured and requested != "auto"
    if facts.compiled is None:
        return f"python, because backend='python' asks for the plain loop.{configured}"
    backend, reason, line = facts.compiled.executable.choice
    text = f"{backend}, because {reason}.{configured}"
    if line and line != facts.line and not isinstance(facts.subject, OperationSubject):
        return f"{text} This line decided it:{quoted(line)}"
    costliest = next((line for line, _ in work.most_common() if line), None)
    return text + f" The costliest line is:{quoted(costliest)}" * bool(costliest)


def _on_the_choice(facts: Facts) -> Iterator[str]:
    if trial := facts.compiled:
        backend = trial.executable.choice.backend
        if facts.subject.policy.backend != "auto":
            auto = trial.prepared(max, "auto").choice
            if auto.backend != backend:
                yield f"Under auto it would be {auto.backend}, because {auto.reason}."
        smallest = trial.prepared(min).choice
        if smallest.backend != trial.prepared(max).choice.backend:
            yield f"The smallest block gets {smallest.backend}, because {smallest.reason}."
        yield from _other_ways(trial, backend)
    if facts.trial and not facts.subject.is_eager and current_client() is not None:
        yield "This holds for this process. The cluster's workers choose for their own hardware."


def _other_ways(trial: CompiledTrial, backend: str) -> Iterator[str]:
    """What a callback in Python does inside is none of this call's."""
    run = trial.timing and trial.timing.compared
    if not run or trial.executable.program.graph.calls_python:
        return
    among = f"of {counted(run.grid.size, 'item')}"
    if backend != "lapack" and (count := run.items["lapack"]):
        yield f"{count:,} {among} fell back to lapack, which is slower."
    if run.second_passes:
        yield (
            f"{run.second_passes:,} {among} needed a second, more careful pass, because the first "
            "might have lost their digits."
        )


def _times(facts: Facts) -> Iterator[str]:
    if (comparison := facts.comparison) is None:
        if 0 in facts.subject.batch:
            yield "Nothing was run, since the call has no items."
        else:
            yield "Nothing was run, since the blocks that were looked at have no item to work on."
        return
    timing = facts.trial.timing if facts.trial else None
    if timing and (seconds := timing.seconds):
        text = f"{'At most ' * timing.has_fixed_cost}{duration(seconds)} per item"
        total = seconds * math.prod(facts.subject.batch)
        is_known = not (math.isnan(total) or facts.subject.has_mask)
        yield f"{text}, or {duration(total)} for all in one thread." if is_known else f"{text}."
    if timing and (count := timing.unfinished):
        yield f"A run of {counted(count, 'item')} was stopped: an item is slow, or does not end."
    if seconds := comparison.seconds:
        yield f"{duration(seconds)} per item in a plain loop over {comparison.reference.name}."
    for name in comparison.unfinished[:_MOST_NAMED]:
        yield f"The plain loop was stopped at item [{name}], which is slow or does not end."


def _compiling(facts: Facts) -> Iterator[str]:
    if not (trial := facts.compiled):
        return
    tracing = f"Tracing and planning took {duration(facts.trace_seconds)}."
    if facts.backend == "lapack":
        # It may have compiled the loop over LAPACK's routines, or given a kernel up.
        spent = f", but compiling took {duration(facts.compile_seconds)}"
        yield f"Array code needs no kernel{spent * bool(facts.compile_seconds)}. {tracing}"
    elif facts.compile_seconds:
        yield f"{duration(facts.compile_seconds)}. Later calls find it in the cache. {tracing}"
    elif trial.timing is None:
        yield f"Nothing was compiled, since nothing was run. {tracing}"
    else:
        yield f"No time: what it needs came from the cache. {tracing}"


def _agreement(facts: Facts) -> Iterator[str]:
    if not (facts.trial and (comparison := facts.comparison)):
        return
    by_verdict: dict[Verdict, list[str]] = {verdict: [] for verdict in Verdict}
    for name, finding in comparison.findings.items():
        by_verdict[finding.verdict].append(name)
    unknown, different = by_verdict[Verdict.UNKNOWN], by_verdict[Verdict.DIFFERENT]
    count = len(comparison.findings) - len(unknown)
    if different:
        name = max(different, key=lambda name: comparison.findings[name].gravity)
        finding = comparison.findings[name]
        share = f"{len(different):,} of {counted(count, 'item')}"
        yield f"The plain loop gives something else for {share}: {_indices(different)}."
        yield (
            f"At item [{name}], {finding.remark}" + "." * ("\n" not in finding.remark)
            if finding.remark
            else f"{_largest(finding)}, at item [{name}]."
        )
    elif count:
        finding = max(comparison.findings.values(), key=lambda finding: finding.gravity)
        yield f"{counted(count, 'item')} compared. {_largest(finding)}."
    else:
        yield "No item could be compared with the plain loop."
    if names := by_verdict[Verdict.DOCUMENTED]:
        yield f"For {_named(names)}, {comparison.reference.why_second}."
    if names := by_verdict[Verdict.SENSITIVE]:
        yield (
            f"For {_named(names)}, the loop's own answer moves as far when the last digits of the "
            "data change."
        )
    if unknown:
        remark = comparison.findings[unknown[0]].remark.partition("\n")[0].rstrip(".")
        yield f"Not compared: {_named(unknown)}. At the first, {remark}."
    if comparison.in_doubt is not None:
        yield f"Item [{comparison.in_doubt}] differs, and the loop is too slow to find out why."


def _largest(finding: Finding) -> str:
    if not finding.difference:
        return "The largest difference is 0"
    if math.isinf(finding.difference):
        return "The largest difference is that only one of the two is finite"
    size = f"{finding.difference:.2g}, in values up to {finding.magnitude:.3g}"
    return f"The largest difference is {size}"


def _failures(facts: Facts) -> Iterator[str]:
    answers = facts.comparison.answers if facts.comparison else {}
    if not (facts.trial and (results := facts.trial.results)):
        if raised := [name for name, answer in answers.items() if answer.outputs is None]:
            yield f"The plain loop raises for {_named(raised)}."
            yield f"At the first: {answers[raised[0]].cause}"
        return
    if not facts.failed:
        yield f"None among {counted(len(facts.items), 'item')} of the sample."
    groups = sorted(facts.failed.items(), key=lambda group: -len(group[1]))
    for code, items in groups[:_MOST_CAUSES]:
        yield f"At {_named([item.name for item in items])}: {results.cause_of(code)}"
    if others := sum(len(items) for _, items in groups[_MOST_CAUSES:]):
        yield f"{others:,} more have other causes."
    if facts.failed and facts.subject.policy.raises:
        yield "The call will raise BatchError, unless it has on_error='nan' or return_info=True."


def _graph(trial: CompiledTrial) -> Graph:
    program = trial.executable.program
    return (for_lanes(program) if trial.executable.choice.backend == "simd" else program).graph


def _callbacks(trial: CompiledTrial) -> Iterator[str]:
    if isinstance(trial.subject, OperationSubject):
        return
    steps = placed_steps(_graph(trial))
    found = {
        (x.detail.name, x.detail.role, line): None
        for _, x, line, _ in steps
        if x.kind == "callback"
    }
    for name, role, line in found:
        yield f"{name} {_ROLES[role]}:{quoted(line)}" if line else f"{name} {_ROLES[role]}."
    if not found:
        yield "None."


def _work(facts: Facts) -> Counter[Line | None]:
    """An operation has no lines of the user's."""
    if not (trial := facts.compiled) or isinstance(facts.subject, OperationSubject):
        return Counter()
    work = work_by_line(trial.executable.program.graph, trial.executable.shared)
    ours = work.pop(facts.line, 0)
    work[None] += ours
    return work


def _shares(work: Counter[Line | None]) -> Iterator[Share]:
    """The costliest lines, in the order of the source."""
    total, lines = work.total(), [line for line, _ in work.most_common() if line]
    shown, has_files = sorted(lines[:_MOST_LINES]), len({line.file for line in lines}) > 1
    for line in shown:
        yield Share(work[line] / total, place_of(line, has_files), source_of(line))
    if others := sum(work[line] for line in lines[_MOST_LINES:]):
        yield Share(others / total, "", f"({counted(len(lines) - _MOST_LINES, 'other line')})")
    if lines and work[None] > 0.005 * total:
        yield Share(work[None] / total, "", "(our own steps)")


def _named(names: Sequence[str]) -> str:
    return f"item{'s' * (len(names) > 1)} {_indices(names)}"


def _indices(names: Sequence[str]) -> str:
    shown = [f"[{name}]" for name in names[:_MOST_NAMED]]
    return _listed(shown + [f"{len(names) - len(shown):,} more"] * (len(names) > len(shown)))


def _listed(parts: Sequence[str]) -> str:
    return " and ".join(filter(None, (", ".join(parts[:-1]), parts[-1])))
