"""What a vectorized function cannot do is refused at the call, with the way round."""

import math
import operator

import dask.array as da
import numpy as np
import pytest
import scipy.linalg

import dasklinalg as dl
from dasklinalg import eager

A = np.ones((5, 3, 3))


def assigned(target, value):
    target[0] = value
    return target


def added_beside_a_view(a):
    b = a + 1
    row = b[0]
    b += 1
    return row


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda a: a if a[0, 0] > 0 else -a, r"as in if, .*<?lambda>?\. Use np\.where"),
        (lambda a: max(a[0, 0], 0), r"np\.maximum"),
        (lambda a: np.array([a[0, 0], a[1, 1]]), r"np\.array, .*np\.stack"),
        (lambda a: np.array([[1.0, a[0, 0]], [0, 1]]), r"np\.array, .*np\.stack"),
        (lambda a: scipy.linalg.expm(a), r"np\.asarray or a function that calls them"),
        (lambda a: assigned(a + 1, 0), r"Item assignment .*np\.stack"),
        (lambda a: assigned(np.zeros(3), a[0, 0]), r"item assignment.*np\.stack"),
        (lambda a: assigned(np.zeros((3, 3)), a[0]), r"np\.stack"),
        (lambda a: math.sqrt(a[0, 0]), r"float, math .*NumPy's functions"),
        (lambda a: a[0, 0].item(), r"A Python number"),
        (lambda a: a[a[0].argmax()], r"depends on the data.*np\.where"),
        (lambda a: a[a > 0], r"mask that depends on the data.*np\.where"),
        (lambda a: range(a[0].argmax()), r"count that depends on the data"),
        (lambda a: np.where(a > 0), r"np\.where with a condition alone"),
        (lambda a: 1 in a, r"np\.any"),
        (lambda a: np.median(a), r"np\.median cannot .*help\(dasklinalg\.vectorize\)"),
        (lambda a: np.fft.fft(a), r"np\.fft\.fft cannot"),
        (lambda a: np.arcsinh(a), r"np\.arcsinh cannot"),
        (lambda a: np.add.reduce(a), r"np\.add\.reduce cannot"),
        (lambda a: a.argsort(), r"attribute argsort"),
        (lambda a: (a + 1).sort(), r"x = np\.sort\(x\)"),
        (lambda a: np.sum(a, where=a > 0), r"np\.sum, in a vectorized function,.*'where'"),
        (lambda a: np.exp(a, where=a > 0), r"np\.exp with the keyword where"),
        (lambda a: operator.iadd(a, 1), r"on an operand .*x = x \+ y"),
        (lambda a: operator.iadd(a[0], 1), r"on an operand .*x = x \+ y"),
        (added_beside_a_view, r"has views.*x = x \+ y"),
        (lambda a: operator.iadd(np.zeros(3), a[0]), r"into an existing array.*x = x \+ y"),
        (lambda a: (a * 1j).astype(float), r"complex numbers to float64.*\.real"),
        (lambda a: a.astype(str), r"The dtype"),
        (lambda a: a.ravel("K"), r"The order 'K'"),
        (lambda a: np.einsum(a, [0, 0]), r"subscripts as a string"),
        (lambda a: a + da.ones(3), r"lazy or stored array that is not an operand"),
        (lambda a: a + np.array("2020", "M8[D]"), r"constant of dtype datetime64"),
        (lambda a: np.linalg.inv(np.stack([a])[:0]), r"inv of a stack without matrices"),
        (lambda a: None, r"returned None"),
    ],
)
def test_a_refusal_names_the_thing_and_the_way_round(function, message):
    with pytest.raises(TypeError, match=message):
        dl.vectorize(function, signature="(n,n)->()")(A)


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
    with pytest.raises(TypeError, match="takes 1 operands by position"):
        double(x=A)
    with pytest.raises(TypeError, match="operand 1 has dtype <U1"):
        double(["a"])
    with pytest.raises(ValueError, match="masked booleans"):
        double(np.ma.array([True, False], mask=[True, False])).compute()
    with pytest.raises(TypeError, match="operand 1 is lazy"):
        eager.vectorize(np.exp, signature="()->()")(da.ones(3))


def test_too_many_steps_are_refused_before_the_function_ends():
    def endless(x):
        while True:
            x = np.sin(x)

    with pytest.raises(ValueError, match="endless takes over 20,000 steps"):
        dl.vectorize(endless, signature="()->()")(A)
