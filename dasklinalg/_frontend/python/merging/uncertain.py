"""What a variable holds where paths have met that gave it things of different kinds."""

from __future__ import annotations

import operator
from collections.abc import Callable
from typing import Any, NoReturn, TypeGuard

import numpy as np

from dasklinalg._frontend.python.merging.places import UNBOUND
from dasklinalg._frontend.tracers.refusals import Refusal
from dasklinalg._frontend.tracers.status import fail_where
from dasklinalg._frontend.tracers.trace import the_trace
from dasklinalg._frontend.tracers.values import Proxy, Value

#: The operators, by their names in `operator`.
ARITHMETIC = "add sub mul truediv floordiv mod pow matmul and or xor lshift rshift".split()  # noqa: SIM905
COMPARISONS = "lt", "le", "gt", "ge", "eq", "ne"


class Deferring(Proxy):
    """It can be passed around freely. To use it is to use what `resolved` gives."""

    __array_priority__ = 2000

    def resolved(self) -> Any:
        raise NotImplementedError

    def for_numpy(self) -> Any:
        return self.resolved()

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        return getattr(self.resolved(), name)

    def __iter__(self) -> Any:
        return iter(self.resolved())

    def __len__(self) -> int:
        return len(self.resolved())

    def __bool__(self) -> bool:
        return bool(self.resolved())

    def __hash__(self) -> int:
        return hash(self.resolved())

    def __format__(self, specification: str) -> str:
        return "..."

    def __array_ufunc__(self, ufunc: Any, method: str, *inputs: Any, **keywords: Any) -> Any:
        return getattr(ufunc, method)(*map(resolved, inputs), **keywords)


def resolved(x: Any) -> Any:
    while isinstance(x, Deferring):
        x = x.resolved()
    return x


def _forwarding(function: Callable[..., Any], order: int = 1) -> Callable[..., Any]:
    return lambda *arguments: function(*list(map(resolved, arguments))[::order])


for _name in *ARITHMETIC, *COMPARISONS, "neg", "pos", "abs", "invert", "getitem", "setitem":
    setattr(Deferring, f"__{_name}__", _forwarding(getattr(operator, f"__{_name}__")))
for _name in ARITHMETIC:
    setattr(Deferring, f"__r{_name}__", _forwarding(getattr(operator, f"__{_name}__"), -1))


class Alternatives(Deferring):
    """One of two things, as the data decide."""

    #: Where it is the first, then the first, and the second.
    cases: tuple[Value, Any, Any]


class Perhaps(Alternatives):
    """A thing for some items. For the others it is None, or was never assigned."""

    def __init__(self, is_present: Value, thing: Any, absent: Any) -> None:
        self.cases = self.is_present, self.thing, self.absent = is_present, thing, absent

    def resolved(self) -> Any:
        if self.absent is None:
            fail_where(~self.is_present, TypeError, "None is used in place of a value")
        else:
            fail_where(~self.is_present, UnboundLocalError, "a variable has no value on this path")
        return self.thing


def may_be_missing(x: Any) -> TypeGuard[Perhaps]:
    return type(x) is Perhaps and x.absent is UNBOUND


class ArrayOrNumber(Alternatives):
    """As a sum is that starts as 0, and that arrays are added to on some paths."""

    def __init__(self, is_array: Value, array: Any, number: Any) -> None:
        self.cases = self.is_array, self.array, self.number = is_array, array, number

    def resolved(self) -> Any:
        fail_where(~self.is_array, TypeError, "a number is used in place of an array")
        return self.array

    def __neg__(self) -> ArrayOrNumber:
        return ArrayOrNumber(self.is_array, -self.array, -self.number)


def assignable(x: Any) -> Any:
    """Where a value is assigned or returned, a number broadcasts."""
    while isinstance(x, Perhaps):
        x = x.resolved()
    return np.where(*x.cases) if isinstance(x, ArrayOrNumber) else x


class Unusable(Deferring):
    """No harm as long as nothing uses it."""

    def __init__(self, refusal: Callable[[], Refusal]) -> None:
        self.refusal = refusal

    def resolved(self) -> NoReturn:
        the_trace().stop(self.refusal())


class PartlyNamed(Deferring):
    """A named tuple on some paths and a plain one on others. It can serve only as the outputs."""

    def __init__(self, named: tuple[Any, ...], refusal: Callable[[], Refusal]) -> None:
        self._named, self._refusal = named, refusal

    def resolved(self) -> NoReturn:
        the_trace().stop(self._refusal())


def as_outputs(x: Any) -> Any:
    return x._named if isinstance(x, PartlyNamed) else x
