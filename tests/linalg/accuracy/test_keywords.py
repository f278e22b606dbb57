"""`rcond`, `subset_by_index`, `vector` in products, and the pair of `cho_factor`."""

import numpy as np
import pytest
import scipy.linalg
from numpy.testing import assert_allclose, assert_array_equal

import dasklinalg as dl
from tests.linalg.accuracy import matrices
from tests.linalg.accuracy.running import assert_same, run


def _drawn(family, n, dtype="f8"):
    source = matrices.Source(np.random.default_rng(0), 37, n, n, np.dtype(dtype))
    return family(source).astype(dtype)


@pytest.mark.parametrize("scale", [1, 1e-290, 1e307])
@pytest.mark.parametrize("function", [dl.inv, dl.solve])
def test_rcond_fails_the_matrices_below_it_and_leaves_the_others_as_they_were(
    backend, function, scale
):
    a = _drawn(matrices.gaussian, 5)
    limits = np.resize([0.99, 1.01], len(a)) / np.linalg.cond(a, 1)
    a[4, :, 2], limits[6] = 0, np.nan
    operands = (a * scale, np.ones(5)) if function is dl.solve else (a * scale,)
    x, info = run(function, *operands, rcond=limits, backend=backend)
    assert info.tolist() == [0, 6, 0, 6, 3, 6, -1] + [6, 0] * 15
    assert np.isnan(x[info != 0]).all()
    assert_same([x[info == 0]], [run(function, *operands, backend=backend)[0][info == 0]], backend)
    with pytest.raises(dl.BatchError, match=rf"{function.__name__} failed .* below rcond"):
        function(*operands, rcond=0.5, backend=backend).compute()


@pytest.mark.parametrize(
    ("n", "dtype", "subset"), [(3, "f4", (2, 2)), (9, "c16", (0, 8)), (30, "f8", (3, 5))]
)
@pytest.mark.parametrize("generalized", [False, True])
def test_a_subset_is_that_part_of_the_whole(backend, n, dtype, subset, generalized):
    a = _drawn(matrices.separated_hermitian, n, dtype)
    a[0], a[1] = np.eye(n), a[1] * np.outer(*[np.geomspace(1, 1e-3, n)] * 2)
    keywords = {
        "b": _drawn(matrices.definite, n, dtype) if generalized else None,
        "backend": backend,
    }
    *whole, _ = run(dl.eigh, a, **keywords)
    *part, info = run(dl.eigh, a, subset_by_index=subset, **keywords)
    values, _ = run(dl.eigvalsh, a, subset_by_index=list(subset), **keywords)
    assert not info.any()
    for found, expected in zip([*part, values], [*whole, whole[0]], strict=True):
        expected = expected[..., subset[0] : subset[1] + 1]
        assert_allclose(found, expected, atol=200 * np.finfo(dtype).eps, strict=True)


@pytest.mark.parametrize("subset", [(1, 0), (-1, 1), (0, 3), (0.0, 1), 1, (0, 1, 2)])
def test_a_subset_out_of_range_is_refused(subset):
    with pytest.raises(ValueError, match="0 <= first <= last < 3"):
        dl.eigh(np.eye(3), subset_by_index=subset)


def test_a_product_with_a_stack_of_vectors():
    a = _drawn(matrices.gaussian, 3)
    found = dl.matmul(a[:3], a[3], vector=True).compute()
    assert_allclose(found, np.einsum("kij,kj->ki", a[:3], a[3]))


@pytest.mark.parametrize("lower", [False, True])
def test_cho_solve_takes_our_pair_and_scipys(lower):
    a, b = _drawn(matrices.definite, 3), np.ones(3)
    ours, info = dl.cho_factor(a, lower, return_info=True).compute()
    assert ours.lower is lower
    assert not info.any()
    assert_array_equal(ours.c, dl.cholesky(a, upper=not lower).compute())
    factors, flags = zip(*(scipy.linalg.cho_factor(x, lower) for x in a), strict=True)
    for pair in ours, dl.cho_factor(a, lower).persist(), (np.array(factors), np.array(flags)):
        assert_allclose(dl.cho_solve(pair, b).compute(), np.linalg.solve(a, b))
    with pytest.raises(TypeError, match="one bool for all"):
        dl.cho_solve((a[:2], np.array([True, False])), b)


def test_the_names_beside_the_functions():
    assert dl.LinAlgError is np.linalg.LinAlgError
    assert np.lib.NumpyVersion(dl.__version__) > "0.1.0"
