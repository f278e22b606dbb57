"""Holding first and second derivatives along a line against differences."""

import numpy as np

import dasklinalg as dl
from dasklinalg import eager

_STEPS = np.array([-2.0, -1, 0, 1, 2])
_WEIGHTS = np.array([[1, -8, 0, 8, -1], [-1, 16, -30, 16, -1]]) / 12


def flat(*arrays):
    """The floating ones as one real vector."""
    floats = [np.ravel(x) for x in arrays if x.dtype.kind in "fc"]
    return np.concatenate(
        [part for x in floats for part in (x.real, x.imag)[: 1 + (x.dtype.kind == "c")]]
    )


def assert_as_differences(function, orders=2, step=1e-3, tolerance=1e-6, backend="lapack"):
    """``function(t)`` gives a vector, and is differentiated at 0."""

    def run(f, points, backend):
        return eager.vectorize(f, signature="()->(k)")(points, backend=backend)

    values, derivative = run(function, _STEPS * step, "lapack"), function
    assert np.isfinite(values).all()
    for order in range(orders):
        derivative = dl.jacobian(derivative)
        expected = _WEIGHTS[order] @ values / step ** (order + 1)
        slack = tolerance * 30**order
        found = run(derivative, np.zeros(2), backend)[0]
        np.testing.assert_allclose(found, expected, slack, slack, err_msg=f"order {order + 1}")
