"""``backend="python"``."""

import bdb
import itertools
import pickle
import random
import threading
import warnings
import weakref
from fractions import Fraction

import dask
import dask.array as da
import numpy as np
import pytest
import scipy.linalg
import scipy.stats
from numpy.testing import assert_allclose, assert_array_equal

import dasklinalg as dl
from dasklinalg import eager
from tests.api.calls.helpers import never_computing, stack
from tests.frontend.one_answer import kinds
from tests.runtime.cluster.clusters import gather, worker_processes

X = np.arange(24.0).reshape(8, 3)


def lazily(function, signature, *operands, **keywords):
    arrays = (da.from_array(x, 3, asarray=False) if np.ndim(x) else x for x in operands)
    return dl.vectorize(function, signature=signature)(
        *arrays, backend="python", **keywords
    ).compute(scheduler="sync")


def eagerly(function, signature, *operands, **keywords):
    return eager.vectorize(function, signature=signature)(*operands, backend="python", **keywords)


def opaque(x):
    """A float, by a way that no tracer can go."""
    return float(np.frombuffer(np.asarray(x, float).tobytes())[0])


@pytest.fixture(params=[lazily, eagerly])
def run(request):
    return request.param


def test_any_function_runs(run):
    def halves(x, over):
        fractions = [Fraction(opaque(value)) / over for value in x[:2]]
        return [part.numerator for part in fractions], str(fractions[0]).isdigit()

    numerators, is_whole = run(halves, "(n)->(k),()", X[:3], over=2)
    assert_array_equal(numerators, np.array([[0, 1], [3, 2], [3, 7]]), strict=True)
    assert_array_equal(is_whole, np.array([True, False, True]), strict=True)


def picky(x):
    if opaque(x) in (12, 15):
        raise KeyError("no such station")
    return x * 1j, 1, True


def test_an_exception_costs_only_its_item(run):
    (scaled, one, true), info = run(picky, "(n)->(n),(),()", X, return_info=True)
    failed = np.isin(np.arange(8), (4, 5))
    assert info.dtype == np.int32 and kinds(info) == ["KeyError" if x else 0 for x in failed]
    assert_array_equal(scaled.imag, np.where(failed[:, None], np.nan, X))
    assert_array_equal([one, true], [np.where(failed, -1, 1), ~failed])
    assert_array_equal(run(picky, "(n)->(n),(),()", X, on_error="nan")[1], one)


def test_the_error_has_indices_the_users_line_and_the_cause(run):
    line = picky.__code__.co_firstlineno + 2
    message = rf"picky failed at batch index \(4,\): KeyError: 'no .*\n.*_loop.py\", line {line}\n"
    with pytest.raises(dl.BatchError, match=message) as caught:
        run(picky, "(n)->(n),(),()", X)
    assert caught.value.indices == [(4,), (5,)]
    assert type(caught.value.__cause__) is KeyError


def test_a_function_that_always_raises(run):
    def broken(x):
        return x.no_such_method()

    with pytest.raises(dl.BatchError, match="AttributeError"):
        run(broken, "(n)->()", X)
    assert_array_equal(run(broken, "(n)->(n)", X, on_error="nan"), X * np.nan)
    with pytest.raises(ValueError, match="the length of 'k' is unknown"):
        run(broken, "(n)->(k)", X, on_error="nan")


def test_quitting_a_debugger_is_no_failure_of_an_item():
    def debugged(x):
        raise bdb.BdbQuit

    with pytest.raises(bdb.BdbQuit):
        eagerly(debugged, "(n)->()", X, on_error="nan")


def test_operands_are_private_copies_with_nan_for_masks(run):
    def spoil(x, shared):
        shared += np.nansum(x)
        x[:] = 0
        return shared[0] / np.float64(opaque(x) + 1) + 0 * np.exp(-np.float64(1) / 0)

    x, shared = np.ma.masked_equal(X.astype(">i2"), 4), np.ones(1)
    assert_array_equal(run(spoil, "(n),(1)->()", x, shared), x.sum(1) + 1)
    assert_array_equal(x.data, X)
    assert shared == 1


