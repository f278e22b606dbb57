"""The general eigenproblem: Francis's QR iteration, and eigenvectors by back substitution.

See Golub and Van Loan, Matrix Computations, 7.5 and 7.6. Real and complex matrices alike get double
shifts, until no block is larger than 2 x 2. As in `qr_iteration`, every lane works on its own last
block, and elsewhere its reflectors are exactly the identity.

Matrices must come from `scale_for_squaring`.
"""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import NamedTuple

from dasklinalg._codegen.lanes.algorithms.householder import Reflectors
from dasklinalg._codegen.lanes.algorithms.norms import fold, squaring_exponent
from dasklinalg._codegen.lanes.algorithms.qr_iteration import rows_before
from dasklinalg._codegen.lanes.arrays import LaneArray
from dasklinalg._codegen.lanes.numbers import (
    Complex,
    Mask,
    Number,
    Real,
    lanes,
    larger_magnitude,
    maximum,
    normalizer,
    real,
    rounded,
    sqrt,
    where,
)
from dasklinalg._codegen.llvm.builder import (
    Cell,
    Integer,
    Size,
    at_run_time,
    backwards,
    choose,
    repeat,
    smaller,
    span,
    when,
)

#: After this many sweeps without a deflation, a lane gets LAPACK's exceptional shifts.
_PATIENCE = 10


def reduce_to_hessenberg(a: LaneArray, q: LaneArray | None) -> None:
    """``a = Q @ H @ Q.H``. H is left in ``a``."""
    reflectors = Reflectors(a, a.new(a.rows), offset=1)
    for j in span(a.rows - 2):
        reflectors.annihilate(j)
        reflectors.reflect(j, a[:, j + 1 :], adjoint=True)
        reflectors.reflect(j, a.H, adjoint=True)
    if q is not None:
        Reflectors(a, reflectors.tau[: a.rows - 1], offset=1).form(q)
    for i in span(2, a.rows):
        a[i, : i - 1] = 0


class _Block(NamedTuple):
    """Each lane's last unreduced block of three rows or more."""

    #: Its first and last row, or -1 if the lane has converged.
    first: Real
    last: Real
    #: Its last 2 x 2 entries, by rows, and the subdiagonal entry before them.
    corner: list[Number]
    before_corner: Number


def _is_negligible(h: LaneArray, k: Size, neighbours: Real) -> Mask:
    """Whether ``h[k + 1, k]`` is, by the criteria of LAPACK's lahqr."""
    below, above, eps = h[k + 1, k].abs1(), h[k, k + 1].abs1(), lanes().eps
    upper, lower = h[k, k], h[k + 1, k + 1]
    beside = upper.abs1() + lower.abs1()
    is_small = below <= where(beside == 0, neighbours, beside) * eps
    # Ahues and Tisseur's test: the eigenvalue below moves by less than its own rounding.
    is_harmless = below * above <= lower.abs1() * (upper - lower).abs1() * eps
    return is_small & is_harmless | (below <= 2 * math.sqrt(lanes().safe_minimum))


def _deflate(h: LaneArray, end: Cell[Integer]) -> _Block:
    """Zero what is negligible below the diagonal, and move ``end`` up to the last block."""
    first, last, start = Cell(real(-1)), Cell(real(-1)), Cell(real(0))
    corner, previous = [Cell(h.number(0)) for _ in range(5)], Cell(h.number(0))
    old_end, end.value = end.value, at_run_time(0)
    for k in rows_before(old_end, h):
        neighbours = Cell(previous.value.abs1())
        for _ in when(k + 2 < h.rows):
            neighbours.value += h[k + 2, k + 1].abs1()
        is_live = ~_is_negligible(h, k, neighbours.value) & (h[k + 1, k].abs1() < math.inf)
        h[k + 1, k] = below = where(is_live, h[k + 1, k], 0)
        is_large = is_live & (start.value < k)
        entries = h[k, k], h[k, k + 1], below, h[k + 1, k + 1], previous.value
        for cell, entry in zip([first, last, *corner], (start.value, k + 1, *entries), strict=True):
            cell.value = where(is_large, entry, cell.value)
        start.value, previous.value = where(is_live, start.value, k + 1), below
        end.value = at_run_time(choose(is_large.any(), k + 1, end.value))
    *last_four, before = (cell.value for cell in corner)
    return _Block(first.value, last.value, last_four, before)


