"""Clients and workers with different releases, and a release that changes under a process."""

import os
import pickle
import re
import shutil
import sys
from unittest import mock

import dask.array as da
import numpy as np
import pytest
import zarr
from numpy.lib.stride_tricks import sliding_window_view

import dasklinalg as dl
from dasklinalg._common import parcels
from tests.runtime.cluster.clusters import PATIENCE, gather, worker_processes
from tests.runtime.cluster.interpreters import PROJECT, run_interpreter

A = np.random.default_rng(0).random((6, 3, 3))


def installed(folder):
    ignored = shutil.ignore_patterns("__pycache__")
    return shutil.copytree(PROJECT / "dasklinalg", folder / "dasklinalg", ignore=ignored)


def calls(folder):
    """One for each kind of object that we put in a graph."""
    lazy, table = da.from_array(A, (3, 3, 3)), np.ones(100_000)
    stored = zarr.create_array(folder / "a.zarr", data=A, chunks=(3, 3, 3))
    lookup = dl.vectorize(lambda a: table[int(a[0, 0])], signature="(n,n)->()")
    trace = dl.eager.vectorize(lambda a: a.trace(), signature="(n,n)->()")
    image = A.reshape(6, 9)
    return [
        dl.svd(lazy).S,
        dl.det(stored),
        dl.det(sliding_window_view(image, (2, 2))),
        dl.det(da.lib.stride_tricks.sliding_window_view(da.from_array(image, 3), (2, 2))),
        dl.det(da.ma.masked_greater(lazy, 0.9)),
        lookup(lazy),
        lookup(lazy, backend="python"),
        lazy.map_blocks(trace, drop_axis=(1, 2), dtype=float),
    ]


def test_a_worker_of_another_release_names_both_and_lives(tmp_path):
    """That release has none of our private modules."""
    (tmp_path / "dasklinalg").mkdir()
    (tmp_path / "dasklinalg/__init__.py").write_text('__version__ = "99.0"')
    expected = rf"by dasklinalg {re.escape(dl.__version__)}, but the worker has dasklinalg 99\.0\."

    # A spawned process takes its parent's path.
    with mock.patch.object(sys, "path", [str(tmp_path), *sys.path]), worker_processes(1) as client:
        pids = client.run(os.getpid)
        for result in calls(tmp_path):
            with pytest.raises(RuntimeError, match=expected):
                gather(client, [result])
        with pytest.raises(RuntimeError, match=expected):
            dl.backends()
        assert client.submit(os.getpid).result(PATIENCE) in pids.values()


def test_a_scheduler_of_another_release_passes_tasks_on(tmp_path):
    with worker_processes(1) as client:
        results = calls(tmp_path)
        expected = da.compute(*results, scheduler="sync")

        # The scheduler is in this process, so it has another release only while it unpickles.
        real = sys.modules["distributed.scheduler"].deserialize

        def deserialize(*arguments):
            with mock.patch.object(dl, "__version__", "99.0"):
                return real(*arguments)

        with mock.patch("distributed.scheduler.deserialize", side_effect=deserialize) as scheduler:
            for result, values in zip(results, expected, strict=True):
                np.testing.assert_array_equal(gather(client, [result])[0], values)
        assert scheduler.call_count == len(results)


def test_a_task_of_a_release_with_other_private_names_names_both(monkeypatch):
    """Release 0.3.0 has its parcels in a module that is gone."""
    parcel = parcels.Parcel(abs)
    with monkeypatch.context() as older:
        older.setattr(parcels, "VERSION", "0.3.0")
        older.setattr(parcels.Parcel, "__module__", "dasklinalg._parcels")
        sent = pickle.dumps(parcel)
    with pytest.raises(RuntimeError, match=rf"0\.3\.0, but .* {re.escape(dl.__version__)}\."):
        pickle.loads(sent)(-1)


UPGRADE = """
import pathlib, sys, numpy as np, dasklinalg as dl, dasklinalg._runtime.backends.simd
if sys.argv[1:]:
    source = pathlib.Path(dl.__file__).parent / "_runtime/backends/simd/kernel.py"
    line = "return choose(count == 0, workspace.bytes_used, kinds.value)"
    assert line in source.read_text()
    source.write_text(source.read_text().replace(line, "print('traced anew'); " + line))
print(dl.eager.det(2 * np.eye(2), backend="simd"))
"""


def test_a_process_that_is_upgraded_files_no_old_kernel_for_the_new_release(tmp_path):
    installed(tmp_path)

    def output(*arguments):
        where = {"PYTHONPATH": tmp_path, "DASKLINALG_CACHE_DIR": tmp_path / "kernels"}
        return run_interpreter("-c", UPGRADE, *arguments, cwd=tmp_path, **where).splitlines()

    assert output("upgrade") == ["4.0"]
    assert output() == ["traced anew", "4.0"]
    assert output() == ["4.0"]


EARLY_UPGRADE = """
import pathlib, numpy as np, dasklinalg as dl
with (pathlib.Path(dl.__file__).parent / "_ir/kinds.py").open("a") as source:
    source.write("# Upgraded")
print(dl.eager.det(2 * np.eye(2), backend="simd"))
"""


def test_nor_does_one_that_is_upgraded_before_it_loads_a_back_end(tmp_path):
    installed(tmp_path)
    where = {"PYTHONPATH": tmp_path, "DASKLINALG_CACHE_DIR": tmp_path / "kernels"}
    assert run_interpreter("-c", EARLY_UPGRADE, cwd=tmp_path, **where) == "4.0\n"
    assert not (tmp_path / "kernels").exists()
