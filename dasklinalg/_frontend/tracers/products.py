"""Products. Each is arranged into one product of stacks of matrices."""

from __future__ import annotations

import functools
import itertools
import math
import string
from collections import Counter
from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.lib.array_utils import normalize_axis_index

from dasklinalg._frontend.tracers.arranging import (
    broadcast_to,
    check_castable,
    diagonal_entries,
    full,
    moved_last,
    spread,
)
from dasklinalg._frontend.tracers.constants import any_length, known_array, literal
from dasklinalg._frontend.tracers.integers import widened
from dasklinalg._frontend.tracers.ragged import (
    Extent,
    Ragged,
    broadcast_length,
    data_of,
    extents_of,
    filled,
    matched,
    moved,
    ragged,
    stretched,
)
from dasklinalg._frontend.tracers.registry import Padding, PaddingRule, implements
from dasklinalg._frontend.tracers.sparsity import sparsity
from dasklinalg._frontend.tracers.trace import refuse
from dasklinalg._frontend.tracers.values import emit

#: From here on, a product with a diagonal matrix is worth taking as a scaling.
_LEAST_SCALED_ORDER = 8


def _promoted(*items: Any, dtype: Any = None) -> list[Any]:
    arrays = [known_array(item) for item in items]
    if dtype is None:
        arrays = widened(arrays)
        dtype = np.result_type(*(array.dtype for array in arrays))
    else:
        check_castable(arrays, dtype, "safe")
    return [any_length(array, dtype) for array in arrays]


def _times_diagonal(a: Any, scales: Any) -> Any:
    """Textbooks write weights as a matrix. Its zeros still make NaN of a row with an Inf or NaN."""
    is_lost = ~np.isfinite(a)
    has_another = is_lost.sum(-1, keepdims=True) > is_lost
    return np.where(has_another, literal(math.nan, a.dtype), a) * scales


def _stack_product(a: Any, b: Any) -> Any:
    stack = np.broadcast_shapes(a.shape[:-2], b.shape[:-2])
    shape = (*stack, a.shape[-2], b.shape[-1])
    if not a.shape[-1]:
        return full(shape, 0, a.dtype)
    if a.dtype.kind not in "fc":
        return (a[..., None, :] * b.mT[..., None, :, :]).sum(-1, a.dtype)
    if a.shape[-1] >= _LEAST_SCALED_ORDER and a.dtype.kind == "f":
        if (scales := diagonal_entries(b)) is not None:
            return _times_diagonal(a, scales)
        if (scales := diagonal_entries(a)) is not None:
            return _times_diagonal(b.mT, scales).mT.copy()
    a, b = spread(a, stack + a.shape[-2:]), spread(b, stack + b.shape[-2:])
    return emit("matmul", [a, b], shape, a.dtype, sparsity(a, b))


def _with_zeros(x: Any, summed: Collection[int]) -> Any:
    """A diagonal matrix stays one, for the sake of its quick product."""
    entries, extents = diagonal_entries(data_of(x)), extents_of(x)
    if entries is not None and extents[0] and extents[0].is_same(extents[1]):
        return np.diag(filled(ragged(entries, extents[:1]), 0))
    # Integers must not overflow, even in the places that do not count.
    return filled(x, 0, summed if x.dtype.kind in "fc" else None)


def _padded_factors(subscripts: str, factors: Sequence[Any]) -> tuple[list[Any], list[Any]]:
    """With the same places along each letter, and zeros in the others. And the result's extents."""
    arrays, extents = list(map(any_length, factors)), {}
    terms, output = _parsed_subscripts(subscripts, arrays)
    for letter in dict.fromkeys("".join(terms)):
        axes = [(i, j) for i, term in enumerate(terms) for j, x in enumerate(term) if x == letter]
        for i, axis in axes:
            # The two axes of a diagonal do not broadcast.
            x, first = arrays[i], terms[i].index(letter)
            arrays[i] = moved(x, axis, extents_of(x)[first] or x.shape[first])
        target = broadcast_length([arrays[i] for i, _ in axes], [axis for _, axis in axes])
        extents[letter] = target if isinstance(target, Extent) else None
        for i, axis in axes:
            arrays[i] = stretched(arrays[i], axis, target)
    summed = ([axis for axis, x in enumerate(term) if x not in output] for term in terms)
    return list(map(_with_zeros, arrays, summed)), [extents[letter] for letter in output]


def _zero_terms(pairs_stacks: bool) -> PaddingRule:
    """For a product of matrices: pad with zeros, which add nothing to its sums."""

    def rule(multiply: Any, a: Any, b: Any) -> Any:
        if not (np.ndim(a) and np.ndim(b)):
            return multiply(a, b)
        a, b = matched([any_length(a), any_length(b)], [np.ndim(a) - 1, max(np.ndim(b) - 2, 0)])
        rows, columns = "i" * (a.ndim > 1), "k" * (b.ndim > 1)
        stack = "..." if pairs_stacks else string.ascii_uppercase[: max(b.ndim - 2, 0)]
        output = f"...{rows}{stack.strip('.')}{columns}"
        factors, extents = _padded_factors(f"...{rows}j,{stack}j{columns}->{output}", [a, b])
        return ragged(multiply(*factors), extents)

    return rule