def _shift_matrix(block: _Block, is_stalled: Mask) -> tuple[Number, Number, Number]:
    """Of a 2 x 2 matrix whose eigenvalues are the shifts: the diagonal, and the rest's product."""
    a, b, c, d = block.corner
    size = c.abs1() + block.before_corner.abs1()
    centre = d + size * 0.75
    product = where(is_stalled, size * size * -0.4375, b * c)
    return where(is_stalled, centre, a), where(is_stalled, centre, d), product


def _first_column(h: LaneArray, k: Size, shifts: tuple[Number, Number, Number]) -> list[Number]:
    """Of the product of both shifted matrices, for a block that starts in row k."""
    a, d, product = shifts
    top, below = h[k, k], h[k + 1, k]
    column = [
        (top - a) * (top - d) - product + h[k, k + 1] * below,
        below * ((top - a) + (h[k + 1, k + 1] - d)),
        below * h[k + 2, k + 1],
    ]
    scale = normalizer(fold(larger_magnitude, real(0), column), squaring_exponent())
    return [rounded(entry * scale) for entry in column]


class _Reflector(NamedTuple):
    """``I - tau * v @ v.H`` with ``v = (1, *tail)``. Its adjoint leaves only ``beta`` of ``x``."""

    tau: Number
    tail: list[Number]
    beta: Number

    @classmethod
    def of(cls, x: list[Number]) -> _Reflector:
        head, *rest = x
        unwanted = rounded(sum((entry.abs2() for entry in rest[1:]), start=rest[0].abs2()))
        is_needed, length = unwanted > lanes().safe_minimum, sqrt(unwanted + head.abs2())
        beta = where(head.real < 0, length, -length)
        gap = head - beta
        inverse = gap.conj() * (1.0 / gap.abs2()) if isinstance(gap, Complex) else 1.0 / gap
        tail = [where(is_needed, entry * inverse, 0) for entry in rest]
        return cls(where(is_needed, -gap / beta, 0), tail, where(is_needed, beta, head))

    def reflect(self, rows: LaneArray, columns: Iterator[Size]) -> None:
        """Multiply these columns of the leading rows by the adjoint."""
        for j in columns:
            head, rest = rows[0, j], [rows[i + 1, j] for i in range(len(self.tail))]
            products = (v.conj() * entry for v, entry in zip(self.tail, rest, strict=True))
            weight = rounded(self.tau.conj() * sum(products, start=head))
            rows[0, j] = head - weight
            for i, (v, entry) in enumerate(zip(self.tail, rest, strict=True), 1):
                rows[i, j] = entry - v * weight


def _sweep(
    h: LaneArray, z: LaneArray | None, block: _Block, is_stalled: Mask, end: Integer
) -> None:
    """Chase a bulge down each lane's block. Without ``z``, what lies beside the blocks is left."""
    n, shifts = h.rows, _shift_matrix(block, is_stalled)
    is_unrolled_or_whole = isinstance(n, int) or z is not None

    def step(k: Size, length: int) -> None:
        x = [Cell(h.number(0)) for _ in range(length)]
        for _ in when(k > 0):
            for i, cell in enumerate(x):
                cell.value = h[k + i, k - 1]
        is_first = block.first == k
        for _ in when(is_first.any()) if length == 3 else ():
            for cell, entry in zip(x, _first_column(h, k, shifts), strict=True):
                cell.value = where(is_first, entry, cell.value)
        reflector = _Reflector.of([cell.value for cell in x])
        for _ in when(k > 0):
            h[k, k - 1] = where(is_first, 0, reflector.beta)
            h[k + 1 : k + length, k - 1] = 0
        reflector.reflect(h[k:], span(k, n if is_unrolled_or_whole else end + 1))
        reflector.reflect(h.H[k:], span(smaller(k + 4, n)))
        if z is not None:
            reflector.reflect(z.H[k:], span(n))

    for k in rows_before(end, h):
        for _ in when(k + 2 < n):
            step(k, 3)
        for _ in when(k + 2 == n):
            step(k, 2)


