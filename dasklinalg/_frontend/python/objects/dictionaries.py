"""Dictionaries whose keys depend on the data."""

from __future__ import annotations

from collections import defaultdict
from typing import Any, NoReturn

from dasklinalg._frontend.python.control.branches import either
from dasklinalg._frontend.python.control.special import followed
from dasklinalg._frontend.python.merging.boxes import ContainerProxy
from dasklinalg._frontend.python.merging.uncertain import may_be_missing
from dasklinalg._frontend.python.state.function_trace import the_paths
from dasklinalg._frontend.tracers.status import fail_where
from dasklinalg._frontend.tracers.trace import refuse
from dasklinalg._frontend.tracers.values import Proxy


class PartialDict(Proxy, ContainerProxy):
    def __init__(self, origin: dict[Any, Any]) -> None:
        self.origin = origin

    def has(self, key: Any) -> Any:
        found = self.origin.get(key)
        return found.is_present.as_python() if may_be_missing(found) else key in self.origin

    def get(self, key: Any, default: Any = None) -> Any:
        return either(self.has(key), lambda: self._present(key), lambda: default)

    def _present(self, key: Any) -> Any:
        return found.thing if may_be_missing(found := self.origin[key]) else found

    def __getitem__(self, key: Any) -> Any:
        if type(self.origin) is defaultdict and (factory := self.origin.default_factory):
            self[key] = value = either(self.has(key), lambda: self._present(key), followed(factory))
            return value
        if type(self.origin) is not dict:
            self.for_numpy()
        fail_where(self.has(key) == 0, KeyError, str(key))
        return self._present(key)

    def __setitem__(self, key: Any, value: Any) -> None:
        the_paths().watch_items(self.origin)
        self.origin[key] = value

    def for_numpy(self, *ignored: Any) -> NoReturn:
        refuse(
            "A dictionary whose keys depend on the data, but for [], get and in,",
            "Give it every key before the branch or the loop.",
        )

    __len__ = __iter__ = __eq__ = __contains__ = __delitem__ = __or__ = __ror__ = for_numpy

    def __getattr__(self, name: str) -> NoReturn:
        if name.startswith("_") or not hasattr(dict, name):
            raise AttributeError(f"'dict' object has no attribute {name!r}")
        self.for_numpy()
