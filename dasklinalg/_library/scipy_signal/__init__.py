"""Of `scipy.signal`."""

from dasklinalg._library.scipy_signal import filters, peaks, recursive_filters, welch  # noqa: F401
