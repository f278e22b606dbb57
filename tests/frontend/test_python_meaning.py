"""Ordinary Python means in a vectorized function what it means in a plain loop."""

import collections
import copy
import dataclasses
import functools
import importlib.util
import itertools
import linecache
import math
import random
import statistics
import time
import types
from math import sqrt as root

import dask.array as da
import numpy as np
import pytest
import scipy.stats
from numpy import array, zeros
from numpy.testing import assert_allclose, assert_array_equal

import dasklinalg as dl
from dasklinalg import eager
from dasklinalg._api.user_function import UserFunction
from dasklinalg._frontend.python.rewriting.source import source_of
from dasklinalg._ir.sites import LIMIT
from tests.frontend.one_answer import kinds
from tests.frontend.oracle import assert_as_numpy, draw
from tests.runtime.cluster.clusters import gather, worker_processes

X = draw((24, 6), "f8")


def run(function, *operands, signature="(n)->()", **keywords):
    keywords.setdefault("backend", "lapack")
    return eager.vectorize(function, signature=signature)(*operands, **keywords)


def about_classes(x):
    answers = [
        *(np.isscalar(x[0]), np.isscalar(x), isinstance(x, np.ndarray), isinstance(x[0], float)),
        *(isinstance(x[0], np.ndarray), type(x) is np.ndarray, hasattr(x[0], "__len__")),
        *(isinstance(int(x[0]), int), isinstance(x.argmax(), int), np.iterable(x[0])),
    ]
    return x[0] + np.array(answers)


def without_axes(x):
    a = np.array(x[0])
    b, plain, part = a, np.zeros(()), (y := x * 1)[..., 1]
    other = plain
    a += 1
    plain += x[1]
    part *= 3
    return b, other, y


def flat_and_parts(x):
    b, z = x.reshape(2, 3) * 2, x + 0j
    b.flat = 0
    b.flat[::2] = x[:3]
    z.imag = x[::-1]
    z.real[1] = 7
    c = np.eye(3)
    c.flat[::4] += x[:3]
    return b, z, c


def built_in(x):
    pairs = sorted(zip(x, range(6), strict=True), key=lambda pair: -pair[0])
    kept = [v for v in x if v > 0]
    return (
        *(max(x), min(x[0], 0.5, x[1]), max(range(6), key=lambda i: x[i]), max(kept, default=-9.0)),
        *(sum(v * v for v in x), sum(kept, 0.0), math.fsum(x), len(kept), pairs[0][1]),
        *(any(v > 1 for v in x), all(x > -1), round(x[0] * 9), round(x[1], 2), int(x[2] * 5)),
        *(divmod(x[0], 0.3)[1], pow(x[0], 2), abs(x[1]), bool(x[0] > 0) + (not x[1] > 0)),
        *(np.array(sorted(x, reverse=True)), np.array(list(map(abs, x))), x.argmax() in (1, 2)),
        functools.reduce(lambda a, b: a if a > b else b - a, x),
    )


def imported_by_name(x):
    out = zeros(2)
    out[0], out[1] = root(abs(x[0])), array([x[1], 2.0]).sum()
    return out, np.r_[x, 0, x[0]], np.c_[x, x], np.eye(2).dot(x[:2]), np.eye(2) @ [x[0], x[1]]


@dataclasses.dataclass
class Estimate:
    value: float
    count: int = 0

    @property
    def size(self):
        return self.value if self.value > 0 else -self.value


class Mean:
    def __init__(self):
        self.__total, self.count = 0.0, 0

    def __call__(self, value):
        self.__total += value
        self.count += 1
        return self.__total / self.count


class MeanOfPositive(Mean):
    def __call__(self, value):
        return super().__call__(value) if value > 0 else 0.0


def with_objects(x):
    mean, estimate = MeanOfPositive(), Estimate(x[0]) if x[1] > 0 else Estimate(x[2], 1)
    twin = copy.deepcopy(estimate)
    twin.value = 0.0
    return np.array([mean(v) for v in x]), mean.count, estimate.size, estimate.count


