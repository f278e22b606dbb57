"""Inputs that other libraries get wrong, each placed among ordinary matrices."""

import dask
import dask.array as da
import numpy as np
import pytest
from numpy import inf, nan
from numpy.testing import assert_allclose, assert_array_equal

import dasklinalg as dl
from tests.linalg.accuracy import matrices
from tests.linalg.accuracy.ratios import Scaled, eigenvalues_of
from tests.linalg.accuracy.running import assert_filled, assert_same, run

COUNT, PLACE = 10, 7


def ordinary(n, dtype="float64", count=COUNT):
    source = matrices.Source(np.random.default_rng(0), count, n, n, np.dtype(dtype))
    return matrices.definite(source).astype(dtype)


def among_ordinary(matrix, dtype="float64"):
    stack = ordinary(len(matrix), dtype)
    stack[PLACE] = matrix
    return stack


@pytest.fixture
def result_for(backend):
    """The outputs and info of one matrix, after checking that its neighbours are unharmed."""

    def result_for(function, matrix, *operands, dtype="float64"):
        results = run(function, among_ordinary(matrix, dtype), *operands, backend=backend)
        clean = run(function, ordinary(len(matrix), dtype), *operands, backend=backend)
        assert_same(*([np.delete(x, PLACE, 0) for x in both] for both in (results, clean)), backend)
        return [output[PLACE, ...] for output in results]

    return result_for


INFINITE_CORNER = [[inf, 2, 3], [4, 5, 6], [7, 8, 9]]


