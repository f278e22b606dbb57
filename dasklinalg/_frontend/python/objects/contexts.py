"""The ``with`` statement."""

from __future__ import annotations

import contextlib
import warnings
from collections.abc import Callable
from typing import Any

from dasklinalg._frontend.python.control.branches import if_, raise_, try_
from dasklinalg._frontend.python.control.special import call, is_followed, special
from dasklinalg._frontend.python.merging.places import declared
from dasklinalg._frontend.python.merging.uncertain import Unusable, resolved
from dasklinalg._frontend.python.objects.items import current
from dasklinalg._frontend.python.objects.side_effects import following_changes
from dasklinalg._frontend.python.state.function_trace import the_effects, the_paths
from dasklinalg._frontend.python.state.paths import Ended, Jump
from dasklinalg._frontend.tracers.refusals import Refusal
from dasklinalg._frontend.tracers.trace import modelled, refuse, the_trace
from dasklinalg._frontend.tracers.unrewritten import may_return_truth, would_catch


def _method(manager: Any, name: str) -> Callable[..., Any]:
    if declared(type(manager), name) is None:
        raise modelled(TypeError(f"{type(manager).__name__!r} is not a context manager"))
    # A generator is rewritten when it is made, or not at all.
    if own := None if _generator_of(manager) else special(manager, name):
        return own

    def as_it_is(*arguments: Any) -> Any:
        with following_changes([manager]):
            return getattr(manager, name)(*arguments)

    return as_it_is


def _generator_of(manager: Any) -> Any:
    is_made_of_one = type(manager).__module__ == "contextlib"
    return getattr(manager, "gen", None) if is_made_of_one else None


def _may_suppress(manager: Any) -> bool:
    if generator := _generator_of(manager):
        return would_catch(generator.gi_frame)
    leave = declared(type(manager), "__exit__")
    return is_followed(leave, manager) and may_return_truth(leave.__code__)


def with_(manager: Any, body: Callable[[Any], Any]) -> None:
    manager = resolved(manager)
    if type(manager) is contextlib.suppress:
        classes = manager._exceptions  # type: ignore[attr-defined]
        try_(lambda: body(None), [(lambda: classes, lambda error: None)], None, None)
        return
    if isinstance(manager, contextlib.ExitStack):
        refuse("contextlib.ExitStack", "Nest the with statements.")
    leave, entered = _method(manager, "__exit__"), current(_method(manager, "__enter__")())
    if isinstance(manager, warnings.catch_warnings) and entered is not None:
        entered = Unusable(
            lambda: Refusal("A record of warnings", "Test the result with np.isfinite.")
        )
    if not _may_suppress(manager):
        _run_and_leave(lambda: body(entered), leave, True)
        return

    def handle(error: Exception) -> None:
        if generator := _generator_of(manager):
            the_effects().use_up(generator)
        kind = type(error) if generator else call(type, error)
        if_(leave(kind, error, error.__traceback__), None, lambda: raise_(error))

    def attempt() -> None:
        _run_and_leave(lambda: body(entered), leave, False)

    try_(attempt, [(lambda: Exception, handle)], None, None)


def _run_and_leave(body: Callable[[], Any], leave: Callable[..., Any], on_errors: bool) -> None:
    """The manager is left once, so it must change nothing if some items have gone elsewhere."""
    paths, trace = the_paths(), the_trace()
    entry, waiting = trace.execution_mask, len(paths.waiting)

    def leave_once(*error: Any) -> None:
        outside = paths.waiting[waiting:]
        if not any(on_errors or not paths.is_innermost(target) for target, _ in outside):
            leave(*error)
            return
        mask, trace.execution_mask = trace.execution_mask, entry
        before = len(trace.changes), paths.watch_count
        leave(*error)
        trace.execution_mask = mask
        if before != (len(trace.changes), paths.watch_count):
            refuse(
                "Leaving a with that changes things at its end, on a condition on the data,",
                "Set a flag in the block, and act on it after the block.",
            )

    try:
        body()
    except Jump:
        leave_once(None, None, None)
        raise
    except Ended:
        if on_errors or any(not paths.is_innermost(x) for x, _ in paths.waiting[waiting:]):
            leave_once(None, None, None)
        raise
    except Exception as error:
        if on_errors:
            leave_once(type(error), error, error.__traceback__)
        raise
    except BaseException:
        # The trace is given up, but a lock or an error state must not stay behind.
        refusal = trace.refusal
        with contextlib.suppress(Exception, Refusal):
            leave(None, None, None)
        trace.refusal = refusal
        raise
    leave_once(None, None, None)
