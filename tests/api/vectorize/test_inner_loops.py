"""A call with ``backend="python"`` inside a compiled function."""

import collections
import pickle
import threading

import dask
import dask.array as da
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import dasklinalg as dl
from dasklinalg import eager
from tests.api.calls.helpers import never_computing

X = np.arange(24.0).reshape(8, 3)
FIRST = X[:, 0]


def looped(function, signature):
    """What a user writes for a function that cannot be compiled."""
    vectorized = dl.vectorize(function, signature=signature)
    return lambda *operands, **keywords: vectorized(*operands, backend="python", **keywords)


def opaque(x):
    return np.frombuffer(np.asarray(x, float).tobytes()).reshape(np.shape(x))[()]


def run(function, signature, /, *operands, backend="lapack", **keywords):
    return eager.vectorize(function, signature=signature)(*operands, backend=backend, **keywords)


def fussy(x):
    if opaque(x)[0] == 6:
        raise KeyError("no such station")
    if opaque(x)[0] == 9:
        raise OSError(2, "no such file")
    return opaque(x).sum()


each_route = pytest.mark.parametrize("route", ["lapack", "simd", "python"])


@each_route
def test_it_sees_only_the_items_and_iterations_that_take_its_path(route):
    seen = []
    halved = looped(lambda v: seen.append(float(opaque(v))) or opaque(v) / 2, "()->()")

    def job(x):
        value = x[0]
        if value != 12:
            while value > 5:
                value = halved(value)
        return value

    found = run(job, "(n)->()", X, where=FIRST != 21, backend=route)
    assert_array_equal(found, [0, 3, 3, 4.5, 12, 3.75, 4.5, np.nan])
    assert sorted(seen) == [6, 7.5, 9, 9, 15, 18]


def test_a_path_that_no_item_takes_is_never_tried(tmp_path):
    place = looped(lambda x: (tmp_path / "called").write_text(str(opaque(x))), "(n)->()")
    assert_array_equal(run(lambda x: x[place(x)] if x[0] < 0 else x[0], "(n)->()", X), FIRST)
    assert not (tmp_path / "called").exists()


def test_a_path_that_no_sample_takes_is_exact_or_an_error():
    def job(x, function):
        return x[function(x)] if x[0] == 1 else 0.0

    x = np.repeat(np.arange(5000.0)[:, None], 2, 1) * [1, 7]
    assert run(job, "(n)->()", x, function=looped(lambda x: len(opaque(x)) - 1, "(n)->()"))[1] == 7
    for value in 1j, 2**53 + 1:
        function = looped(lambda x, value=value: value * len(opaque(x[:1])), "(n)->()")
        with pytest.raises(ValueError, match="float64, which cannot hold"):
            run(job, "(n)->()", x, function=function)


def test_names_that_no_sample_shows_are_found_too():
    named = looped(lambda x: {"low": opaque(x)[0], "high": opaque(x)[-1]}, "(n)->(),()")
    found = run(lambda x: named(x)["high"] if x[0] < 0 else x[0], "(n)->()", X)
    assert_array_equal(found, FIRST)


@each_route
def test_outputs_of_any_kind_have_their_names_and_lengths(route):
    Found = collections.namedtuple("Found", "place is_odd turned pair")

    def describe(x):
        first = int(opaque(x)[0])
        return Found(first % 2, first % 2 == 1, first * 1j, np.float32([first, 1]))

    described = looped(describe, "(n)->(),(),(),(k)")

    def job(x):
        found = described(x)
        return x[found.place], found.place, ~found.is_odd, found.turned, found.pair

    expected = zip(*[(x[describe(x)[0]], *describe(x)) for x in X], strict=True)
    chosen, place, is_odd, turned, pair = map(np.array, expected)
    found = run(job, "(n)->(),(),(),(),(k)", X, backend=route)
    for ours, theirs in zip(found, (chosen, place, ~is_odd, turned, pair), strict=True):
        assert_array_equal(ours, theirs, strict=True)


@each_route
def test_an_exception_fails_its_item_unless_a_handler_takes_it(route):
    total = looped(fussy, "(n)->()")

    def job(x):
        try:
            return total(x)
        except KeyError:
            return -5.0

    found, info = run(job, "(n)->()", X, backend=route, return_info=True)
    assert_array_equal(found, [3, 12, -5, np.nan, *X[4:].sum(1)])
    assert_array_equal(
        info, run(fussy, "(n)->()", X, backend="python", return_info=True).info * (FIRST == 9)
    )
    with pytest.raises(dl.BatchError, match=r"\(3,\).*no such file") as caught:
        run(job, "(n)->()", X, backend=route)
    assert isinstance(caught.value.__cause__, FileNotFoundError)


