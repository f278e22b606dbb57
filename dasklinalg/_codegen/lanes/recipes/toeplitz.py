"""Levinson's recursion."""

from __future__ import annotations

from dasklinalg._codegen.lanes.algorithms.norms import sum_of_squares
from dasklinalg._codegen.lanes.algorithms.products import store_product
from dasklinalg._codegen.lanes.numbers import real, sqrt, where
from dasklinalg._codegen.lanes.pack import Pack
from dasklinalg._codegen.llvm.builder import Cell, at_entry, at_run_time, span


def levinson(pack: Pack) -> None:
    """One pass brings the vectors to the next order, and multiplies them by the rows after that."""
    edges, b, order = pack.view("edges"), pack.view("b"), pack.view("order")[()]
    n, sides = at_run_time(b.rows), b.columns
    with at_entry():
        length = 2 * n + 1
    # The matrix is a view of its diagonals, with one row and one column of zeros more.
    diagonals = b.new(length)
    (stride,) = diagonals.strides
    a = diagonals.restrided(n * stride, (n, n), (stride, 0 - stride))
    a[n, 0] = a[0, n] = 0
    a[0], a[:, 0] = edges[1], edges[0]

    x, first, last = b.new(n, sides), b.new(n), b.new(n)
    steps, reached = b.new(sides), b.new(sides)
    for array in x, first, last, reached:
        array[:] = 0
    first[0] = last[n - 1] = 1
    pivot, under, over = Cell(a[0, 0]), Cell(b.number(0)), Cell(b.number(0))
    for k in span(n):
        counts = order > k
        down, up = (where(counts, total.value / pivot.value, 0) for total in (under, over))
        # The first pivot is given, and a zero would make NaN of it.
        pivot.value = where(real(k) > 0, pivot.value - down * over.value, pivot.value)
        pack.report(counts & (pivot.value.abs1() == 0), k + 1)
        for c in span(sides):
            steps[c], reached[c] = where(counts, (b[k, c] - reached[c]) / pivot.value, 0), 0
        under.value = over.value = b.number(0)
        # It grows at its front, so that its entries stay where they are.
        grown = last[n - 1 - k :]
        for i in span(k + 1):
            f, g, below = first[i] - down * grown[i], grown[i] - up * first[i], a[k + 1, i]
            first[i], grown[i] = f, g
            under.value += below * f
            over.value += a[0, i + 1] * g
            for c in span(sides):
                x[i, c] = entry = x[i, c] + steps[c] * g
                reached[c] += below * entry
    start = pack.view("start")
    for index in x.indices():
        x[index] += start[index]
    size = sqrt(sum_of_squares(first) * sum_of_squares(last)) / abs(pivot.value)
    pack.write(x, store_product(a, x, b.new(n, sides)), size)
