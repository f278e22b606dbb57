"""One record for each function of NumPy, SciPy or Python that can be traced.

To add a function, write it with NumPy's other functions and put `implements` on it.
"""

from __future__ import annotations

import enum
import functools
import importlib
import inspect
import math
import sys
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from types import BuiltinMethodType, MethodType
from typing import Any, TypeVar

import numpy as np

_Function = TypeVar("_Function", bound=Callable[..., Any])

#: It gets the implementation and then all arguments, with their defaults filled in. It pads the
#: selections, calls the implementation on plain arrays, and says which places of the result count.
PaddingRule = Callable[..., Any]


class Padding(enum.Enum):
    """How a function takes selections, where that needs no `PaddingRule`."""

    #: It takes only windows, such as ``x[i : i + 3]``, and fails an item whose window is cut short.
    ONLY_WINDOWS = enum.auto()
    #: The selections are broadcast together. All ufuncs without core axes work so.
    ENTRYWISE = enum.auto()
    #: The implementation takes selections itself, mostly because all that it calls does.
    OWN = enum.auto()


class Masks(enum.Enum):
    """What a function makes of a masked array. `gap_rules` carries that out."""

    #: A ufunc keeps the gaps of its arguments, and any other function takes the mask off.
    USUAL = enum.auto()
    #: It gives a masked array, whose gaps are its NaNs.
    KEPT = enum.auto()
    #: It moves the gaps with the entries.
    REARRANGED = enum.auto()
    #: As `ENTRYWISE`, but an item is missing if a gap would have to become an integer.
    CONVERTED = enum.auto()
    #: It is no ufunc, but keeps the gaps as one does.
    ENTRYWISE = enum.auto()
    #: A ufunc whose result has a new gap wherever it is NaN or Inf.
    WIDENED = enum.auto()
    #: A ufunc that sees the gaps as NaN. This is how a function finds them, or gets rid of them.
    SEEN = enum.auto()
    #: It leaves the gaps out by itself, so the plain loop hands it NumPy's masked arrays.
    OMITTED = enum.auto()


class Labels(enum.Enum):
    """What a function makes of an object of pandas or xarray. `labelled` carries that out."""

    #: A ufunc pairs the labels of its arguments, and any other function gives a plain array.
    USUAL = enum.auto()
    #: The result has the labels of the first argument.
    KEPT = enum.auto()
    #: The labels move with the entries.
    REARRANGED = enum.auto()
    #: NumPy calls the object's own method, which passes over NaN.
    REDUCED = enum.auto()


@dataclass(frozen=True)
class Record:
    #: What the function does to tracers. Options that its signature lacks are refused.
    implementation: Callable[..., Any] | None = None
    #: How it takes selections, which are arrays whose lengths depend on the data.
    padding: Padding | PaddingRule = Padding.ONLY_WINDOWS
    masks: Masks = Masks.USUAL
    labels: Labels = Labels.USUAL
    #: Of a reduction: the one that passes over NaN, as masked and labelled arrays need it.
    skipping_nan: Callable[..., Any] | None = None
    #: The function whose rules for masked arrays hold for this one.
    synonym_of: Any = None
    #: Of a ufunc: whether its implementation takes complex numbers. If not, they go to a callback.
    takes_complex: bool = True
    #: Of a ufunc: whether it goes to a callback too where an error state asks it to raise.
    raises_by_itself: bool = False
    #: Whether it takes lists and tuples as such. For other functions, a list is an array.
    takes_sequences: bool = False
    #: Whether it may meet data through a function alone, as a solver does.
    takes_functions: bool = False
    #: Whether it changes its first argument in place.
    writes_first: bool = False
    #: Whether it makes an array without axes of a number, which two names can then share.
    makes_array: bool = False
    #: What rewritten code runs in its place, with or without data. See `interprets`.
    interpreted: Callable[..., Any] | None = None

    @functools.cached_property
    def signature(self) -> inspect.Signature:
        assert self.implementation is not None
        return inspect.signature(self.implementation)

    @functools.cached_property
    def _limits(self) -> tuple[int, float, frozenset[str] | None]:
        """The least count of arguments, the most by position, and the keywords, unless any do."""
        least, most, names, takes_any = 0, 0.0, set(), False
        for name, parameter in self.signature.parameters.items():
            if parameter.kind is parameter.VAR_POSITIONAL:
                most = math.inf
            elif parameter.kind is parameter.VAR_KEYWORD:
                takes_any = True
            else:
                least += parameter.default is parameter.empty
                most += parameter.kind is not parameter.KEYWORD_ONLY
                names.add(name)
        return least, most, None if takes_any else frozenset(names)

    def lacking(self, count: int, keywords: Mapping[str, Any]) -> str | None:
        """What the implementation does not take, of so many arguments and these keywords."""
        least, most, names = self._limits
        for name in keywords:
            if names is not None and name not in names:
                return f"the keyword {name}"
        is_taken = count <= most and count + len(keywords) >= least
        return None if is_taken else "these arguments by position"


