"""Time and matrix counts per back end, for distributed's fine performance metrics."""

from __future__ import annotations

import sys
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def metered(backend: str, count: int) -> Iterator[None]:
    # A worker has imported distributed, and elsewhere nobody listens.
    meter = getattr(sys.modules.get("distributed.metrics"), "context_meter", None)
    if meter is None:
        yield
        return
    activity = f"dasklinalg-{backend}"
    with meter.meter(activity):
        yield
    meter.digest_metric(activity, count, "matrices")