@pytest.mark.parametrize(
    "step", [dl.inv, eager.inv, dl.vectorize(dl.inv, signature="(n,n)->(n,n)")]
)
def test_our_functions_inside_act_at_once_and_give_their_codes(step):
    a = np.array([2 * np.eye(2), np.ones((2, 2)), np.full((2, 2), np.nan)])

    def corner(a):
        return opaque(step(a))

    for run in lazily, eagerly:
        values, info = run(corner, "(n,n)->()", a, return_info=True)
        assert_array_equal([values, info], [[0.5, np.nan, np.nan], [0, 2, -1]])
        with pytest.raises(dl.BatchError, match=r"\(1,\).*pivot 2 is zero.*\n.*test_plain_loop"):
            run(corner, "(n,n)->()", a)


def test_a_caught_failure_of_a_step_is_forgotten(run):
    inner = dl.vectorize(np.linalg.cholesky, signature="(n,n)->(n,n)")

    def guarded(a):
        try:
            return opaque(inner(a, backend="lapack"))
        except np.linalg.LinAlgError:
            return opaque(dl.det(a))

    values, info = run(guarded, "(n,n)->()", np.array([[[4.0]], [[-3.0]]]), return_info=True)
    assert_array_equal([values, info], [[2, -3], [0, 0]])
    _, info = run(
        lambda a: inner(a, backend="lapack"), "(n,n)->(n,n)", np.diag([1.0, -1.0]), return_info=True
    )
    assert info == 2


@pytest.mark.parametrize("svdvals", [np.linalg.svdvals, scipy.linalg.svdvals])
def test_missing_data_is_no_failure_of_numpys_linear_algebra(svdvals, run):
    a = stack(3, 2, 2)
    a[1] = np.nan
    assert np.isnan(run(svdvals, "(n,n)->(n)", a)).any(1).tolist() == [False, True, False]
    assert run(svdvals, "(n,n)->(n)", a, return_info=True).info.tolist() == [0, -1, 0]


def test_the_configuration_reaches_only_vectorized_functions():
    first = dl.vectorize(opaque, signature="(n)->()")
    with dask.config.set({"dasklinalg.backend": "python"}):
        assert_array_equal(first(X).compute(), X[:, 0])
        assert dl.det([[2.0]]).compute() == 2
    with pytest.raises(ValueError, match="backend='python' is for vectorized functions"):
        dl.det([[2.0]], backend="python")
    with pytest.raises(TypeError):
        first(X)


def test_values_decide_the_dtype_together():
    def mixed(x):
        return x[0] / 24 if opaque(x) == 12 else 0

    assert_array_equal(eagerly(mixed, "(n)->()", X), 0.5 * (X[:, 0] == 12), strict=True)
    with pytest.raises(ValueError, match=r"to be int64, which cannot hold the 0\.5"):
        lazily(mixed, "(n)->()", X)


def test_a_python_number_has_no_precision_of_its_own(run):
    def first(x):
        return x[0] if opaque(x) else 0.1

    expected = np.array([0.1, *X[1:, 0]], "f4")
    assert_array_equal(run(first, "(n)->()", X.astype("f4")), expected, strict=True)


def test_samples_reach_the_branch_for_missing_data_and_compute_nothing():
    def peak(x):
        return np.nan if np.isnan(opaque(x)) else x.argmax()

    with never_computing():
        result = dl.vectorize(peak, signature="(n)->()")(
            da.from_array(np.where(X == 3, np.nan, X)), backend="python"
        )
    assert_array_equal(result.compute(), [2, np.nan, *[2] * 6])


def test_a_function_that_takes_only_its_own_data():
    def look_up(x):
        return {"codes": {key: [key, 7] for key in range(1000, 1024)}[opaque(x)]}

    result = lazily(look_up, "(n)->(k)", X + 1000)
    assert_array_equal(result["codes"][2], np.array([1006, 7]), strict=True)


