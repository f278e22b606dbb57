"""What a vectorized function cannot do is refused at the call, with the way round."""

import math
import re

import dask.array as da
import numpy as np
import pytest
import scipy.linalg

import dasklinalg as dl
from dasklinalg import eager

A = np.ones((5, 3, 3))


def without_source(text):
    namespace = {"np": np, "math": math}
    exec(f"def f(a): {text}", namespace)
    return namespace["f"]


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda a: np.packbits(a > 0), r"np\.packbits cannot .*the manual lists"),
        (lambda a: scipy.linalg.qz(a, a), r"^scipy\.linalg\.qz cannot"),
        (lambda a: np.add.reduceat(a, [0]), r"np\.add\.reduceat cannot"),
        (lambda a: a.tobytes(), r"attribute tobytes"),
        (lambda a: np.sort(a, order="x"), r"np\.sort with the keyword order"),
        (lambda a: np.exp(a, order="F"), r"np\.exp with the keyword order"),
        (
            lambda a: np.diagflat(a[a[0] > 0]),
            r"np\.diagflat of an array whose length depends",
        ),
        (lambda a: a[a > 0], r"output whose shape depends on the data"),
        (lambda a: np.zeros(int(a[0, 0])).sum(), r"np\.zeros, with a length .* no bound"),
        (lambda a: len({a[0].argmax(): 1.0}), r"A key or a member of a set"),
        (lambda a: len("ab" if a[0, 0] else [1]), r"one of several things \(str, list\)"),
        (lambda a: (a * 1j).astype(float), r"complex numbers to float64.*\.real"),
        (lambda a: a.astype(str), r"The dtype"),
        (lambda a: a.ravel("K"), r"The order 'K'"),
        (lambda a: a.view(int), r"A view as another dtype"),
        (lambda a: a.sum(0, out=np.zeros(3, "f4")), r"an out that is unlike its result"),
        (lambda a: a + da.ones(3), r"lazy or stored array that is not an operand"),
        (lambda a: a + np.array("2020", "M8[D]"), r"constant of dtype datetime64"),
        (lambda a: np.linalg.inv(np.stack([a])[:0]), r"inv of a stack without matrices"),
    ],
)
def test_a_refusal_names_the_thing_the_line_and_the_way_round(function, message):
    with pytest.raises(TypeError, match=re.compile(message, re.IGNORECASE)) as caught:
        dl.vectorize(function, signature="(n,n)->()")(A)
    assert 'backend="python"' in str(caught.value)
    assert f'"{__file__}", line {function.__code__.co_firstlineno}' in str(caught.value)


@pytest.mark.parametrize(
    "text",
    [
        "return a if a[0, 0] > 0 else -a",
        "return np.array([a[0, 0], a[1, 1]])",
        "b = np.zeros(3); b[0] = a[0, 0]",
        "b = np.zeros(3); b += a[0]",
        "return math.sqrt(a[0, 0])",
        "return a * isinstance(a, np.ndarray)",
    ],
)
def test_without_source_more_than_straight_numpy_is_refused(text):
    with pytest.raises(TypeError, match="Python has no source for f"):
        dl.vectorize(without_source(text), signature="(n,n)->()")(A)


def test_without_source_straight_numpy_runs():
    function = without_source("return np.linalg.norm(a + 1)")
    assert eager.vectorize(function, signature="(n,n)->()")(A).tolist() == [6] * 5


def test_a_function_must_return_something():
    with pytest.raises(TypeError, match="returned None"):
        dl.vectorize(lambda a: None, signature="(n,n)->()")(A)


def test_a_value_does_not_outlive_its_call():
    kept = []
    dl.vectorize(lambda a: kept.append(a) or a, signature="(n,n)->(n,n)")(A)
    for use in np.exp, dl.inv, lambda x: dl.vectorize(lambda a: a + x, signature="()->(n,n)")(A):
        with pytest.raises(TypeError, match="kept from another call"):
            use(kept[0])


@pytest.mark.parametrize(
    ("signature", "function", "message"),
    [
        ("(n,n)->(n)", lambda a: a, r"output 1 has shape \(3, 3\), .* promises \(n=3\)"),
        ("(n,n)->(2)", lambda a: a[0], r"output 1 has shape \(3,\), .* promises \(2\)"),
        ("(n,n)->(k),(k)", lambda a: (a[0], a[0, :2]), r"output 2 .* promises \(k=3\)"),
        ("(n,n)->(),()", lambda a: a[0, 0], r"returned 1 outputs, but its signature has 2"),
        ("(n,2)->()", lambda a: a[0, 0], r"operand 1 does not fit"),
        ("(a,b,c,d)->()", lambda a: a[0, 0], r"operand 1 has too few dimensions"),
        ("(n,n)->()", lambda a: a[:2] @ a[:2], r"shapes \(2, 3\) and \(2, 3\) do not fit"),
        ("(n,n)->()", lambda a: np.linalg.inv(a[:2]), r"inv: a must be square"),
        ("(n,n)", lambda a: a, r"signature '\(n,n\)' is not like"),
    ],
)
def test_shapes_that_do_not_fit(signature, function, message):
    with pytest.raises(ValueError, match=message):
        dl.vectorize(function, signature=signature)(A)


def test_wrong_operands():
    double = dl.vectorize(lambda x: 2 * x, signature="()->()")
    with pytest.raises(TypeError, match=r"takes 1 operand by position.* got 0\.$"):
        double(x=A)
    with pytest.raises(TypeError, match="Pass a setting that all items share as a keyword"):
        double(A, 0.5)
    with pytest.raises(TypeError, match="operand 1 has dtype <U1"):
        double(["a"])
    with pytest.raises(ValueError, match="masked booleans"):
        double(np.ma.array([True, False], mask=[True, False])).compute()
    with pytest.raises(TypeError, match="operand 1 is lazy"):
        eager.vectorize(np.exp, signature="()->()")(da.ones(3))


def test_too_many_steps_are_refused_before_the_function_ends():
    def endless(x):
        for _ in iter(int, 1):
            x = np.sin(x)

    with pytest.raises(ValueError, match=r"(?s)endless takes over 20,000 steps.*x = np.sin"):
        dl.vectorize(endless, signature="()->()")(A)
