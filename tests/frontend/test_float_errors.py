"""``np.errstate`` and warnings as errors raise where they do in the plain loop."""

import warnings

import numpy as np
import pytest
import scipy.optimize
import scipy.stats
from numpy.testing import assert_allclose, assert_array_equal

from dasklinalg import eager
from tests.platforms import IS_WINDOWS

VALUES = [0.0, 1.0, -1.0, 2.5, 1e300, 1e-300, np.inf, np.nan]
X = np.array([[a, b] for a in VALUES for b in VALUES])
STEPS = {
    "quotient": lambda x: x[0] / x[1],
    "product": lambda x: x[0] * x[1],
    "in place": lambda x: np.subtract(y := x * 1, x[1], out=y)[0],
    "logarithm": lambda x: np.log(x)[1],
    "root": lambda x: np.sqrt(x[0]),
    "exponential": lambda x: np.exp(x[0]),
    "power": lambda x: x[0] ** -x[1],
    "selection": lambda x: (1 / x[x < 2]).sum(),
    "python": lambda x: float(x[0]) * float(x[1]),
    "integers": lambda x: float(np.int64(7) // (x > 0).sum()),
}


def run(function, backend, x=X):
    return eager.vectorize(function, signature="(n)->()")(x, backend=backend, return_info=True)


@pytest.mark.parametrize("step", STEPS.values(), ids=STEPS)
def test_each_flag_reaches_its_handler(step, cpu_backend):
    def flags(x):
        found = 0
        for bit, flag in enumerate(["divide", "over", "under", "invalid"]):
            try:
                with np.errstate(all="ignore", **{flag: "raise"}):
                    step(x)
            except FloatingPointError:
                found += 2**bit
        return found

    expected = np.array(list(map(flags, X)))
    if IS_WINDOWS and step is STEPS["power"]:
        # Microsoft's `pow` raises no flag when it underflows to zero. Ours does on every system.
        with np.errstate(all="ignore"):
            expected[(step(X.T) == 0) & (X[:, 0] != 0) & np.isfinite(X).all(1)] |= 4
    assert_array_equal(run(flags, cpu_backend).result, expected)


def test_without_a_handler_the_item_fails(backend):
    @np.errstate(divide="raise", invalid="ignore", over="ignore")
    def quotient(x):
        return x[0] / x[1]

    expected = (X[:, 1] == 0) & np.isfinite(X[:, 0]) & (X[:, 0] != 0)
    assert_array_equal(run(quotient, backend).info > 0, expected)


def test_warnings_as_errors_reach_their_handler(backend):
    def careful(x):
        with warnings.catch_warnings():
            warnings.simplefilter("error")
            try:
                if x[1] == 2.5:
                    warnings.warn(f"{x[1]} is odd", stacklevel=1)
                return np.log(x[0])
            except RuntimeWarning:
                return -99.0
            except UserWarning:
                return -77.0

    assert_allclose(run(careful, backend).result, list(map(careful, X)), rtol=1e-15)


def test_a_setting_from_outside_counts_for_a_handler():
    def careful(x):
        try:
            return 1 / x[0]
        except FloatingPointError:
            return -1.0

    for action, expected in ("raise", -1), ("ignore", np.inf), ("raise", -1):
        with np.errstate(divide=action):
            assert run(careful, "lapack", [0.0]).result == expected


@pytest.mark.parametrize(
    "step", [np.nanmean, lambda x: scipy.optimize.curve_fit(lambda t, a: a * t, [1, 2], x)[0][0]]
)
def test_the_warnings_of_a_library_are_refused(step):
    def careful(x):
        with warnings.catch_warnings(action="error"):
            try:
                return step(x)
            except Warning:
                return 0.0

    with pytest.raises(TypeError, match="where a handler waits for its"):
        run(careful, "lapack")


def test_a_distribution_outside_its_support_raises_no_flag():
    def likelihood(x):
        with np.errstate(all="raise"):
            return scipy.stats.gamma.logpdf(x, 2)

    found = eager.vectorize(likelihood, signature="()->()")([-1.0, 1], backend="lapack")
    np.testing.assert_allclose(found, [-np.inf, -1])
