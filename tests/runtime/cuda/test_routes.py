"""Each routine is reached where the thresholds say, and agrees with the CPU."""

import sys
from concurrent.futures import ThreadPoolExecutor

import dask.array as da
import numpy as np
import pytest
import scipy.linalg
from numpy.testing import assert_allclose, assert_array_equal

import dasklinalg as dl
from dasklinalg._runtime.backends.cuda import bindings, spectral, thresholds
from tests.api.calls.helpers import stack
from tests.linalg.accuracy.running import assert_same, run


def assert_as_on_the_cpu(function, *operands, **keywords):
    expected = run(function, *operands, **keywords, backend="lapack")
    assert_same(run(function, *operands, **keywords, backend="cuda"), expected, "cuda")


def solve_with_itself(a, **keywords):
    return dl.solve(a, a[..., :2] + 1, **keywords)


def solve_triangular_with_itself(a, **keywords):
    return dl.solve_triangular(a, a[..., :2] + 1, **keywords)


@dl.vectorize(signature="(n,n)->(n)")
def sorted_eigenvalues(a):
    return np.sort(abs(np.linalg.eigvals(a)))


def thin_svd(a, **keywords):
    return dl.svd(a, full_matrices=False, **keywords)


ROUTES = [
    (dl.det, (2, 130, 130), {"getrfBatched"}),
    (dl.lu_factor, (1, 130, 130), {"getrf"}),
    (dl.lu, (3, 10, 9), {"getrf"}),
    (dl.lu, (72, 10, 9), set()),
    (dl.cholesky, (2, 130, 130), {"potrfBatched"}),
    (dl.cholesky, (1, 130, 130), {"potrf"}),
    (solve_with_itself, (3, 9, 9), {"getrfBatched", "getrsBatched"}),
    (dl.inv, (1, 130, 130), {"getrf", "getrs"}),
    (dl.qr, (3, 10, 9), {"geqrf", "orgqr"}),
    (dl.qr, (72, 10, 9), set()),
    (dl.qr, (72, 9, 10), set()),
    (thin_svd, (2, 32, 32), {"gesvdjBatched"}),
    (thin_svd, (2, 33, 32), {"gesvd"}),
    (thin_svd, (72, 54, 9), {"gesvdjBatched"}),
    (dl.svdvals, (9, 9, 54), {"geqrf", "orgqr", "gesvdjBatched"}),
    (thin_svd, (1, 3, 1025), {"gesvd"}),
    (dl.eigh, (3, 9, 9), {"syevjBatched"}),
    (dl.eigh, (3, 33, 33), {"syevBatched"}),
    (dl.eigh, (1, 257, 257), {"syevd"}),
    (solve_triangular_with_itself, (3, 9, 9), {"trsmBatched"}),
    (sorted_eigenvalues, (3, 9, 9), {"geev"}),
]


def matrices(shape, dtype):
    real = stack(*shape)
    return real if dtype == "float64" else real + 0.1j * stack(*shape, seed=1)


@pytest.mark.parametrize("dtype", ["float64", "complex128"])
@pytest.mark.parametrize(("function", "shape", "routines"), ROUTES)
def test_route(gpu, function, shape, routines, dtype):
    assert_as_on_the_cpu(function, matrices(shape, dtype))
    assert {name for name, _ in gpu.calls} - {"query"} == routines


@pytest.mark.gpu
@pytest.mark.first_tier
@pytest.mark.parametrize("dtype", ["float64", "complex128"])
@pytest.mark.parametrize(("function", "shape"), [route[:2] for route in ROUTES])
def test_route_on_hardware(function, shape, dtype, monkeypatch):
    monkeypatch.setattr(thresholds, "has_kernel", lambda graph: False)
    assert_as_on_the_cpu(function, matrices(shape, dtype))


@pytest.mark.parametrize("dtype", ["float64", "complex128"])
@pytest.mark.parametrize("count", [3, 208])
def test_lu_has_lapacks_pivots_and_goes_on_beyond_a_zero_pivot(backend, count, dtype):
    parts = np.random.default_rng(0).normal(size=(2, count, 26, 26))
    a = parts[0] + 1j * parts[1] if dtype == "complex128" else parts[0]
    a[1, :, 0], a[2, :, 5] = 0, 0
    lu, pivots, _ = run(dl.lu_factor, a, backend=backend)
    getrf = scipy.linalg.get_lapack_funcs("getrf", (a,))
    expected = [getrf(matrix) for matrix in a]
    assert_array_equal(pivots, [x[1] for x in expected])
    assert_allclose(lu, [x[0] for x in expected], atol=1e-11)


