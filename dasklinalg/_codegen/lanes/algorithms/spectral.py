"""The SVD and the Hermitian eigenproblem: reduce by reflectors, iterate, sort, transform back."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Literal

from dasklinalg._codegen.lanes.algorithms import householder, ordering, qr_iteration
from dasklinalg._codegen.lanes.algorithms.grading import grading_of
from dasklinalg._codegen.lanes.algorithms.householder import Reduction
from dasklinalg._codegen.lanes.algorithms.norms import scale_for_squaring
from dasklinalg._codegen.lanes.algorithms.pivoting import copy_row
from dasklinalg._codegen.lanes.algorithms.products import set_identity
from dasklinalg._codegen.lanes.algorithms.rotations import Accumulation, RotationLog, Rotations
from dasklinalg._codegen.lanes.arrays import LaneArray
from dasklinalg._codegen.lanes.numbers import Real, where
from dasklinalg._codegen.llvm.builder import Size, span


class Basis:
    """Orthonormal vectors, kept as ``Q @ rotated[order].T`` with a small real ``rotated``."""

    def __init__(self, reduction: Reduction) -> None:
        self.reduction = reduction
        tau = reduction.reflectors.tau
        self.rotated = set_identity(tau.new_real(tau.size, tau.size))
        self.rotations = Accumulation(self.rotated)
        #: None if the rows are in their order.
        self.order: LaneArray | None = None

    def form(self, out: LaneArray) -> LaneArray:
        """Write the vectors into the columns of ``out``. Further columns complete the basis."""
        count = self.rotated.rows
        out[:] = 0
        for j in span(count, out.columns):
            out[j, j] = 1
        for j in span(count):
            if self.order is None:
                out[:count, j] = self.rotated[j]
            else:
                copy_row(self.rotated, self.order[j], out[:, j])
        self.reduction.apply(out)
        return out


def _sorted_places(values: LaneArray, descending: bool = False) -> LaneArray:
    """Sort the values, and return where each of them was."""
    places = values.new_real(values.size, 1)
    for i in span(values.size):
        places[i, 0] = i
    ordering.sort(values, places, descending=descending)
    return places[:, 0]


def _sort(values: LaneArray, bases: Sequence[Basis], descending: bool = False) -> None:
    """Vectors that are in registers move with their values. Others move once, when formed."""
    if isinstance(values.size, int) or not bases:
        ordering.sort(values, *(basis.rotated for basis in bases), descending=descending)
        return
    order = _sorted_places(values, descending)
    for basis in bases:
        basis.order = order


def _band(a: LaneArray, size: Size) -> tuple[LaneArray, LaneArray]:
    """The real diagonal and superdiagonal, as the QR iteration takes them."""
    d, e = a.new_real(size), a.new_real(size)
    for i in span(size):
        d[i] = a[i, i].real
    for i in span(size - 1):
        e[i] = a[i, i + 1].real
    e[size - 1] = 0
    return d, e


class Svd:
    """``scale * a = left @ diag(values) @ right.T``. Overwrites ``a``.

    The values stay scaled, as they might overflow otherwise. The ``unfinished`` lanes did not
    converge, or are graded too steeply.
    """

    def __init__(self, a: LaneArray, largest: Real, is_wide: bool, vectors: bool) -> None:
        self.scale = scale_for_squaring(a, largest)
        self.new = a.new
        is_graded, is_too_steep = grading_of(a, largest * self.scale)
        tall = a.T if is_wide else a
        q, p = householder.bidiagonalize(tall, is_graded)
        d, e = _band(tall, tall.columns)
        bases = [Basis(q), Basis(p)] if vectors else []
        left, right = [basis.rotations for basis in bases] if vectors else [Rotations()] * 2
        unconverged = qr_iteration.diagonalize_bidiagonal(d, e, is_graded, left, right)
        self.unfinished = unconverged | is_too_steep
        for i in span(d.size):
            if vectors:
                bases[0].rotated[i].scale(where(d[i] < 0, -1, 1))
            d[i] = abs(d[i])
        _sort(d, bases, descending=True)
        self.values = d
        if vectors:
            self.left, self.right = reversed(bases) if is_wide else bases


class Eigh:
    """``scale * a = V @ diag(values) @ V.H``. Overwrites the Hermitian ``a``."""

    def __init__(
        self, a: LaneArray, largest: Real, vectors: Literal["none", "all", "some"]
    ) -> None:
        self.scale = scale_for_squaring(a, largest)
        is_graded, is_too_steep = grading_of(a, largest * self.scale, is_hermitian=True)
        self._reduction = householder.tridiagonalize(a, is_graded)
        d, e = _band(a.T, a.rows)
        rotations = Rotations()
        if vectors == "all":
            self.basis = Basis(self._reduction)
            rotations = self.basis.rotations
        elif vectors == "some":
            rotations = self._log = RotationLog(d)
        unconverged = qr_iteration.diagonalize_tridiagonal(d, e, is_graded, rotations)
        self.unfinished = unconverged | is_too_steep
        if vectors == "some":
            self._places = _sorted_places(d)
        else:
            _sort(d, [self.basis] if vectors == "all" else [])
        self.values = d

    def form_some(self, out: LaneArray, first: int) -> LaneArray:
        """Write the vectors from that number on into the columns of ``out``."""
        chosen = out.new_real(*out.shape)
        for i, j in chosen.indices():
            chosen[i, j] = where(self._places[first + j] == i, 1, 0)
        self._log.undo(chosen)
        out[:] = chosen
        self._reduction.apply(out)
        return out