def iterate(h: LaneArray, z: LaneArray | None) -> Mask:
    """Sweep until ``h`` is quasi-triangular, and return the lanes that never were."""
    end, sweeps = Cell(at_run_time(h.rows - 1)), Cell(at_run_time(0))
    last, stalled_for = Cell(real(-1)), Cell(real(0))
    for _ in when(h.rows > 2):
        for _ in repeat(lambda: (end.value > 0) & (sweeps.value < 40 + 12 * h.rows)):
            block = _deflate(h, end)
            stalled_for.value = where(block.last == last.value, stalled_for.value + 1.0, 0)
            is_stalled = stalled_for.value == _PATIENCE
            stalled_for.value, last.value = where(is_stalled, 0, stalled_for.value), block.last
            sweeps.value += 1
            _sweep(h, z, block, is_stalled, end.value)
    return last.value >= 0


def square_root(x: Number) -> Complex:
    """Either one. That of a negative real has a positive imaginary part."""
    if not isinstance(x, Complex):
        root = sqrt(abs(x))
        return Complex(where(x < 0, 0, root), where(x < 0, root, 0))
    large = sqrt((abs(x) + abs(x.real)) * 0.5)
    small = where(large == 0, 0, x.imag * 0.5 / large)
    return where(x.real < 0, Complex(small, large), Complex(large, small))


def eigenvalues(h: LaneArray, values: LaneArray, tops: LaneArray | None) -> None:
    """Of the blocks of ``h``. One at row k has the eigenvector ``(tops[k], h[k + 1, k])``."""
    values[:] = h.diagonal(h.rows)
    for k in span(h.rows - 1):
        a, b, c, d = h[k, k], h[k, k + 1], h[k + 1, k], h[k + 1, k + 1]
        is_block = c.abs1() > 0
        if tops is not None:
            tops[k] = 1
        for _ in when(is_block.any()):
            half_gap, product = rounded((a - d) * 0.5), rounded(b * c)
            root = square_root(half_gap * half_gap + product)
            is_pair = root.imag > 0
            # The sum is taken with the sign that does not cancel.
            top = where((root.conj() * half_gap).real < 0, -root, root) + half_gap
            if h.is_complex:
                change = where(top.abs1() == 0, 0, product / top)
                first, second = change + a, -change + d
            else:
                change, mean = where(top.real == 0, 0, product / top.real), (a + d) * 0.5
                first = Complex(where(is_pair, mean, a + change), root.imag)
                second = Complex(where(is_pair, mean, d - change), -root.imag)
            values[k] = where(is_block, first, values[k])
            values[k + 1] = where(is_block, second, values[k + 1])
            if tops is not None:
                tops[k] = where(is_block, top, 1)


def rotate(rows: LaneArray, cosine: Number, sine: Number) -> None:
    """Multiply two rows by the adjoint of the unitary matrix whose first column is given."""
    for j in span(rows.columns):
        x, y = rows[0, j], rows[1, j]
        rows[0, j], rows[1, j] = x * cosine.conj() + y * sine.conj(), y * cosine - x * sine


def eigenvectors(h: LaneArray, values: LaneArray, tops: LaneArray) -> LaneArray:
    """Of the quasi-triangular ``h``, as columns of any length. They may overflow."""
    n, down = h.rows, 2.0 ** -squaring_exponent()
    t, x, cosines, sines = values.new(n, n), values.new(n, n), tops, h.new(n)
    for i, j in t.indices():
        t[i, j], x[i, j] = h[i, j] * down, 0
    # A complex rotation makes each block triangular.
    for k in span(n - 1):
        top, bottom = tops[k], h[k + 1, k]
        inverse = where(bottom.abs1() > 0, 1.0 / sqrt(top.abs2() + bottom.abs2()), 1)
        cosines[k], sines[k] = top * inverse, bottom * inverse
        for _ in when((bottom.abs1() > 0).any()):
            rotate(t[k : k + 2, k:], cosines[k], sines[k])
            rotate(t.H[k : k + 2, : k + 2], cosines[k], sines[k])

    for j in span(n):
        # As in LAPACK's trevc, equal eigenvalues are moved apart by a rounding error.
        least = maximum(values[j].abs1() * (lanes().eps * down), math.sqrt(lanes().safe_minimum))
        x[j, j] = 1
        for i in backwards(j):
            total = Cell(Complex(0))
            for k in span(i + 1, j + 1):
                total.value += t[i, k] * x[k, j]
            gap = (values[j] - values[i]) * down
            gap = where(gap.abs1() < least, -least, gap)
            x[i, j] = total.value * (gap.conj() * (1.0 / gap.abs2()))

    for k in span(n - 1):
        for _ in when((h[k + 1, k].abs1() > 0).any()):
            rotate(x[k : k + 2, k:], cosines[k].conj(), -sines[k])
    return x
