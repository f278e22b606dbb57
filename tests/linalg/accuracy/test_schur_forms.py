"""`schur`, `sqrtm`, `logm` and `solve_sylvester` beside SciPy's, on hard matrices.

Nearly all are 5 x 5 and real, so that each function needs few kernels.
"""

import warnings

import mpmath
import numpy as np
import pytest
import scipy.linalg
from numpy.testing import assert_allclose, assert_array_equal
from scipy.linalg import block_diag

import dasklinalg as dl
from tests.linalg.accuracy.ratios import norm
from tests.linalg.accuracy.running import run
from tests.linalg.accuracy.trials.schur_forms import is_in_schur_form

pytestmark = pytest.mark.slow

N, EPS = 5, np.finfo(float).eps
NORMAL = np.random.default_rng(0).normal(size=(40, N, N))
TURNS, EYE = np.linalg.qr(NORMAL).Q, np.eye(N)
UNITS = np.array([1e-3, 1e6, 1, 1e-6, 1e3])
ORDINARY = scipy.linalg.expm(NORMAL[0] / 2)


def turned(a, count=1):
    return (TURNS[:count] @ a @ TURNS[:count].mT).squeeze()


def rotation(angle):
    return np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])


def jordan(value, order=2):
    return block_diag(value * np.eye(order) + np.eye(order, k=1), np.diag(np.arange(order, N)))


def scipys(name, *operands):
    with warnings.catch_warnings(action="ignore"):
        return getattr(scipy.linalg, name)(*operands)


def _markov(rate):
    flows = abs(NORMAL[1]) * rate
    return scipy.linalg.expm(flows - np.diag(flows.sum(1)))


HARD = {
    "ordinary": ORDINARY,
    "identity": EYE,
    "Jordan block": jordan(2, N),
    "defective": turned(jordan(2, N)),
    "small and defective": turned(jordan(1e-3)),
    "near the negative axis": turned(block_diag(rotation(3.1415) * 2, rotation(1), 3)),
    "nearly half a turn": turned(block_diag(rotation(np.pi - 1e-9), np.eye(3))),
    "Markov": _markov(0.5),
    "slow Markov": _markov(1e-7),
    "absorbing Markov": np.tril(abs(NORMAL[2])) / np.tril(abs(NORMAL[2])).sum(1, keepdims=True),
    "near the identity": EYE + 1e-10 * NORMAL[3],
    "badly scaled": UNITS[:, None] * ORDINARY / UNITS,
    "graded covariance": UNITS[:, None] * (ORDINARY @ ORDINARY.T) * UNITS,
    "graded triangle": np.triu(abs(NORMAL[4])) * UNITS**2,
    "large corner": np.diag(np.arange(1.0, N + 1)) + 1e12 * np.eye(N, k=N - 1),
    "huge": ORDINARY * 1e307,
    "tiny": ORDINARY * 1e-305,
}
#: On these SciPy loses digits that the data determine, so its error is no excuse.
BEYOND_SCIPY = {
    "near the identity",
    "slow Markov",
    "badly scaled",
    "graded covariance",
    "huge",
    "tiny",
}


def _exact(name, a):
    """By eigenvectors, which a change far below double precision makes independent."""
    with mpmath.workdps(150):
        size = mpmath.mpf(abs(a).max())
        nearby = mpmath.matrix(a.tolist()) / size + mpmath.matrix(NORMAL[5].tolist()) * 1e-70
        values, vectors = mpmath.eig(nearby)
        images = [getattr(mpmath, name[:-1])(value * size) for value in values]
        return np.array((vectors * mpmath.diag(images) * vectors**-1).tolist(), complex).real


@pytest.fixture(scope="module", params=["sqrtm", "logm"])
def references(request):
    """The function's name, its values on the hard matrices, and the errors that are allowed."""
    exact = np.stack([_exact(request.param, a) for a in HARD.values()])
    errors = dict.fromkeys(HARD, 0)
    for (kind, a), wanted in zip(HARD.items(), exact, strict=True):
        if kind not in BEYOND_SCIPY:
            errors[kind] = norm(scipys(request.param, a) - wanted)
    # Its eigenvalues span 24 digits, and the smallest must still have about ten.
    errors["graded covariance"] = 1e-12 * norm(exact[list(HARD).index("graded covariance")])
    allowed = 20 * (np.array(list(errors.values())) + N * EPS * norm(exact)) + 1e-60
    return request.param, exact, allowed


