"""The benchmark of lengths covers the whole vocabulary, and reports what it finds."""

import ast
import builtins
import importlib
import operator

import numpy as np
import pytest

from benchmarks import families, lengths, vocabulary
from benchmarks.lengths import Cell
from dasklinalg._frontend.tracers.registry import ON_IMPORT, RECORDS

MODULES = {"operator": "_operator", "functools": "_functools"}


def resolved(name):
    if name.endswith("]"):  # A function of Cython's, for one dtype.
        name, _, dtype = name[:-1].partition("[")
        return resolved(name)[dtype]
    first, _, rest = name.partition(".")
    try:
        found = (vars(builtins) | lengths.namespace())[first]
        return operator.attrgetter(rest)(found) if rest else found
    except (KeyError, AttributeError):  # An operand, or a function that this NumPy lacks.
        return None


def registered_as(function):
    """Methods of these are registered once, for their class."""
    if isinstance(getattr(function, "__self__", None), np.ufunc):
        return getattr(np.ufunc, function.__name__)
    if getattr(function, "__func__", None) in RECORDS:
        return function.__func__
    if function is np.r_:
        return type(function).__getitem__
    return np.vectorize.__call__ if function is np.vectorize else function


def test_each_registered_function_has_a_case_or_a_reason():
    for ours in ON_IMPORT.values():
        importlib.import_module(ours)
    nodes = (node for case in lengths.CASES.values() for node in ast.walk(ast.parse(case)))
    names = {ast.unparse(node) for node in nodes if isinstance(node, ast.Name | ast.Attribute)}
    excused = " ".join([*vocabulary.WITHOUT_CASES.values(), *families.WITHOUT_CASES]).split()
    covered = [registered_as(resolved(name)) for name in (*names, *excused)]
    modules = {MODULES.get(name, name) for name in excused if "." not in name}
    lacking = [
        function
        for function in RECORDS.keys() - {x for x in covered if not isinstance(x, np.ndarray)}
        if (getattr(function, "__module__", None) or "").partition(".")[0] not in modules
    ]
    assert not lacking


@pytest.mark.parametrize("name", ["job: levinson", "call: z = np.zeros(len(x)); z[k] = x; z"])
def test_a_cell_has_a_time_and_its_memory(name):
    cell = lengths.measure(name, 100, 1e-4, "lapack")
    assert not cell.trouble and cell.loop_seconds >= 0 and 0 < cell.memory < 1


def test_a_wrong_result_is_found(monkeypatch):
    monkeypatch.setattr(lengths.eager, "vectorize", lambda *_, **__: lambda x, **__: x)
    assert lengths.measure("call: np.negative(x)", 10, 1e-4, "auto").trouble == "WRONG"


def test_a_row_ends_at_a_cliff_or_where_the_loop_would_take_too_long():
    quick, quadratic = Cell("", 100, 2.0, 0.005), Cell("", 1000, 2.0, 0.5)
    assert lengths.is_worth_going_on([quadratic], 10_000)
    assert not lengths.is_worth_going_on([quick, quadratic], 10_000)
    assert not lengths.is_worth_going_on([quick._replace(speed_up=0.001)], 1000)
    assert not lengths.is_worth_going_on([Cell("", 100, trouble="too slow")], 1000)
