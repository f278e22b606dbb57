"""Finding the text of functions that notebooks, pytest and Python itself have compiled."""

import ast
import collections.abc
import inspect
import subprocess
import sys
import textwrap
import types

import numpy as np
import pytest
import scipy.stats

from dasklinalg import eager
from dasklinalg._frontend.python.rewriting import source
from dasklinalg._frontend.python.rewriting.source import NoSource, source_of

X = np.array([-1.0, 2.0])

CELL = """\
_gain = 3.0
def _scaled(x, _offset=1.0):
    return _gain * x + _offset if x > 0 else x
class _Clip:
    __top = 6.0
    def of(self, x):
        return self.__top if x > self.__top else x
def result(x):
    own = lambda _gain: _gain if _gain > 0 else 2 * _gain
    return _Clip().of(_scaled(x)) if x > 0 else own(x)
"""


def _run_like_marimo(cell, file, lines=0, columns=0):
    """It renames what is private to the cell, and moves the cell to its place in the notebook."""
    tree = ast.increment_lineno(ast.parse(cell), lines)
    for node in ast.walk(tree):
        if getattr(node, "name", "") in ("_scaled", "_Clip"):
            node.name = "_cell_Hbol" + node.name
        is_private = getattr(node, "id", "") in ("_gain", "_scaled", "_Clip")
        if is_private and "lambda" not in cell.splitlines()[node.lineno - lines - 1]:
            node.id = "_cell_Hbol" + node.id
        if hasattr(node, "col_offset"):
            node.col_offset += columns
            node.end_col_offset += columns
    exec(compile(tree, str(file), "exec"), namespace := {"__name__": "__main__"})
    return eager.vectorize(namespace["result"], signature="()->()")


def _notebook(tmp_path, cell):
    file = tmp_path / "notebook.py"
    file.write_text("@app.cell\ndef _():\n" + textwrap.indent(cell, "    "))
    return file


def test_names_that_are_private_to_a_marimo_cell(tmp_path, backend):
    function = _run_like_marimo(CELL, _notebook(tmp_path, CELL), 2, 4)
    assert function(X, backend=backend).tolist() == [-2, 6]


def test_a_marimo_cell_that_differs_from_its_file(tmp_path, monkeypatch):
    file = _notebook(tmp_path, CELL.replace("x > 0", "x < 0"))
    with pytest.raises(TypeError, match="source of result has changed"):
        _run_like_marimo(CELL, file, 2, 4)(X, backend="lapack")

    graph = types.SimpleNamespace(cells={"Hbol": types.SimpleNamespace(code=CELL)})
    runtime = types.SimpleNamespace(safe_get_context=lambda: types.SimpleNamespace(graph=graph))
    monkeypatch.setitem(sys.modules, "marimo._runtime.context.types", runtime)
    assert _run_like_marimo(CELL, file, 7, 4)(X, backend="lapack").tolist() == [-2, 6]


IN_IPYTHON = r"""
from IPython.core.interactiveshell import InteractiveShell
from traitlets.config import Config

shell = InteractiveShell.instance(config=Config(HistoryManager={"hist_file": ":memory:"}))
def run(cell):
    shell.run_cell(cell, store_history=True).raise_error()

run("import numpy as np, dasklinalg as dl; found = []")
run("def use(f): found.append(dl.eager.vectorize(f, signature='()->()')(X, backend='lapack'))")
run("X = np.array([-1.0, 2.0])")
magics = "%%time", "%%time\n", "%%timeit -n1 -r1", "%%capture", "%%prun -q", "%%capture\n%%time"
for gain, magic in enumerate(magics):
    run(f"{magic}\ngain = 1\ndef f(x):\n    if x > 0:\n        return {gain} * x * gain\n"
        "    return x\n%pwd\nuse(f)")
for gain, magic in enumerate(["%time", "%timeit -n 1 -r 1", "%prun -q -s time"], len(magics)):
    run(f"{magic} use(lambda x: {gain} * x if x > 0 else x)")
run("%%time\ndef g(x):\n    return 9 * x if x > 0 else x")
run("earlier = g")
run("%%time\ndef g(x):\n    return 0 * x if x > 0 else x")
run("use(earlier)")
print([x.tolist() for x in shell.user_ns["found"]])
"""


def test_cells_and_lines_under_the_magics_of_ipython(tmp_path, monkeypatch):
    monkeypatch.setenv("IPYTHONDIR", str(tmp_path))
    done = subprocess.run([sys.executable, "-c", IN_IPYTHON], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    assert done.stdout.splitlines()[-1] == str([[-1.0, 2.0 * gain] for gain in range(10)])


def _asserts_at_length(x):
    assert (
        x is not None  # Over several lines.
        and all(x + k > k - 9 for k in range(3))
    ), f"{x} is low"
    return x


def _asserts_in_blocks(x):
    for k in range(3):
        while x > k:
            try:
                with np.errstate(all="ignore"):
                    assert x
            except ValueError as error:
                assert not error.args
            finally:
                assert -1 < k < 3
            x -= 1
        else:
            assert x <= k


def _asserts_inside(x):
    def inner(y):
        assert (z := y * x) > 0  # noqa: RUF018
        return z

    return inner


def _asserts_constants(x):
    if x > 0:
        assert False, "positive"  # noqa: B011
        x += 1
    assert True, x
    return x


@pytest.mark.parametrize(
    "function",
    [
        _asserts_at_length,
        _asserts_in_blocks,
        _asserts_inside,
        _asserts_inside(1),
        _asserts_constants,
    ],
)
def test_assertions_that_pytest_has_rewritten(function):
    assert any("@pytest_ar" in code.co_names for code in source.codes_in(function.__code__))
    assert source_of(function).tree.name == function.__name__


def test_a_frozen_module_has_its_source_in_a_file():
    found = source_of(collections.abc.Mapping.get)
    assert (found.owner, found.tree.name) == ("Mapping", "get")


def test_only_what_stands_at_its_line_is_compiled_of_a_large_file(monkeypatch):
    tried, compiled = [], source.compiled
    monkeypatch.setattr(source, "compiled", lambda *given: tried.append(1) or compiled(*given))
    for function in (inspect.unwrap(scipy.stats.zscore), type(scipy.stats.gamma)._pdf):
        assert source_of(function).tree.name == function.__name__
    assert len(tried) == 2


def test_text_that_was_executed_has_no_source():
    with pytest.raises(NoSource, match="no source"):
        source_of(eval("lambda x: x"))
