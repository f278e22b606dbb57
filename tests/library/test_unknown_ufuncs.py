"""Any ufunc runs in a vectorized function, in its own loop if we have no steps for it."""

import warnings

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import special

from dasklinalg import eager
from tests.frontend.oracle import as_list, assert_as_numpy, assert_close, draw

pytestmark = pytest.mark.filterwarnings("ignore")


def ufuncs_of(module):
    found = {x.__name__: x for x in vars(module).values() if isinstance(x, np.ufunc)}
    return [found[name] for name in sorted(found)]


SPECIAL = ufuncs_of(special)
OF_NUMPY = [x for x in ufuncs_of(np) if x is not np.isnat and not x.signature]


def operands_for(ufunc, codes):
    """Orders and counts come first in SciPy's functions, and the points last."""
    columns = [[2, 3, 1, 2, 4], [3, 4, 2, 3, 5], [0.5, 0.25, 0.75, 0.125, 0.375]]
    chosen = [columns[min(i, 2)] for i in range(ufunc.nin - 1)] + [columns[2]]
    return [
        np.array(columns[0] if code in "ilqp" else column, code) * (1 + 0.25j if code == "D" else 1)
        for code, column in zip(codes, chosen, strict=True)
    ]


def loops_of(ufunc):
    codes = {types.partition("->")[0] for types in ufunc.types}
    # In single precision, SciPy's iteration for the spheroidal functions may never end.
    wanted = "d" if ufunc.__name__.startswith(("obl_", "pro_")) else "fdDilqp"
    return sorted(x for x in codes if set(x) <= set(wanted))


@pytest.mark.parametrize("ufunc", SPECIAL + OF_NUMPY, ids=lambda x: x.__name__)
def test_every_loop_of_every_ufunc(ufunc):
    widest = {"d", np.dtype(np.int64).char}
    loops = [x for x in loops_of(ufunc) if ufunc in SPECIAL or set(x) <= widest]
    assert loops
    for codes in loops:
        operands = operands_for(ufunc, codes)
        assert_as_numpy(lambda *items: ufunc(*items), *operands, backend="lapack")


@pytest.mark.slow
@pytest.mark.parametrize("part", range(8))
def test_every_special_function_in_a_kernel(part):
    ufuncs = [x for x in SPECIAL[part::8] if "d" * x.nin in loops_of(x)]

    def function(n, m, x):
        return np.array(
            [y for ufunc in ufuncs for y in as_list(ufunc(*[n, m, x, x, x, x][: ufunc.nin - 1], x))]
        )

    assert_as_numpy(function, *operands_for(special.betainc, "ddd"), backend="simd")


def in_place(x):
    y = np.ones_like(x)
    special.j1(x, out=y)
    return y


def where_positive(x):
    return np.nextafter(x, 9, out=np.zeros_like(x), where=x > 0)


def with_two_targets(x):
    sine, cosine = np.zeros((2, 4))
    special.sici(abs(x), out=(sine, cosine))
    return sine - cosine


CASES = {
    "broadcasting": lambda x: special.jv(np.arange(3.0)[:, None], x),
    "a number of Python": lambda x: special.jv(2, x) + special.stdtr(float(x[0]) ** 2 + 1, x),
    "an integer order": lambda x: special.eval_legendre((x > 0).sum(), x),
    "several outputs": lambda x: np.stack(special.airy(x)),
    "integer outputs": lambda x: np.frexp(x)[1],
    "complex": lambda x: special.wofz(x + 1j) + special.erf(x * 1j) + special.gamma(x + 2j),
    "dtype": lambda x: special.i0e(x, dtype=np.float64),
    "outer": lambda x: special.beta.outer(abs(x), abs(x[:2])),
    "reduce": lambda x: special.agm.reduce(abs(x)) + np.gcd.reduce((abs(x) * 9).astype(int)),
    "accumulate": lambda x: special.agm.accumulate(abs(x)),
    "a selection": lambda x: special.k0(x[x > 0]).sum(),
    "wrapped in Python": lambda x: special.zeta(abs(x) + 1.5, 2) + special.jvp(1, x),
    "in place": in_place,
    "where": where_positive,
    "two targets": with_two_targets,
}


