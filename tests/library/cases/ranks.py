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
    stats.ttest_ind(x, y, trim=0.2), stats.ttest_1samp(a, s, alternative="greater", keepdims=True)
    stats.mode(k), stats.describe(x), stats.ttest_1samp(x, 0).df * 1.0
""")  # fmt: skip

TABLES["methods of quantiles"] = Table(REALS, takes_selections=True, fewest=1, text="""
    np.quantile(x, 0.3, method="hazen"), np.percentile(a, 90, 0, method="weibull")
    np.nanquantile(x, 0.2, method="inverted_cdf"), np.quantile(x, 0.5, method="closest_observation")
    np.nanpercentile(x, 50, method="averaged_inverted_cdf")
    np.quantile(x, 0.05, method="interpolated_inverted_cdf")
    np.quantile(x, [0.1, 0.7], method="median_unbiased")
    np.nanquantile(x, 0.6, method="normal_unbiased")
""")  # fmt: skip

TABLES["summaries of samples"] = Table(REALS, takes_selections=True, text="""
    stats.skew(x), stats.skew(a, bias=False, nan_policy="omit"), stats.skew(a, None, keepdims=True)
    stats.kurtosis(x, fisher=False), stats.kurtosis(a, 1, bias=False), stats.moment(x, [2, 3])
    stats.kurtosis(x, nan_policy="raise"), stats.moment(x, 3, center=1), stats.sem(x, ddof=0)
    stats.variation(x + 9, ddof=1), stats.iqr(x), stats.iqr(a, 0, (10, 90), "normal", "omit")
    stats.trim_mean(x, 0.2), stats.gmean(abs(x)), stats.gmean(abs(x), weights=k)
    stats.hmean(abs(x)), stats.pmean(abs(x), 3), stats.entropy(abs(x)), stats.kstat(x)
    stats.entropy(abs(x), abs(y), 2), stats.mode(np.round(x))[0] * 1.0
    stats.tmean(x, (0, 1)), stats.tvar(x)
    stats.tstd(x), stats.circmean(x, 9), stats.circvar(x), stats.circstd(np.append(x, [0, 1]))
    stats.percentileofscore(x, s), stats.percentileofscore(x, y, "mean", "omit")
    stats.percentileofscore(k, 1, "weak"), stats.percentileofscore(k, [1, 2], "strict")
    stats.median_abs_deviation(x, nan_policy="raise"), np.insert(a, [0], V, 0)
""")  # fmt: skip

TABLES["tests of samples"] = Table(REALS, takes_selections=True, text="""
    stats.pearsonr(x, y), stats.pearsonr(a, b, alternative="less").pvalue
    stats.pearsonr(x, y).confidence_interval(0.9), stats.pointbiserialr(k > 0, y)
    stats.ttest_1samp(x, 0.5)
    stats.ttest_ind(x, y[k > 0]), stats.ttest_ind(x, y, equal_var=False, nan_policy="omit")
    stats.ttest_rel(x, y, nan_policy="omit"), stats.ttest_rel(x, y).confidence_interval()
    stats.ttest_ind_from_stats(s, 1, 5, u, abs(s) + 1, i + 2, equal_var=False)
    stats.f_oneway(x, y, a[:, 0]), stats.kruskal(x, k, y[k > 0]), stats.ranksums(x, y, "less")
    stats.mannwhitneyu(x, y), stats.mannwhitneyu(x, k, False, "less", nan_policy="omit")
    stats.mannwhitneyu(x[:3], y, alternative="greater"), stats.brunnermunzel(x, y)
    stats.bartlett(1.0 * x, y), stats.levene(x, y), stats.jarque_bera(x), stats.skewtest(x)
    stats.kurtosistest(x), stats.normaltest(x), stats.chisquare(k + 1)
    stats.power_divergence(k + 1, lambda_=0), stats.combine_pvalues(1 / (2 + x * x))
""")  # fmt: skip

TABLES["ranks as indices"] = Table(REALS, takes_selections=True, text="""
    np.sort(y)[stats.rankdata(x, "ordinal") - 1], y[len(y) - stats.rankdata(x, "max")]
""")  # fmt: skip

TABLES["lines along an axis"] = Table(("f8",), takes_selections=True, text="""
    stats.linregress(x, y, nan_policy="omit")[:2], stats.linregress(a, b, keepdims=True).slope
""")  # fmt: skip