def test_hard_matrices_are_about_as_accurate_as_scipys(backend, references):
    name, exact, allowed = references
    found, info = run(getattr(dl, name), np.stack(list(HARD.values())), backend=backend)
    assert found.dtype == float and not info.any()
    ratios = dict(zip(HARD, norm(found - exact) / allowed, strict=True))
    assert {kind: ratio for kind, ratio in ratios.items() if not ratio <= 1} == {}


NEGATIVE = np.stack(
    [
        -EYE,
        np.diag([1, 2, 3, 4, -1e-9]),
        *turned(np.diag([-2.0, 1, 3, 4, 5]), 5),
        *turned(block_diag(rotation(np.pi), np.eye(3)), 20),
    ]
)


@pytest.mark.parametrize("function", [dl.sqrtm, dl.logm])
def test_a_real_matrix_fails_alone_if_its_result_is_complex(backend, function):
    found, info = run(function, np.stack([ORDINARY, *NEGATIVE]), backend=backend)
    assert info.tolist() == [0] + [1] * len(NEGATIVE)
    assert np.isfinite(found[0]).all() and np.isnan(found[1:]).all()
    with pytest.raises(dl.BatchError, match="not real; pass a complex matrix"):
        function(NEGATIVE, backend=backend).compute()


@pytest.mark.parametrize(("function", "of_values"), [(dl.sqrtm, np.sqrt), (dl.logm, np.log)])
def test_rounding_does_not_choose_the_branch_of_a_negative_eigenvalue(function, of_values):
    values, vectors = np.linalg.eigh(NEGATIVE)
    expected = vectors * of_values(values + 0j)[:, None] @ vectors.mT
    phases = np.exp(1j * np.outer(np.ones(N), np.arange(N)))
    for change in 1, phases / phases.T:
        found, info = run(function, (NEGATIVE * change + 0j).conj(), backend="lapack")
        assert not info.any()
        assert_allclose(found, expected * np.conj(change), atol=1e-12)


@pytest.mark.parametrize("rank", [1, 3])
def test_a_singular_covariance_has_a_real_root(backend, rank):
    a = NORMAL[..., :rank] @ NORMAL[..., :rank].mT
    assert (np.linalg.eigvalsh(a) < 0).any()
    root, info = run(dl.sqrtm, a, backend=backend)
    assert not info.any()
    assert_allclose(root @ root, a, atol=1e-12)
    assert_allclose(root, dl.eager.sqrtmh(a, backend="lapack"), atol=1e-6)
    assert (run(dl.logm, a, backend=backend)[1] == 2).all()


def test_a_product_of_singular_covariances_has_a_real_root(backend):
    """The trace of that root is in the Fréchet distance of two normal distributions."""
    x, y = NORMAL[:20, :, :3], NORMAL[20:, :, :2]
    root, info = run(dl.sqrtm, x @ x.mT @ y @ y.mT, backend=backend)
    assert not info.any()
    assert_allclose(np.linalg.trace(root), np.linalg.svdvals(x.mT @ y).sum(-1), rtol=1e-6)


def test_singular_matrices_with_a_root(backend):
    projector = np.zeros((N, N))
    projector[:, 2] = [3, -1, 1, 0, 2]
    roots = np.stack([0 * EYE, projector, projector.T, np.diag([2, 0, 1e-20, 0, 1e-100])])
    found, info = run(dl.sqrtm, roots @ roots, backend=backend)
    assert not info.any()
    assert_allclose(found, roots, atol=1e-14)
    assert_allclose(found[-1], roots[-1], rtol=1e-15)


@pytest.mark.parametrize("function", [dl.sqrtm, dl.logm])
def test_a_defective_eigenvalue_on_the_cut_fails(backend, function):
    integers = block_diag([[5, -3, 2], [15, -9, 6], [10, -6, 4]], 1, 1)
    at_zero = [
        jordan(0),
        jordan(0, N).T,
        integers,
        *turned(jordan(0), 20),
        *turned(jordan(0, 4), 9),
    ]
    assert (run(function, np.stack(at_zero), backend=backend)[1] == 2).all()
    assert run(function, turned(jordan(-1), 20), backend=backend)[1].all()
    with pytest.raises(dl.BatchError, match=r"has no .* to working precision"):
        function(np.stack(at_zero), backend=backend).compute()


