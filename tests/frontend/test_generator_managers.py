"""Only an ``except`` around its ``yield`` lets a context manager take an item's exception."""

import contextlib

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from dasklinalg import eager


@contextlib.contextmanager
def tidying():
    try:
        yield
    finally:
        try:  # noqa: SIM105
            float("?")
        except ValueError:
            pass


@contextlib.contextmanager
def catching():
    try:
        with np.errstate(all="ignore"):
            yield
    except ValueError:
        pass


def checked(manager):
    def function(x):
        with manager():
            if x < 0:
                raise ValueError("negative")
        return x

    return eager.vectorize(function, signature="()->()")


def test_a_handler_elsewhere_in_the_generator_does_not_matter():
    found = checked(tidying)(np.array([1.0, -1]), backend="lapack", on_error="nan")
    assert_array_equal(found, [1, np.nan])


def test_a_handler_around_the_yield_is_refused():
    with pytest.raises(TypeError, match="generator"):
        checked(catching)(np.array([1.0, -1]), backend="lapack")
