"""The stand-in for an array, and NumPy's protocols by which it learns what is done to it."""

from __future__ import annotations

import math
import weakref
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NoReturn, TypeVar

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

from dasklinalg._inputs.forms import StandIn
from dasklinalg._language.graph import Shape, Step
from dasklinalg._language.recording import Recorder, active_recorder

_Function = TypeVar("_Function", bound=Callable[..., Any])

#: What each of NumPy's functions and ufuncs does to stand-ins. The keys are those functions.
VOCABULARY: dict[Any, Callable[..., Any]] = {}

_BUILD = (
    "Build arrays with np.stack, one for each level of a nested list, or with np.concatenate, and "
    "change entries with np.where."
)


class Refusal(TypeError):
    """Something that a vectorized function cannot do."""

    __module__, __qualname__ = "builtins", "TypeError"

    def __reduce__(self) -> tuple[Any, ...]:
        return TypeError, self.args


def refuse(what: str, way_round: str) -> NoReturn:
    recorder = active_recorder()
    place = f"the vectorized function {recorder.function}" if recorder else "a vectorized function"
    raise Refusal(f"{what} cannot be used in {place}. {way_round}")


def refuse_unknown(what: str) -> NoReturn:
    refuse(
        what,
        "Write it with the functions that help(dasklinalg.vectorize) lists, or apply it outside "
        "the function.",
    )


def implements(*functions: Any) -> Callable[[_Function], _Function]:
    def register(implementation: _Function) -> _Function:
        # Python then names NumPy's function when it refuses an argument.
        implementation.__qualname__ = f"np.{functions[0].__name__}, in a vectorized function,"
        VOCABULARY.update(dict.fromkeys(functions, implementation))
        return implementation

    return register


def _method(function: Any) -> Callable[..., Any]:
    return lambda self, *arguments, **keywords: function(self, *arguments, **keywords)


def _refusing(what: str, way_round: str) -> Callable[..., NoReturn]:
    return lambda *arguments, **keywords: refuse(what, way_round)


