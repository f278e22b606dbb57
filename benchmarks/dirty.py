"""The cost of data as it really comes: with missing matrices, or rank-deficient."""

from __future__ import annotations

from collections.abc import Sequence

import dask
import dask.array as da

from benchmarks import matrices, stacks, targets
from benchmarks.cases import Case
from benchmarks.compare import Effort
from benchmarks.markdown import marked, table
from benchmarks.timing import once

_LEAST_ROUNDS = 8
_SPOILERS = {
    "30 % NaN matrices": lambda a: matrices.with_gaps(a, 0.3, (len(a), 1, 1)),
    "rank-deficient matrices": matrices.rank_deficient,
}


def dirty(cases: list[Case], sizes: list[int], dtypes: list[str], effort: Effort) -> str:
    parts = []
    for dtype in dtypes:
        ratios = {case.name: [_slowdowns(case, n, dtype, effort) for n in sizes] for case in cases}
        for kind in _SPOILERS:
            rows = [
                [name, *(marked(cell[kind], cell[kind] > targets.DIRTY_OVER_CLEAN) for cell in row)]
                for name, row in ratios.items()
            ]
            parts.append(
                f"### {dtype}: time with {kind} over clean time"
                f" (at most {targets.DIRTY_OVER_CLEAN})\n"
            )
            parts.append(table(["n", *map(str, sizes)], rows))
    return "\n".join(parts)


def _slowdowns(case: Case, n: int, dtype: str, effort: Effort) -> dict[str, float]:
    clean, *others = stacks.make_pool(case, (n, n), dtype)

    pools = {"clean": clean} | {kind: spoil(clean) for kind, spoil in _SPOILERS.items()}
    stacked = {
        kind: stacks.as_dask(effort.make_blocks((a, *others), (n, n), dtype))
        for kind, a in pools.items()
    }

    def seconds(operands: Sequence[da.Array]) -> float:
        return once(lambda: dask.persist(*case(*operands, on_error="nan")))[0]

    # The kinds take turns, so that a slow spell of the machine falls on all of them.
    rounds: list[list[float]] = []
    while len(rounds) < _LEAST_ROUNDS or sum(map(sum, rounds)) < len(stacked) * effort.budget:
        rounds.append([seconds(operands) for operands in stacked.values()])
    best = dict(zip(stacked, map(min, zip(*rounds, strict=True)), strict=True))
    return {kind: best[kind] / best["clean"] for kind in _SPOILERS}