FORMS = {
    "numpy": lambda x: x,
    "at hand": lambda x: da.from_array(x, (3, 3)),
    "lazy": lambda x: da.from_array(x, (3, 2)) + 0,
    "unknown sizes": lambda x: (y := da.from_array(x, (3, 3)))[y[:, 0] >= 0],
}


@pytest.mark.parametrize("form", FORMS)
def test_the_function_sees_only_the_users_data(form, tmp_path):
    def logged(x):
        first = opaque(x)
        with open(tmp_path / "seen", "a") as log:
            print(first, file=log)
        if first < 9:
            raise KeyError("land")
        return [first, scipy.stats.pearsonr(x, [1, 2, 4]).statistic > 0]

    lazy = dl.vectorize(logged, signature="(n)->(k)")
    with warnings.catch_warnings(action="error"):
        found = lazy(FORMS[form](X), backend="python", on_error="nan").compute(scheduler="sync")
    assert_array_equal(found[:, 0], np.where(X[:, 0] < 9, np.nan, X[:, 0]))
    assert set(np.loadtxt(tmp_path / "seen")) == set(X[:, 0])


def test_a_written_nan_makes_room_although_no_sample_returns_it():
    def peak(x):
        place = np.nan
        if opaque(x) < 20:
            place = x.argmax()
        return place, len(x)

    lazy = dl.vectorize(peak, signature="(n)->(),()")
    place, length = lazy(FORMS["lazy"](X), backend="python").compute()
    assert_array_equal(place, [*[2] * 7, np.nan], strict=True)
    assert length.dtype == np.int64


def test_a_loop_that_ends_only_for_the_users_data():
    def halvings(x):
        value, count = opaque(x), 0
        while value != 1:
            value, count = value / 2, count + 1
        return count

    assert_array_equal(lazily(halvings, "()->()", np.array([1.0, 8.0])), [0, 3])


def test_no_items(run):
    assert run(lambda x: [opaque(x)] * 2, "(n)->(k)", X[:0]).shape == (0, 2)


@pytest.mark.parametrize(
    ("function", "error", "message"),
    [
        (lambda x: x[: 1 + (opaque(x) == 9)], ValueError, r"shape \(2,\), .* promises \(k=1\)"),
        (lambda x: None if opaque(x) == 9 else x, TypeError, "returned None"),
        (lambda x: ["text"], TypeError, "must be numbers"),
        (lambda x: (x, x) if opaque(x) == 9 else x, ValueError, "returned 2 outputs"),
        (lambda x: {"a" if opaque(x) == 9 else "b": x}, ValueError, "name its outputs alike"),
    ],
)
def test_outputs_that_do_not_fit_are_errors_whatever_on_error_says(function, error, message):
    with pytest.raises(error, match=message):
        eagerly(function, "(n)->(k)", X, on_error="nan")


def test_keys_may_come_in_any_order(run):
    result = run(lambda x: {"a": 1, "b": 2} if opaque(x) % 2 else {"b": 2, "a": 1}, "(n)->(),()", X)
    assert_array_equal([result["a"], result["b"]], [[1] * 8, [2] * 8])


def test_random_numbers_and_counters_are_those_of_a_loop():
    rng, counter = np.random.default_rng(5), iter(range(100))
    drawing = dl.vectorize(lambda x: (rng.random(), next(counter)), signature="(n)->(),()")
    draws, counts = drawing(X, backend="python").compute()
    again, _ = drawing(X, backend="python").compute()
    assert_array_equal([*draws, *again], np.random.default_rng(5).random(16))
    assert_array_equal(counts, np.arange(8))


