"""What an investigation has found, in sentences."""

from __future__ import annotations

import linecache
import os
from collections import Counter
from collections.abc import Iterator, Sequence

from dasklinalg._api.explain.explanation import Explanation, counted
from dasklinalg._api.explain.investigation import Investigation
from dasklinalg._api.explain.steps import placed_steps
from dasklinalg._api.report import current_client
from dasklinalg._common.cell_names import cell_name
from dasklinalg._common.errors import BackendError
from dasklinalg._frontend.tracers.refusals import quoted, users_line
from dasklinalg._ir.graph import Line
from dasklinalg._ir.sites import raised_at
from dasklinalg._runtime.backends.simd.large_steps import for_lanes
from dasklinalg._runtime.chooser import reason_in_full

_MOST_LINES, _MOST_NAMED, _MOST_CAUSES = 12, 3, 5
_ENDLESS = "it is slow, or does not end"
_WAYS = {
    "simd": "compiled",
    "lapack": "runs as array code",
    "python": "runs in Python",
    "cuda": "runs on the GPU",
}
_ROLES = {
    "ufunc": "runs in its own loop, as a ufunc",
    "python": "runs in Python, item by item",
    "library": "is too large for the lanes, and runs in LAPACK or NumPy",
}


def explanation_of(found: Investigation, is_configured: bool) -> Explanation:
    """``is_configured`` tells whether the call has left the back end to dask's configuration."""
    executable, comparison, seconds = found.executable, found.comparison, found.timing.seconds
    backend = executable.choice.backend if executable else None if found.obstacle else "python"
    loop_seconds, matches = (comparison.seconds, comparison.matches) if comparison else (None, None)
    if isinstance(found.obstacle, BackendError):
        headline = "cannot run on this back end."
    else:
        headline = f"{_WAYS[backend]}." if backend else "did not compile."
    if matches is not None:
        headline += f" It {'agrees' if matches else 'DISAGREES'} with the plain loop."
    if seconds and loop_seconds and backend != "python":
        headline += f" It is {_figure(loop_seconds / seconds)} times as fast."
    work = _work_by_line(found)
    reason = _reason(found, work, is_configured)
    topics = {
        "Back end" if backend else "Obstacle": [reason, *_other_ways(found)],
        "Time": _times(found),
        "Compiling": _compiling(found),
        "Agreement": _agreement(found) if backend and comparison else (),
        "Failures": _failures(found),
        "Callbacks": _callbacks(found),
        "Plan": [found.plan],
        "Work": _shares(work),
    }
    return Explanation(
        *(backend, reason, seconds),
        # If there was time for only one of the two, backend="python" has been the plain loop.
        seconds if backend == "python" and loop_seconds is None else loop_seconds,
        matches,
        executable.unexpanded.graph if executable else None,
        f"{found.subject.name}() {headline}",
        {label: text for label, rows in topics.items() if (text := "\n".join(rows))},
    )


def _reason(found: Investigation, work: Counter[Line | None], is_configured: bool) -> str:
    if (error := found.obstacle) is not None:
        # A refusal quotes its line, and an error of the function's own has it in its traceback.
        site = raised_at(error)
        return (
            f"Tracing raised {type(error).__name__}: {error}{quoted(site.line)}"
            if site
            else str(error)
        )
    backend, reason, line = "python", "backend='python' asks for the plain loop", None
    if executable := found.executable:
        backend = executable.choice.backend
        reason, line = reason_in_full(executable.choice, executable.program)
    text, requested = f"{backend}, because {reason}.", found.subject.policy.backend
    if is_configured and requested != "auto":
        text += f" Dask's configuration sets dasklinalg.backend to {requested!r}."
    if line and line != users_line() and not found.subject.is_operation:
        return f"{text} This line decided it:{quoted(line)}"
    costliest = next((line for line, _ in work.most_common() if line), None)
    return text + f" The costliest line is:{quoted(costliest)}" * bool(costliest)


def _other_ways(found: Investigation) -> Iterator[str]:
    requested, activity = found.subject.policy.backend, found.timing.activity
    if found.executable and found.graph:
        planned = found.prepared(max, requested).choice.backend
        for how, block in (
            ("Under auto it would be", (max, "auto")),
            ("The smallest block gets", (min, requested)),
        ):
            if (choice := found.prepared(*block).choice).backend != planned:
                yield f"{how} {choice.backend}, because {choice.reason}."
        # What a callback in Python does inside is none of this call's.
        if not found.graph.calls_python:
            among = f"of {counted(activity.items.total(), 'item')}"
            if found.executable.choice.backend != "lapack" and activity.items["lapack"]:
                yield f"{activity.items['lapack']:,} {among} fell back to lapack, which is slower."
            if activity.second_passes:
                yield f"{activity.second_passes:,} {among} needed a second, more careful pass."
    if not (found.obstacle or found.subject.is_eager) and current_client() is not None:
        yield "This holds for this process. The cluster's workers choose for their own hardware."


def _times(found: Investigation) -> Iterator[str]:
    if (comparison := found.comparison) is None:
        yield "Nothing was run, since no item was found that the call asks for."
        return
    timing, loop = found.timing, f"a plain loop over {comparison.reference.name}"
    if timing.seconds:
        yield f"{'At most ' * (not timing.slope)}{duration(timing.seconds)} per item."
    if timing.unfinished:
        yield f"A run of {counted(timing.unfinished, 'item')} was stopped: {_ENDLESS}."
    if comparison.seconds:
        yield f"{duration(comparison.seconds)} per item in {loop}."
    if comparison.unfinished:
        yield f"The plain loop was stopped at {_named(found, comparison.unfinished)}: {_ENDLESS}."