def with_syntax(x):
    def halves():
        yield x[:3]
        yield x[3:]

    def counter():
        calls = 0

        def count():
            nonlocal calls
            calls += 1
            return calls

        return count

    count, total = counter(), 0.0
    first, *others = x
    low: float = min(others)
    if (gap := first - low) > 1 and count():
        total += gap
    for half in halves():
        total += half.sum() if -1 < half[0] < 1 else 0
    match len(x):
        case 6:
            total += 1
    with np.errstate(all="ignore"):
        table = {name: total * i for i, name in enumerate("ab")}
    return table["b"], count(), f"{total:.2f}" != ""


def python_numbers(x):
    total, count = 0.0, 0
    for v in x:
        if v > 1:
            total, count = total + v, count + 1
    try:
        mean = total / count
    except ZeroDivisionError:
        mean = -1.0
    try:
        logarithm = math.log(x[0])
    except ValueError:
        logarithm = 0.0
    return mean, logarithm, x.astype("f4") * count, x.astype("f4") * float(x[0])


def number_or_array(x):
    some, total, last = 0, 0, np.inf
    if x[0] > 0:
        some = x
    for row in np.outer(np.arange(40), x):
        if row[1] > 20:
            total += row
        change, last = abs(row - last).max(), row
    out = np.zeros((2, 6))
    out[0], out[1] = total / 2, np.sqrt(abs(-some))
    return np.sum(some + 1), np.size(total), out, change


def searching_and_sorting(x):
    corners, items = list(np.eye(6)[:3]), list(x)
    corners.sort(key=lambda corner: corner @ x)
    for i in range(len(items)):
        while i > 0 and items[i - 1] > items[i]:
            items[i - 1], items[i] = items[i], items[i - 1]
            i -= 1
    place = next((i for i, v in enumerate(np.tile(x, 9)) if v > 1), -1)
    return corners[0], np.array(items), place, next(n for n in itertools.count(2) if n * n > 30)


def seeded(x):
    rng = np.random.default_rng(5)
    return np.std([x[rng.integers(6, size=6)].mean() for _ in range(40)])


@pytest.mark.parametrize(
    "function",
    [
        *(about_classes, without_axes, flat_and_parts, built_in, imported_by_name, with_objects),
        *(with_syntax, python_numbers, number_or_array, searching_and_sorting, seeded),
    ],
)
def test_it_means_what_a_plain_loop_means(function, cpu_backend):
    assert_as_numpy(function, X, backend=cpu_backend)


def test_a_diagonal_matrix_spreads_nan_as_any_other_does(cpu_backend):
    def weighted(a, w):
        kept = w > -1
        return a @ np.diag(w), np.diag(w) @ a.T, (a[:, kept] @ np.diag(w[kept])).sum(1)

    a, w = draw((20, 2, 9), "f8"), draw((20, 9), "f8", 1)
    a[1, 0, 3], a[2, 1, :2], w[3, 4], a[4, 0, 5] = np.inf, np.inf, np.inf, np.nan
    assert_as_numpy(weighted, a, w, backend=cpu_backend)


def test_no_except_swallows_a_refusal():
    def broad(x):
        try:
            return np.packbits(x > 0)[0]
        except Exception:
            return 0.0

    def bare(x):
        try:
            return scipy.stats.foldnorm.ppf(x[0], 1)
        except:  # noqa: E722
            return 0.0

    def of_a_keyword(x):
        try:
            return np.sort(x, order="name")[0]
        except TypeError:
            return 0.0

    def before_a_power(x):
        try:
            n = len(bytes(x.argmax()))
        except:  # noqa: E722
            n = 2
        return (np.arange(3.0) ** x.argmax())[n]

    for function in broad, bare, of_a_keyword, before_a_power:
        with pytest.raises(TypeError, match="cannot be used in the vectorized function"):
            run(function, X)