@pytest.mark.parametrize(
    "drawing",
    [
        lambda: np.random.default_rng(0).random,
        lambda: np.random.RandomState(0).rand,
        lambda: np.random.PCG64(0).random_raw,
        lambda: random.Random(0).random,
    ],
)
def test_blocks_in_other_processes_draw_numbers_of_their_own(drawing):
    def twice():
        draw = drawing()
        noise = dl.vectorize(lambda x: float(draw()), signature="()->()")
        calls = [noise(da.zeros(6, chunks=2), backend="python") for _ in range(2)]
        return [*itertools.chain(*(pickle.loads(pickle.dumps(x)).compute() for x in calls))]

    assert len(set(twice())) == 12
    assert twice() == twice()


def test_a_lazy_call_reads_what_the_function_closes_over_at_the_call():
    offsets, results = np.zeros(3), []
    shift = dl.vectorize(lambda x: opaque(x + offsets), signature="(n)->()")
    lazy = da.from_array(X)
    for _ in range(2):
        results.append(shift(lazy, backend="python"))
        offsets += 1
    assert_array_equal(dask.compute(*results), [X[:, 0], X[:, 0] + 1])


def test_what_cannot_be_pickled_still_runs_here(run):
    lock = threading.Lock()

    def locked(x):
        with lock:
            return opaque(x)

    assert_array_equal(run(locked, "(n)->()", X), X[:, 0])


CELL = """
class Refused(Exception):
    pass

class Model:
    @dl.vectorize(signature="(n)->(),()")
    def apply(self, x):
        if x.tolist()[0] == 15:
            raise Refused("too warm")
        return {"scaled": SCALE * x.sum(), "noise": rng.random()}

    def scale(self):
        return SCALE

SCALE, rng = 2, np.random.default_rng(0)
"""


def test_a_function_from_a_notebook_cell_runs_on_a_cluster():
    cell = {"__name__": "__main__", "dl": dl, "np": np}
    exec(CELL, cell)
    model, x = cell["Model"](), da.from_array(X, (2, 3))
    filled = model.apply(x, backend="python", on_error="nan")
    cell["SCALE"] = 3
    assert model.scale() == 3
    with worker_processes(1) as client:
        scaled, noise = gather(client, filled.values())
        with pytest.raises(dl.BatchError, match=r'\(5,\): Refused: too warm.*\n.*g>", line 9'):
            gather(client, model.apply(x, backend="python").values())
    assert_allclose(scaled, np.where(X[:, 0] == 15, np.nan, 2 * X.sum(1)))
    assert len(set(noise)) == 8


def test_an_array_that_is_used_again_keeps_each_items_values(run):
    scratch, total = np.zeros(3), np.zeros(())

    def doubled(x):
        total[...] = opaque(x)
        return np.multiply(x, 2, out=scratch), total

    twice, first = run(doubled, "(n)->(n),()", X)
    assert_array_equal(twice, 2 * X)
    assert_array_equal(first, X[:, 0])


