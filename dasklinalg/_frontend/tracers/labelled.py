"""What comes of data and a closed-over object of pandas or xarray, which is such an object too.

Its reductions pass over NaN, pandas has ``ddof=1``, and keys and operands go by their labels. For
the labels we ask the library itself, on an object whose entries are their own places.
"""

from __future__ import annotations

import functools
import math
import operator
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple, NoReturn

import numpy as np

from dasklinalg._frontend.tracers.aliasing import View
from dasklinalg._frontend.tracers.constants import HasLabels, holds_tracer, known_array, lifted
from dasklinalg._frontend.tracers.limits import give_up_where
from dasklinalg._frontend.tracers.parts import Part
from dasklinalg._frontend.tracers.ragged import Ragged
from dasklinalg._frontend.tracers.registry import Labels, is_entrywise, record_of
from dasklinalg._frontend.tracers.trace import modelled, refuse
from dasklinalg._frontend.tracers.values import Array, Value

_SELECTING = ("sel", "isel", "transpose", "sort_index", "head", "tail")


class ObjectLabels(NamedTuple):
    is_pandas: bool
    #: An object with these labels. None if the data decide them.
    example: Any = None
    #: False where paths have met, of which some had a plain array.
    is_certain: bool = True

    def is_same(self, other: ObjectLabels) -> bool:
        if self.example is None or type(self.example) is not type(other.example):
            return False
        return bool(_numbered(self.example).equals(_numbered(other.example)))


def _refuse(what: str) -> NoReturn:
    refuse(
        f"{what} of what comes of a pandas or xarray object",
        "Take that object's .to_numpy() first, and write out what its labels or defaults would do.",
    )


def labels_of(x: Any) -> ObjectLabels | None:
    if isinstance(x, _Labelled):
        return x.labels
    pandas, xarray = sys.modules.get("pandas"), sys.modules.get("xarray")
    if pandas and isinstance(x, pandas.Series | pandas.DataFrame):
        return ObjectLabels(True, x)
    return ObjectLabels(False, x) if xarray and isinstance(x, xarray.DataArray) else None


def with_labels(x: Any, labels: ObjectLabels | None) -> Any:
    if labels is None or not (isinstance(x, Array) and x.ndim):
        return x
    if isinstance(x, Ragged):
        return _LabelledRagged(x, labels)
    return _LabelledValue(x.fixed(), labels)


def _plain(x: Any) -> Any:
    if type(x) in (list, tuple):
        return type(x)(map(_plain, x))
    return x.plain if isinstance(x, _Labelled) else x


def _numbered(example: Any, scale: int = 1) -> Any:
    places = scale * np.arange(math.prod(example.shape)).reshape(example.shape)
    if not hasattr(example, "axes"):
        return example.copy(data=places)
    return type(example)(places, *example.axes)


def _taken(x: Any, take: Callable[[Any], Any]) -> Any:
    """The entries that the library's own object would give."""
    if x.labels.example is None or not x.labels.is_certain:
        _refuse("A key or a selection")
    try:
        found = take(_numbered(x.labels.example))
    except (LookupError, ValueError) as error:
        raise modelled(error) from None
    if (places := np.asarray(found)).dtype.kind != "i":
        _refuse("A selection that makes new entries")
    return with_labels(x.plain.ravel()[places].copy(), labels_of(found))


def _common_labels(items: Sequence[Any]) -> ObjectLabels:
    """Of an entrywise result, if the library pairs the entries as NumPy does."""
    found = [labels for labels in map(labels_of, items) if labels]
    is_pandas, is_certain = found[0].is_pandas, any(x.is_certain for x in found)
    if any(x.example is None for x in found) or any(isinstance(x, Ragged) for x in items):
        others = [x for x in items if labels_of(x) and np.ndim(x)]
        extents = [getattr(x, "extents", [None])[0] for x in others]
        if len(others) > 1 and not all(x and x.is_same(extents[0]) for x in extents):
            _refuse("Pairing by labels that the data decide")
        return ObjectLabels(is_pandas, None, is_certain)
    if not any(np.ndim(x.example) for x in found):
        # A DataArray without dimensions takes no array, and a number has no use for labels.
        return ObjectLabels(is_pandas, None, is_certain)
    terms, scale = [], 1
    for x in items:
        labels = labels_of(x)
        terms.append(_numbered(labels.example, scale) if labels else np.zeros(np.shape(x), int))
        scale *= max(np.size(terms[-1]), 1) if labels else 1
    try:
        theirs = functools.reduce(operator.add, terms)
        is_alike = np.array_equal(theirs, functools.reduce(operator.add, map(np.asarray, terms)))
    except (ValueError, TypeError):
        is_alike = False
    if not is_alike:
        _refuse("Pairing by labels, where that is not by position,")
    return ObjectLabels(is_pandas, theirs, is_certain)


