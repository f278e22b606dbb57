"""NumPy, `math` and SciPy in a vectorized function, against the plain loop."""

import ast
import builtins
import importlib
import operator
import zlib

import numpy as np
import pytest

from dasklinalg import eager
from dasklinalg._frontend.tracers.registry import (
    ON_IMPORT,
    RECORDS,
    implementation_of,
    is_entrywise,
)
from dasklinalg._frontend.tracers.trace import the_trace
from dasklinalg._frontend.tracers.values import name_of
from dasklinalg._ir.sites import LIMIT
from tests.frontend.expressions import (
    MODULES,
    SELECTIONS,
    assert_as_plain_loop,
    assert_raises_as_plain_loop,
    cases_in,
    traced,
)
from tests.frontend.one_answer import kinds
from tests.frontend.oracle import assert_as_numpy, draw
from tests.library.cases import TABLES

CASES = [(table, case) for table in TABLES.values() for case in cases_in(table.text)]


#: From this NumPy on, the plain loop takes a selection of one entry, or of none, like any other.
REGULAR_FROM = {
    "np.corrcoef(a, rowvar=False)": "2.2.0",
    "la.norm(x, np.inf)": "2.3.0",
    "la.norm(a, np.inf)": "2.3.0",
    "la.matrix_rank(a)": "2.4.6",
    "np.float64(x)": "2.4.0",
}


def variants(table):
    others = [{"dtype": dtype} for dtype in table.dtypes[1:]] + [{"length": 60}]
    if table.takes_selections:
        others += [{"selection": selection} for selection in SELECTIONS if selection != "mask"]
        others += [{"selection": "mask", "dtype": dtype} for dtype in table.dtypes[1:]]
    return others


def takes_selections(table, case):
    is_regular = np.lib.NumpyVersion(np.__version__) >= REGULAR_FROM.get(case, "2.0.0")
    return table.takes_selections and is_regular


def check(table, case, **variant):
    if not takes_selections(table, case):
        variant.pop("selection", None)
    options = {"dtype": table.dtypes[0], "is_finite": table.is_finite, "fewest": table.fewest}
    assert_as_plain_loop([case], roundings=table.roundings, **options | variant)


@pytest.mark.parametrize(("table", "case"), CASES, ids=[case for _, case in CASES])
def test_a_call_means_what_it_means_in_a_plain_loop(table, case):
    """To keep it quick, each case takes one of the variants, which its text decides."""
    check(table, case, selection="mask" if table.takes_selections else None)
    others = [{}, *variants(table)] if table.takes_selections else variants(table)
    check(table, case, **others[zlib.crc32(case.encode()) % len(others)])


BINARY_UFUNCS = sorted(
    name
    for name, x in vars(np).items()
    if is_entrywise(x) and x.nin == 2 and x.__name__ == name and implementation_of(x)
)


@pytest.mark.parametrize("name", BINARY_UFUNCS)
def test_the_methods_of_a_ufunc(name):
    is_comparison = name.startswith(("less", "greater")) or name.endswith("equal")
    on_bits = name.startswith("bitwise") or name.endswith("shift")
    row = "x[:3] > 0" if is_comparison else "k[:3] + 1" if on_bits else "abs(x[:3])"
    # For power and arctan2, NumPy's own reduce can skip the entries in the middle.
    methods = f"reduce(({row})[:2])", f"accumulate({row})", f"outer({row}, k)"
    assert_as_plain_loop([f"np.{name}.{method}" for method in methods], is_finite=True)


