"""Products of arrays whose lengths depend on the data."""

from __future__ import annotations

import functools
from typing import Any

import numpy as np

from dasklinalg._frontend.tracers.arranging import diagonal_entries
from dasklinalg._frontend.tracers.constants import any_length
from dasklinalg._frontend.tracers.products import parsed_subscripts
from dasklinalg._frontend.tracers.ragged import (
    broadcast_along,
    entrywise,
    filled,
    for_ragged,
    matched,
    moved,
    parts,
    ragged,
)
from dasklinalg._frontend.tracers.trace import refuse
from dasklinalg._library.common import check_lengths


def _with_zeros(x: Any) -> Any:
    """A diagonal matrix stays one, for the sake of its quick product."""
    data, extents = parts(x)
    if (
        (entries := diagonal_entries(data)) is not None
        and extents[0]
        and extents[0].is_same(extents[1])
    ):
        return np.diag(filled(ragged(entries, extents[:1]), 0))
    return filled(x, 0)


@for_ragged(np.matmul)
def _matmul(x1: Any, x2: Any) -> Any:
    a, b = any_length(x1), any_length(x2)
    if not (a.ndim and b.ndim):
        raise ValueError("matmul takes no numbers")
    if max(a.ndim, b.ndim) > 2:
        inner = b.shape[-2 if b.ndim > 1 else 0]
        check_lengths(a.shape[-1:], [inner], "matmul: the shapes do not fit")
        rows, columns = "i" * (a.ndim > 1), "k" * (b.ndim > 1)
        return np.einsum(f"...{rows}j,...j{columns}->...{rows}{columns}", a, b)
    a, b = matched([a, b], [a.ndim - 1, 0])
    return ragged(_with_zeros(a) @ _with_zeros(b), parts(a)[1][:-1] + parts(b)[1][1:])


@for_ragged(np.dot)
def _dot(a: Any, b: Any) -> Any:
    if not (np.ndim(a) and np.ndim(b)):
        return any_length(a) * any_length(b)
    return _matmul(a, b) if np.ndim(b) <= 2 else np.tensordot(a, b, (-1, -2))


@for_ragged(np.outer)
def _outer(a: Any, b: Any) -> Any:
    return any_length(a).ravel()[:, None] * any_length(b).ravel()


@for_ragged(np.linalg.multi_dot)
def _multi_dot(arrays: Any) -> Any:
    return functools.reduce(_matmul, arrays)


@for_ragged(np.vecdot, np.linalg.vecdot)
def _vecdot(x1: Any, x2: Any, *, axis: int = -1) -> Any:
    a, b = (np.moveaxis(any_length(x), axis, -1) for x in (x1, x2))
    check_lengths(a.shape[-1:], b.shape[-1:], "the vectors differ in length")
    return (a.conj() * b).sum(-1)


@for_ragged(np.cross)
def _cross(a: Any, b: Any) -> Any:
    a, b = (moved(x, x.ndim - 1, 3) if parts(x)[1][-1] else x for x in map(any_length, (a, b)))
    if a.shape[-1] != b.shape[-1]:
        refuse("Vectors that differ in length", "Append a zero to the shorter one.")
    if a.shape[-1] == 2:
        return entrywise(lambda a, b: np.cross(a, b)[..., None], a, b)[..., 0]
    return entrywise(np.cross, a, b)


@for_ragged(np.einsum)
def _einsum(subscripts: str, *operands: Any, **keywords: Any) -> Any:
    arrays, extents = list(map(any_length, operands)), {}
    terms, output = parsed_subscripts(subscripts, arrays)
    for letter in dict.fromkeys("".join(terms)):
        having = [i for i, term in enumerate(terms) if letter in term]
        if any(terms[i].count(letter) > 1 for i in having):
            refuse(
                "A diagonal of an array whose length depends on the data", "Take np.diagonal first."
            )
        axes = [terms[i].index(letter) for i in having]
        found, extents[letter] = broadcast_along([arrays[i] for i in having], axes)
        for i, x in zip(having, found, strict=True):
            arrays[i] = x
    sums = np.einsum(subscripts, *(filled(x, 0) for x in arrays), **keywords)
    return ragged(sums, [extents[letter] for letter in output])
