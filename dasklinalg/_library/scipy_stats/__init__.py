"""Of `scipy.stats`."""

from dasklinalg._library.scipy_stats import distributions, summaries  # noqa: F401
