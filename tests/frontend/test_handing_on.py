"""What the variables of a loop hand on to each other stays one thing after it."""

import numpy as np

from tests.frontend.one_answer import assert_answers

X = np.array([np.arange(12.0), np.arange(12.0)[::-1]])


def over_two_iterations(x):
    older, newer, own = np.ones(12), np.zeros(12), x.copy()
    for iteration in range(10, 0, -1):
        if iteration < x[0]:
            for _ in range(int(x[1])):
                continue
        else:
            older, newer = newer, own[:]
    older[1] = 77
    return own[1]


def test_an_array_that_reaches_a_variable_only_in_the_second_iteration(cpu_backend):
    assert_answers(over_two_iterations, X, cpu_backend, [77, 10])


class Scaling:
    def __init__(self, factor):
        self.factor = factor

    def __call__(self, x):
        return self.factor * x


def test_callable_objects_meet_as_others_do(cpu_backend):
    def scaled(x):
        return (Scaling(2.0) if x[0] > 0 else Scaling(x[2]))(x[3])

    assert_answers(scaled, X, cpu_backend, [6, 16])