def _compiling(found: Investigation) -> Iterator[str]:
    if not found.executable:
        return
    if found.compile_seconds:
        text = f"{duration(found.compile_seconds)}."
    elif found.executable.choice.backend == "lapack":
        text = "Array code needs no kernel."
    else:
        text = "What it needs came from the cache." if found.sample else "Nothing was compiled."
    yield f"{text} Tracing and planning took {duration(found.trace_seconds)}."


def _agreement(found: Investigation) -> Iterator[str]:
    assert found.comparison is not None
    findings, in_doubt = found.comparison.findings, found.comparison.in_doubt
    compared = {number: x for number, x in findings.items() if x.agrees is not None}
    yield f"{counted(len(compared), 'item')} compared."
    if different := [number for number, x in compared.items() if not x.agrees]:
        yield f"The plain loop gives something else for {_named(found, different)}."
    if compared:
        number, worst = max(compared.items(), key=lambda pair: pair[1].gravity())
        place = f", in values up to {worst.magnitude:.3g}, at {_named(found, [number])}"
        yield f"The largest difference is {worst.difference:.2g}{place * bool(worst.difference)}."
    by_remark: dict[tuple[bool, str], list[int]] = {}
    for number, finding in sorted(findings.items(), key=lambda pair: pair[1].agrees is not False):
        if finding.remark:
            by_remark.setdefault((finding.agrees is None, finding.remark), []).append(number)
    if in_doubt is not None:
        by_remark[True, "the two differ, and the loop is too slow to find out why"] = [in_doubt]
    for (is_left_out, remark), numbers in list(by_remark.items())[:_MOST_CAUSES]:
        start = "Not compared: for" if is_left_out else "For"
        yield f"{start} {_named(found, numbers)}, {remark}" + "." * ("\n" not in remark)


def _failures(found: Investigation) -> Iterator[str]:
    if found.count:
        failed = sum(map(len, found.failed.values()))
        warning = " The call will raise BatchError." * (
            bool(failed) and found.subject.policy.raises
        )
        yield f"{failed or 'None'} of {counted(found.count, 'item')} in the sample.{warning}"
        for cause, numbers in sorted(found.failed.items(), key=lambda x: -len(x[1]))[:_MOST_CAUSES]:
            yield f"At {_named(found, numbers)}: {cause}"
    elif found.comparison:
        raised = {n: x for n, x in found.comparison.answers.items() if isinstance(x, str)}
        for cause in list(raised.values())[:1]:
            yield f"The plain loop raises for {_named(found, list(raised))}. The first: {cause}"


def _callbacks(found: Investigation) -> Iterator[str]:
    if (executable := found.executable) and not found.subject.is_operation:
        program = executable.program
        steps = placed_steps(for_lanes(program) if executable.choice.backend == "simd" else program)
        yield from dict.fromkeys(
            f"{step.detail.name} {_ROLES[step.detail.role]}{':' if line else '.'}{quoted(line)}"
            for step, line, _ in steps
            if step.kind == "callback"
        ) or ["None."]


def _work_by_line(found: Investigation) -> Counter[Line | None]:
    """Without what all items share. Our own steps, as those of a fit, have the caller's line."""
    work, caller = Counter[Line | None](), users_line()
    if (executable := found.executable) and not found.subject.is_operation:
        shared = executable.program.graph.steps_on(executable.shared)
        for _, line, own in placed_steps(executable.program, shared):
            work[None if line == caller else line] += own
    return work


def _shares(work: Counter[Line | None]) -> Iterator[str]:
    """The costliest lines, in the order of the source."""
    total, lines = (
        work.total(),
        sorted([x for x, own in work.most_common() if x and own][:_MOST_LINES]),
    )
    if not lines:
        return
    has_files = len({line.file for line in lines}) > 1
    places = [_short_place(x) if has_files else f"line {x.number}" for x in lines]
    yield "Each line's estimated share:"
    for line, place in zip(lines, places, strict=True):
        source = linecache.getline(*line).strip()
        yield f" {100 * work[line] / total:3.0f} %  {place:{max(map(len, places))}}  {source}"
    if (rest := 100 * (1 - sum(work[line] for line in lines) / total)) >= 0.5:
        yield f" {rest:3.0f} %  other lines, and our own steps"


def _short_place(line: Line) -> str:
    return f"{cell_name(line.file) or os.path.basename(line.file)}:{line.number}"


def _named(found: Investigation, numbers: Sequence[int]) -> str:
    assert found.sample is not None
    more = f" and {len(numbers) - _MOST_NAMED:,} more" * (len(numbers) > _MOST_NAMED)
    names = ", ".join(map(found.sample.name, numbers[:_MOST_NAMED]))
    return f"item{'s' * (len(numbers) > 1)} {names}{more}"


def duration(seconds: float) -> str:
    seconds = float(f"{seconds:.2g}")
    units = ("s", 1), ("ms", 1e-3), ("\N{MICRO SIGN}s", 1e-6), ("ns", 1e-9)
    unit, size = next((x for x in units if seconds >= x[1]), units[-1])
    return f"{_figure(seconds / size)} {unit}"


def _figure(number: float) -> str:
    """With two significant digits, since no timing has more."""
    return f"{float(f'{number:.2g}'):,.10g}"