def meets_labels(function: Any, given: Sequence[Any], keywords: Mapping[str, Any]) -> bool:
    """Whether labels make a difference to a call of one of NumPy's functions."""
    if _holds_labelled([*given, *keywords.values()]):
        return True
    return is_entrywise(function) and any(map(labels_of, given))


def on_labelled(
    apply: Callable[..., Any], function: Any, given: Sequence[Any], keywords: Mapping[str, Any]
) -> Any:
    """The result of such a call. ``apply`` gives it for the arguments without their labels."""
    (x, *others), rule = given or [None], record_of(function).labels
    if isinstance(x, _Labelled) and rule is Labels.REDUCED:
        return _reduced(x, function, *others, **keywords)
    if isinstance(x, _Labelled) and rule is Labels.REARRANGED:
        return _taken(x, lambda example: function(example, *others, **keywords))
    plain = [known_array(x) if labels_of(x) else _plain(x) for x in given]
    options = {name: _plain(x) for name, x in keywords.items()}
    result = apply(function, plain, options)
    if function in (np.matmul, np.dot) and all(map(labels_of, given)):
        _common_labels(given)
    if function is np.matmul and np.ndim(result):
        return with_labels(
            result, ObjectLabels(next(filter(None, map(labels_of, given))).is_pandas, None)
        )
    if is_entrywise(function) or function in (abs, pow):
        has_labels = any(map(labels_of, given))
        labels = _common_labels(given) if has_labels else None
        if isinstance(result, tuple):
            return tuple(with_labels(each, labels) for each in result)
        return with_labels(result, labels)
    return with_labels(result, labels_of(x)) if rule is Labels.KEPT else result


def _holds_labelled(items: Sequence[Any]) -> bool:
    for x in items:
        if isinstance(x, _Labelled) or (type(x) in (list, tuple) and _holds_labelled(x)):
            return True
    return False


def _reduced(x: Any, function: Any, axis: Any = None, **options: Any) -> Any:
    labels, plain = x.labels, x.plain
    if (labels.is_pandas and x.ndim > 1) or options.keys() - {"ddof", "skipna", "dim"}:
        _refuse("This reduction")
    if (dim := options.pop("dim", axis if isinstance(axis, str) else None)) is not None:
        axis = (
            _refuse("A dimension") if labels.example is None else labels.example.get_axis_num(dim)
        )
    if options.pop("skipna", True) is False or plain.dtype.kind != "f":
        result = function(plain, axis, **options)
    else:
        if not labels.is_certain:
            cause = "NaN is in a variable that has labels only on some paths, so it may not count"
            give_up_where(np.isnan(plain).any(), cause)
        skipping: Any = record_of(function).skipping_nan
        result = skipping(plain, axis, **options)
    if function in (np.cumsum, np.cumprod):
        if axis is None and x.ndim > 1:
            _refuse("A running total without an axis")
        has_gaps = labels.is_pandas and plain.dtype.kind == "f"
        return with_labels(
            np.where(np.isnan(plain), math.nan, result) if has_gaps else result, labels
        )
    if not result.ndim:
        return result
    if (example := labels.example) is not None:
        example = example.max([example.dims[each] for each in np.atleast_1d(axis)])
    return with_labels(result, labels._replace(example=example))


def _reduction(function: Any) -> Callable[..., Any]:
    def method(self: Any, *others: Any, **options: Any) -> Any:
        if function in (np.std, np.var) and self.labels.is_pandas and "ddof" not in options:
            if not self.labels.is_certain:
                _refuse("On some paths only, the default ddof")
            options["ddof"] = 1
        return _reduced(self, function, *others, **options)

    return method


