"""What reaches LAPACK, how often, and what happens when it fails."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import dasklinalg as dl
from dasklinalg._codegen.arrays.recipes import RECIPES
from dasklinalg._ir.operations import OPERATIONS
from dasklinalg._runtime.backends import lapack
from dasklinalg._runtime.backends.lapack.bindings import call
from tests.api.calls.helpers import stack
from tests.linalg.accuracy.running import assert_filled, assert_same, run


def test_an_operation_has_a_definition_or_a_recipe_and_never_both():
    assert RECIPES.keys() == {name for name, record in OPERATIONS.items() if not record.definition}


def spoil_second_matrix(routines):
    def observer(routine, arguments):
        if routine in routines:
            place = 1 if routine == "gesdd" else 0
            for argument in arguments:
                if isinstance(argument, np.ndarray) and len(argument) == len(arguments[-1]):
                    argument[place] = 3

    return observer


@pytest.mark.parametrize("dtype", ["float64", "complex64"])
@pytest.mark.parametrize("shape", [(5, 3), (3, 5)])
@pytest.mark.parametrize("compute_uv", [True, False])
def test_gesvd_takes_over_where_gesdd_does_not_converge(after_each_call, dtype, shape, compute_uv):
    a = stack(3, *shape, dtype=dtype)
    expected = run(dl.svd, a, False, compute_uv)
    after_each_call(spoil_second_matrix({"gesdd"}))
    for found, wanted in zip(run(dl.svd, a, False, compute_uv), expected, strict=True):
        assert_allclose(found, wanted, atol=1e-5)


def test_a_matrix_that_defeats_both_drivers_fails_alone(after_each_call):
    after_each_call(spoil_second_matrix({"gesdd", "gesvd"}))
    *outputs, info = run(dl.svd, stack(3, 4, 4))
    assert_array_equal(info, [0, 3, 0])
    assert_filled(outputs, 1)
    assert not any(np.isnan(output[::2]).any() for output in outputs)


@pytest.mark.parametrize("function", [dl.svd, dl.eigh, dl.eig, dl.cholesky, dl.inv, dl.qr])
def test_non_finite_entries_never_reach_lapack(after_each_call, function):
    a, finite = stack(3, 4, 4), []
    a[1, 2, 0] = np.nan

    def observer(routine, arguments):
        finite.extend(np.isfinite(x).all() for x in arguments if np.shape(x) == a.shape)

    after_each_call(observer)
    assert_array_equal(run(function, a)[-1], [0, -1, 0])
    assert finite and all(finite)


@pytest.mark.parametrize(
    ("routine", "solve"),
    [
        ("getrf", dl.solve),
        ("gesdd", dl.lstsq),
        ("potrf", lambda shared, each, **keywords: dl.eigh(each, b=shared, **keywords)),
    ],
)
def test_a_shared_matrix_is_factorized_once_per_block(after_each_call, monkeypatch, routine, solve):
    monkeypatch.setattr(lapack, "SLAB_BYTES", 2000)
    calls = []
    after_each_call(lambda name, arguments: calls.append((name, np.size(arguments[-1]))))
    run(solve, stack(4, 4), stack(50, 4, 4))
    assert len(calls) > 5
    assert [count for name, count in calls if name == routine] == [1]


def test_slabs_of_one_matrix_are_not_taken_for_a_shared_one(monkeypatch):
    monkeypatch.setattr(lapack, "SLAB_BYTES", 1)
    a, b = stack(3, 4, 4), stack(3, 4, 2)
    # A foreign byte order sends every slab through the same buffer.
    assert_allclose(run(dl.solve, a.astype(">f8"), b)[0], np.linalg.solve(a, b), atol=1e-14)


@pytest.mark.parametrize("shape", [(1, 5), (5, 1), (37, 37), (70, 9), (9, 70)])
def test_lu_without_pivoting(shape):
    a, k = stack(3, *shape) + 1j * stack(3, *shape, seed=1), min(shape)
    lu, swaps, _ = run(dl.lu_factor, a, pivot=False)
    lower = np.tril(lu[:, :, :k], -1) + np.eye(shape[0], k)
    assert_allclose(lower @ np.triu(lu[:, :k]), a, atol=1e-12)
    assert (swaps == np.arange(k)).all()


@pytest.mark.parametrize("dtype", ["float32", "float64", "complex64", "complex128"])
@pytest.mark.parametrize("size", [37, 63])
def test_alignment_changes_no_bit(dtype, size):
    # With an odd size, each matrix of a stack starts elsewhere in a cache line.
    a = stack(size, size, dtype=dtype) * (1 + 0.1j if "complex" in dtype else 1)
    for function in (dl.svd, dl.eigh, dl.eig, dl.cholesky, dl.inv, dl.qr, dl.slogdet, dl.pinv):
        repeated = run(function, np.stack([a] * 4))
        alone = [np.stack([output] * 4) for output in run(function, a)]
        assert_same(repeated, alone, "lapack")


def test_a_size_beyond_lapacks_integers_is_refused():
    with pytest.raises(dl.BackendError, match="32-bit"):
        call("getrf", np.dtype(float), 2**31)


@pytest.mark.parametrize("leftover", [1.0, -1.0])
@pytest.mark.parametrize("place", [0, 2])
def test_what_a_failed_geev_leaves_behind_costs_only_that_matrix(after_each_call, place, leftover):
    a = np.random.default_rng(0).standard_normal((3, 4, 4))
    expected = dl.eig(a).compute()

    def fail(routine, arguments):
        if routine == "geev":
            imaginary_parts, status = arguments[6], arguments[-1]
            imaginary_parts[place], status[place] = leftover, 4

    after_each_call(fail)
    result, info = dl.eig(a, return_info=True).compute()
    others = np.arange(3) != place
    assert info.tolist() == np.where(others, 0, 4).tolist()
    for output, undisturbed in zip(result, expected, strict=True):
        assert np.isnan(output[place]).all()
        assert_array_equal(output[others], undisturbed[others])
