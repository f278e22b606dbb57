"""The tracer for an array, and NumPy's protocols by which it learns what is done to it."""

from __future__ import annotations

import itertools
import linecache
import math
import operator
import re
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from types import ModuleType
from typing import Any, ClassVar, NoReturn, Protocol, Self

import numpy as np

from dasklinalg._frontend.tracers.refusals import Aliased, Unknown, users_line
from dasklinalg._frontend.tracers.registry import implementation_of
from dasklinalg._frontend.tracers.scopes import ExecutionMask
from dasklinalg._frontend.tracers.trace import (
    Dependence,
    Trace,
    active_trace,
    refuse,
    the_trace,
)
from dasklinalg._frontend.tracers.unrewritten import asking_frame
from dasklinalg._inputs.forms import Tracer
from dasklinalg._ir.graph import Shape, Step

#: The number of an array whose entries may have been changed through another.
UNCERTAIN = -1


def refuse_unknown(what: str) -> NoReturn:
    the_trace().stop(Unknown(what))


def name_of(function: Any) -> str:
    """As users write it."""
    name = getattr(function, "__name__", type(function).__name__)
    owner = getattr(function, "__self__", None)
    if type(function) is np.vectorize:
        return f"np.vectorize({name})"
    if isinstance(owner, Array):
        return f"The method {name}"
    if owner is not None and not isinstance(owner, ModuleType):
        return f"{name_of(owner)}.{name}"
    module = getattr(function, "__module__", None) or "builtins"
    public = ".".join(itertools.takewhile(lambda part: part[:1] != "_", module.split(".")))
    for home in (public, "numpy", "scipy.special"):
        if names := [x for x, own in vars(sys.modules.get(home, np)).items() if own is function]:
            # Of several names for one function, such as psi and digamma, the user has taken one.
            words = re.findall(r"\w+", linecache.getline(*line) if (line := users_line()) else "")
            name, public = min(names, key=lambda x: (x not in words, x != name)), home
            break
    else:
        name = name if hasattr(function, "__name__") else f"{name}(...)"
    return f"{public or module}.{name}".replace("numpy.", "np.").removeprefix("builtins.")


def _method(function: Any) -> Callable[..., Any]:
    def method(self: Any, *arguments: Any, **keywords: Any) -> Any:
        return function(self, *arguments, **keywords)

    method.__name__ = function.__name__
    return method


def _refusing(what: str, way_round: str = "") -> Callable[..., NoReturn]:
    return lambda *arguments, **keywords: refuse(what, way_round)


def _calling_instruction() -> object:
    """That which made Python or NumPy call the present method."""
    frame = sys._getframe(2)
    return frame.f_code, frame.f_lasti


def _operators(ufunc: np.ufunc) -> tuple[Callable[..., Any], ...]:
    """The plain, the reflected and the augmented one."""

    def augmented(self: Array, other: Any) -> Any:
        if self.is_scalar:
            return self.dispatcher.operate(ufunc, self, other)
        return ufunc(self, other, out=self)

    return (
        lambda self, other: self.dispatcher.operate(ufunc, self, other),
        lambda self, other: self.dispatcher.operate(ufunc, other, self),
        augmented,
    )


def _unary(ufunc: np.ufunc) -> Callable[..., Any]:
    return lambda self: self.dispatcher.operate(ufunc, self)


def _fixed(name: str, read: Callable[[Any], Any]) -> property:
    return property(read, _refusing(f"Assignment to the attribute {name}"))


def _assignable(read: Callable[[Any], Any]) -> property:
    return property(read, lambda self, new: read(self).__setitem__(..., new))


class Dispatcher(Protocol):
    """What a tracer hands NumPy's calls and Python's operators to: the module `dispatch`.

    That module is written with tracers, so this one cannot import it. The package joins the two.
    """

    def apply(
        self, function: Any, arguments: Sequence[Any], keywords: Mapping[str, Any]
    ) -> Any: ...

    def operate(self, ufunc: np.ufunc, *items: Any) -> Any: ...


class Proxy(Tracer):
    """The tracer for something other than an array, and may still be given to NumPy."""

    def for_numpy(self) -> Any:
        raise NotImplementedError


class Run(Tracer):
    """The only item of a list whose items have become the rows of arrays."""

    def stacked(self) -> Any:
        raise NotImplementedError


