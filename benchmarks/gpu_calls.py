"""Eager calls on a GPU beside its libraries, and the thresholds that this device suggests."""

from __future__ import annotations

import importlib
import itertools
import sys
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any
from unittest import mock

import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks import checks, matrices, peers, stacks, targets
from benchmarks.cases import CASES, Operands
from benchmarks.markdown import figure, marked, table
from benchmarks.timing import best_of
from dasklinalg import eager
from dasklinalg._runtime.backends.cuda import offload, thresholds

FUNCTIONS = ("cholesky", "solve", "inv", "det", "qr", "eigh", "svd")
SIZES = (3, 8, 16, 32, 128)

_MOST_MATRICES, _RESIDENT_BYTES, HOST_BYTES = 10**6, 2**28, 2**24
#: The peers' Jacobi routines fail on far more. Times are compared per matrix.
_MOST_FOR_JACOBI = 2**15
_FIRST_SAMPLE = 256
_CHECKED_MATRICES = 2


def nanoseconds(run: Callable[[], Any], count: int, budget: float) -> float:
    """For each item, once all is compiled."""

    def finished() -> None:
        peers.wait_for_gpu(run())

    finished()
    return 1e9 * best_of(finished, budget)[0].seconds / count


def _is_right(name: str, operands: Operands, result: Any, unload: Callable[[Any], Any]) -> bool:
    outputs = result if isinstance(result, tuple | list) else [result]
    heads = [x[:_CHECKED_MATRICES] for x in operands]
    found = [unload(x[:_CHECKED_MATRICES]) for x in outputs]
    return checks.agree(CASES[name].sides(*heads, *found), operands[0].dtype.name)


def _of_peer(peer: peers.Peer, name: str, operands: Operands, budget: float) -> float:
    """On as many of the matrices as a first sample says that it can do within the budget."""
    most = _MOST_FOR_JACOBI if name in ("eigh", "svd") else _MOST_MATRICES
    most = min(most, len(operands[0]))
    count = min(most, _FIRST_SAMPLE)
    while True:
        loaded, function = [peer.load(x[:count]) for x in operands], peer.functions[name]
        function = peer.compiler(function, *loaded) if peer.compiler else function
        if not _is_right(name, operands, function(*loaded), peer.unload):
            raise ValueError("wrong result")
        time = nanoseconds(lambda: peer.wait(function(*loaded)), count, budget / 3)  # noqa: B023
        if count == most or time * count > 1e9 * budget / 10:
            return time
        count = min(most, 128 * count)


def _fastest(
    found: Sequence[peers.Peer], name: str, operands: Operands, budget: float
) -> tuple[float, str]:
    times = []
    for peer in found:
        try:
            times.append((_of_peer(peer, name, operands, budget), peer.library))
        except Exception as error:  # Whatever a peer cannot do must not end a long run.
            print(f"{peer.library} is left out of {name}: {error!r:.200}", file=sys.stderr)
    return min(times, default=(np.nan, "none"))


def gpu_calls(
    names: Sequence[str],
    sizes: Sequence[int],
    dtypes: Sequence[str],
    libraries: Sequence[str],
    scale: float,
    budget: float,
) -> tuple[str, bool]:
    """The tables, and whether all our results were right."""
    cupy, time = importlib.import_module("cupy"), partial(nanoseconds, budget=budget)
    found = peers.find_peers([x for x in libraries if x in peers.ON_GPU], gpu=True)
    found = [peer for peer in found if not peer.dask_threads]
    rows, kernel_loses, correct = [], [], True
    for dtype, name, n in itertools.product(dtypes, names, sizes):
        count = min(_MOST_MATRICES, stacks.matrices_in(_RESIDENT_BYTES, (n, n), dtype))
        count = max(2, int(scale * count))
        (operands,) = stacks.make_blocks(stacks.make_pool(CASES[name], (n, n), dtype), 1, count)
        options = {"full_matrices": False} if name == "svd" else {}
        call = partial(getattr(eager, name), **options)
        on_device = partial(call, *map(cupy.asarray, operands), backend="cuda")
        correct &= _is_right(name, operands, on_device(), cupy.asnumpy)
        ours = vendor = time(on_device, count)
        if n <= thresholds.KERNEL_ORDER:
            with mock.patch.object(thresholds, "has_kernel", lambda graph: False):
                vendor = time(on_device, count)
            kernel_loses += [n] if vendor < ours else []
        theirs, library = _fastest(found, name, operands, budget)
        block = [x[: stacks.matrices_in(HOST_BYTES, (n, n), dtype)] for x in operands]
        with threadpool_limits(1):
            cpu, gpu = (time(partial(call, *block, backend=x), 1) for x in ("cpu", "cuda"))
        speed_up = marked(theirs / ours, theirs / ours < targets.gpu_speed_up(name, n))
        label = f"{name} {n}, {dtype}"
        rows.append([label, figure(ours), figure(vendor), speed_up, library, figure(cpu / gpu)])
        print(*rows[-1], file=sys.stderr)

    data = np.ones(max(2, int(scale * HOST_BYTES) // 8))
    pair = matrices.positive_definite((2, 3, 3), dtypes[0])

    def round_trip() -> None:
        copy = cupy.empty(data.shape, data.dtype)
        copy.set(data)
        copy.get()

    tried = [n for n in sizes if n <= thresholds.KERNEL_ORDER]
    constants = {
        "thresholds.KERNEL_ORDER": (
            thresholds.KERNEL_ORDER,
            max(n for n in (0, *tried) if all(n < lost for lost in kernel_loses)),
        ),
        "offload.BYTES_PER_NANOSECOND": (
            offload.BYTES_PER_NANOSECOND,
            1 / time(round_trip, 2 * data.nbytes),
        ),
        "offload.KERNEL_NANOSECONDS": (
            offload.KERNEL_NANOSECONDS,
            time(partial(eager.cholesky, pair, backend="cuda"), 1),
        ),
    }
    header = ["", "ns", "by cuSOLVER, ns", "speed-up", "over", "host block, over one core"]
    settings = [[name, *map(figure, values)] for name, values in constants.items()]
    return "\n".join([table(header, rows), table(["", "now", "found"], settings)]), correct
