"""What differs by path without being a number: unused things, options, flags and recursion."""

import dataclasses
import enum
import inspect
import runpy
import warnings

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

from dasklinalg import eager
from tests.frontend.one_answer import answers, kinds
from tests.frontend.oracle import assert_as_numpy, draw
from tests.frontend.plain_loop import Cases, assert_as_plain_loop, assert_refused

modelled, refused = Cases(), Cases()


class Regime(enum.Enum):
    CALM = 1
    ROUGH = 2


@dataclasses.dataclass
class Outcome:
    value: float
    note: object


@modelled
def unused_fields(x, y, k):
    def outcome():
        if x[0] > 0:
            return Outcome(x[1], "fine"), {"value": x[2], "history": y}, "a"
        return Outcome(x[2], np.eye(2)), {"value": x[3], "history": [1, "b"], "more": x}, [x]

    first, second, _ = outcome()
    return first.value + second["value"]


@modelled
def handed_on_but_never_read(x, y, k):
    def halved(size):
        detail = None
        while abs(size) > 0.1:
            size, detail = size / 2, np.ones(3) if size > 0.5 else "small"
        return size, detail, np.where(x > 0, "up", "down")

    return halved(x[0])[0]


@refused
def read_after_all(x, y, k):
    detail = np.ones(3) if x[0] > 0 else "small"
    detail = None if x[1] > 0 else detail
    return len([detail][0])


@refused
def asked_for_its_identity(x, y, k):
    detail = y if x[0] > 0 else "small"
    return detail is y


@modelled
def strings_are_compared(x, y, k):
    regime = "calm"
    for value in x:
        if value > 1:
            regime = "rough" if regime == "calm" else "wild"
        elif value < -1:
            regime = ""
    factor = {"calm": 2, "rough": 3}.get(regime, 5)
    return factor * len(regime) + (regime in ("wild", "")) + (not regime) + regime.startswith("r")


@modelled
def a_letter_is_looked_up(x, y, k):
    letter = "cdNp"[int(3 * x[0])] if x[1] > -1 else None
    return (letter.upper() >= "N") + ord(letter or "a") + isinstance(letter, str)


@modelled
def a_missing_key_fails_its_item(x, y, k):
    return {"a": x[0], "b": x[1]}[("a", "b", "c")[k[0] % 3]] + {0: 1, 1: 5}[k[1] % 3]


@modelled
def functions_and_members_are_chosen(x, y, k):
    reduce, regime = (np.max, Regime.CALM) if x[0] > 0 else (min, Regime.ROUGH)
    return reduce(y) + regime.value + (regime is Regime.CALM) + [abs, np.floor][k[0] % 2](x[1])


@modelled
def an_unbound_variable_is_caught(x, y, k):
    if x[0] > 0:
        try:
            return later  # noqa: F821
        except UnboundLocalError:
            return 1.0
    if x[1] > 0:
        return later  # noqa: F821
    later = x[2]
    return later


@modelled
def warnings_are_caught_in_a_long_loop(x, y, k):
    size = abs(x[0])
    while size > 0.1:
        with warnings.catch_warnings(record=True):
            warnings.simplefilter("ignore")
            size = size / 2
    return size


@modelled
def numpys_text_is_read(x, y, k):
    try:
        return np.linalg.inv(np.array([[1.0 * (x[0] > 0)]]))[0, 0]
    except np.linalg.LinAlgError as error:
        return 5.0 if "Singular matrix" in str(error) else 7.0


@modelled
def an_array_is_locked(x, y, k):
    own = 2 * x
    own.flags.writeable = False
    return own.flags["W"] + 2 * own.copy().flags.writeable + own[0]


@refused
def a_locked_array_is_written_to(x, y, k):
    own = 2 * x
    own.setflags(write=False)
    own[1:][0] = 1
    return own[1]


@refused
def a_broadcast_selection_is_written_to(x, y, k):
    own = x[x > 0]
    np.broadcast_arrays(own, y[y > 0])[0][...] = 1
    return own.sum()


