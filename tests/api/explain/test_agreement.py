"""A right result is not called wrong, and a wrong one is."""

import functools
import math
import random

import numpy as np
import pytest

import dasklinalg as dl
from dasklinalg._api.explain.namesakes import NAMESAKES
from dasklinalg._runtime import BlockTask
from tests.api.explain.helpers import normal, text_of
from tests.linalg.accuracy.calls import Setting, for_calls

pytestmark = pytest.mark.usefixtures("on_lapack")

TIME = np.linspace(0, 4, 12)
DESIGN = np.stack([np.ones(12), TIME], axis=1)


class Explaining:
    """In place of the package, with functions that explain their calls."""

    def __getattr__(self, name):
        return functools.partial(dl.explain, getattr(dl, name))


@pytest.fixture
def spoil(monkeypatch):
    """Has a function change the results of every block, whose last array holds the codes."""

    def install(change):
        solve = BlockTask._solve

        def wrongly(task, block):
            results, codes = solve(task, block)
            if not task.program.graph.calls_python:
                change(*results)
            return results, codes

        monkeypatch.setattr(BlockTask, "_solve", wrongly)

    return install


def by_a_few_percent(first, *others):
    first[...] = first + 1 if first.dtype.kind == "i" else first * 1.03


def awkward(stack):
    """Zero, singular, huge, tiny, missing, tied, graded and indefinite matrices."""
    x = np.atleast_3d(stack).copy()
    m, n = x.shape[1:]
    x[0], x[1], x[2, :, -1], x[3], x[4] = 0, 1, x[2, :, 0] / 3, x[3] * 1e15, x[4] * 1e-15
    x[5, 0, 0], x[6, -1, 0], x[7], x[8] = np.nan, np.inf, np.round(2 * x[7].real), np.eye(m, n)
    x[9], x[10] = x[9] * np.logspace(0, -6, n), -x[10]
    return x.reshape(stack.shape)


def test_every_function_has_a_plain_loop():
    functions = set(dl.eager.__all__) - {"jacobian", "vectorize"}
    assert functions == NAMESAKES.keys()


@for_calls()
@pytest.mark.parametrize(
    "setting", [Setting(5, 3, "float32"), Setting(3, 4, "complex128")], ids=str
)
def test_an_operation_agrees_with_its_namesake(call, setting):
    operands = call.draw(setting, 13)
    first = next(iter(operands))
    operands[first] = awkward(operands[first])
    report = call(operands, Explaining())
    assert report.matches_loop is True, report
    assert report.seconds > 0 and report.loop_seconds > 0


@for_calls()
def test_a_wrong_operation_disagrees(call, spoil):
    spoil(by_a_few_percent if "p_indices" not in call.options else lambda p, *_: p.fill(0))
    report = call(call.draw(Setting(4, 3, "float64"), 2), Explaining())
    assert report.matches_loop is False
    assert "DISAGREES" in text_of(report)


@pytest.mark.parametrize("dtype", ["uint8", "bool", "float16"])
@pytest.mark.parametrize("function", [dl.det, dl.eig, dl.svd, dl.inv, dl.matrix_rank])
def test_operands_that_a_namesake_would_take_differently(function, dtype):
    a = np.random.default_rng(0).integers(0, 4, (12, 3, 3)).astype(dtype)
    assert dl.explain(function, a).matches_loop is True


def decay(t, height, rate):
    return height * np.exp(-rate * t)


def series_with_gaps():
    y = decay(TIME, 3, 0.8) + 0.05 * normal(6, 12)
    y[0, 3], y[1], y[2, 1:], y[3, 5] = np.nan, np.nan, np.nan, y[3, 5] + 2
    y[4] = decay(TIME, 2, 0.5)
    return y


FITS = {
    "curve": lambda y: dl.explain(dl.curve_fit, decay, TIME, y),
    "bounded curve": lambda y: dl.explain(
        dl.curve_fit, decay, TIME, y, bounds=(0, [2.5, 9]), sigma=1 + TIME, loss="huber"
    ),
    "nnls": lambda y: dl.explain(dl.nnls, DESIGN, y),
    "huber": lambda y: dl.explain(dl.robust_regress, DESIGN, y),
    "bisquare": lambda y: dl.explain(dl.robust_regress, DESIGN, y, norm="bisquare"),
}


@pytest.mark.parametrize("name", FITS)
def test_a_fit_agrees_unless_it_is_wrong(name, spoil):
    report = FITS[name](series_with_gaps())
    assert report.matches_loop is True, report
    spoil(by_a_few_percent)
    assert FITS[name](series_with_gaps()).matches_loop is False


def leading_vector(a):
    return np.linalg.eigh(a @ a.T)[1][:, -1]


def contrast(x):
    return (x[0, 0] - x[0, 1]) / (x[0, 0] + x[0, 1] + 1) * x[1]


def hilbert_solution(a):
    return np.linalg.solve(1 / (np.arange(3) + np.arange(3)[:, None] + 30 + a * 1e-9), a[0])


def cancelling(a):
    return a.sum(axis=0) - a[0] - a[1] - a[2]


