"""Of `scipy.stats`."""

from dasklinalg._library.scipy_stats import correlations, distributions, summaries, trends  # noqa: F401