@pytest.mark.parametrize("n", [32, 128])
def test_eigenvalues_do_not_drift_with_the_size(backend, n, monkeypatch):
    monkeypatch.setattr(spectral, "_SYEV_WORKSPACE_BYTES", 6_000_000)  # For three at a time.
    basis = np.linalg.qr(np.random.default_rng(0).normal(size=(4, n, n))).Q
    exact = np.repeat([-1, 0.5, 1, 2], n // 4)
    values, vectors, _ = run(dl.eigh, basis * exact @ basis.mT, backend=backend)
    assert (np.diff(values) >= 0).all()
    assert_allclose(values, np.tile(exact, (4, 1)), rtol=0, atol=100 * np.finfo(float).eps)
    assert_allclose(np.linalg.norm(vectors, axis=1), 1, rtol=0, atol=30 * np.finfo(float).eps)


@pytest.mark.parametrize(
    ("function", "size", "sure"),
    [(thin_svd, 4, "gesvd"), (dl.svdvals, 30, "gesvd"), (dl.eigh, 4, "syevd")],
)
def test_only_unconverged_matrices_are_redone(gpu, function, size, sure):
    a = stack(5, size, size)
    a[3, 0, 0] = 0
    gpu.stalls = lambda matrix: matrix[0, 0] == 0
    assert_as_on_the_cpu(function, a)
    gpu.calls.clear()
    run(function, a)
    assert gpu.batches(sure) == [1]


def test_eigh_loops_where_cusolver_has_no_batches_of_its_size(gpu, monkeypatch):
    monkeypatch.setattr(bindings, "_cusolver_library", object)
    assert_as_on_the_cpu(dl.eigh, stack(3, 33, 33))
    assert {name for name, _ in gpu.calls} == {"query", "syevd"}


def test_a_shared_matrix_is_sent_and_factorized_once(gpu):
    a, b = stack(8, 8), stack(60, 8, 1)
    assert_as_on_the_cpu(dl.solve, a, b)
    gpu.calls.clear()
    gpu.uploaded_bytes, gpu.reported_free = 0, 500_000
    run(dl.solve, a, b)
    assert len(gpu.batches("getrsBatched")) > 1
    assert gpu.batches("getrfBatched") == [1]
    assert gpu.uploaded_bytes == a.nbytes + b.nbytes


@pytest.mark.parametrize("requested", ["auto", "cuda", "lapack"])
def test_device_blocks_stay_on_the_device(gpu, requested):
    cupy, a = sys.modules["cupy"], stack(6, 3, 3)
    resident = da.from_array(a, chunks=(3, 3, 3)).map_blocks(cupy.asarray, meta=a[:0])
    (block,) = dl.inv(resident, backend=requested).to_delayed()[1].flat
    inverse = block.compute()
    assert isinstance(inverse, cupy.ndarray)
    assert_same([inverse.get()], [np.linalg.inv(a[3:])], "cuda")
    assert bool(gpu.calls) == (requested != "lapack")


@pytest.mark.parametrize(
    ("function", "shape", "expected"),
    [
        (dl.det, (2000, 32, 32), False),
        (dl.det, (40, 256, 256), True),
        (dl.svdvals, (40, 32, 32), False),
        (dl.svdvals, (600, 32, 32), True),
        (dl.eigh, (3000, 16, 16), True),
        (dl.svdvals, (600, 33, 33), False),
        (dl.svdvals, (2, 256, 256), False),
        (dl.eigvalsh, (2, 300, 300), True),
        (dl.eigvals, (600, 32, 32), False),
        (dl.lu_factor, (100, 200, 199), False),
    ],
)
def test_auto_sends_host_blocks_only_where_that_can_pay(gpu, function, shape, expected):
    run(function, stack(*shape), backend="auto")
    assert bool(gpu.calls) == expected


def test_threads_share_a_device(gpu):
    a = stack(8, 5, 3, 3)
    with ThreadPoolExecutor(4) as pool:
        found = list(pool.map(lambda part: run(dl.svdvals, part)[0], a))
    assert_array_equal(found, run(dl.svdvals, a)[0])