def tied(a):
    return a[0] if a[0, 0] * 0.1 * 3 - a[0, 0] * 0.3 > 0 else a[1]


def with_gaps(a):
    return a.mean(axis=0) + a.std()


def raising_for_nan(a):
    return a[int(abs(a[0, 0])) % 3] * math.sqrt(a[1, 1])


def singular(a):
    return np.linalg.solve(a[:, [0, 1, 1]] * [1, 1, 1 / 3], a[0])


A = normal(12, 3, 3)
GAPPY = np.where(normal(12, 3, 3, seed=1) > 1, np.nan, A)
DOCUMENTED = [
    (leading_vector, A),
    (contrast, (A * 50 + 128).astype(np.uint8)),
    (hilbert_solution, A),
    (cancelling, A * 1e9),
    (cancelling, A.astype(np.float32)),
    (tied, A),
    (with_gaps, np.ma.masked_invalid(GAPPY)),
    (raising_for_nan, GAPPY),
    (singular, A),
]


@pytest.mark.parametrize(("function", "a"), DOCUMENTED)
def test_a_documented_difference_is_none(function, a, cpu_backend):
    vectorized = dl.vectorize(function, signature="(n,n)->(n)")
    report = dl.explain(vectorized, a, backend=cpu_backend)
    assert report.matches_loop is True, report


@pytest.mark.parametrize(
    ("function", "a"),
    [x for x in DOCUMENTED if x[0] in (leading_vector, contrast, with_gaps, raising_for_nan)],
)
def test_a_documented_difference_hides_no_other(function, a, spoil):
    spoil(by_a_few_percent)
    assert dl.explain(dl.vectorize(function, signature="(n,n)->(n)"), a).matches_loop is False


@pytest.mark.parametrize(
    ("function", "signature", "x"),
    [
        (lambda a: np.linalg.eig(a)[1], "(n,n)->(n,n)", A),
        (lambda x: np.partition(x, 3), "(n)->(n)", normal(4, 300)),
        (lambda x: np.argsort(x)[:9], "(n)->(k)", normal(4, 300).round().astype(int)),
    ],
)
def test_an_order_that_is_free_is_not_called_wrong(function, signature, x):
    assert dl.explain(dl.vectorize(function, signature=signature), x).matches_loop is not False


def test_a_wrong_function_that_sorts_disagrees(spoil):
    spoil(by_a_few_percent)
    assert dl.explain(dl.vectorize(np.sort, signature="(n)->(n)"), A).matches_loop is False


@dl.vectorize(signature="(n)->(n),()")
def scaled(x):
    if x[0] > 9:
        raise ValueError("too large")
    return x * [1e6, 1, 1], x.argmax()


def one_small_entry(values, places, codes):
    values[values[:, 1] == 7, 2] *= 1 + 1e-6


def one_index(values, places, codes):
    places[values[:, 1] == 7] = 2


def one_nan(values, places, codes):
    values[values[:, 1] == 7, 0] = np.nan


def with_a_seven():
    x = np.ones((20, 3))
    x[13, 1] = 7
    return x


@pytest.mark.parametrize("change", [one_small_entry, one_index, one_nan])
def test_one_wrong_number_among_many_is_found(change, spoil):
    spoil(change)
    report = dl.explain(scaled, with_a_seven())
    assert report.matches_loop is False
    assert "20 items compared. The plain loop gives something else for item [13]." in text_of(
        report
    )


def test_the_largest_difference_is_given(spoil):
    spoil(lambda values, *_: np.putmask(values, values == 7, 7.25))
    text = text_of(dl.explain(scaled, with_a_seven()))
    assert "The largest difference is 0.25, in values up to 1e+06, at item [13]" in text


def test_an_exception_that_is_lost_disagrees(spoil):
    spoil(lambda *results: results[-1].fill(0))
    report = dl.explain(scaled, [[1, 2, 3], [10.0, 2, 3]])
    assert report.matches_loop is False
    assert "only the loop raises ValueError: too large" in text_of(report)


def test_an_item_that_needs_more_iterations_than_it_may_have_disagrees():
    @dl.vectorize(signature="()->()", max_iterations=5)
    def halvings(x):
        count = 0
        while x > 1:
            x, count = x / 2, count + 1
        return count

    report = dl.explain(halvings, [3.0, 1000.0])
    assert report.matches_loop is False
    assert "For item [1], only the loop gives an answer" in text_of(report)


def test_a_function_that_draws_random_numbers_is_not_compared():
    generator = random.Random(0)
    state = generator.getstate()
    noisy = dl.vectorize(lambda x: x + generator.random(), signature="()->()")
    report = dl.explain(noisy, normal(9), backend="python")
    assert report.matches_loop is not False
    assert "the loop answers differently each time" in text_of(report)
    assert generator.getstate() == state


def test_our_functions_act_at_once_in_the_plain_loop():
    kinds = []

    def length(a):
        determinant = dl.det(a)
        kinds.append(type(determinant))
        return determinant

    report = dl.explain(dl.vectorize(length, signature="(n,n)->()"), A)
    assert report.matches_loop is True
    assert kinds[-1] is np.float64
