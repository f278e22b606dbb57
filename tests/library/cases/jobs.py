"""What jobs on events, autoregressions and paired samples call."""

from tests.library.cases.table import FLOATS, REALS, Table

TABLES = {
    "binary morphology": Table(REALS, """
        ndimage.binary_opening(x > 0, np.ones(2)), ndimage.binary_closing(x > s, iterations=2)
        ndimage.binary_dilation(k, [1, 0, 0, 1], 2, x < y, origin=-1)
        ndimage.binary_erosion(a > 0, border_value=1), ndimage.binary_fill_holes(x > 0)
    """, takes_selections=True, fewest=1),
    "moving percentiles": Table(REALS, """
        ndimage.percentile_filter(x, 30, 5), ndimage.percentile_filter(x, 100, 3, mode="wrap")
        ndimage.percentile_filter(x, -20, size=4)
    """, takes_selections=True, is_finite=True),
    "filters of a chosen order": Table(FLOATS, """
        signal.lfilter(y[: 1 + i], 1, x), signal.lfilter(1, np.append(9, y[:2]), x)
    """, takes_selections=True, is_finite=True, fewest=1),
    "signed sums of exponentials": Table(FLOATS, """
        special.logsumexp(x, b=y, return_sign=True), special.logsumexp(a, 1, None, True, True)
    """, is_finite=True),
    "signed ranks": Table(FLOATS, """
        stats.wilcoxon(x, y, method="asymptotic")[:]
    """, takes_selections=True, is_finite=True, fewest=2),
}  # fmt: skip
