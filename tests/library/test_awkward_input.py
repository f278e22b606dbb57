"""Every case of the library on awkward input, against the plain loop.

`test_library` checks that each function of the vocabulary has a case.
"""

import re
import zlib

import pytest

from tests.frontend.expressions import cases_in
from tests.library.awkward import FINITE_KINDS, KINDS, differences
from tests.library.cases import TABLES
from tests.library.test_library import CASES, takes_selections

SINGULAR = {"constant", "zeros", "ties"}

#: The kinds of input that have no one right answer, for the cases that match.
OPEN = {
    # Python's integers have no limit.
    r"^(int|round|math\.(floor|ceil|trunc))\((float\()?s\)+$": {"large", "huge"},
    # Rounding decides what a singular matrix gives, and equal values leave their vectors open.
    r"lstsq|solve|qr|polar|inv\(|eigh\(|abs\(la\.svd|roots": SINGULAR,
    r"g = a @ a\.T": {"large"},
    # Some releases of SciPy overflow in single precision.
    r"linregress\(x, y\)\[": {"huge", "tiny"},
    # Releases of SciPy differ on Inf with the weight 0.
    r"logsumexp\(x, b=k": {"all Inf"},
    # With a row and a column of unlike sizes, the matrix is singular to working precision.
    r"solve_toeplitz\(\(": {"large", "small"},
    # For a flat series, SciPy fits its own rounding errors, or returns a number for a matrix.
    r"lognorm\.fit\(x, floc": {"constant", "zeros", "small", "tiny"},
    r"spearmanr\(a": {"constant", "zeros", "all Inf"},
    # SciPy gives up, and returns an empty list.
    r"solve_ivp\(lambda time, z: q": {"large"},
    # A straight line of integers has no power at the highest frequency, but for rounding.
    r"coherence": {"falling"},
    # SciPy takes any weights that are small enough for symmetric ones.
    r"ndimage\.correlate1d\(.*q\[0\]": {"small", "tiny"},
}


def kinds_for(table, cases):
    left_out = [kinds for pattern, kinds in OPEN.items() for x in cases if re.search(pattern, x)]
    kinds = FINITE_KINDS if table.is_finite else KINDS
    return [kind for kind in kinds if kind not in set().union(*left_out)]


def check(table, cases, dtype, **options):
    kinds = kinds_for(table, cases)
    options |= {"roundings": table.roundings, "fewest": table.fewest}
    assert not list(differences(cases, dtype, kinds, **options))


@pytest.mark.parametrize(("table", "case"), CASES, ids=[case for _, case in CASES])
def test_a_call_on_awkward_input(table, case):
    """Besides its first dtype, each case takes one of the variants, which its text decides."""
    dtypes = [dtype for dtype in table.dtypes if dtype != "c16"]
    selections = [None, "mask"] if takes_selections(table, case) else [None]
    first, *others = [(dtype, selection) for dtype in dtypes for selection in selections]
    for dtype, selection in [first, *others[zlib.crc32(case.encode()) % max(len(others), 1) :][:1]]:
        check(table, [case], dtype, selection=selection)


#: Those that lowerings write for themselves, in calls that raise for no data.
KERNELS = {
    "entrywise": """
        np.sqrt(x), np.exp(x), np.expm1(x), np.log(x), np.log1p(x), np.tanh(x), np.arctan2(x, y)
        np.hypot(x, y), np.remainder(x, y), np.floor_divide(x, y), np.maximum(x, y), np.sign(x)
        np.rint(x), np.cbrt(x), np.logaddexp(x, y), np.isclose(x, y, 0.5)
    """,
    "reductions": """
        np.sum(a, 0), np.prod(x), np.max(x), np.argmin(a, 1), np.mean(a, 0), np.nanstd(x), x @ a
        np.cumsum(x), np.sort(x), np.argsort(x, stable=True), np.nanmedian(x), np.unique(x)
    """,
    "searching": """
        np.interp(y, x, W), np.searchsorted(x, y), np.isin(x, y), np.flatnonzero(x), np.diff(x)
    """,
}


@pytest.mark.parametrize("dtype", ["f8", "f4"])
@pytest.mark.parametrize("name", KERNELS)
def test_kernels_on_awkward_input(name, dtype, backend):
    check(TABLES[name], list(cases_in(KERNELS[name])), dtype, backend=backend)
