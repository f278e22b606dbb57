"""Callbacks that note what they are given. They are sent by name, so no copy hides the notes."""

import numpy as np

from dasklinalg import eager

SEEN = []


def note(name, *numbers):
    SEEN.append((name, *(repr(float(x) + 0.0) for x in numbers)))


def halved(number):
    note("halved", number)
    return float(number) // 2


def fussy(number, count):
    note("fussy", number, count)
    if count % 4 == 3:
        raise KeyError(count)
    if number > 1:
        raise ZeroDivisionError("too large")
    return float(number) % 2


def turned(vector):
    note("turned", *vector)
    assert not vector[0] < -1.5
    return vector[::-1] % 4.0


def wary(number):
    note("wary", number)
    if number < -1.25:
        raise IndexError("too small")
    return abs(number)


def _in_python(function, signature):
    vectorized = eager.vectorize(function, signature=signature)
    return lambda *operands: vectorized(*operands, backend="python")


#: The names that a program uses, in the plain loop and when it is compiled.
_UFUNC = {"wary": np.frompyfunc(wary, 1, 1)}
PLAIN = {"halved": halved, "fussy": fussy, "turned": turned} | _UFUNC
CALLED_BACK = {
    "halved": _in_python(halved, "()->()"),
    "fussy": _in_python(fussy, "(),()->()"),
    "turned": _in_python(turned, "(n)->(n)"),
} | _UFUNC
