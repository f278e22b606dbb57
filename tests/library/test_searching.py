"""Searching and interpolating in vectors that are out of order, where NumPy's very steps count."""

import numpy as np
import pytest
import scipy.optimize

from dasklinalg import eager
from tests.frontend.oracle import assert_as_numpy, draw

NAN, INF = np.nan, np.inf


def test_a_column_with_levels_below_the_ground(backend):
    z = np.array([NAN, NAN, 2000, 3000, 4000, 5000, 6000, 7000])
    t = np.array([NAN, NAN, 275, 268, 266, 255, 249, 242])
    at_height = eager.vectorize(lambda z, t: np.interp(5500, z, t), signature="(n),(n)->()")
    assert at_height(z, t, backend=backend) == 252


def tables(length):
    """Sorted, with ties, with gaps at either end or within, one inversion, falling, and mixed."""
    rng = np.random.default_rng(length)
    xp = np.sort(rng.normal(size=(8, 6, length)))
    for rows, count in zip(xp.swapaxes(0, 1), rng.integers(1, length, 6), strict=True):
        rows[1] = np.round(rows[1])
        rows[2, :count] = rows[3, count:] = rows[4, count] = NAN
        rows[5, [count - 1, count]] = rows[5, [count, count - 1]]
        rows[6], rows[7] = rows[6, ::-1], rng.permutation(rows[7])
    x = 1.5 * rng.normal(size=(48, 9))
    x[::2].sort()
    x[::3, 2], x[::5, 4], x[::4, 0] = NAN, 0, xp.reshape(48, -1)[::4, length // 2]
    return x, xp.reshape(48, length), draw((48, length), "f8", 1)


def looked_up(x, xp, fp):
    return np.interp(x, xp, fp), np.searchsorted(xp, x)


def looked_up_in_other_ways(x, xp, fp):
    return (
        *(np.interp(x[0], xp, fp, -7, 7), np.interp(x.reshape(3, 3).T, xp, fp * 1j)),
        *(np.interp(x, fp, xp, 1, 2, period=1.5), xp.searchsorted(x.reshape(3, 3), "right")),
        *(np.searchsorted(xp, 0.1), np.searchsorted(xp, x, sorter=np.arange(len(xp))[::-1])),
    )


def looked_up_in_selections(x, xp, fp):
    is_kept, is_asked, found = fp > fp.min(), ~(abs(x - 0.5) < 0.4), np.zeros((3, len(x)))
    found[0, is_asked] = np.interp(x[is_asked], xp[is_kept], fp[is_kept])
    found[1, is_asked] = np.searchsorted(xp[is_kept], x[is_asked])
    found[2, is_asked] = np.searchsorted(xp[is_kept], x[is_asked], "right")
    return found


@pytest.mark.parametrize("length", [8, 60])
def test_any_order_gives_numpys_answer(length, backend):
    assert_as_numpy(looked_up, *tables(length), backend=backend)


@pytest.mark.parametrize("function", [looked_up, looked_up_in_other_ways, looked_up_in_selections])
@pytest.mark.parametrize("length", [2, 3, 4, 5, 6, 23, 100])
def test_every_form_at_every_length(function, length):
    assert_as_numpy(function, *tables(length), backend="lapack")


def test_in_a_branch_of_a_loop(cpu_backend):
    def chased(x, xp, fp):
        x, iterations = x[:2], 0
        while iterations < 4 and not x[0] > 1:
            if fp[iterations] > 0:
                x = np.interp(x, xp, np.round(fp)).round(3) + np.searchsorted(xp, x) / 8
            iterations += 1
        return x

    assert_as_numpy(chased, *tables(7), backend=cpu_backend)


def test_a_table_from_outside_that_is_out_of_order():
    x, xp, fp = tables(12)
    for own in xp[::6]:

        def in_table(x, fp, own=own):
            return *looked_up(x, own, fp), *looked_up(x, own[fp > -1], fp[fp > -1])

        assert_as_numpy(in_table, x, fp, backend="lapack")


@pytest.mark.parametrize("right", [False, True])
def test_bins_that_are_not_monotonic_raise(right):
    def binned(x, bins):
        try:
            return np.digitize(x, bins, right)
        except ValueError:
            return np.full(len(x), -5)

    assert_as_numpy(binned, *tables(5)[:2], backend="lapack")


def test_an_infinite_part_leaves_the_other_part_alone(backend):
    fp = np.array([[1, complex(INF, 2), 3j], [complex(1, -INF), complex(2, -INF), complex(NAN, 1)]])
    x = np.array([-1, 0, 0.5, 1, 1.25, 2, 3, NAN])
    assert_as_numpy(lambda fp: np.interp(x, [0, 1, 2], fp), fp, backend=backend)


def test_a_model_that_interpolates_between_its_own_knots_is_fitted():
    t = np.linspace(0, 10, 30)

    def ramp(t, knee, top):
        return np.interp(t, [0, knee, 10], [0, top, 1])

    fit = eager.vectorize(
        lambda y: scipy.optimize.curve_fit(ramp, t, y, [5, 2])[0], signature="(n)->(2)"
    )
    np.testing.assert_allclose(fit(ramp(t, 4.2, 3), backend="lapack"), [4.2, 3], 1e-6)
