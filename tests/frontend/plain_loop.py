"""Holding a function of two series and some integers against the plain Python loop."""

import numpy as np
import pytest

from dasklinalg import eager
from tests.frontend.programs import by_plain_loop, is_for_missing_data, operands_for

OPERANDS = operands_for(1)


class Cases(list):
    """A decorator that collects functions for one test."""

    def __call__(self, function):
        self.append(pytest.param(function, id=function.__name__))
        return function

    @property
    def each(self):
        return pytest.mark.parametrize("function", self)


def run(function, backend="lapack", ndim=0):
    signature = f"(6),(24),(4)->({','.join('mn'[:ndim])})"
    vectorized = eager.vectorize(function, signature=signature)
    return vectorized(*OPERANDS, on_error="nan", return_info=True, backend=backend)


def assert_as_plain_loop(function, backend="lapack"):
    expected = by_plain_loop(function, OPERANDS)
    has_failed = np.array([isinstance(x, Exception) for x in expected])
    is_missing = np.array([is_for_missing_data(x) for x in expected])
    results = np.array([x for x in expected if not isinstance(x, Exception)])
    found, info = run(function, backend, results.ndim - 1)
    np.testing.assert_array_equal(info > 0, has_failed & ~is_missing)
    np.testing.assert_array_equal(info[is_missing], -1)
    np.testing.assert_array_equal(found[~has_failed], results)
    np.testing.assert_array_equal(found[has_failed], np.nan if found.dtype.kind == "f" else -1)


def assert_refused(function):
    with pytest.raises(TypeError, match='backend="python"') as refusal:
        run(function)
    assert function.__code__.co_filename in str(refusal.value)
