"""The trace of a user's function: all the state that its Python needs, beyond that of any trace."""

from __future__ import annotations

from collections.abc import Callable
from types import CodeType, FrameType, ModuleType
from typing import Any, NamedTuple, cast

from dasklinalg._frontend.python.state.budget import Budget
from dasklinalg._frontend.python.state.effects import Effects
from dasklinalg._frontend.python.state.error_settings import ErrorSettings
from dasklinalg._frontend.python.state.paths import Paths
from dasklinalg._frontend.tracers.trace import Trace, the_trace


class Interpreter(NamedTuple):
    """The way from the lower modules of this package back to its top.

    Python is recursive: to read an attribute or to add two objects may call the user's code, which
    may do anything at all. So `retracing` gives each trace these three, and nothing else leads up.
    """

    #: ``call(function, *arguments, **keywords)``
    call: Callable[..., Any]
    #: ``for_(iterable, body, otherwise)``
    for_: Callable[[Any, Callable[[Any], Any], None], None]
    #: What rewritten code finds under the name `HOOKS`.
    hooks: ModuleType


class FunctionTrace(Trace):
    is_users = True

    def __init__(
        self, function: str, interpreter: Interpreter, avoids_copies: bool, may_roll: bool
    ) -> None:
        super().__init__(function)
        self.interpreter, self.avoids_copies = interpreter, avoids_copies
        #: The code of each function that has been rewritten for it, as Python had compiled it.
        self.original_codes: set[CodeType] = set()
        self.effects = Effects()
        self.paths = Paths(self, self.effects, may_roll)
        self.budget = Budget()
        self.error_settings = ErrorSettings(self.paths)

    def catch(self, failed: Any, error: Exception, fault: Callable[[], Any] | None = None) -> bool:
        return self.paths.catch(failed, error, fault)

    def entry_frame(self) -> FrameType | None:
        return self.paths.outermost

    def handled_classes(self) -> list[type[Exception]]:
        return [kind for handler in self.paths.handlers() for kind in _errors_in(handler.classes)]

    def raising_flags(self) -> dict[str, type[Exception]]:
        return {flag: type(x.error) for flag, x in self.error_settings.of_flags().items()}


def _errors_in(classes: Any) -> list[type[Exception]]:
    if isinstance(classes, tuple):
        return [kind for own in classes for kind in _errors_in(own)]
    kind = Exception if classes is BaseException else classes
    return [kind] if issubclass(kind, Exception) else []


def the_function_trace() -> FunctionTrace:
    return cast("FunctionTrace", the_trace())


def the_paths() -> Paths:
    return the_function_trace().paths


def the_effects() -> Effects:
    return the_function_trace().effects