@each_route
def test_stacks_masks_and_a_policy_of_its_own(route):
    total = looped(fussy, "(n)->()")

    def job(rows):
        found, info = total(rows, where=rows[:, 0] != 3, return_info=True)
        return found, np.sign(info), total(rows[:1], on_error="nan")[0]

    found, signs, first = run(job, "(m,n)->(m),(m),()", X.reshape(4, 2, 3), backend=route)
    assert_array_equal(found.ravel(), [3, np.nan, np.nan, np.nan, *X[4:].sum(1)])
    assert_array_equal(signs.ravel(), [0, -1, 1, 1, 0, 0, 0, 0])
    assert_array_equal(first, [3, np.nan, 39, 57])


@each_route
def test_keywords_may_be_constants_or_data(route):
    def weighted(x, weights, count, label):
        assert type(count) is int
        return opaque(x)[:count] @ opaque(weights)[:count] + len(label)

    inner = looped(weighted, "(n)->()")

    def job(x):
        return inner(x, weights=x + 1, count=2 if x[0] > 9 else 1, label="four")

    expected = [weighted(x, x + 1, 2 if x[0] > 9 else 1, "four") for x in X]
    assert_array_equal(run(job, "(n)->()", X, backend=route), expected)


def test_data_that_cannot_be_handed_over_is_refused_with_the_remedy():
    inner = looped(lambda x, pair: opaque(x)[0] + pair[0], "(n)->()")
    with pytest.raises(TypeError, match="Pass data as operands"):
        run(lambda x: inner(x, pair=(x[0], x[1])), "(n)->()", X)


@each_route
def test_selections_arrive_as_their_entries_alone(route):
    ranks = looped(lambda x, y: (np.argsort(-opaque(x)) + opaque(y), len(x)), "(n),(n)->(n),()")
    root = looped(lambda v: opaque(v) ** 0.5 if v > 0 else [][0], "()->()")

    def job(x):
        is_kept = x % 4 != 0
        found, count = ranks(x[is_kept], x[::-1][is_kept[::-1]])
        return found @ x[is_kept] + 1000 * count + root(x[x > 0]).sum()

    def expected(x):
        kept = x[x % 4 != 0]
        return (np.argsort(-kept) + kept[::-1]) @ kept + 1000 * len(kept) + np.sqrt(x).sum()

    assert_allclose(run(job, "(n)->()", X, backend=route), list(map(expected, X)))


def test_a_selection_must_fit_the_signature():
    last = looped(lambda pair: opaque(pair)[1], "(2)->()")
    found = run(lambda x: last(x[x % 2 == 0]), "(n)->()", X, on_error="nan")
    assert_array_equal(found, np.where(FIRST % 2, np.nan, X[:, 2]))


@each_route
def test_integers_and_gaps_have_the_rules_of_a_kernel(route):
    inner = looped(lambda x: opaque(x[0] - x.mean()) + opaque(x[0] - x[-1]), "(n)->()")
    bands = X.astype(np.uint8)
    assert_array_equal(run(lambda x: inner(x), "(n)->()", bands, backend=route), [-3] * 8)
    found = run(lambda x: inner(x), "(n)->()", np.ma.masked_equal(bands, 4), backend=route)
    assert_array_equal(found, [-3] * 8)


@pytest.mark.parametrize("library", [dl, eager])
def test_a_counter_on_constants_runs_once_for_each_item(library):
    count = [0]

    @library.vectorize(signature="()->()")
    def counted(step):
        count[0] += int(opaque(step))
        return count[0]

    counting = eager.vectorize(lambda x: counted(1, backend="python"), signature="(n)->()")
    same = np.broadcast_to(X[0], X.shape)
    assert_array_equal([*counting(same), *counting(same)], np.arange(1, 17), strict=True)


def test_an_eager_call_on_constants_gives_constants():
    length = eager.vectorize(lambda v: len(f"{v:.0f}"), signature="()->()")
    found = run(lambda x: x[: length(10.0, backend="python")], "(n)->(k)", X)
    assert_array_equal(found, X[:, :2])


@pytest.mark.parametrize("library", [dl, eager])
def test_each_call_reads_what_the_function_closes_over_as_it_is_then(library):
    offset, results = np.zeros(1), []
    shifted = dl.vectorize(lambda x: np.frombuffer(x.tobytes())[0] + offset[0], signature="(n)->()")
    job = library.vectorize(lambda x: shifted(x, backend="python"), signature="(n)->()")
    for _ in range(3):
        results.append(job(X))
        offset += 1
    assert_array_equal(dask.compute(*results), FIRST + np.arange(3)[:, None])