def test_every_registered_function_has_a_case():
    for family in ON_IMPORT.values():
        importlib.import_module(family)
    names = {
        ast.unparse(node.func)
        for _, case in CASES
        for node in ast.walk(ast.parse(case))
        if isinstance(node, ast.Call)
    }
    names |= {f"np.ufunc.{method}" for method in ("reduce", "accumulate", "outer", "at")}
    names |= {"np.trapz"} & {f"np.{name}" for name in vars(np)}
    roots = MODULES | vars(builtins)
    called = {eval(x, roots) for x in names if x.split(".")[0] in roots and "(" not in x}
    # These are written as syntax, or as methods.
    called |= {x.__func__ for x in called if hasattr(x, "__func__")}
    called |= {operator.getitem, operator.setitem, type(np.r_).__getitem__}
    called |= {np.ndarray.item, np.ndarray.flat, np.vectorize.__call__}
    tested_elsewhere = "dasklinalg", "scipy.optimize", "np.ma.", "scipy.signal._", "scipy.ndimage._"
    tested_elsewhere += "scipy.stats._", "scipy._lazy", "scipy.apply_where", "scipy.stats.fit"
    tested_elsewhere += (
        "scipy.stats.weibull_min.fit",
        "scipy.stats.gumbel_r.fit",
        "scipy.interpolate._",
    )
    tested_elsewhere += tuple(
        f"scipy.interpolate.{x}" for x in ("evaluate", "integrate", "fix_", "_")
    )
    theirs = [
        x for x in RECORDS if implementation_of(x) and not name_of(x).startswith(tested_elsewhere)
    ]
    assert not sorted(name_of(x) for x in theirs if x not in called)


#: What lowerings could get wrong: gathers, scatters, sorts, loops and masks.
KERNELS = {
    "fixed lengths": (None, 20, """
        np.nanmedian(x), np.nanpercentile(x, 30), np.interp(s, W, x), np.gradient(x, W)
        np.convolve(x, y, "same"), np.maximum.accumulate(x), np.roll(x, i), np.unwrap(4 * x)
        np.bincount(k, minlength=3), np.pad(x, 2, "reflect"), special.logsumexp(x), special.erf(s)
        np.roll(x, 0), np.insert(x, 0, s), np.pad(x, (0, 2))
    """),
    "lengths from data": ("mask", 7, """
        np.median(x), np.std(x), np.max(x, initial=0), np.diff(x), np.argsort(x, stable=True)
        np.cumsum(x), np.unique(k), np.trapezoid(y, x), x @ y, np.searchsorted(np.sort(x), s)
        x - x[:1].copy()
    """),
    "long series": ("start", 300, """
        np.searchsorted(np.sort(x), s), np.nanmean(x), np.cumprod(np.sign(x)), np.median(x)
    """),
}  # fmt: skip


@pytest.mark.parametrize("name", KERNELS)
def test_kernels_agree(name, backend):
    selection, length, text = KERNELS[name]
    assert_as_plain_loop(list(cases_in(text)), backend=backend, selection=selection, length=length)


def test_a_long_convolution_in_a_branch_of_a_loop(backend):
    def smoothed(x, iterations):
        while iterations > 0:
            if x[0] > 0:
                x = np.convolve(x, np.hanning(19) / 9, "same")
            iterations -= 1
        return x

    assert_as_numpy(smoothed, draw((12, 30), "f8"), np.arange(12) % 4, backend=backend)


def on_a_series(x):
    kept, times = x[x > 0], np.arange(len(x))
    return (
        *(np.cumprod(x), np.sort(kept), np.interp(x, times, x), np.median(kept), np.unique(x)),
        *(np.convolve(x, x), np.maximum.accumulate(kept), np.gradient(kept), np.unwrap(x)),
        *(np.polyfit(times, x, 2), np.roll(kept, 1), np.histogram(x), np.vstack(x), np.cov(x)),
    )


def test_graphs_grow_with_no_more_than_the_logarithm_of_the_length():
    @eager.vectorize(signature="(n)->()")
    def steps(x):
        on_a_series(x)
        return len(the_trace().nodes)

    short, long = (steps(np.linspace(1, 2, n), backend="lapack") for n in (100, 10_000))
    assert long < 1.5 * short