@implements(np.matmul, padding=_zero_terms(pairs_stacks=True))
def _matmul(x1: Any, x2: Any) -> Any:
    a, b = _promoted(x1, x2)
    if not (a.ndim and b.ndim) or a.shape[-1] != b.shape[-2 if b.ndim > 1 else 0]:
        raise ValueError(f"matmul: the shapes {a.shape} and {b.shape} do not fit")
    product = _stack_product(a[None] if a.ndim == 1 else a, b[:, None] if b.ndim == 1 else b)
    kept = (0 if x.ndim == 1 else slice(None) for x in (a, b))
    return product[(..., *kept)].copy() if 1 in (a.ndim, b.ndim) else product


@implements(np.dot, padding=_zero_terms(pairs_stacks=False))
def _dot(a: Any, b: Any) -> Any:
    a, b = _promoted(a, b)
    if not (a.ndim and b.ndim):
        return a * b
    if b.ndim <= 2:
        return a @ b
    columns = b.transpose(-2, *range(b.ndim - 2), -1)
    return (a @ columns.reshape(len(columns), -1)).reshape(a.shape[:-1] + columns.shape[1:])


@implements(np.vecdot, np.linalg.vecdot, padding=Padding.OWN)
def _vecdot(x1: Any, x2: Any, *, axis: int = -1) -> Any:
    a, b = (moved_last(x, [normalize_axis_index(axis, x.ndim)]) for x in _promoted(x1, x2))
    return (a.conj()[..., None, :] @ b[..., None])[..., 0, 0]


@implements(np.outer, padding=Padding.OWN)
def _outer(a: Any, b: Any) -> Any:
    return any_length(a).ravel()[:, None] * any_length(b).ravel()


def _components_last(x: Any, axis: int) -> Any:
    x = moved_last(x, [normalize_axis_index(axis, x.ndim)])
    return moved(x, x.ndim - 1, 3) if extents_of(x)[-1] else x


@implements(np.cross, padding=Padding.OWN)
def _cross(
    a: Any, b: Any, axisa: int = -1, axisb: int = -1, axisc: int = -1, axis: int | None = None
) -> Any:
    if axis is not None:
        axisa = axisb = axisc = axis
    a, b = _promoted(a, b)
    a, b = _components_last(a, axisa), _components_last(b, axisb)
    if (lengths := (a.shape[-1], b.shape[-1])) != (3, 3):
        # Releases of NumPy differ in what they take.
        np.cross(np.zeros(lengths[0]), np.zeros(lengths[1]))
        if lengths != (2, 2):
            refuse("Vectors of the lengths 2 and 3", "Append a zero to the shorter one.")
        return a[..., 0] * b[..., 1] - a[..., 1] * b[..., 0]
    pairs = (1, 2), (2, 0), (0, 1)
    return np.stack([a[..., i] * b[..., j] - a[..., j] * b[..., i] for i, j in pairs], axisc)


@implements(np.trace, padding=Padding.OWN)
def _trace(a: Any, offset: int = 0, axis1: int = 0, axis2: int = 1, dtype: Any = None) -> Any:
    return a.diagonal(offset, axis1, axis2).sum(-1, dtype)


@implements(np.linalg.trace, padding=Padding.OWN)
def _last_trace(x: Any, *, offset: int = 0, dtype: Any = None) -> Any:
    return _trace(x, offset, -2, -1, dtype)


@implements(np.linalg.multi_dot, padding=Padding.OWN, takes_sequences=True)
def _multi_dot(arrays: Sequence[Any]) -> Any:
    factors = list(map(any_length, arrays))
    if len(factors) < 2:
        raise ValueError("Expecting at least two arrays.")
    if len(factors) > 2 and any(factor.ndim != 2 for factor in factors[1:-1]):
        raise np.linalg.LinAlgError("multi_dot: only the first and last array may be vectors")
    if len(factors) == 2:
        return np.dot(*factors)
    shapes = [data_of(factor).shape for factor in factors]
    lengths = [math.prod(shapes[0][:-1]), *(x[0] for x in shapes[1:]), math.prod(shapes[-1][1:])]

    @functools.cache
    def cheapest(start: int, stop: int) -> tuple[int, int]:
        """The least work for these factors, and where their last product parts them."""
        ends = lengths[start] * lengths[stop]
        ways = (
            (cheapest(start, i)[0] + cheapest(i, stop)[0] + ends * lengths[i], i)
            for i in range(start + 1, stop)
        )
        return min(ways, default=(0, start))

    def product(start: int, stop: int) -> Any:
        i = cheapest(start, stop)[1]
        return factors[i] if i == start else np.dot(product(start, i), product(i, stop))

    return product(0, len(factors))


