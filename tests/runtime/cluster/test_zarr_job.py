"""The batch job of ``examples/zarr_job.py``, interrupted in every way and started again."""

import os
import shutil
import signal
import subprocess
import sys
import time

import numpy as np
import pytest
import xarray as xr
import zarr
from zarr.storage import LocalStore

import dasklinalg as dl
from examples import zarr_job
from tests.runtime.cluster.clusters import PATIENCE, worker_processes
from tests.runtime.cluster.zarr_stores import contents, write_version_1, write_version_2

CORE_AXES = {"U": 2, "S": 1, "Vh": 2, "info": 0}
FIELDS = tuple(CORE_AXES)
BLOCKS = 12


def run(source, target, address):
    zarr_job.main([str(source), str(target), "--scheduler", address])


def assert_refused(source, target, address):
    before = contents(target)
    with pytest.raises(SystemExit, match="belongs to another job"):
        run(source, target, address)
    assert contents(target) == before


def assert_xarray_reads_factors_of(stack, target):
    with xr.open_zarr(target) as lazy:
        found = lazy.compute(scheduler="sync")
    good = np.isfinite(stack).all(axis=(-2, -1))
    np.testing.assert_array_equal(found["info"], np.where(good, 0, -1).astype("i4"), strict=True)
    product = (found.U * found.S * found.Vh).sum("mode").transpose(..., "row", "column")
    np.testing.assert_allclose(product.values[good], stack[good], atol=1e-13, strict=True)


class Job:
    """A stack with two batch axes, ragged last blocks and three bad matrices."""

    def __init__(self, folder, seed=0):
        self.stack = np.random.default_rng(seed).standard_normal((550, 3, 4, 3))
        self.stack[[0, 99, 549], 1, 2, 2] = np.nan, np.inf, np.nan
        self.source, self.target = folder / "stack.zarr", folder / "factors.zarr"
        zarr.create_array(self.source, data=self.stack, chunks=(100, 2, 4, 3))

    def run(self, address):
        run(self.source, self.target, address)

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


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="this system has no named pipes in folders")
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


def test_a_source_that_was_rewritten_in_place_gets_new_factors(job, address, capsys):
    job.run(address)
    untouched = [block for block in job.finished() if block not in [(0, 0), (3, 1)]]
    written = job.write_times(untouched)
    job.stack[0, 1, 2, 2], job.stack[321, 2, 0, 0] = 1, job.stack[321, 2, 0, 0] + 1e-9
    zarr.open_array(job.source)[...] = job.stack

    job.run(address)

    job.assert_complete()
    assert job.write_times(untouched) == written
    assert "2 blocks no longer fit" in capsys.readouterr().out


def test_factors_that_the_storage_has_lost_are_redone(job, address):
    job.run(address)
    job.chunk("U", (1, 1)).unlink()
    os.truncate(job.chunk("S", (2, 0)), 100)
    job.run(address)
    job.assert_complete()


def test_a_packed_source_is_unpacked(job, address):
    zarr.open_array(job.source).attrs.update(scale_factor=2.0, add_offset=1.0)
    job.stack = 2 * job.stack + 1
    job.run(address)
    job.assert_complete()


def test_the_same_source_resumes_under_every_spelling(job, address, tmp_path, monkeypatch, capsys):
    # The workers stay in another folder.
    monkeypatch.chdir(tmp_path)
    (tmp_path / "link").symlink_to(job.source)
    run("stack.zarr/", "factors.zarr", address)
    job.assert_complete()
    assert_xarray_reads_factors_of(job.stack, job.target)
    before = contents(job.target)

    for source in "stack.zarr", "./link", f"{job.source}//", f"{job.source.as_uri()}/":
        run(source, f"{job.target}/", address)
        assert f"{BLOCKS} of {BLOCKS} blocks are finished" in capsys.readouterr().out
    assert contents(job.target) == before


def test_urls_differ_by_more_than_their_last_part():
    urls = ["s3://a/x", "gs://a/x", "s3://b/x", "zip://x::a.zip", "zip://x::b.zip", "a/x"]
    assert len({zarr_job.location(url + end) for url in urls for end in ("", "/")}) == len(urls)


