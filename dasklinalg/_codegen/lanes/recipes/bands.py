"""The solvers and the Cholesky factorization of band matrices."""

from __future__ import annotations

import math
from collections.abc import Iterator

from dasklinalg._codegen.doubts import small_band_pivot
from dasklinalg._codegen.lanes.algorithms import bands
from dasklinalg._codegen.lanes.algorithms.bands import Pivot, Step
from dasklinalg._codegen.lanes.algorithms.norms import fold
from dasklinalg._codegen.lanes.arrays import LaneArray
from dasklinalg._codegen.lanes.numbers import Mask, Real, lanes, real, sqrt
from dasklinalg._codegen.lanes.pack import Pack
from dasklinalg._codegen.llvm.builder import Cell, Size, at_run_time, seldom, smaller, span


def _diagonals(pack: Pack) -> tuple[Size, Size]:
    """How many lie below the main one and above it. Only a narrow band is unrolled.

    Of a Hermitian matrix, only the lower half is eliminated.
    """
    below, above = pack.options["below"], pack.options["above"]
    if not _is_general(pack):
        below, above = below + above, 0
    is_narrow = isinstance(pack.sizes["m"], int)
    return (below, above) if is_narrow else (at_run_time(below), at_run_time(above))


def _is_general(pack: Pack) -> bool:
    return pack.problem.name == "solve_banded"


def _matrix(pack: Pack, ab: LaneArray) -> LaneArray:
    a = bands.as_matrix(ab, pack.options["above"])
    return a if _is_general(pack) or not pack.options["above"] else a.H


def _pivots(pack: Pack, ab: LaneArray) -> Iterator[Pivot]:
    """The elimination, with its screening and its codes."""
    # Within this range, no entry of U overflows or is lost when its row is divided by the pivot.
    smallest = math.sqrt(lanes().safe_minimum)
    a, (below, above), is_general = _matrix(pack, ab), _diagonals(pack), _is_general(pack)
    share = small_band_pivot(pack.problem) or lanes().eps
    total, is_suspect = Cell(real(0)), Cell(Mask.none())

    def measure(row: LaneArray) -> Real:
        """The least pivot that needs no care. The sum of these screens the band."""
        parts = (Real(part) for entry in row for part in entry.parts)
        least = fold(lambda so_far, x: so_far + abs(x) * share, real(smallest), parts)
        total.value += least
        return least

    for pivot in bands.lu(a, below, above, measure) if is_general else bands.ldl(a, below, measure):
        size = pivot.value.abs1() if is_general else pivot.value
        for _ in seldom((size < pivot.scale).any()):
            pack.report(size <= 0, pivot.step.row + 1)
            pack.require_range(size, smallest)
            is_suspect.value |= size < pivot.scale
        yield pivot
    if pack.problem.is_first_pass:
        pack.doubt(is_suspect.value)
    pack.fall_back(pack.screened(total.value) > share / smallest)


def _solve_own(pack: Pack) -> None:
    """The right sides are eliminated along with the matrix, and U takes the band's place."""
    ab, b = pack.load("ab"), pack.read_sides("b")
    forward, upper = bands.Forward(b, _diagonals(pack)[0]), ab[1:].T
    for pivot in _pivots(pack, ab):
        upper[pivot.step.row] = pivot.upper
        forward.take(pivot.step)
    bands.backward(upper, b)
    pack.write(b)


def _solve_shared(pack: Pack) -> None:
    """The same arithmetic, from steps that are kept from pack to pack."""
    n, (below, above), has_swaps = pack.sizes["n"], _diagonals(pack), _is_general(pack)
    for _ in pack.if_new("ab"):
        ab = pack.view("ab")
        lower = ab.workspace.shared((n, below), ab.is_complex)
        upper = ab.workspace.shared((n, below + above), ab.is_complex)
        reciprocals = ab.workspace.shared((n,), ab.is_complex and has_swaps)
        swaps = ab.workspace.shared((n,), False)
        for (j, swap, multipliers, reciprocal), _, _, row in _pivots(pack, ab):
            lower[j], upper[j], reciprocals[j] = multipliers, row, reciprocal
            swaps[j] = 0 if swap is None else swap
    b = pack.read_sides("b")
    forward = bands.Forward(b, below)
    for j in span(at_run_time(n)):
        forward.take(Step(j, swaps[j] if has_swaps else None, lower[j], reciprocals[j]))
    bands.backward(upper, b)
    pack.write(b)


def solve(pack: Pack) -> None:
    (_solve_shared if pack.is_shared("ab") else _solve_own)(pack)


def cholesky(pack: Pack) -> None:
    ab = pack.load("ab")
    factor = _matrix(pack, ab)
    for (j, _, multipliers, _), pivot, _, _ in _pivots(pack, ab):
        factor[j, j] = root = sqrt(pivot)
        for i in span(smaller(at_run_time(multipliers.size), factor.rows - 1 - j)):
            factor[j + 1 + i, j] = multipliers[i] * root
    pack.write(ab)
