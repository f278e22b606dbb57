"""Holding every back end, the plain loop's included, against answers that are written down."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from dasklinalg import eager
from dasklinalg._ir.sites import decoded

NAN = np.nan

#: For tables whose rows differ in what is traced. Those that compile take a few rows of each.
on_lapack_and_python = pytest.mark.parametrize("route", ["lapack", "python"])


def kinds(info):
    """The codes, with the kind of failure for each that names a place in the source."""
    return [site[1] if (site := decoded(code)) else code for code in np.ravel(info).tolist()]


def answers(function, x, route, outputs="()"):
    """The outputs and the codes, for a stack with one batch axis."""
    signature = f"({','.join('mn'[: np.ndim(x) - 1])})->{outputs}"
    return eager.vectorize(function, signature=signature)(x, return_info=True, backend=route)


def assert_answers(function, x, route, expected, codes=None):
    found, info = answers(function, x, route)
    assert_allclose(found, expected, rtol=1e-13, atol=1e-13 * (np.min(np.abs(expected)) == 0))
    assert kinds(info) == ([0] * len(x) if codes is None else list(codes))