def test_a_failure_is_caught_or_left_unchosen(backend):
    stack = np.array([2 * np.eye(3), np.ones((3, 3)), np.arange(1, 10).reshape(3, 3) / 10])

    def caught(a):
        try:
            return np.linalg.inv(a)
        except np.linalg.LinAlgError:
            return np.linalg.pinv(a)

    def chosen(a):
        return np.where(abs(np.linalg.det(a)) > 1e-9, np.linalg.inv(a), 0)

    options = {"signature": "(n,n)->(n,n)", "backend": backend}
    assert_allclose(run(caught, stack, **options), np.linalg.pinv(stack), atol=1e-14)
    assert_array_equal(run(chosen, stack, **options), [np.eye(3) / 2, *np.zeros((2, 3, 3))])


CALLS = 0


def counted_globally(x):
    global CALLS
    CALLS += 1
    return x[0] + CALLS


def impure_functions():
    rng, counter, state, seen, cell = (
        np.random.default_rng(0),
        itertools.count(),
        {"n": 0},
        [],
        zeros(1),
    )
    holder, queue = types.SimpleNamespace(last=0.0), collections.deque()

    def in_a_dictionary(x):
        state["n"] += 1
        return x[0] * state["n"]

    def in_an_array(x):
        cell[0] += 1
        return x[0] * cell[0]

    def of_the_last_item(x):
        difference, holder.last = x[0] - holder.last, x[0]
        return difference

    def in_a_shared_array(x):
        cell[0] += x[0]
        return cell[0]

    return [
        lambda x: x[rng.integers(2)],
        lambda x: x[np.random.default_rng().integers(2)],
        lambda x: x[0] + np.random.normal(),  # noqa: NPY002
        lambda x: x[0] + random.random(),
        lambda x: x[0] + scipy.stats.norm.rvs(),
        lambda x: x[0] + next(counter),
        lambda x: x[0] + time.perf_counter_ns(),
        lambda x: x[0] * (seen.append(1) or len(seen)),
        lambda x: x[0] * (queue.append(1) or len(queue)),
        *(counted_globally, in_a_dictionary, in_an_array, of_the_last_item, in_a_shared_array),
    ]


@pytest.mark.parametrize("function", impure_functions())
def test_what_would_be_the_same_for_all_items_is_refused(function):
    with pytest.raises(TypeError, match='backend="python"'):
        run(function, X)


def test_attributes_that_cannot_be_assigned_and_matrices_are_refused():
    def reshaped(x):
        b = (x * 2)[:]
        b.shape = (3, 2)
        return b

    with pytest.warns(PendingDeprecationWarning):
        matrix = np.matrix(np.eye(6))
    with pytest.raises(TypeError, match="Assignment to the attribute shape"):
        run(reshaped, X)
    for function in lambda x: matrix * x, lambda x: x * matrix:
        with pytest.raises(TypeError, match=r"An np\.matrix"):
            run(function, X)


def test_integers_are_exact(backend):
    times = 1_700_000_000_000_000_000 + np.array([[0, 100], [7, 8]])
    assert run(lambda t: t[1] - t[0], times, backend=backend).tolist() == [100, 1]

    def of_bands(p):
        red, nir = p
        scale = 255 if p.dtype == np.uint8 else 1
        angle = np.arctan2(-red, -nir)
        return (nir - red) / (nir + red), p[0] / scale, (p * 0.6).astype(p.dtype), angle, p * p

    bands = np.array([[200, 100], [0, 3]], np.uint8)
    index, share, rounded, angle, squares = run(
        of_bands, bands, signature="(2)->(),(),(2),(),(2)", backend=backend
    )
    assert_allclose([index, share], [[-1 / 3, 1], [200 / 255, 0]])
    assert_array_equal(rounded, np.array([[120, 60], [0, 1]], np.uint8), strict=True)
    assert angle[1] == np.pi
    assert_array_equal(squares, np.array([[40000, 10000], [0, 9]]), strict=True)


@pytest.mark.parametrize("length", [2, 300])
def test_an_integer_never_loses_digits_to_a_float_in_its_variable(length):
    def spread(times):
        first = np.inf
        for time_ in times:
            if time_ < first:
                first = time_
        return times[-1] - first

    times = np.arange(length) + np.array([[5], [2**60]])
    result, info = run(spread, times, return_info=True)
    assert (result[0], kinds(info)) == (length - 1, [0, LIMIT])


