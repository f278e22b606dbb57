"""The distributions of `scipy.stats`, and their special functions."""

from tests.library.cases.table import REALS, Table

TABLES = {}

TABLES["tails"] = Table(REALS, takes_selections=True, text="""
    special.ndtri(x), special.erfinv(x), special.log_ndtr(x), special.digamma(x), special.expm1(x)
    special.log1p(x), special.xlog1py(x, y), special.gammainc(s, x), special.gammaincc(x, y)
    special.betainc(s, 2, x), special.betaincc(x, y, 0.25), special.chdtr(3, x)
    special.chdtrc(k, x)
    special.fdtr(3, 4, x), special.fdtrc(k + 1, 40, x), special.stdtr(5, x), special.stdtr(x, s)
    special.gammaincinv(s, x), special.gammainccinv(y, x), special.betaincinv(2, 3, x)
    special.chdtri(4, x), special.fdtri(3, 9, x), special.stdtrit(5, x)
""")  # fmt: skip

TABLES["distributions"] = Table(REALS, takes_selections=True, roundings=3000, text="""
    stats.gamma.pdf(x, s, scale=2), stats.chi2.logpdf(x, df=k), stats.t.cdf(x, 4, u)
    stats.f.sf(x, 3, 7), stats.lognorm.logcdf(x, 0.5), stats.gamma.logsf(a, 2), stats.t.isf(x, 3)
    stats.norm.ppf(x, s, y), stats.norm(s).ppf(0.3), stats.lognorm(s, scale=3).cdf(x)
    stats.t(df=x).std(), stats.chi2(s).median(), stats.f(4, 9, x).interval(0.9)
    stats.gamma(s, u).support(), stats.weibull_min(c=k).sf(x), stats.genextreme(s, y).pdf(x)
    stats.expon.freeze(s).cdf(x), stats.beta.stats(x, 2, moments="mvsk"), stats.pearson3.cdf(x, s)
    stats.gumbel_r.pdf(x=x, loc=s), stats.genpareto.ppf(q=x, c=s), stats.poisson.pmf(k, x)
    stats.poisson.logpmf(x, 2), stats.poisson.cdf(x, 2), stats.binom.sf(k, 5, x)
    stats.binom.logcdf(k, 5, 0.3), stats.geom.logsf(x, 0.2), stats.poisson.ppf(x, 3)
    stats.binom.isf(x, 9, 0.5)
""")  # fmt: skip

TABLES["fits of distributions"] = Table(
    ("f8",), takes_selections=True, fewest=3, roundings=1e7, is_finite=True, text="""
    stats.norm.fit(x), stats.lognorm.fit(x, floc=-9), stats.expon.fit(x, floc=-2)
""")  # fmt: skip
