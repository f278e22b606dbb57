"""The tables that sum up measured cells."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from statistics import geometric_mean

from benchmarks import targets
from benchmarks.cases import CASES
from benchmarks.markdown import MISS, figure, marked, shape_label, table
from benchmarks.results import CPU, Cell

_AT_COPY_SPEED = "†"


def report(machine: str, cells: list[Cell], details: bool) -> str:
    groups = defaultdict(list)
    order = list(CASES)
    for cell in sorted(cells, key=lambda cell: (order.index(cell.function), cell.columns)):
        groups[cell.place, cell.backend, cell.dtype].append(cell)
    parts = [
        f"Speed-up over the fastest peer, by n. {MISS} misses its target. {_AT_COPY_SPEED} is below"
        f" it, but holds within {targets.COPIES} plain copies of its input.\n{machine}.\n"
    ]
    for (place, backend, dtype), group in groups.items():
        parts += [f"### {dtype} ({place}, back end {backend})\n", _speed_ups(group)]
        parts.append("".join(f"- {note}\n" for note in _notes(group)))
        if details:
            parts += ["Milliseconds; ~ marks an estimate from a sample.\n", _times(group)]
    real = [cell for cell in cells if cell.dtype.startswith("float") and cell.backend == "auto"]
    if (mean := _headline(real)) is not None:
        verdict = marked(mean, mean < targets.GEOMETRIC_MEAN)
        parts.append(f"Geometric mean in the real types: {verdict} of {targets.GEOMETRIC_MEAN}.\n")
    return "\n".join(parts)


def entry(cell: Cell) -> str:
    if not cell.correct:
        return "WRONG"
    if cell.speed_up is None:
        return "no peer"
    text = marked(cell.speed_up, cell.missed)
    return f"{text} {_AT_COPY_SPEED}" if cell.below_target and not cell.missed else text


def label(cell: Cell) -> str:
    return f"{cell.function} {shape_label(cell.rows, cell.columns)}"


def _speed_ups(cells: list[Cell]) -> str:
    sizes = sorted({cell.columns for cell in cells})
    rows: dict[str, dict[int, str]] = defaultdict(dict)
    for cell in cells:
        rows[cell.function if cell.rows == cell.columns else label(cell)][cell.columns] = entry(
            cell
        )
    body = [[name, *(row.get(n, "") for n in sizes)] for name, row in rows.items()]
    return table(["n", *map(str, sizes)], body)


def _headline(cells: list[Cell]) -> float | None:
    speed_ups = [
        cell.speed_up
        for cell in cells
        if cell.speed_up
        and cell.place == CPU
        and cell.function in targets.HEADLINE_FUNCTIONS
        and cell.columns <= targets.HEADLINE_LARGEST
    ]
    return geometric_mean(speed_ups) if speed_ups else None


def _notes(cells: list[Cell]) -> Iterator[str]:
    if (mean := _headline(cells)) is not None:
        first, *_, last = targets.HEADLINE_FUNCTIONS
        yield f"Geometric mean, {first} to {last}, n <= {targets.HEADLINE_LARGEST}: {figure(mean)}."
    if missed := [f"{label(cell)} ({cell.target:g})" for cell in cells if cell.missed]:
        yield f"Missed targets: {', '.join(missed)}."
    if any(cell.function == "matmul" and cell.place == CPU for cell in cells):
        yield "The only peer of matmul is dask.array.matmul."
    slowest = max(cells, key=lambda cell: cell.first_call)
    yield (
        "First calls, which compile or load a kernel, are left out."
        f" The longest took {slowest.first_call:.2f} s ({label(slowest)})."
    )
    excluded: dict[str, dict[str, None]] = defaultdict(dict)
    for cell in cells:
        for name, reason in cell.excluded.items():
            excluded[f"{_library(name)}, {reason}"][label(cell)] = None
    for why, where in excluded.items():
        yield f"Not counted ({why}): {', '.join(where)}."


def _library(peer: str) -> str:
    return peer.partition(",")[0]


def _times(cells: list[Cell]) -> str:
    libraries = list(dict.fromkeys(_library(name) for cell in cells for name in cell.peers))

    def best_setting(cell: Cell, library: str) -> str:
        timings = [timing for name, timing in cell.peers.items() if _library(name) == library]
        if not timings:
            return ""
        seconds, runs = min(timings, key=lambda timing: (not timing.runs, timing.seconds))
        return ("" if runs else "~") + figure(1e3 * seconds)

    rows = [
        [
            label(cell),
            str(cell.matrices),
            *(figure(1e3 * s) for s in (cell.first_call, cell.ours.seconds, cell.copy.seconds)),
            *(best_setting(cell, library) for library in libraries),
            cell.fastest_peer or "",
        ]
        for cell in cells
    ]
    return table(["", "matrices", "first call", "ours", "copy", *libraries, "fastest peer"], rows)