@pytest.mark.parametrize(
    "function",
    [
        *(lambda x: x[0] + x[1], lambda x: -x[0] - x[1] - 1, lambda x: x[0] * x[1]),
        *(lambda x: x.sum(), lambda x: x[0] ** 2, lambda x: x[0] << 1, lambda x: x @ x),
    ],
)
def test_overflow_fails_its_item(function, cpu_backend):
    x = np.array([[3, 4], [2**62, 2**62]])
    result, info = run(function, x, return_info=True, backend=cpu_backend)
    assert (result.tolist(), kinds(info)) == ([function(x[0]), -1], [0, LIMIT])
    with pytest.raises(dl.BatchError, match=r"\(1,\): OverflowError"):
        run(function, x, backend=cpu_backend)


@pytest.mark.parametrize(
    "function",
    [
        *(lambda x: x.argmax(), lambda x: np.argmin(x), lambda x: (x > 0).all(), lambda x: x.all()),
        *(lambda x: (x != 3).sum(), lambda x: (~(x > 2)).any(), lambda x: (x > 2).mean()),
        *(lambda x: ((x > 0) & (x < 9)).all(), lambda x: 1 if x[1] != 3 else 0),
        lambda x: (x > 0)[:2].all(),
    ],
)
def test_a_masked_operand_gives_the_answer_of_a_masked_array(function):
    x = np.ma.masked_equal([[3, 99, 5], [4, 3, 99], [1, 2, 3]], 99)
    assert_allclose(run(function, x), [function(row) for row in x])


def test_what_has_no_such_answer_is_missing():
    x = np.ma.masked_equal([[99, 99], [4, 3]], 99)
    for function, expected in [
        (lambda x: x.argmax(), [-1, 0]),
        (lambda x: np.where(x[0] > 0, 1.0, 0.0), [np.nan, 1]),
        (lambda x: x[0] > 0, [False, True]),
        (lambda x: x.astype(int)[0], [-1, 4]),
    ]:
        result, info = run(function, x, return_info=True)
        assert_array_equal(result, expected)
        assert info.tolist() == [-1, 0]


def test_bad_functions_get_an_error_with_their_line(backend):
    def endless(x):
        while x[0] > 0:
            x[0] += 1
        return x[0]

    def outside(x):
        return x[int(x[0] * 1e15)]

    def asserting(x):
        assert x[0] < 0, "the first must be negative"
        return x[0]

    x = np.array([[-1e-15, 0], [1, 0]])
    for function, message in [
        (endless, "a loop has not ended after max_iterations=50"),
        (outside, "IndexError: an index is out of bounds"),
        (asserting, "AssertionError: the first must be negative"),
    ]:
        line = function.__code__.co_firstlineno + 1
        with pytest.raises(
            dl.BatchError, match=rf'(?s)\(1,\).*{message}.*meaning.py", line {line}'
        ):
            eager.vectorize(function, signature="(n)->()", max_iterations=50)(x, backend=backend)


def test_recursion_ends():
    def halve(x, depth=0):
        return depth if x < 1 else halve(x / 2, depth + 1)

    def bounded(x, depth=0):
        return depth if depth == 5 or x < 1 else bounded(x / 2, depth + 1)

    assert run(halve, [0.5, 9, 900], signature="()->()").tolist() == [0, 4, 10]
    with pytest.raises(dl.BatchError, match=r"(?s)index \(1,\).*recursion goes deeper than 16"):
        run(halve, [9.0, 1e9], signature="()->()")
    assert run(bounded, [0.5, 9, 900], signature="()->()").tolist() == [0, 4, 5]


def test_deep_nesting_runs_or_is_refused_plainly():
    def nested(depth):
        function = np.sqrt
        for _ in range(depth):
            function = eager.vectorize(lambda x, inner=function: inner(x) + 1, signature="()->()")
        return function

    assert nested(15)(4.0, backend="lapack") == 17
    with pytest.raises(TypeError, match="nested as deeply"):
        nested(400)(4.0, backend="lapack")


def test_constants_do_not_count_as_steps():
    def long(x):
        for i in iter(range(10_200)):
            x = x + i * 0.5
        return x

    assert run(long, 0.0, signature="()->()") == sum(range(10_200)) / 2


