"""Whether functions from public packages compile, agree with their plain loop, and how fast.

The packages are those of ``benchmarks/package_jobs/requirements.txt``. A call whose package is not
installed is listed as such, and left out of the counts.
"""

from __future__ import annotations

import ast
import functools
import math
import pkgutil
import statistics
import sys
import time
import warnings
from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple
from unittest import mock

import numpy as np

from benchmarks.markdown import at_least, at_most, figure, measurements, table, untargeted
from benchmarks.one_liners import function_of, operands_in
from benchmarks.package_jobs.calls import CALLS, SETTINGS
from benchmarks.package_jobs.operands import OPERANDS
from benchmarks.timing import best_of, once
from dasklinalg import eager

#: The plain loop runs on so many items.
_ITEMS = 48
#: We get them over and over, up to these bytes or to what would take the loop these seconds.
_MOST_BYTES, _MOST_LOOP_SECONDS = 16 << 20, 10
_LEAST_PERCENT = 85
#: Of the largest magnitude in an item's output. The iterations of some packages stop early.
_TOLERANCE = 1e-7
#: Of the largest in all outputs, since one of them may be nothing but rounding errors.
_ROUNDING = 1e-14


class Outcome(NamedTuple):
    field: str
    call: str
    #: ``right``, ``WRONG``, ``refused`` or ``not installed``.
    verdict: str
    speed_up: float = math.nan
    first_call_seconds: float = math.nan
    #: Of a call on the loop's few items. It is mostly tracing, since a package may have changed.
    later_call_seconds: float = math.nan
    #: The first line of a refusal.
    reason: str = ""


def _imports(call: str) -> str:
    """Import what the call names, and give the statements that bind its packages."""
    tree = ast.parse(call)
    roots = {x.id for x in ast.walk(tree) if isinstance(x, ast.Name)} - OPERANDS.keys() - {"np"}
    for name in (ast.unparse(x) for x in ast.walk(tree) if isinstance(x, ast.Attribute)):
        parts = name.split(".")
        if parts[0] in roots and all(map(str.isidentifier, parts)):
            pkgutil.resolve_name(name)
    lines = (f"import {root}\n{SETTINGS.get(root, '')}" for root in sorted(roots))
    return "\n".join(["import numpy as np", *lines])


def _plain_loop(function: Callable[..., Any], operands: Sequence[np.ndarray]) -> list[Any]:
    """For each item its outputs, or None if it raises."""

    def outputs(*item: Any) -> Any:
        try:
            # Some functions write to their arguments.
            found = function(*(x.copy() for x in item))
        except (ArithmeticError, ValueError):
            return None
        return list(map(np.asarray, found if isinstance(found, tuple) else [found]))

    return list(map(outputs, *operands))


def _agrees(ours: Sequence[np.ndarray], code: int, theirs: Sequence[np.ndarray] | None) -> bool:
    if theirs is None:
        return code != 0
    sizes = [abs(y[np.isfinite(y)] * 1.0).max(initial=0) for y in theirs]
    for x, y, size in zip(ours, theirs, sizes, strict=True):
        tolerance = _TOLERANCE * size + _ROUNDING * max(sizes)
        if x.shape != y.shape or not np.allclose(x, y, 0, tolerance, equal_nan=True):
            return False
    return True


def attempt(field: str, call: str, seconds: float, backend: str) -> Outcome:
    names, rng = operands_in(call, OPERANDS), np.random.default_rng(0)
    try:
        function = function_of(call, names, _imports(call))
    except ModuleNotFoundError:
        return Outcome(field, call, "not installed")
    operands = [np.array([OPERANDS[name](rng) for _ in range(_ITEMS)]) for name in names]
    # NumPy's default orders equal values differently on each kind of processor.
    with mock.patch.object(np, "argsort", functools.partial(np.argsort, kind="stable")):
        expected = _plain_loop(function, operands)
    sides = [x[0] for x in operands], next(filter(None, expected))
    signature = "->".join(
        ",".join(f"({','.join(map(str, np.shape(x)))})" for x in side) for side in sides
    )

    def timed(run: Callable[..., Any], *arguments: Any) -> float:
        return best_of(lambda: run(*arguments), seconds, time.process_time)[0].seconds

    loop = timed(_plain_loop, function, operands)
    fitting = _MOST_BYTES // sum(x.nbytes for x in operands)
    repeats = min(fitting, math.ceil(_MOST_LOOP_SECONDS / loop))
    block = [np.concatenate([x] * repeats) for x in operands]
    ours = functools.partial(
        eager.vectorize(function, signature=signature), backend=backend, return_info=True
    )
    try:
        first_call, (found, info) = once(lambda: ours(*block))
    except (TypeError, ValueError) as refusal:
        return Outcome(field, call, "refused", reason=str(refusal).partition("\n")[0])
    found = found if isinstance(found, tuple) else (found,)
    is_right = all(map(_agrees, zip(*found, strict=True), info, expected))
    speed_up = loop * repeats / timed(ours, *block)
    ours(*operands)  # So few items may get another kernel.
    verdict = "right" if is_right else "WRONG"
    return Outcome(field, call, verdict, speed_up, first_call, timed(ours, *operands))


def _summary(outcomes: Sequence[Outcome]) -> str:
    counts = Counter(x.verdict for x in outcomes)
    tried, right = len(outcomes) - counts["not installed"], counts["right"]
    speed_ups = [x.speed_up for x in outcomes if x.verdict == "right"] or [math.nan]
    percent = 100 * right / max(tried, 1)
    rows = [
        at_least(f"compiled and right, {right} of {tried}, %", percent, _LEAST_PERCENT),
        at_most("wrong", counts["WRONG"], 0),
        untargeted("median speed-up over the plain loop", statistics.median(speed_ups)),
        at_least("least speed-up", min(speed_ups), 1),
    ]
    return measurements(rows)


def _line(outcome: Outcome) -> list[str]:
    times = outcome.speed_up, outcome.first_call_seconds, outcome.later_call_seconds
    figures = ["" if math.isnan(x) else figure(x) for x in times]
    return [f"`{outcome.call}`", outcome.field, outcome.verdict, *figures]


def packages(words: Sequence[str], seconds: float, backend: str) -> tuple[str, bool]:
    """The tables for the calls and fields with one of the words, and whether none was wrong."""
    calls = [(x, call.strip()) for x, text in CALLS.items() for call in text.strip().splitlines()]
    outcomes = []
    for field, call in calls:
        if any(word in f"{field}: {call}" for word in words):
            with warnings.catch_warnings(action="ignore"):
                outcomes.append(attempt(field, call, seconds, backend))
            print(*_line(outcomes[-1]), outcomes[-1].reason, sep=" | ", file=sys.stderr)
    header = ["Call", "field", "outcome", "speed-up", "first call, s", "later call on a few, s"]
    text = "\n".join([_summary(outcomes), table(header, map(_line, outcomes))])
    return text, all(x.verdict != "WRONG" for x in outcomes)
