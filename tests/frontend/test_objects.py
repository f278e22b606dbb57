"""All Python that meets data is followed, however it is reached."""

import bisect
import collections
import contextlib
import dataclasses
import functools
import heapq
import importlib.util
import io
import itertools
import logging
import operator
import typing

import numpy as np
import pandas as pd
import pytest
import scipy.integrate
import scipy.linalg
import scipy.stats
from scipy.spatial.transform import Rotation

from dasklinalg import eager
from tests.frontend.plain_loop import Cases, assert_as_plain_loop, assert_refused, run

agrees, refused = Cases(), Cases()


def kind(v):
    return 1.0 if isinstance(v, np.ndarray) else 2.0 if isinstance(v, float) else 3.0


@dataclasses.dataclass
class Checked:
    value: object
    scale: dataclasses.InitVar[float] = 1.0
    history: list = dataclasses.field(default_factory=list)

    def __post_init__(self, scale):
        self.kind = kind(self.value) * scale if np.sum(self.value) > 0 else 0.0


@dataclasses.dataclass(frozen=True, slots=True)
class Frozen:
    value: float

    def __post_init__(self):
        object.__setattr__(self, "value", self.value if self.value > 0 else 0.0)


@agrees
def post_init(x, z, k):
    changed = dataclasses.replace(Frozen(x[0]), value=x[1])
    return Checked(x, 2.0).kind + 10 * Checked(x[0]).kind + Frozen(x[2]).value + changed.value


class Tagged(tuple):
    def __new__(cls, v):
        return super().__new__(cls, (v, kind(v)))


class Counting(type):
    def __call__(cls, v):
        return super().__call__(v * kind(v))


class Made(metaclass=Counting):
    def __init__(self, v):
        self.v = v if v > 0 else -v


class Pair(typing.NamedTuple):
    a: float
    b: float


@agrees
def new_and_metaclass(x, z, k):
    return Tagged(x)[1] + 10 * Tagged(x[0])[1] + Made(x[1]).v + Pair(x[0], 1.0)._replace(b=x[2]).b


@functools.singledispatch
def dispatched(v):
    return 0.0


dispatched.register(np.ndarray, lambda v: v.max())
dispatched.register(float, lambda v: v + 100 if v > 0 else v)


class Dispatching:
    @functools.singledispatchmethod
    def of(self, v):
        return 7.0

    @of.register
    def _(self, v: np.ndarray):
        return v[0]


@agrees
def single_dispatch(x, z, k):
    return dispatched(x) + dispatched(x[0]) + dispatched(k[0]) + Dispatching().of(x)


class Clamped:
    def __set_name__(self, owner, name):
        self.name = "_" + name

    def __get__(self, instance, owner):
        return getattr(instance, self.name) + 1

    def __set__(self, instance, v):
        setattr(instance, self.name, v if v > 0 else 0.0)


class State:
    level = Clamped()

    def __init__(self):
        self._value, self.writes, self.level = 0.0, 0, 0.0

    @property
    def value(self):
        return self._value

    @value.setter
    def value(self, v):
        self._value, self.writes = v, self.writes + 1

    @functools.cached_property
    def sign(self):
        return 1.0 if self._value > 0 else -1.0

    def eval(self, v):
        return v if v > 0 else 2 * v


@agrees
def a_setter_under_a_condition(x, z, k):
    state = State()
    if x[0] > 0:
        state.value = 5.0
        state.level = x[1]
    for v in z:
        if v > 1:
            state.value += v * state.sign
    return state.value + 100 * state.writes + state.level + state.sign + state.eval(x[2])


@agrees
def attributes_by_their_dictionary(x, z, k):
    state = State()
    if x[0] > 0:
        state.writes = 1
    else:
        vars(state)["writes"] = 2
        state.__dict__["_value"] = x[1]
    return state.writes + state.value


