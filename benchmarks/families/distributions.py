"""The distributions of `scipy.stats`, and their special functions."""

#: Entry by entry, so SciPy takes a whole block as it takes one item.
_ENTRYWISE = """
stats.norm.ppf(p)
stats.lognorm(0.5).cdf(9 * p)
stats.t(10).pdf(x)
stats.t.sf(x, 10)
stats.t.isf(p, 10)
stats.chi2(3).sf(x * x)
stats.f(3, 20).logpdf(x * x)
stats.gamma(2.5).cdf(9 * p)
stats.gamma.ppf(p, 2.5)
stats.weibull_min(2).cdf(p) + stats.weibull_min.logsf(p, 2)
stats.genextreme(0.1).pdf(x) + stats.genextreme.logcdf(x, -0.1)
special.ndtri(p) + special.erfinv(p) + special.log_ndtr(x)
special.digamma(9 * p)
special.xlog1py(x, p) + special.log1p(p) + special.expm1(x)
special.gammainc(2.5, 9 * p) + special.gammaincc(50, 50 + 7 * x)
special.betainc(2.5, 4, p)
special.betaincinv(2.5, 4, p)
"""

CASES = {case: case for case in _ENTRYWISE.strip().splitlines()} | {
    "stats.norm.ppf(stats.gamma.cdf(p, *stats.gamma.fit(p, floc=0)))": None,
    "stats.weibull_min.nnlf(stats.weibull_min.fit(p, floc=0), p)": None,
    "stats.gumbel_r.fit(x)[0]": None,
    "stats.lognorm.fit(p, floc=0)[0]": None,
    "stats.genextreme.nnlf(stats.genextreme.fit(x), x)": None,
}

WITHOUT_CASES = {
    "It has the steps of a relative that has a case.": """
        special.betaincc special.chdtr special.chdtrc special.fdtr special.fdtrc special.stdtr
        special.gammaincinv special.gammainccinv special.chdtri special.fdtri special.stdtrit
        stats.t.fit stats.t.stats stats.t.freeze stats.binom.pmf stats.binom.logpmf stats.binom.cdf
        stats.binom.logcdf stats.binom.sf stats.binom.logsf stats.binom.ppf stats.binom.isf""",
    "Only SciPy's own distributions call it.": """
        stats.rv_continuous._cdf stats.rv_discrete._cdf stats.rv_continuous._ppf
        stats._continuous_distns.xpx.apply_where stats._continuous_distns._lazywhere
        stats._continuous_distns._lazyselect""",
}
