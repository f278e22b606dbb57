"""`det` and `inv` beside Eigen's fixed-size matrices, which are compiled when this runs."""

from __future__ import annotations

import ctypes
import itertools
import os
import shutil
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks import checks, matrices, targets
from benchmarks.markdown import figure, marked, table
from benchmarks.matrices import Array
from benchmarks.timing import best_in_turns
from dasklinalg import eager

_SOURCE = Path(__file__).with_suffix(".cpp")
_FOLDERS = [f"{x}/include/eigen3" for x in (sys.prefix, "/usr", "/usr/local", "/opt/homebrew")]
_DISTINCT_MATRICES = 4096


def compiler_command() -> list[str] | None:
    """None without a compiler or Eigen. ``CXX`` and ``EIGEN3_INCLUDE_DIR`` may name them."""
    compiler = shutil.which(os.environ.get("CXX", "g++"))
    folders = filter(None, [os.environ.get("EIGEN3_INCLUDE_DIR"), *_FOLDERS])
    folder = next((x for x in folders if Path(x, "Eigen", "LU").exists()), None)
    if not (compiler and folder):
        return None
    return [compiler, "-O3", "-march=native", "-DNDEBUG", "-shared", "-fPIC", f"-I{folder}"]


def _eigens(library: ctypes.CDLL, name: str, a: Array) -> Array:
    """Like ours, it writes to a new array."""
    out = np.empty(a.shape if name == "inv" else len(a), a.dtype)
    function = getattr(library, f"{name}_{a.dtype}_{a.shape[1]}")
    function(*(ctypes.c_void_p(x.ctypes.data) for x in (a, out)), ctypes.c_long(len(a)))
    return out


def eigen(dtypes: list[str], block_bytes: float, budget: float) -> tuple[str, bool]:
    """The table, and whether all results were right. A stack takes four blocks."""
    command = compiler_command()
    if command is None:
        return "This needs g++ and Eigen, such as Debian's libeigen3-dev.", True
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        path = str(Path(folder, "eigen.so"))
        subprocess.run([*command, str(_SOURCE), "-o", path], check=True)
        library = ctypes.CDLL(path)
    rows, all_correct = [], True
    real = [dtype for dtype in dtypes if np.dtype(dtype).kind == "f"]
    for name, dtype, n in itertools.product(("det", "inv"), real, (2, 3, 4)):
        count = int(4 * block_bytes) // (n * n * np.dtype(dtype).itemsize)
        a = np.resize(matrices.shuffled((_DISTINCT_MATRICES, n, n), dtype), (count, n, n))
        runs = partial(getattr(eager, name), a), partial(_eigens, library, name, a)
        sample = slice(_DISTINCT_MATRICES)
        sides = (getattr(checks, name)(a[sample], run()[sample]) for run in runs)
        correct = all(checks.agree(x, dtype) for x in sides)
        all_correct &= correct
        ours, theirs = best_in_turns(runs, budget)
        cell = marked(theirs / ours, theirs / ours < targets.OVER_EIGEN) if correct else "WRONG"
        times = (figure(1e9 * seconds / count) for seconds in (ours, theirs))
        rows.append([f"{name} {n} x {n}, {dtype}", cell, *times])
    header = ["On one core", f"over Eigen (≥ {targets.OVER_EIGEN})", "ours, ns", "Eigen, ns"]
    return table(header, rows), all_correct
