"""Ranks, tests and the methods of quantiles."""

from tests.library.cases.table import REALS, Table

TABLES = {}

TABLES["ranks of samples"] = Table(REALS, takes_selections=True, text="""
    stats.rankdata(x), stats.rankdata(k, "min"), stats.rankdata(k, "ordinal"), stats.rankdata(x > 0)
    stats.rankdata(a, axis=0, nan_policy="omit"), stats.rankdata(a), stats.rankdata(a, axis=1)
    stats.rankdata(x, "max") * 1.0, stats.rankdata(x, "dense", nan_policy="omit") * 1.0
    stats.rankdata(x, "ordinal", nan_policy="raise")
""")  # fmt: skip

TABLES["rank correlations"] = Table(("f8", "i8"), takes_selections=True, text="""
    stats.kendalltau(x, y), stats.kendalltau(k, y, variant="c", alternative="less")
    stats.kendalltau(x, k, nan_policy="omit", alternative="greater")
    stats.kendalltau(x, y, method="exact"), stats.kendalltau(x, y, method="asymptotic")
    stats.kendalltau(a, b).correlation, stats.kendalltau(a, y[:, None], axis=0, keepdims=True)
    stats.kendalltau(x, y, nan_policy="raise").pvalue
    stats.theilslopes(y, x), stats.theilslopes(y, k, 0.1, "joint")
    stats.theilslopes(y, nan_policy="omit").high_slope, stats.theilslopes(a, axis=0)
    stats.spearmanr(x, y), stats.spearmanr(x, k, alternative="less").pvalue
    stats.spearmanr(x, y, nan_policy="omit"), stats.spearmanr(a[:, :2]).correlation
    stats.spearmanr(a, b, axis=None), stats.spearmanr(x, y, 1, "raise", "greater")
""")  # fmt: skip

TABLES["rank correlations of fixed lengths"] = Table(("f8",), is_finite=True, text="""
    stats.mstats.theilslopes(y, W), stats.spearmanr(a, y), stats.spearmanr(a.T, axis=1)
    stats.kendalltau(W, x, method="exact", alternative="less"), stats.kendalltau(t, b, axis=(0, 2))
""")  # fmt: skip

TABLES["methods of quantiles"] = Table(REALS, takes_selections=True, fewest=1, text="""
    np.quantile(x, 0.3, method="hazen"), np.percentile(a, 90, 0, method="weibull")
    np.nanquantile(x, 0.2, method="inverted_cdf"), np.quantile(x, 0.5, method="closest_observation")
    np.nanpercentile(x, 50, method="averaged_inverted_cdf")
    np.quantile(x, 0.05, method="interpolated_inverted_cdf")
    np.quantile(x, [0.1, 0.7], method="median_unbiased")
    np.nanquantile(x, 0.6, method="normal_unbiased")
""")  # fmt: skip
