"""What the accuracy tests cannot see: that the kernels, and not LAPACK behind them, do the work."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from distributed.metrics import context_meter

import dasklinalg as dl
from dasklinalg._codegen.lanes.fallback import UNFINISHED
from dasklinalg._runtime.backends import simd
from tests.linalg.accuracy import matrices
from tests.linalg.accuracy.matrices import Source, mix
from tests.linalg.accuracy.running import one_block, run


@pytest.fixture
def fallen_back(monkeypatch):
    """The places of the matrices that kernels leave to LAPACK."""
    places, finish = [], simd._finish_with_lapack

    def recording(problem, operands, outputs, info):
        places.extend(np.flatnonzero(info == UNFINISHED))
        finish(problem, operands, outputs, info)

    monkeypatch.setattr(simd, "_finish_with_lapack", recording)
    return places


def _mixed(catalogue, n, dtype):
    families = catalogue.standard | catalogue.awkward
    families.pop("wide-ranging", None)
    return mix(families, Source(np.random.default_rng(n), 301, n, n, np.dtype(dtype)))[0]


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("n", [2, 3, 4, 9, 32])
def test_the_qr_iteration_converges_on_every_family(fallen_back, n, dtype):
    run(dl.svdvals, _mixed(matrices.GENERAL, n, dtype), backend="simd")
    run(dl.eigvalsh, _mixed(matrices.HERMITIAN, n, dtype), backend="simd")
    assert fallen_back == []


@pytest.mark.slow
@pytest.mark.parametrize("function", [dl.cholesky, dl.lu_factor, dl.det, dl.inv])
@pytest.mark.parametrize("n", [4, 9])
def test_elimination_falls_back_only_for_extreme_scales(fallen_back, function, n):
    a = matrices.definite(Source(np.random.default_rng(0), 41, n, n, np.dtype("float64")))
    a[3], a[4], a[5], a[6, 0] = np.nan, 0, np.inf, 0
    a[7] *= 1e-300
    a[40] *= 1e300
    outputs = run(function, a, backend="simd")
    assert fallen_back == [7, 40]
    for output, expected in zip(outputs, run(function, a, backend="lapack"), strict=True):
        np.testing.assert_array_equal(output[[7, 40]], expected[[7, 40]])


def test_matrices_that_fall_back_are_metered_as_lapack():
    a = np.tile(np.eye(4), (41, 1, 1))
    a[[7, 40]] *= 1e-300
    metrics = []
    with context_meter.add_callback(lambda *metric: metrics.append(metric)):
        dl.inv(one_block(a), backend="simd").compute(scheduler="sync")
    counts = {activity: count for activity, count, unit in metrics if unit == "matrices"}
    assert counts == {"dasklinalg-simd": 39, "dasklinalg-lapack": 2}
    assert {activity for activity, _, unit in metrics if unit == "seconds"} == set(counts)


@pytest.mark.parametrize("dtype", ["float32", "complex128"])
def test_every_width_of_matrix_survives_packing(dtype):
    rng = np.random.default_rng(0)
    for n in range(1, 66):
        a = matrices.gaussian(Source(rng, 35, 9, n, np.dtype(dtype))).astype(dtype)
        product, _ = run(dl.matmul, np.eye(9, dtype=dtype), a, backend="simd")
        np.testing.assert_array_equal(product, a)


def test_every_number_of_values_is_sorted():
    rng = np.random.default_rng(0)
    for n in (*range(1, 36), 63, 65, 127, 128):
        values = rng.standard_normal((17, n))
        computed, _ = run(dl.eigvalsh, values[:, None, :] * np.eye(n), backend="simd")
        np.testing.assert_array_equal(computed, np.sort(values))


@pytest.mark.parametrize("shape", [(129, 129), (1, 70_000), (0, 3)])
def test_a_shape_beyond_the_kernels_is_refused_by_name(shape):
    with pytest.raises(dl.BackendError, match=r"simd.*it (takes|does not take).*lapack"):
        dl.svdvals(np.ones((2, *shape)), backend="simd").compute()


@pytest.mark.slow
def test_kernels_for_a_generic_cpu_pass_the_ratios():
    environment = os.environ | {"DASKLINALG_CPU": "generic"}
    root = Path(__file__).parents[3]

    def python(*arguments):
        command = [sys.executable, *arguments]
        return subprocess.run(command, env=environment, cwd=root, capture_output=True, text=True)

    assert "128-bit" in python("-c", "import dasklinalg as dl; print(dl.backends())").stdout
    chosen = "simd and (inv-4x4 or svd-17x17-float or lu_factor-17x17 or cholesky-3x3 or eigh-3x3)"
    tests = python("-m", "pytest", "tests/linalg/accuracy/test_ratios.py", "-k", chosen)
    assert tests.returncode == 0, tests.stdout