@pytest.mark.parametrize(
    ("case", "message"),
    [
        ("np.insert(x, [1, 4], s)", "np.insert, with anything but one place"),
        ("np.repeat(x, k)", "counts that depend on the data"),
        ("np.arange(0, abs(s), 0.5)", "Use np.linspace"),
        ("np.bincount(k)", "number of bins as minlength"),
        ("np.pad(x, 1, 'mean')", "the mode 'mean'"),
        ("np.quantile(x, 0.5, method='inverted_cdf', weights=W)", "the keyword weights"),
        ("np.histogram(x, 'auto')", "a rule for the number of bins"),
        ("(np.poly1d(x) / np.poly1d(V))[0].c", "Long division with an np.poly1d"),
        ("ndimage.gaussian_filter(k, 1)", "an array of integers"),
        ("np.var(k, dtype=int)", "Leave the dtype out"),
        ("np.pad(x, 1, 'linear_ramp')", "join them with np.concatenate"),
        ("np.r_['r', x]", "which makes an np.matrix"),
        ("la.svd(a[m])[0]", "full_matrices=False"),
    ],
)
def test_what_is_out_of_reach_is_refused(case, message):
    function, operands, _ = traced([case], is_finite=True)
    with pytest.raises(TypeError, match=message):
        function(*operands, backend="lapack")


INVALID = """
    np.ediff1d(x, to_begin=np.nan), np.ediff1d(x, to_end=[0.5]), np.ediff1d(m), np.ediff1d(x[m], 1j)
    np.concatenate([x, W], dtype=int), np.hstack([x, W], dtype=int), np.stack([x, W], dtype=int)
    np.vstack(a / 2, dtype=int), np.concatenate([x[m], W], dtype=int), np.insert(x, 0, np.nan)
    np.insert(x, 0, [np.nan]), np.pad(x, 1, constant_values=np.nan), np.max(x, initial=s + np.inf)
    np.pad(x, 1, constant_values=s + np.inf), np.array([s + np.inf, 1], int), np.putmask(x, m, W)
    np.array(float(s) + np.inf, int), np.sum(x, initial=np.float64("nan")), np.put(x, [0], [np.nan])
    np.einsum("i,i", x, W, dtype=int), np.nanmean(x / 2, dtype=int), np.interp(x, V, V, left=1j)
    np.cov(x, y, dtype=int), np.cov(x, fweights=k + 0.5), np.cov(x, ddof=0.5), np.cov(t)
    la.cross(q[0, :2], q[1, :2]), la.outer(a, x), np.linspace(s, u, -1), np.vsplit(x, 1)
    np.meshgrid(x, y, indexing="zz"), np.sort(x, kind="zz"), np.argsort(x[m], kind="zz"), np.sort(s)
    np.pad(x, 1, "edge", constant_values=1), np.select([x], [y]), np.select([], [], s), np.ix_(a)
    np.choose(x / 2, [x, y]), np.take(x, y / 2), np.polyfit(W, x, -1), P.polyvander(x, -1)
    np.polyder(x, -1), np.unravel_index(x / 2, (2, 3)), np.block([[x], y]), np.block((x, y))
    np.histogram(a, 2, weights=b.T), np.average(a, weights=V), np.array(x, "f4", copy=False)
    np.array(x, order="Z"), np.isposinf(x * 1j), np.add.accumulate(s), np.partition(x, 1.0)
    np.copyto(x, y, where=k), np.gradient(x, 1, 2), x[m][np.ones(8, bool)], np.digitize(x * 1j, V)
    np.r_[a, x], np.r_[x, "0"], np.r_["a", x], np.r_[x.astype("i1"), 300], np.c_[x, V]
    np.matmul(s, x[m]), np.bincount(a), np.histogram(x * 0 + 1e300, 3), np.poly1d(a)
    np.quantile(x * 1j, 0.5), special.gammaln(x * 1j), np.gcd(x), np.gcd(x / 2, 2)
    np.concatenate([a[m], x[m]]), np.stack([a[m], x[m]]), np.transpose(a[m], [0]), np.stack(a[:0])
    np.diag(t[:, m]), np.trace(x[m]), la.multi_dot([x[m]]), la.norm(x[m], "fro"), np.size(x[m], 1)
    np.einsum("ii", a[m][:1]), np.max(x[m], where=m[m]), la.multi_dot([x[m], x[m], x[m]])
"""


