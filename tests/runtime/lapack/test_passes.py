import numpy as np
import pytest
from numpy.testing import assert_array_equal

from dasklinalg._runtime.backends.lapack.passes import copy_stack, largest_in_rows
from dasklinalg._runtime.backends.lapack.vector_products import rows_times, times_columns


@pytest.mark.parametrize("dtype", ["float32", "float64", "complex64", "complex128"])
@pytest.mark.parametrize("shape", [(3, 20), (4, 4), (8, 8), (9, 23), (23, 9)])
def test_a_transposing_copy_writes_its_target_and_nothing_else(dtype, shape):
    m, n = shape
    source = np.arange(2 * (n + 1) * (m + 2)).reshape(2, n + 1, m + 2).astype(dtype)
    source = (source * (1 + 2j) if "complex" in dtype else source).mT[:, 1:-1, 1:]
    found, expected = np.full((2, 2, m + 2, n + 2), -1, dtype)
    copy_stack(found[:, 1:-1, 1:-1], source)
    expected[:, 1:-1, 1:-1] = source
    assert_array_equal(found, expected)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("length", [1, 15, 16, 17, 32, 77])
@pytest.mark.parametrize("largest", [-2.0, -np.inf, -np.nan])
def test_the_largest_entry_is_found_in_any_place_and_only_in_its_row(dtype, length, largest):
    rows = np.ones((length, 2, length), dtype)
    np.fill_diagonal(rows[:, 0], largest)
    assert_array_equal(largest_in_rows(rows.reshape(-1, length)), [abs(largest), 1] * length)


@pytest.mark.parametrize("dtype", ["f4", "f8"])
@pytest.mark.parametrize("length", [1, 64, 101])
@pytest.mark.parametrize("product", [times_columns, rows_times])
def test_products_with_vectors_do_not_depend_on_the_place_in_memory(product, dtype, length):
    rng = np.random.default_rng(0)
    shapes = {
        times_columns: [(5, 3, length), (1, length, 1)],
        rows_times: [(5, 1, 19), (1, 19, length)],
    }
    a, b = (rng.normal(size=x).astype(dtype) for x in shapes[product])
    expected = a.astype(float) @ b
    out, alone = np.full((2, *expected.shape), np.nan, dtype)
    product(a, b, out)
    np.testing.assert_allclose(out, expected, atol=a.shape[2] * np.finfo(dtype).eps)
    for i in range(len(a)):
        product(a[i : i + 1].copy(), b, alone[i : i + 1])
    np.testing.assert_array_equal(out, alone)
