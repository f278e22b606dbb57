"""A call inside the plain loop: it runs at once, and its code counts for the loop's item."""

from __future__ import annotations

import copy
from collections.abc import Callable
from typing import Any

from dasklinalg._api.call import Call, Policy
from dasklinalg._api.modes import carry_out
from dasklinalg._common.devices import to_host
from dasklinalg._common.errors import BatchError
from dasklinalg._runtime.plain_loop.iterations import first_code, note_code, with_code


def step_in_loop(run: Callable[[Policy], Any], policy: Policy) -> Any:
    """``run`` has no side effects, so it may run for the codes and again for the error."""
    if not policy.raises:
        return run(policy)
    result, info = run(policy._replace(return_info=True))
    if code := first_code(to_host(info)):
        try:
            run(policy)
        except BatchError as error:
            with_code(error, code)
            raise
        note_code(code)
    return result


def operation_in_loop(function: str, call: Call) -> Any:
    def run(policy: Policy) -> Any:
        own = copy.copy(call)
        own.policy = policy
        return carry_out(function, own, is_eager=True)

    return step_in_loop(run, call.policy)