@pytest.mark.parametrize("holder", [lambda *x: x, lambda *x: dict(zip("abc", x, strict=False))])
@pytest.mark.parametrize("count", [2, 3])
def test_returns_may_change_their_types_from_item_to_item(holder, count):
    numbers = [1, 2, np.float32(0.5), np.float32(3), True, 2.25, np.array(7), np.array(8), 3, 2**40]

    def outputs(i):
        if i % 7 == 3:
            raise StopIteration
        pair = [[i, 1], np.float32([i, 2]), np.ma.masked_equal([i, 3.0], 3)][i // 4 % 3]
        return holder(*(numbers[i % 10], numbers[i // 3 % 10], pair)[:count])

    signature = "()->(),(),(2)"[: 9 if count == 2 else None]
    found = eagerly(lambda i: outputs(int(i)), signature, np.arange(60), on_error="nan")
    for place, column in enumerate(found.values() if hasattr(found, "keys") else found):
        for i, value in enumerate(column):
            own = [np.nan] * 3 if i % 7 == 3 else outputs(i)
            own = [*own.values()] if isinstance(own, dict) else own
            assert_array_equal(value, np.ma.filled(own[place], np.nan))


def test_a_call_that_is_going_to_raise_stops_early():
    tried = []
    with pytest.raises(dl.BatchError, match="At least 99 more") as caught:
        eagerly(lambda x: tried.append(x)[0], "()->()", np.arange(1000.0))
    assert len(tried) == len(caught.value.indices) == 100


def test_failed_items_do_not_keep_their_variables():
    alive, counts = weakref.WeakSet(), []

    def failing(x):
        alive.add(scratch := threading.Event())
        counts.append(len(alive))
        raise KeyError(scratch.is_set())

    eagerly(failing, "()->()", np.zeros(300), on_error="nan")
    assert max(counts) < 5


def test_items_come_in_order_and_only_where_they_are_wanted():
    seen, wanted = [], np.arange(6).reshape(3, 2) != 3
    wide, rows = np.arange(2.0)[:, None] * np.ones(20_000), np.arange(3.0)[:, None]
    eagerly(lambda x, y: seen.append(2 * y + x[0]) or 0, "(n),()->()", wide, rows, where=wanted)
    assert seen == [0, 1, 2, 4, 5]


def test_the_caller_of_an_inner_loop_can_catch_either_class():
    inner = dl.vectorize(picky, signature="(n)->(n),(),()")

    def guarded(x, kind):
        try:
            return inner(x)[1]
        except kind:
            return 0

    for kind in KeyError, dl.BatchError:
        assert_array_equal(eagerly(guarded, "(n)->()", X, kind=kind), [1, 1, 1, 1, 0, 0, 1, 1])


@pytest.mark.parametrize("shape", [(2, 2), (3, 3), (12, 12), (5, 3), (3, 5)])
@pytest.mark.parametrize(
    "step",
    [
        lambda a: np.linalg.eigh(a @ a.T + np.diag(np.arange(len(a)) + 1.0)),
        lambda a: scipy.linalg.eigh(a.T @ a + np.diag(np.arange(a.shape[1]) + 1.0), lower=False),
        lambda a: np.linalg.svd(a, full_matrices=False),
        lambda a: scipy.linalg.svd(a[:, : len(a) + 1] if len(a) < 4 else a[: a.shape[1] + 1]),
    ],
)
def test_signs_are_those_of_a_kernel(step, shape):
    a = np.random.default_rng(0).normal(size=(20, *shape))
    a[0, :2, :2] = [[2, 1], [1, 2]]
    flat = eager.vectorize(
        lambda a: np.concatenate([x.ravel() for x in step(a)]), signature="(m,n)->(k)"
    )
    assert_allclose(flat(a, backend="python"), flat(a, backend="lapack"), atol=1e-9)


def ranks_by_function(x):
    return np.argsort(np.argsort(x, kind="quicksort"))


def ranks_by_method(x):
    order = x.argsort()
    return order.argsort()


def ranks_along_an_axis(x):
    return x.reshape(-1, 1).argsort(axis=0).ravel().argsort()


@pytest.mark.parametrize("length", [60, 600])
@pytest.mark.parametrize("form", ["ties", "no ties", "nan", "extremes", "integers", "masked"])
@pytest.mark.parametrize("ranks", [ranks_by_function, ranks_by_method, ranks_along_an_axis])
def test_argsort_is_stable_as_in_a_kernel(ranks, form, length):
    noise = np.random.default_rng(0).random((3, length))
    x = {
        "ties": noise.round(1),
        "no ties": noise,
        "nan": np.where(noise < 0.3, np.nan, noise),
        "extremes": np.array([np.nan, -np.inf, -0.0, 0.0, np.inf])[(5 * noise).astype(int)],
        "integers": (3 * noise).astype(np.int32),
        "masked": np.ma.masked_array(noise.round(1), noise < 0),
    }[form]
    expected = np.asarray(x).argsort(kind="stable").argsort()
    assert_array_equal(eagerly(ranks, "(n)->(n)", x), expected)


def test_argsort_still_checks_its_kind():
    with pytest.raises(ValueError, match="kind"):
        eagerly(lambda x: x.argsort(kind="best"), "(n)->(n)", X)
