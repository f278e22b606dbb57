"""Canonical signs: each vector's first entry within 1 % of its largest is real and positive."""

from __future__ import annotations

from dasklinalg._backends import Array
from dasklinalg._backends.recipes.arrays import (
    conjugate,
    divide,
    is_complex,
    magnitude,
    multiply,
    namespace,
)

_NEARLY_LARGEST = 0.99


def anchor_rows(vectors: Array) -> Array:
    """For each column, the row of the entry that fixes its phase, as ``(batch, 1, columns)``."""
    sizes = magnitude(vectors)
    nearly_largest = sizes >= _NEARLY_LARGEST * sizes.max(axis=1, keepdims=True)
    return nearly_largest.argmax(axis=1)[:, None, :]


def is_anchor(vectors: Array, rows: Array) -> Array:
    return namespace(vectors).arange(vectors.shape[1])[:, None] == rows


def canonical(vectors: Array) -> tuple[Array, Array]:
    """The canonical columns, and the phases ``(batch, 1, columns)`` that were taken out."""
    xp, rows = namespace(vectors), anchor_rows(vectors)
    anchors = xp.take_along_axis(vectors, rows, axis=1)
    phases = divide(anchors, magnitude(anchors))
    turned = multiply(vectors, conjugate(phases))
    if is_complex(vectors):
        xp.copyto(turned.imag, 0, where=is_anchor(vectors, rows))
    return turned, phases