class _Term(NamedTuple):
    """A factor of an Einstein sum, with a letter for each axis."""

    array: Any
    letters: str

    def arranged(self, *groups: str) -> Any:
        """With one axis for each group of letters."""
        lengths = dict(zip(self.letters, self.array.shape, strict=True))
        ordered = self.array.transpose([self.letters.index(x) for x in "".join(groups)])
        return ordered.reshape([math.prod(lengths[x] for x in group) for group in groups])

    def simplified(self, wanted: Collection[str]) -> _Term:
        """Diagonals for repeated letters, and sums over those that nothing else has."""
        array, letters = self
        for letter, count in Counter(letters).items():
            for _ in range(count - 1):
                i, j = letters.index(letter), letters.rindex(letter)
                if array.shape[i] != array.shape[j]:
                    raise ValueError(f"np.einsum: the axes of {letter!r} differ in {array.shape}")
                array = array.diagonal(0, i, j)
                letters = letters[:i] + letters[i + 1 : j] + letters[j + 1 :] + letter
        if summed := tuple(i for i, letter in enumerate(letters) if letter not in wanted):
            array = array.sum(summed, array.dtype)
        return _Term(array, "".join(letter for letter in letters if letter in wanted))


def _parsed_subscripts(subscripts: Any, arrays: Sequence[Any]) -> tuple[list[str], str]:
    """The letters of the operands and of the output, with new ones in place of an ellipsis."""
    inputs, arrow, output = subscripts.replace(" ", "").partition("->")
    terms = inputs.split(",")
    # NumPy checks the syntax, on arrays of one entry.
    np.einsum(subscripts, *(np.zeros((1,) * array.ndim) for array in arrays))
    if not arrow:
        once = sorted(x for x, count in Counter(inputs).items() if count == 1 and x.isalpha())
        output = "..." + "".join(once)
    spare = "".join(letter for letter in string.ascii_letters if letter not in subscripts)
    hidden = [
        array.ndim - len(t.replace("...", "")) for t, array in zip(terms, arrays, strict=True)
    ]
    *terms, output = (
        term.replace("...", spare[:count][::-1])
        for term, count in zip([*terms, output], [*hidden, max(hidden)], strict=True)
    )
    return terms, output


def _contracted(x: _Term, y: _Term, wanted: Collection[str], lengths: dict[str, int]) -> _Term:
    stack = "".join(letter for letter in x.letters if letter in y.letters and letter in wanted)
    inner = "".join(letter for letter in x.letters if letter in y.letters and letter not in wanted)
    rows = "".join(letter for letter in x.letters if letter not in y.letters)
    columns = "".join(letter for letter in y.letters if letter not in x.letters)
    a, b = x.arranged(*stack, rows, inner), y.arranged(*stack, inner, columns)
    letters = stack + rows + columns
    product = _stack_product(a, b) if inner else a * b
    return _Term(product.reshape([lengths[letter] for letter in letters]), letters)


def _spelled(axes: Any) -> str:
    """NumPy's own letters for these numbers, so that an implicit output has its order."""
    letters = string.ascii_uppercase + string.ascii_lowercase
    if not all(x is ... or 0 <= x < len(letters) for x in axes):
        raise ValueError(f"subscript is not within the valid range [0, {len(letters)})")
    return "".join("..." if x is ... else letters[x] for x in axes)


@implements(np.einsum, padding=Padding.OWN)
def _einsum_in_either_form(*operands: Any, dtype: Any = None, optimize: Any = False) -> Any:
    if not isinstance(operands[0], str):
        output = f"->{_spelled(operands[-1])}" if len(operands) % 2 else ""
        operands = (",".join(map(_spelled, operands[1::2])) + output, *operands[:-1:2])
    subscripts, *factors = operands
    if not any(isinstance(x, Ragged) for x in factors):
        return _einsum(subscripts, *factors, dtype=dtype)
    factors, extents = _padded_factors(subscripts, factors)
    return ragged(_einsum(subscripts, *factors, dtype=dtype), extents)


def _einsum(subscripts: Any, *operands: Any, dtype: Any = None) -> Any:
    arrays = _promoted(*operands, dtype=dtype)
    letters, output = _parsed_subscripts(subscripts, arrays)
    lengths: dict[str, int] = {}
    for own, array in zip(letters, arrays, strict=True):
        for letter, length in zip(own, array.shape, strict=True):
            (lengths[letter],) = np.broadcast_shapes(lengths.get(letter, 1), length)

    def wanted_beside(*places: int) -> set[str]:
        others = (term.letters for i, term in enumerate(terms) if i not in places)
        return set(output).union(*others)

    def work(pair: tuple[int, int]) -> int:
        return math.prod(lengths[x] for x in set(terms[pair[0]].letters + terms[pair[1]].letters))

    terms = list(map(_Term, arrays, letters))
    for i, term in enumerate(terms):
        array, own = term.simplified(wanted_beside(i))
        terms[i] = _Term(broadcast_to(array, [lengths[letter] for letter in own]), own)
    while len(terms) > 1:
        i, j = min(itertools.combinations(range(len(terms)), 2), key=work)
        terms[i] = _contracted(terms[i], terms[j], wanted_beside(i, j), lengths)
        del terms[j]
    return terms[0].arranged(*output)