class Value(StandIn, NDArrayOperatorsMixin):
    """An array of one matrix, of which only the shape and the dtype are known."""

    # Masked arrays and matrices give way to a higher priority.
    __array_priority__ = 1000

    def __init__(self, recorder: Recorder, number: int, shape: Shape, dtype: np.dtype[Any]) -> None:
        self._recorder, self._number, self.shape, self.dtype = recorder, number, shape, dtype
        #: In NumPy, these would share memory with this one. Only ``+=`` and its kin need to know.
        self._aliases: weakref.WeakValueDictionary[int, Value] | None = None
        self._is_callers = False

    @property
    def number(self) -> int:
        """Of the step that gives this value."""
        if self._recorder is not active_recorder():
            refuse(
                "A value that was kept from another call", "Return it, or pass it as an operand."
            )
        return self._number

    def as_view_of(self, base: Value) -> Value:
        view = Value(self._recorder, self._number, self.shape, self.dtype)
        if view.shape:
            if base._aliases is None:
                base._aliases = weakref.WeakValueDictionary({id(base): base})
            base._aliases[id(view)] = view
            view._aliases, view._is_callers = base._aliases, base._is_callers
        return view

    def __array_ufunc__(self, ufunc: Any, method: str, *inputs: Any, **keywords: Any) -> Any:
        name = f"np.{ufunc.__name__}" + ("" if method == "__call__" else f".{method}")
        if method != "__call__" or ufunc not in VOCABULARY:
            refuse_unknown(name)
        (target,) = keywords.pop("out", (None,))
        result = VOCABULARY[ufunc](*inputs, **keywords)
        if target is None:
            return result
        if target is not inputs[0] or not isinstance(target, Value):
            refuse(f"{name} into an existing array, as by += or out=,", "Write x = x + y instead.")
        return target._overwritten(name, result)

    def _overwritten(self, name: str, result: Value) -> Value:
        if not self.shape:
            return result  # NumPy's scalars never change.
        if self._is_callers or len(self._aliases or ()) > 1:
            refuse(
                f"{name} in place, as by +=, on an operand or on an array that has views,",
                "Write x = x + y instead.",
            )
        if result.shape != self.shape:
            raise ValueError(f"{name}: a result of shape {result.shape} does not fit {self.shape}")
        self._number = result.astype(self.dtype, casting="same_kind").number
        return self

    def __array_function__(self, function: Any, types: Any, arguments: Any, keywords: Any) -> Any:
        if function not in VOCABULARY:
            refuse_unknown(f"{function.__module__.replace('numpy', 'np')}.{function.__name__}")
        return VOCABULARY[function](*arguments, **keywords)

    def __getattr__(self, name: str) -> NoReturn:
        if name.startswith("_") or not hasattr(np.ndarray, name):
            raise AttributeError(f"an array has no attribute {name!r}")
        refuse_unknown(f"The attribute {name}")

    def __repr__(self) -> str:
        return f"<stand-in of shape {self.shape} and dtype {self.dtype}>"

    def __len__(self) -> int:
        if not self.shape:
            raise TypeError("len() of unsized object")
        return self.shape[0]

    def __iter__(self) -> Iterator[Value]:
        return (self[i] for i in range(len(self)))

    def __getitem__(self, key: Any) -> Any:
        return VOCABULARY["getitem"](self, key)

    def __pow__(self, exponent: Any) -> Any:
        # For an array, NumPy takes a shortcut here, which gives booleans another dtype.
        is_square = self.shape and type(exponent) is int and exponent == 2
        return np.square(self) if is_square else np.power(self, exponent)

    def __copy__(self) -> Value:
        return self.copy()

    def __deepcopy__(self, memo: Any) -> Value:
        return self.copy()

    __bool__ = _refusing(
        "A condition on the data, as in if, while, and, or, min or max,",
        "Use np.where to choose, & and | to combine, and np.minimum or np.maximum.",
    )
    __array__ = _refusing("np.array, np.asarray or a function that calls them", _BUILD)
    __setitem__ = _refusing("Item assignment", _BUILD)
    __contains__ = _refusing("The operator in", "Use np.any(x == y).")
    __float__ = __int__ = __complex__ = __round__ = item = tolist = _refusing(
        "A Python number made of the data, as by float, math or item assignment,",
        f"Use NumPy's functions, and astype. {_BUILD}",
    )
    __index__ = _refusing(
        "An index or a count that depends on the data",
        "Select with np.where, as in np.where(np.arange(len(x)) == i, x, 0).sum().",
    )

    ndim = property(lambda self: len(self.shape))
    size = property(lambda self: math.prod(self.shape))
    real, imag = property(np.real), property(np.imag)
    T, mT = property(np.transpose), property(np.matrix_transpose)
    sum, mean, var, std, prod = map(_method, (np.sum, np.mean, np.var, np.std, np.prod))
    max, min, argmax, argmin = map(_method, (np.max, np.min, np.argmax, np.argmin))
    any, all, cumsum, dot = map(_method, (np.any, np.all, np.cumsum, np.dot))
    trace, diagonal, swapaxes, ravel = map(_method, (np.trace, np.diagonal, np.swapaxes, np.ravel))
    sort = _refusing("The method sort, which works in place,", "Write x = np.sort(x).")

    def copy(self) -> Value:
        return Value(self._recorder, self._number, self.shape, self.dtype)

    def flatten(self, order: str = "C") -> Any:
        return self.ravel(order).copy()

    def conj(self) -> Any:
        return np.conjugate(self) if self.dtype.kind == "c" else self

    conjugate = conj

    def clip(self, min: Any = None, max: Any = None) -> Any:
        return np.clip(self, min, max)

    def astype(self, dtype: Any, *, casting: str = "unsafe", copy: bool = True) -> Any:
        return VOCABULARY[np.astype](self, dtype, casting=casting, copy=copy)

    def reshape(self, *shape: Any, **keywords: Any) -> Any:
        return np.reshape(self, shape[0] if len(shape) == 1 else shape, **keywords)

    def transpose(self, *axes: Any) -> Any:
        return np.transpose(self, axes[0] if len(axes) == 1 else axes or None)


def stored_dtype(dtype: np.dtype[Any]) -> np.dtype[Any]:
    """float16 is computed in float32."""
    return np.dtype(np.float32) if dtype.char == "e" else dtype


def record(
    kind: str, inputs: Sequence[Value], shape: Sequence[int], dtype: Any, detail: Any = None
) -> Any:
    """Add a step to the graph, and return the stand-in for what it gives."""
    numbers, shape, dtype = tuple(x.number for x in inputs), tuple(shape), np.dtype(dtype)
    recorder = active_recorder()
    assert recorder is not None
    number = recorder.add(Step(kind, numbers, shape, stored_dtype(dtype), detail))
    return Value(recorder, number, shape, dtype)


def operand(number: int, shape: Sequence[int], dtype: Any) -> Any:
    value = record("operand", (), shape, dtype, number)
    value._is_callers = True
    return value
