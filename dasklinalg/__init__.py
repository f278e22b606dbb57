"""Fast batched linear algebra on dask arrays, where one bad item costs only that item."""

from numpy.linalg import LinAlgError

# First, since it notes which files the rest is imported from.
from dasklinalg._common import installation as _installation  # noqa: F401

# isort: split
from dasklinalg import _library as _library
from dasklinalg import _linalg
from dasklinalg import eager as eager
from dasklinalg._api.explain import explain
from dasklinalg._api.jacobian import jacobian
from dasklinalg._api.report import backends
from dasklinalg._api.vectorize import vectorize
from dasklinalg._common import version as _version
from dasklinalg._common.errors import BackendError, BatchError
from dasklinalg._linalg import *  # noqa: F403

__version__ = _version.VERSION

__all__ = [
    "BackendError",
    "BatchError",
    "LinAlgError",
    "backends",
    "explain",
    "jacobian",
    "vectorize",
]
__all__ += _linalg.__all__  # type: ignore[attr-defined]
