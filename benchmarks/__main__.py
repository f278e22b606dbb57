"""Measure dasklinalg and print Markdown tables. Progress goes to standard error.

table      each function beside NumPy, SciPy, PyTorch and JAX (the default)
jobs       whole jobs under vectorize, beside batched NumPy and jax.jit
loops      functions with loops and branches under vectorize, beside Numba and JAX
lengths    each function of the vocabulary and each job, at all lengths, beside the plain loop
families   SciPy's statistics, spectra, splines and solvers, beside the plain loop and axis=
packages   functions from public packages: whether they compile, and beside the plain loop
fits       curve_fit, nnls and robust_regress beside SciPy, statsmodels, Numba and others
banded     solve_banded and solveh_banded beside SciPy and an expert's Numba, on one core
equations  sqrtm, logm and the Sylvester, Lyapunov and Riccati equations beside SciPy
callbacks  backend="python" and callbacks beside the plain loop
windows    the traffic and memory of sliding windows on a cluster
tiles      tiles of a time-first cube beside the same blocks in one piece
duels      eager calls against what a user would write in their place, on one core
eager      eager calls on ten and on a thousand matrices
report     the tables again, from --json
plot       speed-up against n, from --json
sweep      auto against simd and lapack at every size, and where those two cross
dirty      NaN, rank-deficient and graded matrices against clean ones; hard designs for lstsq
units      single precision in mixed units against the same matrices without
eigen      det and inv up to 4 x 4 beside Eigen's fixed-size matrices, on one core
latency    calls on NumPy arrays, and the first result in a new process
gpu        eager calls on a GPU beside CuPy, PyTorch and JAX, and the thresholds to set
gpu-jobs   functions with loops, and fits, on a GPU beside JAX and one core
scaling    large graphs, large batches and more worker processes
"""

from __future__ import annotations

import argparse
import itertools
import os
import sys
from collections.abc import Sequence
from pathlib import Path

import dask

from benchmarks import (
    banded,
    equations,
    family_targets,
    fits,
    gpu_calls,
    gpu_jobs,
    lengths,
    loops,
    peers,
    results,
    sweep,
    targets,
)
from benchmarks.callbacks import callbacks
from benchmarks.cases import CASES, Case
from benchmarks.compare import Effort, compare
from benchmarks.dirty import dirty, units
from benchmarks.duels import duels
from benchmarks.eigen import eigen
from benchmarks.jobs import JOBS
from benchmarks.latency import eager_latency, latency
from benchmarks.packages import packages
from benchmarks.report import entry, label, report
from benchmarks.scaling import scaling
from benchmarks.tiles import tiles
from benchmarks.whole_jobs import whole_jobs
from benchmarks.windows import windows

_SMALL_SIZES = [2, 3, 4, 8, 16, 32]
_SIZES = [*_SMALL_SIZES, 64, 128, 512]


