"""The shorter way of a call whose blocks are in memory, and matrices shared along any axes."""

import copy
import pickle

import dask
import dask.array as da
import numpy as np
import pytest
import scipy.linalg
from numpy.testing import assert_allclose, assert_array_equal

import dasklinalg as dl
from tests.api.calls.helpers import stack

A = stack(6, 4, 3, 3)
INVERSE = np.linalg.inv(A)


@pytest.mark.parametrize("operand", [A, da.from_array(A, chunks=(2, 3, 3, 3)).persist()])
def test_one_output_is_not_concatenated(operand, monkeypatch):
    inverse = dl.inv(operand)
    (expected,), persisted = dask.compute(inverse), inverse.persist()
    assert (persisted.name, persisted.chunks) == (inverse.name, inverse.chunks)
    assert_array_equal(persisted.compute(), expected)
    monkeypatch.setattr(da.Array, "__dask_postcompute__", None)
    assert_array_equal(inverse.compute(), expected)


@pytest.mark.parametrize(
    "use",
    [
        lambda x, other: other + x @ x,
        lambda x, other: np.concatenate([other, x]),
        lambda x, other: np.where(other > x, x, other),
        lambda x, other: pickle.loads(pickle.dumps(copy.deepcopy(x))),
    ],
)
def test_that_output_mixes_with_other_dask_arrays(use):
    assert_allclose(use(dl.inv(A), da.from_array(A)).compute(), use(INVERSE, A))


def test_an_assignment_to_that_output_counts():
    inverse = dl.inv(A)
    inverse[0] = 7
    assert_allclose(inverse.compute(), np.concatenate([np.full_like(A[:1], 7), INVERSE[1:]]))


def test_a_matrix_shared_along_the_first_axis_is_factorized_once_per_block(blocks):
    a, b = stack(3, 20, 20), stack(300, 3, 20)
    with dask.config.set(num_workers=1):
        x = dl.solve(a, b, vector=True).compute()
    assert_allclose(x, np.linalg.solve(a, b[..., None])[..., 0], atol=1e-15)
    assert [(block.count, len(block.slabs[0][0])) for block in blocks] == [(300, 1)] * 3


@pytest.mark.parametrize("trans", [0, 1, 2])
@pytest.mark.parametrize("lower", [False, True])
def test_many_right_sides_of_one_large_matrix(trans, lower):
    a, b = stack(70, 70) + 1j * stack(70, 70, seed=1), stack(9, 70, 2) + 1j
    factors = scipy.linalg.lu_factor(a)
    expected = [scipy.linalg.solve_triangular(a, side, trans, lower) for side in b]
    assert_allclose(dl.solve_triangular(a, b, trans, lower).compute(), expected, atol=1e-15)
    expected = [scipy.linalg.lu_solve(factors, side, trans) for side in b]
    assert_allclose(dl.lu_solve(factors, b, trans).compute(), expected, atol=1e-15)
