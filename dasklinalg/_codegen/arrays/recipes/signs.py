"""Canonical signs: each vector's first entry within 1 % of its largest is real and positive."""

from __future__ import annotations

from dasklinalg._codegen.arrays.arithmetic import (
    divide,
    is_complex,
    magnitude,
    multiply,
    real_dtype,
    transpose,
)
from dasklinalg._codegen.arrays.layout import by_rows
from dasklinalg._codegen.arrays.library import Library
from dasklinalg._common.devices import Array
from dasklinalg._ir.operations import NEARLY_LARGEST


def _anchor_rows(library: Library, vectors: Array) -> Array:
    """For each column, the row of the entry that fixes its phase, as ``(batch, 1, columns)``."""
    count, length, columns = vectors.shape
    as_rows = by_rows(library, transpose(vectors)).reshape(count * columns, length)
    sizes = library.xp.abs(as_rows, out=library.empty(as_rows.shape, real_dtype(vectors)))
    nearly_largest = sizes >= NEARLY_LARGEST * library.largest_part(sizes)[:, None]
    return nearly_largest.argmax(axis=1).reshape(count, 1, columns)


def store_turned(library: Library, out: Array, vectors: Array, phases: Array) -> None:
    if is_complex(vectors):
        library.assign(out, multiply(vectors, phases))
    else:
        library.assign(out, vectors)
        out *= phases


def store_canonical(library: Library, out: Array, vectors: Array) -> Array:
    """Store the canonical columns, and return the phases ``(batch, 1, columns)`` taken out."""
    xp, rows = library.xp, _anchor_rows(library, vectors)
    anchors = xp.take_along_axis(vectors, rows, axis=1)
    phases = divide(anchors, magnitude(anchors))
    store_turned(library, out, vectors, phases.conj())
    if is_complex(vectors):
        xp.copyto(out.imag, 0, where=xp.arange(vectors.shape[1])[:, None] == rows)
    return phases
