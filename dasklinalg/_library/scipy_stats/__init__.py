"""Of `scipy.stats`."""

from dasklinalg._library.scipy_stats import (  # noqa: F401
    correlations,
    densities,
    distribution_fits,
    distributions,
    rank_tests,
    summaries,
    traced,
    trends,
)
