"""Holding a function that calls one of SciPy's solvers against the plain loop."""

import warnings

import numpy as np
from numpy.testing import assert_allclose

from dasklinalg import eager

SERIES = np.random.default_rng(0).normal(size=(5, 20))


def run(function, items=SERIES, backend="lapack", **options):
    """The function returns numbers and vectors, which come back joined."""
    vectorized = eager.vectorize(lambda x: np.hstack(function(x)), signature="(m)->(k)", **options)
    return vectorized(items, backend=backend, return_info=True)


def by_scipy(function, items=SERIES):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return np.array([np.hstack(function(x)) for x in items])


def assert_as_scipy(function, items=SERIES, backend="lapack", tolerance=1e-9):
    found, info = run(function, items, backend)
    assert not info.any()
    assert_allclose(found, by_scipy(function, items), rtol=tolerance, atol=tolerance)
