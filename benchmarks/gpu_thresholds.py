"""The short GPU benchmark: each constant of the cuda back end, beside what this device says."""

from __future__ import annotations

import importlib
import itertools
from collections.abc import Callable, Sequence
from typing import Any
from unittest import mock

import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks import matrices, targets
from benchmarks.markdown import figure, marked, table
from benchmarks.timing import best_of
from dasklinalg import eager
from dasklinalg._runtime.backends.cuda import offload, thresholds

FUNCTIONS = ("cholesky", "inv", "eigh", "svd")
SIZES = (3, 4, 8, 10)
#: CuPy's own routines fail, or take seconds, on far more. Times are compared per matrix.
_MOST_FOR_VENDOR = 30_000


class _Stopwatch:
    def __init__(self, budget: float) -> None:
        self.cupy, self._budget = importlib.import_module("cupy"), budget

    def __call__(self, function: Callable[..., Any], a: Any, **keywords: Any) -> float:
        """Nanoseconds per matrix, once all is compiled."""

        def run() -> None:
            function(a, **keywords)
            self.cupy.cuda.get_current_stream().synchronize()

        run()
        return 1e9 * best_of(run, self._budget)[0].seconds / len(a)

    def on_route(self, has_kernel: bool, function: Callable[..., Any], a: Any) -> float:
        with mock.patch.object(thresholds, "has_kernel", lambda graph: has_kernel):
            return self(function, a, backend="cuda")


def gpu_thresholds(
    names: Sequence[str], sizes: Sequence[int], dtypes: Sequence[str], scale: float, budget: float
) -> str:
    time, rows, kernel_loses = _Stopwatch(budget), [], []
    count = max(2, int(1e6 * scale))
    for dtype, name, n in itertools.product(dtypes, names, sizes):
        a = np.resize(matrices.positive_definite((509, n, n), dtype), (count, n, n))
        resident, ours = time.cupy.asarray(a), getattr(eager, name)
        kernel = time.on_route(True, ours, resident)
        vendor = time.on_route(False, ours, resident[:_MOST_FOR_VENDOR])
        peer = time(getattr(time.cupy.linalg, name), resident[:_MOST_FOR_VENDOR]) / kernel
        block = a[: max(2, 2**24 // a[0].nbytes)]
        with threadpool_limits(1):
            gain = time(ours, block, backend="cpu") / time(ours, block, backend="cuda")
        kernel_loses += [n] if vendor < kernel else []
        peer_cell = marked(peer, peer < targets.gpu_speed_up(name, n))
        rows.append(
            [f"{name} {n}, {dtype}", figure(kernel), figure(vendor), peer_cell, figure(gain)]
        )

    data = np.zeros((count, 4))
    round_trip = time(lambda a: time.cupy.asarray(a).get(), data)
    pair = matrices.positive_definite((2, sizes[0], sizes[0]), dtypes[0])
    constants = [
        (
            "thresholds.KERNEL_ORDER",
            thresholds.KERNEL_ORDER,
            max(n for n in (0, *sizes) if all(n < lost for lost in kernel_loses)),
        ),
        (
            "offload.BYTES_PER_NANOSECOND",
            offload.BYTES_PER_NANOSECOND,
            2 * data[0].nbytes / round_trip,
        ),
        (
            "offload.KERNEL_NANOSECONDS",
            offload.KERNEL_NANOSECONDS,
            2 * time(getattr(eager, names[0]), pair, backend="cuda"),
        ),
    ]
    header = ["", "kernel, ns", "cuSOLVER route, ns", "over CuPy", "host block, over one core"]
    settings = [[name, figure(now), figure(found)] for name, now, found in constants]
    return "\n".join([table(header, rows), table(["In _backends/cuda", "now", "set to"], settings)])
