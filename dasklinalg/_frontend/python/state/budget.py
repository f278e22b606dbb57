"""The budget that nested loops share: ``max_iterations`` squared.

Two loops cannot exceed it, since each has its own limit. Deeper ones are judged by the product of
their lengths. That needs no counter, and fails a hopeless item in its first iteration.
"""

from __future__ import annotations

import contextlib
import functools
import math
from collections.abc import Iterator
from contextlib import AbstractContextManager
from typing import Any, NamedTuple

import numpy as np

from dasklinalg._frontend.tracers.constants import lifted, literal
from dasklinalg._frontend.tracers.integers import bounds_of
from dasklinalg._frontend.tracers.scopes import Scope
from dasklinalg._frontend.tracers.status import described, the_status
from dasklinalg._frontend.tracers.trace import Dependence, the_trace
from dasklinalg._frontend.tracers.unrewritten import is_in_solver
from dasklinalg._frontend.tracers.values import Value, emit
from dasklinalg._ir.sites import NESTED_LOOPS, Site

_FLOAT = np.dtype(np.float64)


class Share(NamedTuple):
    """Of one loop."""

    #: None for an iteration that is written out.
    scope: Scope | None
    #: The number of its iterations if it is meant to take them all, or else of those that it has
    #: begun.
    length: Any
    max_iterations: int


class Budget:
    def __init__(self) -> None:
        #: Of the loops that are open, innermost last.
        self._shares: list[Share] = []

    def is_shared_by(self, count: Any, is_limited: bool) -> bool:
        """A loop up to the counter of one that shares it is as much at the mercy of the data."""
        if not is_limited and isinstance(count, Value) and count.source == Dependence.CONSTANTS:
            scope = the_trace().nodes[count.number].scope
            is_limited = any(share.scope is scope for share in self._shares)
        # Our solvers have limits of their own.
        return is_limited and not is_in_solver()

    @contextlib.contextmanager
    def shared(self, share: Share) -> Iterator[None]:
        self._shares.append(share)
        try:
            yield
        finally:
            self._shares.pop()

    def written_out(self, count: Any, max_iterations: int) -> AbstractContextManager[None]:
        """For an iteration before the loop of the graph. The count is None if in doubt."""
        is_limited = count is not None and bounds_of(count)[1] > max_iterations
        if not self.is_shared_by(count, is_limited):
            return contextlib.nullcontext()
        return self.shared(Share(None, count, max_iterations))

    def check(self, innermost: Share, going: Any, site: Site) -> None:
        """Fail those that are going on beyond the budget. No ``except`` can catch that."""
        shares = [*self._shares, innermost]
        # An inner function with a low limit of its own does not cut short its caller's loops.
        limit = max(share.max_iterations for share in shares)
        if len(shares) < 3 or math.prod(bounds_of(x.length)[1] for x in shares) <= limit**2:
            return
        lengths = (lifted(x.length, _FLOAT) for x in shares)
        product = functools.reduce(lambda x, y: emit("multiply", [x, y], (), _FLOAT), lengths)
        error = RuntimeError(
            f"nested loops would take more iterations than the square of max_iterations={limit:,}"
        )
        is_over = (product > literal(float(limit**2), _FLOAT)) & going
        the_status().fail(is_over, the_status().fault_at(site, NESTED_LOOPS, described(error)))
