"""The batch job of ``examples/zarr_job.py``, interrupted in every way and started again."""

import os
import signal
import subprocess
import sys
import time

import numpy as np
import pytest
import zarr

import dasklinalg as dl
from examples import zarr_job
from tests.cluster.clusters import PATIENCE, worker_processes

CORE_AXES = {"U": 2, "S": 1, "Vh": 2, "info": 0}
FIELDS = tuple(CORE_AXES)
BLOCKS = 12


class Job:
    """A stack with two batch axes, ragged last blocks and three bad matrices."""

    def __init__(self, folder):
        self.stack = np.random.default_rng(0).standard_normal((550, 3, 4, 3))
        self.stack[[0, 99, 549], 1, 2, 2] = np.nan, np.inf, np.nan
        self.source, self.target = folder / "stack.zarr", folder / "factors.zarr"
        zarr.create_array(self.source, data=self.stack, chunks=(100, 2, 4, 3))

    def run(self, address):
        zarr_job.main([str(self.source), str(self.target), "--scheduler", address])

    def chunk(self, field, block):
        return self.target.joinpath(field, "c", *map(str, block), *"00"[: CORE_AXES[field]])

    def finished(self):
        return [block for block in np.ndindex(6, 2) if self.chunk("info", block).exists()]

    def write_times(self, blocks):
        return [self.chunk(field, block).stat().st_mtime_ns for block in blocks for field in FIELDS]

    def assert_complete(self):
        factors, info = dl.svd(self.stack, full_matrices=False, return_info=True)
        for field, expected in zip(FIELDS, (*factors, info), strict=True):
            stored = zarr.open_array(self.target / field)[...]
            np.testing.assert_array_equal(stored, expected.compute(scheduler="sync"), strict=True)


@pytest.fixture
def job(tmp_path):
    return Job(tmp_path)


@pytest.fixture(scope="module")
def address():
    with worker_processes(1) as client:
        yield client.scheduler.address


def test_killed_and_started_again(job, address, capsys):
    # Reading a named pipe never ends, so the job cannot finish before it is killed.
    stalled = job.source / "c/3/0/0/0"
    content = stalled.read_bytes()
    stalled.unlink()
    os.mkfifo(stalled)
    command = [sys.executable, zarr_job.__file__, job.source, job.target, "--workers", "2"]
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
    with subprocess.Popen(command, env=environment, start_new_session=True) as process:
        try:
            deadline = time.monotonic() + PATIENCE
            while len(job.finished()) < 2:
                assert time.monotonic() < deadline
                with pytest.raises(subprocess.TimeoutExpired):
                    process.wait(0.05)
        finally:
            if process.poll() is None:
                os.killpg(process.pid, signal.SIGKILL)
    stalled.unlink()
    stalled.write_bytes(content)
    finished = job.finished()
    written = job.write_times(finished)

    job.run(address)

    job.assert_complete()
    assert job.write_times(finished) == written
    printed = capsys.readouterr().out
    assert f"{len(finished)} of {BLOCKS} blocks are finished already" in printed
    assert "1,647 factorized, 3 with NaN or Inf, 0 did not converge" in printed


def test_half_written_blocks_are_redone(job, address, capsys):
    job.run(address)
    os.truncate(job.chunk("U", (5, 1)), 100)
    job.chunk("info", (5, 1)).unlink()
    os.truncate(job.chunk("info", (5, 0)), 100)
    os.truncate(job.chunk("info", (0, 0)), 0)

    job.run(address)

    job.assert_complete()
    assert f"9 of {BLOCKS} blocks are finished already" in capsys.readouterr().out


def test_a_block_whose_last_factor_cannot_be_written_is_not_finished(job, address):
    job.chunk("Vh", (2, 1)).mkdir(parents=True)

    with pytest.raises(OSError, match="Vh"):
        job.run(address)

    assert job.chunk("S", (2, 1)).exists()
    assert (2, 1) not in job.finished()


def test_a_finished_job_writes_nothing_and_keeps_other_jobs_out(job, address):
    job.run(address)
    written = job.write_times(job.finished())

    job.run(address)
    job.source = job.source.rename(job.source.with_name("other.zarr"))
    with pytest.raises(SystemExit, match="belongs to another job"):
        job.run(address)

    assert job.write_times(job.finished()) == written
