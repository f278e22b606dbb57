"""Each place at which a vectorized function can fail has a code of its own, on every back end."""

import importlib.util
import inspect
import math
import pickle

import dask
import dask.array as da
import numpy as np
import pytest
from numpy.testing import assert_array_equal

import dasklinalg as dl
from dasklinalg import eager

TABLE = np.array([1.0, 2.0, 3.0])
#: No step of linear algebra has that many pivots.
BEYOND_STEPS = 10**9


class TooWarm(ValueError):
    pass


def checked(x):
    if x == 5:
        raise TooWarm("over {five} degrees")
    return x


def picky(x):
    if x == 1:
        raise ValueError("one")
    if x == 2:
        raise ValueError("two")
    assert x != 3, "three"
    return TABLE[int(x) if x == 4 else 0] + checked(x)


def line_of(function, text):
    lines, first = inspect.getsourcelines(function)
    (number,) = (i for i, line in enumerate(lines, first) if text in line)
    return number


def with_info(function, x, backend="lapack", **options):
    vectorized = eager.vectorize(function, signature="()->()", **options)
    return vectorized(x, return_info=True, backend=backend)


@pytest.mark.parametrize("route", ["lapack", "python"])
def test_each_place_has_its_code_text_and_line(route):
    found = with_info(picky, np.arange(6.0), route)
    result, info = found
    assert_array_equal(result, [1, *[np.nan] * 5])
    assert info[0] == 0 and len(set(info)) == 6 and (info[1:] >= BEYOND_STEPS).all()
    expected = [
        ("ValueError: one", picky, '"one"'),
        ("ValueError: two", picky, '"two"'),
        ("AssertionError: three", picky, '"three"'),
        ("IndexError", picky, "TABLE["),
        ("TooWarm: over {five} degrees", checked, "TooWarm("),
    ]
    for code, (text, function, source) in zip(info[1:], expected, strict=True):
        cause, number = dict(found.causes)[code], line_of(function, source)
        assert cause.text.startswith(text) and cause.line == (__file__, number)
        assert f"line {number}" in cause and source in cause
        assert int(str(code)[1:5]) == number


def two_indices(x):
    return TABLE[3 * (x == 1)] + TABLE[3 * (x == 2)] + TABLE[3 * (x == 3)]


def two_domains(x):
    return math.sqrt(abs(x - 1) - 0.5) + math.log(abs(x - 2)) + 1 / float(x - 3)


def three_asserts(x):
    assert x != 1; assert not x == 2; assert x < 3 and x > -1  # noqa: E702, SIM201  # fmt: skip
    return x


def over_several_lines(x):
    assert (
        x != 1
    ), "one"  # fmt: skip
    if x == 2:
        raise KeyError(
            "two",
        )
    return (
        TABLE.copy()
        .take(3 * (x == 3))
    )  # fmt: skip


def in_statements(x):
    y, names = np.zeros(3), [x, x]
    y[3 * (x == 1)] = x
    y[3 * (x == 2)] += x
    return y[0] + names[2 * int(x == 3)]


def in_inner_functions(x):
    def inner(y):
        return [TABLE[3 * (y == k)] for k in (1,)][0]  # noqa: RUF015

    other = lambda y: sum(TABLE[3 * (y == k)] for k in (2,))  # noqa: E731
    with np.errstate(divide="raise"):
        return inner(x) + other(x) + np.log(abs(x - 3))


def raised_again(x):
    try:
        if x == 1:
            raise IndexError("one")
        return TABLE[3 * (x == 2)] + TABLE[3 * (x == 3)]
    except IndexError:
        if x > 0:
            raise
        return -1.0


class Forgiving:
    def __enter__(self):
        return self

    def __exit__(self, kind, error, traceback):
        return kind is KeyError


def through_handlers(x):
    total = x
    for k in range(40):
        try:
            with Forgiving():
                total = total + TABLE[3 * (x + k == 40) * (x == 1)] + TABLE[3 * (x == 2)]
                total = total + TABLE[3 * (x == 3)]
        except IndexError as error:
            raise error
    return total


@pytest.mark.parametrize(
    "function",
    [
        *(picky, two_indices, two_domains, three_asserts, over_several_lines, in_statements),
        *(in_inner_functions, raised_again, through_handlers),
    ],
)
def test_places_differ_and_have_the_codes_of_the_plain_loop(function):
    found = with_info(function, np.arange(4.0))
    assert found.info[0] == 0 and len(set(found.info)) == 4
    assert set(found.info) <= found.causes.keys()
    assert_array_equal(found.info, with_info(function, np.arange(4.0), "python").info)