class Array(Tracer):
    """The tracer for an array or a number of one item."""

    # Masked arrays and matrices give way to a higher priority.
    __array_priority__ = 1000

    dispatcher: ClassVar[Dispatcher]
    shape: Any
    dtype: Any
    #: Whether it is a number, which never changes, and not an array.
    is_scalar = False

    def __array_ufunc__(self, ufunc: Any, method: str, *inputs: Any, **keywords: Any) -> Any:
        trace = active_trace() if ufunc is np.power else None
        if trace and trace.index_asked_at == _calling_instruction():
            # For ``array ** x``, NumPy up to 2.2 first tries x as an integer, and can do without.
            trace.refusal = trace.index_asked_at = None
        function = ufunc if method == "__call__" else getattr(ufunc, method)
        return self.dispatcher.apply(function, inputs, keywords)

    def __array_function__(self, function: Any, types: Any, arguments: Any, keywords: Any) -> Any:
        return self.dispatcher.apply(function, arguments, keywords)

    def __getattr__(self, name: str) -> Any:
        if name[0] != "_" and hasattr(np.ma.MaskedArray, name) and active_trace():
            mask = implementation_of(np.ma.getmask)(self)
            if mask is not np.ma.nomask:
                return self._attribute_of_masked(name, mask)
        kinds = (np.ndarray, np.float64, int) if self.is_scalar else (np.ndarray,)
        if name.startswith("_") or not any(hasattr(kind, name) for kind in kinds):
            raise AttributeError(f"an array has no attribute {name!r}")
        refuse_unknown(f"The attribute {name}")

    def _attribute_of_masked(self, name: str, mask: Array) -> Any:
        if name == "mask" and not the_trace().gaps.hides_numbers:
            return np.broadcast_to(mask, mask.shape) if isinstance(mask, Value) else mask
        if name not in ("count", "filled", "compressed"):
            refuse(f"The attribute {name} of a masked array")
        function = getattr(np.ma, name)
        return lambda *others, **options: self.dispatcher.apply(function, (self, *others), options)

    #: ``isinstance`` asks for this. See `classes.showing_classes`.
    __class__ = property(type)

    def __repr__(self) -> str:
        return f"<tracer of shape {self.shape} and dtype {self.dtype}>"

    def __format__(self, specification: str = "") -> str:
        """For a message, which is made once for all items."""
        frame = active_trace() and asking_frame()
        if frame and frame.f_code.co_name not in ("__str__", "__repr__", "__format__"):
            refuse("Text that is made of the data", "Work on the numbers themselves.")
        return "..."

    __str__ = __format__

    def __getitem__(self, key: Any) -> Any:
        return implementation_of(operator.getitem)(self, key)

    def __setitem__(self, key: Any, values: Any) -> None:
        implementation_of(operator.setitem)(self, key, values)

    def __delitem__(self, key: Any) -> NoReturn:
        raise ValueError("cannot delete array elements")

    def __copy__(self) -> Any:
        return self.copy()

    def __deepcopy__(self, memo: Any) -> Any:
        return self.copy()

    def __index__(self) -> NoReturn:
        if (trace := the_trace()).refusal is None:
            trace.index_asked_at = _calling_instruction()
        refuse(
            "An index, a count or a shape that depends on the data",
            "Index a NumPy array or a list with it, or loop over range of it.",
        )

    def __round__(self, digits: int | None = None) -> Any:
        return implementation_of(round)(self, digits)

    def __divmod__(self, other: Any) -> Any:
        return self // other, self % other

    def __rdivmod__(self, other: Any) -> Any:
        return other // self, other % self

    __add__, __radd__, __iadd__ = _operators(np.add)
    __sub__, __rsub__, __isub__ = _operators(np.subtract)
    __mul__, __rmul__, __imul__ = _operators(np.multiply)
    __truediv__, __rtruediv__, __itruediv__ = _operators(np.divide)
    __floordiv__, __rfloordiv__, __ifloordiv__ = _operators(np.floor_divide)
    __mod__, __rmod__, __imod__ = _operators(np.remainder)
    __pow__, __rpow__, __ipow__ = _operators(np.power)
    __matmul__, __rmatmul__, __imatmul__ = _operators(np.matmul)
    __and__, __rand__, __iand__ = _operators(np.bitwise_and)
    __or__, __ror__, __ior__ = _operators(np.bitwise_or)
    __xor__, __rxor__, __ixor__ = _operators(np.bitwise_xor)
    __lshift__, __rlshift__, __ilshift__ = _operators(np.left_shift)
    __rshift__, __rrshift__, __irshift__ = _operators(np.right_shift)
    __lt__, __gt__, _ = _operators(np.less)
    __le__, __ge__, _ = _operators(np.less_equal)
    __eq__, __ne__ = _operators(np.equal)[0], _operators(np.not_equal)[0]
    __neg__, __pos__, __abs__ = map(_unary, (np.negative, np.positive, np.absolute))
    __invert__ = _unary(np.invert)
    del _

    # Python asks for these only in code that we have not rewritten.
    __bool__ = _refusing(
        "A condition on the data", "Put it in an if or a while of a plain function."
    )
    __contains__ = _refusing("The operator in", "Use np.any(x == y).")
    __array__ = _refusing("Making a NumPy array of the data", "Use np.array or np.stack on a list.")
    __float__ = __int__ = __complex__ = _refusing(
        "A Python number made of the data", "Use the function of NumPy that does this."
    )
    __hash__ = _refusing(
        "A key or a member of a set that depends on the data", "Index an array or a list."
    )

    ndim = _fixed("ndim", lambda self: len(self.shape))
    size = _fixed("size", lambda self: math.prod(self.shape))
    itemsize = _fixed("itemsize", lambda self: self.dtype.itemsize)
    nbytes = _fixed("nbytes", lambda self: self.size * self.itemsize)
    device = _fixed("device", lambda self: "cpu")
    real, imag = _assignable(np.real), _assignable(np.imag)
    flat = _assignable(lambda self: implementation_of(np.ndarray.flat)(self))
    T, mT = _assignable(np.transpose), _assignable(np.matrix_transpose)
    sum, mean, var, std, prod = map(_method, (np.sum, np.mean, np.var, np.std, np.prod))
    max, min, argmax, argmin = map(_method, (np.max, np.min, np.argmax, np.argmin))
    any, all, cumsum, cumprod = map(_method, (np.any, np.all, np.cumsum, np.cumprod))
    trace, diagonal, swapaxes, ravel = map(_method, (np.trace, np.diagonal, np.swapaxes, np.ravel))
    dot, argsort, nonzero, round = map(_method, (np.dot, np.argsort, np.nonzero, np.round))
    take, repeat, squeeze = map(_method, (np.take, np.repeat, np.squeeze))
    searchsorted, choose, put = map(_method, (np.searchsorted, np.choose, np.put))
    argpartition = _method(np.argpartition)

    def copy(self, order: str = "C") -> Any:
        raise NotImplementedError

    def fixed(self) -> Value:
        """With a shape that does not depend on the data."""
        raise NotImplementedError

    def fill(self, value: Any) -> None:
        self[...] = value

    def sort(self, *arguments: Any, **keywords: Any) -> None:
        self[...] = np.sort(self, *arguments, **keywords)

    def partition(self, *arguments: Any, **keywords: Any) -> None:
        self[...] = np.partition(self, *arguments, **keywords)

    def compress(self, condition: Any, *others: Any, **keywords: Any) -> Any:
        return np.compress(condition, self, *others, **keywords)

    def view(self, dtype: Any = None, type: Any = None) -> Any:
        for kind in dtype, type:
            if not (kind is None or kind is np.ndarray or self.dtype == kind):
                refuse("A view as another dtype or class", "Convert the numbers with astype.")
        is_plain = dtype is np.ndarray or type is np.ndarray
        whole = self.dispatcher.apply(np.asarray, (self,), {}) if is_plain else self
        return whole[...] if self.ndim else whole

    def item(self, *index: Any) -> Any:
        return implementation_of(np.ndarray.item)(self, *index)

    def is_integer(self) -> Any:
        return (np.isfinite(self) & (np.floor(self) == self)).as_python()

    def tolist(self) -> Any:
        return [row.tolist() for row in self] if self.ndim else self.item()  # type: ignore

    def flatten(self, order: str = "C") -> Any:
        return self.ravel(order).copy()

    def conj(self) -> Any:
        return np.conjugate(self) if self.dtype.kind == "c" else self

    conjugate = conj

    def clip(self, min: Any = None, max: Any = None, out: Any = None, **options: Any) -> Any:
        return np.clip(self, min, max, out, **options)

    def astype(
        self,
        dtype: Any,
        order: str = "K",
        casting: str = "unsafe",
        subok: bool = True,
        copy: bool = True,
    ) -> Any:
        found = self.dispatcher.apply(np.astype, (self, dtype), {"casting": casting, "copy": copy})
        if order == "K" or not self.ndim:
            return found
        return self.dispatcher.apply(np.asarray, (found, None, order), {})

    def reshape(self, *shape: Any, **keywords: Any) -> Any:
        return np.reshape(self, shape[0] if len(shape) == 1 else shape, **keywords)

    def transpose(self, *axes: Any) -> Any:
        return np.transpose(self, axes[0] if len(axes) == 1 else axes or None)