@agrees
def plain_numbers_pushed_on_one_path(x, z, k):
    heap, ordered, table = [5, 7], [1, 9], np.zeros(2)
    if x[0] > 0:
        heapq.heappushpop(heap, 8)
        bisect.insort(ordered, 4)
        list.append(ordered, 3)
        np.ndarray.fill(table, 2)
    return heap[0] + 10 * len(ordered) + 100 * ordered[1] + 1000 * table[1]


@agrees
def pushed_in_a_long_loop(x, z, k):
    ordered, total = [], 0.0
    for i in range(60):
        bisect.insort(ordered, -i)
        total += ordered[0] * x[0] + len(ordered) * x[1] + x[2]
    return total


@agrees
def a_default_made_on_one_path(x, z, k):
    counts = collections.defaultdict(int)
    for v in x:
        if v > 0:
            counts["up"] += 1
    return 10 * ("up" in counts) + counts["up"]


@refused
def a_deque_changed_by_its_class(x, z, k):
    queue = collections.deque()
    if x[0] > 0:
        collections.deque.append(queue, 1)
    return len(queue)


@refused
def text_written_on_one_path(x, z, k):
    page = io.StringIO()
    if x[0] > 0:
        print("a", file=page)
    return len(page.getvalue())


@agrees
def plain_arrays_changed_on_one_path(x, z, k):
    first, second, third = np.zeros(3), np.full(3, np.nan), np.ones(3)
    if x[0] > 0:
        np.cumsum(third, 0, None, first)
        np.nan_to_num(second, copy=False)
        third.clip(2, 3, third)
    return first.sum() + np.isnan(second).sum() + third.sum()


@agrees
def a_cache_filled_on_one_path(x, z, k):
    @functools.cache
    def term(i):
        return x[i] * z[i] if i < 2 else term(i - 1) + term(i - 2)

    return (term(4) if x[0] > 0 else 0) + term(30)


@agrees
def an_import_that_fails(x, z, k):
    try:
        from numpy import nonesuch
    except ImportError:
        nonesuch = np.negative
    try:
        import nonesuch
    except ImportError:
        return nonesuch(x[0])


@refused
def an_iterator_unpacked_on_one_path(x, z, k):
    numbers = iter([1, 2])
    if x[0] > 0:
        _, *_ = numbers
    return next(numbers, -1)


@refused
def an_iterator_searched_on_one_path(x, z, k):
    numbers = iter([1, 2])
    return (x[0] > 0 and 1 in numbers) + next(numbers)


@refused
def an_iterator_used_up_on_one_path(x, z, k):
    numbers = iter([1, 2])
    if x[0] > 0:
        list(numbers)
    return sum(numbers)


@agrees
def python_of_the_libraries(x, z, k):
    area = scipy.integrate.fixed_quad(lambda t: x[0] + 0 * t, 0, 2, n=1)[0]
    greatest = list(itertools.accumulate(x, lambda a, b: a if a > b else b))[-1]
    return np.polynomial.chebyshev.chebval(x[1], [1, 2, 4]) + area + greatest


@agrees
def operators_by_name(x, z, k):
    found = None if x[0] > 0 else x[1]
    return operator.is_(found, None) + 2 * operator.not_(x[2]) + operator.getitem([4, 8], k[0] % 2)


ROTATIONS = Rotation.identity(3).as_matrix()


@agrees
def an_array_that_cython_owns(x, z, k):
    return ROTATIONS[1] @ x[:3]


@contextlib.contextmanager
def doubled(state):
    state.writes += 1
    yield 2.0
    state.writes += 10


class Forgiving:
    def __enter__(self):
        return self

    def __exit__(self, kind, error, traceback):
        self.failed = kind is not None
        return kind is IndexError


@agrees
def managers_on_one_path(x, z, k):
    state, found = State(), 0.0
    if x[0] > 0:
        with doubled(state) as factor, np.errstate(all="ignore"):
            found = factor * x[1]
    with Forgiving() as guard:
        found += x[k[0] + 2]
    with contextlib.suppress(ZeroDivisionError):
        found += 8 // int(k[1] % 2)
    return found + state.writes + 100 * guard.failed


