"""Single precision gives the answer for the numbers that it was given, as NumPy does."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import dasklinalg as dl
from dasklinalg import eager
from tests.linalg.accuracy.running import fields_of, run

CANCELLING = np.float32([[4097, 4096], [4096, 4095]])
DEFINITE = np.float32([[4096, 4095], [4095, 4094 + 2.0**-11]])


def test_a_determinant_that_cancels(backend):
    in_a_job = dl.vectorize(lambda a: 2 * np.linalg.det(a), signature="(n,n)->()")
    assert run(dl.det, CANCELLING, backend=backend) == (-1, 0)
    assert eager.det(CANCELLING, backend=backend) == -1
    assert run(in_a_job, CANCELLING, backend=backend) == (-2, 0)
    assert run(dl.det, CANCELLING * np.complex64(1j), backend=backend) == (1, 0)


#: Each takes the library and a matrix, and gives what cancellation would spoil.
SPOILED = {
    "slogdet": lambda lib, a, **k: lib.slogdet(a / 8, **k).logabsdet,
    "cholesky": lambda lib, a, **k: lib.cholesky(a, **k),
    "qr": lambda lib, a, **k: lib.qr(a, **k).R,
    "svdvals": lambda lib, a, **k: lib.svdvals(a, **k),
    "svd": lambda lib, a, **k: lib.svd(a, **k).S,
    "eigvalsh": lambda lib, a, **k: lib.eigvalsh(a, **k),
    "eigh": lambda lib, a, **k: lib.eigh(a, **k).eigenvalues,
    "eigvals": lambda lib, a, **k: np.sort(lib.eigvals(a, **k).real),
    "cond": lambda lib, a, **k: lib.cond(a, **k),
    "cond, 1": lambda lib, a, **k: lib.cond(a, 1, **k),
    "matrix_norm": lambda lib, a, **k: lib.matrix_norm(a, ord=-2, **k),
    "matrix_rank": lambda lib, a, **k: lib.matrix_rank(a, [1.1e-4, 1.3e-4], **k),
    "pinv": lambda lib, a, **k: lib.pinv(a, 1e-15, **k),
}


@pytest.mark.parametrize("name", SPOILED)
def test_small_values_are_numpys(backend, name):
    found, expected = (
        SPOILED[name](eager, DEFINITE, backend=backend),
        SPOILED[name](np.linalg, DEFINITE),
    )
    assert found.dtype == expected.dtype
    assert_allclose(found, expected, rtol=1e-5)


def test_an_inverse_with_a_condition_number_of_four_million(backend):
    inverse, _ = run(dl.inv, np.float32([[1001, 1000], [1000, 999]]), backend=backend)
    assert_array_equal(inverse, [[-999, 1000], [1000, -1001]])


def test_the_inverse_that_is_asked_for_regardless(backend):
    inverse, _ = run(dl.inv, CANCELLING, rcond=0, backend=backend)
    assert_array_equal(inverse, [[-4095, 4096], [4096, -4097]])


@pytest.mark.parametrize("n", [2, 3, 12, 40])
def test_two_digits_at_every_condition_number(backend, n):
    rng = np.random.default_rng(n)
    u, v = np.linalg.qr(rng.standard_normal((2, 200, n, n))).Q
    least = np.logspace(-1, -6, 100)[:, None]
    values = np.r_[least ** np.linspace(0, 1, n), least ** (np.arange(n) == n - 1)]
    a, b = (u * values[:, None] @ v).astype("f4"), np.ones(n, "f4")
    definite = (u * values[:, None] @ u.mT).astype("f4")
    for found, expected in (
        (run(dl.slogdet, a, backend=backend)[1], np.linalg.slogdet(a.astype(float))[1]),
        (np.log(run(dl.svdvals, a, backend=backend)[0]), np.log(np.linalg.svdvals(a))),
        (
            np.log(run(dl.eigvalsh, definite, backend=backend)[0]),
            np.log(np.linalg.eigvalsh(definite)),
        ),
    ):
        assert_allclose(found, expected, atol=0.02)
    x, expected = run(dl.solve, a, b, rcond=0, backend=backend)[0], np.linalg.solve(a, b)
    assert (np.linalg.norm(x - expected, axis=1) < 0.02 * np.linalg.norm(expected, axis=1)).all()


def test_pivots_do_not_hide_a_small_singular_value(backend):
    n, count = 24, 4000
    u, v = np.linalg.qr(np.random.default_rng(0).standard_normal((2, count, n, n))).Q
    values = np.logspace(-5, -6, count)[:, None] ** (np.arange(n) == n - 1)
    a = (u * values[:, None] @ v).astype("f4")
    expected = np.linalg.slogdet(a.astype(float))[1]
    assert_allclose(run(dl.slogdet, a, backend=backend)[1], expected, atol=0.02)


def test_close_eigenvalues_of_a_matrix_far_from_normal(backend):
    values, _ = run(dl.eigvals, np.float32([[4099, 4098], [-4096, -4095]]), backend=backend)
    assert_allclose(np.sort(values.real), [1, 3], rtol=1e-5)


T = np.arange(30.0)
LINE = np.stack([np.ones(30), T], axis=1)


def test_a_trend_on_a_large_mean(backend):
    a, b = (
        LINE.astype("f4"),
        np.float32([5_400_000 + T // 10, 101325 + 0.01 * T + 0.05 * np.cos(7 * T)]),
    )
    params, *_, rsquared, _, _ = run(dl.regress, a, b, backend=backend)
    assert_allclose(params[0], [5_400_000, 0.08899], rtol=1e-4)
    assert_allclose(rsquared, [0.8899, 0.8638], rtol=1e-4)
    assert_allclose(run(dl.lstsq, a, b.T, backend=backend)[0].T, params, rtol=1e-5)


DESIGNS = {
    "a line": LINE,
    "calendar years": LINE + np.array([0, 1990]),
    "a parabola over years": np.vander(T + 1990, 3),
    "dummies and a trend": np.stack([T % 2, 1 - T % 2, T], axis=1),
    "no constant": np.stack([T, np.cos(T), 1e-8 * np.sin(T)], axis=1),
}


@pytest.mark.parametrize("has_gaps", [False, True])
@pytest.mark.parametrize("design", DESIGNS)
def test_a_fit_agrees_with_double_precision_to_three_digits(backend, design, has_gaps):
    rng, a = np.random.default_rng(0), DESIGNS[design].astype("f4")
    levels, trends, noises = 10 ** rng.uniform([-2, -3, -3], [7, 2, 1], (300, 3)).T[..., None]
    b = levels + trends * T + noises * rng.standard_normal((300, 30))
    b = np.where(has_gaps & (rng.random(b.shape) < 0.2), np.nan, b).astype("f4")
    # Rounding has made some series exactly flat, straight or stepped, and left them no noise.
    b = b[eager.regress(DESIGNS["dummies and a trend"], b, backend="lapack").rsquared < 1 - 1e-15]
    double = eager.regress(a.astype(float), b.astype(float), backend="lapack")
    single = eager.regress(a, b, backend=backend)
    # A coefficient that is zero by chance has three digits of its standard error.
    allowed = 1e-3 * np.maximum(abs(double.params), double.bse / 8)
    assert (abs(single.params - double.params) <= allowed).all()
    assert_allclose(single.bse, double.bse, rtol=1e-3)
    assert_allclose(single.rsquared, double.rsquared, rtol=1e-3, atol=1e-6)
    assert_allclose(single.pvalues, double.pvalues, atol=1e-3)

    options = {"vector": True, "nan_policy": "omit"}
    fit = eager.lstsq(a, b, backend=backend, **options)
    assert (abs(fit.x - double.params) <= allowed).all()
    expected = eager.lstsq(a.astype(float), b.astype(float), backend="lapack", **options)
    assert_allclose(fit.residuals, expected.residuals, rtol=1e-3)


@pytest.mark.slow
@pytest.mark.parametrize("rounded_to", ["float32", "float16"])
def test_a_design_keeps_its_own_precision_beside_double_data(backend, rounded_to):
    exact, b = np.stack([np.ones(30), T / 30, 1 - T / 30], axis=1), 20 + T / 10 + np.cos(7 * T)
    a, tolerance = exact.astype(rounded_to), 30 * float(np.finfo(rounded_to).eps)
    x, _, rank, _, _ = run(dl.lstsq, a, b, backend=backend)
    assert rank == 2
    assert_allclose(x, np.linalg.lstsq(exact, b)[0], rtol=tolerance)
    assert run(dl.regress, a, b, backend=backend)[-1] == 3
    rsquared = fields_of(eager.regress(a[:, 1:], b, backend=backend))[4]
    assert_allclose(rsquared, np.corrcoef(T, b)[0, 1] ** 2, rtol=tolerance)