class Value(Array):
    """An array of which the shape and the dtype are known. It has entries of its own."""

    #: Whether it is one of Python's numbers, which take the dtype of the array that they meet and
    #: raise where NumPy's give Inf. Where paths have met, this may be a value too.
    is_python: Any = False
    #: Where paths have met: the dtypes that the plain loop's number or array has on some of them.
    other_dtypes: frozenset[np.dtype[Any]] = frozenset()
    #: The NumPy array that it has taken the place of.
    origin: Any = None

    def __init__(self, trace: Trace, number: int, shape: Shape, dtype: np.dtype[Any]) -> None:
        self._trace, self._number, self._shape, self._dtype = trace, number, shape, dtype
        self.is_scalar = not shape
        #: Only these items can see it, so a write that they all make needs no mask.
        self.made_for: ExecutionMask | None = trace.execution_mask
        self.made_at = trace.clock

    def _assign_shape(self, shape: Any) -> None:
        trace = self._trace
        is_own = type(self) is Value and self.origin is None and not trace.may_alias.get(id(self))
        if not is_own or self.is_scalar or self.made_for is not trace.execution_mask:
            refuse(
                "Assignment to the attribute shape, of a view or in a branch or a loop,",
                "Use reshape.",
            )
        new = self.reshape(shape).fixed()
        self.replace_entries(new.number)
        before, self._shape = self._shape, new.shape
        trace.note_change(self, lambda: setattr(self, "_shape", before))

    shape = property(lambda self: self._shape, _assign_shape)
    dtype = _fixed("dtype", lambda self: self._dtype)

    @property
    def number(self) -> int:
        """Of the step that gives its entries as they are now."""
        self._check_trace()
        if self._number == UNCERTAIN:
            self._trace.stop(Aliased())
        return self._number

    def _check_trace(self) -> None:
        if self._trace is not active_trace():
            refuse(
                "A value that was kept from another call", "Return it, or pass it as an operand."
            )

    @property
    def is_uncertain(self) -> bool:
        return self._number == UNCERTAIN

    @property
    def source(self) -> Dependence:
        return self._trace.nodes[self.number].source

    def replace_entries(self, number: int) -> None:
        before, self._number = self._number, number
        self._trace.note_change(self, lambda: setattr(self, "_number", before))

    def __len__(self) -> int:
        if not self._shape:
            raise TypeError("len() of unsized object")
        return self._shape[0]

    def __iter__(self) -> Iterator[Value]:
        return (self[i] for i in range(len(self)))

    def copy(self, order: str = "C") -> Any:
        new = Value(self._trace, self.number, self._shape, self._dtype)
        new.other_dtypes = self.other_dtypes
        return new

    def fixed(self) -> Value:
        return self

    def as_python(self, where: Any = True) -> Value:
        number = self.copy()
        number.is_python = where
        return number

    def as_array(self) -> Self:
        """Even without axes, it can then be changed in place."""
        self.is_scalar = False
        return self


