"""Data that meet a limit of our own, where the plain loop would have gone on."""

from __future__ import annotations

from typing import Any

from dasklinalg._frontend.tracers.constants import lifted
from dasklinalg._frontend.tracers.status import the_status
from dasklinalg._frontend.tracers.values import Value
from dasklinalg._ir.sites import LIMIT


def give_up_where(condition: Any, cause: str) -> None:
    """Fail these items. The plain loop raises nothing here, so no ``except`` may take them."""
    if isinstance(condition, Value) or condition:
        status = the_status()
        status.fail(lifted(condition, bool), status.fault_at(status.site(), LIMIT, cause))
