"""Masked operands of the plain loop, whose gaps are NaN and follow a kernel's rules."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from dasklinalg._common.errors import NON_FINITE
from dasklinalg._frontend.tracers.gap_rules import Gapped, GapRules
from dasklinalg._runtime.names import named_outputs
from dasklinalg._runtime.plain_loop.iterations import end_iteration

_REDUCTIONS = "sum prod mean var std max min argmax argmin any all cumsum cumprod"


class _OneCall(GapRules):
    """The rules see plain arrays, and this keeps what is known of them."""

    def __init__(self) -> None:
        self._known: dict[int, tuple[Any, Gapped]] = {}

    def known(self, x: Any) -> Gapped | None:
        return self._known.get(id(x), (None, None))[1]

    def note(self, x: Any, known: Gapped) -> None:
        if type(x) is np.ndarray or isinstance(x, np.generic):
            self._known.setdefault(id(x), (x, known))

    def end_as_missing(self, condition: Any) -> None:
        if condition:
            end_iteration(ValueError("a gap leaves the answer open"), NON_FINITE)

    def plain(self, x: Any) -> Any:
        if type(x) in (list, tuple):
            return type(x)(map(self.plain, x))
        if not isinstance(x, WithGaps):
            return x
        array = x.view(np.ndarray)
        self.note(array, x.known)
        return array

    def wrapped(self, x: Any) -> Any:
        if type(x) in (list, tuple):
            return type(x)(map(self.wrapped, x))
        if (known := self.known(x)) is None:
            return x
        gaps = self.gaps_of(x)
        if gaps is None or not (x.ndim or gaps):
            return x
        return with_gaps(np.asarray(x), known)


def holds_gaps(x: Any) -> bool:
    return any(map(holds_gaps, x)) if type(x) in (list, tuple) else isinstance(x, WithGaps)


def by_the_rules(
    function: Any, own: Callable[..., Any], given: Sequence[Any], keywords: Mapping[str, Any]
) -> Any:
    call = _OneCall()
    plain = {id(x): call.plain(x) for x in (*given, *keywords.values())}
    arguments = [plain[id(x)] for x in given]
    options = {name: plain[id(x)] for name, x in keywords.items()}
    return call.wrapped(call.result_of(function, own, arguments, options))


def with_gaps(array: np.ndarray, known: Gapped) -> Any:
    result = array.view(WithGaps)
    result.known = known
    return result


def as_masked_array(x: Any) -> Any:
    """NumPy's own, for what takes one. All else stays as it is."""
    if type(x) in (list, tuple):
        return type(x)(map(as_masked_array, x))
    if not isinstance(x, WithGaps):
        return x
    if not x.ndim:
        return np.ma.masked
    plain = x.view(np.ndarray)
    return np.ma.array(plain, mask=x._mask) if x.known.has_mask else plain


def masked_item(x: Any) -> Any:
    """Of an operand in which gaps are NaN."""
    return with_gaps(np.asarray(x), Gapped(True)) if x.ndim or x != x else x


def checking_outputs(function: Callable[..., Any], /, *operands: Any, **keywords: Any) -> Any:
    call, returned = _OneCall(), function(*operands, **keywords)
    for x in named_outputs(returned)[1]:
        if isinstance(x, WithGaps):
            call.check_output(call.plain(x))
    return returned


class WithGaps(np.ndarray):
    """One that has no axes is a gap. Any other entry is one of NumPy's plain numbers."""

    known = Gapped(False)

    def __array_finalize__(self, source: Any) -> None:
        self.known = Gapped(isinstance(source, WithGaps) and source.known.has_mask)

    def __array_ufunc__(self, ufunc: Any, method: str, *inputs: Any, **keywords: Any) -> Any:
        function = ufunc if method == "__call__" else getattr(ufunc, method)
        targets = keywords.get("out", ())
        if len(targets) != 1 or method != "__call__" or len(keywords) > 1:
            return by_the_rules(function, function, inputs, keywords)
        (target,), result = targets, by_the_rules(function, function, inputs, {})
        if not isinstance(target, WithGaps):
            np.copyto(target, _OneCall().plain(result))
        elif target.ndim:
            np.copyto(target.view(np.ndarray), _OneCall().plain(result))
            target.known = Gapped(
                target.known.has_mask, getattr(result, "known", Gapped(False)).gaps
            )
        else:
            return result
        return target

    def __array_function__(self, function: Any, types: Any, inputs: Any, keywords: Any) -> Any:
        return by_the_rules(function, function, inputs, keywords)

    def __getitem__(self, key: Any) -> Any:
        return by_the_rules(operator.getitem, operator.getitem, (self, key), {})

    def __setitem__(self, key: Any, values: Any) -> None:
        if np.ma.is_masked(values) and self.dtype.kind in "fc":
            values = np.ma.filled(values, math.nan)
        super().__setitem__(key, values)
        self.known = Gapped(self.known.has_mask)

    def __iter__(self) -> Iterator[Any]:
        return (self[number] for number in range(len(self)))

    def __bool__(self) -> bool:
        return bool(self.ndim and self.view(np.ndarray) and not self._gaps)

    def __round__(self, digits: int | None = None) -> Any:
        return self if digits is not None else round(self.item())

    def astype(self, dtype: Any, *others: Any, **keywords: Any) -> Any:
        return by_the_rules(np.astype, np.ndarray.astype, (self, dtype, *others), keywords)

    def reshape(self, *shape: Any, **keywords: Any) -> Any:
        return by_the_rules(np.reshape, np.ndarray.reshape, (self, *shape), keywords)

    def copy(self, order: Any = "C") -> Any:
        return with_gaps(self.view(np.ndarray).copy(order), self.known)

    @property
    def _gaps(self) -> Any:
        call = _OneCall()
        gaps = call.gaps_of(call.plain(self))
        return np.zeros(self.shape, bool) if gaps is None else gaps

    @property
    def _mask(self) -> Any:
        """By this, the functions of `numpy.ma` know a masked array."""
        if self.ndim and not self.known.has_mask:
            raise AttributeError("an array has no mask")
        return np.broadcast_to(self._gaps, self.shape)

    mask = _mask

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or not (self.known.has_mask or not self.ndim):
            raise AttributeError(f"an array has no attribute {name!r}")
        return getattr(as_masked_array(self), name)


def _method(function: Any) -> Callable[..., Any]:
    return lambda self, *others, **keywords: function(self, *others, **keywords)


for _name in f"{_REDUCTIONS} ravel round dot".split():
    setattr(WithGaps, _name, _method(getattr(np, _name)))
