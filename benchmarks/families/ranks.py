"""Ranks and tests."""

CASES = {
    "stats.rankdata(x)": "stats.rankdata(x, axis=-1)",
    "stats.spearmanr(x, y).pvalue": None,
    "stats.kendalltau(x, y).pvalue": "stats.kendalltau(x, y, axis=-1).pvalue",
    "stats.theilslopes(y[:500], x[:500]).slope": None,
    "stats.mstats.theilslopes(y[:500]).low_slope": None,
    "np.quantile(x, 0.3, method='hazen')": "np.quantile(x, 0.3, axis=-1, method='hazen')",
}

_OF_ONE = "skew kurtosis sem variation iqr kstat tmean tvar tstd circmean circvar circstd"
_OF_POSITIVE = "gmean hmean entropy"
_TESTS_OF_ONE = "jarque_bera skewtest kurtosistest normaltest"
_TESTS_OF_TWO = """pearsonr pointbiserialr ttest_ind ttest_rel f_oneway ranksums mannwhitneyu
    kruskal brunnermunzel bartlett levene wilcoxon"""
_CALLS = [
    *(f"{name}(x{{}})" for name in _OF_ONE.split()),
    *(f"{name}(p{{}})" for name in _OF_POSITIVE.split()),
    *(f"{name}(x{{}}).pvalue" for name in _TESTS_OF_ONE.split()),
    *(f"{name}(x, y{{}}).pvalue" for name in _TESTS_OF_TWO.split()),
    *("moment(x, 3{})", "trim_mean(x, 0.1{})", "pmean(p, 3{})", "mode(k{}).count"),
    *("ttest_1samp(x, 0.1{}).pvalue", "chisquare(p{}).pvalue", "power_divergence(p{}).pvalue"),
    "combine_pvalues(p{}).pvalue",
]
CASES |= {f"stats.{x.format('')}": f"stats.{x.format(', axis=-1')}" for x in _CALLS}
CASES["stats.percentileofscore(x, 0.3)"] = CASES["stats.gaussian_kde(x)(y[:9])"] = None