@agrees
def a_return_from_a_manager(x, z, k):
    def inner(state):
        with doubled(state):
            return x[0]

    with np.errstate(all="ignore"):
        if x[1] > 0:
            return x[2]
    return inner(state := State()) + state.writes


@refused
def a_manager_that_some_leave_early(x, z, k):
    state = State()
    for v in x[:2]:
        with doubled(state):
            if v > 0:
                continue
    return state.writes


@agrees
def text_that_is_only_a_message(x, z, k):
    log = [f"start {x[0]:.2f}"]
    for i, v in enumerate(z):
        log.append("iteration %d: " % i + str(v) + " {}".format(v).upper())  # noqa: UP031, UP032
    if x[0] > 1:
        raise ValueError(f"{x[0]!r} is too large: " + ", ".join(map(str, x)))
    return x[1]


@agrees
def a_name_made_of_a_counter(x, z, k):
    names, total = ["B3", "B17"], 0.0
    for i in range(24):
        if f"B{i}" in names:
            total += z[i]
        total += z[i] * z[i] - abs(z[i]) * x[0] + x[1] * z[i]
    return total


for _text in [
    lambda x, z, k: f"{k[0]:08b}"[-2] == "1",
    lambda x, z, k: len(str(k[0])),
    lambda x, z, k: bin(k[0]).count("1"),
    lambda x, z, k: float("%.1f" % x[0]),  # noqa: UP031
    lambda x, z, k: "{}".format(k[0]) in ("1", "2"),  # noqa: UP032
    lambda x, z, k: "1" in repr([k[0]]),
    lambda x, z, k: {"a1": 1.0}.get(f"a{k[0]}", 0.0),
    lambda x, z, k: len(str(Pair(x[0], 1.0))),
    lambda x, z, k: "ab".startswith(format(k[0])),
    lambda x, z, k: (np.nan if x[0] > 0 else x[1]) is np.nan,
    lambda x, z, k: (np.nan if x[0] > 0 else x[1]) in [np.nan],
    lambda x, z, k: id(x[0]) == id(x[1]),
]:
    refused(_text)


@refused
def the_text_of_an_error(x, z, k):
    try:
        return scipy.linalg.inv(np.diag([k[0] % 3, 2.0]))[0, 0]
    except np.linalg.LinAlgError as error:
        return 1.0 if "Singular" in str(error) else 2.0


@refused
def false_or_a_number(x, z, k):
    return (False if x[0] > 0 else 0.0 * float(x[1])) is False


@refused
def real_or_complex(x, z, k):
    root = complex(0, x[0]) if x[0] < 0 else float(x[0])
    return isinstance(2 * root, complex)


@agrees
def classes_that_the_data_choose(x, z, k):
    number, maybe = 1.0 if x[0] > 0 else x[1], None if x[2] > 0 else np.nan
    answers = [
        *(isinstance(number, np.floating), isinstance(number, float), hasattr(number, "shape")),
        *(pd.isna(maybe), pd.notna(number), (x[0] > 0) is True, bool(x[0] > 0) is True),
        *((x[0] > 0) is np.True_, x[0] is np.nan, callable(np.sin if x[0] > 0 else None)),
        *(getattr(number, "ndim", 5), x.__class__ is np.ndarray, hasattr(x, "number")),
    ]
    return np.array(answers, float)


@agrees
def patterns(x, z, k):
    found = 0.0
    for subject in k[0], bool(x[0] > 0), None if x[1] > 0 else x[2], Pair(x[0], k[1]), x:
        match subject:
            case True:
                found += 1
            case None | False:
                found += 2
            case np.ndarray(ndim=1):
                found += 4
            case Pair(a, 1 | 2 as b) if a > 0:
                found += a * b
            case [first, *rest]:
                found += first + len(rest)
            case float(v):
                found += v
            case 0 | 1:
                found += 32
    match {"a": k[2], "b": 3}:
        case {"a": 1, **others}:
            found += others["b"]
    return found


@agrees
def an_empty_sum_divides_as_python_does(x, z, k):
    gains = [v for v in x if v > 1]
    try:
        return sum(gains) / len(gains) + sum(x[x > 1]) / len(gains)
    except ZeroDivisionError:
        return -5.0


