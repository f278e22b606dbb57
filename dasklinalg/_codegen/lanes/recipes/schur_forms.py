"""The Schur form, its reordering, and the equations that substitution solves on triangular ones."""

from __future__ import annotations

from dasklinalg._codegen.lanes.algorithms import schur, schur_blocks
from dasklinalg._codegen.lanes.algorithms.balancing import Balancing
from dasklinalg._codegen.lanes.algorithms.grading import grading_of
from dasklinalg._codegen.lanes.algorithms.norms import scale_for_squaring
from dasklinalg._codegen.lanes.arrays import LaneArray
from dasklinalg._codegen.lanes.numbers import Real, rounded, where
from dasklinalg._codegen.lanes.pack import Pack
from dasklinalg._codegen.llvm.builder import Cell, backwards, span


def _read_scaled(pack: Pack, name: str) -> tuple[LaneArray, Real]:
    a, largest = pack.read(name)
    scale = scale_for_squaring(a, largest)
    pack.fall_back(grading_of(a, largest * scale).is_too_steep)
    return a, scale


def _write(pack: Pack, t: LaneArray, z: LaneArray, scale: Real) -> None:
    """A rotation by nothing, for a neighbour's sake, can change the sign of a zero. Adding 0 hides
    that."""
    zero, inverse = t.number(0), 1.0 / scale
    for index in t.indices():
        t[index], z[index] = rounded(t[index] * inverse) + zero, z[index] + zero
    pack.write(t, z)


def schur_form(pack: Pack) -> None:
    t, scale = _read_scaled(pack, "a")
    permutation, z = Balancing(t, scales=False), t.new(*t.shape)
    schur.reduce_to_hessenberg(t, z)
    pack.fall_back(schur.iterate(t, z))
    schur_blocks.standardize(t, z)
    permutation.restore_rows(z)
    _write(pack, t, z, scale)


def reorder_schur(pack: Pack) -> None:
    (t, scale), z = _read_scaled(pack, "t"), pack.load("z")
    pack.fall_back(schur_blocks.reorder(t, z, pack.load("chosen")))
    _write(pack, t, z, scale)


def triangular_sylvester(pack: Pack) -> None:
    """Bartels and Stewart's substitution."""
    r, s, x = pack.view("r"), pack.view("s"), pack.load("c")
    for j in span(x.columns):
        for i in backwards(x.rows):
            rest = Cell(x[i, j])
            for k in span(j):
                rest.value -= x[i, k] * s[k, j]
            for k in backwards(x.rows - i - 1):
                rest.value -= r[i, i + 1 + k] * x[i + 1 + k, j]
            x[i, j] = rest.value / (r[i, i] + s[j, j])
    pack.write(x, fills=False)


def triangular_root(pack: Pack) -> None:
    """Björck and Hammarling's recurrence."""
    u = pack.load("t")
    for j in span(u.rows):
        root = schur.square_root(u[j, j])
        u[j, j] = where(root.real < 0, -root, root)
        for i in backwards(j):
            rest, pivot = Cell(u[i, j]), u[i, i] + u[j, j]
            for k in span(i + 1, j):
                rest.value -= u[i, k] * u[k, j]
            u[i, j] = rest.value / where(pivot.abs1() == 0, 1, pivot)
    pack.write(u, fills=False)
