"""The distributions of `scipy.stats`, and their special functions."""

#: Entry by entry, so SciPy takes a whole block as it takes one item.
_ENTRYWISE = """
special.ndtri(p)
special.erfinv(p)
special.log_ndtr(x)
special.digamma(9 * p)
special.xlog1py(x, p) + special.log1p(p) + special.expm1(x)
special.gammainc(2.5, 9 * p)
special.gammaincc(50, 50 + 7 * x)
special.chdtr(3, x * x) + special.chdtrc(3, y * y)
special.betainc(2.5, 4, p)
special.betaincc(300, 200, 0.6 + x / 50)
special.fdtr(3, 20, x * x) + special.fdtrc(3, 20, y * y)
special.stdtr(10, x)
"""

CASES = {case: case for case in _ENTRYWISE.strip().splitlines()}