def _parse(arguments: Sequence[str] | None) -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        "python -m benchmarks",
        description=__doc__,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    add = parser.add_argument
    commands = [
        "table",
        "jobs",
        "loops",
        "lengths",
        "families",
        "packages",
        "fits",
        "banded",
        "equations",
        "callbacks",
        "windows",
        "tiles",
        "duels",
        "eager",
        "report",
        "plot",
        "sweep",
        "dirty",
        "units",
        "eigen",
        "latency",
        "scaling",
        "gpu",
        "gpu-jobs",
    ]
    add("command", nargs="?", default="table", choices=commands)
    add("--functions", nargs="+", choices=CASES, metavar="NAME", help=", ".join(CASES))
    add(
        "--only",
        nargs="+",
        default=[""],
        metavar="WORD",
        help="the jobs, cases, fits or duels with such a word in their name",
    )
    add(
        "--jobs",
        nargs="+",
        choices=loops.BY_NAME,
        metavar="NAME",
        help=f"for loops: {', '.join(loops.BY_NAME)}",
    )
    add("--sizes", nargs="+", type=int, metavar="N")
    dtypes = ["float32", "float64", "complex64", "complex128"]
    add("--dtypes", nargs="+", choices=dtypes, default=dtypes[:2])
    add("--backend", choices=["auto", "cpu", "simd", "lapack", "cuda"])
    libraries = {*peers.ON_CPU, *peers.ON_GPU, *loops.PEERS, *fits.PEERS}
    add("--peers", nargs="+", choices=sorted(libraries))
    add("--gpu", action="store_true", help="the table on a GPU, resident and with transfers")
    add("--details", action="store_true", help="also list the times behind each ratio")
    add("--json", type=Path, help="the file that the table's cells are merged into")
    add("--image", type=Path, default=Path("output/speed-up.png"), help="where the plot goes")
    add("--block-mb", type=float, default=16, help="MiB of matrices per block (16)")
    add("--budget", type=float, default=0.2, help="seconds of repeats per contender (0.2)")
    add("--scale", type=float, default=1, help="factor on the sizes, but for the table (1)")
    options = parser.parse_args(arguments)
    if options.command in ("report", "plot") and not (options.json and options.json.exists()):
        parser.error(f"{options.command} needs --json with a file that table has written")
    if options.gpu and options.command != "table":
        parser.error("--gpu goes with table only")
    for name in set(options.peers or []) - {*peers.ON_CPU, *peers.ON_GPU}:
        takers = [x for x, own in [("loops", loops), ("fits", fits)] if name in own.PEERS]
        if takers and options.command not in takers:
            parser.error(f"--peers {name} goes with {' and '.join(takers)} only")
    options.backend = options.backend or ("cuda" if options.gpu else "auto")
    return options


def _table(options: argparse.Namespace, cases: list[Case], effort: Effort) -> list[results.Cell]:
    libraries = options.peers or list(peers.ON_GPU if options.gpu else peers.ON_CPU)
    machine = results.describe_machine(libraries)
    places = [results.CPU]
    if options.gpu:
        places = [results.GPU_RESIDENT, results.GPU_WITH_TRANSFERS]
        machine = f"{peers.gpu_name()}; {machine}"
    found = peers.find_peers(libraries, options.gpu)
    cells = []
    for place, dtype, case in itertools.product(places, options.dtypes, cases):
        for shape in case.shapes(options.sizes or _SIZES):
            cell = compare(case, shape, dtype, place, found, effort)
            print(
                f"{dtype} {label(cell)}: {entry(cell)} against {cell.fastest_peer};"
                f" {1e3 * cell.ours.seconds:.1f} ms, {cell.copies:.1f} copies",
                file=sys.stderr,
            )
            cells.append(cell)
            if options.json:
                results.merge_into(options.json, machine, [cell])
    print(report(machine, cells, options.details))
    return cells