def module_at(path, text):
    path.write_text(text)
    specification = importlib.util.spec_from_file_location(path.stem, path)
    module = importlib.util.module_from_spec(specification)
    specification.loader.exec_module(module)
    return module


def test_a_changed_source_is_not_taken_for_the_function(tmp_path):
    text = "def bent(x):\n    return x if x > 0 else x - 2\ndef straight(x):\n    return x - 2\n"
    module = module_at(tmp_path / "edited.py", text)
    (tmp_path / "edited.py").write_text(text.replace("-", "+"))
    assert run(module.straight, 5.0, signature="()->()") == 3
    with pytest.raises(TypeError, match="the source of bent has changed"):
        run(module.bent, 5.0, signature="()->()")


def test_every_function_of_an_unchanged_module_is_matched_with_its_source():
    """What is compared differs with the version of Python."""
    functions = [
        x
        for module in (statistics, dataclasses)
        for name, x in vars(module).items()
        if isinstance(x, types.FunctionType) and x.__code__.co_filename == module.__file__
        if name != "__annotate__"
    ]
    assert len(functions) > 40
    assert [source_of(x).tree.name for x in functions] == [x.__code__.co_name for x in functions]


def test_a_function_may_close_over_a_sentinel():
    absent = object()
    assert run(lambda x, scale=absent: x if scale is absent else 0, 3.0, signature="()->()") == 3


def test_two_lambdas_on_a_line_are_told_apart():
    first, second = (lambda x: x if x > 0 else 1.0), (lambda x: x if x > 0 else 2.0)
    assert [run(f, -1.0, signature="()->()") for f in (first, second)] == [1, 2]


def test_a_function_is_traced_again_only_if_something_in_its_reach_changes(tmp_path, monkeypatch):
    settings = module_at(tmp_path / "settings.py", "GAIN = 1\ndef gain(): return GAIN\nSHIFT = 0")
    table, options, estimate, factor = np.zeros(2), {"terms": [0]}, Estimate(0.0), 1

    @eager.vectorize(signature="()->()")
    def scaled(x, extra=0):
        offsets = table[1] + options["terms"][0] + estimate.value + settings.SHIFT + extra
        return x * settings.gain() * factor + offsets

    traces, trace = [], UserFunction._trace
    monkeypatch.setattr(UserFunction, "_trace", lambda *x: traces.append(1) or trace(*x))
    assert (scaled(1.0), scaled(2.0), len(traces)) == (1, 2, 1)
    for expected, change in enumerate(
        [
            lambda: table.fill(1),
            lambda: options["terms"].insert(0, 1),
            lambda: setattr(estimate, "value", 1.0),
            lambda: setattr(settings, "SHIFT", 1),
            lambda: setattr(settings, "GAIN", 2),
        ],
        2,
    ):
        change()
        assert scaled(1.0) == expected
    factor = 2
    assert (scaled(1.0), scaled(1.0, extra=1)) == (8, 9)


def test_a_function_that_reads_a_file_reads_it_at_each_call(tmp_path):
    path = str(tmp_path / "gain.txt")
    scaled = eager.vectorize(lambda x: x * np.loadtxt(path), signature="()->()")
    for gain in 2, 3:
        np.savetxt(path, [gain])
        assert scaled(1.0) == gain


CELL = """
def bend(x):
    return x if x > 0 else 0.0

@dl.eager.vectorize(signature="()->()")
def rectified(x):
    return bend(x) + 1
"""


def test_an_eager_function_from_a_notebook_takes_its_source_to_the_workers(monkeypatch):
    monkeypatch.setitem(linecache.cache, "<cell>", (0, None, CELL.splitlines(True), "<cell>"))
    cell = {"__name__": "__main__", "dl": dl}
    exec(compile(CELL, "<cell>", "exec"), cell)
    with worker_processes(1) as client:
        blocks = da.from_array(X[0], 3).map_blocks(cell["rectified"], dtype=float)
        assert_array_equal(gather(client, [blocks])[0], np.maximum(X[0], 0) + 1)
