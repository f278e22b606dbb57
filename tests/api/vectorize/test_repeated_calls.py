"""An eager call on a few items skips its checks when it comes again. Nothing may go stale."""

import numpy as np
import pytest

import dasklinalg as dl
from dasklinalg._api import vectorize
from dasklinalg._codegen.llvm.objects import TooSlow
from dasklinalg._runtime.backends.simd import kernel

A = np.random.default_rng(0).normal(size=(10, 3, 3)) + 3 * np.eye(3)
RIDGE = 0.0


def _solver(b):
    @dl.eager.vectorize(signature="(n,n)->(n)")
    def solve(a, factor=1.0):
        return np.linalg.solve(a + RIDGE * np.eye(3), b) * factor

    return solve


def test_the_second_call_is_not_checked_again(monkeypatch):
    solve = _solver(np.ones(3))
    first = solve(A)
    monkeypatch.delattr(vectorize.Vectorized, "_checked_operands")
    np.testing.assert_array_equal(solve(A[::-1])[::-1], first)


def test_every_change_is_seen(monkeypatch):
    solve = _solver(b := np.ones(3))

    def check(a, **keywords):
        expected = np.linalg.solve(a + RIDGE * np.eye(3), b) * keywords.get("factor", 1)
        for _ in range(2):
            np.testing.assert_allclose(solve(a, **keywords), expected, rtol=1e-12)

    check(A)
    b[1] = 5
    check(A)
    monkeypatch.setitem(globals(), "RIDGE", 2.0)
    check(A)
    check(A, factor=2.0)
    check(A, factor=3.0)
    for other in (
        A.astype(">f8"),
        np.asfortranarray(A),
        A.reshape(2, 5, 3, 3),
        A[0],
        A.round().astype(int),
    ):
        check(other)


def test_a_failure_in_a_later_call_is_reported():
    solve, spoilt = _solver(np.ones(3)), A.copy()
    spoilt[4] = 1
    solve(A), solve(A, return_info=True)
    with pytest.raises(dl.BatchError, match="4"):
        solve(spoilt)
    x, info = solve(spoilt, return_info=True)
    assert np.flatnonzero(info).tolist() == np.flatnonzero(np.isnan(x[:, 0])).tolist() == [4]


def test_a_kernel_that_is_too_slow_to_compile_leaves_the_call_to_array_code(monkeypatch):
    def refuse(*arguments):
        raise TooSlow

    monkeypatch.setattr(kernel, "_code", refuse)
    solve = _solver(b := np.arange(3.0))
    for _ in range(2):
        np.testing.assert_allclose(solve(A), np.linalg.solve(A, b), rtol=1e-12)