@pytest.mark.parametrize("dtype", ["f", "d"])
@pytest.mark.parametrize("case", CASES)
def test_the_ways_to_call_one(case, dtype, cpu_backend):
    assert_as_numpy(CASES[case], draw((19, 4), dtype), backend=cpu_backend, eps=np.finfo(dtype).eps)


def test_no_entries():
    assert_as_numpy(lambda x: special.k0(x[:0]).sum() + x, draw((19, 4), "d"), backend="cpu")


def test_a_generalized_ufunc(backend):
    from numpy.linalg._umath_linalg import slogdet

    assert_as_numpy(lambda a: slogdet(a), draw((19, 2, 3, 3), "d"), backend=backend)


def test_integers_give_float64_as_for_any_elementary_function(cpu_backend):
    k = np.arange(200, dtype=np.uint8)
    found = eager.vectorize(lambda k: special.j0(k), signature="()->()")(k, backend=cpu_backend)
    assert_close([found], [special.j0(k.astype(float))])


def test_a_gap_flows_through_it(cpu_backend):
    x = np.ma.masked_less(draw((9, 4), "d"), -0.5)
    run = eager.vectorize(lambda x: special.j0(x).sum(), signature="(n)->()")
    assert_allclose(run(x, backend=cpu_backend), special.j0(x).sum(axis=1).filled(np.nan))


def test_an_operand_that_all_share(cpu_backend):
    t, x = np.linspace(0, 9, 11), draw((37,), "d")
    run = eager.vectorize(lambda x, t: x * special.j0(t), signature="(),(n)->(n)")
    assert_array_equal(run(x, t, backend=cpu_backend), x[:, None] * special.j0(t))


def by_scipys_state(x):
    with special.errstate(all="raise"):
        try:
            return special.k0(x)
        except special.SpecialFunctionError:
            return -1.0


def by_numpys_state(x):
    with np.errstate(over="raise"):
        try:
            return np.nextafter(np.where(x > 0, x, np.finfo(float).max), np.inf)
        except FloatingPointError:
            return -1.0


def by_a_filter(x):
    with warnings.catch_warnings(action="error"):
        try:
            return np.nextafter(np.where(x > 0, x, np.finfo(float).max), np.inf)
        except RuntimeWarning:
            return -1.0


@pytest.mark.parametrize("function", [by_scipys_state, by_numpys_state, by_a_filter])
def test_it_raises_where_the_error_state_says(function, cpu_backend):
    x = np.linspace(-1, 1, 21)
    found = eager.vectorize(function, signature="()->()")(x, backend=cpu_backend)
    assert_array_equal(found, [function(each) for each in x])
    assert (found == -1).sum() == 11


def test_numpys_error_state_does_not_reach_what_scipy_keeps_quiet():
    def function(x):
        with np.errstate(all="raise"):
            try:
                return special.k0(x)
            except FloatingPointError:
                return -1.0

    x = np.array([-1.0, 0, 1])
    assert_array_equal(eager.vectorize(function, signature="()->()")(x), list(map(function, x)))


def test_operands_that_have_no_loop_raise_as_in_numpy():
    with pytest.raises(TypeError, match="not supported for the input types"):
        eager.vectorize(lambda x: special.j0(x * 1j), signature="()->()")(np.ones(3))


def test_objects_that_are_no_real_numbers_are_an_error():
    ufunc = np.frompyfunc(lambda x: x * 1j, 1, 1)
    with pytest.raises(TypeError, match="must fit float64"):
        eager.vectorize(lambda x: ufunc(x), signature="()->()")(np.ones(3))
