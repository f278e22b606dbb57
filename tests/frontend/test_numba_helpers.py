"""Functions under ``numba.njit`` are traced from their source, with Numba's meaning.

The expected numbers are those of Numba 0.68. A mock takes its place, since it is no dependency.
"""

import math
import sys
from types import ModuleType, SimpleNamespace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from dasklinalg import eager
from dasklinalg._frontend.python.cache_guards import key_of


class CPUDispatcher:
    __module__ = "numba.core.registry"

    def __init__(self, function, **options):
        self.py_func, self.targetoptions, self.__name__ = function, options, function.__name__
        self.overloads, self.locals = {}, options.get("locals", {})

    def __call__(self, *arguments):
        raise AssertionError("compiled code cannot take tracers")


class prange:
    __module__ = "numba.misc.special"

    def __new__(cls, *ends):
        return range(*ends)


@pytest.fixture
def numba(monkeypatch):
    module = ModuleType("numba")
    module.njit, module.prange = CPUDispatcher, prange
    monkeypatch.setitem(sys.modules, "numba", module)
    return module


def run(function, *operands, signature="()->()", backend="lapack"):
    vectorized = eager.vectorize(function, signature=signature)
    return vectorized(*map(np.asarray, operands), on_error="nan", backend=backend)


def test_a_helper_with_loops_is_traced(numba, backend):
    @numba.njit
    def longest_run(x, floor=0.0):
        best = length = 0
        for i in numba.prange(len(x)):
            length = length + 1 if x[i] > floor else 0
            best = max(best, length)
        return best

    x = np.random.default_rng(0).normal(size=(11, 30))
    expected = [longest_run.py_func(row) for row in x]
    assert_array_equal(run(longest_run, x, signature="(n)->()", backend=backend), expected)
    found = run(lambda x: longest_run(x + 1, floor=1.0) * 2, x, signature="(n)->()")
    assert_array_equal(found, 2 * np.array(expected))


def divided(x):
    return 1 / x


def divided_in_place(x):
    a = np.ones(1)
    a[0] /= x
    return a[0]


@pytest.mark.parametrize(
    ("function", "options", "expected"),
    [
        (divided, {}, [-0.25, np.nan, 0.25]),
        (divided_in_place, {}, [-0.25, np.nan, 0.25]),
        (lambda x: x**-1, {}, [-0.25, np.nan, 0.25]),
        (lambda x: (np.ones(1) / x)[0], {}, [-0.25, np.inf, 0.25]),
        (lambda x: 1 / float(x), {"error_model": "numpy"}, [-0.25, np.inf, 0.25]),
        (lambda x: float(8 // int(x)), {"error_model": "numpy"}, [-2, 0, 2]),
        (
            lambda x: math.log(abs(x)) + np.isnan(math.sqrt(x)),
            {},
            [1 + np.log(4), -np.inf, np.log(4)],
        ),
        (lambda x: (x > -1) + (x > 1), {}, [0, 1, 2]),
        (lambda x: ~bool(x), {}, [False, True, False]),
        (lambda x: x * 10**-2, {}, [-0.04, 0, 0.04]),
        (divided, {"forceobj": True}, [-0.25, np.inf, 0.25]),
    ],
)
def test_its_numbers_are_numbas(function, options, expected, numba):
    assert_allclose(run(numba.njit(function, **options), [-4.0, 0, 4]), expected)


def test_float32_is_summed_in_float64(numba):
    @numba.njit
    def total(x):
        found = 0
        for v in x:
            found += v
        return found

    x = np.array([[2**24, 1, 1, 1]], np.float32)
    assert run(total, x, signature="(n)->()").tolist() == [2**24 + 3]
    scaled = numba.njit(lambda x: (x * 2, x * 2.0))
    assert [y.dtype for y in run(scaled, x, signature="(n)->(n),(n)")] == [np.float32, np.float64]


def test_what_it_calls_has_its_meaning_and_its_caller_has_pythons(numba):
    def jitable(x):
        return (x > -1) + (x > 1)

    helper = numba.njit(lambda x: jitable(x))
    assert_array_equal(run(lambda x: helper(x) + 10 * jitable(x), [-4.0, 0, 4]), [0, 11, 12])
    same = numba.njit(lambda x: x)
    assert_array_equal(run(lambda x: 1 / same(x), [0.0, 4]), [np.nan, 0.25])


def test_an_explicit_signature_converts_the_numbers(numba):
    helper = numba.njit(lambda x: x * 1.5)
    helper._can_compile = False
    helper.nopython_signatures = [SimpleNamespace(args=["int64"], return_type="int32")]
    assert_array_equal(run(helper, [1.9, 3.9]), [1, 4])
    with pytest.raises(TypeError, match="with dtypes that its signatures lack"):
        run(helper, np.ones((2, 2)), signature="(n)->(n)")


def test_a_value_that_has_changed_since_numba_compiled_it_in_is_refused(numba):
    factor = 2.0
    helper = numba.njit(lambda x: x * factor)
    read = type("FreeVar", (), {"name": "factor", "value": factor})()
    blocks = {0: SimpleNamespace(body=[SimpleNamespace(value=read)])}
    helper.overloads["float64"] = SimpleNamespace(type_annotation=SimpleNamespace(blocks=blocks))
    assert_array_equal(run(helper, [3.0]), [6])
    factor = 5.0
    with pytest.raises(TypeError, match="compiled for another value of factor"):
        run(helper, [3.0])


def test_typed_locals_are_refused(numba):
    with pytest.raises(TypeError, match="whose locals have Numba's types"):
        run(numba.njit(divided, locals={"x": "float32"}), [1.0])


def test_cache_guards_see_through_it(numba):
    table = np.ones(3)
    helper = numba.njit(lambda x: sum([x * table[i] for i in numba.prange(3)]))
    before = key_of(helper)
    assert before is not None and key_of(helper) == before
    table[0] = 2
    assert key_of(helper) not in (before, None)


def test_one_that_is_defined_inside_the_function_has_numbas_meaning_too(numba):
    def function(x):
        @numba.njit
        def count(y):
            return (y > -1) + (y > 1)

        return count(x)

    assert_array_equal(run(function, [-4.0, 0, 4]), [0, 1, 2])


def test_one_without_source_is_refused(numba):
    with pytest.raises(TypeError, match=r"under Numba.*has no source"):
        run(numba.njit(eval("lambda x: (x > -1) + (x > 1)")), [4.0])
