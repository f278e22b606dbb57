"""The package as a zip, and as bytecode without its sources."""

import shutil
import zipfile

import pytest

from tests.runtime.cluster.interpreters import PROJECT, run_interpreter

COMPUTE = """
import numpy as np, dasklinalg as dl
print(dl.__file__)
a = np.random.default_rng(0).random((9, 3, 3))
for backend in "simd", "lapack":
    np.testing.assert_allclose(dl.det(a, backend=backend).compute(), np.linalg.det(a))
"""


def zipped_sources(folder):
    sources = shutil.copytree(
        PROJECT / "dasklinalg", folder / "dasklinalg", ignore=shutil.ignore_patterns("__pycache__")
    )
    archive = shutil.make_archive(folder / "package", "zip", folder, "dasklinalg")
    shutil.rmtree(sources)
    return archive


def zipped_bytecode(folder):
    with zipfile.PyZipFile(folder / "package.zip", "w") as archive:
        archive.writepy(PROJECT / "dasklinalg")
    return archive.filename


def bytecode(folder):
    shutil.unpack_archive(zipped_bytecode(folder), folder / "unpacked")
    return folder / "unpacked"


@pytest.mark.slow
@pytest.mark.parametrize("install", [zipped_sources, zipped_bytecode, bytecode])
def test_both_cpu_back_ends_compute_and_cache(install, tmp_path):
    place, cache = install(tmp_path), tmp_path / "kernels"

    output = run_interpreter(
        "-c", COMPUTE, cwd=tmp_path, PYTHONPATH=place, DASKLINALG_CACHE_DIR=cache
    )

    assert output.startswith(str(place))
    assert {"det", "lapack"} <= {file.name.split("-")[0] for file in cache.iterdir()}
