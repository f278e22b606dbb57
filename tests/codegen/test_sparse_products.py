"""A product in a loop skips the zeros of a matrix, and NaN and Inf flow as if it did not."""

from unittest import mock

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from dasklinalg import eager
from dasklinalg._runtime import task
from tests.frontend.oracle import assert_as_numpy, draw

F = np.array([[1, 0, 0.1, 0], [0, 1, 0, -0.1], [0, 0, 1, 0], [0, 0, 0, 0]])
STEPS = 50


def checked_marks(function, operand, backend):
    """The details of its products, after a comparison with NumPy."""
    with mock.patch.object(task, "Executable", wraps=task.Executable) as made:
        assert_as_numpy(function, operand, backend=backend)
    steps = made.call_args.args[1].graph.every_step()
    return {step.detail for step in steps if step.kind == "matmul"}


def both_sides(matrix):
    def function(xs):
        left, right = np.empty_like(xs), np.empty_like(xs)
        for t, x in enumerate(xs):
            left[t], right[t] = matrix @ x, x @ matrix.T
        return left, right

    return function


def spoiled(shape, dtype):
    xs = draw(shape, dtype)
    for i, value in enumerate([np.nan, np.inf, -np.inf, -0.0, np.finfo(dtype).max / 2]):
        xs[1::2][draw(xs[1::2].shape, "f8", seed=i + 1) > 2] = value
    return xs


@pytest.mark.parametrize(("order", "dtype"), [(4, "f8"), (4, "f4"), (12, "f8")])
def test_nan_and_inf_flow_through_the_zeros(order, dtype, backend):
    matrix = np.kron(np.eye(order // 4), F).astype(dtype)
    xs = spoiled((6, STEPS, order, order), dtype)
    assert {side for side, _ in checked_marks(both_sides(matrix), xs, backend)} == {0, 1}


def test_the_bits_are_those_of_a_dense_product_beside_any_neighbour():
    def dense(xs, matrix):
        return both_sides(matrix)(xs)

    xs = spoiled((9, STEPS, 4, 4), "f8")
    found = eager.vectorize(both_sides(F), signature="(t,n,n)->(t,n,n),(t,n,n)")(xs, backend="simd")
    expected = eager.vectorize(dense, signature="(t,n,n),(n,n)->(t,n,n),(t,n,n)")(
        xs, F, backend="simd"
    )
    for ours, theirs in zip(found, expected, strict=True):
        assert_array_equal(ours, theirs)
        assert_array_equal(np.signbit(ours[ours == 0]), np.signbit(theirs[ours == 0]))


def test_entries_from_data_may_stand_among_the_zeros(backend):
    def function(times):
        x = np.ones(3)
        for dt in times:
            listed = np.array([[1, dt / 50, 0], [0, 1, 0], [0, 0, 0.99]])
            written = np.eye(3)
            if dt > 0:
                written[2, :1] = dt / 100
            x = x @ written + 0.01 * (listed @ x)
        return x

    times = draw((5, STEPS), "f8")
    found = checked_marks(function, times, backend)
    assert found == {(0, ("1x0", "010", "00x")), (1, ("10x", "010", "001"))}


def test_a_derivative_does_not_take_the_ones_for_its_own():
    def function(p):
        x = np.ones(3)
        for _ in range(STEPS):
            x = np.array([[1, p[0], 0], [0, 1, 0], [0, 0, 1]]) @ x
        return x

    slopes = eager.vectorize(eager.jacobian(function), signature="(k)->(n,k)")
    assert_allclose(slopes(draw((3, 1), "f8"), backend="simd")[..., 0], [[STEPS, 0, 0]] * 3)


def test_a_definition_may_multiply_by_a_constant_that_it_cannot_see():
    def function(xs):
        total = np.zeros((4, 4))
        for x in xs:
            total += eager.matmul(F, x)
        return total

    assert_as_numpy(function, draw((3, STEPS, 4, 4), "f8"), backend="simd")


#: Every column of the first has an entry, so its products show any NaN. The second drops two.
FULL, SELECTING = F + np.diag([0, 0, 0, 1.0]), np.eye(4)[[0, 1, 1, 0]]


@pytest.mark.parametrize("dtype", ["f8", "f4"])
@pytest.mark.parametrize("second", [FULL, SELECTING], ids=["full", "selecting"])
@pytest.mark.parametrize("first", [FULL, SELECTING], ids=["full", "selecting"])
def test_a_chain_of_products_has_the_bits_of_dense_ones(first, second, dtype):
    def dense(xs, first, second):
        out = np.empty_like(xs)
        for t, x in enumerate(xs):
            out[t] = first @ (first @ x @ second.T)
        return out

    first, second = first.astype(dtype), second.astype(dtype)
    xs = spoiled((9, STEPS, 4, 4), dtype)
    sparse = eager.vectorize(lambda xs: dense(xs, first, second), signature="(t,n,n)->(t,n,n)")
    found = sparse(xs, backend="simd")
    run = eager.vectorize(dense, signature="(t,n,n),(n,n),(n,n)->(t,n,n)")
    expected = run(xs, first, second, backend="simd")
    assert np.isnan(expected).any()
    assert_array_equal(found, expected)
    assert_array_equal(np.signbit(found[found == 0]), np.signbit(expected[expected == 0]))


def test_a_factor_that_is_written_to_between_two_products_counts_as_it_was(backend):
    def function(xs):
        state, out = np.zeros((4, 4)), np.empty_like(xs)
        for t, x in enumerate(xs):
            half = FULL @ state
            state[:2] = x[:2]
            out[t] = half @ FULL.T
        return out

    assert_as_numpy(function, spoiled((6, STEPS, 4, 4), "f8"), backend=backend)
