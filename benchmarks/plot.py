"""The plot of speed-up against matrix size."""

from __future__ import annotations

from pathlib import Path

from matplotlib.colors import TABLEAU_COLORS
from matplotlib.figure import Figure
from matplotlib.ticker import NullLocator

from benchmarks import targets
from benchmarks.results import CPU, Cell


def plot(cells: list[Cell], path: Path) -> None:
    functions = targets.HEADLINE_FUNCTIONS
    shown = [
        cell
        for cell in sorted(cells, key=lambda cell: cell.columns)
        if (cell.place, cell.backend) == (CPU, "auto") and cell.function in functions
        if cell.correct and cell.speed_up
    ]
    if not shown:
        raise SystemExit("Nothing to plot: no CPU cell of a headline function under auto.")
    dtypes = sorted(
        {cell.dtype for cell in shown}, key=lambda name: (name[0] == "c", len(name), name)
    )
    sizes = sorted({cell.columns for cell in shown})
    colours = [*TABLEAU_COLORS, "black"]
    figure = Figure(figsize=(1.6 + 4.2 * len(dtypes), 4.2), layout="constrained")
    panels = figure.subplots(1, len(dtypes), sharey=True, squeeze=False)[0]
    lines = {}
    for axes, dtype in zip(panels, dtypes, strict=True):
        for function, colour, marker in zip(functions, colours, "osD^vPosD^v", strict=True):
            if row := [cell for cell in shown if (cell.function, cell.dtype) == (function, dtype)]:
                x, y = [cell.columns for cell in row], [cell.speed_up for cell in row]
                (lines[function],) = axes.loglog(x, y, color=colour, marker=marker, markersize=4)
        axes.axhline(1, color="black", linewidth=0.8, linestyle=":")
        axes.set(title=dtype, xlabel="matrix size n")
        labelled = [n for n in sizes if n < 8 or n.bit_count() == 1]
        axes.set_xticks(labelled, map(str, labelled))
        axes.xaxis.set_minor_locator(NullLocator())
        axes.grid(alpha=0.3)
    low, high = panels[0].get_ylim()
    ticks = [tick for tick in (0.2, 0.5, 1, 2, 5, 10, 20, 50, 100, 200) if low <= tick <= high]
    panels[0].set_yticks(ticks, map(str, ticks))
    panels[0].yaxis.set_minor_locator(NullLocator())
    panels[0].set_ylabel("speed-up over the fastest peer")
    figure.legend(lines.values(), lines.keys(), loc="outside right center", frameon=False)
    path.parent.mkdir(parents=True, exist_ok=True)
    figure.savefig(path, dpi=110)
