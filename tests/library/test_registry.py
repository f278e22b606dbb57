"""The one record of a function, and what follows from it."""

import inspect

import dask
import numpy as np
import pytest
from numpy.testing import assert_allclose

from dasklinalg import eager
from dasklinalg._frontend.tracers import registry
from dasklinalg._frontend.tracers.arguments import fitted
from dasklinalg._frontend.tracers.registry import Padding, implements, interprets, record_of
from tests.frontend.expressions import assert_as_plain_loop, traced
from tests.frontend.oracle import draw


@pytest.fixture
def records(monkeypatch):
    """What a test registers is forgotten afterwards."""
    monkeypatch.setattr(registry, "RECORDS", dict(registry.RECORDS))


@pytest.mark.parametrize("selection", [None, "mask"])
def test_one_decorator_adds_a_function_for_arrays_and_selections(records, selection):
    @implements(np.sort_complex, padding=Padding.OWN)
    def sort_complex(a):
        return np.sort(a).astype(complex)

    assert_as_plain_loop(["np.sort_complex(x)"], selection=selection, is_finite=True)


def test_no_record_replaces_another(records):
    with pytest.raises(ValueError, match="registered twice"):
        implements(np.sum)(np.prod)


@pytest.mark.parametrize("order", [1, -1])
def test_the_two_halves_of_a_record_come_in_any_order(records, order):
    function = object()
    for register in [implements(function, takes_sequences=True), interprets(function)][::order]:
        register(len)
    assert record_of(function) == registry.Record(len, takes_sequences=True, interpreted=len)


@pytest.mark.parametrize("x", ["x", "x[m]"])
@pytest.mark.parametrize(
    ("case", "message"),
    [
        ("np.std({}, mean=1)", "np.std with the keyword mean"),
        ("np.nanstd({}, mean=1)", "with the keyword mean"),
        ("np.choose(k[0], [{}], None, 'wrap')", "np.choose with the keyword mode"),
        ("np.zeros_like({}, order='F')", "np.zeros_like with the keyword order"),
    ],
)
def test_an_option_that_an_implementation_lacks_is_refused(case, message, x):
    function, operands, _ = traced([case.format(x)], is_finite=True)
    with pytest.raises(TypeError, match=message):
        function(*operands, backend="lapack")


def test_a_mistake_in_a_function_that_a_library_calls_is_no_lacking_option():
    def scaled(row):
        return row * 2

    function = eager.vectorize(
        lambda a: np.apply_along_axis(scaled, 0, a, factor=3), signature="(m,n)->(m,n)"
    )
    with pytest.raises(TypeError, match="unexpected keyword argument 'factor'"):
        function(np.ones((2, 3, 3)), backend="lapack")


@pytest.mark.parametrize(
    "call",
    [
        lambda a, **options: eager.svdvals(a, **options),
        lambda a, **options: eager.svd(a, False, **options),
        lambda a, **options: eager.pinv(a, **options),
        lambda a, **options: eager.lstsq(a, a[:, 0], **options),
        lambda a, **options: eager.nnls(a.T, np.ones(2), **options),
        lambda a, **options: eager.robust_regress(a, a[:, 0] ** 3, **options),
        lambda a, **options: eager.cho_factor(a @ a.T + np.eye(len(a)), **options),
        lambda a, **options: eager.solve(a @ a.T + np.eye(len(a)), a, **options),
    ],
)
def test_a_padding_rule_gives_the_true_shapes_beside_the_codes(call):
    def sizes(a):
        result, info = call(a[a[:, 0] > -1], return_info=True)
        return info + sum(map(np.size, result if isinstance(result, tuple) else [result]))

    a = draw((2, 12, 2), "d")
    found = eager.vectorize(sizes, signature="(m,n)->()")(a, backend="lapack")
    with dask.config.set({"dasklinalg.backend": "lapack"}):
        assert_allclose(found, [sizes(each) for each in a])


def test_every_function_takes_every_keyword_at_its_default():
    checked = 0
    for function, record in registry.RECORDS.items():
        if record.implementation is None or not isinstance(function, type(np.sum)):
            continue
        try:
            parameters = inspect.signature(function).parameters.values()
        except ValueError:  # An older NumPy has none for what is written in C.
            continue
        named = [x for x in parameters if x.kind in (x.POSITIONAL_OR_KEYWORD, x.KEYWORD_ONLY)]
        defaults = {x.name: x.default for x in named if x.default is not x.empty}
        _, keywords, out = fitted(function, record, [], defaults)
        assert out is None and "keyword" not in (record.lacking(0, keywords) or ""), function
        checked += 1
    assert checked > 150
