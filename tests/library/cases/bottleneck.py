"""The package bottleneck."""

from tests.library.cases.table import REALS, Table

TABLES = {}

TABLES["bottleneck"] = Table(REALS, takes_selections=True, text="""
    bn.nansum(x), bn.nanmean(a, 0), bn.nanmean(x), bn.nanstd(x, ddof=1), bn.nanvar(a, 0, 2)
    bn.nanmin(x), bn.nanmax(a, axis=0), bn.median(x), bn.nanmedian(a), bn.nanargmin(x)
    bn.nanargmax(a, 0), bn.nanargmax(np.append(np.where(k > 0, -np.inf, np.nan), -np.inf))
    bn.ss(x), bn.ss(a, 0)
    bn.anynan(x), bn.allnan(a, 0), 1 / bn.nansum(k), bn.rankdata(k), bn.nanrankdata(a, 0)
    bn.move_sum(x, 3), bn.move_mean(a, 2, 1, 0), bn.move_var(x, 3, ddof=1), bn.move_std(x, window=4)
    bn.move_min(x, 2), bn.move_max(x, 3, min_count=1), bn.move_argmin(x, 3), bn.move_argmax(x, 3)
    bn.move_median(x, 3), bn.move_rank(x, 3), bn.push(x), bn.push(a, 1, axis=0)
""")  # fmt: skip
