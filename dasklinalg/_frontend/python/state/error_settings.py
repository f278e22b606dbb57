"""Where ``np.errstate`` or a warning filter makes errors of overflow and invalid values.

A setting counts if the function has made it, or if one of its handlers would take the error.
"""

from __future__ import annotations

import contextlib
import warnings
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from dasklinalg._frontend.python.state.paths import Handler, Paths
from dasklinalg._frontend.tracers.trace import refuse

#: In the order in which NumPy reports them.
_TEXTS = {
    "divide": "divide by zero encountered",
    "over": "overflow encountered",
    "under": "underflow encountered",
    "invalid": "invalid value encountered",
}


class ErrorSettings:
    """Those from before the function, or before the library call that is running."""

    def __init__(self, paths: Paths) -> None:
        self._paths = paths
        self.errors: Any = np.geterr()
        self.filters = list(warnings.filters)
        #: The targets below so many belong to the caller.
        self.floor = 0

    @contextlib.contextmanager
    def inside_a_library(self) -> Iterator[None]:
        before = dict(vars(self))
        vars(self).update(vars(ErrorSettings(self._paths)), floor=len(self._paths.targets))
        try:
            yield
        finally:
            vars(self).update(before)

    def may_matter(self) -> bool:
        has_handler = Handler in map(type, self._paths.targets[self.floor :])
        return has_handler or self.filters != warnings.filters or self.errors != np.geterr()

    def raising(self, error: Exception, is_own: bool) -> Raising | None:
        handlers = (x for x in self._paths.targets[self.floor :] if isinstance(x, Handler))
        handler = next((x for x in handlers if isinstance(error, x.classes)), None)
        if handler is None:
            return Raising(error, False) if is_own else None
        return Raising(error, is_own or not isinstance(Exception(), handler.classes))

    def of_warning(self, warning: Warning) -> Raising | None:
        for entry in warnings.filters:
            action, text, category, module, _ = entry
            if isinstance(warning, category) and (text is None or text.match(str(warning))):
                if action == "error":
                    return self.raising(warning, all(entry is not x for x in self.filters))
                if module is None:
                    break
        return None

    def of_flags(self) -> dict[str, Raising]:
        found = {}
        for flag, action in np.geterr().items():
            is_own = action != self.errors[flag]
            if action in ("call", "log") and is_own:
                refuse(f"np.errstate with {action!r}", "Test the result with np.isfinite.")
            if action == "raise":
                found[flag] = self.raising(FloatingPointError(_TEXTS[flag]), is_own)
            elif action == "warn":
                found[flag] = self.of_warning(RuntimeWarning(_TEXTS[flag]))
        return {flag: found[flag] for flag in _TEXTS if found.get(flag)}  # type: ignore[misc]

    def of_library(self, function: Any) -> list[Raising]:
        """The warnings that only the library of this function gives, or that any may."""
        package = (getattr(function, "__module__", None) or "").partition(".")[0]
        categories: list[Any] = [RuntimeWarning] + [
            category
            for _, _, category, _, _ in warnings.filters
            if category.__module__.startswith(package if package == "scipy" else "numpy")
        ]
        if package == "scipy":
            categories.append(UserWarning)
        return list(filter(None, (self.of_warning(category()) for category in categories)))


class Raising(NamedTuple):
    error: Exception
    #: Whether the function is written to catch it.
    is_awaited: bool
