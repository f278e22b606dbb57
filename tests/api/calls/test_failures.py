"""How a failed matrix is reported."""

import pickle

import dask
import numpy as np
import pytest

import dasklinalg as dl
from tests.api.calls.helpers import lazy, selected, stack


def failure(result):
    with pytest.raises(dl.BatchError) as caught:
        result.compute()
    return caught.value


def singular_at(shape, *indices):
    a = stack(*shape, 3, 3)
    for index in indices:
        a[index][:, 1] = 0
    return a


def test_the_message_names_function_cause_index_and_remedy():
    error = failure(dl.inv(lazy(singular_at((10,), 7), 3)))
    assert isinstance(error, np.linalg.LinAlgError)
    for part in "inv failed", "(7,)", "singular (pivot 2", "on_error='nan'", "return_info=True":
        assert part in str(error)


@pytest.mark.parametrize("chunks", [(-1, -1), (2, 4), ((1, 0, 4), 1)])
def test_indices_are_global_on_every_axis(chunks):
    error = failure(dl.inv(lazy(singular_at((5, 6), (2, 5), (3, 5)), *chunks)))
    assert error.indices == [(2, 5), (3, 5)]
    assert all(type(i) is int for index in error.indices for i in index)


def test_indices_are_global_for_numpy_input():
    a = singular_at((60_000,), 59_000)
    with dask.config.set(num_workers=4):
        for result in dl.inv(a), dl.lu_factor(a, pivot=False):
            assert failure(result).indices == [(59_000,)]


def test_indices_are_those_of_the_broadcast_batch():
    b = lazy(stack(3, 1, 3, 1), -1)
    assert failure(dl.solve(lazy(singular_at((4,), 3), 2), b)).indices == [(0, 3), (1, 3), (2, 3)]


def test_a_lone_matrix_has_the_empty_index():
    error = failure(dl.inv(np.zeros((2, 2))))
    assert error.indices == [()]
    assert str(error).startswith("inv failed: ")


def test_only_the_first_hundred_are_listed():
    a = lazy(singular_at((400,), *range(250, 400)), 200)
    error = failure(dl.inv(a))
    assert error.indices == [(i,) for i in range(250, 350)]
    assert "149 more" in str(error)


def test_with_unknown_sizes_the_block_is_named():
    error = failure(dl.inv(selected(singular_at((9,), 8), np.arange(9) != 6, 3)))
    assert "index (1,) within block (2,)" in str(error)
    assert error.indices == [(1,)]


def test_the_error_survives_pickling():
    error = failure(dl.inv(singular_at((4,), 1, 2)))
    copy = pickle.loads(pickle.dumps(error))
    assert (type(copy), str(copy), copy.indices) == (dl.BatchError, str(error), [(1,), (2,)])


def test_missing_data_is_not_among_the_failures():
    a = singular_at((4,), 2)
    a[0, 0, 0] = np.nan
    assert failure(dl.inv(a)).indices == [(2,)]


def test_nan_and_info_fill_alike_and_info_never_raises():
    a = singular_at((4,), 2)
    a[0, 0, 0] = np.inf
    filled = dl.inv(lazy(a, 2), on_error="nan").compute()
    inverse, info = dl.inv(lazy(a, 2), on_error="raise", return_info=True).compute()
    assert info.tolist() == [-1, 0, 2, 0]
    assert np.isnan(filled).all(axis=(1, 2)).tolist() == [True, False, True, False]
    np.testing.assert_array_equal(inverse, filled)


def _first_positive(x):
    return np.flatnonzero(x > 0)[0]


def test_the_advice_promises_nan_only_if_an_output_can_hold_it():
    first_positive = dl.vectorize(_first_positive, signature="(n)->()")
    assert "to get a fill value for" in str(failure(first_positive(np.zeros((2, 3)))))
    assert "to get NaN for" in str(failure(dl.inv(np.zeros((2, 3, 3)))))


def test_rank_alone_raises_on_missing_data():
    a = lazy(np.array([np.eye(2), np.eye(2), np.diag([np.inf, 1])]), 2)
    error = failure(dl.matrix_rank(a))
    assert error.indices == [(2,)]
    assert "NaN or Inf" in str(error)
    assert "to get -1" in str(error)
    assert dl.matrix_rank(a, on_error="nan").compute().tolist() == [2, 2, -1]