def test_every_back_end_dtype_and_chunking_gives_the_same_codes(backend):
    expected = with_info(picky, np.arange(6.0), "python").info
    x = da.from_array(np.tile(np.arange(6, dtype=np.float32), (7, 1)), (4, 5))
    found = dl.vectorize(picky, signature="()->()")(x, return_info=True, backend=backend)
    assert_array_equal(found.info.compute(), np.tile(expected, (7, 1)))


@pytest.mark.parametrize("route", ["lapack", "python"])
def test_a_step_keeps_its_code_but_a_harmless_one_gives_way(route):
    def function(x):
        if np.linalg.det(np.diag(np.array([1, x - 1]))) == 0:
            raise ValueError("singular")
        try:
            return np.linalg.cholesky(np.diag(np.array([x - 2, x - 3]) ** 2))[0, 0]
        except np.linalg.LinAlgError:
            raise

    found = with_info(function, np.arange(4.0), route)
    assert found.info[[0, 2, 3]].tolist() == [0, 1, 2]
    assert found.causes[found.info[1]].text == "ValueError: singular"
    assert set(found.info) <= found.causes.keys()


def test_an_error_that_is_raised_again_is_blamed_on_its_origin():
    with pytest.raises(dl.BatchError, match=r"IndexError(.|\n)*return TABLE"):
        eager.vectorize(raised_again, signature="()->()")([0.0, 3.0], backend="lapack")


def test_limits_have_codes_of_their_own(cpu_backend):
    def function(x):
        y = x
        while y == 1:
            y = y * y
        while y == 2:
            y = y * 1
        return y + np.bincount(np.array([int(x)]), minlength=3)[0]

    found = with_info(function, np.arange(4.0), cpu_backend, max_iterations=50)
    first, second, third = (found.causes[code] for code in found.info[1:])
    assert "max_iterations=50" in first.text and "while y == 1" in first
    assert first.text == second.text and "while y == 2" in second
    assert "more bins" in third.text


def test_an_overflow_has_one_code_in_a_kernel_and_in_the_plain_loop():
    def function(k):
        return k * 2**61 - k * (k == 2) * 2**62

    infos = [with_info(function, np.array([1, 2, 4]), route).info for route in ("lapack", "python")]
    assert_array_equal(*infos)
    assert infos[0][0] == 0 and len(set(infos[0])) == 3


def module_at(path, name="check", above=""):
    path.parent.mkdir(exist_ok=True)
    path.write_text(
        f"{above}def {name}(x):\n    if x < 0:\n        raise ValueError('no')\n    return x\n"
    )
    spec = importlib.util.spec_from_file_location(path.stem, path)
    spec.loader.exec_module(module := importlib.util.module_from_spec(spec))
    return module


@pytest.mark.parametrize("route", ["lapack", "python"])
def test_a_code_depends_on_the_source_and_not_on_its_file(tmp_path, route):
    modules = module_at(tmp_path / "here" / "a.py"), module_at(tmp_path / "there" / "b.py")
    # Files hold these codes, so no release may change this one.
    assert [with_info(x.check, -1.0, route).info for x in modules] == [1_0003_01_153] * 2
    first, other = modules[0], module_at(tmp_path / "c.py", "verify")
    found = with_info(lambda x: first.check(x) + other.verify(-x), [-1.0, 1.0], route)
    assert [found.causes[code].line.file for code in found.info] == [
        modules[0].__file__,
        other.__file__,
    ]


def test_a_trace_that_is_kept_does_not_serve_a_function_that_has_moved(tmp_path):
    modules = module_at(tmp_path / "a.py"), module_at(tmp_path / "b.py", above="\n\n")
    assert [with_info(x.check, -1.0).info for x in modules] == [1_0003_01_153, 1_0005_01_153]


def test_the_codes_of_a_library_function_do_not_depend_on_its_caller():
    first = with_info(math.sqrt, [-1.0]).info
    assert first == with_info(math.sqrt, np.float32([-1.0])).info
    assert first == with_info(math.sqrt, [-1.0], "python").info >= BEYOND_STEPS


@pytest.mark.parametrize("route", ["lapack", "python"])
@pytest.mark.parametrize(
    "way",
    [
        lambda x: x,
        lambda x: x.compute(),
        lambda x: x.persist(),
        lambda x: dask.compute({"key": x})[0]["key"],
        lambda x: dask.persist(x)[0],
        lambda x: dask.delayed(x).compute(),
        lambda x: pickle.loads(pickle.dumps(x.compute())),
        lambda x: pickle.loads(pickle.dumps(x)),
    ],
)
def test_causes_stay_with_a_result(way, route):
    x = np.arange(6.0)
    found = way(dl.vectorize(picky, signature="()->()")(x, return_info=True, backend=route))
    _, info = found
    texts = [found.causes[code].text for code in np.asarray(info)]
    assert texts[:3] == ["no failure", "ValueError: one", "ValueError: two"]
    assert texts[4].startswith("IndexError")
    assert pickle.loads(pickle.dumps(found.causes)) == found.causes


