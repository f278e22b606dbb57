"""Holding expressions, given as text, against the plain loop: values, views and exceptions.

They may use the vectors ``x`` and ``y``, the arrays ``a`` and ``b`` with three columns, the stack
``t`` of two such, the 3 x 3 matrix ``q`` and the numbers ``s`` and ``u``, all of the dtype under
test. Further, ``m`` is a mask, ``k`` holds labels from 0 to 2, ``i`` is a count from 0 to the
length of ``x``, and ``W`` and ``V`` are plain vectors as long as ``x`` and as a row of ``a``.
"""

import ast
import cmath
import itertools
import linecache
import math
import textwrap
import warnings

import bottleneck
import numpy as np
import pytest
import scipy.fft
import scipy.fftpack
import scipy.integrate
import scipy.interpolate
import scipy.linalg
import scipy.ndimage
import scipy.signal
import scipy.spatial.distance
import scipy.special
import scipy.stats

import dasklinalg as dl
from dasklinalg import eager
from tests.frontend.oracle import draw

SAMPLES = 16
_OF_SCIPY = "fft", "integrate", "interpolate", "linalg", "ndimage", "signal", "special", "stats"
MODULES = {"math": math, "cmath": cmath, "np": np, "la": np.linalg, "P": np.polynomial.polynomial}
MODULES |= {name: getattr(scipy, name) for name in _OF_SCIPY} | {"distance": scipy.spatial.distance}
MODULES["bn"] = bottleneck
MODULES |= {"fftpack": scipy.fftpack}
_ALONG_THE_SERIES = "xyabk"
_file_numbers = itertools.count()

#: Ways to give a length that depends on the data to the array that is named ``{0}``.
SELECTIONS = {
    "mask": "{0} = spoiled({0}, m)[m]",
    "start": "{0} = spoiled({0}, np.arange(len(m)) < i)[:i]",
    "window": "{0} = {0}[i - 2 : i + 3]",
    "places": "{0} = {0}[np.where(m)[0]]",
    "list": (
        "rows = []\nfor row, is_kept in zip({0}, m):\n    if is_kept:\n        rows.append(row)\n"
        "{0} = np.array(rows, {0}.dtype).reshape(-1, *{0}.shape[1:])"
    ),
}


def cases_in(table):
    """A line is statements, if any, and then expressions, each of which is a case."""
    for line in filter(None, map(str.strip, table.splitlines())):
        *statements, last = ast.parse(line).body
        for expression in last.value.elts if isinstance(last.value, ast.Tuple) else [last.value]:
            yield "; ".join(map(ast.unparse, [*statements, expression]))


def spoiled(x, is_kept):
    """With the worst that its dtype has in the other rows."""
    worst = np.nan if x.dtype.kind in "fc" else np.iinfo(x.dtype).max
    return np.where(is_kept, x.T, np.array(worst, x.dtype)).T


def _numbers(shape, dtype, seed, is_finite):
    x = draw((SAMPLES, *shape), np.result_type(dtype, "f4"), seed)
    if np.dtype(dtype).kind == "i":
        return np.rint(4 * x).astype(dtype)
    if is_finite:
        return x
    rows, rng = x.reshape(SAMPLES, -1), np.random.default_rng(seed)
    rows[4:8], rows[8] = np.round(2 * rows[4:8]) / 2, 0
    rows[9, rng.integers(rows.shape[1], size=2)], rows[10 + seed % 2] = np.nan, np.nan
    if x.dtype.kind == "f":
        for row, value in (12, np.inf), (13, -np.inf), (14, np.inf), (14, -np.inf):
            rows[row, rng.integers(rows.shape[1])] = value
    return x


def _operands(length, dtype, is_finite, fewest):
    shapes = {"x": (length,), "y": (length,), "a": (length, 3), "b": (length, 3)}
    shapes |= {"t": (2, length, 3), "q": (3, 3), "s": (), "u": ()}
    operands = {
        name: _numbers(shape, dtype, seed, is_finite)
        for seed, (name, shape) in enumerate(shapes.items())
    }
    rng = np.random.default_rng(0)
    mask, count = rng.random((SAMPLES, length)) < 0.8, rng.integers(3, length, SAMPLES)
    mask[0], mask[1], mask[2] = False, np.arange(length) == 2, True
    count[:3] = 0, 1, length
    if fewest:
        mask[mask.sum(1) < fewest, :fewest] = True
        count = np.clip(count, fewest, length + 1 - fewest)
    return operands | {"m": mask, "i": count, "k": rng.integers(3, size=(SAMPLES, length))}


def _function(cases, selection, length, checks_views):
    """It gives a list of arrays. To show views, each is given as before and after a write."""
    used = {x.id for case in cases for x in ast.walk(ast.parse(case)) if isinstance(x, ast.Name)}
    names = [name for name in "xyabtqsumik" if name in used or (selection and name in "mi")]
    arrays = [name for name in names if name not in "sui"]
    lines = [f"{name} = own_{name} = {name}.copy()" for name in arrays]
    if selection:
        lines += [SELECTIONS[selection].format(x) for x in names if x in _ALONG_THE_SERIES]
    lines.append("results = []")
    for case in cases:
        *statements, last = map(ast.unparse, ast.parse(case).body)
        lines += [*statements, f"results += leaves({last})"]
    if checks_views:
        lines.append("results += [result.copy() for result in results]")
        lines += [f"own_{name}[...] = 1" for name in arrays]
    body = textwrap.indent("\n".join([*lines, "return results"]), "    ")
    source, file = f"def case({', '.join(names)}):\n{body}\n", f"<case {next(_file_numbers)}>"
    linecache.cache[file] = len(source), None, source.splitlines(True), file
    namespace = MODULES | {"leaves": leaves, "spoiled": spoiled, "__name__": __name__}
    namespace |= {"W": np.linspace(0.5, 3, length) ** 2, "V": np.array([0.5, -1, 2])}
    exec(compile(source, file, "exec"), namespace)
    return namespace["case"], names


