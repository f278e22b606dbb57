"""How time and memory grow with the graph, the batch and the number of worker processes."""

from __future__ import annotations

import os
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import dask.array as da
import psutil
from distributed import Client, LocalCluster

import dasklinalg as dl
from benchmarks import stacks, targets
from benchmarks.markdown import at_least, at_most, measurements, untargeted
from benchmarks.timing import best_of, once

_SHAPE = (8, 8)


def scaling(scale: float, block_bytes: float, budget: float) -> str:
    graph_blocks, tiny_blocks = (max(1, int(count * scale)) for count in (100_000, 1000))
    small = max(2, int(16 * scale))
    length = stacks.matrices_in(block_bytes, _SHAPE, "float64")

    many = da.ones((10 * graph_blocks, *_SHAPE), chunks=(10, *_SHAPE))
    graph, _ = best_of(lambda: dl.svd(many), budget)
    with _workers(1) as client:
        alone, _ = _time_and_peak(client, 10 * small, length, budget)
    with _workers(2) as client:
        short, short_peak = _time_and_peak(client, small, length, budget)
        long, long_peak = _time_and_peak(client, 10 * small, length, budget)
        tasks_before, processor_before = client.run_on_scheduler(_tasks_seen), time.process_time()
        wall, _ = once(_streamed_svd(tiny_blocks, 1).compute)
        processor = time.process_time() - processor_before
        tasks = client.run_on_scheduler(_tasks_seen) - tasks_before

    return measurements(
        [
            at_most(f"graph of {graph_blocks:,} blocks, s", graph.seconds, targets.GRAPH_SECONDS),
            untargeted(f"SVD of {small} blocks of {length} x 8 x 8 on two workers, s", short),
            untargeted("ten times the batch, s", long),
            at_most(
                "its time over that of the small batch", long / short, targets.TENFOLD_BATCH_TIME
            ),
            untargeted("peak memory per worker, small batch, MB", short_peak / 1e6),
            untargeted("peak memory per worker, ten times the batch, MB", long_peak / 1e6),
            at_most("their ratio", long_peak / short_peak, targets.TENFOLD_BATCH_MEMORY),
            untargeted("ten times the batch on one worker, s", alone),
            at_least("speed-up of two workers", alone / long, targets.TWO_WORKERS_SPEED_UP),
            untargeted(
                "tasks per block, from making it to summing U, S and Vh", tasks / tiny_blocks
            ),
            untargeted("time per task with blocks of one matrix, ms", 1e3 * wall / tasks),
            untargeted(
                "processor time per task, scheduler and client, ms", 1e3 * processor / tasks
            ),
        ]
    )


@contextmanager
def _workers(count: int) -> Iterator[Client]:
    with (
        LocalCluster(
            n_workers=count, threads_per_worker=1, host="127.0.0.1", dashboard_address="127.0.0.1:0"
        ) as cluster,
        Client(cluster) as client,
    ):
        client.run(_compile)
        yield client


def _compile() -> None:
    _streamed_svd(1, 1).compute(scheduler="sync")


def _streamed_svd(blocks: int, length: int) -> da.Array:
    """Makes, factorizes and sums each block on a worker. No two calls share a task."""
    a = da.random.default_rng().random((blocks * length, *_SHAPE), chunks=(length, *_SHAPE))
    u, s, vh = dl.svd(a)
    return (u[:, 0, 0] + s[:, 0] + vh[:, 0, 0]).sum()


def _tasks_seen(dask_scheduler: Any) -> int:
    return dask_scheduler.n_tasks


def _time_and_peak(client: Client, blocks: int, length: int, budget: float) -> tuple[float, int]:
    workers = [psutil.Process(pid) for pid in client.run(os.getpid).values()]
    done = threading.Event()
    sizes: list[int] = []

    def watch() -> None:
        while not sizes or not done.wait(0.01):
            sizes.extend(worker.memory_info().rss for worker in workers)

    watcher = threading.Thread(target=watch)
    watcher.start()
    try:
        timing, _ = best_of(lambda: _streamed_svd(blocks, length).compute(), 10 * budget)
    finally:
        done.set()
        watcher.join()
    return timing.seconds, max(sizes)
