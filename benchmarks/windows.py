"""What each pixel's neighbourhood costs on a cluster, beside the image and the result."""

from __future__ import annotations

import os
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import dask.array as da
import numpy as np
import psutil
from distributed import Client, LocalCluster, wait
from distributed.comm.tcp import TCP

import dasklinalg as dl
from benchmarks.markdown import at_most, measurements, untargeted
from benchmarks.targets import WINDOWS_OVER_IMAGE
from benchmarks.timing import once

_WINDOW = (15, 15)
_BLOCKS_PER_SIDE = 4


def _spread(window: Any) -> Any:
    return window.std()


def _spreads(image: Any) -> da.Array:
    module = da if isinstance(image, da.Array) else np
    view = module.lib.stride_tricks.sliding_window_view(image, _WINDOW)
    return dl.vectorize(_spread, signature="(h,w)->()")(view)


def _numpy_image(side: int) -> Any:
    return np.random.default_rng(0).random((side, side))


def _dask_image(side: int) -> Any:
    image = da.random.default_rng(0).random((side, side), chunks=side // _BLOCKS_PER_SIDE).persist()
    wait(image)
    return image


def windows(scale: float) -> str:
    side = max(128, int(4096 * scale**0.5))
    return measurements(
        row
        for name, make_image in (("NumPy's view", _numpy_image), ("dask's view", _dask_image))
        for row in _measured(name, make_image, side)
    )


def _measured(name: str, make_image: Callable[[int], Any], side: int) -> list[list[str]]:
    # A new cluster each time, so that no memory is left over for the allocator to use again.
    with (
        LocalCluster(
            n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address="127.0.0.1:0"
        ) as cluster,
        Client(cluster) as client,
    ):
        client.run(_compile)
        _compile()
        workers = [psutil.Process(pid) for pid in client.run(os.getpid).values()]
        with _peak_growth(workers) as on_workers, _peak_growth([psutil.Process()]) as here:
            image = make_image(side)
            client.run(_count_traffic)
            _count_traffic()
            seconds, result = once(lambda: _persisted(image))
        values = result.compute()
        traffic = _sent() + sum(client.run(_sent).values())
        corner = np.asarray(image[-100:, -100:])
    expected = np.lib.stride_tricks.sliding_window_view(corner, _WINDOW).std((-2, -1))
    if not np.allclose(values[-len(expected) :, -len(expected) :], expected, rtol=1e-12, atol=0):
        raise SystemExit("The spreads are wrong.")
    unit = image.nbytes + values.nbytes
    return [
        at_most(f"{name}: traffic / (image + result)", traffic / unit, WINDOWS_OVER_IMAGE),
        at_most(
            "peak memory of all processes, likewise",
            (on_workers[0] + here[0]) / unit,
            WINDOWS_OVER_IMAGE,
        ),
        untargeted("of which on the two workers", on_workers[0] / unit),
        untargeted("blocks", result.npartitions),
        untargeted("time per pixel, ns", 1e9 * seconds / values.size),
    ]


def _persisted(image: Any) -> da.Array:
    result = _spreads(image).persist()
    wait(result)
    return result


def _compile() -> None:
    _spreads(_numpy_image(128)).compute(scheduler="sync")


def _count_traffic() -> None:
    """Add up from now on what this process writes to dask's connections."""
    if not hasattr(TCP, "bytes_sent"):
        write = TCP.write

        async def counted(*arguments: Any, **keywords: Any) -> int:
            count = await write(*arguments, **keywords)
            TCP.bytes_sent += count
            return count

        TCP.write = counted
    TCP.bytes_sent = 0


def _sent() -> int:
    return TCP.bytes_sent


@contextmanager
def _peak_growth(processes: list[psutil.Process]) -> Iterator[list[int]]:
    """Gives a list, whose one item is the most resident bytes that the processes have gained."""

    def resident() -> int:
        return sum(process.memory_info().rss for process in processes)

    def watch() -> None:
        while not done.wait(0.005):
            peak[0] = max(peak[0], resident() - before)

    before, peak, done = resident(), [0], threading.Event()
    watcher = threading.Thread(target=watch)
    watcher.start()
    try:
        yield peak
    finally:
        done.set()
        watcher.join()
