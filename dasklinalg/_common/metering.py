"""What the back ends do: for distributed's fine performance metrics, and for `explain`."""

from __future__ import annotations

import sys
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any

from dasklinalg._common.contexts import setting


@dataclass
class Tally:
    matrices: int


@dataclass
class Activity:
    """Of the calls that have run while it was being watched."""

    #: By back end, the items that it has finished. A fallback counts for the one that took over.
    items: Counter[str] = field(default_factory=Counter)
    second_passes: int = 0
    compile_seconds: float = 0.0
    is_compiling: bool = False


_enclosing: ContextVar[Tally | None] = ContextVar("enclosing", default=None)
_watched: ContextVar[Activity | None] = ContextVar("watched", default=None)


def watching(activity: Activity) -> setting[Any]:
    return setting(_watched, activity)


@contextmanager
def metered(backend: str, matrices: int = 0) -> Iterator[Tally]:
    """Credit a back end. What it leaves to a fallback, time and items alike, is taken off."""
    tally, activity = Tally(matrices), _watched.get()
    # A worker has imported distributed, and elsewhere nobody listens.
    meter = getattr(sys.modules.get("distributed.metrics"), "context_meter", None)
    if meter is None and activity is None:
        yield tally
        return
    label, token = f"dasklinalg-{backend}", _enclosing.set(tally)
    try:
        with meter.meter(label) if meter else nullcontext():
            yield tally
    finally:
        _enclosing.reset(token)
    if meter:
        meter.digest_metric(label, tally.matrices, "matrices")
    if enclosing := _enclosing.get():
        enclosing.matrices -= tally.matrices
    if activity:
        activity.items[backend] += tally.matrices


def note_second_pass(items: int) -> None:
    if activity := _watched.get():
        activity.second_passes += items


@contextmanager
def compiling() -> Iterator[None]:
    activity, start = _watched.get() or Activity(), time.perf_counter()
    activity.is_compiling = True
    try:
        yield
    finally:
        activity.compile_seconds += time.perf_counter() - start
        activity.is_compiling = False
