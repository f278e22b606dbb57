"""The results of SciPy and NumPy, named tuples and dataclasses keep the names of their fields."""

import dataclasses
from typing import NamedTuple

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

import dasklinalg as dl
from dasklinalg import eager

X, Y = np.arange(6.0), np.random.default_rng(0).normal(size=(4, 6))
LINE = "slope", "intercept", "rvalue", "pvalue", "stderr"


class Ends(NamedTuple):
    low: float
    high: float


@dataclasses.dataclass
class Range:
    low: float
    high: float


def scalars(count, operands="(n)"):
    return f"{operands}->{','.join(['()'] * count)}"


def line(y):
    return stats.linregress(X, y)


def line_on_two_paths(y):
    if y[0] > 0:
        return stats.linregress(X, y)
    return stats.linregress(X, -y)


def range_on_two_paths(y):
    return Range(y[1], y[0]) if y[0] > y[1] else Range(y[0], y[1])


def check_fields(result, function, fields):
    assert result._fields == fields
    for place, field in enumerate(fields):
        assert result[place] is getattr(result, field)
        assert_allclose(result[place], [getattr(function(y), field) for y in Y])


@pytest.mark.parametrize("backend", ["lapack", "python"])
@pytest.mark.parametrize("module", [dl, eager])
@pytest.mark.parametrize(
    ("function", "fields"),
    [
        (line, LINE),
        (line_on_two_paths, (*LINE, "intercept_stderr")),
        (lambda y: stats.ttest_ind(X, y), ("statistic", "pvalue")),
        (lambda y: stats.ttest_ind(X, y), ("statistic", "pvalue", "df")),
        (lambda y: np.linalg.slogdet(y[:4].reshape(2, 2)), ("sign", "logabsdet")),
        (lambda y: Ends(y.min(), y.max()), ("low", "high")),
        (range_on_two_paths, ("low", "high")),
    ],
)
def test_fields_keep_their_names(function, fields, module, backend):
    result = module.vectorize(function, signature=scalars(len(fields)))(Y, backend=backend)
    check_fields(result.compute(), function, fields)


def test_a_kernel_gives_the_fields_of_linregress():
    result, info = dl.vectorize(line, signature=scalars(5))(Y, backend="simd", return_info=True)
    check_fields(result.compute(), line, LINE)
    assert not info.any()


@pytest.mark.parametrize("backend", ["lapack", "python"])
def test_the_factors_of_numpys_svd(backend):
    a = Y.reshape(4, 3, 2)
    svd = dl.vectorize(np.linalg.svd, signature="(m,n)->(m,m),(n),(n,n)")(a, backend=backend)
    assert svd._fields == ("U", "S", "Vh")
    assert_allclose(svd.S, np.linalg.svdvals(a))


@pytest.mark.parametrize("count", [4, 7])
def test_a_signature_with_too_few_or_too_many_outputs(count):
    with pytest.raises(ValueError, match=f"but its signature has {count}"):
        dl.vectorize(line, signature=scalars(count))(Y)


def test_a_callback_on_a_selection_keeps_the_names():
    inner = dl.vectorize(stats.linregress, signature=scalars(6, "(n),(n)"))

    def error(y):
        kept = y > y.min()
        return inner(X[kept], y[kept], backend="python").intercept_stderr

    expected = [stats.linregress(X[y > y.min()], y[y > y.min()]).intercept_stderr for y in Y]
    assert_allclose(dl.vectorize(error, signature="(n)->()")(Y, backend="lapack"), expected)


@pytest.mark.parametrize("backend", ["lapack", "python"])
@pytest.mark.parametrize("module", [dl, eager])
def test_a_plain_tuple_on_other_paths_takes_the_names(module, backend):
    def line_or_gap(y):
        if y[0] == Y[0, 0]:
            return (np.nan,) * 5
        if y[0] == Y[1, 0]:
            return 0, 0, 0, 1, 0
        return stats.linregress(X, y)

    result = module.vectorize(line_or_gap, signature=scalars(5))(Y, backend=backend).compute()
    assert result._fields == LINE
    assert_array_equal(result.pvalue[:2], [np.nan, 1])
    assert_allclose(result.slope[2:], [line(y).slope for y in Y[2:]])


def test_inside_a_function_the_result_is_scipys_own():
    slope = dl.vectorize(lambda y: line(y)._asdict()["slope"], signature="(n)->()")
    assert_allclose(slope(Y, backend="lapack"), [line(y).slope for y in Y])


def test_explain_compares_the_further_fields_too():
    assert dl.explain(dl.vectorize(line, signature=scalars(6)), Y, backend="lapack").matches_loop


def test_a_plain_tuple_after_a_loop_that_may_return_a_named_one():
    @dl.vectorize(signature=scalars(2))
    def first_rise(y):
        i = 0
        while i < 3:
            if y[i] < y[i + 1] - 1:
                return Ends(y[i], y[i + 1])
            if y[i] > 1:
                return y[i], np.inf
            i += 1
        return np.nan, np.nan

    series = np.array([[0, 0, 2, 0], [0, 0, 0, 0], [2.0, 0, 0, 0]])
    found = first_rise(series, backend="lapack").compute()
    assert_array_equal([found.low, found.high], [[0, np.nan, 2], [2, np.nan, np.inf]])


@pytest.mark.parametrize(
    "use", [lambda x: x.low, lambda x: isinstance(x, Ends), lambda x: hasattr(x, "low")]
)
def test_a_field_that_a_plain_tuple_would_lack_is_refused(use):
    def low(y):
        return use(Ends(y[0], y[1]) if y[0] > 0 else (0.0, 0.0))

    with pytest.raises(TypeError, match=r"several things \(tuple, Ends\)"):
        dl.vectorize(low, signature="(n)->()")(Y)