@pytest.mark.parametrize(
    ("function", "operands"),
    [
        ("svd", [INFINITE_CORNER]),
        ("pinv", [INFINITE_CORNER]),
        ("lstsq", [INFINITE_CORNER, np.ones(3)]),
        ("eigvalsh", [[[nan, 0], [0, 3]]]),
        ("cholesky", [[[4, 0], [0, nan]]]),
        ("matrix_rank", [np.diag([inf, 1, 2])]),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_non_finite_matrix(result_for, function, operands):
    *outputs, info = result_for(getattr(dl, function), *operands)
    assert info == -1
    assert_filled(outputs, ...)


def test_rank_of_a_non_finite_matrix_raises(backend):
    with pytest.raises(dl.BatchError) as caught:
        dl.matrix_rank(among_ordinary(np.diag([inf, 1, 2])), backend=backend).compute()
    assert caught.value.indices == [(PLACE,)]


SUBNORMAL = 1e-310 * np.array([[2, 1], [1, 2]])
KNOWN_VALUES = {
    "unread NaN": ("cholesky", [[4, nan], [2, 5]], [[[2, 0], [1, 2]], 0]),
    "semidefinite": ("cholesky", [[4, 2], [2, 1]], [np.full((2, 2), nan), 2]),
    "overflow on the way": ("det", np.diag([1e200, 1e200, 1e-200, 1e-200]), [1, 0]),
    "underflow on the way": ("det", np.diag([1e-200, 1e-200, 1e200, 1e200]), [1, 0]),
    "overflow times zero": ("det", np.diag([1e200, 1e200, 0]), [0, 3]),
    "subnormal pivots": ("slogdet", SUBNORMAL, [1, np.log(3) + 2 * np.log(1e-310), 0]),
    "largest value overflows": ("matrix_rank", np.full((2, 2), 1e308), [1, 0]),
    "double eigenvalue": ("eigvalsh", np.ones((3, 3)) + 4 * np.eye(3), [[4, 4, 7], 0]),
}


@pytest.mark.parametrize("case", KNOWN_VALUES)
def test_known_value(result_for, case):
    function, matrix, expected = KNOWN_VALUES[case]
    for got, wanted in zip(result_for(getattr(dl, function), matrix), expected, strict=True):
        assert_allclose(got, wanted, rtol=1e-14)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("n", [3, 6])
def test_eigvalsh_of_wide_ranging_entries(backend, n, dtype):
    """LAPACK's sterf gets about one in a thousand of these wrong, some in the first digit."""
    source = matrices.Source(np.random.default_rng(0), 5000, n, n, np.dtype(dtype))
    a = matrices.HERMITIAN.awkward["wide-ranging"](source).astype(dtype)
    values, _ = run(dl.eigvalsh, a, backend=backend)
    scaled = Scaled(a)
    expected = eigenvalues_of(scaled.values)
    assert_allclose(scaled.alike(values, core=1), expected, rtol=0, atol=60 * np.finfo(dtype).eps)


def test_eigh_converges_on_wide_ranging_entries(result_for):
    """LAPACK's steqr gives up on this matrix."""
    exponents = [
        [-423, 176, -77, 395],
        [176, -454, -407, -349],
        [-77, -407, -373, -419],
        [395, -349, -419, -351],
    ]
    values, _, _ = result_for(dl.eigh, np.ldexp(1.0, exponents))
    assert_allclose(values / 2.0**395, [-1, 0, 0, 1], atol=1e-14)


def test_inv_names_the_singular_matrix(backend):
    stack = da.from_array(among_ordinary([[1, 2], [2, 4]]), chunks=(4, 2, 2))
    with pytest.raises(dl.BatchError, match=rf"\b{PLACE}\b") as caught:
        dl.inv(stack, backend=backend).compute()
    assert caught.value.indices == [(PLACE,)]


def test_det_survives_cancellation(result_for):
    value, _ = result_for(dl.det, 10000 * np.ones((3, 3)) + np.eye(3), dtype="float32")
    assert_allclose(value, 30001, rtol=2e-3)


@pytest.mark.parametrize(("dtype", "scale"), [("float32", 1e13), ("float64", 1e139)])
def test_eigvals_of_a_large_matrix(result_for, dtype, scale):
    values, _ = result_for(dl.eigvals, scale * np.array([[2, 1], [1, 2]]), dtype=dtype)
    assert_allclose(np.sort(values) / scale, [1, 3], rtol=10 * np.finfo(dtype).eps)


def test_eigvals_of_a_rotation_are_complex(result_for):
    values, _ = result_for(dl.eigvals, [[0, -1], [1, 0]])
    assert_allclose(values[np.argsort(values.imag)], [-1j, 1j], atol=1e-15)


def test_lstsq_carries_nothing_between_matrices(backend):
    stack = among_ordinary(np.diag([0, 2, 4]))
    stack[PLACE - 1] = np.diag([3, 2, 1])
    x, _, rank, _, _ = run(dl.lstsq, stack, np.ones(3), backend=backend)
    assert_array_equal(rank, np.where(np.arange(COUNT) == PLACE, 2, 3))
    assert_allclose(x[PLACE - 1 : PLACE + 1], [[1 / 3, 0.5, 1], [0, 0.5, 0.25]], atol=1e-15)


def test_lstsq_of_a_singular_matrix_has_minimum_norm(result_for):
    x, residuals, rank, _, info = result_for(dl.lstsq, [[1, 2], [2, 4]], np.array([5.0, 10]))
    assert_allclose(x, [1, 2], rtol=1e-14)
    assert_allclose(residuals, 0, atol=1e-26)
    assert (rank, info) == (1, 0)


def _stacked_components(a):
    rows = [da.stack([da.from_array(entry) for entry in row], -1) for row in np.moveaxis(a, 0, -1)]
    return da.stack(rows, -2)


@pytest.mark.parametrize(
    "disguise",
    [lambda a: a.astype(a.dtype.newbyteorder()), _stacked_components],
    ids=["other byte order", "matrix chunks of 1 x 1"],
)
def test_layout_does_not_matter(backend, disguise):
    a = np.triu(ordinary(3))
    assert_same(run(dl.inv, disguise(a), backend=backend), run(dl.inv, a, backend=backend), backend)


def test_a_masked_entry_is_missing(backend):
    stack = np.ma.masked_equal(among_ordinary([[4, -999], [1, 3]]), -999)
    inverse, info = dl.inv(stack, backend=backend, return_info=True).compute()
    assert_array_equal(info, np.where(np.arange(COUNT) == PLACE, -1, 0))
    assert_filled([np.asarray(inverse)], PLACE)


@pytest.mark.parametrize("order", "CF")
def test_a_persisted_array_is_unchanged(backend, order):
    a = np.triu(ordinary(3))
    persisted = da.from_array(a, chunks=(1, 3, 3)).map_blocks(np.array, order=order).persist()
    first, second = (run(dl.inv, persisted, backend=backend) for _ in range(2))
    assert_same(first, second, backend)
    assert_array_equal(persisted.compute(), a)


@pytest.mark.gpu
@pytest.mark.parametrize(
    ("function", "count"),
    [
        *((name, 65_537) for name in ("svdvals", "cholesky", "inv", "det")),
        ("cholesky", 65_535),
        ("cholesky", 65_536),
        ("eigh", 2_100_000),
        ("det", 2**29 // 16 + 1),
    ],
)
def test_a_gpu_batch_is_right_to_its_last_matrix(function, count):
    """These lengths pass the limits of CUDA's grids and 32-bit sizes, if kept in one block."""
    distinct = ordinary(4, "float32", count=101)
    origins = np.arange(count) % len(distinct)
    with dask.config.set({"array.chunk-size": "8 GiB"}):
        actual = run(getattr(dl, function), distinct[origins], backend="cuda")
    expected = run(getattr(dl, function), distinct, backend="lapack")
    assert_same(actual, [output[origins] for output in expected], "cuda")
