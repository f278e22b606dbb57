"""Which lengths are unrolled, which are loops, and which are passed when the kernel runs.

The kernel of one operation serves a class of sizes: each long axis is then a *symbol*, and equal
lengths share theirs. A lowering must learn lengths only from here, or from `outline`, which is
what kernels are filed by.
"""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from typing import Any

from dasklinalg._codegen.llvm.builder import Size, at_run_time
from dasklinalg._ir.graph import Graph, Shape
from dasklinalg._ir.operations import Problem

#: One operation has a kernel for each length up to these, and one for all beyond. The second holds
#: for real matrices without an iteration.
_LARGEST_OWN_KERNEL, _LONGEST_ELIMINATION = 4, 8
_LONGEST_UNROLLED = 9
#: The instructions of an unrolled loop, and the entries of an array that may stay in registers.
_MOST_UNROLLED_WORK = 400
MOST_UNROLLED_ENTRIES = 81
#: Unrolling these takes seconds beyond `_LARGEST_OWN_KERNEL`, and gains little.
ITERATIVE = frozenset({"svd", "svdvals", "scaled_svd", "eigh", "eigvalsh", "eig", "eigvals"})


def _is_slow_to_compile(problem: Problem) -> bool:
    return problem.name in ITERATIVE or problem.dtype.kind == "c"


def symbols_of(graph: Graph) -> list[int]:
    """The lengths that a kernel for this graph's class of sizes takes as arguments, ascending."""
    lengths = {length for step in graph.every_step() for length in step.shape}
    lengths.update(length for problem in graph.problems for length in problem.sizes.values())
    is_quick = not any(map(_is_slow_to_compile, graph.problems))
    longest = _LONGEST_ELIMINATION if is_quick else _LARGEST_OWN_KERNEL
    return sorted(length for length in lengths if length > longest)


def outline(graph: Graph, symbols: Sequence[int]) -> list[Any]:
    """The graph with names in place of its symbols."""

    def named(*lengths: int) -> list[Any]:
        return [f"#{symbols.index(n)}" if n in symbols else n for n in lengths]

    rows: list[Any] = [graph.results]
    for kind, inputs, shape, dtype, detail in graph.steps:
        if kind == "call":
            sizes = dict(zip(detail.sizes, named(*detail.sizes.values()), strict=True))
            options = detail.options, detail.allows_singular, detail.is_first_pass
            detail = detail.name, detail.given, sizes, detail.dtype.char, options
        elif isinstance(detail, Graph):
            detail = outline(detail, symbols)
        elif kind == "slice":
            detail = [(*named(start), step) for start, step in detail]
        elif kind == "constant":
            detail = shape
        rows.append((kind, inputs, named(*shape), dtype.char, detail))
    return rows


def unrolled_axes(problem: Problem) -> set[str]:
    """Of a primitive whose sizes are compiled in."""
    longest = _LARGEST_OWN_KERNEL if _is_slow_to_compile(problem) else _LONGEST_ELIMINATION
    return axes_up_to(problem, longest)


def axes_up_to(problem: Problem, longest: int) -> set[str]:
    """An iteration has all its axes unrolled, or none."""
    short = {axis for axis, length in problem.sizes.items() if length <= longest}
    if problem.name in ITERATIVE and len(short) < len(problem.sizes):
        return set()
    return short


class Sizes:
    """A CPU's choices. Another target may override them."""

    has_subroutines = True

    def __init__(
        self, symbols: Mapping[int, Size], most_entries: int = MOST_UNROLLED_ENTRIES
    ) -> None:
        self.symbols, self._most_entries = symbols, most_entries

    def exact(self, length: int) -> Size:
        """For arithmetic, and not for loops."""
        return self.symbols.get(length, length)

    def looped(self, length: int) -> Size:
        return length if length == 1 else self.symbols.get(length, at_run_time(length))

    def unrolled(self, shape: Shape, cost: int = 1) -> list[bool]:
        """For each axis of a loop over the entries: the last are, as far as that is cheap."""
        found, room = [], min(_MOST_UNROLLED_WORK // max(cost, 1), self._most_entries)
        for length in reversed(shape):
            found.append(length not in self.symbols and length <= min(room, _LONGEST_UNROLLED))
            room //= max(length, 1) if found[-1] else 1
        return found[::-1]

    def loops(self, shape: Shape, cost: int = 1) -> tuple[Size, ...]:
        pairs = zip(shape, self.unrolled(shape, cost), strict=True)
        return tuple(
            length if is_unrolled else self.looped(length) for length, is_unrolled in pairs
        )

    def of_product(self, m: int, k: int, n: int, is_complex: bool) -> tuple[Size, Size, Size]:
        rows, columns = self.loops((m, n), 8 if is_complex else 2)
        unrolled = math.prod(length for length in (rows, columns) if isinstance(length, int))
        is_whole = isinstance(rows, int) and isinstance(columns, int)
        (inner,) = self.loops((k,), (unrolled if is_whole else 16) * (4 if is_complex else 1))
        return rows, inner, columns

    def unrolled_axes(self, problem: Problem) -> set[str]:
        return unrolled_axes(problem)

    def of_problem(self, problem: Problem) -> dict[str, Size]:
        unrolled = self.unrolled_axes(problem)
        return {
            axis: length if axis in unrolled and length not in self.symbols else self.looped(length)
            for axis, length in problem.sizes.items()
        }
