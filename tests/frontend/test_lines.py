"""Every step keeps the line of the user's that asked for it, through all passes."""

import linecache

import numpy as np

import dasklinalg as dl
from dasklinalg._frontend.tracers.expansion import expanded
from tests.frontend.programs import traced_programs


def texts_by_kind(function):
    with traced_programs() as programs:
        dl.vectorize(function, signature="(n,n)->()")(np.ones((5, 3, 3)))
    found = {}
    for graph in expanded(programs[-1]).graph.every_graph():
        for step, line in zip(graph.steps, graph.lines, strict=True):
            if step.inputs:
                found.setdefault(step.kind, set()).add(line and linecache.getline(*line).strip())
    return found


def first(a):
    while a.sum() > 1:
        a = np.linalg.pinv(a)
    return np.tanh(a[0, 0])


def second(b):
    while b.sum() > 1:
        b = np.linalg.pinv(b)
    return np.tanh(b[0, 0])


def test_a_definition_counts_for_the_line_of_its_call_even_in_an_equal_graph():
    for function, name in (first, "a"), (second, "b"):
        found = texts_by_kind(function)
        assert found["call"] == {f"{name} = np.linalg.pinv({name})"}
        assert found["tanh"] == {f"return np.tanh({name}[0, 0])"}


def test_a_derivative_counts_for_the_line_that_it_is_of():
    def wave(x):
        return np.sin(x)

    assert texts_by_kind(lambda a: dl.jacobian(wave)(a[0, 0]))["cos"] == {"return np.sin(x)"}