def leaves(result):
    if isinstance(result, tuple | list):
        return [leaf for item in result for leaf in leaves(item)]
    return [np.asarray(result)]


def _padded(results, shapes):
    """Outputs of fixed shapes: each result in a corner of its room, and its own shape."""
    outputs = []
    for result, shape in zip(results, shapes, strict=True):
        room = np.zeros(shape, result.dtype)
        room[tuple(slice(length) for length in result.shape)] = result
        outputs += [room, np.array([result.ndim, *result.shape])]
    return tuple(outputs)


def _outcome(function, arguments):
    with np.errstate(all="ignore"), warnings.catch_warnings(action="ignore"):
        try:
            return function(*arguments)
        except (ValueError, TypeError, IndexError, ArithmeticError) as error:
            return error


def _axes(side, shapes):
    return ",".join(
        f"({','.join(f'{side}{i}_{axis}' for axis in range(len(shape)))})"
        for i, shape in enumerate(shapes)
    )


def traced(
    cases,
    dtype="f8",
    selection=None,
    length=7,
    is_finite=False,
    fewest=0,
    checks_views=False,
    make_operands=_operands,
):
    """The vectorized function, its operands, and per sample the outputs or the exception."""
    function, names = _function(cases, selection, length, checks_views)
    operands = list(map(make_operands(length, dtype, is_finite, fewest).get, names))
    outcomes = [_outcome(function, arguments) for arguments in zip(*operands, strict=True)]
    results = [outcome for outcome in outcomes if isinstance(outcome, list)]
    assert results, f"NumPy takes none of the samples: {outcomes[-1]!r}"
    shapes = [
        tuple(np.max([x.shape for x in column], 0, initial=1).astype(int).tolist())
        for column in zip(*results, strict=True)
    ]
    expected = [_padded(x, shapes) if isinstance(x, list) else x for x in outcomes]

    def outputs(*arguments):
        return _padded(function(*arguments), shapes)

    inputs = _axes("a", [operand.shape[1:] for operand in operands])
    signature = f"{inputs}->{_axes('b', [x.shape for x in _padded(results[0], shapes)])}"
    return eager.vectorize(outputs, signature=signature), operands, expected


def assert_raises_as_plain_loop(case, dtype):
    """For a case that raises for every sample, at the call or for each matrix."""
    function, names = _function([case], None, 7, False)
    operands = list(map(_operands(7, dtype, True, 0).get, names))
    error = _outcome(function, [x[0] for x in operands])
    assert isinstance(error, Exception)
    # NumPy's own classes are private subclasses.
    expected = next(x for x in type(error).__mro__ if x.__module__ == "builtins")
    signature = f"{_axes('a', [x.shape[1:] for x in operands])}->()"
    vectorized = eager.vectorize(lambda *given: len(function(*given)), signature=signature)
    with pytest.raises((expected, dl.BatchError)) as raised:
        vectorized(*(x[:1] for x in operands), backend="lapack")
    assert "cannot be used" not in str(raised.value)
    assert not isinstance(raised.value, dl.BatchError) or expected.__name__ in str(raised.value)


def assert_as_plain_loop(cases, dtype="f8", backend="lapack", roundings=300, **options):
    function, operands, expected = traced(cases, dtype, checks_views=len(cases) == 1, **options)
    found, info = function(*operands, backend=backend, return_info=True)
    errors = {i: x for i, x in enumerate(expected) if isinstance(x, Exception)}
    # What raises for NaN or Inf is missing data.
    gappy = [i for i in errors if not all(np.isfinite(x[i]).all() for x in operands)]
    failed = [i for i in errors if not (i in gappy and info[i] < 0)]
    assert np.flatnonzero(info > 0).tolist() == failed, errors
    if failed and len(cases) == 1:
        with pytest.raises(dl.BatchError, match=type(errors[failed[0]]).__name__):
            function(*operands, backend=backend)
    # NumPy's own dtypes vary, for lines that are empty or all NaN.
    dtypes = [[x.dtype for x in outputs] for outputs in expected if isinstance(outputs, tuple)]
    assert [x.dtype for x in found] == max(dtypes, key=dtypes.count)
    precision = np.finfo(np.result_type(dtype, "f4")).eps
    for sample in sorted(set(range(len(info))) - errors.keys()):
        for number, (ours, theirs) in enumerate(zip(found, expected[sample], strict=True)):
            ours, where = ours[sample], f"sample {sample}, output {number}"
            is_inexact = theirs.dtype.kind in "fc"
            tolerance = roundings * max(precision, np.finfo(ours.dtype).eps) if is_inexact else 0
            is_close = np.isclose(ours, theirs, tolerance, tolerance, equal_nan=True)
            assert is_close.all(), f"{where}: {ours[~is_close]}, not {theirs[~is_close]}"