RECORDS: dict[Any, Record] = {}
#: For modules that are optional or slow to import: ours, which wait until a user imports those.
ON_IMPORT: dict[str, str] = {}

_BLANK = Record()
_load = functools.cache(importlib.import_module)


def is_ufunc(function: Any) -> bool:
    """NumPy's own class, or one of Numba's, which hold such a ufunc."""
    kind = type(function)
    return kind is np.ufunc or (hasattr(kind, "nin") and kind.__module__.startswith("numba."))


def is_entrywise(function: Any) -> bool:
    return is_ufunc(function) and not getattr(function, "signature", None)


def implements(*functions: Any, **fields: Any) -> Callable[[_Function], _Function]:
    """Register an implementation of these functions. The keywords are the fields of `Record`."""

    def register(implementation: _Function) -> _Function:
        for function in dict.fromkeys(functions):
            own = {"padding": Padding.ENTRYWISE, **fields} if is_entrywise(function) else fields
            _enter(function, "implementation", implementation, own)
        return implementation

    return register


def interprets(*functions: Any) -> Callable[[_Function], _Function]:
    """Register what rewritten code runs in place of these built-in functions."""

    def register(interpreted: _Function) -> _Function:
        for function in dict.fromkeys(functions):
            _enter(function, "interpreted", interpreted, {})
        return interpreted

    return register


def _enter(function: Any, field: str, code: Any, others: dict[str, Any]) -> None:
    """Nothing is ever replaced, so the order of imports cannot matter."""
    record = RECORDS.get(function, _BLANK)
    if getattr(record, field) is not None:
        raise ValueError(f"{function!r} is registered twice")
    RECORDS[function] = replace(record, **others | {field: code})


def record_of(function: Any) -> Record:
    """A blank one for anything that is not registered."""
    try:
        if record := RECORDS.get(function):
            return record
    except TypeError:  # It cannot be hashed.
        return _BLANK
    if isinstance(function, BuiltinMethodType) and isinstance(function.__self__, np.ufunc):
        return record_of_method(function) if implementation_of(function.__self__) else _BLANK
    module = getattr(function, "__module__", None)
    is_awaited = isinstance(module, str) and module.startswith(("scipy", "bottleneck"))
    if isinstance(function, np.ufunc) or is_awaited:
        for theirs in filter(sys.modules.__contains__, ON_IMPORT):
            _load(ON_IMPORT[theirs])
    return RECORDS.get(function, _BLANK)


def record_of_method(function: Any) -> Record:
    """For a method of any binary ufunc or of a Python class, and for what ``np.vectorize`` made.

    These are registered once, as methods of their class. They may run any code of the user's.
    """
    owner: Any = function.__self__ if isinstance(function, BuiltinMethodType) else None
    if is_entrywise(owner) and (owner.nin, owner.nout) == (2, 1):
        record = RECORDS.get(getattr(np.ufunc, function.__name__, None), _BLANK)
    elif type(function) is np.vectorize and callable(function.pyfunc):
        owner, record = function, RECORDS[np.vectorize.__call__]
    elif isinstance(function, MethodType):
        owner, record = function.__self__, record_of(function.__func__)
    else:
        return _BLANK
    if record.implementation is None:
        return _BLANK
    return replace(record, implementation=functools.partial(record.implementation, owner))


def implementation_of(function: Any) -> Any:
    """None if there is none."""
    return record_of(function).implementation