@pytest.mark.unwitnessed
@pytest.mark.parametrize("case", list(cases_in(INVALID)))
def test_what_numpy_does_not_take_raises_its_error(case):
    assert_raises_as_plain_loop(case, "i8")


def test_a_handler_takes_a_cast_that_numpy_does_not_make(backend):
    def steps(counts):
        try:
            return np.ediff1d(counts, to_begin=np.nan) / 2
        except TypeError:
            return np.ediff1d(counts * 1.0, to_begin=np.nan)

    assert_as_numpy(steps, np.arange(20).reshape(4, 5) ** 2, backend=backend)


def stored(x):
    whole = np.zeros(len(x), int)
    whole[:] = x
    return whole.sum()


@pytest.mark.parametrize(
    ("function", "fine", "beyond"),
    [
        (lambda x: np.bincount(x, minlength=3).sum(), [0, 1, 2], [0, 1, 3]),
        (lambda x: np.roots(x).sum(), [1, 3, 2], [0, 3, 2]),
        (lambda x: sum(list(np.poly1d(x))), [1, 3, 2], [0, 3, 2]),
        (lambda x: np.linalg.svd(np.outer(x, [1, 2])[x > 0])[1][0], [1, 3, 2], [0, 0, 2]),
        (lambda x: np.kron(x[x[0] : x[0] + 2], x).sum(), [1, 3, 2], [2, 3, 2]),
        (stored, [1.5, 3, 2], [np.nan, 3, 2]),
    ],
    ids=["bincount", "roots", "poly1d", "svd", "window", "NaN among integers"],
)
def test_a_limit_of_ours_fails_its_item_and_reaches_no_handler(function, fine, beyond):
    def careful(x):
        try:
            return function(x)
        except Exception:
            return 99

    vectorized = eager.vectorize(careful, signature="(n)->()")
    found, info = vectorized(np.array([fine, beyond]), backend="lapack", return_info=True)
    assert found[0] == pytest.approx(function(np.array(fine)))
    assert kinds(info) == [0, LIMIT]


@pytest.mark.parametrize(
    "function",
    [
        np.nanargmax,
        lambda x: np.histogram(x, 2)[0][0],
        lambda x: np.quantile([1, 2, 4], x[0]),
        lambda x: np.array([x[0], 1], int).sum(),
        lambda x: np.pad(np.arange(2), 1, constant_values=x[0]).sum(),
    ],
)
def test_an_error_for_nan_is_missing_data_unless_it_is_caught(function):
    def careful(x):
        try:
            return function(x)
        except ValueError:
            return 99

    x = np.array([[1, 0.5, 2], [np.nan] * 3])
    both = eager.vectorize(lambda x: (1.0, function(x)), signature="(n)->(),()")
    (marker, _), info = both(x, backend="lapack", return_info=True)
    np.testing.assert_array_equal([marker, info], [[1, np.nan], [0, -1]])
    assert eager.vectorize(careful, signature="(n)->()")(x, backend="lapack")[1] == 99


MONTHS = np.arange(30) % 12


def monthly(y):
    rows, trend = y.reshape(5, 6), np.poly1d(np.polyfit(np.arange(len(y)), y, 1))
    try:
        slope = trend[1]
    except Exception:
        slope = 0.0
    return np.bincount(MONTHS, weights=y), y / y[y == y.max()], slope, np.r_[rows, -rows]


def test_constant_labels_a_single_entry_a_slope_and_joined_rows(backend):
    assert_as_numpy(monthly, draw((9, 30), "f8"), backend=backend)