def stored_dtype(dtype: np.dtype[Any]) -> np.dtype[Any]:
    """float16 is computed in float32."""
    return np.dtype(np.float32) if dtype.char == "e" else dtype


def emit(
    kind: str, inputs: Sequence[Value], shape: Sequence[int], dtype: Any, detail: Any = None
) -> Any:
    """Add a step to the graph, and return the tracer for what it gives."""
    numbers, shape, dtype = tuple([x.number for x in inputs]), tuple(shape), np.dtype(dtype)
    trace = the_trace()
    number = trace.add(Step(kind, numbers, shape, stored_dtype(dtype), detail))
    return Value(trace, number, shape, dtype)


def value_of(number: int) -> Any:
    """The tracer for an earlier step."""
    trace = the_trace()
    step = trace.nodes[number].step
    return Value(trace, number, step.shape, step.dtype)


def operand(number: int, shape: Sequence[int], dtype: Any, is_shared: bool = False) -> Any:
    trace, shape, dtype = the_trace(), tuple(shape), np.dtype(dtype)
    step = Step("operand", (), shape, stored_dtype(dtype), number)
    source = Dependence.SHARED_OPERANDS if is_shared else Dependence.EACH_ITEM
    return Value(trace, trace.append(step, trace.top, trace.execution_mask, source), shape, dtype)
