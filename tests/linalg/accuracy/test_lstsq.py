"""Least squares where rows go missing."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import dasklinalg as dl
from tests.linalg.accuracy.running import assert_filled, run

ROWS, PIXELS = 54, 37


@pytest.fixture
def regression():
    """A trend and a seasonal cycle shared by all pixels, with each pixel's data and weights."""
    rng = np.random.default_rng(0)
    years = np.arange(ROWS) / 12
    design = np.stack([years**0, years, np.sin(2 * np.pi * years), np.cos(2 * np.pi * years)], -1)
    return design, rng.standard_normal((PIXELS, ROWS)), rng.uniform(0.5, 2, (PIXELS, ROWS))


def _fit(backend, design, data, weights):
    options = {"vector": True, "nan_policy": "omit", "backend": backend}
    return run(dl.lstsq, design, data, weights=weights, **options)


def test_each_pixel_is_fitted_to_its_own_rows(backend, regression):
    design, data, weights = regression
    rng = np.random.default_rng(1)
    # From a single row, through too few for full rank, to nearly all of them.
    for pixel, series in enumerate(data):
        series[rng.permutation(ROWS)[pixel + 1 :]] = np.nan

    x, residuals, rank, _, info = _fit(backend, design, data, weights)

    assert not info.any()
    for pixel, kept in enumerate(np.isfinite(data)):
        roots = np.sqrt(weights[pixel, kept])
        a, b = design[kept] * roots[:, None], data[pixel, kept] * roots
        expected, _, expected_rank, _ = np.linalg.lstsq(a, b)
        assert rank[pixel] == expected_rank
        assert_allclose(x[pixel], expected, atol=1e-10)
        assert_allclose(residuals[pixel], np.sum((b - a @ expected) ** 2), atol=1e-10)


def test_a_pixel_without_data_is_nan_with_rank_zero(backend, regression):
    design, data, weights = regression
    data[3] = np.nan
    weights[4] = 0
    data[5, ::2], weights[5, 1::2] = np.nan, 0
    empty = np.isin(np.arange(PIXELS), [3, 4, 5])

    x, residuals, rank, s, info = _fit(backend, design, data, weights)

    assert_filled([x, residuals, s], empty)
    assert_array_equal(rank, np.where(empty, 0, 4))
    assert_array_equal(info, np.where(empty, -1, 0))


def test_info_names_the_first_negative_weight(backend, regression):
    design, data, weights = regression
    weights[6, [20, 30]] = -1
    *outputs, info = _fit(backend, design, data, weights)
    assert_array_equal(info, np.where(np.arange(PIXELS) == 6, 21, 0))
    assert_filled(outputs, 6)


def test_an_omitted_row_may_hold_anything(backend, regression):
    design, data, weights = regression
    data[:, 10] = np.nan
    expected = _fit(backend, design, data, weights)
    design[10], weights[:, 10] = np.inf, -1
    for got, wanted in zip(_fit(backend, design, data, weights), expected, strict=True):
        assert_allclose(got, wanted, atol=1e-12)


def test_accuracy_is_beyond_the_normal_equations(backend):
    """The condition number of this polynomial fit is 1e8, and its square leaves no digit."""
    design = np.vander(np.linspace(0, 1, ROWS), 12)
    x, _, rank, _, _ = run(dl.lstsq, design, design.sum(-1), backend=backend)
    assert rank == 12
    assert_allclose(x, 1, atol=1e-6)