@modelled
def attributes_are_looked_up_statically(x, y, k):
    return [inspect.getattr_static(x, name, None) is None for name in ("columns", "shape")]


@modelled
def signs_are_mended_by_recursion(x, y, k):
    def product(a, b):
        if a < 0:
            return -product(-a, b)
        return -product(a, -b) if b < 0 else a * b

    return product(x[0], x[1])


@modelled
def a_selection_is_cut_into_rows(x, y, k):
    return y[y > 0].reshape(-1, 2)[:, 1].max(initial=0)


@modelled.each
def test_it_means_what_it_means_in_python(function):
    assert_as_plain_loop(function)


@refused.each
def test_it_is_refused(function):
    assert_refused(function)


def test_a_kernel_chooses_among_options_and_recurses(backend):
    def both(x, y, k):
        return strings_are_compared(x, y, k) + signs_are_mended_by_recursion(x, y, k).round()

    assert_as_plain_loop(both, backend)


def test_a_branching_recursion_fails_only_the_deep_items():
    def fibonacci(n):
        return n if n < 2 else fibonacci(n - 1) + fibonacci(n - 2)

    found, info = answers(fibonacci, np.array([1, 3, 30]), "lapack")
    assert found.tolist() == [1, 2, -1] and (info > 0).tolist() == [False, False, True]


has_warned = False


def with_a_module_flag(x):
    global has_warned
    if x < 0 and not has_warned:
        warnings.warn("a value is negative", stacklevel=1)
        has_warned = True
    return 2.5 * x


def with_a_function_flag(x):
    if x < 0 and not hasattr(with_a_function_flag, "has_warned"):
        warnings.warn(f"{x} is negative", stacklevel=1)
        with_a_function_flag.has_warned = True
    return 2.5 * x


@pytest.mark.parametrize("function", [with_a_module_flag, with_a_function_flag])
def test_a_flag_may_make_a_warning_appear_once(function):
    assert_array_equal(answers(function, np.array([-2.0, 2]), "lapack").result, [-5, 5])
    assert has_warned is False and not vars(with_a_function_flag)


def test_a_flag_that_changes_a_result_is_refused():
    def first_only(x):
        global has_warned
        if x < 0 and not has_warned:
            has_warned = True
            return 0.0
        return x

    with pytest.raises(TypeError, match="Changing something from outside the function"):
        answers(first_only, np.array([-2.0, 2]), "lapack")
    assert has_warned is False


def test_a_result_keeps_its_further_fields_where_paths_meet():
    def freedom(x):
        result = stats.ttest_1samp(x, 0) if x[0] > 0 else stats.ttest_1samp(x[1:], 1)
        return float(result.df), result.statistic

    assert_as_numpy(freedom, draw((4, 6), float), backend="lapack")


@pytest.mark.parametrize("route", ["lapack", "python"])
def test_a_librarys_own_check_for_nan_makes_missing_data(route):
    x = np.array([[1.0, 2], [np.nan, 2], [np.inf, 2]])
    found, info = answers(lambda x: np.asarray_chkfinite(x)[1], x, route)
    assert_array_equal(found, [2, np.nan, np.nan])
    assert kinds(info) == [0, -1, -1]


def test_a_mistake_on_a_path_of_a_package_fails_only_the_items_that_take_it(tmp_path):
    file = tmp_path / "site-packages" / "careless.py"
    file.parent.mkdir()
    file.write_text("def doubled(x):\n    return 2 * x if x > 0 else x * None\n")
    found, info = answers(runpy.run_path(str(file))["doubled"], np.array([1.0, -1]), "lapack")
    assert_array_equal(found, [2, np.nan])
    assert kinds(info) == [0, "TypeError"]


def test_emath_is_complex_for_all_items_if_it_may_be_for_one():
    found = eager.vectorize(np.emath.sqrt, signature="()->()")([4.0, -4], backend="lapack")
    assert_allclose(found, [2, 2j])
