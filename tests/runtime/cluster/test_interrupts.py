"""Ctrl-C ends the work itself. The times are of the processor, so a busy machine changes none."""

import json
import queue
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from dasklinalg._common import interrupts as _interrupts
from tests.runtime.cluster.clusters import PATIENCE, worker_processes
from tests.runtime.cluster.interpreters import run_interpreter
from tests.runtime.cluster.interrupting import JOBS, ROUTES, interrupt, prepared


@pytest.mark.slow
def test_every_kind_of_work_stops_within_a_second():
    seconds = json.loads(run_interpreter("-m", "tests.runtime.cluster.interrupting"))
    assert {job: list(times) for job, times in seconds.items()} == {x: [*ROUTES] for x in JOBS}
    assert max(max(times.values()) for times in seconds.values()) < 1, seconds


def test_a_worker_comes_free_when_its_client_is_interrupted():
    with worker_processes(1) as client:

        def workers_time():
            (seconds,) = client.run(time.process_time).values()
            return seconds

        for job in "one pack", "array code", "plain loop":
            short, long = (prepared(job, "graph", operand) for operand in JOBS[job][2]())
            short()
            signalled = interrupt(long, workers_time)
            assert client.submit(time.process_time, pure=False).result(PATIENCE) < signalled + 1
            np.testing.assert_array_equal(short(), np.ones(4))


@pytest.mark.parametrize("scheduler", ["sync", "threads"])
def test_work_that_is_awaited_goes_on_in_any_thread(scheduler, monkeypatch):
    monkeypatch.setattr(_interrupts, "SECONDS_BETWEEN_LOOKS", 0)
    compute, finished = prepared("array code", "graph", np.full(4, 40.0)), queue.Queue()
    with ThreadPoolExecutor(3) as pool:
        for _ in range(3):
            pool.submit(compute, scheduler=scheduler).add_done_callback(finished.put)
        for _ in range(3):
            np.testing.assert_array_equal(finished.get(timeout=PATIENCE).result(), 40)
