"""The derivative of a user's function, as another function."""

from __future__ import annotations

import operator
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from dasklinalg._api.vectorize import MAX_ITERATIONS, EagerVectorized
from dasklinalg._frontend.derivatives.functions import Differentiable, result_of
from dasklinalg._frontend.derivatives.rules import derivatives_as_results
from dasklinalg._frontend.tracers.constants import lifted
from dasklinalg._frontend.tracers.ragged import ragged
from dasklinalg._frontend.tracers.trace import active_trace, the_trace
from dasklinalg._inputs.forms import as_array


def jacobian(f: Callable[..., Any], argnums: int | Sequence[int] = 0) -> Callable[..., Any]:
    """The exact derivative of a function for one item, to be used in `vectorize`.

    Parameters
    ----------
    f : callable
        A function that returns one real array or number. It may use whatever `vectorize` supports,
        but it must not change anything outside itself.
    argnums : int or sequence of int
        The positions of the arguments with respect to which ``f`` is differentiated. These
        arguments must be real.

    Returns
    -------
    callable
        A function that takes the same arguments as ``f``. As in JAX, its result has the axes of the
        result of ``f``, followed by the axes of the argument. If ``argnums`` is a sequence, the
        result is a tuple. ``jacobian(jacobian(f))`` gives a Hessian. Outside a vectorized function,
        it takes the arrays of a single item.

    Notes
    -----
    Derivatives are computed in forward mode, so they cost about one evaluation of ``f`` for each
    entry of the argument. They follow the branches and the iterations that ``f`` takes. At a kink,
    such as that of ``abs`` at 0, the result is the derivative from the right.

    The derivative of an eigenvector or a singular vector is NaN if its value is repeated. `sqrtmh`,
    `logmh`, `powmh`, `polar`, `pinv` and `expm` have correct derivatives even at repeated values.
    An item fails wherever ``f`` itself would fail.

    Examples
    --------
    >>> import numpy as np, dasklinalg as dl
    >>> def position(polar):
    ...     return polar[0] * np.stack([np.cos(polar[1]), np.sin(polar[1])])
    >>> @dl.vectorize(signature="(2)->()")
    ... def area_element(polar):
    ...     return np.linalg.det(dl.jacobian(position)(polar))
    >>> area_element([[2.0, 0.3], [5.0, 1.0]]).compute()
    array([2., 5.])
    """
    if not callable(f):
        raise TypeError(f"jacobian: f must be a function, not {type(f).__name__}")
    try:
        if isinstance(argnums, Sequence):
            return _Jacobian(f, tuple(map(operator.index, argnums)))
        return _Jacobian(f, operator.index(argnums))
    except TypeError:
        raise TypeError(f"jacobian: argnums must be integers, not {argnums!r}") from None


class _Jacobian:
    def __init__(self, function: Callable[..., Any], argnums: int | tuple[int, ...]) -> None:
        self._function, self._argnums = function, argnums
        self.__name__ = f"jacobian_of_{getattr(function, '__name__', 'f').strip('<>')}"

    def traced_parts(self) -> tuple[Any, ...]:
        return self._function, self._argnums

    def __call__(self, /, *arguments: Any, **keywords: Any) -> Any:
        if isinstance(self._argnums, tuple):
            return tuple(
                _Jacobian(self._function, i)(*arguments, **keywords) for i in self._argnums
            )
        if not -len(arguments) <= self._argnums < len(arguments):
            raise TypeError(
                f"jacobian: argnums is {self._argnums}, but the call has {len(arguments)} "
                "arguments by position"
            )
        place = self._argnums % len(arguments)

        def of_one(x: Any) -> Any:
            own = *arguments[:place], x, *arguments[place + 1 :]
            return result_of(self._function, *own, **keywords)

        if active_trace() is None:
            return _at_once(of_one, as_array(arguments[place]), self.__name__)
        return _traced(of_one, lifted(arguments[place]))


def _traced(function: Callable[[Any], Any], x: Any) -> Any:
    if x.dtype.kind == "c":
        raise TypeError("jacobian: the argument must be real. Pass its two parts instead.")
    x = x.copy() if x.dtype.kind == "f" else x.astype(np.float64)
    with derivatives_as_results():
        differentiable = Differentiable(function, x)
    if differentiable.can_fail or the_trace().gaps.are_followed:
        function(x.copy())  # For what it raises, which the caller may catch.
    values, derivatives = differentiable.with_derivatives(x)
    if values.dtype.kind == "c":
        raise TypeError("jacobian: the function must be real. Return its two parts instead.")
    if not x.size:
        return np.zeros_like(values, shape=values.shape + x.shape)
    is_list = isinstance(derivatives, list)
    stack = np.stack(derivatives, axis=-1) if is_list else np.moveaxis(derivatives, 0, -1)
    # What is not defined has no slope either, though the formula for one may give a number.
    stack = np.where(np.isnan(values)[..., None], values[..., None], stack)
    result = stack.reshape(values.shape + x.shape).copy()
    return ragged(result, (*differentiable.extents, *[None] * x.ndim))


def _at_once(function: Callable[[Any], Any], x: Any, name: str) -> Any:
    """As array code, which needs no compiling."""

    def flat_with_shape(own: Any) -> tuple[Any, Any]:
        result = _traced(function, own).fixed()
        return result.ravel(), np.array([0, *result.shape])

    flat_with_shape.__name__ = name
    signature = f"({','.join(f'x{axis}' for axis in range(x.ndim))})->(entries),(axes)"
    vectorized = EagerVectorized.decorating(flat_with_shape, signature, MAX_ITERATIONS)
    flat, shape = vectorized(x, backend="lapack")
    return flat.reshape(shape[1:].tolist())[()]
