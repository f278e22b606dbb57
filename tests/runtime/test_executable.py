"""What a block is prepared with: the choice and its reason, and the kernel that is kept."""

import inspect

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import special

import dasklinalg as dl
from dasklinalg import eager
from dasklinalg._runtime.backends import simd
from dasklinalg._runtime.chooser import reason_in_full
from dasklinalg._runtime.task import BlockTask
from tests.api.calls.helpers import stack
from tests.runtime.cuda.emulation import emulated_gpu


def prepared(function, *shapes, **keywords):
    arrays = [np.ones(shape) for shape in shapes]
    return function(*arrays, **keywords)._plan.task.prepared(*arrays)


def too_long(x):
    first = x[0] + 1
    tall = np.outer(x, x).reshape(-1, 2)
    return np.linalg.svdvals(tall)[0] * first  # This decides.


def too_wide(x):
    shifted = np.eye(len(x)) + x
    return np.linalg.det(shifted)  # This decides.


def calling_back(x):
    total = 0.0
    for value in x:
        total = total / 2 + value
    return special.i0e(total)  # This decides.


@pytest.mark.parametrize(
    ("function", "length", "expected", "reason"),
    [
        (too_long, 300, "lapack", "65536 entries"),
        (too_wide, 200, "lapack", "the shape (200, 200)"),
        (calling_back, 300, "simd", "i0e runs on the CPU"),
    ],
)
@pytest.mark.unwitnessed
def test_the_choice_names_the_line_that_decides(function, length, expected, reason):
    executable = prepared(dl.vectorize(function, signature="(n)->()"), (40, length))
    with emulated_gpu():
        text, line = reason_in_full(executable.choice, executable.program)
    lines, first = inspect.getsourcelines(function)
    assert executable.choice.backend == expected
    assert reason in text
    assert "This decides" in lines[line.number - first]


@pytest.mark.parametrize(
    ("shape", "keywords", "reason"),
    [
        ((9, 3, 3), {}, "an item in each vector lane"),
        ((9, 3, 3), {"backend": "lapack"}, "backend='lapack' asks for it"),
        ((1, 65, 65), {"backend": "cpu"}, "does not fill its"),
    ],
)
def test_the_choice_for_an_operation_has_a_reason(shape, keywords, reason):
    choice = prepared(dl.det, shape, **keywords).choice
    assert reason in choice.reason
    assert choice.line is None


def test_what_is_shared_follows_from_the_shapes():
    assert prepared(dl.solve, (3, 3), (5, 3, 2)).shared == {0}
    assert prepared(dl.solve, (5, 3, 3), (1, 3, 2)).shared == {1}


def test_a_repeated_call_redoes_hard_matrices_without_starting_again(monkeypatch):
    a = stack(20, 4, 4, dtype="f4")
    hard = a.copy()
    hard[4], hard[9] = 1e-36 * a[4], 1 + np.diag([0, 0.0001, 1, 1])
    expected = dl.inv(hard, backend="cpu").compute()
    eager.inv(a, backend="cpu")

    finished, finish = [], simd._finish_with_lapack
    monkeypatch.setattr(simd, "_finish_with_lapack", lambda *x: finished.append(finish(*x)))
    monkeypatch.delattr(BlockTask, "_block")
    assert_array_equal(eager.inv(hard, backend="cpu"), expected)
    assert finished
    assert_allclose(expected[9], np.linalg.inv(hard[9].astype("f8")), rtol=1e-6)


def test_a_repeated_call_checks_its_pivots_and_sees_a_mask():
    a, b = stack(5, 3, 3), stack(5, 3, 1)
    lu, piv = eager.lu_factor(a)
    for _ in range(2):
        assert_allclose(eager.lu_solve((lu, piv), b), np.linalg.solve(a, b))
    with pytest.raises(ValueError, match="pivots must be row numbers"):
        eager.lu_solve((lu, piv + 3), b)
    masked = np.ma.array(b, mask=np.arange(15).reshape(b.shape) == 4)
    assert np.isnan(eager.lu_solve((lu, piv), masked)).any(axis=(1, 2)).tolist() == [0, 1, 0, 0, 0]


def test_integers_are_pivots_only_where_the_record_says_so():
    lu, piv = eager.lu_factor(a := stack(5, 3, 3))
    solve = dl.vectorize(
        lambda lu, piv, k: dl.lu_solve((lu, piv), np.ones(3))[k], signature="(n,n),(n),()->()"
    )
    assert dl.lu_solve((lu, piv), np.ones(3))._plan.task.program.pivots == {1}
    assert_allclose(solve(lu, piv, np.full(5, -1)).compute(), np.linalg.solve(a, np.ones(3))[:, -1])