def test_so_does_each_of_two_calls_in_one_function():
    scaled = looped(lambda x, settings: opaque(x)[0] * settings["scale"], "(n)->()")

    def job(x):
        settings = {"scale": 2}
        first = scaled(x, settings=settings)
        settings["scale"] = 3
        return first + scaled(x, settings=settings)

    assert_array_equal(run(job, "(n)->()", X), 5 * FIRST)


def test_it_cannot_change_what_its_caller_has_made():
    added = looped(lambda x, terms: terms.append(opaque(x)[0]) or sum(terms), "(n)->()")
    with pytest.raises(ValueError, match="changed an object that its caller has made"):
        run(lambda x: added(x, terms=[1.0]), "(n)->()", X)


def test_a_function_that_sets_its_callers_variable_is_compiled_with_it():
    def job(x):
        calls = 0

        @dl.vectorize(signature="(n)->()")
        def first(own):
            nonlocal calls
            calls += 1
            return own[0]

        return first(x, backend="python") + calls

    assert_array_equal(run(job, "(n)->()", X), FIRST + 1)


def test_random_numbers_differ_between_the_blocks_of_other_processes():
    rng = np.random.default_rng(0)
    noise = looped(lambda v: rng.random(), "()->()")
    with never_computing():
        lazy = dl.vectorize(lambda v: noise(v) + noise(v), signature="()->()")(
            da.from_array(np.zeros(6), 2), backend="lapack"
        )
    assert len(set(pickle.loads(pickle.dumps(lazy)).compute())) == 6


def test_functions_in_c_without_source_or_with_a_lock():
    lock, namespace = threading.Lock(), {"opaque": opaque}
    exec("def last(x):\n    return max(opaque(x).tolist())", namespace)
    last, bits = looped(namespace["last"], "(n)->()"), looped(np.packbits, "(n)->(k)")
    locked = looped(lambda v: lock.locked() + opaque(v), "()->()")
    found = run(lambda x: last(x) + bits(x > 0)[0] + locked(x[0]), "(n)->()", X)
    assert_array_equal(found, X[:, 2] + np.packbits(X > 0, axis=1)[:, 0] + FIRST)


def test_a_function_that_is_defined_on_the_spot():
    def job(x):
        scale = 2

        def first(own):
            return opaque(own)[0]

        @dl.vectorize(signature="(n)->()")
        def inner(own):
            return scale * first(own) if own[0] > 3 else 0.5

        over_data = dl.vectorize(lambda v: v + x[1], signature="()->()")
        return over_data(inner(x, backend="python"), backend="python")

    assert_array_equal(run(job, "(n)->()", X), np.where(FIRST > 3, 2 * FIRST, 0.5) + X[:, 1])


#: No copy of a function of this module hides what it notes here.
NOTES = []


def noting(x):
    NOTES.append(x[0])
    print("noted")
    return x.sum()


def test_its_effects_come_of_real_items_only(capsys):
    NOTES.clear()
    total = looped(noting, "(n)->()")
    found = run(lambda x: total(x) if x[0] > 10 else 0.0, "(n)->()", X)
    assert_array_equal(found, X.sum(1) * (FIRST > 10))
    assert set(NOTES) == {12, 15, 18, 21}
    assert capsys.readouterr().out.count("noted") == len(NOTES)


def test_in_a_model_and_under_a_derivative():
    decay = looped(lambda t, rate: np.exp(-opaque(rate) * opaque(t)), "(n),()->(n)")
    times, truth = np.linspace(0, 2, 9), np.array([[2, 0.5], [3, 1.5]])
    series = truth[:, :1] * np.exp(-truth[:, 1:] * times)
    fit = eager.curve_fit(lambda t, a, b: a * decay(t, b), times, series, backend="lapack")
    assert_allclose(fit.popt, truth, 1e-6)
    slope = dl.jacobian(lambda rate: decay(times, rate))
    assert_allclose(slope(0.5), -times * np.exp(-0.5 * times), 1e-7)


def test_the_configuration_makes_no_callback_of_an_inner_call():
    inner = dl.vectorize(opaque, signature="(n)->(n)")
    job = eager.vectorize(lambda x: inner(x)[0], signature="(n)->()")
    with dask.config.set({"dasklinalg.backend": "python"}):
        assert_array_equal(job(X), FIRST)
        with pytest.raises(TypeError, match='backend="python"'):
            job(X, backend="lapack")
