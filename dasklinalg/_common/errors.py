"""Info codes and the exceptions that users catch."""

from __future__ import annotations

from collections.abc import Hashable, Iterable
from typing import Any

from numpy.linalg import LinAlgError

#: The info code of an item with NaN or Inf in the part that is read. Zero means fine, and a
#: positive code is the 1-based place at which a factorization broke down, or else names a
#: place in the source of a vectorized function.
NON_FINITE = -1

#: The code of an item that the first pass leaves to the second. Users never see it.
IN_DOUBT = -3


class BatchError(LinAlgError):
    """One or more items of a stack failed under ``on_error="raise"``.

    Attributes
    ----------
    indices : list of tuple of int
        The batch indices of the first 100 failed items of the block that raised.
    coords : list of dict
        For a function of `dasklinalg.xarray`, the coordinates of those items. Otherwise empty.
    """

    __module__ = "dasklinalg"

    def __init__(self, message: str, indices: Iterable[tuple[int, ...]] = ()) -> None:
        super().__init__(message)
        self.indices = list(indices)
        self.coords: list[dict[Hashable, Any]] = []

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.args[0], self.indices), self.__dict__


class BackendError(RuntimeError):
    """The back end that was asked for cannot run the call."""

    __module__ = "dasklinalg"


class TooSlow(Exception):
    """The compiler was stopped, as the last resort. Users never see this class."""


class PivotError(ValueError):
    """The caller's mistake, which a back end must not take for a fault of its own."""

    __module__, __qualname__ = "builtins", "ValueError"

    def __reduce__(self) -> tuple[Any, ...]:
        return ValueError, self.args
