"""Time and matrix counts per back end, for distributed's fine performance metrics."""

from __future__ import annotations

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass


@dataclass
class Tally:
    matrices: int


_enclosing: ContextVar[Tally | None] = ContextVar("enclosing", default=None)


@contextmanager
def metered(backend: str, matrices: int = 0) -> Iterator[Tally]:
    """Credit a back end. What it hands over inside, time and matrices alike, is taken off."""
    tally = Tally(matrices)
    # A worker has imported distributed, and elsewhere nobody listens.
    meter = getattr(sys.modules.get("distributed.metrics"), "context_meter", None)
    if meter is None:
        yield tally
        return
    activity, token = f"dasklinalg-{backend}", _enclosing.set(tally)
    try:
        with meter.meter(activity):
            yield tally
    finally:
        _enclosing.reset(token)
    meter.digest_metric(activity, tally.matrices, "matrices")
    if enclosing := _enclosing.get():
        enclosing.matrices -= tally.matrices