class _Indexer:
    """``loc`` or ``iloc``."""

    def __init__(self, x: Any, name: str) -> None:
        self._x, self._name = x, name

    def __getitem__(self, key: Any) -> Any:
        if not holds_tracer(key):
            return _taken(self._x, lambda example: getattr(example, self._name)[key])
        if self._name == "loc" and getattr(key, "dtype", None) != np.dtype(bool):
            _refuse("A label that the data give")
        return self._x.by_position(key)


class _Labelled(HasLabels):
    labels: ObjectLabels
    ndim: Any

    sum, prod, mean, var, std = map(_reduction, (np.sum, np.prod, np.mean, np.var, np.std))
    max, min, median = map(_reduction, (np.max, np.min, np.median))
    argmax, argmin = map(_reduction, (np.argmax, np.argmin))
    cumsum, cumprod = map(_reduction, (np.cumsum, np.cumprod))

    @property
    def T(self) -> Any:
        return _taken(self, lambda example: example.T) if self.ndim > 1 else self

    def copy(self, *others: Any, **options: Any) -> Any:
        return with_labels(self.plain.copy(), self.labels)

    def __iter__(self) -> Iterator[Any]:
        if self.labels.is_pandas and self.ndim > 1:
            _refuse("A loop over the columns")
        return iter(self.plain)

    def by_position(self, key: Any) -> Any:
        if labels_of(key):
            _common_labels([self, key])
        return with_labels(self.plain[_plain(key)].copy(), self.labels._replace(example=None))

    def _is_by_position(self, key: Any) -> bool:
        """A loop asks for its items by their numbers too, so those must not be labels."""
        is_mask = getattr(key, "dtype", None) == np.dtype(bool) and np.ndim(key) == 1
        if not self.labels.is_pandas or is_mask:
            return True
        if self.ndim > 1 or (example := self.labels.example) is None:
            return False
        if example.index.dtype.kind not in "iuf":
            is_slice = isinstance(key, slice) and holds_tracer(key)
            return is_slice or isinstance(key, int | np.integer | Array)
        return np.array_equal(example.index, np.arange(len(example)))

    def __getitem__(self, key: Any) -> Any:
        is_number = isinstance(key, int | np.integer)
        if not (holds_tracer(key) or is_number):
            if isinstance(key, slice) and self.labels.example is None:
                return self.by_position(key)
            return _taken(self, lambda example: example[key])
        if not self._is_by_position(key):
            _refuse("A key that may be a label")
        if is_number and self.ndim > 1:
            return _taken(self, lambda example: example[key])
        return self.by_position(key)

    def __setitem__(self, key: Any, values: Any) -> None:
        is_slice = isinstance(key, slice) and not {type(key.start), type(key.stop)} - {
            int,
            type(None),
        }
        if not (is_slice or self._is_by_position(key)) or isinstance(key, str | dict):
            _refuse("Assignment by a label")
        if labels_of(key):
            _common_labels([self, key])
        if labels_of(values):
            _common_labels([self[key], values])
        self.plain[_plain(key)] = _plain(values)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or name == "is_python":
            raise AttributeError(name)
        if name in ("values", "data", "to_numpy"):
            return (lambda: self.plain) if name == "to_numpy" else self.plain
        if name in ("loc", "iloc"):
            return _Indexer(self, name)
        if name == "abs":
            return functools.partial(np.absolute, self)
        if name in _SELECTING:
            return lambda *others, **options: self._selected(name, others, options)
        if hasattr(self.labels.example, name):
            _refuse(f"The attribute {name}")
        return getattr(self.plain, name)

    def _selected(self, name: str, others: Any, options: Any) -> Any:
        if holds_tracer([*others, *options.values()]):
            _refuse(f"{name} by the data")
        return _taken(self, lambda example: getattr(example, name)(*others, **options))


class _LabelledValue(_Labelled, View):
    def __init__(self, plain: Value, labels: ObjectLabels) -> None:
        self.plain, self.labels = plain, labels
        View.__init__(self, plain, lambda: plain, Part.whole(plain.shape))


class _LabelledRagged(_Labelled, Ragged):
    def __init__(self, plain: Ragged, labels: ObjectLabels) -> None:
        self.plain, self.labels = plain, labels._replace(example=None)
        Ragged.__init__(self, plain.data, plain.extents)


def operate_on_labelled(name: str, left: Any, right: Any) -> Any:
    """For a left operand of pandas or xarray, which would ask the right one for its entries."""
    return getattr(operator, f"__{name}__")(with_labels(lifted(left), labels_of(left)), right)
