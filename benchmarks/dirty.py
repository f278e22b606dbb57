"""The cost of data as it really comes: with missing matrices, rank-deficient, or in mixed units."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence

import dask
import dask.array as da

from benchmarks import matrices, stacks, targets
from benchmarks.cases import Case
from benchmarks.compare import Effort
from benchmarks.markdown import figure, marked, shape_label, table
from benchmarks.matrices import Array
from benchmarks.timing import once

_Spoilers = Mapping[str, Callable[[Array], Array]]

_LEAST_ROUNDS = 8
_STACK_SPOILERS: _Spoilers = {
    "30 % NaN matrices": lambda a: matrices.with_gaps(a, 0.3, (len(a), 1, 1)),
    "rank-deficient matrices": matrices.rank_deficient,
    "graded matrices": matrices.graded,
}
_DESIGN_SPOILERS: _Spoilers = {
    "a line in calendar years": lambda a: matrices.with_powers_of_years(a, 1),
    "a parabola in calendar years": lambda a: matrices.with_powers_of_years(a, 2),
    "a repeated column": lambda a: a[:, [0, *range(a.shape[1] - 1)]],
}


def dirty(cases: list[Case], sizes: list[int], dtypes: list[str], effort: Effort) -> str:
    squares = [case for case in cases if not case.only_shape]
    parts = [_stack_tables(squares, sizes, dtype, effort) for dtype in dtypes if squares]
    parts += [_design_table(case, dtypes, effort) for case in cases if case.only_shape]
    return "\n".join(parts)


def _stack_tables(cases: list[Case], sizes: list[int], dtype: str, effort: Effort) -> str:
    ratios = {
        case.name: [_slowdowns(case, (n, n), dtype, _STACK_SPOILERS, effort) for n in sizes]
        for case in cases
    }
    parts = []
    for kind in _STACK_SPOILERS:
        rows = [
            [name, *(marked(cell[kind], cell[kind] > targets.DIRTY_OVER_CLEAN) for cell in row)]
            for name, row in ratios.items()
        ]
        parts.append(
            f"### {dtype}: time with {kind} over clean time (at most {targets.DIRTY_OVER_CLEAN})\n"
        )
        parts.append(table(["n", *map(str, sizes)], rows))
    return "\n".join(parts)


def _design_table(case: Case, dtypes: list[str], effort: Effort) -> str:
    assert case.only_shape
    cells = [_slowdowns(case, case.only_shape, dtype, _DESIGN_SPOILERS, effort) for dtype in dtypes]
    rows = [[kind, *(figure(cell[kind]) for cell in cells)] for kind in _DESIGN_SPOILERS]
    heading = f"### {case.name} {shape_label(*case.only_shape)}: time over that of a random design"
    return f"{heading}\n\n{table(['design with', *dtypes], rows)}"


def _slowdowns(
    case: Case, shape: tuple[int, int], dtype: str, spoilers: _Spoilers, effort: Effort
) -> dict[str, float]:
    clean, *others = stacks.make_pool(case, shape, dtype)

    pools = {"clean": clean} | {kind: spoil(clean) for kind, spoil in spoilers.items()}
    stacked = {
        kind: stacks.as_dask(effort.make_blocks((a, *others), shape, dtype))
        for kind, a in pools.items()
    }

    def seconds(operands: Sequence[da.Array]) -> float:
        return once(lambda: dask.persist(*case(*operands, on_error="nan")))[0]

    # The kinds take turns, so that a slow spell of the machine falls on all of them.
    rounds: list[list[float]] = []
    while len(rounds) < _LEAST_ROUNDS or sum(map(sum, rounds)) < len(stacked) * effort.budget:
        rounds.append([seconds(operands) for operands in stacked.values()])
    best = dict(zip(stacked, map(min, zip(*rounds, strict=True)), strict=True))
    return {kind: best[kind] / best["clean"] for kind in spoilers}
