"""Products, fits and solvers, for matrices whose rows or columns the data select."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

import dasklinalg as dl
from dasklinalg._api.common import EAGER_FUNCTIONS
from dasklinalg._language.constants import any_length
from dasklinalg._language.dispatch import TAKE_SEQUENCES
from dasklinalg._language.products import parsed_subscripts
from dasklinalg._language.ragged import (
    FOR_RAGGED,
    Ragged,
    filled,
    for_ragged,
    matched,
    moved,
    parts,
    ragged,
    validity,
)
from dasklinalg._language.recording import refuse
from dasklinalg._language.refusals import Refusal
from dasklinalg._language.status import fail_where
from dasklinalg._language.values import VOCABULARY
from dasklinalg._python.uncertain import Unusable

# So that a call with a ragged operand comes here, or is refused by its name.
VOCABULARY.update(
    {
        x: getattr(dl, name)
        for name, eager in EAGER_FUNCTIONS.items()
        for x in (eager, getattr(dl, name))
    }
)
TAKE_SEQUENCES.update(
    x for name in ("cho_solve", "lu_solve") for x in (getattr(dl, name), EAGER_FUNCTIONS[name])
)


@for_ragged(np.matmul)
def _matmul(x1: Any, x2: Any) -> Any:
    a, b = any_length(x1), any_length(x2)
    if max(a.ndim, b.ndim) > 2:
        rows, columns = "i" * (a.ndim > 1), "k" * (b.ndim > 1)
        return np.einsum(f"...{rows}j,...j{columns}->...{rows}{columns}", a, b)
    a, b = matched([a, b], [a.ndim - 1, 0])
    return ragged(
        filled(a, 0, [a.ndim - 1]) @ filled(b, 0, [0]), parts(a)[1][:-1] + parts(b)[1][1:]
    )


for_ragged(np.dot)(lambda a, b: _matmul(a, b) if np.ndim(a) and np.ndim(b) else np.multiply(a, b))
for_ragged(np.outer, np.linalg.outer)(
    lambda a, b: any_length(a).ravel()[:, None] * any_length(b).ravel()
)
for_ragged(np.linalg.multi_dot)(lambda arrays: functools.reduce(_matmul, arrays))
for_ragged(np.vecdot, np.linalg.vecdot)(
    lambda x1, x2, *, axis=-1: (np.conjugate(x1) * x2).sum(axis)
)


@for_ragged(np.cross, np.linalg.cross)
def _cross(a: Any, b: Any) -> Any:
    a, b = any_length(a), any_length(b)
    return np.stack(
        [a[..., i] * b[..., j] - a[..., j] * b[..., i] for i, j in ((1, 2), (2, 0), (0, 1))], -1
    )


@for_ragged(np.einsum)
def _einsum(subscripts: str, *operands: Any, **keywords: Any) -> Any:
    arrays, extents = list(map(any_length, operands)), {}
    terms, output = parsed_subscripts(subscripts, arrays)
    for letter in dict.fromkeys("".join(terms)):
        having = [i for i, term in enumerate(terms) if letter in term]
        if any(terms[i].count(letter) > 1 for i in having):
            refuse("A diagonal of an array whose length depends on the data")
        axes = [terms[i].index(letter) for i in having]
        for i, x in zip(having, matched([arrays[i] for i in having], axes), strict=True):
            arrays[i] = x
        extents[letter] = parts(arrays[having[0]])[1][axes[0]]
    return ragged(
        np.einsum(subscripts, *(filled(x, 0) for x in arrays), **keywords),
        [extents[x] for x in output],
    )


def _for_operation(*names: str) -> Callable[[Callable[..., Any]], None]:
    """The implementation takes our function of that name first."""

    def register(implementation: Callable[..., Any]) -> None:
        for name in names:
            own = getattr(dl, name)
            for function in own, EAGER_FUNCTIONS[name], getattr(np.linalg, name, own):
                FOR_RAGGED[function] = functools.partial(implementation, own)

    return register


def _matrix(a: Any) -> Any:
    if (a := any_length(a)).ndim != 2:
        refuse("A stack of matrices whose lengths depend on the data", "Write a loop over it.")
    return a


def _outputs(result: Any, keywords: dict[str, Any], finish: Callable[[Any], Any]) -> Any:
    return (
        result._replace(result=finish(result.result))
        if keywords.get("return_info")
        else finish(result)
    )


@_for_operation("lstsq", "regress")
def _fit(function: Any, a: Any, b: Any, *others: Any, weights: Any = None, **keywords: Any) -> Any:
    """A row of weight zero is dropped."""
    given = [_matrix(a), any_length(b), *([] if weights is None else [any_length(weights)])]
    a, b, *weighted = matched(given, [0] * len(given))
    rows, columns = parts(a)[1]
    if columns and function is dl.regress:
        refuse("Columns that the data select")
    if rows:
        weighted = [
            filled(weighted[0], 0)
            if weighted
            else rows.valid.astype(a.real.dtype if a.dtype.kind in "fc" else float)
        ]
    result = function(
        filled(a, 0), filled(b, 0), *others, weights=weighted[0] if weighted else None, **keywords
    )
    if function is dl.regress:
        return result
    return _outputs(
        result, keywords, lambda fit: fit._replace(x=ragged(fit.x, (columns, *parts(b)[1][1:])))
    )


def _padded(a: Any) -> tuple[Any, Any]:
    """A square matrix with the identity in the places that do not count, and its extent."""
    a = _matrix(a)
    rows, columns = parts(a)[1]
    if not (rows and rows.is_same(columns)):
        lengths = parts(a)[0].shape
        target = rows or lengths[0] if rows and columns else lengths[bool(rows)]
        a = moved(moved(a, 0, target), 1, target)
    data, (rows, _) = parts(a)
    if rows is None:
        return data, None
    return np.where(validity([rows, rows]), data, np.eye(len(data), dtype=data.dtype)), rows


@_for_operation("solve")
def _solve(function: Any, a: Any, b: Any, **keywords: Any) -> Any:
    data, extent = _padded(a)
    b = moved(any_length(b), 0, extent or len(data))
    return _outputs(
        function(data, filled(b, 0), **keywords), keywords, lambda x: ragged(x, parts(b)[1])
    )


@_for_operation("inv", "cholesky")
def _of_square(function: Any, a: Any, **keywords: Any) -> Any:
    data, extent = _padded(a)
    return _outputs(function(data, **keywords), keywords, lambda x: ragged(x, [extent, extent]))


@_for_operation("det", "slogdet")
def _determinant(function: Any, a: Any, **keywords: Any) -> Any:
    return function(_padded(a)[0], **keywords)


@_for_operation("pinv")
def _pinv(function: Any, a: Any, *others: Any, **keywords: Any) -> Any:
    result = function(filled(_matrix(a), 0), *others, **keywords)
    return _outputs(result, keywords, lambda x: ragged(x, a.extents[::-1]))


@_for_operation("matrix_rank")
def _rank(function: Any, a: Any, tol: Any = None, **keywords: Any) -> Any:
    if tol is None:
        keywords.setdefault(
            "rtol",
            np.maximum(*_matrix(a).shape) * np.finfo(np.result_type(a.dtype, np.float32)).eps,
        )
    return function(filled(a, 0), tol, **keywords)


@_for_operation("svdvals")
def _svdvals(function: Any, a: Any, **keywords: Any) -> Any:
    result = function(filled(_matrix(a), 0), **keywords)
    return _outputs(result, keywords, lambda s: s[: np.minimum(*a.shape)])


@_for_operation("svd")
def _svd(
    function: Any, a: Any, full_matrices: bool = True, compute_uv: bool = True, **keywords: Any
) -> Any:
    """For a tall matrix, as of points that a plane is fitted to."""
    if not compute_uv:
        return FOR_RAGGED[dl.svdvals](a, **keywords)
    rows, columns = _matrix(a).extents
    if columns:
        refuse("Columns that the data select", "Transpose the matrix.")
    fail_where(a.shape[0] < a.shape[1], ValueError, "svd needs as many selected rows as columns")

    def finish(factors: Any) -> Any:
        lacking = Unusable(
            lambda: Refusal("The full U of rows that the data select", "Pass full_matrices=False.")
        )
        return factors._replace(U=lacking if full_matrices else Ragged(factors.U, [rows, None]))

    return _outputs(function(filled(a, 0), full_matrices=False, **keywords), keywords, finish)