def main(arguments: Sequence[str] | None = None) -> int:
    """Returns 1 if one of our results was wrong. A missed target is only marked."""
    options = _parse(arguments)
    # JAX would take most of a GPU's memory for itself.
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
    effort = Effort(options.block_mb * 2**20, options.budget)
    default_functions = CASES if options.command == "table" else targets.HEADLINE_FUNCTIONS
    cases = [CASES[name] for name in options.functions or default_functions]
    with dask.config.set({"dasklinalg.backend": options.backend}):
        match options.command:
            case "table":
                return int(not all(cell.correct for cell in _table(options, cases, effort)))
            case "jobs":
                jobs = [job for job in JOBS if any(word in job.name for word in options.only)]
                libraries = options.peers or ["jax"]
                text, correct = whole_jobs(jobs, effort, libraries)
                print(results.describe_machine(libraries), text, sep="\n\n")
                return int(not correct)
            case "loops":
                chosen = [loops.BY_NAME[name] for name in options.jobs or loops.BY_NAME]
                libraries = options.peers or list(loops.PEERS)
                text, correct = loops.loops(chosen, effort, libraries, options.scale)
                print(results.describe_machine(libraries), text, sep="\n\n")
                return int(not correct)
            case "lengths":
                grid = options.only, options.sizes or lengths.LENGTHS, options.budget / 15
                text, correct = lengths.lengths(*grid, options.backend, options.details)
                print(results.describe_machine([]), text, sep="\n\n")
                return int(not correct)
            case "families":
                grid = options.only, options.sizes or family_targets.LENGTHS, options.budget / 5
                text, correct = family_targets.families(*grid, options.backend, options.details)
                print(results.describe_machine([]), text, sep="\n\n")
                return int(not correct)
            case "packages":
                text, correct = packages(options.only, options.budget / 4, options.backend)
                print(results.describe_machine([]), text, sep="\n\n")
                return int(not correct)
            case "fits":
                wanted = [x for x in fits.BY_NAME if any(word in x for word in options.only)]
                libraries = options.peers or list(fits.PEERS)
                text, correct = fits.fits(wanted, effort, libraries, options.scale)
                print(results.describe_machine([*libraries, "statsmodels"]), text, sep="\n\n")
                return int(not correct)
            case "banded":
                grid = options.only, options.sizes or banded.LENGTHS, effort.block_bytes
                text, correct = banded.banded(*grid, options.budget)
                print(results.describe_machine(["numba"]), text, sep="\n\n")
                return int(not correct)
            case "equations":
                grid = options.only, options.sizes or equations.SIZES, effort.block_bytes
                text, correct = equations.equations(*grid, options.budget / 4)
                print(results.describe_machine([]), text, sep="\n\n")
                return int(not correct)
            case "callbacks":
                text, correct = callbacks(options.scale, options.budget)
                print(results.describe_machine([]), text, sep="\n\n")
                return int(not correct)
            case "windows":
                print(windows(options.scale))
            case "tiles":
                text, correct = tiles(options.scale, options.budget)
                print(results.describe_machine([]), text, sep="\n\n")
                return int(not correct)
            case "duels":
                text, correct = duels(options.only, effort.block_bytes, options.budget)
                print(text)
                return int(not correct)
            case "eager":
                print(eager_latency(options.budget))
            case "report":
                print(report(*results.load(options.json), options.details))
            case "plot":
                from benchmarks.plot import plot  # Only this command needs Matplotlib.

                plot(results.load(options.json)[1], options.image)
            case "sweep":
                sizes, least = options.sizes or sweep.SIZES, options.budget / 40
                print(sweep.sweep(cases, sizes, options.dtypes, least, options.details))
            case "dirty":
                print(dirty(cases, options.sizes or _SMALL_SIZES, options.dtypes, effort))
            case "units":
                print(units(options.only, options.sizes or _SMALL_SIZES, effort))
            case "eigen":
                text, correct = eigen(options.dtypes, effort.block_bytes, options.budget)
                print(results.describe_machine([]), text, sep="\n\n")
                return int(not correct)
            case "latency":
                print(latency(options.scale, options.budget))
            case "gpu":
                names = options.functions or gpu_calls.FUNCTIONS
                grid = names, options.sizes or gpu_calls.SIZES, options.dtypes
                libraries = options.peers or list(peers.ON_GPU)
                print(peers.gpu_name(), results.describe_machine(libraries), sep="; ", end="\n\n")
                text, correct = gpu_calls.gpu_calls(*grid, libraries, options.scale, options.budget)
                print(text)
                return int(not correct)
            case "gpu-jobs":
                libraries = options.peers or ["jax"]
                print(peers.gpu_name(), results.describe_machine(libraries), sep="; ", end="\n\n")
                effort = options.scale, options.budget
                text, correct = gpu_jobs.gpu_jobs(options.only, "jax" in libraries, *effort)
                print(text)
                return int(not correct)
            case "scaling":
                print(scaling(options.scale, effort.block_bytes, options.budget))
    return 0


if __name__ == "__main__":
    sys.exit(main())
