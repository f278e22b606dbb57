"""Eigenvalues and eigenvectors of general matrices."""

from __future__ import annotations

import math

from dasklinalg._codegen.doubts import SMALL_VALUE, doubts_values
from dasklinalg._codegen.lanes.algorithms import schur
from dasklinalg._codegen.lanes.algorithms.balancing import Balancing
from dasklinalg._codegen.lanes.algorithms.grading import grading_of
from dasklinalg._codegen.lanes.algorithms.norms import (
    largest_part,
    scale_for_squaring,
    sum_of_squares,
)
from dasklinalg._codegen.lanes.algorithms.ordering import make_canonical
from dasklinalg._codegen.lanes.algorithms.products import store_product
from dasklinalg._codegen.lanes.arrays import LaneArray
from dasklinalg._codegen.lanes.numbers import Real, minimum, normalizer, sqrt, where
from dasklinalg._codegen.lanes.pack import Pack
from dasklinalg._codegen.llvm.builder import Cell, span, when


def _finish_vectors(pack: Pack, vectors: LaneArray, values: LaneArray, is_real: bool) -> None:
    """Unit length and the canonical phase. Those of a real matrix are real, or exact pairs."""
    for j in span(vectors.columns):
        vector = vectors[:, j]
        for i in span(vector.size) if is_real else ():
            vector[i] = where(values[j].imag == 0, vector[i].real, vector[i])
        largest = largest_part(vector)
        pack.fall_back(~((largest > 0) & (largest < math.inf)))
        vector.scale(normalizer(largest))
        vector.scale(1.0 / sqrt(sum_of_squares(vector)))
        make_canonical(vector)
        for _ in when(j > 0) if is_real else ():
            for i in span(vector.size):
                vector[i] = where(values[j].imag < 0, vectors[i, j - 1].conj(), vector[i])


def _doubt_small_or_close(pack: Pack, values: LaneArray, largest: Real) -> None:
    """An eigenvalue may be off by ``eps * largest**2`` over its distance from the next."""
    for i in span(values.size):
        gap = Cell(largest)
        for others in values[:i], values[i + 1 :]:
            for other in others:
                gap.value = minimum((values[i] - other).abs1(), gap.value)
        pack.doubt(values[i].abs1() * gap.value < largest * largest * SMALL_VALUE)


def eig(pack: Pack) -> None:
    (h, largest), n, with_vectors = pack.read("a"), pack.sizes["n"], len(pack.problem.outputs) > 1
    # One power of two cannot bring a tiny matrix all the way, as the back substitution needs it.
    first_scale = scale_for_squaring(h, largest)
    scale = scale_for_squaring(h, largest * first_scale)
    pack.fall_back(grading_of(h, largest * first_scale * scale).is_too_steep)
    balancing, z = Balancing(h), h.new(n, n) if with_vectors else None
    schur.reduce_to_hessenberg(h, z)
    pack.fall_back(schur.iterate(h, z))
    values, tops = (h.workspace.empty((n,), is_complex=True) for _ in range(2))
    schur.eigenvalues(h, values, tops if with_vectors else None)
    # Balancing can enlarge what lies beside isolated eigenvalues.
    pack.fall_back(~(largest_part(values) < math.inf))
    if doubts_values(pack.problem):
        _doubt_small_or_close(pack, values, largest * first_scale * scale)
    vectors = []
    if z is not None:
        vectors = [store_product(z, schur.eigenvectors(h, values, tops), values.new(n, n))]
        balancing.restore_rows(vectors[0])
        _finish_vectors(pack, vectors[0], values, is_real=not h.is_complex)
    column = values.restrided(0, (n, 1), (*values.strides, 0))
    balancing.restore_order(column, *(matrix.T for matrix in vectors))
    values.scale(1.0 / scale)
    values.scale(1.0 / first_scale)
    pack.write(values, *vectors)
