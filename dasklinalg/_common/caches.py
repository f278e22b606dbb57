"""The dictionary for what is worth keeping, where `functools.lru_cache` does not fit."""

from __future__ import annotations

import threading
from typing import Any, TypeVar

import cachetools

from dasklinalg._common.forks import in_every_child

_Key = TypeVar("_Key")
_Value = TypeVar("_Value")


class LRU(cachetools.LRUCache[_Key, _Value]):
    """One for a module. Threads may call `get` and `setdefault`, and set entries, at once."""

    def __init__(self, maxsize: int) -> None:
        super().__init__(maxsize)
        self._lock = threading.RLock()
        in_every_child(self._recover_from_fork)

    def get(self, key: _Key, default: Any = None) -> Any:
        with self._lock:
            try:
                return self[key]
            except KeyError:
                return default

    def __setitem__(self, key: _Key, value: _Value) -> None:
        with self._lock:
            super().__setitem__(key, value)

    def setdefault(self, key: _Key, default: Any = None) -> Any:
        with self._lock:
            return super().setdefault(key, default)

    def _recover_from_fork(self) -> None:
        """A thread that held the lock is gone, and may have left its change half made."""
        if not self._lock.acquire(blocking=False):
            super().__init__(int(self.maxsize))
        self._lock = threading.RLock()