@agrees
def the_greatest_of_nothing(x, z, k):
    return max([v for v in x if v > 1], key=abs, default=-5) + min(x[x > 1], key=abs, default=7)


@agrees
def any_stops_early(x, z, k):
    return any(v > 0 or x[k[0] + 9] > 0 for v in x) + 2 * all(map(lambda v: 1 // int(v), k + 1))  # noqa: C417


@agrees
def errors_of_the_plain_loop_are_caught(x, z, k):
    found = 0.0
    for step in (
        *(lambda: len(x[0]), lambda: x[:2] + x[:3], lambda: x.missing, lambda: x[9]),
        *(lambda: {"a": x}["b"], lambda: float(x[0]).shape, lambda: x.number, lambda: x.sum(3)),
        *(lambda: [v for v in x[0]], lambda: kind(x, x), lambda: bool(x), lambda: int("a")),  # noqa: C416
    ):
        try:
            step()
        except (TypeError, ValueError, AttributeError, LookupError):
            found += x[0]
    return found


@refused
def a_missing_method_is_not_caught(x, z, k):
    try:
        return x.byteswap().sum()
    except Exception:
        return 0.0


@refused
def a_limit_is_not_caught(x, z, k):
    try:
        return memoryview(x)[0]
    except Exception:
        return 0.0


@refused
def a_handler_in_a_generator(x, z, k):
    def safely():
        try:
            yield x[k[0] + 2]
        except IndexError:
            yield 0.0

    return next(safely())


@agrees
def an_assertion_that_pytest_has_rewritten(x, z, k):
    assert x[0] < 1, "too large"
    return x[1] if x[1] > 0 else 0.0


@agrees.each
def test_it_means_what_the_plain_loop_means(function, cpu_backend):
    assert_as_plain_loop(function, cpu_backend)


@refused.each
def test_what_is_not_modelled_is_refused(function):
    assert_refused(function)


@pytest.mark.parametrize(
    ("function", "name"),
    [
        (lambda x, z, k: scipy.stats.foldnorm.ppf(x[0], 1), r"scipy\.stats\.foldnorm\.ppf"),
        (lambda x, z, k: scipy.linalg.hessenberg(np.diag(x))[0], r"scipy\.linalg\.hessenberg"),
        (lambda x, z, k: np.fft.fftshift(np.packbits(k))[0], r"np\.packbits"),
        (lambda x, z, k: np.may_share_memory(x, x[1:]), r"np\.may_share_memory"),
    ],
)
def test_a_refusal_names_what_the_user_wrote(function, name):
    with pytest.raises(TypeError, match=f"^{name}"):
        run(function)


def test_a_module_may_have_the_name_of_one_of_pythons(tmp_path):
    (path := tmp_path / "wave.py").write_text("def f(x, z, k):\n    return x[0] if x[0] > 0 else 0")
    specification = importlib.util.spec_from_file_location("wave", path)
    specification.loader.exec_module(module := importlib.util.module_from_spec(specification))
    assert_as_plain_loop(module.f)


def test_code_without_source_gets_pythons_answers_from_what_it_calls():
    namespace = {"kind": kind, "holder": type("Holder", (), {"kind": staticmethod(kind)})}
    exec("def f(x, z, k): return kind(x) + 10 * holder.kind(x[0]) + x[0]", namespace)
    assert_as_plain_loop(namespace["f"])


def test_pythons_sort_of_numbers_and_nan_is_missing_data():
    second = eager.vectorize(lambda x: sorted(x)[1], signature="(n)->()")
    found, info = second([[3, 1, 2], [3, np.nan, 1]], return_info=True)
    assert (found[0], info.tolist()) == (2, [0, -1])


def test_data_may_go_into_the_log(caplog):
    def talkative(x, z, k):
        logging.getLogger("job").warning("starting from %.2f", x[0])
        return x[0]

    assert_as_plain_loop(talkative)
    assert "starting from ..." in caplog.messages
