"""A dictionary that cannot grow for ever."""

from __future__ import annotations

import contextlib
from collections import OrderedDict
from typing import TypeVar

_Key = TypeVar("_Key")
_Value = TypeVar("_Value")


class Recent(OrderedDict[_Key, _Value]):
    """Keeps the entries that were set last. Threads need no lock for it."""

    def __init__(self, most: int) -> None:
        super().__init__()
        self._most = most

    def __setitem__(self, key: _Key, value: _Value) -> None:
        super().__setitem__(key, value)
        with contextlib.suppress(KeyError):
            while len(self) > self._most:
                self.popitem(last=False)
