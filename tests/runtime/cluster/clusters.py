"""Clusters of real worker processes, on the loopback interface only."""

import contextlib
import os
from unittest import mock

import dask
from distributed import Client, LocalCluster

from tests.platforms import skip_without_clusters

#: Seconds. It only turns a hang into a failure, so a slow machine should never reach it.
PATIENCE = 300


@contextlib.contextmanager
def worker_processes(count, **worker_options):
    skip_without_clusters()
    # Nannies put their workers' thread limits into our own environment.
    with (
        mock.patch.dict(os.environ),
        dask.config.set({"distributed.comm.timeouts.connect": PATIENCE}),
        LocalCluster(
            n_workers=count,
            threads_per_worker=1,
            host="127.0.0.1",
            dashboard_address="127.0.0.1:0",
            scheduler_kwargs={"dashboard": False},
            **worker_options,
        ) as cluster,
        Client(cluster) as client,
    ):
        yield client


def gather(client, collections, **placement):
    futures = client.compute(list(collections), **placement)
    return [future.result(timeout=PATIENCE) for future in futures]