def test_eigenvalues_from_end_to_end_of_the_range(backend):
    values = np.array([1e-200, 1e300, 1, 1e-50, 3])
    a = np.stack([np.diag(values), EYE * 5e-324, EYE])
    for function, of_values in (dl.sqrtm, np.sqrt), (dl.logm, np.log):
        found, info = run(function, a, backend=backend)
        assert not info.any()
        expected = of_values(a.diagonal(0, 1, 2))[:, None] * EYE
        assert_allclose(found, expected, rtol=1e-15, atol=1e-13 * (function is dl.logm))


def sylvester(a, b, q, backend):
    """No operand is shared, so one kernel serves all calls."""
    a = a.reshape(-1, N, N)
    b, q = (np.broadcast_to(x, (len(a), *x.shape[-2:])).copy() for x in (b, q))
    return run(dl.solve_sylvester, a, b, q, backend=backend)


def test_sylvester_with_close_eigenvalues_and_bad_scales(backend):
    b, q = np.diag([-1.0, 7, 8, 9, 10, 11]) + np.eye(6, k=1), NORMAL[:6, 0].T
    close = turned(np.diag([1 + 1e-11, 2, 3, 4, 5]))
    a = np.stack([NORMAL[0], turned(jordan(3, N)), close])
    x, info = sylvester(a, b, q, backend)
    assert not info.any()
    for i, tolerance in enumerate([1e-12, 1e-12, 1e-3]):
        expected = scipy.linalg.solve_sylvester(a[i], b, q)
        assert norm(x[i] - expected) <= tolerance * norm(expected)
    assert (norm(a @ x + x @ b - q) <= 200 * EPS * norm(x)).all()

    scales = np.array([1e-300, 1e306])[:, None, None]
    found, _ = sylvester(a[0] * scales, b * scales, q * scales, backend=backend)
    assert_allclose(found, x[[0, 0]], rtol=1e-11)
    rows = UNITS[:, None]
    found, _ = sylvester(rows * a[:2] / UNITS, b, rows * q, backend)
    assert_allclose(found / rows, x[:2], rtol=1e-11)


def test_sylvester_with_a_common_eigenvalue_fails_alone(backend):
    b, q = np.diag([-1.0, 7, 8, 9, 10, 11]), NORMAL[:6, 0].T
    skewed = NORMAL[:10] @ np.diag([1.0, 2, 3, 4, 5]) @ np.linalg.inv(NORMAL[:10])
    a = np.stack([2 * EYE, EYE, *turned(np.diag([1.0, 2, 3, 4, 5]), 10), *skewed])
    a = np.concatenate([a, turned(jordan(1), 10)])
    x, info = sylvester(a, b, q, backend)
    assert info.tolist() == [0] + [1] * (len(a) - 1)
    assert_allclose(x[0], q / (2 + b.diagonal()))
    with pytest.raises(dl.BatchError, match="share an eigenvalue"):
        dl.solve_sylvester(a, b, q, backend="lapack").compute()


def test_sylvester_keeps_tiny_sums_that_are_exact():
    a, q = np.diag([1, 1e-30]), np.ones((2, 1))
    assert_allclose(dl.eager.solve_sylvester(a, [[1e-30]], q, backend="lapack"), [[1], [5e29]])


REGIONS = {
    "lhp": lambda w: w.real < 0,
    "rhp": lambda w: w.real >= 0,
    "iuc": lambda w: abs(w) <= 1,
    "ouc": lambda w: abs(w) > 1,
}


def _assert_sorted(output, sort, backend):
    a = np.concatenate([NORMAL * 0.6, [0 * EYE, np.diag([3, -1, 0, 1, -2]), jordan(-0.5, 3)]])
    t, z, sdim, info = run(dl.schur, a, output, sort=sort, backend=backend)
    assert not info.any() and is_in_schur_form(t).all()
    assert_allclose(z @ t @ z.conj().mT, a, atol=1e-13)
    assert_array_equal(sdim, [scipy.linalg.schur(x, output, sort=sort)[2] for x in a])
    for form, count in zip(t, sdim, strict=True):
        assert not form[count:, :count].any()
        assert REGIONS[sort](np.linalg.eigvals(form[:count, :count])).all()


