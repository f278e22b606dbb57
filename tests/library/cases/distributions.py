"""The distributions of `scipy.stats`, and their special functions."""

from tests.library.cases.table import REALS, Table

TABLES = {}

TABLES["tails"] = Table(REALS, takes_selections=True, text="""
    special.ndtri(x), special.erfinv(x), special.log_ndtr(x), special.digamma(x), special.expm1(x)
    special.log1p(x), special.xlog1py(x, y), special.gammainc(s, x), special.gammaincc(x, y)
    special.betainc(s, 2, x), special.betaincc(x, y, 0.25), special.chdtr(3, x)
    special.chdtrc(k, x)
    special.fdtr(3, 4, x), special.fdtrc(k + 1, 40, x), special.stdtr(5, x), special.stdtr(x, s)
""")  # fmt: skip
