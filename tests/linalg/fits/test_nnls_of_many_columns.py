"""``nnls`` where it updates its factors: by the normal equations if it can, and else by QR."""

import numpy as np
import pytest
import scipy.optimize
from numpy.testing import assert_allclose, assert_array_equal

import dasklinalg as dl
from dasklinalg import eager
from dasklinalg._linalg.fits import nnls
from tests.frontend.oracle import draw

pytestmark = pytest.mark.slow

EPS = np.finfo(float).eps
TALL, WIDE = (36, 19), (16, 37)


def decays(m, n):
    return np.exp(-np.arange(1, m + 1)[:, None] / np.geomspace(1, 200, n))


def of_condition(rng, m, n, condition):
    u, _, vt = np.linalg.svd(rng.normal(size=(m, n)), full_matrices=False)
    return u * np.geomspace(1, 1 / condition, len(vt)) @ vt


def with_penalty(rng, m, n):
    rows = min(n, m // 2 + 1)
    return np.vstack([decays(m - rows, n), 10 ** rng.uniform(-7, 0) * np.eye(rows, n)])


def kahan(rng, m, n):
    """It is badly conditioned though no pivot is small."""
    angle = rng.uniform(0.5, 1.2)
    upper = np.eye(m, n) - np.cos(angle) * np.triu(np.ones((m, n)), 1)
    return np.linalg.qr(rng.normal(size=(m, m)))[0] @ (np.sin(angle) ** np.c_[:m] * upper)


def with_last_column(make):
    def design(rng, m, n):
        a = rng.normal(size=(m, n))
        a[:, -1] = make(a[:, 9], 10 ** rng.uniform(-9, -2) * a[:, -1])
        return a

    return design


def integers_of_low_rank(rng, m, n):
    rank = rng.integers(2, min(m, n))
    return rng.integers(-2, 3, (m, rank)) @ rng.integers(-2, 3, (rank, n))


DESIGNS = {
    "normal": lambda rng, m, n: rng.normal(size=(m, n)),
    "positive": lambda rng, m, n: rng.random((m, n)),
    "in mixed units": lambda rng, m, n: rng.random((m, n)) * 10 ** rng.uniform(-30, 30, n),
    "of any condition": lambda rng, m, n: of_condition(rng, m, n, 10 ** rng.uniform(1, 9)),
    "decays": lambda rng, m, n: decays(m, n),
    "shuffled decays": lambda rng, m, n: rng.permutation(decays(m, n), 1),
    "decays with a penalty": with_penalty,
    "Kahan's": kahan,
    "a zero column": with_last_column(lambda column, noise: 0),
    "a repeated column": with_last_column(lambda column, noise: column),
    "a nearly repeated column": with_last_column(lambda column, noise: column + noise),
    "a nearly opposite column": with_last_column(lambda column, noise: noise - column),
    "integers of low rank": integers_of_low_rank,
    "zeros and ones, with ties": lambda rng, m, n: rng.random((m, n)) < 0.15,
}


def problems(name, shape, count):
    """A third of the vectors are exact mixtures, a third noisy ones, and the rest integers."""
    rng = np.random.default_rng(0)
    a = np.array([DESIGNS[name](rng, *shape) for _ in range(count)], float)
    norms = np.linalg.norm(a, axis=1)
    x = rng.random(norms.shape) * (rng.random(norms.shape) < rng.random((count, 1)))
    b = (a @ (x / np.where(norms, norms, 1))[..., None])[..., 0]
    b[1::3] += 10 ** rng.uniform(-9, -1, (len(b[1::3]), 1)) * rng.normal(size=b[1::3].shape)
    b[2::3] = rng.integers(-2, 4, b[2::3].shape)
    return a, b


def assert_optimal(a, b, x, rnorm):
    def residuals_of(x):
        return b - (a @ x[..., None])[..., 0]

    norms = np.linalg.norm(a, axis=1)
    sizes = np.linalg.norm(b, axis=1) + (x * norms).sum(1)
    gradient, rounding = (residuals_of(x)[:, None] @ a)[:, 0], 200 * EPS * sizes[:, None] * norms
    assert (x >= 0).all() and (gradient <= rounding).all()
    assert (abs(gradient) <= rounding)[x > 0].all()
    assert (abs(rnorm - np.linalg.norm(residuals_of(x), axis=1)) <= 50 * EPS * sizes).all()
    pairs = zip(a, b, strict=True)
    theirs = np.array([scipy.optimize.nnls(*pair, maxiter=9999)[0] for pair in pairs])
    # SciPy takes rounding errors in dependent columns for directions, and then has huge terms.
    slack = 1e-11 * sizes + 10 * EPS * (theirs * norms).sum(1)
    assert (rnorm <= np.linalg.norm(residuals_of(theirs), axis=1) + slack).all()


@pytest.mark.parametrize("shape", [TALL, WIDE], ids=str)
@pytest.mark.parametrize("name", DESIGNS)
def test_it_is_optimal_and_no_worse_than_scipys(name, shape):
    a, b = problems(name, shape, 90)
    assert_optimal(a, b, *eager.nnls(a, b, backend="simd"))


@pytest.mark.parametrize("condition", [1e2, 1e4, 1e6, 1e8])
def test_the_error_grows_as_the_condition_and_not_as_its_square(condition):
    rng = np.random.default_rng(0)
    a = np.array([of_condition(rng, *TALL, condition) for _ in range(30)])
    x = rng.uniform(1, 2, (30, TALL[1]))
    found, _ = eager.nnls(a, (a @ x[..., None])[..., 0], backend="simd")
    assert_allclose(found, x, atol=20 * EPS * condition, rtol=0)


def mixed_problems():
    pairs = [problems(name, TALL, 3) for name in ("positive", "decays", "a repeated column")]
    return [np.concatenate(arrays) for arrays in zip(*pairs, strict=True)]


def test_every_back_end_with_bad_vectors(backend):
    a, b = (x[1::3].repeat(2, axis=0) for x in mixed_problems())
    a[0, 3, 17], b[2, 5], b[4] = np.inf, np.nan, 0
    (x, rnorm), info = eager.nnls(a, b, backend=backend, return_info=True)
    assert info.tolist() == [-1, 0, -1, 0, 0, 0]
    assert np.isnan(x[info != 0]).all() and not x[4].any()
    assert_optimal(*(y[info == 0] for y in (a, b, x, rnorm)))


def test_bits_do_not_depend_on_the_neighbours():
    a, b = mixed_problems()
    order = np.random.default_rng(0).integers(len(a), size=200)
    x, rnorm = eager.nnls(a, b, backend="simd")
    others = eager.nnls(a[order], b[order], backend="simd")
    assert_array_equal(others.x, x[order])
    assert_array_equal(others.rnorm, rnorm[order])


def test_a_well_conditioned_problem_needs_no_qr(monkeypatch):
    monkeypatch.setattr(nnls, "non_negative", lambda a, b, units, most: (units, False))
    a, b = problems("positive", TALL, 30)
    a[-1], b[-1] = decays(*TALL), decays(*TALL).sum(1)
    _, info = eager.nnls(a, b, maxiter=99, backend="simd", return_info=True)
    assert info.tolist() == [0] * 29 + [1]


def test_a_large_shared_matrix_stays_in_the_kernel():
    a, b = abs(draw((150, 130), float)), draw((2, 150), float, 1) + 5
    assert dl.explain(dl.nnls, a, b).backend == "simd"


def test_scipys_name_on_single_precision_with_gaps():
    a, b = (x.astype("f4") for x in problems("positive", TALL, 12))
    a, b[draw(b.shape, float) > np.c_[np.linspace(2, -1, 12)]] = a[0], np.nan

    @eager.vectorize(signature="(m)->()")
    def misfit(y):
        return scipy.optimize.nnls(a[np.isfinite(y)], y[np.isfinite(y)])[1]

    assert_allclose(misfit(b, backend="simd"), misfit(b, backend="python"), atol=1e-13)


def test_the_derivative_is_that_of_least_squares_on_the_passive_columns():
    a, b = abs(draw((20, 15), float)), draw((3, 20), float, 1) + 1

    @eager.vectorize(signature="(m)->(n)")
    def slopes(y):
        return dl.jacobian(lambda t: dl.nnls(a, y + t * y[::-1]).x)(0.0)

    for found, y in zip(slopes(b, backend="simd"), b, strict=True):
        is_passive = scipy.optimize.nnls(a, y)[0] > 0
        assert_allclose(found, np.linalg.pinv(a * is_passive) @ y[::-1], atol=1e-11)
