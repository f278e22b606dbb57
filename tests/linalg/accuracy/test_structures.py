"""The options that code for SciPy passes to `solve` and `qr`."""

import numpy as np
import pytest
import scipy.linalg
import xarray as xr
from numpy.testing import assert_allclose, assert_array_equal

import dasklinalg as dl
import dasklinalg.xarray as dlx
from dasklinalg import eager

N = 4
OFFSETS = np.arange(N) - np.arange(N)[:, None]
MIRRORED = ("sym", "symmetric", "her", "hermitian", "pos", "positive definite")
READ = {
    **dict.fromkeys((None, "gen", "general", "banded"), OFFSETS < N),
    **dict.fromkeys(MIRRORED, OFFSETS >= 0),
    "diagonal": OFFSETS == 0,
    "tridiagonal": abs(OFFSETS) <= 1,
    "upper triangular": OFFSETS >= 0,
    "lower triangular": OFFSETS <= 0,
}


def normal(*shape, dtype="float64"):
    real, imag = np.random.default_rng(shape).normal(size=(2, *shape))
    return (real + 1j * imag if np.dtype(dtype).kind == "c" else real).astype(dtype)


def systems(dtype="float64"):
    return normal(5, N, N, dtype=dtype) + 8 * np.eye(N, dtype=dtype), normal(5, N, 2, dtype=dtype)


@pytest.mark.parametrize("lower", [False, True])
@pytest.mark.parametrize(("dtype", "transposed"), [("D", False), ("d", True)])
@pytest.mark.parametrize("structure", READ)
def test_solve_reads_what_scipy_reads(structure, dtype, transposed, lower):
    (a, b), options = systems(dtype), {"assume_a": structure, "transposed": transposed}
    expected = [scipy.linalg.solve(*pair, lower, **options) for pair in zip(a, b, strict=True)]
    a[:, ~(READ[structure].T if lower and structure in MIRRORED else READ[structure])] = np.nan
    assert_allclose(eager.solve(a, b, lower, **options, backend="lapack"), expected, atol=1e-14)


def test_a_complex_matrix_is_transposed_without_conjugation():
    a, b = systems("complex128")
    assert_allclose(a.mT @ eager.solve(a, b, transposed=True, backend="lapack"), b)


@pytest.mark.parametrize(
    ("structure", "codes"),
    [
        ("pos", [0, 2, 3, -1, -1]),
        ("sym", [0, 0, 3, -1, -1]),
        ("upper triangular", [0, 0, 3, -1, -1]),
    ],
)
def test_a_structured_matrix_fails_alone(backend, structure, codes):
    a, b = systems()
    a[1, 1, 1], a[2, 2], a[2, :, 2], a[3, 0, 1], b[4, 0, 0] = -9, 0, 0, np.nan, np.nan
    x, info = eager.solve(a, b, assume_a=structure, backend=backend, return_info=True)
    assert np.sign(info).tolist() == np.sign(codes).tolist() and info[1] == codes[1]
    assert np.isnan(x[2:4]).all() and np.isnan(x[4, :, 0]).all()
    for i, column in (0, 0), (4, 1):
        assert_allclose(
            x[i, :, column], scipy.linalg.solve(a[i], b[i, :, column], assume_a=structure)
        )


@pytest.mark.parametrize("structure", ["pos", "her", "diagonal"])
def test_rcond_is_held_against_the_part_that_is_read(structure):
    a, options = [[1, 0], [1e9, 1e-6]], {"assume_a": structure, "backend": "lapack"}
    info = eager.solve(a, [1, 1], rcond=[1e-7, 1e-5], return_info=True, **options).info
    assert info.tolist() == [0, 3]


def test_errors_name_the_structure():
    with pytest.raises(dl.BatchError, match=r"solve.*not positive definite \(leading minor 2"):
        eager.solve(np.diag([1, -1]), [1, 1], assume_a="pos", backend="lapack")
    with pytest.raises(ValueError, match="assume_a must be one of"):
        dl.solve(np.eye(2), [1, 1], assume_a="sparse")


def test_the_plain_loop_judges_only_the_part_that_is_read():
    def job(a):
        return scipy.linalg.solve(a, a[0], assume_a="upper triangular")

    found = eager.vectorize(job, signature="(n,n)->(n)")(np.ones((2, 2)), backend="python")
    assert_array_equal(found, [0, 1])


def test_a_band_of_selected_rows_is_that_of_the_selection():
    def job(a, b):
        kept = b > 0
        return scipy.linalg.solve(a[kept][:, kept], b[kept], assume_a="tridiagonal").sum()

    a, b = systems()[0][0], np.array([1.0, -1, 2, 3])
    assert_allclose(
        eager.vectorize(job, signature="(n,n),(n)->()")(a, b, backend="lapack"), job(a, b)
    )


@pytest.mark.parametrize(("m", "n", "dtype"), [(4, 3, "d"), (3, 5, "F"), (12, 10, "d")])
def test_pivots_and_factors_are_scipys(backend, m, n, dtype):
    a = normal(9, m, n, dtype=dtype)
    a[1], a[2], a[3, :, 0], a[4] = 0, np.eye(m, n), 0, a[4] * np.finfo(dtype).max ** 0.9
    a[8, 0, 0] = np.nan
    (q, r, order), info = eager.qr(a, pivoting=True, backend=backend, return_info=True)
    assert info.tolist() == [0] * 8 + [-1] and order.dtype == np.int32
    assert_array_equal(order[8], range(n))
    for i in range(8):
        expected, tolerance = scipy.linalg.qr(a[i], mode="economic", pivoting=True), 1e-5
        assert_array_equal(order[i], expected[2])
        assert_allclose(q[i], expected[0], atol=tolerance)
        assert_allclose(r[i], expected[1], atol=tolerance * abs(a[i]).max())


@pytest.mark.parametrize("mode", ["reduced", "complete", "r"])
@pytest.mark.parametrize("shape", [(0, 3), (3, 0), (1, 1), (4, 2)])
def test_every_mode_ends_with_the_pivots(mode, shape):
    a = normal(*shape)
    *factors, order = found = eager.qr(a, mode, pivoting=True, backend="lapack")
    assert found._fields == ("Q", "R", "P")[mode == "r" :] and sorted(order) == [*range(shape[1])]
    assert_allclose(factors[-1], np.linalg.qr(a[:, order], "complete").R[: len(factors[-1])])


def test_dimensions_in_xarray():
    a, b = systems()
    labels = {"i": list("abcd"), "j": list("abcd")}
    matrix, ij = xr.DataArray(a[0], labels), {"dims": ("i", "j"), "backend": "lapack"}
    q, r, order = dlx.qr(matrix, pivoting=True, **ij)
    assert (q.dims, r.dims, order.dims) == (("i", "mode"), ("mode", "j_permuted"), ("j_permuted",))
    assert_allclose(xr.dot(q, r, dim="mode"), matrix.isel(j=order.compute()))
    side = xr.DataArray(b[0, :, 0], {"j": labels["j"]})
    x = dlx.solve(matrix, side[::-1], transposed=True, assume_a="upper triangular", **ij)
    assert x.dims == ("i",)
    assert_allclose(np.triu(a[0]).T @ x.values, side)


def test_explain_has_their_namesakes():
    a, b = systems("complex128")
    options = {"assume_a": "lower triangular", "transposed": True, "backend": "lapack"}
    assert dl.explain(dl.solve, a, b, **options).matches_loop is True
    assert dl.explain(dl.qr, a, "r", pivoting=True, backend="lapack").matches_loop is True