def test_a_namesake_in_another_folder_is_refused(job, address, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    run("stack.zarr", job.target, address)
    monkeypatch.chdir(Job(tmp_path / "other", seed=1).source.parent)
    assert_refused("stack.zarr", job.target, address)

    # A copy of the target cannot tell by the places, but does by its blocks.
    assert_refused("stack.zarr", shutil.copytree(job.target, tmp_path / "copy.zarr"), address)


def test_a_job_resumes_after_its_folder_has_moved(address, tmp_path, monkeypatch, capsys):
    job = Job(tmp_path / "old")
    monkeypatch.chdir(tmp_path / "old")
    run("stack.zarr", "factors.zarr", address)
    job.chunk("info", (5, 1)).unlink()
    monkeypatch.chdir((tmp_path / "old").rename(tmp_path / "new"))

    run("stack.zarr", "factors.zarr", address)

    assert f"11 of {BLOCKS} blocks are finished" in capsys.readouterr().out
    assert_xarray_reads_factors_of(job.stack, "factors.zarr")


@pytest.mark.parametrize("tried_by_version_1", [False, True])
@pytest.mark.parametrize("shape", [(0, 4, 3), (5, 0, 4, 3), (5, 0, 3)])
def test_an_empty_stack(address, tmp_path, shape, tried_by_version_1):
    source, target, stack = tmp_path / "stack.zarr", tmp_path / "factors.zarr", np.empty(shape)
    zarr.create_array(source, shape=shape, dtype=float, chunks=[3] * len(shape))
    if tried_by_version_1:
        write_version_1(target, str(source), stack, [min(3, n) for n in shape[:-2]], [])
    for _ in range(2):
        run(source, target, address)
        assert_xarray_reads_factors_of(stack, target)


HALF = [(0, 0), (2, 1), (5, 0), (5, 1)]


@pytest.mark.parametrize(
    ("typed", "finished"),
    [("stack.zarr", HALF), ("{}/stack.zarr/", list(np.ndindex(6, 2))), ("../x/stack.zarr", [])],
)
def test_a_version_1_target_resumes(job, address, tmp_path, capsys, typed, finished):
    write_version_1(job.target, typed.format(tmp_path), job.stack, [100, 2], finished)
    written = job.write_times(finished)

    job.run(address)

    assert f"{len(finished)} of {BLOCKS} blocks are finished" in capsys.readouterr().out
    assert job.write_times(finished) == written
    assert_xarray_reads_factors_of(job.stack, job.target)
    namesake = shutil.copytree(job.source, tmp_path / "other/stack.zarr")
    assert_refused(namesake, job.target, address)


@pytest.mark.parametrize("finished", [HALF, list(np.ndindex(6, 2))])
def test_a_version_2_target_resumes(job, address, capsys, finished):
    write_version_2(job.target, job.source, job.stack, [100, 2], finished)
    written = job.write_times(finished)

    job.run(address)

    assert f"{len(finished)} of {BLOCKS} blocks are finished" in capsys.readouterr().out
    assert job.write_times(finished) == written
    assert_xarray_reads_factors_of(job.stack, job.target)


@pytest.mark.parametrize(
    ("entry", "change"), [((548, 2, 0, 0), 1e-9), ((0, 0, 0, 0), np.nan), ((0, 1, 2, 2), None)]
)
def test_a_version_1_target_refuses_a_stack_with_one_other_entry(job, address, entry, change):
    job.stack[entry] = 0 if change is None else job.stack[entry] + change
    write_version_1(job.target, "stack.zarr", job.stack, [100, 2], HALF)
    assert_refused(job.source, job.target, address)


@pytest.mark.parametrize(
    ("typed", "length", "chunks"),
    [
        ("other.zarr", 550, [100, 2]),
        ("/elsewhere/stack.zarr", 550, [100, 2]),
        ("stack.zarr", 500, [100, 2]),
        ("stack.zarr", 550, [50, 2]),
    ],
)
def test_a_version_1_target_refuses_other_names_and_layouts(job, address, typed, length, chunks):
    write_version_1(job.target, typed, job.stack[:length], chunks, [])
    assert_refused(job.source, job.target, address)


@pytest.mark.parametrize(
    ("dtype", "scale"),
    [("f2", 1e-6), ("f2", 1), ("f4", 1e37), ("c8", 1j), ("f8", 1e-315), ("i8", 10), ("f8", 0)],
)
def test_rounding_is_told_from_another_stack_at_every_scale(tmp_path, dtype, scale):
    stack = (np.random.default_rng(0).standard_normal((50, 5, 6)) * scale).astype(dtype)
    write_version_1(tmp_path / "factors", "stack", stack, [50], [(0,)])
    targets = [zarr.open_array(tmp_path / "factors" / field) for field in FIELDS]
    assert zarr_job.block_fits((0,), stack, targets)
    assert not zarr_job.block_fits((0,), stack[::-1] + (scale == 0), targets)


def test_tall_matrices_are_told_from_ones_that_are_a_little_larger(tmp_path):
    stack = np.full((1, 30_000, 2), 0.1, np.float32)
    write_version_1(tmp_path / "factors", "stack", stack, [1], [(0,)])
    targets = [zarr.open_array(tmp_path / "factors" / field) for field in FIELDS]
    assert zarr_job.block_fits((0,), stack, targets)
    assert not zarr_job.block_fits((0,), 1.01 * stack, targets)


@pytest.mark.parametrize("files_written", range(6))
def test_a_kill_during_the_upgrade_of_version_1(job, address, monkeypatch, files_written):
    write_version_1(job.target, "stack.zarr", job.stack, [100, 2], HALF)
    written, real_set, lives = job.write_times(HALF), LocalStore.set, iter(range(files_written))

    async def set_until_killed(*arguments):
        if next(lives, None) is None:
            raise InterruptedError
        await real_set(*arguments)

    with monkeypatch.context() as patch, pytest.raises(InterruptedError):
        patch.setattr(LocalStore, "set", set_until_killed)
        job.run(address)
    assert sorted(zarr.open_group(job.target, mode="r").array_keys()) == sorted(FIELDS)
    job.run(address)

    assert job.write_times(HALF) == written
    assert_xarray_reads_factors_of(job.stack, job.target)


def test_a_source_with_rectilinear_chunks_gets_even_blocks(tmp_path):
    pytest.importorskip("zarr", minversion="3.2")
    a = np.random.default_rng(0).standard_normal((100, 3, 3))
    with zarr.config.set({"array.rectilinear_chunks": True}):
        zarr.create_array(tmp_path / "a.zarr", data=a, chunks=[[10, 30, 60], [3], [1, 2]])
        stack = zarr_job.open_stack(str(tmp_path / "a.zarr"))
        assert stack.chunks == ((60, 40), (3,), (3,))
        np.testing.assert_array_equal(stack.compute(scheduler="sync"), a)
