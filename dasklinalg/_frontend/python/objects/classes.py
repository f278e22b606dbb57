"""Questions about the class and the identity of data: Python's answer, or a refusal."""

from __future__ import annotations

import contextlib
import functools
import math
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from dasklinalg._frontend.python.control.branches import (
    and_,
    either,
    for_each_option,
    in_each_case,
    not_,
)
from dasklinalg._frontend.python.merging.boxes import PYTHON_NUMBERS, identity
from dasklinalg._frontend.python.merging.messages import OneOf, Text
from dasklinalg._frontend.python.merging.uncertain import (
    Alternatives,
    PartlyNamed,
    Perhaps,
    Unusable,
    resolved,
)
from dasklinalg._frontend.python.objects.examples import example
from dasklinalg._frontend.tracers.aliasing import may_be_one
from dasklinalg._frontend.tracers.constants import HasLabels
from dasklinalg._frontend.tracers.masked import mask_of
from dasklinalg._frontend.tracers.trace import active_trace, refuse, the_trace
from dasklinalg._frontend.tracers.unrewritten import asking_frame
from dasklinalg._frontend.tracers.values import Array, Proxy, Value


def _dtypes(x: Array) -> list[np.dtype[Any]]:
    return [x.dtype, *getattr(x, "other_dtypes", ())]


def answer(question: Callable[[Any], Any], x: Any) -> Any:
    """What the question gives for the object that the plain loop has here."""
    if isinstance(x, Alternatives):
        return in_each_case(x, functools.partial(answer, question))
    if type(x) is OneOf:
        return for_each_option(question, x)
    if not isinstance(x, Array):
        return question(example(x) if isinstance(x, Proxy) else x)
    if isinstance(x, HasLabels):
        labels = x.labels
        if labels.example is None or not labels.is_certain:
            refuse("A question about the class of a selection with labels", "Use .to_numpy().")
        return question(labels.example)
    arrays = [np.ones((1,) * x.ndim, dtype) for dtype in _dtypes(x)]

    def agreed(convert: Callable[[Any], Any]) -> Any:
        first, *others = (question(convert(each)) for each in arrays)
        if any(other != first for other in others):
            refuse(
                "A question about the type of what the data make one of several types",
                "Give it one type on every path, as by float(x) or complex(x).",
            )
        return first

    mask = mask_of(x)
    if not x.is_scalar:
        return agreed(np.asarray if mask is None else np.ma.asarray)

    def of_a_number() -> Any:
        is_python = getattr(x, "is_python", False)
        return either(is_python, lambda: agreed(np.ndarray.item), lambda: agreed(lambda a: a[()]))

    # A library has taken the masks off by the time that it computes a number.
    is_gap = mask is not None and the_trace().gaps.are_followed and mask
    return either(is_gap, lambda: question(np.ma.masked), of_a_number)


_showing: list[None] = []


def _class_for_the_asker(x: Array) -> Any:
    """Code that is not rewritten can take only one answer for all items."""
    return resolved(answer(type, x)) if active_trace() and asking_frame() else type(x)


@contextlib.contextmanager
def showing_classes() -> Iterator[None]:
    """In this block, ``isinstance`` gives Python's answer even in code that is not rewritten.

    That makes our own tests of classes slow, so the getter is in place only as long as needed.
    """
    shown = vars(Array)["__class__"]
    _showing.append(None)
    shown.__init__(_class_for_the_asker)
    try:
        yield
    finally:
        _showing.pop()
        if not _showing:
            shown.__init__(type)


def is_(left: Any, right: Any) -> Any:
    left, right = (x.resolved() if type(x) in (Unusable, PartlyNamed) else x for x in (left, right))
    if isinstance(right, Alternatives) or not isinstance(left, Array | Proxy):
        left, right = right, left
    if isinstance(left, Perhaps) and right is None:
        return not_(left.is_present)
    if isinstance(left, Alternatives):
        return in_each_case(left, lambda x: is_(x, right))
    if type(left) is OneOf and not isinstance(right, Text | str):
        return for_each_option(is_, left, right)
    if isinstance(left, Text) and isinstance(right, Text | str | type):
        resolved(left)
    if right is np.ma.masked and isinstance(left, Array):
        return answer(lambda x: x is right, left)
    if isinstance(left, Value) and left.is_scalar and left is not right:
        return _is_that_number(left, right)
    left, right = identity(left), identity(right)
    if left is not right and may_be_one(left, right):
        _refuse_is()
    return left is right


def _refuse_is() -> None:
    refuse(
        "The operator is, between things that the data may have made the same,",
        "Compare their values, with == or np.isnan, or keep a flag.",
    )


def _is_that_number(x: Value, other: Any) -> Any:
    """Only the truth values are one object each."""
    if isinstance(other, Value) and other.is_scalar:
        if _dtypes(x) != _dtypes(other) or _dtypes(x) != [np.dtype(bool)]:
            _refuse_is()
        return ((x == other) & (x.is_python == other.is_python)).as_python()
    if type(other) not in PYTHON_NUMBERS and not isinstance(other, np.generic):
        return False
    is_alike = answer(lambda own: type(own) is type(other), x)
    if is_alike is not False and not isinstance(other, bool | np.bool_):
        _refuse_is()
    return and_(is_alike, lambda: (x == other).as_python())


def check_not_the_same_nan(x: Any, other: Any) -> None:
    """``in`` asks for identity first, which makes ``np.nan in [np.nan]`` true."""
    for own, plain in (x, other), (other, x):
        if type(plain) is float and math.isnan(plain):
            is_(own, plain)
