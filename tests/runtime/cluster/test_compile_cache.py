"""Worker processes that share one folder of compiled kernels."""

import ctypes
import os
import shutil
import sys

import numpy as np
import pytest

import dasklinalg as dl
from tests.runtime.cluster.clusters import PATIENCE, worker_processes

VARIANTS = [
    (function, n, dtype)
    for function in ("det", "svdvals")
    for n, dtype in [(2, "float32"), (3, "float32"), (3, "float64"), (3, "complex64")]
]


def workers_on(cache, count):
    return worker_processes(count, env={"DASKLINALG_CACHE_DIR": str(cache)})


def assert_every_worker_is_right(client):
    """All workers run all variants at once, each starting at another, so that they both race for
    one file and write different files side by side."""
    pending = []
    for step in range(len(VARIANTS)):
        for place, worker in enumerate(client.nthreads()):
            function, n, dtype = VARIANTS[(step + place // 2) % len(VARIANTS)]
            # Data of its own, or the scheduler would compute it once for all workers.
            parts = np.random.default_rng([step, place]).random((2, 37, n, n))
            a = (parts[0] + 1j * parts[1] if dtype == "complex64" else parts[0]).astype(dtype)
            result = getattr(dl, function)(a, backend="simd")
            future = client.compute(result, workers=[worker], priority=-step)
            pending.append((future, getattr(np.linalg, function)(a)))
    for future, expected in pending:
        tolerance = 100 * np.finfo(expected.dtype).eps
        np.testing.assert_allclose(future.result(PATIENCE), expected, rtol=0, atol=tolerance)


def identities(cache):
    return {file.name: (file.stat().st_ino, file.stat().st_mtime_ns) for file in cache.iterdir()}


@pytest.fixture(scope="module")
def filled_together(tmp_path_factory):
    cache = tmp_path_factory.mktemp("kernels")
    with workers_on(cache, 3) as client:
        assert_every_worker_is_right(client)
    return cache


@pytest.mark.slow
def test_workers_that_start_together_leave_a_cache_that_serves_the_next(filled_together):
    before = identities(filled_together)
    assert len(before) >= len(VARIANTS)

    with workers_on(filled_together, 1) as client:
        assert_every_worker_is_right(client)

    assert identities(filled_together) == before


@pytest.mark.slow
def test_truncated_files_are_compiled_anew(filled_together, tmp_path):
    cache = shutil.copytree(filled_together, tmp_path / "kernels")
    lengths = {}
    for place, file in enumerate(sorted(cache.iterdir())):
        lengths[file] = [0, 10, file.stat().st_size // 2][place % 3]
        os.truncate(file, lengths[file])

    with workers_on(cache, 2) as client:
        assert_every_worker_is_right(client)

    assert all(file.stat().st_size > length for file, length in lengths.items())


def obey_file_modes():
    """Root ignores them, so on Linux the calling thread gives up CAP_DAC_OVERRIDE."""
    if sys.platform == "linux":
        libc, version_3, dac_override = ctypes.CDLL(None), 0x20080522, 1 << 1
        header, sets = (ctypes.c_uint32 * 2)(version_3, 0), (ctypes.c_uint32 * 6)()
        assert libc.capget(header, sets) == 0
        sets[0] &= ~dac_override
        assert libc.capset(header, sets) == 0


@pytest.mark.skipif(sys.platform == "win32", reason="Windows ignores the mode of a folder")
def test_a_read_only_folder(filled_together, tmp_path):
    cache = shutil.copytree(filled_together, tmp_path / "kernels")
    for file in sorted(cache.iterdir())[::2]:
        file.unlink()
    before = identities(cache)
    cache.chmod(0o555)

    try:
        with workers_on(cache, 1) as client:
            # The worker has one thread for tasks, which keeps the restriction.
            client.submit(obey_file_modes).result(PATIENCE)
            with pytest.raises(PermissionError):
                client.submit((cache / "probe").touch).result(PATIENCE)
            assert_every_worker_is_right(client)
    finally:
        cache.chmod(0o755)

    assert identities(cache) == before
