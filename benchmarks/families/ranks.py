"""Ranks and tests."""

CASES = {
    "stats.rankdata(x)": "stats.rankdata(x, axis=-1)",
    "stats.spearmanr(x, y).pvalue": None,
    "stats.kendalltau(x, y).pvalue": "stats.kendalltau(x, y, axis=-1).pvalue",
    "stats.theilslopes(y[:500], x[:500]).slope": None,
    "stats.mstats.theilslopes(y[:500]).low_slope": None,
    "np.quantile(x, 0.3, method='hazen')": "np.quantile(x, 0.3, axis=-1, method='hazen')",
}
