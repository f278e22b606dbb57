"""From a task and its operands to lazy arrays: chunk planning and the dask layers."""

from dasklinalg._api.lazy.call import lazy_results
from dasklinalg._api.lazy.in_place import InPlacePlan

__all__ = ["InPlacePlan", "lazy_results"]