def test_what_is_caught_or_kept_apart_is_no_cause():
    inner = eager.vectorize(checked, signature="()->()")

    def function(x):
        try:
            return TABLE[int(x)]
        except (IndexError, OverflowError):
            return inner(x, on_error="nan")

    texts = " ".join(cause.text for cause in with_info(function, [1.0, 5.0]).causes.values())
    assert "IndexError" not in texts and "TooWarm" not in texts


def test_the_causes_of_operations_and_fits():
    causes = dl.inv(np.zeros((2, 2)), return_info=True).causes
    assert list(causes) == [-1, 0, 1, 2, 3] and causes[-1] == "missing data"
    assert "pivot 2 is zero" in causes[2] and "working precision" in causes[3]
    assert "no failure" in eager.det(np.zeros((2, 2)), return_info=True).causes[1]
    assert list(eager.qr(np.eye(2), return_info=True).causes) == [-1, 0]
    assert "minor 1" in eager.cho_factor([[-1.0]], return_info=True).causes[1]
    design, options = np.vander(np.arange(5.0), 2), {"return_info": True, "backend": "lapack"}
    assert "weight 5" in dict(dl.lstsq(design, np.ones(5), weights=np.ones(5), **options).causes)[5]
    assert "maxiter" in dict(dl.nnls(design, np.ones(5), **options).causes)[1]
    assert "not converged" in dict(dl.robust_regress(design, np.ones(5), **options).causes)[3]


@pytest.mark.parametrize("route", ["lapack", "python"])
def test_the_causes_of_curve_fit(route):
    fit = dl.curve_fit(lambda t, a: a * t, [1, 2], [1, 2], return_info=True, backend=route)
    assert "outside the bounds" in dict(fit.compute().causes)[3]


def test_a_large_step_lists_some_codes_and_knows_all():
    a = np.diag(np.arange(300.0) - 199)
    lazy = dl.solve_triangular(a, np.ones(300), return_info=True)
    assert len(lazy.causes) < 110 and 200 not in lazy.causes
    assert "pivot 200 is zero" in lazy.causes[200]
    assert 200 in lazy.compute().causes
    with pytest.raises(KeyError):
        lazy.causes[-2]


def test_an_error_tells_a_place_beyond_half_a_million():
    @eager.vectorize(signature="(m)->(n)")
    def fit(weights):
        return dl.lstsq(weights[:, None] * 0 + 1, weights, weights=weights).x

    weights = np.ones(600_000)
    weights[-1] = -1
    with pytest.raises(dl.BatchError, match="weight 600000 "):
        fit(weights, backend="lapack")


def factorizes(x):
    return np.linalg.cholesky(np.diag(np.array([1, x])))[0, 0] + picky(x)


def test_a_lazy_plain_loop_has_the_causes_of_the_kernel_before_it_runs():
    vectorized = dl.vectorize(factorizes, signature="()->()")
    results = [
        vectorized(np.arange(6.0), return_info=True, backend=x) for x in ("lapack", "python")
    ]
    assert results[0].causes == results[1].causes
    assert_array_equal(*(x.info.compute() for x in results))


def test_an_eager_plain_loop_has_the_text_of_each_exception():
    def untraceable(x):
        return factorizes(x) + {"1.0": 1, "2.0": 2}[str(x)]

    found = with_info(untraceable, [0.0, 4, 6], "python")
    causes = [found.causes[code] for code in found.info]
    assert "leading minor 2" in causes[0].text and "np.linalg.cholesky(" in causes[0]
    assert causes[1].text.startswith("IndexError: index 4 is out of bounds")
    assert causes[2].text == "KeyError: '6.0'" and "[str(x)]" in causes[2]


def test_a_call_of_a_plain_loop_inside_a_kernel_keeps_its_codes(cpu_backend):
    inner = eager.vectorize(picky, signature="()->()")

    def outer(x):
        try:
            return inner(x, backend="python")
        except AssertionError:
            raise

    found, expected = (
        with_info(outer, np.arange(6.0), cpu_backend),
        with_info(picky, np.arange(6.0)),
    )
    assert_array_equal(found.info, expected.info)
    assert found.causes == expected.causes
    with pytest.raises(dl.BatchError, match="AssertionError: three") as caught:
        eager.vectorize(outer, signature="()->()")([0.0, 3.0], backend=cpu_backend)
    assert type(caught.value.__cause__) is AssertionError