@pytest.mark.parametrize("output", ["real", "complex"])
@pytest.mark.parametrize("sort", REGIONS)
def test_sorting_is_scipys(output, sort):
    _assert_sorted(output, sort, "lapack")


def test_blocks_change_places_on_every_back_end(backend):
    _assert_sorted("real", "lhp", backend)


def test_a_subnormal_entry_at_deflation_leaves_the_vectors_unitary():
    a = ((NORMAL + 1j * NORMAL[::-1])[:, :2, :2] * [[1], [4e-22]]).astype(np.complex64)
    t, z = dl.eager.schur(a, backend="lapack")
    assert_allclose(z.conj().mT @ z, [np.eye(2)] * len(a), atol=2e-6)
    assert_allclose(z @ t @ z.conj().mT, a, atol=5e-6)


def test_schur_refuses_a_function_to_sort_by():
    with pytest.raises(ValueError, match="sort must be one of"):
        dl.schur(EYE, sort=lambda x, y: x > 0)

    @dl.vectorize(signature="(n,n)->(n,n)")
    def sorted_form(a):
        return scipy.linalg.schur(a, sort=lambda x, y: x > 0)[0]

    with pytest.raises(TypeError, match="function as the argument sort"):
        sorted_form(EYE)


def test_schur_has_no_derivative():
    with pytest.raises(TypeError, match="derivative of schur"):
        dl.jacobian(lambda a: dl.schur(a).T)(ORDINARY)


def test_dimensions_in_xarray():
    xr, dlx = pytest.importorskip("xarray"), pytest.importorskip("dasklinalg.xarray")
    a, keywords = xr.DataArray(ORDINARY, dims=("i", "j")), {"dims": ("i", "j"), "backend": "lapack"}
    t, z, sdim = dlx.schur(a.T, sort="iuc", **keywords).compute()
    assert (t.dims, z.dims, sdim.dims) == (("mode", "mode_2"), ("i", "mode"), ())
    assert_allclose(xr.dot(z, t, z.rename(i="j", mode="mode_2"), dim=t.dims), a, atol=1e-13)
    assert dlx.schur(a, "complex", **keywords).T.dtype == complex
    assert dlx.sqrtm(a, **keywords).dims == dlx.logm(a, **keywords).dims == ("i", "j")
    b, q = xr.DataArray([[3.0, 1], [0, 4]], dims=("u", "u_2")), a[:, :2].rename(j="u")
    x = dlx.solve_sylvester(a, b.T, q.T, rhs_dim="u", **keywords)
    assert x.dims == ("j", "u")
    assert_allclose(x, scipy.linalg.solve_sylvester(a, b, q), atol=1e-13)


@pytest.mark.parametrize("route", ["lapack", "python"])
def test_scipys_root_in_a_vectorized_function_is_real_or_fails(route):
    def trace_of_root(a):
        return np.trace(scipy.linalg.sqrtm(a)).real

    a = np.stack([4 * EYE, NORMAL[0, :, :1] * NORMAL[0, :, 0], -EYE, jordan(0), EYE * np.nan])
    function = dl.eager.vectorize(trace_of_root, signature="(n,n)->()")
    found, info = function(a, return_info=True, backend=route)
    assert info.tolist() == [0, 0, 1, 2, -1]
    assert_allclose(found[:2], [2 * N, np.linalg.norm(NORMAL[0, :, 0])], rtol=1e-7)


def test_matrices_beyond_the_lanes():
    n = 140
    log = np.random.default_rng(0).normal(size=(2, n, n)) / n**0.5
    a = scipy.linalg.expm(log)
    assert_allclose(dl.eager.logm(a), log, atol=1e-12)
    assert_allclose(dl.eager.sqrtm(a), scipy.linalg.expm(log / 2), atol=1e-12)
    x = dl.eager.solve_sylvester(a, ORDINARY + 3 * EYE, log[0, :, :N])
    assert_allclose(a @ x + x @ (ORDINARY + 3 * EYE), log[[0, 0], :, :N], atol=1e-12)
